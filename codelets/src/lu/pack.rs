//! The vertex that copies a matrix into strips.

use super::copy::{band, copy, reduce};
use super::strips::{STRIP, StripsMut};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Floats, View, Worker};

/// Copies a matrix of any layout and element type into strips. Workers share the columns.
#[derive(Debug)]
pub struct Pack<'a> {
    matrix: Floats<'a, 2>,
    strips: StripsMut<'a>,
}

impl<'a> Pack<'a> {
    /// Checks the matrix against its strips.
    ///
    /// # Errors
    /// If the shapes differ.
    #[inline]
    pub fn new(matrix: Floats<'a, 2>, strips: StripsMut<'a>) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("strips", strips.shape(), matrix.shape())?;
        Ok(Self { matrix, strips })
    }

    /// Does one worker's share, and returns its largest magnitude, or NaN if it holds one.
    pub fn run(&mut self, level: Level, worker: Worker) -> f32 {
        let share = share(self, level, worker);
        let (matrix, strips) =
            (self.matrix.slice(1, share.clone()), self.strips.reborrow().slice_columns(share));
        if strips.is_empty() {
            return 0.0;
        }
        with_element!(matrix.element_type(), |T| dispatch!(level, |isa| pack(
            isa,
            matrix.typed::<T>(),
            strips
        )))
    }
}

impl Split for Pack<'_> {
    runs_without_scratch!(f32);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.strips.columns(), STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (matrix, later_matrix) = self.matrix.split_at(1, at);
        let (strips, later_strips) = self.strips.split_columns(at);
        (Self { matrix, strips }, Self { matrix: later_matrix, strips: later_strips })
    }
}

#[inline(always)]
fn pack<I: Isa, T: Element>(isa: I, matrix: View<T, 2>, mut strips: StripsMut) -> f32 {
    let (rows, last) = (strips.rows(), strips.strips() - 1);
    if strips.width(last) < strips.pitch(last) {
        // The kernels compute on the padding too, where stale subnormals would slow them.
        strips.strip_mut(last).fill(0.0);
    }
    let (mut largest, mut top) = (isa.splat_int(0), 0);
    while top < rows {
        let band = top..rows.min(top + band(matrix.strides(), rows));
        let (matrix, mut strips) =
            (matrix.slice(0, band.clone()), strips.reborrow().slice_rows(band.clone()));
        for strip in 0..last + 1 {
            let columns = strip * STRIP..strip * STRIP + strips.width(strip);
            largest = largest.max(copy(isa, matrix.slice(1, columns), strips.view_mut(strip)));
        }
        top = band.end;
    }
    reduce(isa, largest)
}
