//! The vertex that copies a matrix out of strips.

use super::copy::{band, copy, reduce};
use super::strips::{STRIP, Strips};
use crate::simd::prelude::*;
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
        let share = worker.share(self.strips.0.columns(), STRIP);
        let (strips, mut matrix) =
            (self.strips.0.slice_columns(share.clone()), self.matrix.reborrow().slice(1, share));
        let (start, strides) = (matrix.as_mut_ptr(), matrix.strides());
        if strips.is_empty() {
            return 0.0;
        }
        dispatch!(level, |isa| {
            let (mut largest, mut top) = (isa.splat_int(0), 0);
            while top < strips.rows() {
                let rows = band(strides, strips.rows()).min(strips.rows() - top);
                for strip in 0..strips.strips() {
                    let from = (strips.line(strip, top).cast_const(), [strips.pitch(strip), 1]);
                    // SAFETY: `new` checked the shapes, so these rows of this strip lie within both.
                    largest = largest.max(unsafe {
                        let to = start.add(top * strides[0] + strip * STRIP * strides[1]);
                        copy(isa, from, (to, strides), [rows, strips.width(strip)])
                    });
                }
                top += rows;
            }
            reduce(isa, largest)
        })
    }
}
