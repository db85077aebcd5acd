//! The vertex that solves small systems, one per SIMD lane.

use core::ops::Range;

use super::group::{Group, MAX_EXTENT, group_len, upcoming};
use super::interleave::{Route, load_pivots};
use super::norm::Probe;
use super::prelude::*;
use super::real::words;
use super::shuffle::Shuffle;
use super::solve_group::{
    column_sums, diagonal_faults, load_identity, spoil, substitute_group, substitute_in_registers,
};
use super::{Pivoting, SolveStatus, check_swaps};
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, ViewMut, Worker};

/// The left-hand sides of a batch of systems, `[batch, order, order]`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Systems<'a, T: Real> {
    /// Matrices, which are factored with pivoting on the way. Their factors are never stored.
    Matrices(View<'a, T::Input, 3>),
    /// The outputs of a factorization.
    Factors {
        /// The packed factors.
        factors: View<'a, T, 3>,
        /// The row swaps, `[batch, order]`.
        pivots: &'a [u32],
    },
}

impl<T: Real> Copy for Systems<'_, T> {}

impl<T: Real> Clone for Systems<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// What to find for each system.
#[doc(hidden)]
#[derive(Debug)]
pub enum Goal<'a, T: Real> {
    /// With `inverts`, the sides are taken to hold the identity.
    Solutions { sides: ViewMut<'a, T, 3>, statuses: Option<&'a mut [SolveStatus]>, inverts: bool },
    /// The reciprocal condition number, from the whole inverse and the matrix's 1-norm. It needs no pivots.
    Conditions { norms: &'a [f64], rconds: &'a mut [f64] },
}

/// Solves a batch of small systems, one per SIMD lane. Workers share the batch.
#[derive(Debug)]
pub struct SolveLanes<'a, T: Real> {
    systems: Systems<'a, T>,
    goal: Goal<'a, T>,
    transposed: bool,
    scratch: &'a mut [T],
}

impl<'a, T: Real> SolveLanes<'a, T> {
    /// The largest order. There may be any number of right-hand sides.
    pub const MAX_ORDER: usize = MAX_EXTENT;

    /// The elements of scratch for systems of this order with so many right-hand sides, at any level.
    pub fn scratch_len(order: usize, columns: usize) -> usize {
        // The identity of a condition number always fits too.
        let widest =
            group_len::<T>(order, order).max(group_len::<T>(order, columns.min(MAX_EXTENT)));
        group_len::<T>(order, order).saturating_add(widest)
    }

    /// Replaces `sides`, `[batch, order, columns]`, with the solutions, and writes a status for each system.
    ///
    /// # Errors
    /// If a shape or a length does not fit, the order is too large, or a pivot names no row from its
    /// position to the last.
    pub fn new(
        systems: Systems<'a, T>,
        sides: ViewMut<'a, T, 3>,
        statuses: &'a mut [SolveStatus],
        scratch: &'a mut [T],
    ) -> Result<Self, ArgumentError> {
        let [_, order, columns] = sides.shape();
        let goal = Goal::Solutions { sides, statuses: Some(statuses), inverts: false };
        let vertex = Self::without_scratch(systems, goal)?;
        if let Systems::Factors { pivots, .. } = systems {
            check_swaps(pivots, order)?;
        }
        ArgumentError::check_length("scratch", scratch.len(), Self::scratch_len(order, columns))?;
        Ok(Self { scratch, ..vertex })
    }

    /// A vertex that is only to be split. Its pivots are not checked, and bad ones give wrong results.
    #[doc(hidden)]
    #[inline]
    pub fn without_scratch(
        systems: Systems<'a, T>,
        goal: Goal<'a, T>,
    ) -> Result<Self, ArgumentError> {
        let [batch, order, columns] = systems.shape();
        ArgumentError::check_shape("systems", [batch, order, columns], [batch, order, order])?;
        ArgumentError::check_limit("systems", order, Self::MAX_ORDER)?;
        match &goal {
            Goal::Solutions { sides, statuses, .. } => {
                if let Systems::Factors { pivots, .. } = systems {
                    ArgumentError::check_shape("pivots", [pivots.len()], [batch * order])?;
                }
                ArgumentError::check_shape(
                    "sides",
                    sides.shape(),
                    [batch, order, sides.shape()[2]],
                )?;
                let count = statuses.as_ref().map_or(batch, |statuses| statuses.len());
                ArgumentError::check_shape("statuses", [count], [batch])?;
            }
            Goal::Conditions { norms, rconds } => {
                ArgumentError::check_shape("norms", [norms.len()], [batch])?;
                ArgumentError::check_shape("rconds", [rconds.len()], [batch])?;
            }
        }
        Ok(Self { systems, goal, transposed: false, scratch: &mut [] })
    }

