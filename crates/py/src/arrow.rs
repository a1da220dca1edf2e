//! The Arrow PyCapsule interface, in both directions and without a copy.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{Array, BooleanArray, RecordBatchReader};
use arrow_schema::ArrowError;
use bloomgate::Dataset;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyCapsule, PyList};

use crate::errors::named;

fn unreadable(error: ArrowError) -> PyErr {
    named(
        "DataError",
        format!("the Arrow data cannot be read: {error}"),
    )
}

/// The batches of an object with `__arrow_c_stream__`.
pub fn import(name: &str, table: &Bound<PyAny>) -> PyResult<Dataset> {
    let capsule = table
        .call_method0("__arrow_c_stream__")?
        .cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by the interface, a capsule of this name holds a stream that we may move out of.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    let reader = RecordBatchStreamReader::try_new(stream).map_err(unreadable)?;
    Ok(Dataset::from_arrow(
        name,
        reader.schema(),
        reader.collect::<Result<_, _>>().map_err(unreadable)?,
    ))
}

/// A flag for each row.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Mask(pub Vec<bool>);

#[pymethods]
impl Mask {
    fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, &self.0)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        PyByteArray::new_with(py, self.0.len(), |bytes| {
            bytes
                .iter_mut()
                .zip(&self.0)
                .for_each(|(byte, flag)| *byte = u8::from(*flag));
            Ok(())
        })
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The interface lets a producer ignore the request.
        drop(requested_schema);
        // Eight flags at a time: the multiplication gathers each one's bit in the top byte.
        let pack = |flags: &[bool; 8]| {
            (u64::from_le_bytes(flags.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56)
                as u8
        };
        let (whole, rest) = self.0.as_chunks();
        let bits: Vec<u8> = whole
            .iter()
            .map(pack)
            .chain([pack(&std::array::from_fn(|at| rest.get(at) == Some(&true)))])
            .collect();
        let array = BooleanArray::new_from_packed(bits, 0, self.0.len());
        let schema = FFI_ArrowSchema::try_from(array.data_type()).map_err(unreadable)?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, FFI_ArrowArray::new(&array.to_data()), c"arrow_array")?,
        ))
    }
}
