//! Where a factorization's results go.

use std::ops::Range;

use super::{Params, Status};
use crate::schedule::Shared;
use crate::{ArgumentError, Floats, Result, ViewMut};

/// Where a factorization's results go. Every element is written.
#[derive(Debug)]
pub struct Outputs<'a> {
    pub(super) factors: ViewMut<'a, f32, 3>,
    pub(super) lower: Option<ViewMut<'a, f32, 3>>,
    pub(super) pivots: &'a mut [u32],
    pub(super) statuses: &'a mut [Status],
}

impl<'a> Outputs<'a> {
    /// Packed factors, `[batch, rows, columns]`: U on and above the diagonal, and L below it,
    /// without its diagonal of ones.
    ///
    /// `pivots` has [`Params::steps`] entries per matrix: step `k` swapped rows `k` and
    /// `pivots[k]`, counted from zero. `statuses` has one per matrix.
    #[inline]
    pub fn new(
        factors: ViewMut<'a, f32, 3>,
        pivots: &'a mut [u32],
        statuses: &'a mut [Status],
    ) -> Self {
        Self { factors, lower: None, pivots, statuses }
    }

    /// Writes L to `lower`, `[batch, rows, rows]`, and leaves U alone in the factors.
    ///
    /// If the factorization [stopped](Status::stopped), L is the identity from that step on and U
    /// keeps the Schur complement, so their product is still the matrix.
    #[must_use]
    pub fn lower(self, lower: ViewMut<'a, f32, 3>) -> Self {
        Self { lower: Some(lower), ..self }
    }

    #[inline]
    pub(super) fn check(&self, params: &Params) -> Result<(), ArgumentError> {
        ArgumentError::check_shape("factors", self.factors.shape(), params.shape())?;
        if let Some(lower) = &self.lower {
            ArgumentError::check_shape(
                "lower",
                lower.shape(),
                [params.batch, params.rows, params.rows],
            )?;
        }
        ArgumentError::check_shape("pivots", [self.pivots.len()], [params.batch * params.steps()])?;
        ArgumentError::check_shape("statuses", [self.statuses.len()], [params.batch])
    }
}

/// The input and outputs of a run, for its tasks to borrow parts of.
pub(super) struct SharedOutputs<'a> {
    /// Without it, the factors begin as the input.
    pub(super) input: Option<Floats<'a, 3>>,
    pub(super) factors: Shared<'a, f32, 3>,
    pub(super) lower: Option<Shared<'a, f32, 3>>,
    pub(super) pivots: Shared<'a, u32, 1>,
    pub(super) statuses: Shared<'a, Status, 1>,
}

impl<'a> SharedOutputs<'a> {
    pub(super) fn new(input: Option<Floats<'a, 3>>, outputs: Outputs<'a>) -> Self {
        Self {
            input,
            factors: Shared::new(outputs.factors),
            lower: outputs.lower.map(Shared::new),
            pivots: Shared::new(outputs.pivots),
            statuses: Shared::new(outputs.statuses),
        }
    }

    /// Lends the input and the outputs of some matrices, each of `steps` steps.
    pub(super) fn lend(
        &self,
        items: Range<usize>,
        steps: usize,
        work: impl FnOnce(Option<Floats<3>>, Outputs),
    ) {
        let mut factors = self.factors.write_along(0, items.clone());
        let mut lower = self.lower.as_ref().map(|lower| lower.write_along(0, items.clone()));
        let mut pivots = self.pivots.write_along(0, items.start * steps..items.end * steps);
        let mut statuses = self.statuses.write_along(0, items.clone());
        let outputs = Outputs {
            lower: lower.as_mut().map(|lower| lower.view()),
            ..Outputs::new(factors.view(), pivots.slice(), statuses.slice())
        };
        work(self.input.map(|input| input.slice(0, items)), outputs);
    }
}
