//! The forms that plan, allocate and run in one call.

use super::solve_plan::SolveMethod;
use super::{
    FusedPlan, Lu, OutputsOf, Params, Pivoting, PlanOf, Real, SolveParams, SolvePlanOf,
    SolveStatus, Status,
};
use crate::schedule::{filled, zeroed};
use crate::{ArgumentError, Floats, Options, Result, View, ViewMut};

/// [`FactoredOf`] for `f32`.
pub type Factored = FactoredOf<f32>;

/// The factors of a batch of matrices. See [`OutputsOf::new`] for their meaning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FactoredOf<T: Real> {
    /// The packed factors, `[batch, rows, columns]` in row-major order.
    pub factors: Vec<T>,
    /// The row swaps, `[batch, min(rows, columns)]`.
    pub pivots: Vec<u32>,
    /// What became of each matrix.
    pub statuses: Vec<Status>,
}

impl<T: Real> FactoredOf<T> {
    /// Factors a batch of matrices, `[batch, rows, columns]`.
    ///
    /// # Errors
    /// If planning fails, the shape differs from the parameters', or memory is refused.
    pub fn new<'a>(
        params: &Params,
        input: impl Into<View<'a, T::Input, 3>>,
        options: &Options,
    ) -> Result<Self> {
        let input = input.into();
        ArgumentError::check_shape("input", input.shape(), params.shape())?;
        let plan = PlanOf::new(params, options)?;
        let mut factored = Self::blank(params)?;
        plan.run(input, factored.outputs(params)?, &mut plan.scratch()?.one_call(options)?)?;
        Ok(factored)
    }

    /// For parameters that have a plan.
    fn blank(params: &Params) -> Result<Self> {
        Ok(Self {
            factors: zeroed(params.batch * (params.rows * params.columns))?,
            pivots: zeroed(params.batch * params.steps())?,
            statuses: filled(params.batch, Status::default())?,
        })
    }

    fn outputs(&mut self, params: &Params) -> Result<OutputsOf<'_, T>> {
        Ok(OutputsOf::new(
            ViewMut::new(&mut self.factors, params.shape())?,
            &mut self.pivots,
            &mut self.statuses,
        ))
    }
}

/// [`FactoredOf::new`] for `f32`.
///
/// # Errors
/// As for that.
pub fn factor_batch<'a>(
    params: &Params,
    input: impl Into<Floats<'a, 3>>,
    options: &Options,
) -> Result<Factored> {
    Factored::new(params, input, options)
}

/// [`LuOf::new`](super::LuOf::new) for `f32`.
///
/// # Errors
/// As for that.
pub fn factor<'a>(
    matrix: impl Into<Floats<'a, 2>>,
    pivoting: Pivoting,
    options: &Options,
) -> Result<Lu> {
    Lu::new(matrix, pivoting, options)
}

/// Replaces right-hand sides with solutions, as [`SolvePlanOf::run`] does.
///
/// # Errors
/// If planning or the run fails, or memory is refused.
#[inline]
pub fn solve_batch(
    params: &SolveParams,
    factors: View<f32, 3>,
    pivots: &[u32],
    sides: ViewMut<f32, 3>,
    options: &Options,
) -> Result<()> {
    let plan = SolvePlanOf::new(params, options)?;
    plan.run(factors, pivots, sides, &mut plan.scratch()?.one_call(options)?)
}

/// Replaces right-hand sides, `[batch, order, columns]`, with the solutions for `matrices`,
/// `[batch, order, order]`. Each system gets a status, and a singular one fails no other.
///
/// A batch of small systems goes through a [`FusedPlan`]. Constraints apply to the [`SolvePlanOf`].
///
/// # Errors
/// If planning fails, a shape differs from the parameters', or memory is refused.
pub fn solve_systems<'a, T: Real>(
    params: &SolveParams,
    matrices: impl Into<View<'a, T::Input, 3>>,
    sides: ViewMut<T, 3>,
    options: &Options,
) -> Result<Vec<SolveStatus>> {
    ArgumentError::check_shape(
        "sides",
        sides.shape(),
        [params.batch, params.order, params.columns],
    )?;
    solve_or_invert(params, matrices.into(), sides, false, options)
}

/// Writes the inverses of `matrices`, both `[batch, order, order]`, as [`solve_systems`] would.
///
/// # Errors
/// If planning fails, the shapes do not fit, or memory is refused.
pub fn invert_batch<'a, T: Real>(
    matrices: impl Into<View<'a, T::Input, 3>>,
    inverses: ViewMut<T, 3>,
    options: &Options,
) -> Result<Vec<SolveStatus>> {
    let matrices = matrices.into();
    let [batch, order, _] = matrices.shape();
    ArgumentError::check_shape("inverses", inverses.shape(), matrices.shape())?;
    solve_or_invert(&SolveParams::new(batch, order, order), matrices, inverses, true, options)
}

