//! The vertex that applies a panel's row swaps to other columns.

use super::strips::{STRIP, StripsMut};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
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
        check_pivots(matrix.rows(), first, pivots)?;
        Ok(Self { matrix, first, pivots, undo: false })
    }

    /// Takes the swaps last to first, which undoes them.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { undo: true, ..self }
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        let matrix = self.matrix.reborrow().slice_columns(share);
        swap_rows(level, matrix, self.first, self.pivots, self.undo);
    }
}

impl Split for SwapRows<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.matrix.columns(), STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (matrix, later_matrix) = self.matrix.split_columns(at);
        (Self { matrix, ..self }, Self { matrix: later_matrix, ..self })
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

/// Panics unless [`check_pivots`] holds.
pub(super) fn swap_rows(level: Level, matrix: StripsMut, first: usize, pivots: &[u32], undo: bool) {
    let (mut wide, narrow) = matrix.split_narrow();
    let step_of = |turn: usize| if undo { pivots.len() - 1 - turn } else { turn };
    dispatch!(level, |isa| {
        let stride = wide.stride();
        for strip in 0..wide.strips() {
            let rows = wide.strip_mut(strip).as_chunks_mut::<STRIP>().0;
            for turn in 0..pivots.len() {
                let (upper, lower) = (first + step_of(turn), pivots[step_of(turn)] as usize);
                // The same row of the next strip, which no hardware prefetcher foresees.
                isa.prefetch(rows[lower].as_ptr().wrapping_add(stride));
                swap(isa, rows, upper, lower);
            }
        }
    });
    if let Some(mut narrow) = narrow {
        let (pitch, rows) = (narrow.pitch(0), narrow.strip_mut(0));
        for step in (0..pivots.len()).map(step_of) {
            let (upper, lower) = ((first + step) * pitch, pivots[step] as usize * pitch);
            (0..pitch).for_each(|column| rows.swap(upper + column, lower + column));
        }
    }
}

#[inline(always)]
fn swap<I: Isa>(isa: I, rows: &mut [[f32; STRIP]], upper: usize, lower: usize) {
    for vector in 0..STRIP / I::LANES {
        let at = vector * I::LANES;
        let (down, up) = (isa.load(&rows[upper][at..]), isa.load(&rows[lower][at..]));
        isa.store(&mut rows[upper][at..], up);
        isa.store(&mut rows[lower][at..], down);
    }
}
