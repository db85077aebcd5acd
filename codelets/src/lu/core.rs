//! The vertex that factors a diagonal block without pivoting.

use super::copy::transpose;
use super::square::{Square, Swaps, cross, subtract_multiple};
use super::strips::{STRIP, StripsMut};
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
        ArgumentError::check_limit("core", core.rows().max(core.columns()), STRIP)?;
        Ok(Self(core))
    }

    /// Does one worker's share. It stops at a zero pivot, and returns that step.
    pub fn run(&mut self, level: Level, worker: Worker) -> Option<usize> {
        if worker.index() > 0 || self.0.is_empty() {
            return None;
        }
        factor_square(level, self.0.reborrow(), None)
    }
}

/// Factors from one to sixteen rows of one strip, and returns the first step with a zero pivot.
/// Without `swaps` it does not pivot, and stops there.
pub(super) fn factor_square(level: Level, block: StripsMut, swaps: Option<Swaps>) -> Option<usize> {
    dispatch!(level, |isa| any_width(isa, block, swaps))
}

#[inline(always)]
fn any_width<I: Isa>(isa: I, block: StripsMut, swaps: Option<Swaps>) -> Option<usize> {
    with_vectors!(I, |VECTORS| steps::<I, VECTORS>(isa, block, swaps))
}

/// Each row keeps its lane until the end, since one step's latency is all that counts here.
/// `VECTORS` vectors make one row of a strip.
#[inline(always)]
fn steps<I: Isa, const VECTORS: usize>(
    isa: I,
    mut block: StripsMut,
    mut swaps: Option<Swaps>,
) -> Option<usize> {
    let ([rows, width], pitch) = (block.shape(), block.pitch(0));
    assert!(rows <= STRIP && width <= STRIP);
    let (block, mut order, mut zero) = (block.strip_mut(0), Order::UNCHANGED, None);
    let columns = &mut { Square::ZERO }.0;
    match block.as_chunks().0.first_chunk() {
        Some(whole) => cross(isa, whole, columns),
        None => transpose(isa, block, [rows, pitch], pitch, columns.as_flattened_mut(), STRIP),
    }
    let (mut live, mut column) = ([isa.first_lanes(0); VECTORS], [isa.zero(); VECTORS]);
    for vector in 0..VECTORS {
        live[vector] = isa.first_lanes(rows.saturating_sub(vector * I::LANES));
        column[vector] = isa.load(&columns[0][vector * I::LANES..]);
    }
    for step in 0..rows.min(width) {
        let mut lane = step;
        if let Some(Swaps { first, pivots }) = &mut swaps {
            let largest = largest_lanes(isa, column, live);
            let bit = largest.trailing_zeros() as usize;
            lane = (bit / STRIP * I::LANES + bit % STRIP) % STRIP;
            if largest & largest.wrapping_sub(1) != 0 {
                // A tie goes to the first row, as in LAPACK.
                let ties =
                    |&lane: &usize| largest >> (lane / I::LANES * STRIP + lane % I::LANES) & 1 == 1;
                lane = (step..rows).map(|row| order.lane(row)).find(ties).unwrap_or(lane);
            }
            pivots[step] = (*first + order.raise(lane, step)) as u32;
        }
        let mut pivot = isa.splat(columns[step][lane]);
        if pivot.first() == 0.0 {
            zero = zero.or(Some(step));
            if swaps.is_none() {
                break;
            }
            pivot = isa.splat(1.0);
        }
        let mut multipliers = column;
        for vector in 0..VECTORS {
            let lanes = isa.lane_numbers() + isa.splat_int((vector * I::LANES) as i32);
            live[vector] = live[vector] & lanes.eq(isa.splat_int(lane as i32)).not();
            let divided = column[vector] / live[vector].select(pivot, isa.splat(1.0));
            isa.store(&mut columns[step][vector * I::LANES..], divided);
            multipliers[vector] = live[vector].keep(divided);
        }
        if let [next, later @ ..] = &mut columns[step + 1..width] {
            let factor = next[lane];
            column = subtract_multiple(isa, next, multipliers, factor);
            for later in later {
                let factor = later[lane];
                subtract_multiple(isa, later, multipliers, factor);
            }
        }
    }
    let finished = &mut { Square::ZERO }.0;
    cross(isa, columns, finished);
    for row in 0..rows {
        let from = &finished[order.lane(row)];
        if pitch == STRIP {
            block[row * STRIP..][..STRIP].copy_from_slice(from);
        } else {
            block[row * pitch..][..pitch].copy_from_slice(&from[..pitch]);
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
