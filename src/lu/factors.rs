//! Checks, measures and splits packed factors.

use tilekit_codelets::lu::{CoreSplitOf, GrowthOf};

use super::cost::ELEMENT_NANOS;
use super::{LuError, Real, Status};
use crate::error::CHECKED;
use crate::schedule::Pace;
use crate::{Result, View, ViewMut};

/// Whether a solve can divide by it.
#[inline(always)]
fn is_usable<T: Real>(pivot: T) -> bool {
    // Without the sign, zero is the least of the bits, and infinity and NaN are the largest.
    pivot.magnitude().bits().wrapping_sub(1) < T::INFINITE.bits() - 1
}

/// What is wrong with the first pivot of square factors that cannot be divided by.
#[inline]
pub(super) fn pivot_fault<T: Real>(factors: View<T, 2>, item: usize) -> Option<LuError> {
    let pivot = (0..factors.shape()[0]).find(|&step| !is_usable(factors[[step, step]]))?;
    Some(diagnose(factors, item, pivot))
}

/// Refuses a batch of square factors unless each pivot can be divided by.
#[inline]
pub(super) fn check_diagonals<T: Real>(factors: View<T, 3>, pace: &Pace) -> Result<()> {
    // Across some items at a time, since one small matrix makes too short a loop.
    const ITEMS: usize = 64;
    let [batch, rows, columns] = factors.shape();
    for first in (0..if rows == 0 { 0 } else { batch }).step_by(ITEMS) {
        let (some, mut are_usable) = (factors.slice(0, first..batch.min(first + ITEMS)), true);
        for step in 0..if batch == 1 { 0 } else { rows.min(columns) } {
            for item in 0..some.shape()[0] {
                are_usable &= is_usable(some[[item, step, step]]);
            }
        }
        for item in 0..if are_usable && batch > 1 { 0 } else { some.shape()[0] } {
            pivot_fault(some.index_axis(0, item), first + item).map_or(Ok(()), Err)?;
        }
        pace.spend((ITEMS * rows) as f64 * ELEMENT_NANOS)?;
    }
    Ok(())
}

pub(super) fn is_finite<T: Real>(matrix: View<T, 2>) -> bool {
    let lines = matrix.permute(if matrix.has_dense_rows() { [0, 1] } else { [1, 0] });
    let [count, len] = lines.shape();
    len == 0
        || (0..count)
            .all(|line| (0..len).fold(true, |all, at| all & lines[[line, at]].is_bounded()))
}

/// What the first unusable pivot means.
#[cold]
fn diagnose<T: Real>(factors: View<T, 2>, item: usize, pivot: usize) -> LuError {
    if factors[[pivot, pivot]] != T::ZERO {
        return LuError::NotFinite { item, pivot };
    }
    // A zero says nothing about a matrix that holds NaN, and keeps the NaN from reaching a pivot.
    if let Some(error) = non_finite(factors, item) {
        return error;
    }
    if (pivot..factors.shape()[0]).all(|row| factors[[row, pivot]] == T::ZERO) {
        LuError::Singular { item, pivot }
    } else {
        LuError::Stopped { item, pivot }
    }
}

/// The error for square factors that hold NaN or an infinity.
pub(super) fn non_finite<T: Real>(factors: View<T, 2>, item: usize) -> Option<LuError> {
    let order = factors.shape()[0];
    let holds_one = |&step: &usize| {
        (step..order).any(|other| {
            !(factors[[step, other]].is_bounded() && factors[[other, step]].is_bounded())
        })
    };
    (0..order).find(holds_one).map(|pivot| LuError::NotFinite { item, pivot })
}

/// The columns of a matrix with `steps` steps that hold multipliers.
fn steps_taken(status: &Status, steps: usize) -> usize {
    status.zero_pivot().filter(|_| status.stopped()).unwrap_or(steps)
}

/// The vertex that measures the growth of factors with this status.
pub(super) fn growth<'a, T: Real>(factors: View<'a, T, 2>, status: &Status) -> GrowthOf<'a, T> {
    let [rows, columns] = factors.shape();
    GrowthOf::new(factors, steps_taken(status, rows.min(columns))).expect(CHECKED)
}

/// The vertex that separates L from U in factors with this status.
pub(super) fn separation<'a, T: Real>(
    factors: ViewMut<'a, T, 2>,
    lower: ViewMut<'a, T, 2>,
    status: &Status,
) -> CoreSplitOf<'a, T> {
    let [rows, columns] = factors.shape();
    CoreSplitOf::new(factors.slice(1, 0..steps_taken(status, rows.min(columns))), lower)
        .expect(CHECKED)
}
