//! The vertex that factors a diagonal block without pivoting.

use core::mem::MaybeUninit;

use super::copy::crossed;
use super::eliminate::{Tile, subtract_multiples};
use super::strips::{Region, STRIP, StripsMut};
use crate::simd::prelude::*;
use crate::{ArgumentError, Worker};

/// Factors a block of up to [`STRIP`] rows and columns in place, without pivoting.
///
/// Each step needs the one before, so worker 0 does it all.
#[derive(Debug)]
pub struct Core<'a>(StripsMut<'a>);

impl<'a> Core<'a> {
    /// Checks the block.
    ///
    /// # Errors
    /// If the block is too large.
    #[inline]
    pub fn new(core: StripsMut<'a>) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("core", core.0.rows().max(core.0.columns()), STRIP)?;
        Ok(Self(core))
    }

    /// Does one worker's share. It stops at a zero pivot, and returns that step.
    pub fn run(&mut self, level: Level, worker: Worker) -> Option<usize> {
        if worker.index() > 0 || self.0.0.is_empty() {
            return None;
        }
        // SAFETY: the vertex borrows one strip exclusively.
        unsafe { factor_tile(level, self.0.0, None) }
    }
}

/// Factors one tile, and returns the first step with a zero pivot. Given `pivots`, it fills them
/// with the chosen rows plus the offset beside them; otherwise it stops at a zero pivot.
///
/// # Safety
/// `block` must be from one to sixteen writable rows of one strip.
pub(super) unsafe fn factor_tile(
    level: Level,
    block: Region,
    pivots: Option<(usize, &mut [u32])>,
) -> Option<usize> {
    // SAFETY: the caller's promise.
    dispatch!(level, |isa| unsafe { any_width(isa, block, pivots) })
}

/// # Safety
/// As for [`factor_tile`].
#[inline(always)]
unsafe fn any_width<I: Isa>(
    isa: I,
    block: Region,
    pivots: Option<(usize, &mut [u32])>,
) -> Option<usize> {
    // SAFETY: the caller's promise.
    with_vectors!(I, |VECTORS| unsafe { steps::<I, VECTORS>(isa, block, pivots) })
}

/// Each row keeps its lane until the end, since one step's latency is all that counts here.
///
/// # Safety
/// As for [`factor_tile`], and `VECTORS` vectors must make one row of a strip.
#[inline(always)]
unsafe fn steps<I: Isa, const VECTORS: usize>(
    isa: I,
    block: Region,
    mut pivots: Option<(usize, &mut [u32])>,
) -> Option<usize> {
    let (rows, width, pitch) = (block.rows(), block.columns(), block.pitch(0));
    let mut tiles = MaybeUninit::<[Tile; 2]>::uninit();
    let tile = tiles.as_mut_ptr().cast::<f32>();
    let (finished, mut order, mut zero) =
        (tile.wrapping_add(STRIP * STRIP), Order::UNCHANGED, None);
    // SAFETY: every lane lies below sixteen, and every column below the width. Each tile is
    // written whole before it is read.
    unsafe {
        if rows * pitch == STRIP * STRIP {
            cross_whole(isa, block.line(0, 0), tile);
        } else {
            tile.write_bytes(0, STRIP * STRIP);
            crossed(isa, (block.line(0, 0).cast_const(), pitch), (tile, STRIP), rows, pitch);
        }
        let (mut live, mut column) = ([isa.first_lanes(0); VECTORS], [isa.zero(); VECTORS]);
        for vector in 0..VECTORS {
            live[vector] = isa.first_lanes(rows.saturating_sub(vector * I::LANES));
            column[vector] = isa.read(tile.add(vector * I::LANES));
        }
        for step in 0..rows.min(width) {
            let mut lane = step;
            if let Some((offset, pivots)) = &mut pivots {
                let largest = largest_lanes(isa, column, live);
                let bit = largest.trailing_zeros() as usize;
                lane = (bit / STRIP * I::LANES + bit % STRIP) % STRIP;
                if largest & largest.wrapping_sub(1) != 0 {
                    // A tie goes to the first row, as in LAPACK.
                    let ties = |&lane: &usize| {
                        largest >> (lane / I::LANES * STRIP + lane % I::LANES) & 1 == 1
                    };
                    lane = (step..rows).map(|row| order.lane(row)).find(ties).unwrap_or(lane);
                }
                pivots[step] = (*offset + order.raise(lane, step)) as u32;
            }
            let mut pivot = isa.splat(*tile.add(step * STRIP + lane));
            if pivot.first() == 0.0 {
                zero = zero.or(Some(step));
                if pivots.is_none() {
                    break;
                }
                pivot = isa.splat(1.0);
            }
            for vector in 0..VECTORS {
                let lanes = isa.lane_numbers() + isa.splat_int((vector * I::LANES) as i32);
                live[vector] = live[vector] & lanes.eq(isa.splat_int(lane as i32)).not();
                let divided = column[vector] / live[vector].select(pivot, isa.splat(1.0));
                isa.write(tile.add(step * STRIP + vector * I::LANES), divided);
                column[vector] = live[vector].keep(divided);
            }
            column =
                subtract_multiples(isa, tile, step + 1..width, column, (tile.add(lane), STRIP));
        }
        cross_whole(isa, tile, finished);
        for row in 0..rows {
            let (from, to) = (finished.add(order.lane(row) * STRIP), block.line(0, row));
            if pitch == STRIP {
                from.copy_to_nonoverlapping(to, STRIP);
            } else {
                from.copy_to_nonoverlapping(to, pitch);
            }
        }
    }
    zero
}

