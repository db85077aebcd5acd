//! The vertex that solves for one right-hand side, straight from the caller's factors.

use core::ops::ControlFlow;

use super::Triangle;
use super::poll::{Poll, UNWATCHED};
use crate::simd::prelude::*;
use crate::{ArgumentError, View, Worker};

/// Replaces `side` with `T⁻¹ · side`, for a triangle `T` of `factors`. It reads each element once,
/// so for one right-hand side it beats packing the factors for [`Row`](super::Row).
///
/// Each element needs the ones before, so worker 0 does it all.
#[derive(Debug)]
pub struct Substitute<'a> {
    factors: View<'a, f32, 2>,
    triangle: Triangle,
    side: &'a mut [f32],
}

impl<'a> Substitute<'a> {
    /// Checks the triangle against the right-hand side.
    ///
    /// # Errors
    /// Unless `factors` is square and has a row for each element of `side`.
    #[inline]
    pub fn new(
        factors: View<'a, f32, 2>,
        triangle: Triangle,
        side: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("factors", factors.shape(), [side.len(); 2])?;
        Ok(Self { factors, triangle, side })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        if worker.index() == 0 {
            _ = self.run_polled(level, UNWATCHED);
        }
    }

    /// Does all the work. On a large matrix it calls `poll` now and then, which may stop it.
    #[doc(hidden)]
    pub fn run_polled(
        &mut self,
        level: Level,
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        dispatch!(level, |isa| substitute(isa, self.factors, self.triangle, self.side, poll))
    }
}

#[inline(always)]
fn substitute<I: Isa>(
    isa: I,
    factors: View<f32, 2>,
    triangle: Triangle,
    side: &mut [f32],
    poll: Poll,
) -> ControlFlow<()> {
    const TURNS_PER_POLL: usize = 512;
    let (order, transposed) = (side.len(), factors.permute([1, 0]));
    for turn in 0..order {
        if (turn + 1).is_multiple_of(TURNS_PER_POLL) {
            poll()?;
        }
        let (step, solved, pending) = match triangle.is_lower() {
            true => (turn, 0..turn, turn + 1..order),
            false => (order - 1 - turn, order - turn..order, 0..order - 1 - turn),
        };
        let pivot = if triangle.is_unit() { 1.0 } else { factors[[step, step]] };
        if factors.has_dense_rows() {
            side[step] =
                (side[step] - dot(isa, &factors.row(step)[solved.clone()], &side[solved])) / pivot;
            continue;
        }
        let value = side[step] / pivot;
        side[step] = value;
        if transposed.has_dense_rows() {
            subtract(isa, value, &transposed.row(step)[pending.clone()], &mut side[pending]);
        } else {
            pending.for_each(|row| side[row] -= value * factors[[row, step]]);
        }
    }
    ControlFlow::Continue(())
}

#[inline(always)]
fn dot<I: Isa>(isa: I, mut left: &[f32], mut right: &[f32]) -> f32 {
    const SUMS: usize = 4;
    let (mut sums, mut total) = ([isa.zero(); SUMS], 0.0);
    let has_vectors = left.len() >= I::LANES;
    while left.len().min(right.len()) >= SUMS * I::LANES {
        for sum in 0..SUMS {
            sums[sum] = isa
                .load(&left[sum * I::LANES..])
                .mul_add(isa.load(&right[sum * I::LANES..]), sums[sum]);
        }
        (left, right) = (&left[SUMS * I::LANES..], &right[SUMS * I::LANES..]);
    }
    while left.len().min(right.len()) >= I::LANES {
        sums[0] = isa.load(left).mul_add(isa.load(right), sums[0]);
        (left, right) = (&left[I::LANES..], &right[I::LANES..]);
    }
    for (left, right) in left.iter().zip(right) {
        total += left * right;
    }
    if !has_vectors {
        return total;
    }
    total + ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

#[inline(always)]
fn subtract<I: Isa>(isa: I, factor: f32, mut from: &[f32], mut to: &mut [f32]) {
    while from.len().min(to.len()) >= I::LANES {
        let value = isa.splat(factor).neg_mul_add(isa.load(from), isa.load(to));
        isa.store(to, value);
        (from, to) = (&from[I::LANES..], &mut to[I::LANES..]);
    }
    for (from, to) in from.iter().zip(to) {
        *to -= factor * from;
    }
}
