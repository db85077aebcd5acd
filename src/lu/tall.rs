//! The compute sets of a tall matrix, whose rows the tiles share.
//!
//! The working copy is column-major, and each step is one pass down the rows. After step `k`, the last
//! `w` columns are applied to the next `w`, where `w` is the largest power of two that divides `k + 1`.
//! That is recursive halving without the recursion: most passes touch few columns, which stay in the
//! cache, and the few wide ones are matrix products.
//!
//! Each pivot's row moves out to a small row-major square, and leaves zeros behind. So a pass needs
//! no mask, and each tile keeps the same rows throughout.

use std::ops::Range;

use tilekit_codelets::lu::{Candidate, Residual, Sweep};
use tilekit_codelets::{Split, Worker};

use super::Real;
use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::paced::copy;
use super::stages::Stages;
use crate::schedule::{Set, TileResult};
use crate::{View, ViewMut};

impl<T: Real> Stages<'_, T> {
    /// The rows that are left to factor, and the square of the pivots' rows.
    fn carve<'m>(&self, memory: &'m mut [T]) -> TileResult<[ViewMut<'m, T, 2>; 2]> {
        let ([_, rows, columns], pitch) = (self.plan.params.shape(), self.plan.column_pitch());
        let (lower, upper) = memory.split_at_mut(pitch * columns);
        let lines = ViewMut::<T, 1>::from(lower).split_axis::<2>(0, [columns, pitch]);
        Ok([lines.slice(1, 0..rows).permute([1, 0]), ViewMut::new(upper, [columns; 2])?])
    }

    pub(super) fn load(
        &self,
        input: View<T::Input, 2>,
        memory: &mut [T],
        set: &mut Set,
    ) -> TileResult {
        let [mut lower, upper] = self.carve(memory)?;
        set.deal_by_number(&mut bands(lower.reborrow(), set.tiles), &|(rows, band), task| {
            let largest = copy(self.plan.level, input.slice(0, rows), band, task.pace)?;
            let found = &mut self.findings().input;
            *found = found.larger(largest);
            Ok(())
        })?;
        self.pass(lower.slice(1, 0..1), upper.into_view().region([0..0, 0..1]), T::ONE, set)
    }

    pub(super) fn sweep(
        &self,
        step: usize,
        memory: &mut [T],
        pivots: &mut [u32],
        set: &mut Set,
    ) -> TileResult {
        let ([mut lower, mut upper], columns) = (self.carve(memory)?, pivots.len());
        let candidate = std::mem::replace(&mut self.findings().candidate, Candidate::NONE);
        let row = if candidate.magnitude > T::ZERO { candidate.row } else { step };
        pivots[step] = row as u32;
        for column in 0..columns {
            upper[[step, column]] = lower[[row, column]];
            lower[[row, column]] = lower[[step, column]];
            lower[[step, column]] = T::ZERO;
        }
        let mut pivot = upper[[step, step]];
        if pivot == T::ZERO {
            self.findings().zero_pivot.get_or_insert(step);
            pivot = T::ONE;
        }
        let (next, width) = (step + 1, 1 << (step + 1).trailing_zeros());
        let (finished, pending) = (next - width..next, next..columns.min(next + width));
        // The finished rows of U get the same columns first, by forward substitution.
        let (left, right) = upper.reborrow().slice(0, finished.clone()).split_at(1, next);
        let (left, mut right) =
            (left.into_view().slice(1, finished.clone()), right.slice(1, 0..pending.len()));
        for row in 1..width {
            let (above, rest) = right.reborrow().permute([1, 0]).split_at(1, row);
            let multipliers = left.region([row..row + 1, 0..row]).permute([1, 0]);
            Residual::new(above.into_view(), multipliers, rest.slice(1, 0..1))?
                .run(self.plan.level, Worker::WHOLE);
        }
        self.pass(lower.slice(1, finished.start..pending.end), right.into_view(), pivot, set)
    }

    fn pass(
        &self,
        columns: ViewMut<T, 2>,
        upper: View<T, 2>,
        pivot: T,
        set: &mut Set,
    ) -> TileResult {
        let (level, rows) = (self.plan.level, columns.shape()[0].div_ceil(set.tiles));
        let nanos = rows as f64
            * (columns.shape()[1] as f64 * ELEMENT_NANOS + upper.len() as f64 * PRODUCT_NANOS);
        set.deal_by_number(
            &mut Sweep::new(columns, upper, pivot)?.split(level, set.tiles)?,
            &|part, task| {
                let mut vertex = part.into_vertex();
                task.pace.in_shares(nanos, &mut |worker| {
                    let candidate = vertex.run(level, worker);
                    let best = &mut self.findings().candidate;
                    *best = best.or(candidate);
                    Ok(())
                })
            },
        )
    }

    pub(super) fn store(
        &self,
        memory: &mut [T],
        factors: ViewMut<T, 2>,
        set: &mut Set,
    ) -> TileResult {
        let ([mut lower, upper], level) = (self.carve(memory)?, self.plan.level);
        T::run_copy(
            level,
            T::input(upper.as_view()),
            lower.reborrow().slice(0, 0..upper.shape()[0]),
        );
        let lower = T::input(lower.into_view());
        set.deal_by_number(&mut bands(factors, set.tiles), &|(rows, band), task| {
            let largest = copy(level, lower.slice(0, rows), band, task.pace)?;
            let found = &mut self.findings().factors;
            *found = found.larger(largest);
            Ok(())
        })
    }
}

/// The rows that each of `count` parts of a [`Sweep`] gets, with their numbers.
fn bands<T: Real>(
    matrix: ViewMut<'_, T, 2>,
    count: usize,
) -> impl Iterator<Item = (Range<usize>, ViewMut<'_, T, 2>)> {
    let (all, mut rest) = (matrix.shape()[0], Some(matrix));
    Worker::all(count).map_while(move |worker| {
        let rows = worker.share(all, T::STRIP);
        let (own, later) = rest.take()?.split_at(0, rows.len());
        rest = Some(later);
        Some((rows, own))
    })
}
