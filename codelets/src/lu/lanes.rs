//! The vertex that factors small matrices, one per SIMD lane.

use core::ops::Range;

use super::group::{Chosen, Group, MAX_EXTENT, group_len, upcoming};
use super::interleave::{Route, store_pivots};
use super::prelude::*;
use super::real::words;
use super::{Pivoting, Status};
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, ViewMut, Worker};

/// Up to this many bytes, a group leaves room in the first-level cache for its output.
const SHARES_CACHE: usize = 18 * 1024;

/// Factors a batch of small matrices, one per SIMD lane. Workers share the batch.
#[derive(Debug)]
pub struct LanesOf<'a, T: Real> {
    input: Option<View<'a, T::Input, 3>>,
    factors: ViewMut<'a, T, 3>,
    pivots: &'a mut [u32],
    statuses: &'a mut [Status],
    pivoting: Pivoting,
    scratch: &'a mut [T],
}

impl<'a, T: Real> LanesOf<'a, T> {
    /// The most rows or columns.
    pub const MAX_EXTENT: usize = MAX_EXTENT;

    /// The elements of scratch for matrices of this shape, at any level.
    pub fn scratch_len(rows: usize, columns: usize) -> usize {
        group_len::<T>(rows, columns)
    }

    /// Factors `input` into `factors`, or without it `factors` in place. Both are
    /// `[batch, rows, columns]`, and `pivots` is `[batch, min(rows, columns)]`.
    ///
    /// # Errors
    /// If a shape or a length does not fit, or the matrices are too large.
    #[inline]
    pub fn new(
        input: Option<View<'a, T::Input, 3>>,
        factors: ViewMut<'a, T, 3>,
        pivots: &'a mut [u32],
        statuses: &'a mut [Status],
        pivoting: Pivoting,
        scratch: &'a mut [T],
    ) -> Result<Self, ArgumentError> {
        let [_, rows, columns] = factors.shape();
        let vertex = Self::without_scratch(input, factors, pivots, statuses, pivoting)?;
        ArgumentError::check_length("scratch", scratch.len(), Self::scratch_len(rows, columns))?;
        Ok(Self { scratch, ..vertex })
    }

    /// A vertex that is only to be split: each of its parts borrows scratch when it runs.
    #[doc(hidden)]
    #[inline]
    pub fn without_scratch(
        input: Option<View<'a, T::Input, 3>>,
        factors: ViewMut<'a, T, 3>,
        pivots: &'a mut [u32],
        statuses: &'a mut [Status],
        pivoting: Pivoting,
    ) -> Result<Self, ArgumentError> {
        let [batch, rows, columns] = factors.shape();
        ArgumentError::check_limit("factors", rows.max(columns), Self::MAX_EXTENT)?;
        if let Some(input) = input {
            ArgumentError::check_shape("input", input.shape(), factors.shape())?;
        }
        ArgumentError::check_shape("statuses", [statuses.len()], [batch])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * rows.min(columns)])?;
        Ok(Self { input, factors, pivots, statuses, pivoting, scratch: &mut [] })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        if self.factors.is_empty() {
            return self.statuses[share].fill(Status::default());
        }
        T::run_lanes(level, self, share);
    }
}

pub(super) fn lanes<T: Width>(level: Level, vertex: &mut LanesOf<T>, items: Range<usize>) {
    dispatch_width!(T, level, |isa| groups(isa, vertex, items))
}

