//! The vertex that applies a panel's row swaps to other columns.

use super::strips::{Region, STRIP, StripsMut};
use crate::simd::prelude::*;
use crate::{ArgumentError, Worker};

/// Swaps row `first + k` with row `pivots[k]`, for each `k` in turn. Workers share the columns.
#[derive(Debug)]
pub struct SwapRows<'a> {
    matrix: StripsMut<'a>,
    first: usize,
    pivots: &'a [u32],
    undo: bool,
}

impl<'a> SwapRows<'a> {
    /// Checks the swaps against the matrix.
    ///
    /// # Errors
    /// If a row lies outside the matrix.
    #[inline]
    pub fn new(
        matrix: StripsMut<'a>,
        first: usize,
        pivots: &'a [u32],
    ) -> Result<Self, ArgumentError> {
        check_pivots(matrix.0.rows(), first, pivots)?;
        Ok(Self { matrix, first, pivots, undo: false })
    }

    /// Takes the swaps last to first, which undoes them.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { undo: true, ..self }
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let matrix = self.matrix.0.slice_columns(worker.share(self.matrix.0.columns(), STRIP));
        // SAFETY: the vertex borrows the matrix exclusively, and `new` checked the rows.
        unsafe { swap_rows(level, matrix, self.first, self.pivots, self.undo) }
    }
}

#[inline]
pub(super) fn check_pivots(rows: usize, first: usize, pivots: &[u32]) -> Result<(), ArgumentError> {
    ArgumentError::check_limit("pivots", first.saturating_add(pivots.len()), rows)?;
    match pivots.iter().position(|&row| row as usize >= rows) {
        Some(at) => {
            Err(ArgumentError::value("pivots", pivots[at], "a row of the matrix").at_position(at))
        }
        None => Ok(()),
    }
}

/// # Safety
/// `matrix` must be writable, and [`check_pivots`] must hold.
pub(super) unsafe fn swap_rows(
    level: Level,
    matrix: Region,
    first: usize,
    pivots: &[u32],
    undo: bool,
) {
    dispatch!(level, |isa| {
        for strip in 0..matrix.strips() {
            let (start, pitch) = (matrix.line(strip, 0), matrix.pitch(strip));
            for turn in 0..pivots.len() {
                let step = if undo { pivots.len() - 1 - turn } else { turn };
                // SAFETY: the caller vouches for both rows.
                unsafe {
                    let (upper, lower) = (
                        start.add((first + step) * pitch),
                        start.add(pivots[step] as usize * pitch),
                    );
                    // The same row of the next strip, which no hardware prefetcher foresees.
                    isa.prefetch(lower.wrapping_add(matrix.stride()));
                    swap(isa, upper, lower, pitch);
                }
            }
        }
    })
}

/// # Safety
/// Both must have `pitch` writable elements. They may be the same.
#[inline(always)]
unsafe fn swap<I: Isa>(isa: I, upper: *mut f32, lower: *mut f32, pitch: usize) {
    // SAFETY: every access lies below `pitch`.
    unsafe {
        if pitch < STRIP {
            for column in 0..pitch {
                upper.add(column).swap(lower.add(column));
            }
            return;
        }
        for vector in 0..STRIP / I::LANES {
            let (upper, lower) = (upper.add(vector * I::LANES), lower.add(vector * I::LANES));
            let (down, up) = (isa.read(upper), isa.read(lower));
            isa.write(upper, up);
            isa.write(lower, down);
        }
    }
}
