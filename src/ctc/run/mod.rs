//! Runs a plan: deals the items to tiles, and calls each step.

mod corridor;
mod exact;
mod item;
mod lattice;
mod meet;
mod outputs;
mod score;
mod softmax;

use std::ops::Range;

use item::Item;
pub(super) use outputs::Outputs;

use super::plan::grid::{Grid, chunk_of};
use super::plan::layout::Layout;
use super::plan::program::{Stage, Step, stages};
use super::verdict::StoredVerdict;
use super::{Batch, Job, Plan, Status};
use crate::schedule::{
    Arena, Dealing, Items, Local, MAX_SLOTS, ScratchSize, Set, Shared, Task, TileResult, Turn,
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
        let run =
            Run { grid, layout, batch, items, outputs, verdicts: &Shared::new(&mut *verdicts) };

        let mut arena = Arena::new(bytemuck::cast_slice_mut(pool));
        let slot = ScratchSize::default().with::<f32>(layout.slot_words);
        if grid.is_fused() {
            // A fused tile keeps its workspace in its slot, where it needs no lock.
            let slots = arena.slots(layout.slots, slot.with::<f32>(layout.workspace_words));
            runner.run(&self.program, slots, &mut |_, set| run.whole_items(set))?;
        } else {
            let workspaces =
                Workspaces::new(arena.take(layout.workspace_words * layout.workspaces));
            let slots = arena.slots(layout.slots, slot);
            runner
                .run(&self.program, slots, &mut |&stage, set| run.stage(stage, &workspaces, set))?;
        }
        run.settle_exactly(pool, &runner.pace(&self.program))?;
        Ok(verdicts)
    }
}

impl Run<'_> {
    /// The ranks of a wave's items.
    fn wave(&self, wave: usize) -> Range<usize> {
        chunk_of(wave, self.grid.wave_items, self.items.count())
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
            Step::Fused => unreachable!("a fused tile runs the other steps"),
            Step::Prepare => self.prepare(slot),
            Step::Softmax | Step::SoftmaxGradient => {
                self.softmax(step, &mut Set::alone(1, self.pace, bytemuck::cast_slice_mut(slot)))
            }
            Step::MergeSums => self.merge_sums(share),
            Step::Emissions => self.share_emissions(share),
            Step::Corridor => self.corridor(slot),
            Step::FirstPass => self.first_pass(repeat, share, slot),
            Step::Meet => self.meet(),
            Step::Gradient => self.gradient(repeat, share, slot),
            Step::Trace => self.trace(repeat, share, slot),
            Step::Score => self.score(),
        }
    }
}
