//! Runs a solve.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{
    Block, Pack, Row, STRIP, StripLayout, StripsMut, Substitute, SwapRows, Triangle, Unpack,
};

use super::factors::check_factors;
use super::{SolveParams, SolvePlan};
use crate::error::CHECKED;
use crate::schedule::Shared;
use crate::sizes::part;
use crate::{ArgumentError, Context, Result, View, ViewMut};

impl SolvePlan {
    /// Replaces the right-hand sides, `[batch, order, columns]`, with the solutions. `factors` and
    /// `pivots` are a factorization's packed outputs.
    ///
    /// # Errors
    /// If a matrix is singular or its factors are unusable, a shape or a length differs from the
    /// plan's, or the scratch is too short.
    pub fn run(
        &self,
        factors: View<f32, 3>,
        pivots: &[u32],
        sides: ViewMut<f32, 3>,
        context: &mut Context,
    ) -> Result<()> {
        let SolveParams { batch, order, columns, .. } = self.params;
        ArgumentError::check_shape("factors", factors.shape(), [batch, order, order])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * order])?;
        ArgumentError::check_shape("sides", sides.shape(), [batch, order, columns])?;
        for (item, pivots) in pivots.chunks(order.max(1)).enumerate() {
            check_factors(factors.index_axis(0, item), pivots, item)?;
        }
        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        let (slots, sides) = (arena.slots(self.slots, self.slot_size()), Shared::new(sides));
        runner.run(&self.program, self.slots, &|_, task| {
            let items = part(&(0..batch), task.tile / self.column_tiles, self.batch_tiles, 1);
            let mut sides = sides.write([
                items.clone(),
                0..order,
                part(&(0..columns), task.tile % self.column_tiles, self.column_tiles, STRIP),
            ]);
            if sides.view().is_empty() {
                return;
            }
            let mut slot = slots.claim(task.slot);
            let mut arena = slot.arena();
            let [copy, packed] = self.buffers();
            let (copy, packed) = (arena.take(copy), arena.take(packed));
            for item in items.clone() {
                let sides = sides.view().index_axis(0, item - items.start);
                let (factors, pivots) =
                    (factors.index_axis(0, item), &pivots[item * order..][..order]);
                match self.block {
                    Some(block) => self.solve_strips(block, factors, pivots, sides, [copy, packed]),
                    None => self.solve_vectors(factors, pivots, sides, copy),
                }
            }
        })
    }

    /// The matrix to solve with, and its two triangles in turn.
    fn triangles<'a>(&self, factors: View<'a, f32, 2>) -> (View<'a, f32, 2>, [Triangle; 2]) {
        match self.params.transposed {
            true => (factors.permute([1, 0]), [Triangle::Lower, Triangle::UnitUpper]),
            false => (factors, [Triangle::UnitLower, Triangle::Upper]),
        }
    }

    fn solve_vectors(
        &self,
        factors: View<f32, 2>,
        pivots: &[u32],
        mut sides: ViewMut<f32, 2>,
        side: &mut [f32],
    ) {
        let (factors, triangles) = self.triangles(factors);
        let swaps = pivots.iter().enumerate().map(|(step, &row)| (step, row as usize));
        for column in 0..sides.shape()[1] {
            (0..side.len()).for_each(|row| side[row] = sides[[row, column]]);
            if !self.params.transposed {
                swaps.clone().for_each(|(step, row)| side.swap(step, row));
            }
            for triangle in triangles {
                Substitute::new(factors, triangle, side)
                    .expect(CHECKED)
                    .run(self.level, Worker::WHOLE);
            }
            if self.params.transposed {
                swaps.clone().rev().for_each(|(step, row)| side.swap(step, row));
            }
            (0..side.len()).for_each(|row| sides[[row, column]] = side[row]);
        }
    }

    fn solve_strips(
        &self,
        block: usize,
        factors: View<f32, 2>,
        pivots: &[u32],
        sides: ViewMut<f32, 2>,
        [copy, packed]: [&mut [f32]; 2],
    ) {
        let (level, whole, (factors, triangles)) =
            (self.level, Worker::WHOLE, self.triangles(factors));
        let mut strips = self.pack(sides.as_view(), copy);
        if !self.params.transposed {
            SwapRows::new(strips.reborrow(), 0, pivots).expect(CHECKED).run(level, whole);
        }
        for triangle in triangles {
            self.substitute(block, factors, triangle, strips.reborrow(), packed);
        }
        if self.params.transposed {
            SwapRows::new(strips.reborrow(), 0, pivots)
                .expect(CHECKED)
                .reversed()
                .run(level, whole);
        }
        Unpack::new(strips.as_strips(), sides).expect(CHECKED).run(level, whole);
    }

    /// Solves with one triangle of the factors, a block of steps at a time.
    fn substitute(
        &self,
        block: usize,
        factors: View<f32, 2>,
        triangle: Triangle,
        mut sides: StripsMut,
        packed: &mut [f32],
    ) {
        let (order, forward) = (self.params.order, triangle.is_lower());
        let (blocks, band) = (order.div_ceil(block), self.layouts[1].shape()[0]);
        for turn in 0..blocks {
            let first = block * if forward { turn } else { blocks - 1 - turn };
            let steps = first..order.min(first + block);
            let (before, rest) = sides.reborrow().split_rows(first);
            let (mut solved, after) = rest.split_rows(steps.len());
            let core = self.pack(factors.region([steps.clone(), steps.clone()]), packed);
            Row::new(core.as_strips(), triangle, solved.reborrow())
                .expect(CHECKED)
                .run(self.level, Worker::WHOLE);
            let (mut top, mut pending) = if forward { (steps.end, after) } else { (0, before) };
            while pending.shape()[0] > 0 {
                let rows = band.min(pending.shape()[0]);
                let (target, rest) = pending.split_rows(rows);
                let left = self.pack(factors.region([top..top + rows, steps.clone()]), packed);
                Block::new(left.as_strips(), solved.as_strips(), target)
                    .expect(CHECKED)
                    .run(self.level, Worker::WHOLE);
                (top, pending) = (top + rows, rest);
            }
        }
    }

    fn pack<'a>(&self, part: View<f32, 2>, memory: &'a mut [f32]) -> StripsMut<'a> {
        let layout = StripLayout::new(part.shape()[0], part.shape()[1]).expect(CHECKED);
        let mut strips = StripsMut::new(memory, layout).expect(CHECKED);
        Pack::new(part.into(), strips.reborrow()).expect(CHECKED).run(self.level, Worker::WHOLE);
        strips
    }
}
