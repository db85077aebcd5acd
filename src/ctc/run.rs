//! Runs a plan: deals the items to tiles, and calls each step.

use super::grid::chunk_of;
use super::item::{Item, Outputs, Run};
use super::program::{Step, steps};
use super::verdict::Verdict;
use super::{Batch, Job, Plan, Status};
use crate::error::CHECKED;
use crate::schedule::{Arena, Local, Ranked, ScratchSize, Shared, Task, longest_first, spread};
use crate::{ArgumentError, Context, Result};

impl Item<'_> {
    fn run(&self, step: Step, repeat: usize, tile: usize, slot: &mut [f32]) {
        let result = match step {
            Step::Fused => unreachable!("a fused tile runs the other steps"),
            Step::Prepare => self.prepare(slot),
            Step::Softmax => self.softmax(tile, slot),
            Step::MergeSums => self.merge_sums(tile),
            Step::SoftmaxGradient => self.softmax_gradient(tile, slot),
            Step::Emissions => self.share_emissions(tile),
            Step::FirstPass => self.first_pass(repeat, tile, slot),
            Step::Meet => self.meet(),
            Step::Gradient => self.gradient(repeat, tile, slot),
            Step::Trace => self.trace(repeat, tile, slot),
            Step::Score => self.score(),
        };
        result.expect(CHECKED);
    }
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
    ) -> Result<&'c [Verdict]> {
        let (grid, layout, items) = (&self.grid, &self.layout, batch.input_lengths.len());
        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        let (order, starts, verdicts) =
            (arena.take::<Ranked>(items), arena.take::<usize>(items), arena.take::<Verdict>(items));
        let pool = arena.take::<f32>(layout.pool_words());
        let mut start = 0usize;
        for item in 0..items {
            starts[item] = start;
            start = start.saturating_add(batch.target_lengths[item]);
        }
        let work = |item: usize| {
            batch.input_lengths[item] as u64
                * (4 * batch.target_lengths[item] + batch.scores.shape()[2]) as u64
        };
        longest_first(order, &work);

        // A fused tile keeps its workspace in its slot, where it needs no lock.
        let (own_words, shared_words) = if grid.is_fused() {
            (layout.workspace_words, 0)
        } else {
            (0, layout.workspace_words * layout.workspaces)
        };
        let mut arena = Arena::new(bytemuck::cast_slice_mut(pool));
        let workspaces = Shared::new(arena.take::<f32>(shared_words));
        let slots = arena
            .slots(layout.slots, ScratchSize::default().with::<f32>(own_words + layout.slot_words));
        let shared_verdicts = Shared::new(&mut *verdicts);
        let run = Run { grid, layout, batch, starts, outputs, verdicts: &shared_verdicts };
        let steps = steps(grid);
        runner.run(&self.program, layout.slots, &|&step, task: Task| {
            let mut slot = slots.claim(task.slot);
            let (own, slot) =
                slot.arena().take::<f32>(own_words + layout.slot_words).split_at_mut(own_words);
            let (repeats, tiles) = steps
                .iter()
                .find(|entry| entry.0 == step)
                .map_or((1, 1), |entry| (entry.1, entry.2));
            let wave = &order[chunk_of(task.iteration / repeats, grid.wave_items, items)];
            let mut part = task.tile / tiles;
            // Where no item is longer than another, their order is free.
            if step == Step::Fused
                && order.first().map(|first| first[0]) == order.last().map(|last| last[0])
            {
                part = spread(part, task.tiles, layout.slots);
            }
            let places = chunk_of(part, grid.tile_items, wave.len());
            if step != Step::Fused {
                for place in places {
                    let item = run.item(
                        wave[place][1] as usize,
                        workspaces.lender(),
                        place * layout.workspace_words,
                    );
                    item.run(step, task.iteration % repeats, task.tile % tiles, slot);
                }
                return;
            }
            let workspace = Local::new(own);
            for &[_, index] in &wave[places] {
                let item = run.item(index as usize, workspace.lender(), 0);
                for &(step, repeats, _) in &steps {
                    (0..repeats).for_each(|repeat| item.run(step, repeat, 0, slot));
                }
            }
        })?;
        run.settle_exactly(pool, &runner)?;
        Ok(verdicts)
    }
}
