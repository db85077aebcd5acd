//! Runs a solve.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{
    Block, Row, STRIP, StripLayout, StripsMut, Substitute, SwapRows, Triangle,
};

use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::factors::check_factors;
use super::paced::{pack, unpack};
use super::{SolveParams, SolvePlan};
use crate::plan::sizes::part;
use crate::schedule::{Pace, Shared, Task, TileResult, finished};
use crate::{ArgumentError, Context, Level, Result, View, ViewMut};

/// Setting up the solve for one right-hand side.
const SIDE_NANOS: f64 = 100.0;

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
        let watch = context.watch_before(&self.program);
        let pace = Pace::new(&watch);
        for (item, pivots) in pivots.chunks(order.max(1)).enumerate() {
            check_factors(factors.index_axis(0, item), pivots, item)?;
            pace.spend(order as f64 * ELEMENT_NANOS)?;
        }
        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        let (slots, sides) =
            (arena.slots(self.slots, self.slot_size()), Shared::<_, 3>::new(sides));
        let solve = |Task { tile, mut memory, pace }: Task| {
            let items = part(&(0..batch), tile / self.column_tiles, self.batch_tiles, 1);
            let own = part(&(0..columns), tile % self.column_tiles, self.column_tiles, STRIP);
            let mut sides = sides.write([items.clone(), 0..order, own]);
            if sides.view().is_empty() {
                return Ok(());
            }
            let (copy, packed) = (memory.take(self.sides_len()), memory.take(self.packed_len()));
            for item in items.clone() {
                let sides = sides.view().index_axis(0, item - items.start);
                let system = System::new(
                    self,
                    factors.index_axis(0, item),
                    &pivots[item * order..][..order],
                    pace,
                );
                match self.block {
                    Some(block) => system.solve_strips(block, sides, copy, packed)?,
                    None => system.solve_vectors(sides, copy)?,
                }
            }
            Ok(())
        };
        runner.run(&self.program, slots, &mut |_, set| set.each(&solve))
    }
}

/// One matrix's factors, as a tile solves with them.
struct System<'a> {
    plan: &'a SolvePlan,
    level: Level,
    /// Transposed if the system is.
    factors: View<'a, f32, 2>,
    /// In the order that they are solved with.
    triangles: [Triangle; 2],
    pivots: &'a [u32],
    pace: &'a Pace<'a>,
}

impl<'a> System<'a> {
    fn new(
        plan: &'a SolvePlan,
        factors: View<'a, f32, 2>,
        pivots: &'a [u32],
        pace: &'a Pace<'a>,
    ) -> Self {
        let (factors, triangles) = match plan.params.transposed {
            true => (factors.permute([1, 0]), [Triangle::Lower, Triangle::UnitUpper]),
            false => (factors, [Triangle::UnitLower, Triangle::Upper]),
        };
        Self { plan, level: plan.level, factors, triangles, pivots, pace }
    }

    #[inline(always)]
    fn solve_vectors(&self, mut sides: ViewMut<f32, 2>, side: &mut [f32]) -> TileResult {
        let transposed = self.plan.params.transposed;
        let swaps = self.pivots.iter().enumerate().map(|(step, &row)| (step, row as usize));
        for column in 0..sides.shape()[1] {
            (0..side.len()).for_each(|row| side[row] = sides[[row, column]]);
            if !transposed {
                swaps.clone().for_each(|(step, row)| side.swap(step, row));
            }
            for triangle in self.triangles {
                let mut vertex = Substitute::new(self.factors, triangle, side)?;
                finished(vertex.run_polled(self.level, &|| self.pace.flow()))?;
            }
            self.pace.spend(self.factors.len() as f64 * ELEMENT_NANOS + SIDE_NANOS)?;
            if transposed {
                swaps.clone().rev().for_each(|(step, row)| side.swap(step, row));
            }
            (0..side.len()).for_each(|row| sides[[row, column]] = side[row]);
        }
        Ok(())
    }

    fn solve_strips(
        &self,
        block: usize,
        sides: ViewMut<f32, 2>,
        copy: &mut [f32],
        packed: &mut [f32],
    ) -> TileResult {
        let (mut strips, transposed) =
            (self.pack(sides.as_view(), copy)?, self.plan.params.transposed);
        if !transposed {
            SwapRows::new(strips.reborrow(), 0, self.pivots)?.run(self.level, Worker::WHOLE);
        }
        for triangle in self.triangles {
            self.substitute(block, triangle, strips.reborrow(), packed)?;
        }
        if transposed {
            SwapRows::new(strips.reborrow(), 0, self.pivots)?
                .reversed()
                .run(self.level, Worker::WHOLE);
        }
        unpack(self.level, strips.as_strips(), sides, self.pace).map(drop)
    }

    /// Solves with one triangle of the factors, a block of steps at a time.
    fn substitute(
        &self,
        block: usize,
        triangle: Triangle,
        mut sides: StripsMut,
        packed: &mut [f32],
    ) -> TileResult {
        let ([order, columns], forward) = (sides.shape(), triangle.is_lower());
        let (blocks, band) = (order.div_ceil(block), self.plan.packed.shape()[0]);
        let nanos = |rows: usize| (rows * columns) as f64 * block as f64 * PRODUCT_NANOS;
        for turn in 0..blocks {
            let first = block * if forward { turn } else { blocks - 1 - turn };
            let steps = first..order.min(first + block);
            let (before, rest) = sides.reborrow().split_rows(first);
            let (mut solved, after) = rest.split_rows(steps.len());
            let core = self.pack(self.factors.region([steps.clone(), steps.clone()]), packed)?;
            let vertex = Row::new(core.as_strips(), triangle, solved.reborrow())?;
            self.pace.run(vertex, self.level, nanos(steps.len()), &mut [])?;
            let (mut top, mut pending) = if forward { (steps.end, after) } else { (0, before) };
            while pending.shape()[0] > 0 {
                let rows = band.min(pending.shape()[0]);
                let (target, rest) = pending.split_rows(rows);
                let left =
                    self.pack(self.factors.region([top..top + rows, steps.clone()]), packed)?;
                let vertex = Block::new(left.as_strips(), solved.as_strips(), target)?;
                self.pace.run(vertex, self.level, nanos(rows), &mut [])?;
                (top, pending) = (top + rows, rest);
            }
        }
        Ok(())
    }

    fn pack<'m>(&self, part: View<f32, 2>, memory: &'m mut [f32]) -> TileResult<StripsMut<'m>> {
        let mut strips =
            StripsMut::new(memory, StripLayout::new(part.shape()[0], part.shape()[1])?)?;
        pack(self.level, part.into(), strips.reborrow(), self.pace)?;
        Ok(strips)
    }
}
