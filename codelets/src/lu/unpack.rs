//! The vertex that copies a matrix out of strips.

use super::copy::{band, copy, reduce};
use super::prelude::*;
use super::strips::StripsOf;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, ViewMut, Worker};

/// Copies strips into a matrix of any layout. Workers share the columns.
#[derive(Debug)]
pub struct UnpackOf<'a, T: Real> {
    strips: StripsOf<'a, T>,
    matrix: ViewMut<'a, T, 2>,
}

impl<'a, T: Real> UnpackOf<'a, T> {
    /// Checks the strips against their matrix.
    ///
    /// # Errors
    /// If the shapes differ.
    #[inline]
    pub fn new(strips: StripsOf<'a, T>, matrix: ViewMut<'a, T, 2>) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("matrix", matrix.shape(), strips.shape())?;
        Ok(Self { strips, matrix })
    }

    /// Does one worker's share, and returns its largest magnitude, or NaN if it holds one.
    pub fn run(&mut self, level: Level, worker: Worker) -> T {
        let share = share(self, level, worker);
        let (strips, matrix) =
            (self.strips.slice_columns(share.clone()), self.matrix.reborrow().slice(1, share));
        T::run_unpack(level, strips, matrix)
    }
}

impl<T: Real> Split for UnpackOf<'_, T> {
    runs_without_scratch!(T);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.strips.columns(), T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (strips, (matrix, later_matrix)) = (self.strips, self.matrix.split_at(1, at));
        (
            Self { strips: strips.slice_columns(0..at), matrix },
            Self { strips: strips.slice_columns(at..strips.columns()), matrix: later_matrix },
        )
    }
}

pub(super) fn unpack<T: Width>(level: Level, strips: StripsOf<T>, matrix: ViewMut<T, 2>) -> T {
    if strips.is_empty() {
        return T::ZERO;
    }
    dispatch_width!(T, level, |isa| bands(isa, strips, matrix))
}

#[inline(always)]
fn bands<I: Simd>(isa: I, strips: StripsOf<I::Real>, mut matrix: ViewMut<I::Real, 2>) -> I::Real {
    let (rows, mut largest, mut top) = (strips.rows(), isa.splat_int(0), 0);
    while top < rows {
        let band = top..rows.min(top + band(matrix.strides(), rows));
        let (strips, mut matrix) =
            (strips.slice_rows(band.clone()), matrix.reborrow().slice(0, band.clone()));
        for strip in 0..strips.strips() {
            let columns = strip * I::STRIP..strip * I::STRIP + strips.width(strip);
            largest =
                largest.max(copy(isa, strips.view(strip), matrix.reborrow().slice(1, columns)));
        }
        top = band.end;
    }
    reduce(isa, largest)
}
