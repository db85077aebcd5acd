//! Where a factorization's results go.

use std::ops::Range;

use tilekit_codelets::Worker;

use super::{Params, Real, Status};
use crate::{ArgumentError, Result, ViewMut};

/// [`OutputsOf`] for `f32`.
pub type Outputs<'a> = OutputsOf<'a, f32>;

/// Where a factorization's results go. Every element is written.
#[derive(Debug)]
pub struct OutputsOf<'a, T: Real> {
    pub(super) factors: ViewMut<'a, T, 3>,
    pub(super) lower: Option<ViewMut<'a, T, 3>>,
    pub(super) pivots: &'a mut [u32],
    pub(super) statuses: &'a mut [Status],
}

impl<'a, T: Real> OutputsOf<'a, T> {
    /// Packed factors, `[batch, rows, columns]`: U on and above the diagonal, and L below it,
    /// without its diagonal of ones.
    ///
    /// `pivots` has [`Params::steps`] entries per matrix: step `k` swapped rows `k` and
    /// `pivots[k]`, counted from zero. `statuses` has one per matrix.
    #[inline]
    pub fn new(
        factors: ViewMut<'a, T, 3>,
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
    pub fn lower(self, lower: ViewMut<'a, T, 3>) -> Self {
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

    pub(super) fn reborrow(&mut self) -> OutputsOf<'_, T> {
        let lower = self.lower.as_mut().map(ViewMut::reborrow);
        OutputsOf {
            factors: self.factors.reborrow(),
            lower,
            pivots: self.pivots,
            statuses: self.statuses,
        }
    }

    /// Those of the matrices before and from `item`.
    fn split_at(self, item: usize) -> (Self, Self) {
        let [_, rows, columns] = self.factors.shape();
        let (factors, later_factors) = self.factors.split_at(0, item);
        let (lower, later_lower) = self.lower.map(|lower| lower.split_at(0, item)).unzip();
        let (pivots, later_pivots) = self.pivots.split_at_mut(item * rows.min(columns));
        let (statuses, later_statuses) = self.statuses.split_at_mut(item);
        (
            Self { factors, lower, pivots, statuses },
            Self {
                factors: later_factors,
                lower: later_lower,
                pivots: later_pivots,
                statuses: later_statuses,
            },
        )
    }

    /// Those of `count` even shares of the matrices, each with the matrices' numbers.
    pub(super) fn shares(self, count: usize) -> impl Iterator<Item = (Range<usize>, Self)> + Send {
        let (batch, mut rest) = (self.statuses.len(), Some(self));
        Worker::all(count).map_while(move |worker| {
            let items = worker.share(batch, 1);
            let (own, later) = rest.take()?.split_at(items.len());
            rest = Some(later);
            Some((items, own))
        })
    }

    /// Those of one matrix.
    #[inline]
    pub(super) fn matrix(&mut self, item: usize) -> Matrix<'_, T> {
        let [_, rows, columns] = self.factors.shape();
        let steps = rows.min(columns);
        Matrix {
            factors: self.factors.reborrow().index_axis(0, item),
            lower: self.lower.as_mut().map(|lower| lower.reborrow().index_axis(0, item)),
            pivots: &mut self.pivots[item * steps..][..steps],
            status: &mut self.statuses[item],
        }
    }
}

/// The outputs of one matrix.
pub(super) struct Matrix<'a, T: Real> {
    pub factors: ViewMut<'a, T, 2>,
    pub lower: Option<ViewMut<'a, T, 2>>,
    pub pivots: &'a mut [u32],
    pub status: &'a mut Status,
}
