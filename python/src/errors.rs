//! Turns the library's errors and remarks into Python's exceptions and warnings.

use std::fmt::Display;

use pyo3::exceptions::{PyMemoryError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use tilekit::intake::{IntakeError, Remark};
use tilekit::{ArgumentError, Error};

/// An exception that `?` can make from the library's errors.
pub struct Raised(PyErr);

pub type Result<T> = std::result::Result<T, Raised>;

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        match error {
            Error::Allocation { .. } => Self(PyMemoryError::new_err(error.to_string())),
            _ => value_error(error),
        }
    }
}

impl From<ArgumentError> for Raised {
    fn from(error: ArgumentError) -> Self {
        value_error(error)
    }
}

pub fn value_error(message: impl Display) -> Raised {
    Raised(PyValueError::new_err(message.to_string()))
}

/// A reader's error about `subject`, which is an argument or a file.
pub fn refusal(subject: impl Display, error: IntakeError) -> Raised {
    match error {
        IntakeError::Io(error) => {
            Raised(std::io::Error::new(error.kind(), format!("{subject}: {error}")).into())
        }
        IntakeError::Ambiguous(remark) => value_error(format!("{subject}: {}", advice(&remark))),
        other => value_error(format!("{subject}: {other}")),
    }
}

/// A remark, with the argument that would settle it.
pub fn advice(remark: &Remark) -> String {
    let setting = match remark.choice {
        None => return remark.message.clone(),
        Some("gaps") => "gaps=True".into(),
        Some(kind @ ("probs" | "log-probs" | "logits")) => {
            format!("input={:?}", kind.replace('-', "_"))
        }
        Some(choice @ ("blank" | "marking" | "language")) => {
            format!("Vocabulary(..., {choice}=...)")
        }
        Some(choice) => format!("the argument {}", choice.replace('-', "_")),
    };
    format!("{}; {setting} would settle it", remark.message)
}

/// Issues a `UserWarning` at the first caller outside this package.
pub fn warn(py: Python, message: &str) -> PyResult<()> {
    py.import("tilekit._inputs")?.call_method1("warn", (message,)).map(drop)
}

/// Logs what was concluded that the user did not say.
pub fn note(py: Python, findings: &[String]) -> PyResult<()> {
    for finding in findings {
        py.import("logging")?
            .call_method1("getLogger", ("tilekit",))?
            .call_method1("info", ("%s", finding))?;
    }
    Ok(())
}

/// The value that `name` stands for among `choices`.
pub fn choose<T: Copy>(argument: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|choice| choice.0));
        value_error(format!("{argument} is {name:?}, expected one of {names:?}"))
    })
}

/// A count or an index. Python's own conversion would raise `OverflowError`, without the name.
pub fn natural(argument: &str, value: Whole) -> Result<usize> {
    let value =
        value.0.ok_or_else(|| PyTypeError::new_err(format!("{argument} must be an integer")))?;
    usize::try_from(value)
        .map_err(|_| value_error(format!("{argument} is {value}, expected 0 or more")))
}

/// A Python integer, for [`natural`]. One past 64 bits counts as the nearest that fits.
#[derive(Clone, Copy)]
pub struct Whole(Option<i64>);

impl Whole {
    pub const ZERO: Self = Self(Some(0));
    pub const ONE: Self = Self(Some(1));

    pub fn is_integer(self) -> bool {
        self.0.is_some()
    }
}

impl FromPyObject<'_, '_> for Whole {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let py = object.py();
        match object.extract::<i64>() {
            Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
                Ok(Self(Some(if object.lt(0)? { i64::MIN } else { i64::MAX })))
            }
            Err(error) if error.is_instance_of::<PyTypeError>(py) => Ok(Self(None)),
            result => result.map(|value| Self(Some(value))),
        }
    }
}

/// An argument whose conversion may have failed. PyO3 itself would name it only in a note, which
/// the message lacks and Python 3.10 does not show.
pub struct Typed<T>(PyResult<T>);

impl<T> Typed<T> {
    pub fn of(default: T) -> Self {
        Self(Ok(default))
    }

    pub fn named(self, py: Python, argument: &str) -> Result<T> {
        self.0.map_err(|error| {
            let message = format!("{argument}: {}", error.value(py));
            match error.is_instance_of::<PyTypeError>(py) {
                true => PyTypeError::new_err(message).into(),
                false => value_error(message),
            }
        })
    }
}

impl<'a, 'py, T: FromPyObject<'a, 'py>> FromPyObject<'a, 'py> for Typed<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(T::extract(object).map_err(Into::into)))
    }
}