#[inline(always)]
fn groups<I: Simd>(isa: I, vertex: &mut LanesOf<I::Real>, share: Range<usize>) {
    let LanesOf {
        input,
        ref mut factors,
        ref mut pivots,
        ref mut statuses,
        pivoting,
        ref mut scratch,
    } = *vertex;
    let [_, rows, columns] = factors.shape();
    let (steps, memory) = (rows.min(columns), &mut scratch[..group_len::<I::Real>(rows, columns)]);
    let mut group = Group::new(isa, memory, rows, columns);
    let (mut inward, mut outward) = (Route::UNKNOWN, Route::UNKNOWN);
    inward.find(&group, input.map_or(factors.strides(), |input| input.strides()));
    outward.find(&group, factors.strides());
    let next_input = upcoming::<I, _>(input.unwrap_or(Real::input(factors.as_view())), I::LANES);
    let fetches_output = input.is_some() && size_of_val(group.memory) <= SHARES_CACHE;
    let next_output = upcoming::<I, _>(factors.as_view(), 0).when(fetches_output);
    let (mut chosen, mut first): (Chosen, _) = ([[0; MAX_LANES]; MAX_EXTENT], share.start);
    while first < share.end {
        let items = first..share.end.min(first + I::LANES);
        let matrices = input.unwrap_or(Real::input(factors.as_view())).slice(0, first..share.end);
        let largest = with_input!(I::Real, matrices, |typed| inward.gather(&mut group, typed));
        let zero =
            group.factor(pivoting, &mut chosen, [next_input.at(first), next_output.at(first)]);
        let stops = zero.lt(isa.splat_int(steps as i32)) & isa.first_lanes(items.len());
        if pivoting == Pivoting::None && !group.is_tiny() && stops.any() {
            with_input!(I::Real, matrices, |typed| inward.gather(&mut group, typed));
            group.stop_at(zero);
        }
        let factored = outward.scatter(&mut group, factors.reborrow().slice(0, items.clone()));
        report(isa, &mut statuses[items.clone()], pivoting, steps, zero, [largest, factored]);
        store_pivots(isa, &chosen, steps, items.clone(), &mut pivots[..share.end * steps]);
        first = items.end;
    }
}

impl<T: Real> Split for LanesOf<'_, T> {
    type Output = ();

    fn missing_scratch(&self) -> usize {
        let [_, rows, columns] = self.factors.shape();
        if self.scratch.is_empty() { words::<T>(Self::scratch_len(rows, columns)) } else { 0 }
    }

    fn run_with(&mut self, level: Level, worker: Worker, scratch: &mut [f32]) {
        let Self { input, factors, pivots, statuses, pivoting, scratch: own } = self;
        let scratch = if own.is_empty() { bytemuck::pod_align_to_mut(scratch).1 } else { own };
        LanesOf {
            input: *input,
            factors: factors.reborrow(),
            pivots,
            statuses,
            pivoting: *pivoting,
            scratch,
        }
        .run(level, worker);
    }

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.statuses.len(), T::lanes(level))
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let [_, rows, columns] = self.factors.shape();
        let (input, later_input) = self.input.map(|input| input.split_at(0, at)).unzip();
        let (factors, later_factors) = self.factors.split_at(0, at);
        let (pivots, later_pivots) = self.pivots.split_at_mut(at * rows.min(columns));
        let (statuses, later_statuses) = self.statuses.split_at_mut(at);
        (
            Self { input, factors, pivots, statuses, ..self },
            Self {
                input: later_input,
                factors: later_factors,
                pivots: later_pivots,
                statuses: later_statuses,
                scratch: &mut [],
                ..self
            },
        )
    }
}

/// Writes the statuses of a group, from each lane's first zero pivot and largest magnitudes.
#[inline(always)]
fn report<I: Simd>(
    isa: I,
    statuses: &mut [Status],
    pivoting: Pivoting,
    steps: usize,
    zero: I::Int,
    [input, factors]: [I::Float; 2],
) {
    let infinity = isa.splat(Scalar::INFINITE);
    let fine = input.lt(infinity) & factors.lt(infinity) & zero.eq(isa.splat_int(steps as i32));
    let input = isa.to_array(input);
    if statuses.len() == I::LANES && fine.all() {
        for lane in 0..I::LANES {
            statuses[lane] = Status::fine(input[lane].into());
        }
        return;
    }
    let (zero, factors) = (isa.to_array(zero.cast_float()), isa.to_array(factors));
    for (lane, status) in statuses.iter_mut().enumerate() {
        let zero = Some(zero[lane].bits() as usize).filter(|&step| step < steps);
        *status = Status::new(zero, pivoting, input[lane], factors[lane]);
    }
}