/// One bit for each live lane that holds the largest magnitude. NaN counts as zero.
///
/// Each vector gets sixteen bits: without the gaps, the compiler merges the masks with slow shuffles.
#[inline(always)]
fn largest_lanes<I: Isa, const VECTORS: usize>(
    isa: I,
    mut column: [I::Float; VECTORS],
    live: [I::Mask; VECTORS],
) -> u64 {
    let (mut largest, mut lanes) = (isa.zero(), 0);
    for vector in 0..VECTORS {
        column[vector] = live[vector].keep(column[vector].abs()).max(isa.zero());
        largest = if vector == 0 { column[vector] } else { largest.max(column[vector]) };
    }
    let largest = isa.splat(largest.reduce_max());
    for vector in 0..VECTORS {
        lanes |= u64::from((column[vector].eq(largest) & live[vector]).bits()) << (vector * STRIP);
    }
    lanes
}

/// Transposes a whole tile into another.
///
/// # Safety
/// The first must be readable and the second writable.
#[inline(always)]
unsafe fn cross_whole<I: Isa>(isa: I, from: *const f32, to: *mut f32) {
    for row in 0..STRIP / I::LANES {
        for column in 0..STRIP / I::LANES {
            // SAFETY: both squares lie within their tiles.
            unsafe {
                let square = squares::read_square(
                    isa,
                    from.add((row * STRIP + column) * I::LANES),
                    STRIP as isize,
                );
                for line in 0..I::LANES {
                    isa.write(
                        to.add((column * STRIP + row) * I::LANES + line * STRIP),
                        square[line],
                    );
                }
            }
        }
    }
}

/// The lane of each row and the row of each lane, four bits apiece. In memory, their late
/// addresses would hold up the loads of the next step.
struct Order {
    lanes: u64,
    rows: u64,
}

impl Order {
    const UNCHANGED: Self = Self { lanes: 0xFEDC_BA98_7654_3210, rows: 0xFEDC_BA98_7654_3210 };

    #[inline(always)]
    fn lane(&self, row: usize) -> usize {
        (self.lanes >> (4 * row)) as usize % STRIP
    }

    /// Swaps the row in `lane` with row `step`, and returns where it was.
    #[inline(always)]
    fn raise(&mut self, lane: usize, step: usize) -> usize {
        let (row, displaced) = ((self.rows >> (4 * lane)) as usize % STRIP, self.lane(step));
        let (lane_change, row_change) = ((lane ^ displaced) as u64, (row ^ step) as u64);
        self.lanes ^= lane_change << (4 * step) | lane_change << (4 * row);
        self.rows ^= row_change << (4 * lane) | row_change << (4 * displaced);
        row
    }
}
