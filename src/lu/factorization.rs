//! The factors of one matrix, and what they give.

use tilekit_codelets::Worker;

use super::factors::{growth, separation};
use super::{Determinant, Factored, SolveParams, Status, determinant, solve_batch};
use crate::error::CHECKED;
use crate::schedule::zeroed;
use crate::{ArgumentError, Options, Result, View, ViewMut};

/// The factors of one matrix. Its methods use the level and the threads that it was made with.
#[derive(Clone, Debug, PartialEq)]
pub struct Lu {
    pub(super) shape: [usize; 2],
    pub(super) factored: Factored,
    pub(super) options: Options,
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
        status.set_growth(growth(self.factors(), &status).run(self.options.level, Worker::WHOLE));
        status.growth().expect("it was just measured")
    }

    /// L, `[rows, rows]`, and U, `[rows, columns]`, in row-major order. See
    /// [`Outputs::lower`](super::Outputs::lower).
    ///
    /// # Errors
    /// If memory is refused.
    pub fn split(&self) -> Result<(Vec<f32>, Vec<f32>)> {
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
    pub fn solve(&self, sides: ViewMut<f32, 2>) -> Result<()> {
        self.solve_with(sides, false)
    }

    /// Replaces one right-hand side `b` with the `x` of `A·x = b`.
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_vector(&self, side: &mut [f32]) -> Result<()> {
        self.solve(ViewMut::from(side).insert_axes(1))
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
