//! The vertex that copies a matrix out of strips.

use super::copy::{band, copy, reduce};
use super::strips::{STRIP, Strips};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, ViewMut, Worker};

/// Copies strips into a matrix of any layout. Workers share the columns.
#[derive(Debug)]
pub struct Unpack<'a> {
    strips: Strips<'a>,
    matrix: ViewMut<'a, f32, 2>,
}

impl<'a> Unpack<'a> {
    /// Checks the strips against their matrix.
    ///
    /// # Errors
    /// If the shapes differ.
    #[inline]
    pub fn new(strips: Strips<'a>, matrix: ViewMut<'a, f32, 2>) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("matrix", matrix.shape(), strips.shape())?;
        Ok(Self { strips, matrix })
    }

    /// Does one worker's share, and returns its largest magnitude, or NaN if it holds one.
    pub fn run(&mut self, level: Level, worker: Worker) -> f32 {
        let share = share(self, level, worker);
        let (strips, matrix) =
            (self.strips.slice_columns(share.clone()), self.matrix.reborrow().slice(1, share));
        if strips.is_empty() {
            return 0.0;
        }
        dispatch!(level, |isa| unpack(isa, strips, matrix))
    }
}

impl Split for Unpack<'_> {
    runs_without_scratch!(f32);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.strips.columns(), STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (strips, (matrix, later_matrix)) = (self.strips, self.matrix.split_at(1, at));
        (
            Self { strips: strips.slice_columns(0..at), matrix },
            Self { strips: strips.slice_columns(at..strips.columns()), matrix: later_matrix },
        )
    }
}

#[inline(always)]
fn unpack<I: Isa>(isa: I, strips: Strips, mut matrix: ViewMut<f32, 2>) -> f32 {
    let (rows, mut largest, mut top) = (strips.rows(), isa.splat_int(0), 0);
    while top < rows {
        let band = top..rows.min(top + band(matrix.strides(), rows));
        let (strips, mut matrix) =
            (strips.slice_rows(band.clone()), matrix.reborrow().slice(0, band.clone()));
        for strip in 0..strips.strips() {
            let columns = strip * STRIP..strip * STRIP + strips.width(strip);
            largest =
                largest.max(copy(isa, strips.view(strip), matrix.reborrow().slice(1, columns)));
        }
        top = band.end;
    }
    reduce(isa, largest)
}
