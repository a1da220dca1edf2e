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
    let schema = reader.schema();
    let batches = reader.collect::<Result<_, _>>().map_err(unreadable)?;
    Ok(Dataset::from_arrow(name, schema, batches))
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
            for (byte, flag) in bytes.iter_mut().zip(&self.0) {
                *byte = u8::from(*flag);
            }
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
        let array = BooleanArray::new_from_packed(packed(&self.0), 0, self.0.len());
        let schema = FFI_ArrowSchema::try_from(array.data_type()).map_err(unreadable)?;
        let array = FFI_ArrowArray::new(&array.to_data());
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }
}

/// Flags as Arrow's bits, from the lowest bit of each byte.
fn packed(flags: &[bool]) -> Vec<u8> {
    let (whole, rest) = flags.as_chunks();
    let mut last = [false; 8];
    last[..rest.len()].copy_from_slice(rest);
    whole.iter().chain([&last]).map(pack_byte).collect()
}

fn pack_byte(flags: &[bool; 8]) -> u8 {
    /// Multiplying by this gathers the lowest bit of each byte in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let bytes = u64::from_le_bytes(flags.map(u8::from));
    (bytes.wrapping_mul(GATHER) >> 56) as u8
}
