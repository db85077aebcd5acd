//! The register-tiled product, on operands that lie in strips of the full pitch.

use core::ops::Range;

use super::prelude::*;
use super::strips::StripsOf;
use crate::product::{Left, Right, accumulate};

/// The rows of a matrix from some row on, across all of its strips.
#[derive(Clone, Copy)]
pub(super) struct Rows<T> {
    start: *const T,
    stride: usize,
}

impl<T: Real> Rows<T> {
    #[inline(always)]
    pub(super) fn of(matrix: StripsOf<T>, row: usize) -> Self {
        Self { start: matrix.line(0, row), stride: matrix.stride() }
    }

    #[inline(always)]
    pub(super) fn below(self, rows: usize) -> Self {
        Self { start: self.start.wrapping_add(rows * T::STRIP), ..self }
    }

    /// The address of a column in the first row.
    #[inline(always)]
    pub(super) fn at(self, column: usize) -> *const T {
        self.start.wrapping_add(column / T::STRIP * self.stride + column % T::STRIP)
    }
}

/// The columns that one row of a register tile's vectors spans, from some row down.
#[derive(Clone, Copy)]
pub(super) struct Columns<T> {
    start: *mut T,
    vector_step: usize,
}

impl<T: Real> Columns<T> {
    #[inline(always)]
    pub(super) fn of<I: Simd>(matrix: StripsOf<T>, strip: usize) -> Self {
        let start = matrix.line(0, 0).wrapping_add(strip * matrix.stride());
        Self { start, vector_step: matrix.vector_step::<I>() }
    }

    #[inline(always)]
    pub(super) fn below(self, rows: usize) -> Self {
        Self { start: self.at(rows, 0), ..self }
    }

    #[inline(always)]
    pub(super) fn at(self, row: usize, vector: usize) -> *mut T {
        self.start.wrapping_add(row * T::STRIP + vector * self.vector_step)
    }
}

/// The product of the first `ROWS` rows of `left` with `top`, over the terms `steps`.
///
/// # Safety
/// Those rows must be readable in the columns `steps`, and so must the rows `steps` of `top`.
#[inline(always)]
pub(super) unsafe fn product<I: Simd, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Rows<I::Real>,
    top: Columns<I::Real>,
    steps: Range<usize>,
) -> [[I::Float; VECTORS]; ROWS] {
    let mut sums = [[isa.zero(); VECTORS]; ROWS];
    // Adds `$depth` steps from `$step` on, which begin at `$first` and lie within one strip of `left`.
    macro_rules! add {
        ($first:expr, $step:expr, $depth:expr) => {{
            let mut left = Left { rows: [$first; ROWS], term_step: 1 };
            for row in 0..ROWS {
                left.rows[row] = left.rows[row].wrapping_add(row * I::STRIP);
            }
            let (start, vector_step) = (top.at($step, 0), top.vector_step);
            let right = Right { start, term_step: I::STRIP, vector_step };
            // SAFETY: the steps are among those that the caller vouches for.
            unsafe { accumulate(isa, &mut sums, $depth, left, right) };
        }};
    }
    let mut step = steps.start;
    while step < steps.end {
        let mut first = left.at(step);
        if ROWS >= 4 && step.is_multiple_of(I::STRIP) {
            while steps.end - step >= I::STRIP {
                for row in 0..ROWS {
                    isa.prefetch(first.wrapping_add(left.stride + row * I::STRIP));
                }
                for four in 0..I::STRIP / 4 {
                    add!(first.wrapping_add(4 * four), step + 4 * four, 4);
                }
                (first, step) = (first.wrapping_add(left.stride), step + I::STRIP);
            }
        }
        let depth = (I::STRIP - step % I::STRIP).min(steps.end - step);
        add!(first, step, depth);
        step += depth;
    }
    sums
}
