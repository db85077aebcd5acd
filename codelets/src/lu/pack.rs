//! The vertex that copies a matrix into strips.

use super::copy::{band, copy, reduce};
use super::prelude::*;
use super::strips::StripsMutOf;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, Worker};

/// Copies a matrix of any layout and element type into strips. Workers share the columns.
#[derive(Debug)]
pub struct PackOf<'a, T: Real> {
    matrix: View<'a, T::Input, 2>,
    strips: StripsMutOf<'a, T>,
}

impl<'a, T: Real> PackOf<'a, T> {
    /// Checks the matrix against its strips.
    ///
    /// # Errors
    /// If the shapes differ.
    #[inline]
    pub fn new(
        matrix: View<'a, T::Input, 2>,
        strips: StripsMutOf<'a, T>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("strips", strips.shape(), matrix.shape())?;
        Ok(Self { matrix, strips })
    }

    /// Does one worker's share, and returns its largest magnitude, or NaN if it holds one.
    pub fn run(&mut self, level: Level, worker: Worker) -> T {
        let share = share(self, level, worker);
        let (matrix, strips) =
            (self.matrix.slice(1, share.clone()), self.strips.reborrow().slice_columns(share));
        T::run_pack(level, matrix, strips)
    }
}

impl<T: Real> Split for PackOf<'_, T> {
    runs_without_scratch!(T);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.strips.columns(), T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (matrix, later_matrix) = self.matrix.split_at(1, at);
        let (strips, later_strips) = self.strips.split_columns(at);
        (Self { matrix, strips }, Self { matrix: later_matrix, strips: later_strips })
    }
}

pub(super) fn pack<T: Width>(level: Level, matrix: View<T::Input, 2>, strips: StripsMutOf<T>) -> T {
    if strips.is_empty() {
        return T::ZERO;
    }
    with_input!(T, matrix, |typed| dispatch_width!(T, level, |isa| bands(isa, typed, strips)))
}

#[inline(always)]
fn bands<I: Simd, S: Storage>(
    isa: I,
    matrix: View<S, 2>,
    mut strips: StripsMutOf<I::Real>,
) -> I::Real {
    let (rows, last) = (strips.rows(), strips.strips() - 1);
    if strips.width(last) < strips.pitch(last) {
        // The kernels compute on the padding too, where stale subnormals would slow them.
        strips.strip_mut(last).fill(Scalar::ZERO);
    }
    let (mut largest, mut top) = (isa.splat_int(0), 0);
    while top < rows {
        let band = top..rows.min(top + band(matrix.strides(), rows));
        let (matrix, mut strips) =
            (matrix.slice(0, band.clone()), strips.reborrow().slice_rows(band.clone()));
        for strip in 0..last + 1 {
            let columns = strip * I::STRIP..strip * I::STRIP + strips.width(strip);
            largest = largest.max(copy(isa, matrix.slice(1, columns), strips.view_mut(strip)));
        }
        top = band.end;
    }
    reduce(isa, largest)
}
