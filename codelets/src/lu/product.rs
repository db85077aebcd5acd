//! The register-tiled product, on operands that lie in strips of the full pitch.

use core::ops::Range;

use super::strips::{STRIP, Strips};
use crate::product::{Left, Right, accumulate};
use crate::simd::prelude::*;

/// The rows of a matrix from some row on, across all of its strips.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    start: *const f32,
    stride: usize,
}

impl Rows {
    #[inline(always)]
    pub(super) fn of(matrix: Strips, row: usize) -> Self {
        Self { start: matrix.line(0, row), stride: matrix.stride() }
    }

    #[inline(always)]
    pub(super) fn below(self, rows: usize) -> Self {
        Self { start: self.start.wrapping_add(rows * STRIP), ..self }
    }

    /// The address of a column in the first row.
    #[inline(always)]
    pub(super) fn at(self, column: usize) -> *const f32 {
        self.start.wrapping_add(column / STRIP * self.stride + column % STRIP)
    }
}

/// The columns that one row of a register tile's vectors spans, from some row down.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    start: *mut f32,
    vector_step: usize,
}

impl Columns {
    #[inline(always)]
    pub(super) fn of<I: Isa>(matrix: Strips, strip: usize) -> Self {
        let start = matrix.line(0, 0).wrapping_add(strip * matrix.stride());
        Self { start, vector_step: matrix.vector_step::<I>() }
    }

    #[inline(always)]
    pub(super) fn below(self, rows: usize) -> Self {
        Self { start: self.at(rows, 0), ..self }
    }

    #[inline(always)]
    pub(super) fn at(self, row: usize, vector: usize) -> *mut f32 {
        self.start.wrapping_add(row * STRIP + vector * self.vector_step)
    }
}

/// The product of the first `ROWS` rows of `left` with `top`, over the terms `steps`.
///
/// # Safety
/// Those rows must be readable in the columns `steps`, and so must the rows `steps` of `top`.
#[inline(always)]
pub(super) unsafe fn product<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Rows,
    top: Columns,
    steps: Range<usize>,
) -> [[I::Float; VECTORS]; ROWS] {
    let mut sums = [[isa.zero(); VECTORS]; ROWS];
    // Adds `$depth` steps from `$step` on, which begin at `$first` and lie within one strip of `left`.
    macro_rules! add {
        ($first:expr, $step:expr, $depth:expr) => {{
            let mut left = Left { rows: [$first; ROWS], term_step: 1 };
            for row in 0..ROWS {
                left.rows[row] = left.rows[row].wrapping_add(row * STRIP);
            }
            let (start, vector_step) = (top.at($step, 0), top.vector_step);
            let right = Right { start, term_step: STRIP, vector_step };
            // SAFETY: the steps are among those that the caller vouches for.
            unsafe { accumulate(isa, &mut sums, $depth, left, right) };
        }};
    }
    let mut step = steps.start;
    while step < steps.end {
        let mut first = left.at(step);
        if ROWS >= 4 && step.is_multiple_of(STRIP) {
            while steps.end - step >= STRIP {
                for row in 0..ROWS {
                    isa.prefetch(first.wrapping_add(left.stride + row * STRIP));
                }
                for quarter in 0..4 {
                    let offset = quarter * STRIP / 4;
                    add!(first.wrapping_add(offset), step + offset, STRIP / 4);
                }
                (first, step) = (first.wrapping_add(left.stride), step + STRIP);
            }
        }
        let depth = (STRIP - step % STRIP).min(steps.end - step);
        add!(first, step, depth);
        step += depth;
    }
    sums
}
