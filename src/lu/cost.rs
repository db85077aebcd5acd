//! The time that a plan is expected to take, in nanoseconds.

use tilekit_codelets::lu::STRIP;

use super::plan::{Method, Tiling};
use super::solve_plan::{SolveMethod, SolveTiling};
use super::{Params, Pivoting};
use crate::arrays::reals;
use crate::plan::{BARRIER_NANOS, Cost, Phase, wake_nanos};

/// The time of one vector multiply-add at the rate that Block sustains.
const VECTOR_NANOS: f64 = 0.18;
/// The time of copying one `f32` into strips or out.
const COPY_NANOS: f64 = 0.15;

/// The wall time of each kind of work in a factorization.
struct Times {
    copies: f64,
    panels: f64,
    updates: f64,
    waiting: f64,
}

impl Tiling {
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
        let [m, n, k, lanes] =
            reals([rows, columns, self.params.steps(), self.width.lanes(self.level)]);
        let copy_nanos = COPY_NANOS * self.width.words() as f64;
        let products = m * n * k - (m + n) * k * k / 2.0 + k * k * k / 3.0;
        let (pivoted, slots) = (f64::from(pivoting == Pivoting::Partial), self.slots as f64);
        let wake = wake_nanos(self.slots);
        let per_slot = |items: usize| {
            items.div_ceil(self.batch_tiles) as f64 * self.batch_tiles.div_ceil(self.slots) as f64
        };
        if self.method == Method::Lanes {
            let groups = per_slot(batch.div_ceil(self.width.lanes(self.level)));
            let swaps = pivoted * k * n * (m / 2.0).min(lanes);
            let each = 60.0 + 15.0 * k + 2.0 * VECTOR_NANOS * (products + 1.5 * swaps);
            let copies = groups * m * n * lanes * 2.0 * copy_nanos;
            // A last group that fills only some lanes is moved a line at a time.
            let ragged = if batch.is_multiple_of(lanes as usize) { 0.0 } else { 100.0 * m };
            return Times {
                copies: copies + ragged,
                panels: 200.0 + groups * each,
                updates: 0.0,
                waiting: wake,
            };
        }
        if self.method == Method::Small {
            let each = if m.max(n) <= 4.0 {
                25.0
            } else {
                40.0 + k * (10.0 + 8.0 * pivoted) + m * n * 4.0 / lanes
            };
            return Times {
                copies: 0.0,
                panels: per_slot(batch) * each,
                updates: 0.0,
                waiting: wake,
            };
        }
        if self.method == Method::Tall {
            let (items, sharing) =
                if self.shares_matrices() { (batch as f64, slots) } else { (per_slot(batch), 1.0) };
            let (rows, levels) = (m / sharing, n.log2() + 1.0);
            let barriers = if sharing > 1.0 { (n + 4.0) * 2.0 * BARRIER_NANOS } else { 0.0 };
            return Times {
                copies: items * rows * n * 2.0 * copy_nanos,
                panels: items
                    * n
                    * (300.0 + n * (4.0 + n / lanes) + rows * (2.0 + 0.7 * levels) / lanes),
                updates: items * rows * n * n / 2.0 * 1.2 * VECTOR_NANOS / lanes,
                waiting: wake + items * barriers,
            };
        }
        let cells = k * (m - k / 2.0);
        // Pivoting passes down a strip once for each step, which is slow once it outgrows the cache.
        let passes = 40.0 + 30.0 * pivoted * (m / 512.0).max(1.0).log2().min(4.0) / 2.0;
        let strips = 100.0 + k * (20.0 + 15.0 * pivoted) + cells * passes * VECTOR_NANOS / lanes;
        let within = (cells * self.block as f64 / 2.0).min(products);
        let (panels, updates) =
            (strips + within * VECTOR_NANOS / lanes, (products - within) * VECTOR_NANOS / lanes);
        let slowdown = if self.padded { 1.0 } else { 1.1 };
        let copies = m * n * 2.0 * copy_nanos * slowdown;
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
            if self.slots > 1 { self.updates() as f64 * m * n / 4.0 * copy_nanos } else { 0.0 };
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

impl SolveTiling {
    pub(super) fn phases(&self) -> [Phase; 1] {
        let (batch, lanes) = (self.params.batch, self.width.lanes(self.level));
        let [order, sides, words] =
            reals([self.params.order, self.tile_columns, self.width.words()]);
        let rounds = (self.batch_tiles * self.column_tiles).div_ceil(self.slots) as f64;
        let together = if self.method == SolveMethod::Lanes { lanes } else { 1 };
        let solves = rounds * batch.div_ceil(together).div_ceil(self.batch_tiles) as f64;
        let (square, vector_nanos) = (order * order, VECTOR_NANOS / lanes as f64);
        let (compute, copied, once) = match self.method {
            SolveMethod::Lanes => {
                let factoring = if self.is_fused { square * order } else { 0.0 };
                // A last group that fills only some lanes is moved a line at a time.
                let ragged = if batch.is_multiple_of(lanes) { 0.0 } else { 100.0 * order };
                let products = 3.0 * square * sides + factoring;
                (
                    50.0 + products * VECTOR_NANOS,
                    order * (order + 2.0 * sides) * lanes as f64 / 2.0,
                    200.0 + ragged,
                )
            }
            SolveMethod::Vectors { at_once } => {
                let passes = (sides / at_once as f64).ceil();
                let corners = order * (7.0 * passes + 3.0 * sides);
                (
                    40.0 * passes + corners + 1.15 * square * sides * vector_nanos,
                    order * (passes * order / 3.0 + 2.0 * sides),
                    0.0,
                )
            }
            SolveMethod::Blocked { block } => {
                let products = square * sides.max(STRIP as f64) * (1.0 + 4.0 / block as f64);
                (300.0 + products * vector_nanos, order * (order + 2.0 * sides), 0.0)
            }
        };
        let each = Cost::compute(compute) + Cost::exchange(copied * COPY_NANOS * words);
        [(each * solves + Cost::compute(once) + Cost::sync(wake_nanos(self.slots)))
            .named("substitution")]
    }
}

/// Upper estimates for pacing a monitor: an element in a copy of any layout, and a multiply-add.
pub(super) const ELEMENT_NANOS: f64 = 2.0;
pub(super) const PRODUCT_NANOS: f64 = 0.1;
