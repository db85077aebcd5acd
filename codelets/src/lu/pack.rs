//! The vertex that copies a matrix into strips.

use super::copy::{band, copy, reduce};
use super::strips::{Region, STRIP, StripsMut};
use crate::simd::prelude::*;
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
        let share = worker.share(self.strips.0.columns(), STRIP);
        let (matrix, strips) =
            (self.matrix.slice(1, share.clone()), self.strips.0.slice_columns(share));
        if strips.is_empty() {
            return 0.0;
        }
        with_element!(matrix.element_type(), |T| {
            // SAFETY: the vertex borrows the strips exclusively, and `new` checked the shapes.
            dispatch!(level, |isa| unsafe { pack(isa, matrix.typed::<T>(), strips) })
        })
    }
}

/// # Safety
/// `strips` must be writable and have the shape of `matrix`.
#[inline(always)]
unsafe fn pack<I: Isa, T: Element>(isa: I, matrix: View<T, 2>, strips: Region) -> f32 {
    let (strides, last) = (matrix.strides(), strips.strips() - 1);
    if strips.width(last) < strips.pitch(last) {
        // The kernels compute on the padding too, where stale subnormals would slow them.
        // SAFETY: these are the last strip's rows.
        unsafe { strips.line(last, 0).write_bytes(0, strips.rows() * strips.pitch(last)) };
    }
    let (mut largest, mut top) = (isa.splat_int(0), 0);
    while top < strips.rows() {
        let rows = band(strides, strips.rows()).min(strips.rows() - top);
        for strip in 0..=last {
            // SAFETY: these rows of this strip lie within both matrices.
            largest = largest.max(unsafe {
                let from = matrix.as_ptr().add(top * strides[0] + strip * STRIP * strides[1]);
                let to = (strips.line(strip, top), [strips.pitch(strip), 1]);
                copy(isa, (from, strides), to, [rows, strips.width(strip)])
            });
        }
        top += rows;
    }
    reduce(isa, largest)
}
