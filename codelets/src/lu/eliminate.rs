//! Unblocked elimination within one strip, and the steps of it that Core and Col share.
//!
//! Each sixteen rows are transposed in place for the while, so that vectors run down the columns.

use core::ops::Range;

use super::copy::crossed;
use super::strips::{Region, STRIP};
use crate::simd::prelude::*;

/// Added to a row number, this makes its bits an ordinary float, which has a fast reduction.
const ROW_BIAS: i32 = 1 << 29;

/// Sixteen rows of a strip.
#[repr(align(64))]
pub(super) struct Tile([f32; STRIP * STRIP]);

impl Tile {
    pub(super) const ZERO: Self = Self([0.0; STRIP * STRIP]);

    #[inline(always)]
    pub(super) fn as_mut_ptr(&mut self) -> *mut f32 {
        self.0.as_mut_ptr()
    }

    /// # Safety
    /// `rows` must be at most sixteen readable rows of one strip.
    #[inline(always)]
    pub(super) unsafe fn fill(&mut self, rows: Region) -> *mut f32 {
        let start = self.0.as_mut_ptr();
        // SAFETY: the caller vouches for the rows, and they fit.
        unsafe { start.copy_from_nonoverlapping(rows.line(0, 0), rows.rows() * rows.pitch(0)) };
        start
    }
}

/// Transposes `count` lines of `len` elements in place.
///
/// # Safety
/// `count · len` elements must be writable, and neither may be past sixteen.
pub(super) unsafe fn flip<I: Isa>(isa: I, tile: *mut f32, count: usize, len: usize) {
    // SAFETY: every access lies within the tile, or within the copy of it.
    outline!(isa, unsafe {
        if count * len < STRIP * STRIP {
            let mut copy = Tile::ZERO;
            tile.copy_to_nonoverlapping(copy.0.as_mut_ptr(), count * len);
            crossed(isa, (copy.0.as_ptr(), len), (tile, count), count, len);
            return;
        }
        for row in 0..STRIP / I::LANES {
            for column in 0..=row {
                let lower = tile.add((row * STRIP + column) * I::LANES);
                let upper = tile.add((column * STRIP + row) * I::LANES);
                let rising = squares::read_square(isa, lower, STRIP as isize);
                if column < row {
                    let falling = squares::read_square(isa, upper, STRIP as isize);
                    for line in 0..I::LANES {
                        isa.write(lower.add(line * STRIP), falling[line]);
                    }
                }
                for line in 0..I::LANES {
                    isa.write(upper.add(line * STRIP), rising[line]);
                }
            }
        }
    })
}

/// Divides the first of `columns` of a transposed tile by `pivot`, and subtracts its multiples
/// from the others. Rows outside `live` get zero multipliers. Returns the second column.
///
/// # Safety
/// Those columns, at least one, must be writable in `tile` and readable in the row `upper`.
#[inline(always)]
pub(super) unsafe fn apply_step<I: Isa, const VECTORS: usize>(
    isa: I,
    tile: *mut f32,
    columns: Range<usize>,
    pivot: I::Float,
    upper: *const f32,
    live: Option<[I::Mask; VECTORS]>,
) -> [I::Float; VECTORS] {
    let mut multipliers = [isa.zero(); VECTORS];
    // SAFETY: every access lies within the columns.
    unsafe {
        for vector in 0..VECTORS {
            let at = tile.add(columns.start * STRIP + vector * I::LANES);
            // Division, unlike a reciprocal, is right for subnormal pivots and exact for equal rows.
            multipliers[vector] = isa.read(at) / pivot;
            if let Some(live) = live {
                multipliers[vector] = live[vector].keep(multipliers[vector]);
            }
            isa.write(at, multipliers[vector]);
        }
        subtract_multiples(isa, tile, columns.start + 1..columns.end, multipliers, (upper, 1))
    }
}

/// Subtracts `multipliers` times the pivot row, given with its stride, from `columns` of a
/// transposed tile. Returns the first of them, or zeros.
///
/// # Safety
/// Those columns must be writable in `tile` and readable in the row.
#[inline(always)]
pub(super) unsafe fn subtract_multiples<I: Isa, const VECTORS: usize>(
    isa: I,
    tile: *mut f32,
    columns: Range<usize>,
    multipliers: [I::Float; VECTORS],
    (upper, stride): (*const f32, usize),
) -> [I::Float; VECTORS] {
    macro_rules! subtract {
        ($column:expr) => {
            // SAFETY: the caller vouches for the column.
            unsafe {
                let (factor, mut values) = (isa.splat(*upper.add($column * stride)), multipliers);
                for vector in 0..VECTORS {
                    let at = tile.add($column * STRIP + vector * I::LANES);
                    values[vector] = multipliers[vector].neg_mul_add(factor, isa.read(at));
                    isa.write(at, values[vector]);
                }
                values
            }
        };
    }
    let first = if columns.is_empty() { [isa.zero(); VECTORS] } else { subtract!(columns.start) };
    for column in columns.start + 1..columns.end {
        subtract!(column);
    }
    first
}

