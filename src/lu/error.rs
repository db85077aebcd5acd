//! Factors that cannot be solved with.

use std::fmt;

/// Why packed factors give no solution or no determinant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LuError {
    /// The matrix is singular.
    #[non_exhaustive]
    Singular {
        /// The batch item.
        item: usize,
        /// The first step whose pivot is zero.
        pivot: usize,
    },
    /// The factorization stopped at a zero pivot that pivoting would have passed.
    #[non_exhaustive]
    Stopped {
        /// The batch item.
        item: usize,
        /// The step that it stopped at.
        pivot: usize,
    },
    /// A pivot is NaN or infinite. Beside a zero pivot, so is any other element.
    #[non_exhaustive]
    NotFinite {
        /// The batch item.
        item: usize,
        /// The first step with such an element in its row or column.
        pivot: usize,
    },
    /// The factors are finite, but the inverse is not.
    #[non_exhaustive]
    Overflowed {
        /// The batch item.
        item: usize,
    },
}

impl fmt::Display for LuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (item, pivot, cause) = match self {
            Self::Overflowed { item } => {
                return write!(f, "factors, item {item}: the inverse overflowed");
            }
            Self::Singular { item, pivot } => (item, pivot, "zero, so the matrix is singular"),
            Self::Stopped { item, pivot } => {
                (item, pivot, "zero and the factorization stopped there; use pivoting")
            }
            Self::NotFinite { item, pivot } => {
                (item, pivot, "not finite, or its row or column is not")
            }
        };
        write!(f, "factors, item {item}: pivot {pivot} is {cause}")
    }
}

impl std::error::Error for LuError {}
