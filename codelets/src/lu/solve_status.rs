//! What became of one system of equations.

use core::fmt;

/// What became of one system of equations. Trouble in it never touches another system of the batch.
///
/// If the trouble lies in the matrix or its factors, the whole solution is NaN. Otherwise the
/// right-hand sides that had no part in it are solved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SolveStatus {
    /// The solution is finite. How many of its digits are right depends on the matrix's condition.
    #[default]
    Ok,
    /// Finite numbers gave a solution, or factors on the way to it, too large for the type.
    Overflowed,
    /// A pivot is zero: the matrix is singular, or was factored without the pivoting that it needs.
    ZeroPivot,
    /// The matrix, its given factors or a right-hand side holds NaN or an infinity.
    NotFinite,
}

impl SolveStatus {
    /// Whether it is [`Ok`](Self::Ok).
    pub fn is_ok(&self) -> bool {
        *self == Self::Ok
    }

    /// The status of the whole job, given that of the factorization which the solve started from.
    #[doc(hidden)]
    #[must_use]
    pub fn given(self, factors: super::Status) -> Self {
        if factors.overflowed() { Self::Overflowed } else { self }
    }
}

impl fmt::Display for SolveStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "ok",
            Self::Overflowed => "the solution overflowed",
            Self::ZeroPivot => "a pivot is zero",
            Self::NotFinite => "the system is not finite",
        })
    }
}
