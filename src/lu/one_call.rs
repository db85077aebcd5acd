//! The forms that plan, allocate and run in one call.

use super::program::{measure_growth, split_rows, steps_taken};
use super::{
    CHECKED, Determinant, Outputs, Params, Pivoting, Plan, SolveParams, SolvePlan, Status,
    determinant,
};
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
    options.run_once(plan.scratch_bytes(), |context| plan.run(input, outputs, context))?;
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
    options.run_once(plan.scratch_bytes(), |context| plan.run(factors, pivots, sides, context))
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

/// The factors of one matrix. Its methods use the level and the threads that it was made with.
#[derive(Clone, Debug, PartialEq)]
pub struct Lu {
    shape: [usize; 2],
    factored: Factored,
    options: Options,
}

impl Lu {
    /// The packed factors: U on and above the diagonal, and L below it.
    pub fn factors(&self) -> View<'_, f32, 2> {
        View::new(&self.factored.factors, self.shape).expect(CHECKED)
    }

    /// Step `k` swapped rows `k` and `pivots()[k]`, counted from zero.
    pub fn pivots(&self) -> &[u32] {
        &self.factored.pivots
    }

    /// What became of the matrix.
    pub fn status(&self) -> Status {
        self.factored.statuses[0]
    }

    /// Measures the [pivot growth](Status::growth).
    pub fn growth(&self) -> f32 {
        let mut status = self.status();
        measure_growth(self.options.level, self.factors(), &mut status);
        status.growth().expect("it was just measured")
    }

    /// L, `[rows, rows]`, and U, `[rows, columns]`, in row-major order. See [`Outputs::lower`].
    ///
    /// # Errors
    /// If memory is refused.
    pub fn split(&self) -> Result<(Vec<f32>, Vec<f32>)> {
        let rows = self.shape[0];
        let (mut lower, mut upper) =
            (zeroed(rows.saturating_mul(rows))?, zeroed(self.factors().len())?);
        upper.copy_from_slice(&self.factored.factors);
        let steps = steps_taken(&self.status(), self.pivots().len());
        split_rows(
            self.options.level,
            0,
            steps,
            ViewMut::new(&mut upper, self.shape)?,
            ViewMut::new(&mut lower, [rows; 2])?,
        );
        Ok((lower, upper))
    }

    /// Replaces `B`, `[rows, any]`, with the `X` of `A·X = B`.
    ///
    /// # Errors
    /// If the matrix is not square or is singular, the shapes do not fit, or memory is refused.
    pub fn solve(&self, sides: ViewMut<f32, 2>) -> Result<()> {
        self.solve_with(sides, false)
    }

    /// Replaces `B`, `[rows, any]`, with the `X` of `Aᵀ·X = B`.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_transposed(&self, sides: ViewMut<f32, 2>) -> Result<()> {
        self.solve_with(sides, true)
    }

    /// The determinant and its logarithm.
    ///
    /// # Errors
    /// As for [`determinant`].
    pub fn determinant(&self) -> Result<Determinant> {
        determinant(self.factors(), self.pivots())
    }

    fn solve_with(&self, sides: ViewMut<f32, 2>, transposed: bool) -> Result<()> {
        let [order, columns] = [self.shape[0], sides.shape()[1]];
        ArgumentError::check_shape("factors", self.shape, [order; 2])?;
        ArgumentError::check_shape("sides", sides.shape(), [order, columns])?;
        let params = SolveParams::new(1, order, columns).transposed(transposed);
        solve_batch(
            &params,
            self.factors().insert_axes(0),
            self.pivots(),
            sides.insert_axes(0),
            &self.options,
        )
    }
}
