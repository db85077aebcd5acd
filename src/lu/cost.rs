//! The time that a plan is expected to take, in nanoseconds.

use tilekit_codelets::lu::STRIP;

use super::plan::Method;
use super::{Params, Pivoting, Plan, SolvePlan};
use crate::arrays::reals;
use crate::plan::{BARRIER_NANOS, Cost, Phase, wake_nanos};

/// The time of one vector multiply-add at the rate that Block sustains.
const VECTOR_NANOS: f64 = 0.18;
/// The time of copying one element into strips or out.
const COPY_NANOS: f64 = 0.15;

/// The wall time of each kind of work in a factorization.
struct Times {
    copies: f64,
    panels: f64,
    updates: f64,
    waiting: f64,
}

impl Plan {
    pub(super) fn phases(&self) -> [Phase; 3] {
        let Times { copies, panels, updates, waiting } = self.times();
        [
            Cost::exchange(copies).named("copies"),
            Cost::compute(panels).named("panels"),
            (Cost::compute(updates) + Cost::sync(waiting)).named("updates"),
        ]
    }

    fn times(&self) -> Times {
        let Params { batch, rows, columns, pivoting, .. } = self.params;
        let [m, n, k, lanes] = reals([rows, columns, self.params.steps(), self.level.lanes()]);
        let products = m * n * k - (m + n) * k * k / 2.0 + k * k * k / 3.0;
        let (pivoted, slots) = (f64::from(pivoting == Pivoting::Partial), self.slots as f64);
        let wake = wake_nanos(self.slots);
        let per_slot = |items: usize| {
            items.div_ceil(self.batch_tiles) as f64 * self.batch_tiles.div_ceil(self.slots) as f64
        };
        if self.method == Method::Lanes {
            let groups = per_slot(batch.div_ceil(self.level.lanes()));
            let swaps = pivoted * k * n * (m / 2.0).min(lanes);
            let each = 60.0 + 15.0 * k + 2.0 * VECTOR_NANOS * (products + 1.5 * swaps);
            let copies = groups * m * n * lanes * 2.0 * COPY_NANOS;
            return Times { copies, panels: groups * each, updates: 0.0, waiting: wake };
        }
        let cells = k * (m - k / 2.0);
        let strips = 100.0 + k * (20.0 + 15.0 * pivoted) + cells * 40.0 * VECTOR_NANOS / lanes;
        let within = (cells * self.block as f64 / 2.0).min(products);
        let (panels, updates) =
            (strips + within * VECTOR_NANOS / lanes, (products - within) * VECTOR_NANOS / lanes);
        let slowdown = if self.padded { 1.0 } else { 1.1 };
        let copies = m * n * 2.0 * COPY_NANOS * slowdown;
        if !self.shares_matrices() {
            let items = per_slot(batch);
            return Times {
                copies: copies * items,
                panels: panels * items,
                updates: updates * items,
                waiting: wake,
            };
        }
        // The panels run one after another; the other threads' updates hide behind them.
        let updates = ((panels + updates) / slots - panels).max(updates / slots / slots);
        let barriers =
            if self.slots > 1 { (self.updates() + 4) as f64 * BARRIER_NANOS } else { 0.0 };
        // Threads claim tiles in no fixed order, so trailing columns move between their caches.
        let moved =
            if self.slots > 1 { self.updates() as f64 * m * n / 4.0 * COPY_NANOS } else { 0.0 };
        // Until the others wake, one thread works alone with the narrow panels meant for several.
        let (batch, wake) = (batch as f64, 2.0 * wake);
        Times {
            copies: (copies / slots + moved) * batch,
            panels: panels * batch,
            updates: updates * batch,
            waiting: wake + barriers * batch,
        }
    }
}

impl SolvePlan {
    pub(super) fn phases(&self) -> [Phase; 1] {
        let [order, width] = reals(self.sides.shape());
        let rounds = (self.batch_tiles * self.column_tiles).div_ceil(self.slots) as f64;
        let solves = rounds * self.params.batch.div_ceil(self.batch_tiles) as f64;
        let (compute, copied) = match self.block {
            None => (width * order * 20.0, width * order * order),
            Some(block) => {
                let shallow = 1.0 + 4.0 / block as f64;
                let products =
                    order * order * width.max(STRIP as f64) * shallow / self.level.lanes() as f64;
                (300.0 + products * VECTOR_NANOS, order * (order + 2.0 * width))
            }
        };
        let each = Cost::compute(compute) + Cost::exchange(copied * COPY_NANOS);
        [(each * solves + Cost::sync(wake_nanos(self.slots))).named("substitution")]
    }
}

/// Upper estimates for pacing a monitor: an element in a copy of any layout, and a multiply-add.
pub(super) const ELEMENT_NANOS: f64 = 2.0;
pub(super) const PRODUCT_NANOS: f64 = 0.1;
