//! The compute sets of a tall matrix, whose rows the tiles share.
//!
//! The work is done on dense columns, in the factors themselves or in a copy. Each step is one pass down
//! the rows. After step `k`, the last `w` columns are applied to the next `w`, where `w` is the largest power of two that divides `k + 1`.
//! That is recursive halving without the recursion: most passes touch few columns, which stay in the
//! cache, and the few wide ones are matrix products.
//!
//! Each pivot's row moves out to a small row-major square, and leaves zeros behind. So a pass needs
//! no mask, and each tile keeps the same rows throughout.

use std::ops::Range;
use std::sync::Mutex;

use tilekit_codelets::lu::{Candidate, Residual, Sweep};
use tilekit_codelets::{Split, Worker};

use super::Real;
use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::paced::{copy, measure};
use super::stages::Stages;
use crate::schedule::{Set, TileResult};
use crate::{View, ViewMut};

impl<T: Real> Stages<'_, T> {
    /// The rows that are left to factor, and the square of the pivots' rows.
    fn carve<'m>(
        &self,
        factors: ViewMut<'m, T, 2>,
        memory: &'m mut [T],
    ) -> TileResult<[ViewMut<'m, T, 2>; 2]> {
        let ([_, rows, columns], pitch) = (self.plan.params.shape(), self.plan.column_pitch());
        let (lower, upper) = memory.split_at_mut(pitch * columns);
        let lines = ViewMut::<T, 1>::from(lower).split_axis::<2>(0, [columns, pitch]);
        let copy = lines.slice(1, 0..rows).permute([1, 0]);
        let lower = if needs_no_copy(factors.as_view()) { factors } else { copy };
        Ok([lower, ViewMut::new(upper, [columns; 2])?])
    }

    /// Copies `from` to `to`, or without it only reads `to`. Gives the largest magnitude.
    fn transfer(
        &self,
        from: Option<View<T::Input, 2>>,
        to: ViewMut<T, 2>,
        set: &mut Set,
    ) -> TileResult<T> {
        let (level, largest) = (self.plan.level, Mutex::new(T::ZERO));
        set.deal_by_number(&mut bands(to, set.tiles), &|(rows, band), task| {
            let found = match from {
                Some(from) => copy(level, from.slice(0, rows), band, task.pace)?,
                None => measure(level, band.into_view(), task.pace)?,
            };
            let mut largest = largest.lock().expect("no task panics while it reports");
            *largest = largest.larger(found);
            Ok(())
        })?;
        Ok(largest.into_inner().expect("no task panics while it reports"))
    }

    /// Without `input`, the factors begin as the input.
    pub(super) fn load(
        &self,
        input: Option<View<T::Input, 2>>,
        mut factors: ViewMut<T, 2>,
        memory: &mut [T],
        set: &mut Set,
    ) -> TileResult {
        let (pitch, [rows, columns]) = (self.plan.column_pitch(), factors.shape());
        let largest = if needs_no_copy(factors.as_view()) {
            self.transfer(input, factors.reborrow(), set)?
        } else {
            let copy = ViewMut::strided(memory, [rows, columns], [1, pitch])?;
            self.transfer(Some(input.unwrap_or(T::input(factors.as_view()))), copy, set)?
        };
        self.findings().input = largest;
        let [lower, upper] = self.carve(factors, memory)?;
        self.pass(lower.slice(1, 0..1), upper.into_view().region([0..0, 0..1]), T::ONE, set)
    }

    pub(super) fn sweep(
        &self,
        step: usize,
        factors: ViewMut<T, 2>,
        memory: &mut [T],
        pivots: &mut [u32],
        set: &mut Set,
    ) -> TileResult {
        let ([mut lower, mut upper], columns) = (self.carve(factors, memory)?, pivots.len());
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
        mut factors: ViewMut<T, 2>,
        memory: &mut [T],
        set: &mut Set,
    ) -> TileResult {
        let (pitch, [rows, columns]) = (self.plan.column_pitch(), factors.shape());
        let [lower, upper] = self.carve(factors.reborrow(), memory)?;
        let level = self.plan.level;
        let largest = T::run_copy(level, T::input(upper.as_view()), lower.slice(0, 0..columns));
        let copy = T::input(View::strided(memory, [rows, columns], [1, pitch])?);
        let from = (!needs_no_copy(factors.as_view())).then_some(copy);
        // No multiplier is above one, so no sum was above this. Then all is finite, and need not be read.
        let sums = self.findings().input + largest * T::nearest(columns as f64);
        let is_settled = from.is_none() && (sums + sums).is_bounded();
        self.findings().factors =
            if is_settled { largest } else { self.transfer(from, factors, set)? };
        Ok(())
    }
}

/// Whether the columns are dense, and do not crowd into a few sets of the cache.
fn needs_no_copy<T: Real>(factors: View<T, 2>) -> bool {
    let [down, across] = factors.strides();
    down == 1 && (across.wrapping_mul(size_of::<T>()).wrapping_add(48) % 1024 > 96)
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