/// The first largest magnitude that each lane has seen, and its row. NaN is never the largest.
struct Search<I: Isa> {
    largest: I::Float,
    row: I::Int,
}

impl<I: Isa> Search<I> {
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

/// Factors one strip with pivoting, and returns the first step with a zero pivot. The pivots are
/// the chosen rows plus `offset`.
///
/// # Safety
/// `strip` must be one writable strip of more than sixteen rows.
pub(super) unsafe fn eliminate(
    level: Level,
    strip: Region,
    offset: usize,
    pivots: &mut [u32],
) -> Option<usize> {
    // SAFETY: the caller's promise.
    dispatch!(level, |isa| unsafe { any_width(isa, strip, offset, pivots) })
}

/// # Safety
/// As for [`eliminate`].
#[inline(always)]
unsafe fn any_width<I: Isa>(
    isa: I,
    strip: Region,
    offset: usize,
    pivots: &mut [u32],
) -> Option<usize> {
    // SAFETY: the caller's promise.
    with_vectors!(I, |VECTORS| unsafe { steps::<I, VECTORS>(isa, strip, offset, pivots) })
}

/// # Safety
/// As for [`eliminate`], and `VECTORS` vectors must make one row of a strip.
#[inline(always)]
unsafe fn steps<I: Isa, const VECTORS: usize>(
    isa: I,
    strip: Region,
    offset: usize,
    pivots: &mut [u32],
) -> Option<usize> {
    let (rows, width, pitch) = (strip.rows(), strip.columns(), strip.pitch(0));
    let (whole, count) = (rows / STRIP, rows.div_ceil(STRIP));
    let (start, rest) = (strip.line(0, 0), strip.slice_rows(whole * STRIP..rows));
    // Finished rows collect in `done`; their places in the first tile are dead from then on.
    let (mut tail, mut done) = (Tile::ZERO, Tile::ZERO);
    let (done, mut zero) = (done.as_mut_ptr(), None);
    // SAFETY: a tile is sixteen whole rows of the strip, or the copy of the remaining ones. Steps
    // lie below its width, and a chosen row is used only if it lies within the strip.
    unsafe {
        let tail = tail.fill(rest);
        let tile =
            |index: usize| if index < whole { start.add(index * STRIP * pitch) } else { tail };
        let mut search = Search::new(isa, 0);
        for index in 0..count {
            flip(isa, tile(index), STRIP, pitch);
            for vector in 0..VECTORS {
                let at = vector * I::LANES;
                search.see(isa, isa.read(tile(index).add(at)), index * STRIP + at);
            }
        }
        for step in 0..width {
            let row = Some(search.finish(isa)).filter(|&row| row < rows).unwrap_or(step);
            pivots[step] = (offset + row) as u32;
            let (chosen, diagonal) = (tile(row / STRIP).add(row % STRIP), start.add(step));
            let (mut pivot, upper) = (*chosen.add(step * STRIP), done.add(step * pitch));
            if pivot == 0.0 {
                zero = zero.or(Some(step));
                pivot = 1.0;
            }
            if pitch == STRIP {
                move_rows(chosen, diagonal, upper, STRIP);
            } else {
                move_rows(chosen, diagonal, upper, pitch);
            }
            let mut live = [isa.first_lanes(0); VECTORS];
            for vector in 0..VECTORS {
                let rows = isa.lane_numbers() + isa.splat_int((vector * I::LANES) as i32);
                live[vector] = rows.gt(isa.splat_int(step as i32));
            }
            let pivot = isa.splat(pivot);
            search = Search::new(isa, step + 1);
            let next = apply_step(isa, start, step..width, pivot, upper, Some(live));
            for vector in 0..VECTORS {
                search.see(isa, live[vector].keep(next[vector]), vector * I::LANES);
            }
            for index in 1..count {
                let next =
                    apply_step::<I, VECTORS>(isa, tile(index), step..width, pivot, upper, None);
                for vector in 0..VECTORS {
                    search.see(isa, next[vector], index * STRIP + vector * I::LANES);
                }
            }
        }
        for index in usize::from(width == STRIP)..count {
            flip(isa, tile(index), pitch, STRIP);
        }
        rest.line(0, 0).copy_from_nonoverlapping(tail, rest.rows() * pitch);
        start.copy_from_nonoverlapping(done, width * pitch);
    }
    zero
}

/// Moves the chosen row of a transposed tile out to `upper`, and the diagonal row into its place.
///
/// # Safety
/// All three rows must have `len` elements.
#[inline(always)]
unsafe fn move_rows(chosen: *mut f32, diagonal: *const f32, upper: *mut f32, len: usize) {
    for column in 0..len {
        // SAFETY: the column lies within the rows.
        unsafe {
            *upper.add(column) = chosen.add(column * STRIP).replace(*diagonal.add(column * STRIP));
        }
    }
}
