//! Estimates the reciprocal condition number in the 1-norm.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{Goal, Norm, Probe, Systems};

use super::factors::pivot_fault;
use super::solve_plan::SolveMethod;
use super::system::System;
use super::{Real, SolveParams, SolvePlanOf};
use crate::plan::sizes::part;
use crate::schedule::{Shared, Task, TileResult};
use crate::{ArgumentError, Context, Result, View, ViewMut};

/// The most columns of the inverse that an estimate looks at. It rarely needs more than two.
const MAX_TURNS: usize = 5;

impl<T: Real> SolvePlanOf<T> {
    /// Writes the 1-norm of each matrix, `[batch, order, order]`, or of its transpose if the plan is
    /// for that. [`rcond`](Self::rcond) needs these, so take them before factoring in place.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's.
    pub fn norms<'a>(
        &self,
        matrices: impl Into<View<'a, T::Input, 3>>,
        norms: &mut [f64],
    ) -> Result<()> {
        let (matrices, SolveParams { batch, order, transposed, .. }) =
            (matrices.into(), *self.params());
        ArgumentError::check_shape("matrices", matrices.shape(), [batch, order, order])?;
        ArgumentError::check_shape("norms", [norms.len()], [batch])?;
        let matrices = matrices.permute(if transposed { [0, 2, 1] } else { [0, 1, 2] });
        for (item, norm) in norms.iter_mut().enumerate() {
            *norm = Norm::<T>::new(matrices.index_axis(0, item)).run(self.level(), Worker::WHOLE);
        }
        Ok(())
    }

    /// Estimates `1 / (‖A‖₁ · ‖A⁻¹‖₁)` for each matrix, from its packed factors and its
    /// [norm](Self::norms). The plan may have any number of columns.
    ///
    /// The estimate lies between 0 and 1. A solution loses about `−log₁₀` of it in digits, so below
    /// the type's `EPSILON` no digit can be trusted. It is 0 if a pivot is zero or anything is not
    /// finite. Rounding aside it is never too small, and it is rarely more than three times too large.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's, a norm is negative, or the scratch is too short.
    pub fn rcond(
        &self,
        factors: View<T, 3>,
        norms: &[f64],
        rconds: &mut [f64],
        context: &mut Context,
    ) -> Result<()> {
        let (plan, SolveParams { batch, order, transposed, .. }) = (&self.tiling, *self.params());
        ArgumentError::check_shape("factors", factors.shape(), [batch, order, order])?;
        ArgumentError::check_shape("norms", [norms.len()], [batch])?;
        ArgumentError::check_shape("rconds", [rconds.len()], [batch])?;
        if let Some(item) = norms.iter().position(|&norm| norm < 0.0) {
            return Err(ArgumentError::number("norms", norms[item], "zero or more")
                .in_item(item)
                .into());
        }
        if plan.method == SolveMethod::Lanes {
            return plan.run_lanes(
                Systems::Factors { factors, pivots: &[] },
                Goal::Conditions { norms, rconds },
                context,
            );
        }
        let (mut arena, mut runner) = context.open(plan.scratch_bytes)?;
        let (tiles, rconds) = (plan.batch_tiles * plan.column_tiles, Shared::<f64, 1>::new(rconds));
        let work = |Task { tile, mut memory, pace }: Task| {
            let (items, vector) = (part(&(0..batch), tile, tiles, 1), memory.take(order));
            for (item, rcond) in items.clone().zip(rconds.write([items]).slice()) {
                let (factors, probe) = (factors.index_axis(0, item), Probe::new(norms[item]));
                // Swapping the inverse's rows or columns would not change its norm.
                let system = System::new(plan.level, factors, &[], pace).transposed(transposed);
                *rcond = match pivot_fault(factors, item) {
                    _ if order == 0 => 1.0,
                    Some(_) => 0.0,
                    None => probe.rcond(inverse_norm(system, probe.scale, vector)?),
                };
            }
            Ok(())
        };
        runner.run(&plan.program, arena.slots(plan.slots, plan.slot_size()), &mut |_, set| {
            set.each(&work)
        })
    }
}

/// A lower bound of `scale · ‖A⁻¹‖₁`, or infinity, by Hager's method with Higham's refinements.
///
/// It climbs from one column of the inverse to a larger one. A solve with the transpose, for the signs
/// of the last solution, points to the next column.
fn inverse_norm<T: Real>(system: System<T>, scale: T, vector: &mut [T]) -> TileResult<f64> {
    let order = vector.len() as f64;
    let solve = |system: System<T>, vector: &mut [T]| -> TileResult<f64> {
        system.solve_rows(ViewMut::from(&mut *vector).insert_axes(0))?;
        let sum: f64 = vector.iter().map(|value| value.exact_f64().abs()).sum();
        Ok(if sum.is_nan() { f64::INFINITY } else { sum })
    };
    vector.fill(scale);
    let (mut best, mut last_column) = (solve(system, vector)? / order, None);
    for _ in 0..MAX_TURNS {
        vector.iter_mut().for_each(|value| *value = if *value < T::ZERO { -scale } else { scale });
        if solve(system.transposed(true), vector)?.is_infinite() {
            return Ok(f64::INFINITY);
        }
        let larger = |best: usize, at: usize| {
            if vector[at].magnitude() > vector[best].magnitude() { at } else { best }
        };
        let column = (0..vector.len()).fold(0, larger);
        if last_column.replace(column) == Some(column) {
            break;
        }
        vector.fill(T::ZERO);
        vector[column] = scale;
        let norm = solve(system, vector)?;
        if norm <= best {
            break;
        }
        best = norm;
    }
    // Signs that alternate and sizes that grow catch the matrices on which the climb stops early.
    for (at, value) in vector.iter_mut().enumerate() {
        let size = T::nearest(1.0 + at as f64 / (order - 1.0).max(1.0)) * scale;
        *value = if at % 2 == 0 { size } else { -size };
    }
    Ok(best.max(solve(system, vector)? / (1.5 * order)))
}
