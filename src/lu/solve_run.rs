//! Runs a solve.

use std::sync::Mutex;

use tilekit_codelets::lu::{Goal, STRIP, SolveLanes, Systems, check_swaps};

use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::factors::{check_diagonals, is_finite, pivot_fault};
use super::paced::fill;
use super::solve_plan::{SolveMethod, SolveTiling};
use super::system::System;
use super::{LuError, Real, SolveParams, SolvePlanOf, SolveStatus};
use crate::plan::sizes::part;
use crate::schedule::{Pace, Shared, Task, TileResult};
use crate::{ArgumentError, Context, Result, View, ViewMut};

impl<T: Real> SolvePlanOf<T> {
    /// Replaces the right-hand sides, `[batch, order, columns]`, with the solutions. `factors` and
    /// `pivots` are a factorization's packed outputs.
    ///
    /// It does not look at the solutions. [`run_each`](Self::run_each) also tells of those that overflow.
    ///
    /// # Errors
    /// If a matrix is singular or its factors are unusable, a shape or a length differs from the
    /// plan's, or the scratch is too short.
    pub fn run(
        &self,
        factors: View<T, 3>,
        pivots: &[u32],
        sides: ViewMut<T, 3>,
        context: &mut Context,
    ) -> Result<()> {
        let plan = &self.tiling;
        plan.check(factors, pivots, ("sides", sides.shape()), None)?;
        check_diagonals(factors, &Pace::new(&context.watch_before(&plan.program)))?;
        Solve { plan, factors, pivots, inverts: false }.run(sides, None, context)
    }

    /// Like [`run`](Self::run), but each system gets a status, and a singular one fails no other.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's, a pivot names no row from its position to the
    /// last, or the scratch is too short.
    pub fn run_each(
        &self,
        factors: View<T, 3>,
        pivots: &[u32],
        sides: ViewMut<T, 3>,
        statuses: &mut [SolveStatus],
        context: &mut Context,
    ) -> Result<()> {
        self.tiling.check(factors, pivots, ("sides", sides.shape()), Some(statuses.len()))?;
        Solve { plan: &self.tiling, factors, pivots, inverts: false }.run(
            sides,
            Some(statuses),
            context,
        )
    }

    /// Writes the inverses, `[batch, order, order]`, and a status for each. The plan must have as
    /// many columns as its order.
    ///
    /// # Errors
    /// As for [`run_each`](Self::run_each).
    pub fn invert(
        &self,
        factors: View<T, 3>,
        pivots: &[u32],
        inverses: ViewMut<T, 3>,
        statuses: &mut [SolveStatus],
        context: &mut Context,
    ) -> Result<()> {
        self.tiling.check_square()?;
        self.tiling.check(factors, pivots, ("inverses", inverses.shape()), Some(statuses.len()))?;
        Solve { plan: &self.tiling, factors, pivots, inverts: true }.run(
            inverses,
            Some(statuses),
            context,
        )
    }
}

impl SolveTiling {
    #[inline(always)]
    fn check<T: Real>(
        &self,
        factors: View<T, 3>,
        pivots: &[u32],
        (name, sides): (&'static str, [usize; 3]),
        statuses: Option<usize>,
    ) -> Result<(), ArgumentError> {
        let SolveParams { batch, order, columns, .. } = self.params;
        ArgumentError::check_shape("factors", factors.shape(), [batch, order, order])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * order])?;
        ArgumentError::check_shape(name, sides, [batch, order, columns])?;
        ArgumentError::check_shape("statuses", [statuses.unwrap_or(batch)], [batch])?;
        check_swaps(pivots, order)
    }

    pub(super) fn check_square(&self) -> Result<(), ArgumentError> {
        let SolveParams { order, columns, .. } = self.params;
        ArgumentError::check(
            columns == order,
            "columns",
            columns,
            "as many as the order, for an inverse",
        )
    }

    /// Runs the method `lanes`, with arguments that fit the plan.
    pub(super) fn run_lanes<T: Real>(
        &self,
        systems: Systems<T>,
        mut goal: Goal<T>,
        context: &mut Context,
    ) -> Result<()> {
        let SolveParams { batch, order, columns, transposed } = self.params;
        let elements = batch as f64 * (order * (order + columns)) as f64;
        let nanos = elements * (ELEMENT_NANOS + order as f64 * PRODUCT_NANOS);
        let (mut arena, mut runner) = context.open(self.scratch_bytes)?;
        runner.run(&self.program, arena.slots(self.slots, self.slot_size()), &mut |_, set| {
            set.split(
                SolveLanes::without_scratch(systems, goal.reborrow())?.transposed(transposed),
                self.level,
                nanos,
            )
        })
    }
}

/// The factors of a run whose arguments have been checked.
struct Solve<'a, T: Real> {
    plan: &'a SolveTiling,
    factors: View<'a, T, 3>,
    pivots: &'a [u32],
    /// Whether the right-hand sides are the identity, whatever they hold.
    inverts: bool,
}

