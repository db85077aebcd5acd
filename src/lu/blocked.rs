//! The tiles of a matrix with several panels.
//!
//! Tile 0 of each update looks ahead: it updates the next panel and factors it, while the other
//! tiles update the remaining columns. It is claimed first, so the other threads absorb the rest.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{Pack, Panel, STRIP, Strips, StripsMut, SwapRows, Unpack, Update};

use super::factors::{measure_growth, split_rows, steps_taken};
use super::outputs::SharedOutputs;
use super::program::Step;
use super::{Pivoting, Plan, Status};
use crate::error::CHECKED;
use crate::schedule::Shared;
use crate::sizes::part;

/// What the tiles have found in the current matrix. The order of their reports does not matter.
#[derive(Default)]
struct Findings {
    zero_pivot: Option<usize>,
    /// The bits of the largest magnitudes, which put NaN last.
    input: u32,
    factors: u32,
}

pub(super) struct Blocked<'a, 'o> {
    plan: &'a Plan,
    shared: &'a SharedOutputs<'o>,
    copy: Shared<'a, f32, 1>,
    findings: Mutex<Findings>,
}

impl<'a, 'o> Blocked<'a, 'o> {
    pub(super) fn new(plan: &'a Plan, shared: &'a SharedOutputs<'o>, copy: &'a mut [f32]) -> Self {
        Self { plan, shared, copy: Shared::new(copy), findings: Mutex::default() }
    }

    /// Runs every tile of every matrix on this thread.
    pub(super) fn run_all(&self) {
        for item in 0..self.shared.factors.shape()[0] {
            for &(step, tiles, count) in &self.plan.sets() {
                for iteration in item * count..(item + 1) * count {
                    (0..tiles).for_each(|tile| self.run(step, iteration, tile));
                }
            }
        }
    }

    pub(super) fn run(&self, step: Step, iteration: usize, tile: usize) {
        let (params, updates) = (&self.plan.params, self.plan.updates());
        let share = |len| part(&(0..len), tile, self.plan.column_tiles + 1, STRIP);
        match step {
            Step::Start => self.start(iteration, tile),
            Step::Update => self.update(iteration / updates, iteration % updates, tile),
            Step::Finish => self.finish(iteration, share(params.columns)),
            Step::Report => self.report(iteration),
            Step::Split => self.split(iteration, share(params.rows)),
            Step::Matrices(_) => unreachable!("whole matrices are not shared"),
        }
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().expect("no task panics while it reports")
    }

    /// The part of `0..end` that lies in a panel.
    fn within(&self, panel: usize, end: usize) -> Range<usize> {
        (panel * self.plan.block).min(end)..((panel + 1) * self.plan.block).min(end)
    }

    /// Tile 0 has the panel's columns, and the others share those on its right.
    fn columns(&self, panel: usize, tile: usize) -> Range<usize> {
        let columns = self.plan.params.columns;
        let own = self.within(panel, columns);
        let Some(index) = tile.checked_sub(1) else { return own };
        // Tiles keep their first width as the columns dwindle, but each thread still gets a few.
        let (rest, most) = (columns - own.end, self.plan.column_tiles);
        let least = if self.plan.slots > 1 { 4 * self.plan.slots } else { 1 };
        let tiles = rest.div_ceil(columns.div_ceil(most)).max(least).min(most);
        // The late shares are the longer ones, so they go first.
        if index < tiles {
            part(&(own.end..columns), tiles - 1 - index, tiles, STRIP)
        } else {
            0..0
        }
    }

    fn with_strips(&self, columns: Range<usize>, work: impl FnOnce(StripsMut)) {
        if !columns.is_empty() {
            let (memory, layout) = self.plan.layout.columns(columns);
            work(StripsMut::new(self.copy.write([memory]).slice(), layout).expect(CHECKED));
        }
    }

    fn pivot_range(&self, item: usize, steps: Range<usize>) -> Range<usize> {
        let first = item * self.plan.params.steps();
        first + steps.start..first + steps.end
    }

    /// The step at which a factorization without pivoting has stopped.
    fn stop(&self) -> Option<usize> {
        self.findings().zero_pivot.filter(|_| self.plan.params.pivoting == Pivoting::None)
    }

    fn start(&self, item: usize, tile: usize) {
        let columns = self.columns(0, tile);
        self.with_strips(columns.clone(), |mut strips| {
            let region = [item..item + 1, 0..self.plan.params.rows, columns];
            let factors = self.shared.factors.read(region.clone());
            let matrix =
                self.shared.input.map_or(factors.view().into(), |input| input.region(region));
            let pack = Pack::new(matrix.index_axis(0, 0), strips.reborrow());
            let largest = pack.expect(CHECKED).run(self.plan.level, Worker::WHOLE);
            raise(&mut self.findings().input, largest);
            if tile == 0 {
                self.factor_panel(item, 0, strips);
            }
        });
    }

