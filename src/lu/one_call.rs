//! The forms that plan, allocate and run in one call.

use super::{Lu, Outputs, Params, Pivoting, Plan, SolveParams, SolvePlan, Status};
use crate::schedule::{filled, zeroed};
use crate::{ArgumentError, Floats, Options, Result, View, ViewMut};

/// The factors of a batch of matrices. See [`Outputs::new`] for their meaning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Factored {
    /// The packed factors, `[batch, rows, columns]` in row-major order.
    pub factors: Vec<f32>,
    /// The row swaps, `[batch, min(rows, columns)]`.
    pub pivots: Vec<u32>,
    /// What became of each matrix.
    pub statuses: Vec<Status>,
}

/// Factors a batch of matrices, `[batch, rows, columns]`.
///
/// # Errors
/// If planning fails, the shape differs from the parameters', or memory is refused.
pub fn factor_batch<'a>(
    params: &Params,
    input: impl Into<Floats<'a, 3>>,
    options: &Options,
) -> Result<Factored> {
    factor_batch_erased(params, input.into(), options)
}

fn factor_batch_erased(params: &Params, input: Floats<3>, options: &Options) -> Result<Factored> {
    ArgumentError::check_shape("input", input.shape(), params.shape())?;
    let plan = Plan::new(params, options)?;
    let (mut factors, mut pivots) = (zeroed(input.len())?, zeroed(params.batch * params.steps())?);
    let mut statuses = filled(params.batch, Status::default())?;
    let outputs =
        Outputs::new(ViewMut::new(&mut factors, params.shape())?, &mut pivots, &mut statuses);
    plan.run(input, outputs, &mut plan.scratch()?.one_call(options)?)?;
    Ok(Factored { factors, pivots, statuses })
}

/// Replaces right-hand sides with solutions, as [`SolvePlan::run`] does.
///
/// # Errors
/// If planning or the run fails, or memory is refused.
pub fn solve_batch(
    params: &SolveParams,
    factors: View<f32, 3>,
    pivots: &[u32],
    sides: ViewMut<f32, 3>,
    options: &Options,
) -> Result<()> {
    let plan = SolvePlan::new(params, options)?;
    plan.run(factors, pivots, sides, &mut plan.scratch()?.one_call(options)?)
}

/// Factors one matrix. A zero pivot, NaN or overflow is no error: see [`Lu::status`].
///
/// # Errors
/// If planning fails, or memory is refused.
pub fn factor<'a>(
    matrix: impl Into<Floats<'a, 2>>,
    pivoting: Pivoting,
    options: &Options,
) -> Result<Lu> {
    factor_erased(matrix.into(), pivoting, options)
}

fn factor_erased(matrix: Floats<2>, pivoting: Pivoting, options: &Options) -> Result<Lu> {
    let shape = matrix.shape();
    let params = Params::new(1, shape[0], shape[1]).pivoting(pivoting);
    let factored = factor_batch_erased(&params, matrix.insert_axes(0), options)?;
    Ok(Lu {
        shape,
        factored,
        options: Options::new().level(options.level).threads(options.threads),
    })
}