impl<T: Real> Solve<'_, T> {
    /// Without statuses, every pivot must be usable.
    #[inline(always)]
    fn run(
        &self,
        sides: ViewMut<T, 3>,
        statuses: Option<&mut [SolveStatus]>,
        context: &mut Context,
    ) -> Result<()> {
        let Self { plan, factors, pivots, inverts } = *self;
        if plan.method == SolveMethod::Lanes {
            let goal = Goal::Solutions { sides, statuses, inverts };
            return plan.run_lanes(Systems::Factors { factors, pivots }, goal, context);
        }
        if plan.params.batch == 1
            && plan.column_tiles == 1
            && context.allows_shortcut(plan.scratch_bytes)
        {
            return context.shortcut(
                #[inline(always)]
                |mut task| {
                    let status =
                        self.system(0, 0, sides.index_axis(0, 0), statuses.is_some(), &mut task)?;
                    statuses.into_iter().for_each(|statuses| statuses[0] = status);
                    Ok(())
                },
            );
        }
        self.schedule(sides, statuses, context)
    }

    fn schedule(
        &self,
        sides: ViewMut<T, 3>,
        mut statuses: Option<&mut [SolveStatus]>,
        context: &mut Context,
    ) -> Result<()> {
        let (plan, SolveParams { batch, order, columns, .. }) = (self.plan, self.plan.params);
        let (mut arena, mut runner) = context.open(plan.scratch_bytes)?;
        statuses.iter_mut().for_each(|statuses| statuses.fill(SolveStatus::Ok));
        let (slots, statuses) =
            (arena.slots(plan.slots, plan.slot_size()), statuses.map(Mutex::new));
        let (is_idle, sides) = (sides.is_empty() && statuses.is_none(), Shared::<_, 3>::new(sides));
        let solve = |mut task: Task| {
            let items = part(&(0..batch), task.tile / plan.column_tiles, plan.batch_tiles, 1);
            let own = part(&(0..columns), task.tile % plan.column_tiles, plan.column_tiles, STRIP);
            let mut sides = sides.write([items.clone(), 0..order, own.clone()]);
            for item in items.clone() {
                let sides = sides.view().index_axis(0, item - items.start);
                let status = self.system(item, own.start, sides, statuses.is_some(), &mut task)?;
                if let Some(statuses) = statuses.as_ref().filter(|_| !status.is_ok()) {
                    // Of the tiles that share a system, the one with the worst news counts.
                    let worst =
                        &mut statuses.lock().expect("no task panics while it reports")[item];
                    *worst = status.max(*worst);
                }
            }
            Ok(())
        };
        runner.run(&plan.program, slots, &mut |_, set| {
            if is_idle { Ok(()) } else { set.each(&solve) }
        })
    }

    /// Solves for the right-hand sides of one item from column `first` on. The status means
    /// something only if it `is_wanted`.
    #[inline(always)]
    fn system(
        &self,
        item: usize,
        first: usize,
        mut sides: ViewMut<T, 2>,
        is_wanted: bool,
        task: &mut Task,
    ) -> TileResult<SolveStatus> {
        let (plan, factors, pace) = (self.plan, self.factors.index_axis(0, item), task.pace);
        let ([order, columns], spoiled) = (sides.shape(), [T::NOT_A_NUMBER; 2]);
        let is_given_finite = !is_wanted || self.inverts || is_finite(sides.as_view());
        if is_wanted && let Some(fault) = pivot_fault(factors, item) {
            let is_zero = is_given_finite && !matches!(fault, LuError::NotFinite { .. });
            fill(sides, 0, spoiled, pace)?;
            return Ok(if is_zero { SolveStatus::ZeroPivot } else { SolveStatus::NotFinite });
        }
        if sides.is_empty() {
            return Ok(SolveStatus::Ok);
        }
        if self.inverts {
            fill(sides.reborrow(), first, [T::ONE, T::ZERO], pace)?;
        }
        let system = System::new(plan.level, factors, &self.pivots[item * order..][..order], pace)
            .transposed(plan.params.transposed);
        let mut memory = task.memory.reborrow();
        let is_solved = match plan.method {
            SolveMethod::Blocked { block } => system.solve_strips(
                block,
                sides.reborrow(),
                memory.take(plan.sides_len()),
                memory.take(plan.packed_len()),
            )?,
            _ if columns == 1 && sides.strides()[0] == 1 => {
                system.solve_rows(sides.reborrow().permute([1, 0]))?;
                !is_wanted || is_finite(sides.as_view())
            }
            _ => system.solve_vectors(
                sides.reborrow(),
                memory.take(plan.sides_len()),
                plan.side_pitch(),
            )?,
        };
        if is_solved || !is_wanted {
            Ok(SolveStatus::Ok)
        } else if is_finite(factors) {
            Ok(if is_given_finite { SolveStatus::Overflowed } else { SolveStatus::NotFinite })
        } else {
            fill(sides, 0, spoiled, pace).map(|()| SolveStatus::NotFinite)
        }
    }
}
