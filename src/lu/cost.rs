//! The time that a plan is expected to take, in nanoseconds.

use tilekit_codelets::lu::STRIP;

use super::plan::Method;
use super::{Params, Pivoting, Plan, SolvePlan};
use crate::arrays::reals;
use crate::estimate::{BARRIER_NANOS, WAKE_NANOS};

/// The time of one vector multiply-add at the rate that Block sustains.
const VECTOR_NANOS: f64 = 0.18;
/// The time of copying one element into strips or out.
const COPY_NANOS: f64 = 0.15;

impl Plan {
    /// The wall time of the panels, the updates, the copies and the waiting.
    pub(super) fn nanos(&self) -> [f64; 4] {
        let Params { batch, rows, columns, pivoting, .. } = self.params;
        let [m, n, k, lanes] = reals([rows, columns, self.params.steps(), self.level.lanes()]);
        let products = m * n * k - (m + n) * k * k / 2.0 + k * k * k / 3.0;
        let (pivoted, slots) = (f64::from(pivoting == Pivoting::Partial), self.slots as f64);
        let wake = if self.slots > 1 { WAKE_NANOS } else { 0.0 };
        let per_slot = |items: usize| {
            items.div_ceil(self.batch_tiles) as f64 * self.batch_tiles.div_ceil(self.slots) as f64
        };
        if self.method == Method::Lanes {
            let groups = per_slot(batch.div_ceil(self.level.lanes()));
            let swaps = pivoted * k * n * (m / 2.0).min(lanes);
            let each = 60.0 + 15.0 * k + 2.0 * VECTOR_NANOS * (products + 1.5 * swaps);
            return [groups * each, 0.0, groups * m * n * lanes * 2.0 * COPY_NANOS, wake];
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
            return [panels * items, updates * items, copies * items, wake];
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
        [panels * batch, updates * batch, (copies / slots + moved) * batch, wake + barriers * batch]
    }
}

impl SolvePlan {
    /// The wall time of the arithmetic, the copies and the waiting.
    pub(super) fn nanos(&self) -> [f64; 3] {
        let [order, width] = reals(self.layouts[0].shape());
        let rounds = (self.batch_tiles * self.column_tiles).div_ceil(self.slots) as f64;
        let solves = rounds * self.params.batch.div_ceil(self.batch_tiles) as f64;
        let wake = if self.slots > 1 { WAKE_NANOS } else { 0.0 };
        let Some(block) = self.block else {
            return [
                solves * width * order * 20.0,
                solves * width * order * order * COPY_NANOS,
                wake,
            ];
        };
        let shallow = 1.0 + 4.0 / block as f64;
        let products =
            order * order * width.max(STRIP as f64) * shallow / self.level.lanes() as f64;
        [
            solves * (300.0 + products * VECTOR_NANOS),
            solves * order * (order + 2.0 * width) * COPY_NANOS,
            wake,
        ]
    }
}
