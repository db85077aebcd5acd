//! Runs a solve.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{
    Block, Pack, Row, STRIP, StripLayout, StripsMut, SwapRows, Triangle, Unpack,
};

use super::error::check_factors;
use super::solve_plan::room;
use super::{CHECKED, SolveParams, SolvePlan};
use crate::schedule::Shared;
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
            let share = |index, count, len, grain| {
                Worker::new(index, count).expect(CHECKED).share(len, grain)
            };
            let items = share(task.tile / self.column_tiles, self.batch_tiles, batch, 1);
            let mut sides = sides.write([
                items.clone(),
                0..order,
                share(task.tile % self.column_tiles, self.column_tiles, columns, STRIP),
            ]);
            if sides.view().is_empty() {
                return;
            }
            let mut slot = slots.claim(task.slot);
            let mut arena = slot.arena();
            let [copy, packed] = self.layouts.map(|layout| arena.take(room(layout)));
            for item in items.clone() {
                let sides = sides.view().index_axis(0, item - items.start);
                self.solve(
                    factors.index_axis(0, item),
                    &pivots[item * order..][..order],
                    sides,
                    copy,
                    packed,
                );
            }
        })
    }

    fn solve(
        &self,
        factors: View<f32, 2>,
        pivots: &[u32],
        sides: ViewMut<f32, 2>,
        copy: &mut [f32],
        packed: &mut [f32],
    ) {
        let (level, whole) = (self.level, Worker::WHOLE);
        let mut strips = self.pack(sides.as_view(), copy);
        if self.params.transposed {
            let factors = factors.permute([1, 0]);
            self.substitute(factors, Triangle::Lower, strips.reborrow(), packed);
            self.substitute(factors, Triangle::UnitUpper, strips.reborrow(), packed);
            SwapRows::new(strips.reborrow(), 0, pivots)
                .expect(CHECKED)
                .reversed()
                .run(level, whole);
        } else {
            SwapRows::new(strips.reborrow(), 0, pivots).expect(CHECKED).run(level, whole);
            self.substitute(factors, Triangle::UnitLower, strips.reborrow(), packed);
            self.substitute(factors, Triangle::Upper, strips.reborrow(), packed);
        }
        Unpack::new(strips.as_strips(), sides).expect(CHECKED).run(level, whole);
    }

    /// Solves with one triangle of the factors, a block of steps at a time.
    fn substitute(
        &self,
        factors: View<f32, 2>,
        triangle: Triangle,
        mut sides: StripsMut,
        packed: &mut [f32],
    ) {
        let (order, forward) =
            (self.params.order, matches!(triangle, Triangle::UnitLower | Triangle::Lower));
        let (blocks, band) = (order.div_ceil(self.block), self.layouts[1].shape()[0]);
        for turn in 0..blocks {
            let first = self.block * if forward { turn } else { blocks - 1 - turn };
            let steps = first..order.min(first + self.block);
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
