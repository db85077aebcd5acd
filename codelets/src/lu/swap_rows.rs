//! The vertex that applies a panel's row swaps to other columns.

use super::prelude::*;
use super::strips::StripsMutOf;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Swaps row `first + k` with row `pivots[k]`, for each `k` in turn. Workers share the columns.
#[derive(Debug)]
pub struct SwapRowsOf<'a, T: Real> {
    matrix: StripsMutOf<'a, T>,
    first: usize,
    pivots: &'a [u32],
    undo: bool,
}

impl<'a, T: Real> SwapRowsOf<'a, T> {
    /// Checks the swaps against the matrix.
    ///
    /// # Errors
    /// If a row lies outside the matrix.
    #[inline]
    pub fn new(
        matrix: StripsMutOf<'a, T>,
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
        T::run_swap_rows(level, matrix, self.first, self.pivots, self.undo);
    }
}

impl<T: Real> Split for SwapRowsOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.matrix.columns(), T::STRIP)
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

/// Refuses the pivots of a batch unless each names a row from its position to the last.
#[doc(hidden)]
#[inline]
pub fn check_swaps(pivots: &[u32], order: usize) -> Result<(), ArgumentError> {
    let is_bad =
        |bad: bool, (step, &row): (u32, &u32)| bad | (row < step) | (row as usize >= order);
    if pivots.len() == order && !(0..).zip(pivots).fold(false, is_bad) {
        Ok(())
    } else {
        check_batch_of_swaps(pivots, order)
    }
}

fn check_batch_of_swaps(pivots: &[u32], order: usize) -> Result<(), ArgumentError> {
    // Several short items make one run, so that the comparisons fill vectors.
    const RUN: usize = 192;
    if (1..=RUN / 4).contains(&order) && pivots.len() > RUN {
        let (mut steps, len) = ([0; RUN], RUN / order * order);
        (0..len).for_each(|at| steps[at] = (at % order) as u32);
        let is_bad = |run: &[u32]| {
            let pairs = run.iter().zip(&steps);
            pairs.fold(false, |bad, (&row, &step)| bad | (row < step) | (row >= order as u32))
        };
        if !pivots.chunks(len).any(is_bad) {
            return Ok(());
        }
    }
    for (item, pivots) in pivots.chunks(order.max(1)).enumerate() {
        for (step, &row) in pivots.iter().enumerate() {
            let expected = "a row from this position to the last";
            ArgumentError::check((step..order).contains(&(row as usize)), "pivots", row, expected)
                .map_err(|error| error.in_item(item).at_position(step))?;
        }
    }
    Ok(())
}

/// Panics unless [`check_pivots`] holds.
pub(super) fn swap_rows<T: Width>(
    level: Level,
    matrix: StripsMutOf<T>,
    first: usize,
    pivots: &[u32],
    undo: bool,
) {
    let (mut wide, narrow) = matrix.split_narrow();
    let step_of = |turn: usize| if undo { pivots.len() - 1 - turn } else { turn };
    dispatch!(level, |isa| {
        let stride = wide.stride();
        for strip in 0..wide.strips() {
            // As whole lines of either width, so that a row needs one check of its index.
            let rows = bytemuck::cast_slice_mut::<T, u32>(wide.strip_mut(strip)).as_chunks_mut().0;
            for turn in 0..pivots.len() {
                let (upper, lower) = (first + step_of(turn), pivots[step_of(turn)] as usize);
                // The same row of the next strip, which no hardware prefetcher foresees.
                isa.prefetch(rows[lower].as_ptr().cast::<T>().wrapping_add(stride));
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
fn swap<I: Isa>(isa: I, rows: &mut [[u32; 16]], upper: usize, lower: usize) {
    for vector in 0..16 / I::LANES {
        let at = vector * I::LANES;
        let (down, up) = (isa.load(&rows[upper][at..]), isa.load(&rows[lower][at..]));
        isa.store(&mut rows[upper][at..], up);
        isa.store(&mut rows[lower][at..], down);
    }
}
