//! Runs a plan: deals the items to tiles, and calls each step.

mod corridor;
mod exact;
mod item;
mod lanes;
mod lattice;
mod meet;
mod outputs;
mod score;
mod softmax;
mod standing;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use item::Item;
pub(super) use outputs::Outputs;

use super::plan::grid::{Grid, chunk_of};
use super::plan::layout::Layout;
use super::plan::program::{Stage, Step, stages};
use super::verdict::{StoredVerdict, Verdict};
use super::{Batch, Input, Job, Plan, Status};
use crate::schedule::{
    Arena, Dealing, Items, Local, MAX_SLOTS, Runner, ScratchSize, Set, Shared, Task, TileResult,
    Turn,
};
use crate::{ArgumentError, Context, Result};

/// The most parts of its item's workspace that a step borrows at once.
const LOANS: usize = 8;

/// The workspaces of the items of a wave, if tiles share them.
type Workspaces<'a> = Shared<'a, f32, 1, { LOANS * MAX_SLOTS }>;

/// What all tiles of a run share.
struct Run<'a> {
    grid: &'a Grid,
    layout: &'a Layout,
    batch: &'a Batch<'a>,
    items: Items<'a>,
    outputs: &'a Outputs<'a>,
    verdicts: &'a Shared<'a, StoredVerdict, 1>,
    /// Whether this is the second round, for only those items whose masks must be lifted.
    lifts_masks: bool,
    uses_lanes: bool,
    /// Whether any item is not done in a lane.
    has_left_over: AtomicBool,
}

impl Plan {
    /// Checks the batch and the outputs that every job has.
    pub(super) fn check(
        &self,
        job: Job,
        batch: &Batch,
        values: (&'static str, &[f32]),
        statuses: &[Status],
    ) -> Result<()> {
        if self.params().job != job {
            return Err(ArgumentError::mismatch(
                "the plan's job",
                self.params().job.name(),
                job.name(),
            )
            .into());
        }
        batch.params(job)?.check_within(self.params())?;
        if batch.unchecked != self.params().unchecked {
            let name = |unchecked| if unchecked { "unchecked" } else { "checked" };
            return Err(ArgumentError::mismatch(
                "the plan's scores",
                name(!batch.unchecked),
                name(batch.unchecked),
            )
            .into());
        }
        ArgumentError::check_shape(values.0, [values.1.len()], [batch.input_lengths.len()])?;
        Ok(ArgumentError::check_shape("statuses", [statuses.len()], [batch.input_lengths.len()])?)
    }

    /// Runs a checked batch, and gives each item's verdict.
    pub(super) fn run<'c>(
        &self,
        batch: &Batch,
        outputs: &Outputs,
        context: &'c mut Context,
    ) -> Result<&'c [StoredVerdict]> {
        let (grid, layout, count) = (&self.grid, &self.layout, batch.input_lengths.len());
        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        let items = Items::new(&mut arena, count, &|item| batch.work(item), &|item| {
            batch.target_lengths[item]
        });
        let (verdicts, pool) = (arena.take(count), arena.take::<f32>(layout.pool_words()));
        let shared = Shared::new(&mut *verdicts);
        let uses_lanes = grid.partition.items_in_lanes
            && batch.scores.has_dense_rows()
            && batch.input != Input::Probs;
        let mut run = Run {
            grid,
            layout,
            batch,
            items,
            outputs,
            verdicts: &shared,
            lifts_masks: false,
            has_left_over: AtomicBool::new(!uses_lanes),
            uses_lanes,
        };
        self.round(&run, pool, &mut runner)?;
        let is_masked =
            |&verdict: &StoredVerdict| matches!(Verdict::load(verdict), Verdict::Masked(_));
        run.lifts_masks = shared.read_along(0, 0..count).slice().iter().any(is_masked);
        if run.lifts_masks {
            self.round(&run, pool, &mut runner)?;
        }
        run.settle_exactly(pool, &runner.pace(&self.program))?;
        Ok(verdicts)
    }

    /// Runs the program once.
    fn round(&self, run: &Run, pool: &mut [f32], runner: &mut Runner) -> Result<()> {
        let (layout, mut arena) = (&self.layout, Arena::new(bytemuck::cast_slice_mut(pool)));
        let slot = ScratchSize::default().with::<f32>(layout.slot_words);
        if self.grid.is_fused() {
            // A fused tile keeps its workspace in its slot, where it needs no lock.
            let slots = arena.slots(layout.slots, slot.with::<f32>(layout.workspace_words));
            return runner.run(&self.program, slots, &mut |stage, set| {
                run.lead(stage.step, set, &|set| run.whole_items(set))
            });
        }
        let workspaces = Workspaces::new(arena.take(layout.workspace_words * layout.workspaces));
        let slots = arena.slots(layout.slots, slot);
        runner.run(&self.program, slots, &mut |&stage, set| {
            run.lead(stage.step, set, &|set| run.stage(stage, &workspaces, set))
        })
    }
}

