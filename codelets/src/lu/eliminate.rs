//! Unblocked elimination with pivoting, within one strip.

use core::cell::Cell;
use core::ops::ControlFlow;

use super::poll::{Poll, ROWS_PER_POLL};
use super::prelude::*;
use super::square::{Line, Square, Squares, Swaps, apply_step, flip};
use super::strips::StripsMutOf;

/// A row number plus the bits of one, which makes it an ordinary float and so quick to reduce.
#[inline(always)]
fn biased<I: Simd>(isa: I, row: usize) -> I::Int {
    isa.splat(Scalar::with_bits(I::Real::ONE.bits() + row as u64)).to_bits()
}

/// The first largest magnitude that each lane has seen, and its row. NaN is never the largest.
struct PivotSearch<I: Simd> {
    largest: I::Float,
    row: I::Int,
}

impl<I: Simd> PivotSearch<I> {
    #[inline(always)]
    fn new(isa: I, row: usize) -> Self {
        Self { largest: isa.zero(), row: biased(isa, row) }
    }

    #[inline(always)]
    fn see(&mut self, isa: I, values: I::Float, first_row: usize) {
        let rows = isa.lane_numbers() + biased(isa, first_row);
        self.row = self.largest.lt(values.abs()).select_int(rows, self.row);
        self.largest = values.abs().max(self.largest);
    }

    #[inline(always)]
    fn finish(self, isa: I) -> usize {
        let winners = self.largest.eq(isa.splat(self.largest.reduce_max()));
        let first = winners.select(self.row.cast_float(), isa.splat(Scalar::INFINITE)).reduce_min();
        first.bits().wrapping_sub(I::Real::ONE.bits()) as usize
    }
}

/// Factors one strip of more rows than a square has, and returns the first step with a zero pivot.
pub(super) fn eliminate<T: Width>(
    level: Level,
    strip: StripsMutOf<T>,
    swaps: Swaps,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    dispatch_width!(T, level, |isa| any_width(isa, strip, swaps, poll))
}

#[inline(always)]
fn any_width<I: Simd>(
    isa: I,
    strip: StripsMutOf<I::Real>,
    swaps: Swaps,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    with_strip!(I, |STRIP, VECTORS| steps::<I, STRIP, VECTORS>(isa, strip, swaps, poll))
}

/// `VECTORS` vectors make one row of a strip.
#[inline(always)]
fn steps<I: Simd, const STRIP: usize, const VECTORS: usize>(
    isa: I,
    mut strip: StripsMutOf<I::Real>,
    swaps: Swaps,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    let ([rows, width], pitch) = (strip.shape(), strip.pitch(0));
    assert!(width <= pitch && pitch <= STRIP && rows > STRIP);
    // Finished rows collect in `done`; their places in the first square are dead from then on.
    let (mut tail, mut done, mut zero) = (Square::<_, STRIP>::ZERO, Square::<_, STRIP>::ZERO, None);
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
        if pivot == Scalar::ZERO {
            zero = zero.or(Some(step));
            pivot = Scalar::ONE;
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
            let next = apply_step::<I, STRIP, VECTORS>(
                isa,
                &mut squares.get(index)[step..],
                pivot,
                upper,
                None,
            );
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
fn raise_row<T: Real, const STRIP: usize>(
    squares: &mut Squares<T, STRIP>,
    chosen: usize,
    step: usize,
    upper: &mut [T],
) {
    fn cells<T, const STRIP: usize>(lines: &mut [Line<T, STRIP>]) -> &[[Cell<T>; STRIP]] {
        Cell::from_mut(lines.as_flattened_mut()).as_slice_of_cells().as_chunks().0
    }
    let (pitch, whole) = (upper.len(), cells(squares.whole));
    let square = whole.get(chosen / STRIP * pitch..).and_then(|rest| rest.get(..pitch));
    let (square, first) = (square.unwrap_or(&cells(squares.tail)[..pitch]), &whole[..pitch]);
    for column in 0..pitch {
        upper[column] = square[column][chosen % STRIP].replace(first[column][step % STRIP].get());
    }
}
