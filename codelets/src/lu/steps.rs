//! Elimination on at most sixteen rows, where one step's latency is all that counts.

use super::prelude::*;
use super::square::{Line, Swaps, subtract_multiple};

/// Factors `columns`, each of `rows` rows in its first `VECTORS` vectors. Each row keeps its lane, so
/// it returns their order, and the first step with a zero pivot. Without `swaps` it does not pivot,
/// and stops there.
#[inline(always)]
pub(super) fn take_steps<I: Simd, const LEN: usize, const VECTORS: usize>(
    isa: I,
    columns: &mut [Line<I::Real, LEN>],
    rows: usize,
    mut swaps: Option<Swaps>,
) -> (Order, Option<usize>) {
    let (mut order, mut zero, gap) = (Order::UNCHANGED, None, bits_per_vector::<VECTORS>());
    let (mut live, mut column) = ([isa.first_lanes(0); VECTORS], [isa.zero(); VECTORS]);
    for vector in 0..VECTORS {
        live[vector] = isa.first_lanes(rows.saturating_sub(vector * I::LANES));
        column[vector] = isa.load(&columns[0][vector * I::LANES..]);
    }
    for step in 0..rows.min(columns.len()) {
        let mut lane = order.lane(step) % LEN;
        if let Some(Swaps { first, pivots }) = swaps.as_mut().filter(|_| step + 1 == rows) {
            // The last row has no rival and none below it.
            pivots[step] = (*first + step) as u32;
            zero = zero.or((columns[step][lane] == Scalar::ZERO).then_some(step));
            break;
        }
        if let Some(Swaps { first, pivots }) = &mut swaps {
            let largest = largest_lanes(isa, column, live);
            let bit = largest.trailing_zeros() as usize;
            lane = (bit / gap * I::LANES + bit % gap) % LEN;
            if largest & largest.wrapping_sub(1) != 0 {
                // A tie goes to the first row, as in LAPACK.
                let ties =
                    |&lane: &usize| largest >> (lane / I::LANES * gap + lane % I::LANES) & 1 == 1;
                lane = (step..rows).map(|row| order.lane(row)).find(ties).unwrap_or(lane) % LEN;
            }
            pivots[step] = (*first + order.raise(lane, step)) as u32;
        }
        let mut pivot = isa.splat(columns[step][lane]);
        if pivot.first() == Scalar::ZERO {
            zero = zero.or(Some(step));
            if swaps.is_none() {
                break;
            }
            pivot = isa.splat(Scalar::ONE);
        }
        let mut multipliers = column;
        for vector in 0..VECTORS {
            let lanes = isa.lane_numbers() + isa.splat_int((vector * I::LANES) as i32);
            live[vector] = live[vector] & lanes.eq(isa.splat_int(lane as i32)).not();
            let divided = column[vector] / live[vector].select(pivot, isa.splat(Scalar::ONE));
            isa.store(&mut columns[step][vector * I::LANES..], divided);
            multipliers[vector] = live[vector].keep(divided);
        }
        if let [next, later @ ..] = &mut columns[step + 1..] {
            let factor = next[lane];
            column = subtract_multiple(isa, next, multipliers, factor);
            for later in later {
                let factor = later[lane];
                subtract_multiple(isa, later, multipliers, factor);
            }
        }
    }
    (order, zero)
}

/// Without gaps between the vectors' bits, the compiler merges their masks with slow shuffles.
const fn bits_per_vector<const VECTORS: usize>() -> usize {
    if VECTORS <= 4 { 16 } else { 8 }
}

/// One bit for each live lane that holds the largest magnitude. NaN counts as zero.
#[inline(always)]
fn largest_lanes<I: Simd, const VECTORS: usize>(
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
        lanes |= u64::from((column[vector].eq(largest) & live[vector]).bits())
            << (vector * bits_per_vector::<VECTORS>());
    }
    lanes
}

/// The lane of each row and the row of each lane, four bits apiece. In memory, their late
/// addresses would hold up the loads of the next step.
pub(super) struct Order {
    lanes: u64,
    rows: u64,
}

impl Order {
    const UNCHANGED: Self = Self { lanes: 0xFEDC_BA98_7654_3210, rows: 0xFEDC_BA98_7654_3210 };

    #[inline(always)]
    pub(super) fn lane(&self, row: usize) -> usize {
        (self.lanes >> (4 * row)) as usize % 16
    }

    /// Swaps the row in `lane` with row `step`, and returns where it was.
    #[inline(always)]
    fn raise(&mut self, lane: usize, step: usize) -> usize {
        let (row, displaced) = ((self.rows >> (4 * lane)) as usize % 16, self.lane(step));
        let (lane_change, row_change) = ((lane ^ displaced) as u64, (row ^ step) as u64);
        self.lanes ^= lane_change << (4 * step) | lane_change << (4 * row);
        self.rows ^= row_change << (4 * lane) | row_change << (4 * displaced);
        row
    }
}
