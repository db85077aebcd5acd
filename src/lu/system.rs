//! Solves with the factors of one matrix, on one thread.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{
    BlockOf, RowOf, StripLayout, StripsMutOf, SubstituteOf, SwapRowsOf, Triangle,
};

use super::Real;
use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::paced::{copy, pack, unpack};
use crate::schedule::{Pace, TileResult, finished};
use crate::{Level, View, ViewMut};

/// Setting up the solve for some right-hand sides.
const SETUP_NANOS: f64 = 100.0;

/// One matrix's factors, as a tile solves with them.
#[derive(Clone, Copy)]
pub(super) struct System<'a, T: Real> {
    level: Level,
    /// Transposed if the system is.
    factors: View<'a, T, 2>,
    transposed: bool,
    pivots: &'a [u32],
    pace: &'a Pace<'a>,
}

impl<'a, T: Real> System<'a, T> {
    #[inline(always)]
    pub(super) fn new(
        level: Level,
        factors: View<'a, T, 2>,
        pivots: &'a [u32],
        pace: &'a Pace<'a>,
    ) -> Self {
        Self { level, factors, transposed: false, pivots, pace }
    }

    /// The same system or, with `flips`, that of the transposed matrix.
    #[inline(always)]
    pub(super) fn transposed(self, flips: bool) -> Self {
        if flips {
            Self { factors: self.factors.permute([1, 0]), transposed: !self.transposed, ..self }
        } else {
            self
        }
    }

    /// In the order that they are solved with.
    #[inline(always)]
    fn triangles(&self) -> [Triangle; 2] {
        if self.transposed {
            [Triangle::Lower, Triangle::UnitUpper]
        } else {
            [Triangle::UnitLower, Triangle::Upper]
        }
    }

    /// Solves in place for each dense row of `sides`.
    #[inline(always)]
    pub(super) fn solve_rows(&self, mut sides: ViewMut<T, 2>) -> TileResult {
        let swaps = self.pivots.iter().enumerate().map(|(step, &row)| (step, row as usize));
        for side in 0..if self.transposed { 0 } else { sides.shape()[0] } {
            let side = sides.row_mut(side);
            swaps.clone().for_each(|(step, row)| side.swap(step, row));
        }
        for triangle in self.triangles() {
            let mut vertex = SubstituteOf::several(self.factors, triangle, sides.reborrow())?;
            finished(vertex.run_polled(self.level, &|| self.pace.flow()))?;
        }
        for side in 0..if self.transposed { sides.shape()[0] } else { 0 } {
            let side = sides.row_mut(side);
            swaps.clone().rev().for_each(|(step, row)| side.swap(step, row));
        }
        self.pace.spend(self.factors.len() as f64 * ELEMENT_NANOS + SETUP_NANOS)
    }

    /// Solves for the columns of `sides`, as many at a time as fit `memory` at this pitch. Returns
    /// whether the solutions are finite.
    pub(super) fn solve_vectors(
        &self,
        mut sides: ViewMut<T, 2>,
        memory: &mut [T],
        pitch: usize,
    ) -> TileResult<bool> {
        let ([order, columns], mut is_finite) = (sides.shape(), true);
        let at_once = (memory.len() - order) / pitch + 1;
        for first in (0..columns).step_by(at_once) {
            let count = at_once.min(columns - first);
            let mut own = sides.reborrow().slice(1, first..first + count);
            let mut lines = ViewMut::strided(memory, [order, count], [1, pitch])?;
            copy(self.level, T::input(own.as_view()), lines.reborrow(), self.pace)?;
            self.solve_rows(lines.reborrow().permute([1, 0]))?;
            is_finite &= copy(self.level, T::input(lines.as_view()), own.reborrow(), self.pace)?
                .is_bounded();
        }
        Ok(is_finite)
    }

    /// Returns whether the solutions are finite.
    pub(super) fn solve_strips(
        &self,
        block: usize,
        sides: ViewMut<T, 2>,
        copy: &mut [T],
        packed: &mut [T],
    ) -> TileResult<bool> {
        let (mut strips, transposed) = (self.pack(sides.as_view(), copy)?, self.transposed);
        if !transposed {
            SwapRowsOf::new(strips.reborrow(), 0, self.pivots)?.run(self.level, Worker::WHOLE);
        }
        for triangle in self.triangles() {
            self.substitute(block, triangle, strips.reborrow(), packed)?;
        }
        if transposed {
            SwapRowsOf::new(strips.reborrow(), 0, self.pivots)?
                .reversed()
                .run(self.level, Worker::WHOLE);
        }
        unpack(self.level, strips.as_strips(), sides, self.pace).map(T::is_bounded)
    }

    /// Solves with one triangle of the factors, a block of steps at a time.
    fn substitute(
        &self,
        block: usize,
        triangle: Triangle,
        mut sides: StripsMutOf<T>,
        packed: &mut [T],
    ) -> TileResult {
        let ([order, columns], forward) = (sides.shape(), triangle.is_lower());
        let (blocks, band) = (order.div_ceil(block), 2 * block);
        let nanos = |rows: usize| (rows * columns) as f64 * block as f64 * PRODUCT_NANOS;
        for turn in 0..blocks {
            let first = block * if forward { turn } else { blocks - 1 - turn };
            let steps = first..order.min(first + block);
            let (before, rest) = sides.reborrow().split_rows(first);
            let (mut solved, after) = rest.split_rows(steps.len());
            let core = self.pack(self.factors.region([steps.clone(), steps.clone()]), packed)?;
            let vertex = RowOf::new(core.as_strips(), triangle, solved.reborrow())?;
            self.pace.run(vertex, self.level, nanos(steps.len()), &mut [])?;
            let (mut top, mut pending) = if forward { (steps.end, after) } else { (0, before) };
            while pending.shape()[0] > 0 {
                let rows = band.min(pending.shape()[0]);
                let (target, rest) = pending.split_rows(rows);
                let left =
                    self.pack(self.factors.region([top..top + rows, steps.clone()]), packed)?;
                let vertex = BlockOf::new(left.as_strips(), solved.as_strips(), target)?;
                self.pace.run(vertex, self.level, nanos(rows), &mut [])?;
                (top, pending) = (top + rows, rest);
            }
        }
        Ok(())
    }

    fn pack<'m>(&self, part: View<T, 2>, memory: &'m mut [T]) -> TileResult<StripsMutOf<'m, T>> {
        let mut strips =
            StripsMutOf::new(memory, StripLayout::of::<T>(part.shape()[0], part.shape()[1])?)?;
        pack(self.level, T::input(part), strips.reborrow(), self.pace)?;
        Ok(strips)
    }
}