    /// Sets whether to solve with the transposes.
    #[must_use]
    pub fn transposed(self, transposed: bool) -> Self {
        Self { transposed, ..self }
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        match &mut self.goal {
            _ if share.is_empty() => {}
            _ if self.systems.shape()[1] > 0 => T::run_solve_lanes(level, self, share),
            Goal::Solutions { statuses: Some(statuses), .. } => {
                statuses[share].fill(SolveStatus::Ok)
            }
            Goal::Solutions { .. } => {}
            Goal::Conditions { rconds, .. } => rconds[share].fill(1.0),
        }
    }

    fn columns(&self) -> usize {
        match &self.goal {
            Goal::Solutions { sides, .. } => sides.shape()[2],
            Goal::Conditions { .. } => self.systems.shape()[1],
        }
    }
}

impl<T: Real> Systems<'_, T> {
    #[inline(always)]
    fn shape(&self) -> [usize; 3] {
        match self {
            Self::Matrices(matrices) => matrices.shape(),
            Self::Factors { factors, .. } => factors.shape(),
        }
    }

    fn split_at(self, item: usize) -> (Self, Self) {
        match self {
            Self::Matrices(matrices) => {
                let (early, late) = matrices.split_at(0, item);
                (Self::Matrices(early), Self::Matrices(late))
            }
            Self::Factors { factors, pivots } => {
                let (pivots, later_pivots) =
                    pivots.split_at(pivots.len().min(item * factors.shape()[1]));
                let (factors, later_factors) = factors.split_at(0, item);
                (
                    Self::Factors { factors, pivots },
                    Self::Factors { factors: later_factors, pivots: later_pivots },
                )
            }
        }
    }
}

impl<T: Real> Goal<'_, T> {
    pub fn reborrow(&mut self) -> Goal<'_, T> {
        match self {
            Self::Solutions { sides, statuses, inverts } => Goal::Solutions {
                sides: sides.reborrow(),
                statuses: statuses.as_deref_mut(),
                inverts: *inverts,
            },
            Self::Conditions { norms, rconds } => Goal::Conditions { norms, rconds },
        }
    }

    fn split_at(self, item: usize) -> (Self, Self) {
        match self {
            Self::Solutions { sides, statuses, inverts } => {
                let (sides, later_sides) = sides.split_at(0, item);
                let (statuses, later_statuses) = statuses.map(|all| all.split_at_mut(item)).unzip();
                (
                    Self::Solutions { sides, statuses, inverts },
                    Self::Solutions { sides: later_sides, statuses: later_statuses, inverts },
                )
            }
            Self::Conditions { norms, rconds } => {
                let ((norms, later_norms), (rconds, later_rconds)) =
                    (norms.split_at(item), rconds.split_at_mut(item));
                (
                    Self::Conditions { norms, rconds },
                    Self::Conditions { norms: later_norms, rconds: later_rconds },
                )
            }
        }
    }
}

impl<T: Real> Split for SolveLanes<'_, T> {
    type Output = ();

    fn missing_scratch(&self) -> usize {
        let len = Self::scratch_len(self.systems.shape()[1], self.columns());
        if self.scratch.is_empty() { words::<T>(len) } else { 0 }
    }

    fn run_with(&mut self, level: Level, worker: Worker, scratch: &mut [f32]) {
        let Self { systems, ref mut goal, transposed, scratch: ref mut own } = *self;
        let scratch = if own.is_empty() { bytemuck::pod_align_to_mut(scratch).1 } else { own };
        SolveLanes { systems, goal: goal.reborrow(), transposed, scratch }.run(level, worker);
    }

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.systems.shape()[0], T::lanes(level))
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let ((systems, later_systems), (goal, later_goal)) =
            (self.systems.split_at(at), self.goal.split_at(at));
        (
            Self { systems, goal, ..self },
            Self { systems: later_systems, goal: later_goal, scratch: &mut [], ..self },
        )
    }
}

/// The order is at least one.
pub(super) fn solve_lanes<T: Width>(level: Level, vertex: &mut SolveLanes<T>, items: Range<usize>) {
    dispatch_width!(T, level, |isa| groups(isa, vertex, items))
}

