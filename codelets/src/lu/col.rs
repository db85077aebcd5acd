//! The vertex that solves with a diagonal block from the right.

use super::prelude::*;
use super::square::{Square, Squares, apply_step, flip};
use super::strips::{StripsMutOf, StripsOf};
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Applies the steps of a factored [`Core`](super::CoreOf) to the rows below it. With all of the
/// core's rows that gives `below · U⁻¹`. Workers share the rows.
#[derive(Debug)]
pub struct ColOf<'a, T: Real> {
    core: StripsOf<'a, T>,
    below: StripsMutOf<'a, T>,
}

impl<'a, T: Real> ColOf<'a, T> {
    /// One step is applied per row of `core`.
    ///
    /// # Errors
    /// Unless both have the same columns, at most [`Real::STRIP`], and `core` has no more rows than that.
    #[inline]
    pub fn new(core: StripsOf<'a, T>, below: StripsMutOf<'a, T>) -> Result<Self, ArgumentError> {
        let [steps, columns] = core.shape();
        ArgumentError::check_shape("below", below.shape(), [below.rows(), columns])?;
        ArgumentError::check_limit("below", columns, T::STRIP)?;
        ArgumentError::check_limit("core", steps, columns)?;
        Ok(Self { core, below })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        T::run_col(level, self.core, self.below.reborrow().slice_rows(share));
    }
}

impl<T: Real> Split for ColOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.below.rows(), T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (below, later_below) = self.below.split_rows(at);
        (Self { below, ..self }, Self { below: later_below, ..self })
    }
}

/// The operands meet what [`ColOf::new`] checks.
pub(super) fn col<T: Width>(level: Level, core: StripsOf<T>, below: StripsMutOf<T>) {
    if !core.is_empty() && !below.is_empty() {
        dispatch_width!(T, level, |isa| any_width(isa, core, below))
    }
}

#[inline(always)]
fn any_width<I: Simd>(isa: I, core: StripsOf<I::Real>, below: StripsMutOf<I::Real>) {
    with_strip!(I, |STRIP, VECTORS| solve::<I, STRIP, VECTORS>(isa, core, below))
}

#[inline(always)]
fn solve<I: Simd, const STRIP: usize, const VECTORS: usize>(
    isa: I,
    core: StripsOf<I::Real>,
    mut below: StripsMutOf<I::Real>,
) {
    // Squares take each step together, which hides the divisions' latency.
    const GROUP: usize = 8;
    let ([rows, width], pitch, mut tail) =
        (below.shape(), below.pitch(0), Square::<_, STRIP>::ZERO);
    let (mut squares, count) =
        (Squares::new(below.strip_mut(0), rows, pitch, &mut tail), rows.div_ceil(STRIP));
    for group in 0..count.div_ceil(GROUP) {
        let group = group * GROUP..count.min((group + 1) * GROUP);
        for index in group.clone() {
            flip(isa, squares.get(index), STRIP, pitch);
        }
        for step in 0..core.rows() {
            let upper = &core.strip(0)[step * core.pitch(0)..][step..width];
            let pivot = isa.splat(upper[0]);
            for index in group.clone() {
                let columns = &mut squares.get(index)[step..];
                apply_step::<I, STRIP, VECTORS>(isa, columns, pivot, upper, None);
            }
        }
        for index in group {
            flip(isa, squares.get(index), pitch, STRIP);
        }
    }
    squares.finish();
}