impl Run<'_> {
    /// The ranks of a wave's items.
    fn wave(&self, wave: usize) -> Range<usize> {
        chunk_of(wave, self.grid.wave_items, self.items.count())
    }

    /// Whether an item may have its results before it is prepared.
    fn skips_items(&self) -> bool {
        self.lifts_masks || self.uses_lanes
    }

    /// Runs a set of the lanes, or else `others` if the lanes have left any work.
    fn lead(
        &self,
        step: Step,
        set: &mut Set,
        others: &dyn Fn(&mut Set) -> TileResult,
    ) -> TileResult {
        match step {
            Step::Lanes if self.uses_lanes && !self.lifts_masks => self.in_lanes(set),
            _ if step != Step::Lanes && self.has_left_over.load(Relaxed) => others(set),
            _ => Ok(()),
        }
    }

    /// Takes each item of a wave through all stages in one tile.
    fn whole_items(&self, set: &mut Set) -> TileResult {
        let (wave, stages) = (self.wave(set.iteration), stages(self.grid, 1));
        let dealing = Dealing::Runs { items: self.grid.tile_items, sharing: 1 };
        self.items.run(set, wave, dealing, &|turn, task| {
            let (workspace, slot) = task.memory.rest().split_at_mut(self.layout.workspace_words);
            let workspace = Local::<_, LOANS>::new(workspace);
            let item = Item::new(self, turn.item, workspace.lender(), 0, task.pace);
            for stage in &stages {
                for repeat in 0..stage.repeats {
                    item.run(stage.step, repeat, 0, slot)?;
                }
            }
            Ok(())
        })
    }

    /// Runs one compute set of a stage.
    fn stage(
        &self,
        Stage { step, repeats, sharing }: Stage,
        workspaces: &Workspaces,
        set: &mut Set,
    ) -> TileResult {
        let base = |place: usize| place * self.layout.workspace_words;
        if step.splits_vertex() {
            let (wave, place) =
                (set.iteration / self.grid.wave_items, set.iteration % self.grid.wave_items);
            let Some(rank) = self.wave(wave).nth(place) else { return Ok(()) };
            return Item::new(
                self,
                self.items.at(rank),
                workspaces.lender(),
                base(place),
                set.pace,
            )
            .softmax(step, set);
        }
        let (wave, repeat) = (self.wave(set.iteration / repeats), set.iteration % repeats);
        let dealing = Dealing::Runs { items: self.grid.tile_items, sharing };
        self.items.run(set, wave, dealing, &|Turn { item, place, share }, task: &mut Task| {
            Item::new(self, item, workspaces.lender(), base(place), task.pace).run(
                step,
                repeat,
                share,
                task.memory.rest(),
            )
        })
    }
}

impl Item<'_> {
    /// Does one tile's share of one repeat of a step.
    fn run(&self, step: Step, repeat: usize, share: usize, slot: &mut [f32]) -> TileResult {
        match step {
            Step::Lanes | Step::Fused => unreachable!("these steps take many items"),
            Step::Prepare => self.prepare(slot),
            Step::Softmax | Step::SoftmaxGradient => {
                self.softmax(step, &mut Set::alone(1, self.pace, bytemuck::cast_slice_mut(slot)))
            }
            Step::MergeSums => self.merge_sums(share),
            Step::Emissions => self.share_emissions(share, slot),
            Step::Corridor => self.corridor(slot),
            Step::FirstPass => self.first_pass(repeat, share, slot),
            Step::Meet => self.meet(),
            Step::Gradient => self.gradient(repeat, share, slot),
            Step::Trace => self.trace(repeat, share, slot),
            Step::Score => self.score(),
        }
    }
}