fn solve_or_invert<T: Real>(
    params: &SolveParams,
    matrices: View<T::Input, 3>,
    sides: ViewMut<T, 3>,
    inverts: bool,
    options: &Options,
) -> Result<Vec<SolveStatus>> {
    let square = square(params, matrices.shape())?;
    let plan = SolvePlanOf::<T>::new(params, options)?;
    let mut statuses = filled(params.batch, SolveStatus::Ok)?;
    if plan.tiling.method == SolveMethod::Lanes {
        let plan = FusedPlan::new(params, options)?;
        plan.solve(
            matrices,
            sides,
            &mut statuses,
            inverts,
            &mut plan.scratch()?.one_call(options)?,
        )?;
        return Ok(statuses);
    }
    let factored = FactoredOf::<T>::new(&square, matrices, &options.unconstrained())?;
    let (factors, run) = (
        View::new(&factored.factors, square.shape())?,
        if inverts { SolvePlanOf::invert } else { SolvePlanOf::run_each },
    );
    run(
        &plan,
        factors,
        &factored.pivots,
        sides,
        &mut statuses,
        &mut plan.scratch()?.one_call(options)?,
    )?;
    statuses
        .iter_mut()
        .zip(factored.statuses)
        .for_each(|(status, factors)| *status = status.given(factors));
    Ok(statuses)
}

/// The factorization that a solve starts with, if the matrices fit it.
fn square(&SolveParams { batch, order, .. }: &SolveParams, matrices: [usize; 3]) -> Result<Params> {
    ArgumentError::check_shape("matrices", matrices, [batch, order, order])?;
    Ok(Params::new(batch, order, order))
}

/// Factors each of `matrices`, `[batch, order, order]`, in `T`, and estimates its reciprocal
/// condition number as [`SolvePlanOf::rcond`] does. Constraints apply to that plan.
///
/// # Errors
/// If planning fails, the matrices are not square, or memory is refused.
pub fn rcond_batch<'a, T: Real>(
    matrices: impl Into<View<'a, T::Input, 3>>,
    options: &Options,
) -> Result<Vec<f64>> {
    let matrices = matrices.into();
    let [batch, order, _] = matrices.shape();
    let params = SolveParams::new(batch, order, 1);
    let (square, plan) =
        (square(&params, matrices.shape())?, SolvePlanOf::<T>::new(&params, options)?);
    let factored = FactoredOf::<T>::new(&square, matrices, &options.unconstrained())?;
    let (mut norms, mut rconds) = (zeroed(batch)?, zeroed(batch)?);
    plan.norms(matrices, &mut norms)?;
    let factors = View::new(&factored.factors, square.shape())?;
    plan.rcond(factors, &norms, &mut rconds, &mut plan.scratch()?.one_call(options)?)?;
    Ok(rconds)
}

/// Like [`solve_systems`], in mixed precision: it factors the matrices in `f32`, and then runs a
/// [`MixedPlan`](super::MixedPlan), to which any constraints apply.
///
/// # Errors
/// As for [`solve_systems`].
#[cfg(feature = "f64")]
pub fn solve_mixed(
    params: &SolveParams,
    matrices: View<f64, 3>,
    sides: ViewMut<f64, 3>,
    options: &Options,
) -> Result<Vec<super::Refinement>> {
    let square = square(params, matrices.shape())?;
    ArgumentError::check_shape(
        "sides",
        sides.shape(),
        [params.batch, params.order, params.columns],
    )?;
    let (plan, factor) =
        (super::MixedPlan::new(params, options)?, PlanOf::new(&square, &options.unconstrained())?);
    let (mut factored, mut outcomes) =
        (Factored::blank(&square)?, filled(params.batch, Default::default())?);
    // The factors take the matrices' own order of axes, so that rounding them is one stream.
    let axes = if matrices.has_dense_rows() { [0, 1, 2] } else { [0, 2, 1] };
    let (lines, order) = (matrices.permute(axes), params.order);
    for (line, narrow) in factored.factors.chunks_mut(order.max(1)).enumerate() {
        let wide = lines.index_axis::<2>(0, line / order).index_axis::<1>(0, line % order);
        (0..narrow.len()).for_each(|at| narrow[at] = wide[[at]] as f32);
    }
    let mut scratch = crate::Scratch::new(plan.scratch_bytes().max(factor.scratch_bytes()))?;
    let (context, mut outputs) = (&mut scratch.one_call(options)?, factored.outputs(&square)?);
    outputs.factors = outputs.factors.permute(axes);
    factor.run_in_place(outputs, context)?;
    let factors = View::new(&factored.factors, square.shape())?.permute(axes);
    plan.run(matrices, factors, &factored.pivots, sides, &mut outcomes, context)?;
    Ok(outcomes)
}
