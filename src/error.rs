//! The library's error.

use std::fmt;

use crate::ArgumentError;

/// The result of a call into the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a vertex cannot refuse the arguments that a run gives it.
pub(crate) const CHECKED: &str = "the run checked its arguments against the plan";

/// Why a call failed. Unless it was cancelled, it wrote no output.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// An argument was refused.
    Argument(ArgumentError),
    /// A constraint names no field of the plan, or a value that the field cannot take.
    #[non_exhaustive]
    Constraint {
        /// The field, as given.
        field: String,
        /// The value, as given.
        value: String,
        /// What would be accepted.
        expected: String,
    },
    /// No plan fits the memory limit.
    #[non_exhaustive]
    MemoryLimit {
        /// The limit, in bytes.
        limit: usize,
        /// The least limit that a plan would fit, in bytes.
        least: usize,
        /// A limit, in bytes, under which a run takes at most about twice as long as without one.
        /// At `least`, it may take a thousand times as long. Only convolution names one.
        recommended: Option<usize>,
    },
    /// The system refused memory.
    #[non_exhaustive]
    Allocation {
        /// The bytes asked for.
        bytes: usize,
    },
    /// The context's monitor stopped the run. The outputs are incomplete.
    Cancelled,
    /// A vocabulary or a text was refused.
    Text(crate::text::TextError),
    /// A language model does not go with the vocabulary.
    #[cfg(feature = "ngram")]
    Fit(crate::ngram::FitError),
    /// A factorization cannot do what was asked of it.
    #[cfg(feature = "lu")]
    Lu(crate::lu::LuError),
    /// A convolution's parameters were refused.
    #[cfg(feature = "conv")]
    Conv(crate::conv::ConvError),
}

macro_rules! wrap {
    ($variant:ident, $type:ty) => {
        impl From<$type> for Error {
            fn from(error: $type) -> Self {
                Self::$variant(error)
            }
        }
    };
}

wrap!(Argument, ArgumentError);
wrap!(Text, crate::text::TextError);
#[cfg(feature = "ngram")]
wrap!(Fit, crate::ngram::FitError);
#[cfg(feature = "lu")]
wrap!(Lu, crate::lu::LuError);
#[cfg(feature = "conv")]
wrap!(Conv, crate::conv::ConvError);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(error) => error.fmt(f),
            Self::Constraint { field, value, expected } => {
                write!(f, "constraint {field}={value}: expected {expected}")
            }
            Self::MemoryLimit { limit, least, recommended } => {
                write!(
                    f,
                    "no plan fits the memory limit of {limit} bytes; the least that would do is {least} bytes"
                )?;
                match recommended {
                    Some(bytes) => write!(f, ", and {bytes} bytes would at most double the time"),
                    None => Ok(()),
                }
            }
            Self::Allocation { bytes } => write!(f, "could not allocate {bytes} bytes"),
            Self::Cancelled => f.write_str("the run was cancelled"),
            Self::Text(error) => error.fmt(f),
            #[cfg(feature = "ngram")]
            Self::Fit(error) => error.fmt(f),
            #[cfg(feature = "lu")]
            Self::Lu(error) => error.fmt(f),
            #[cfg(feature = "conv")]
            Self::Conv(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