    fn factor_panel(&self, item: usize, panel: usize, strips: StripsMut) {
        let steps = self.within(panel, self.plan.params.steps());
        let mut pivots = self.shared.pivots.write_along(0, self.pivot_range(item, steps.clone()));
        let vertex = Panel::new(strips, steps.start, pivots.slice(), self.plan.params.pivoting);
        if let Some(step) = vertex.expect(CHECKED).run(self.plan.level, Worker::WHOLE) {
            self.findings().zero_pivot.get_or_insert(steps.start + step);
        }
    }

    fn update(&self, item: usize, panel: usize, tile: usize) {
        self.with_strips(self.columns(panel + 1, tile), |mut strips| {
            // A stop that this set finds lies past the panel, so every tile applies the same steps.
            let (stop, all) = (self.stop(), self.plan.params.steps());
            let steps = self.within(panel, stop.unwrap_or(all));
            let (memory, layout) =
                self.plan.layout.columns(self.within(panel, self.plan.params.columns));
            let (factored, pivots) = (
                self.copy.read([memory]),
                self.shared.pivots.read_along(0, self.pivot_range(item, steps.clone())),
            );
            let factored = Strips::new(factored.slice(), layout).expect(CHECKED);
            let vertex = Update::new(factored, steps.start, pivots.slice(), strips.reborrow());
            vertex.expect(CHECKED).run(self.plan.level, Worker::WHOLE);
            if tile == 0 && stop.is_none() && steps.end < all {
                self.factor_panel(item, panel + 1, strips);
            }
        });
    }

    fn finish(&self, item: usize, columns: Range<usize>) {
        let (params, block) = (&self.plan.params, self.plan.block);
        for panel in columns.start / block..columns.end.div_ceil(block) {
            let own = self.within(panel, columns.end);
            let columns = own.start.max(columns.start)..own.end;
            self.with_strips(columns.clone(), |mut strips| {
                if params.pivoting == Pivoting::Partial {
                    let later = self.within(panel, params.steps()).end..params.steps();
                    let pivots =
                        self.shared.pivots.read_along(0, self.pivot_range(item, later.clone()));
                    let vertex = SwapRows::new(strips.reborrow(), later.start, pivots.slice());
                    vertex.expect(CHECKED).run(self.plan.level, Worker::WHOLE);
                }
                let mut factors =
                    self.shared.factors.write([item..item + 1, 0..params.rows, columns]);
                let unpack = Unpack::new(strips.as_strips(), factors.view().index_axis(0, 0));
                let largest = unpack.expect(CHECKED).run(self.plan.level, Worker::WHOLE);
                raise(&mut self.findings().factors, largest);
            });
        }
    }

    fn report(&self, item: usize) {
        let params = &self.plan.params;
        if let Some(stop) = self.stop() {
            let mut pivots =
                self.shared.pivots.write_along(0, self.pivot_range(item, stop..params.steps()));
            (stop as u32..).zip(pivots.slice()).for_each(|(row, pivot)| *pivot = row);
        }
        let Findings { zero_pivot, input, factors } = std::mem::take(&mut *self.findings());
        let mut status = Status::new(
            zero_pivot,
            params.pivoting,
            f32::from_bits(input),
            f32::from_bits(factors),
        );
        if params.growth {
            let factors = self.shared.factors.read_along(0, item..item + 1);
            measure_growth(self.plan.level, factors.view().index_axis(0, 0), &mut status);
        }
        self.shared.statuses.write_along(0, item..item + 1).slice()[0] = status;
    }

    fn split(&self, item: usize, rows: Range<usize>) {
        let Some(lower) = &self.shared.lower else { return };
        let params = &self.plan.params;
        let steps = steps_taken(
            &self.shared.statuses.read_along(0, item..item + 1).slice()[0],
            params.steps(),
        );
        let mut upper =
            self.shared.factors.write([item..item + 1, rows.clone(), 0..params.columns]);
        let mut lower = lower.write([item..item + 1, rows.clone(), 0..params.rows]);
        split_rows(
            self.plan.level,
            rows.start,
            steps,
            upper.view().index_axis(0, 0),
            lower.view().index_axis(0, 0),
        );
    }
}

fn raise(bits: &mut u32, magnitude: f32) {
    *bits = magnitude.to_bits().max(*bits);
}