#[inline(always)]
fn groups<I: Simd>(isa: I, vertex: &mut SolveLanes<I::Real>, share: Range<usize>) {
    let (order, columns) = (vertex.systems.shape()[1], vertex.columns());
    let SolveLanes { systems, ref mut goal, transposed, ref mut scratch } = *vertex;
    let (memory, rest) = scratch.split_at_mut(group_len::<I::Real>(order, order));
    let width = columns.clamp(1, MAX_EXTENT);
    let mut factors = Group::new(isa, memory, order, order);
    let mut group = Group::new(isa, &mut rest[..group_len::<I::Real>(order, width)], order, width);
    let (given, pivots) = match systems {
        Systems::Matrices(matrices) => (matrices, None),
        Systems::Factors { factors, pivots } => (Real::input(factors), Some(pivots)),
    };
    let (mut inward, mut route) = (Route::UNKNOWN, Route::UNKNOWN);
    inward.find(&factors, given.strides());
    if let Goal::Solutions { sides, .. } = goal {
        route.find(&group, sides.strides());
    }
    let (next, infinity) = (upcoming::<I, _>(given, I::LANES), isa.splat(Scalar::INFINITE));
    let swaps = Shuffle::both_ways(order, I::LANES).map(|[inward, _]| inward);
    let (mut chosen, mut first) = ([[0; MAX_LANES]; MAX_EXTENT], share.start);
    while first < share.end {
        let items = first..share.end.min(first + I::LANES);
        let (matrices, next) = (given.slice(0, first..share.end), next.at(first));
        first = items.end;
        let is_finite =
            with_input!(I::Real, matrices, |typed| inward.gather(&mut factors, typed)).lt(infinity);
        match pivots {
            Some(_) if matches!(goal, Goal::Conditions { .. }) => {}
            Some(pivots) => {
                load_pivots(isa, pivots, order, items.clone(), swaps.as_ref(), &mut chosen)
            }
            None => _ = factors.factor(Pivoting::Partial, &mut chosen, [next, next.when(false)]),
        }
        let (has_zero, has_infinity) = diagonal_faults(&factors);
        let is_unusable = is_finite.not() | has_zero | has_infinity;
        let next = next.when(pivots.is_some());
        let (sides, statuses, inverts) = match goal {
            Goal::Solutions { sides, statuses, inverts } => (sides, statuses, *inverts),
            Goal::Conditions { norms, rconds } => {
                let mut scales = [Scalar::ONE; MAX_LANES];
                for item in items.clone() {
                    scales[item - items.start] = Probe::new(norms[item]).scale;
                }
                // Swapping the inverse's rows or columns would not change its norm.
                load_identity(&mut group, 0, isa.to_vector(scales));
                substitute_group(&factors, transposed, &mut group, next);
                let sums = isa.to_array(is_unusable.select(infinity, column_sums(&group)));
                for item in items.clone() {
                    rconds[item] =
                        Probe::<I::Real>::new(norms[item]).rcond(sums[item - items.start].into());
                }
                continue;
            }
        };
        let (mut is_given_finite, mut is_solved, mut column) = (is_finite, has_infinity.not(), 0);
        while column < columns {
            group.columns = width.min(columns - column);
            let mut part =
                sides.reborrow().slice(0, items.clone()).slice(2, column..column + group.columns);
            if inverts {
                load_identity(&mut group, column, isa.splat(Scalar::ONE));
            } else {
                is_given_finite =
                    is_given_finite & route.gather(&mut group, part.as_view()).lt(infinity);
            }
            if factors.is_tiny() && !transposed {
                substitute_in_registers(&factors, &chosen, &mut group);
            } else {
                for undo in [false, true] {
                    if undo == transposed {
                        // SAFETY: `load_pivots` and `factor` both choose such rows. A tiny group's padding is
                        // zero or NaN, and is never chosen.
                        unsafe { group.swap_rows(&chosen, undo) };
                    }
                    if !undo {
                        substitute_group(&factors, transposed, &mut group, next.when(column == 0));
                    }
                }
            }
            if is_unusable.any() {
                spoil(&mut group, is_unusable);
            }
            is_solved = is_solved & route.scatter(&mut group, part.reborrow()).lt(infinity);
            column += group.columns;
        }
        if let Some(statuses) = statuses {
            report(
                &mut statuses[items],
                [is_given_finite.not().bits(), has_zero.bits(), is_solved.not().bits()],
            );
        }
    }
}

/// Writes the statuses of a group, from a bit for each lane with each kind of trouble.
#[inline]
fn report(statuses: &mut [SolveStatus], [not_finite, zero_pivot, overflowed]: [u32; 3]) {
    if not_finite | zero_pivot | overflowed == 0 {
        return statuses.fill(SolveStatus::Ok);
    }
    for (lane, status) in statuses.iter_mut().enumerate() {
        *status = match [not_finite, zero_pivot, overflowed].map(|lanes| lanes >> lane & 1) {
            [1, _, _] => SolveStatus::NotFinite,
            [_, 1, _] => SolveStatus::ZeroPivot,
            [_, _, 1] => SolveStatus::Overflowed,
            _ => SolveStatus::Ok,
        };
    }
}
