//! Factors that cannot be solved with.

use std::fmt;

use crate::{ArgumentError, Result, View};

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
    /// A pivot is NaN or infinite.
    #[non_exhaustive]
    NotFinite {
        /// The batch item.
        item: usize,
        /// The first step with such a pivot.
        pivot: usize,
    },
}

impl fmt::Display for LuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (item, pivot, cause) = match self {
            Self::Singular { item, pivot } => (item, pivot, "zero, so the matrix is singular"),
            Self::Stopped { item, pivot } => {
                (item, pivot, "zero and the factorization stopped there; use pivoting")
            }
            Self::NotFinite { item, pivot } => (item, pivot, "not finite"),
        };
        write!(f, "factors, item {item}: pivot {pivot} is {cause}")
    }
}

impl std::error::Error for LuError {}

/// Refuses square factors unless each swap names a row and each pivot can be divided by.
pub(super) fn check_factors(factors: View<f32, 2>, pivots: &[u32], item: usize) -> Result<()> {
    let order = pivots.len();
    for (step, &row) in pivots.iter().enumerate() {
        ArgumentError::check(
            (step..order).contains(&(row as usize)),
            "pivots",
            row,
            "a row from this position to the last",
        )
        .map_err(|error| error.in_item(item).at_position(step))?;
    }
    let unusable =
        |&step: &usize| factors[[step, step]] == 0.0 || !factors[[step, step]].is_finite();
    let Some(pivot) = (0..order).find(unusable) else { return Ok(()) };
    let below = (pivot..order).map(|row| factors[[row, pivot]]);
    Err(if below.clone().all(|value| value == 0.0) {
        LuError::Singular { item, pivot }
    } else if below.clone().all(f32::is_finite) {
        LuError::Stopped { item, pivot }
    } else {
        LuError::NotFinite { item, pivot }
    }
    .into())
}
