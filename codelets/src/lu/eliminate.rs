//! Unblocked elimination with pivoting, within one strip.

use core::cell::Cell;
use core::ops::ControlFlow;

use super::poll::{Poll, ROWS_PER_POLL};
use super::square::{Line, Square, Squares, Swaps, apply_step, flip};
use super::strips::{STRIP, StripsMut};
use crate::simd::prelude::*;

/// Added to a row number, this makes its bits an ordinary float, which has a fast reduction.
const ROW_BIAS: i32 = 1 << 29;

/// The first largest magnitude that each lane has seen, and its row. NaN is never the largest.
struct PivotSearch<I: Isa> {
    largest: I::Float,
    row: I::Int,
}

impl<I: Isa> PivotSearch<I> {
    #[inline(always)]
    fn new(isa: I, row: usize) -> Self {
        Self { largest: isa.zero(), row: isa.splat_int(ROW_BIAS + row as i32) }
    }

    #[inline(always)]
    fn see(&mut self, isa: I, values: I::Float, first_row: usize) {
        let rows = isa.lane_numbers() + isa.splat_int(ROW_BIAS + first_row as i32);
        self.row = self.largest.lt(values.abs()).select_int(rows, self.row);
        self.largest = values.abs().max(self.largest);
    }

    #[inline(always)]
    fn finish(self, isa: I) -> usize {
        let winners = self.largest.eq(isa.splat(self.largest.reduce_max()));
        let first = winners.select(self.row.cast_float(), isa.splat(f32::MAX)).reduce_min();
        first.to_bits().wrapping_sub(ROW_BIAS as u32) as usize
    }
}

/// Factors one strip of more than sixteen rows, and returns the first step with a zero pivot.
pub(super) fn eliminate(
    level: Level,
    strip: StripsMut,
    swaps: Swaps,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    dispatch!(level, |isa| any_width(isa, strip, swaps, poll))
}

#[inline(always)]
fn any_width<I: Isa>(
    isa: I,
    strip: StripsMut,
    swaps: Swaps,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    with_vectors!(I, |VECTORS| steps::<I, VECTORS>(isa, strip, swaps, poll))
}

/// `VECTORS` vectors make one row of a strip.
#[inline(always)]
fn steps<I: Isa, const VECTORS: usize>(
    isa: I,
    mut strip: StripsMut,
    swaps: Swaps,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    let ([rows, width], pitch) = (strip.shape(), strip.pitch(0));
    assert!(width <= pitch && pitch <= STRIP && rows > STRIP);
    // Finished rows collect in `done`; their places in the first square are dead from then on.
    let (mut tail, mut done, mut zero) = (Square::ZERO, Square::ZERO, None);
    let (done, count) = (done.0.as_flattened_mut(), rows.div_ceil(STRIP));
    let mut squares = Squares::new(strip.strip_mut(0), rows, pitch, &mut tail);
    let mut search = PivotSearch::new(isa, 0);
    for index in 0..count {
        let square = squares.get(index);
        flip(isa, square, STRIP, pitch);
        for vector in 0..VECTORS {
            let at = vector * I::LANES;
            search.see(isa, isa.load(&square[0][at..]), index * STRIP + at);
        }
    }
    for step in 0..width {
        let row = Some(search.finish(isa)).filter(|&row| row < rows).unwrap_or(step);
        swaps.pivots[step] = (swaps.first + row) as u32;
        let mut pivot = squares.get(row / STRIP)[step][row % STRIP];
        if pivot == 0.0 {
            zero = zero.or(Some(step));
            pivot = 1.0;
        }
        let upper = &mut done[step * pitch..];
        if pitch == STRIP {
            raise_row(&mut squares, row, step, &mut upper[..STRIP]);
        } else {
            raise_row(&mut squares, row, step, &mut upper[..pitch]);
        }
        let mut live = [isa.first_lanes(0); VECTORS];
        for vector in 0..VECTORS {
            let rows = isa.lane_numbers() + isa.splat_int((vector * I::LANES) as i32);
            live[vector] = rows.gt(isa.splat_int(step as i32));
        }
        let (pivot, upper) = (isa.splat(pivot), &upper[step..width]);
        search = PivotSearch::new(isa, step + 1);
        let next = apply_step(isa, &mut squares.whole[step..], pivot, upper, Some(live));
        for vector in 0..VECTORS {
            search.see(isa, live[vector].keep(next[vector]), vector * I::LANES);
        }
        for index in 1..count {
            let next =
                apply_step::<I, VECTORS>(isa, &mut squares.get(index)[step..], pivot, upper, None);
            for vector in 0..VECTORS {
                search.see(isa, next[vector], index * STRIP + vector * I::LANES);
            }
        }
        if rows > ROWS_PER_POLL {
            poll()?;
        }
    }
    for index in usize::from(width == STRIP)..count {
        flip(isa, squares.get(index), pitch, STRIP);
    }
    squares.finish();
    strip.strip_mut(0)[..width * pitch].copy_from_slice(&done[..width * pitch]);
    ControlFlow::Continue(zero)
}

/// Moves the chosen row out to `upper`, and row `step` into its place. They may be the same row.
#[inline(always)]
fn raise_row(squares: &mut Squares, chosen: usize, step: usize, upper: &mut [f32]) {
    fn cells(lines: &mut [Line]) -> &[[Cell<f32>; STRIP]] {
        Cell::from_mut(lines.as_flattened_mut()).as_slice_of_cells().as_chunks().0
    }
    let (pitch, whole) = (upper.len(), cells(squares.whole));
    let square = whole.get(chosen / STRIP * pitch..).and_then(|rest| rest.get(..pitch));
    let (square, first) = (square.unwrap_or(&cells(squares.tail)[..pitch]), &whole[..pitch]);
    for column in 0..pitch {
        upper[column] = square[column][chosen % STRIP].replace(first[column][step % STRIP].get());
    }
}
