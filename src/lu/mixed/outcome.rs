//! How a system was solved in mixed precision.

use std::fmt;

use crate::lu::SolveStatus;

/// How one system was solved in mixed precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refinement {
    /// What became of the system.
    pub status: SolveStatus,
    /// The most corrections that a right-hand side got after its first solution.
    pub steps: usize,
    /// Why the matrix was factored again in `f64`, if it was.
    pub fallback: Option<Fallback>,
}

/// Why factors in `f32` did not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// The corrections stopped shrinking, or there were no usable factors to start from. The matrix
    /// is too ill-conditioned for `f32`.
    Stalled,
    /// The matrix has an element that is too large or too small for `f32`, or is not finite.
    OutOfRange,
}

impl fmt::Display for Refinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.fallback, self.steps) {
            (Some(Fallback::Stalled), _) => {
                f.write_str("fell back to f64, since refinement stalled")
            }
            (Some(Fallback::OutOfRange), _) => {
                f.write_str("fell back to f64, since the matrix is out of f32's range")
            }
            (None, 1) => f.write_str("refined from f32 factors in 1 step"),
            (None, steps) => write!(f, "refined from f32 factors in {steps} steps"),
        }
    }
}
