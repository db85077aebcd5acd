//! The factors of one matrix, and what they give.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::Norm;

use super::factors::{growth, non_finite, pivot_fault, separation};
use super::{
    Determinant, FactoredOf, LuError, Params, Pivoting, Real, SolveParams, SolvePlanOf,
    SolveStatus, Status,
};
use crate::error::CHECKED;
use crate::schedule::zeroed;
use crate::{ArgumentError, Options, Result, View, ViewMut};

/// [`LuOf`] for `f32`.
pub type Lu = LuOf<f32>;

/// The factors of one matrix. Its methods use the level and the threads that it was made with.
#[derive(Clone, Debug, PartialEq)]
pub struct LuOf<T: Real> {
    shape: [usize; 2],
    factored: FactoredOf<T>,
    /// The matrix's 1-norm, if it is square.
    norm: f64,
    options: Options,
}

impl<T: Real> LuOf<T> {
    /// Factors one matrix. A zero pivot, NaN or overflow is no error: see [`status`](Self::status).
    ///
    /// # Errors
    /// If planning fails, or memory is refused.
    pub fn new<'a>(
        matrix: impl Into<View<'a, T::Input, 2>>,
        pivoting: Pivoting,
        options: &Options,
    ) -> Result<Self> {
        let (matrix, level) = (matrix.into(), options.level);
        let shape @ [rows, columns] = matrix.shape();
        let factored = FactoredOf::new(
            &Params::new(1, rows, columns).pivoting(pivoting),
            matrix.insert_axes(0),
            options,
        )?;
        let norm =
            if rows == columns { Norm::<T>::new(matrix).run(level, Worker::WHOLE) } else { 0.0 };
        Ok(Self {
            shape,
            factored,
            norm,
            options: Options::new().level(level).threads(options.threads),
        })
    }

    /// The packed factors: U on and above the diagonal, and L below it.
    pub fn factors(&self) -> View<'_, T, 2> {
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
        status.set_growth(growth(self.factors(), &status).run(self.options.level, Worker::WHOLE));
        status.growth().expect("it was just measured")
    }

    /// L, `[rows, rows]`, and U, `[rows, columns]`, in row-major order. See
    /// [`Outputs::lower`](super::OutputsOf::lower).
    ///
    /// # Errors
    /// If memory is refused.
    pub fn split(&self) -> Result<(Vec<T>, Vec<T>)> {
        let rows = self.shape[0];
        let (mut lower, mut upper) =
            (zeroed(rows.saturating_mul(rows))?, zeroed(self.factors().len())?);
        upper.copy_from_slice(&self.factored.factors);
        let (factors, view) =
            (ViewMut::new(&mut upper, self.shape)?, ViewMut::new(&mut lower, [rows; 2])?);
        separation(factors, view, &self.status()).run(self.options.level, Worker::WHOLE);
        Ok((lower, upper))
    }

    /// Replaces `B`, `[rows, any]`, with the `X` of `A·X = B`.
    ///
    /// # Errors
    /// If the matrix is not square or is singular, the shapes do not fit, or memory is refused.
    pub fn solve(&self, sides: ViewMut<T, 2>) -> Result<()> {
        self.solve_with(sides, false)
    }

    /// Replaces one right-hand side `b` with the `x` of `A·x = b`.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_vector(&self, side: &mut [T]) -> Result<()> {
        self.solve(ViewMut::from(side).insert_axes(1))
    }

    /// Replaces `B`, `[rows, any]`, with the `X` of `Aᵀ·X = B`.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_transposed(&self, sides: ViewMut<T, 2>) -> Result<()> {
        self.solve_with(sides, true)
    }

    /// The inverse, in row-major order. To solve a system, [`solve`](Self::solve) is faster and more accurate.
    ///
    /// # Errors
    /// If the matrix is not square or is singular, the inverse overflows, or memory is refused.
    pub fn inverse(&self) -> Result<Vec<T>> {
        let (order, mut status) = (self.shape[0], [SolveStatus::Ok]);
        let (plan, factors) = (self.plan(order, false)?, self.factors());
        pivot_fault(factors, 0).map_or(Ok(()), Err)?;
        let mut inverse = zeroed(factors.len())?;
        let view = ViewMut::new(&mut inverse, [1, order, order])?;
        plan.invert(
            factors.insert_axes(0),
            self.pivots(),
            view,
            &mut status,
            &mut plan.scratch()?.one_call(&self.options)?,
        )?;
        match status[0] {
            SolveStatus::Ok => Ok(inverse),
            SolveStatus::Overflowed => Err(LuError::Overflowed { item: 0 }.into()),
            _ => Err(non_finite(factors, 0).expect("the pivots are usable").into()),
        }
    }

    /// Estimates the reciprocal condition number in the 1-norm: see [`SolvePlanOf::rcond`].
    ///
    /// # Errors
    /// If the matrix is not square, or memory is refused.
    pub fn rcond(&self) -> Result<f64> {
        let (plan, mut rcond) = (self.plan(1, false)?, [0.0]);
        let factors = self.factors().insert_axes(0);
        plan.rcond(
            factors,
            &[self.norm],
            &mut rcond,
            &mut plan.scratch()?.one_call(&self.options)?,
        )?;
        Ok(rcond[0])
    }

    /// The determinant and its logarithm.
    ///
    /// # Errors
    /// As for [`Determinant::new`].
    pub fn determinant(&self) -> Result<Determinant> {
        Determinant::new(self.factors(), self.pivots())
    }

    fn plan(&self, columns: usize, transposed: bool) -> Result<SolvePlanOf<T>> {
        let order = self.shape[0];
        ArgumentError::check_shape("factors", self.shape, [order; 2])?;
        SolvePlanOf::new(&SolveParams::new(1, order, columns).transposed(transposed), &self.options)
    }

    fn solve_with(&self, sides: ViewMut<T, 2>, transposed: bool) -> Result<()> {
        let plan = self.plan(sides.shape()[1], transposed)?;
        ArgumentError::check_shape("sides", sides.shape(), [self.shape[0], sides.shape()[1]])?;
        let (factors, sides) = (self.factors().insert_axes(0), sides.insert_axes(0));
        plan.run(factors, self.pivots(), sides, &mut plan.scratch()?.one_call(&self.options)?)
    }
}
