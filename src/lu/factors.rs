//! Checks, measures and splits packed factors.

use tilekit_codelets::lu::{CoreSplit, Growth};

use super::{LuError, Status};
use crate::error::CHECKED;
use crate::{ArgumentError, Result, View, ViewMut};

/// Refuses square factors unless each swap names a row and each pivot can be divided by.
pub(super) fn check_factors(factors: View<f32, 2>, pivots: &[u32], item: usize) -> Result<()> {
    let order = pivots.len();
    for (step, &row) in pivots.iter().enumerate() {
        ArgumentError::check(
            (step..order).contains(&(row as usize)),
            "pivots",
            row,
            "a row from this position to the last",
        )
        .map_err(|error| error.in_item(item).at_position(step))?;
    }
    let usable = |step: usize| factors[[step, step]] != 0.0 && factors[[step, step]].is_finite();
    match (0..order).find(|&step| !usable(step)) {
        Some(pivot) => Err(diagnose(factors, item, pivot).into()),
        None => Ok(()),
    }
}

/// What the first unusable pivot means.
fn diagnose(factors: View<f32, 2>, item: usize, pivot: usize) -> LuError {
    if factors[[pivot, pivot]] != 0.0 {
        return LuError::NotFinite { item, pivot };
    }
    // A zero says nothing about a matrix that holds NaN, and keeps the NaN from reaching a pivot.
    let order = factors.shape()[0];
    for step in 0..order {
        for other in step..order {
            if !(factors[[step, other]].is_finite() && factors[[other, step]].is_finite()) {
                return LuError::NotFinite { item, pivot: step };
            }
        }
    }
    if (pivot..order).all(|row| factors[[row, pivot]] == 0.0) {
        LuError::Singular { item, pivot }
    } else {
        LuError::Stopped { item, pivot }
    }
}

/// The columns of a matrix with `steps` steps that hold multipliers.
fn steps_taken(status: &Status, steps: usize) -> usize {
    status.zero_pivot().filter(|_| status.stopped()).unwrap_or(steps)
}

/// The vertex that measures the growth of factors with this status.
pub(super) fn growth<'a>(factors: View<'a, f32, 2>, status: &Status) -> Growth<'a> {
    let [rows, columns] = factors.shape();
    Growth::new(factors, steps_taken(status, rows.min(columns))).expect(CHECKED)
}

/// The vertex that separates L from U in factors with this status.
pub(super) fn separation<'a>(
    factors: ViewMut<'a, f32, 2>,
    lower: ViewMut<'a, f32, 2>,
    status: &Status,
) -> CoreSplit<'a> {
    let [rows, columns] = factors.shape();
    CoreSplit::new(factors.slice(1, 0..steps_taken(status, rows.min(columns))), lower)
        .expect(CHECKED)
}
