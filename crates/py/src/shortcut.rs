//! `Gate.offer` without PyO3's wrapper, for the usual call.
//!
//! In a Python loop over a large filter, each offer waits for memory. The processor overlaps those
//! waits only if little lies between them, and the wrapper's bookkeeping doubles the time.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{Borrowed, ffi};

use crate::gate::Gate;

const CONVENTION: i32 = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;
const DOC: &std::ffi::CStr = c"offer($self, key, /, at=None)
--

Say whether `key` is new, and remember it.

A key is a string, bytes, a number, a date, a tuple of several fields or a dict that is a whole
row. `None` and blank keys are always new. On event time, `at` is the key's time.";

/// PyO3's own `offer`, which takes every other call.
static GENERAL: OnceLock<ffi::PyCFunctionFastWithKeywords> = OnceLock::new();

unsafe extern "C" fn offer(
    gate: *mut ffi::PyObject,
    arguments: *const *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
    keywords: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: Python calls a method with the GIL held, on an instance of its class, and with `count`
    // live arguments. `GENERAL` has this same calling convention, and is set before we are installed.
    unsafe {
        let py = Python::assume_attached();
        if count == 1 && keywords.is_null() {
            let (own, key) = (
                Borrowed::from_ptr(py, gate).cast_unchecked::<Gate>(),
                Borrowed::from_ptr(py, *arguments),
            );
            if let Some(new) = own.get().offer_plainly(&key) {
                let answer = std::hint::select_unpredictable(new, ffi::Py_True(), ffi::Py_False());
                ffi::Py_INCREF(answer);
                return answer;
            }
        }
        GENERAL.get().unwrap_unchecked()(gate, arguments, count, keywords)
    }
}

/// Puts the shortcut in the place of the method that PyO3 made.
pub fn install(py: Python) -> PyResult<()> {
    let class = py.get_type::<Gate>();
    let general = class.call1((PyDict::new(py),))?.getattr("offer")?;
    // SAFETY: `general` is a live built-in method, whose function is used only if its flags say that
    // it has our signature. The definition is leaked, so it outlives the descriptor.
    unsafe {
        let function = ffi::PyCFunction_GetFunction(general.as_ptr());
        let Some(function) =
            function.filter(|_| ffi::PyCFunction_GetFlags(general.as_ptr()) == CONVENTION)
        else {
            return PyErr::take(py).map_or(Ok(()), Err);
        };
        GENERAL.get_or_init(|| {
            ffi::PyMethodDefPointer {
                PyCFunction: function,
            }
            .PyCFunctionFastWithKeywords
        });
        let definition = Box::leak(Box::new(ffi::PyMethodDef {
            ml_name: c"offer".as_ptr(),
            ml_meth: ffi::PyMethodDefPointer {
                PyCFunctionFastWithKeywords: offer,
            },
            ml_flags: CONVENTION,
            ml_doc: DOC.as_ptr(),
        }));
        class.setattr(
            "offer",
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyDescr_NewMethod(class.as_type_ptr(), definition),
            )?,
        )
    }
}
