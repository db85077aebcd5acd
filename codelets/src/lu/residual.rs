//! The vertex that subtracts a matrix times a few vectors.

use core::ops::Range;

use super::prelude::*;
use super::thin::subtract_products;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, ViewMut, Worker};

/// Subtracts `matrix · solutions` from `sides`, reading the matrix where it lies. It is fastest when
/// each column of the other two is dense. Workers share the rows.
#[derive(Debug)]
pub struct Residual<'a, T: Real> {
    matrix: View<'a, T, 2>,
    solutions: View<'a, T, 2>,
    sides: ViewMut<'a, T, 2>,
    magnitudes: bool,
}

impl<'a, T: Real> Residual<'a, T> {
    /// Checks the operands of the product.
    ///
    /// # Errors
    /// If the shapes do not fit.
    #[inline]
    pub fn new(
        matrix: View<'a, T, 2>,
        solutions: View<'a, T, 2>,
        sides: ViewMut<'a, T, 2>,
    ) -> Result<Self, ArgumentError> {
        let ([rows, depth], count) = (matrix.shape(), solutions.shape()[1]);
        ArgumentError::check_shape("solutions", solutions.shape(), [depth, count])?;
        ArgumentError::check_shape("sides", sides.shape(), [rows, count])?;
        Ok(Self { matrix, solutions, sides, magnitudes: false })
    }

    /// Does one worker's share.
    #[inline]
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        T::run_residual(level, self, share);
    }
}

#[cfg(feature = "f64")]
impl Residual<'_, f64> {
    /// Takes the magnitudes of the matrix's elements, for the bound of a refinement.
    #[doc(hidden)]
    #[must_use]
    pub fn of_magnitudes(self) -> Self {
        Self { magnitudes: true, ..self }
    }
}

impl<T: Real> Split for Residual<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.matrix.shape()[0], T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let ((matrix, later_matrix), (sides, later_sides)) =
            (self.matrix.split_at(0, at), self.sides.split_at(0, at));
        (Self { matrix, sides, ..self }, Self { matrix: later_matrix, sides: later_sides, ..self })
    }
}

pub(super) fn residual<T: Width>(level: Level, vertex: &mut Residual<T>, rows: Range<usize>) {
    let (matrix, vectors) =
        (vertex.matrix.slice(0, rows.clone()), vertex.solutions.permute([1, 0]));
    let target = vertex.sides.reborrow().slice(0, rows).permute([1, 0]);
    if const { size_of::<T>() > 4 } && vertex.magnitudes {
        dispatch_width!(T, level, |isa| subtract_products::<_, true>(isa, matrix, vectors, target))
    } else {
        dispatch_width!(T, level, |isa| subtract_products::<_, false>(isa, matrix, vectors, target))
    }
}
