//! The compute sets of a plan, and the run that drives them.

use std::cmp::Reverse;
use std::fmt;

use super::grid::{Grid, chunk_of};
use super::item::{Item, Outputs, Run};
use super::verdict::Verdict;
use super::{Batch, Job, Plan, Status};
use crate::schedule::{Arena, Program, ScratchSize, Shared, Task};
use crate::{ArgumentError, Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Step {
    /// All the other steps in one tile.
    Fused,
    Prepare,
    Softmax,
    MergeSums,
    SoftmaxGradient,
    Emissions,
    FirstPass,
    Meet,
    Gradient,
    Trace,
    Score,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fused => "whole items, longest first",
            Self::Prepare => "labels and first rows",
            Self::Softmax => "softmax",
            Self::MergeSums => "merge the class partitions' sums",
            Self::SoftmaxGradient => "softmax gradient",
            Self::Emissions => "emissions",
            Self::FirstPass => "α and β",
            Self::Meet => "meet",
            Self::Gradient => "gradient given α and β",
            Self::Trace => "trace",
            Self::Score => "score the path",
        })
    }
}

/// One item's steps in order: how often each repeats, and the tiles that share it.
fn steps(grid: &Grid) -> [(Step, usize, usize); 10] {
    let Grid { partition, class_parts, label_parts, .. } = *grid;
    let (job, frame_parts, early) =
        (grid.params.job, grid.softmax_parts(), grid.early_chunks(grid.chunks));
    let (wavefront, lattice_tiles) = (early + label_parts - 1, grid.directions() * label_parts);
    let when = |needed: bool, repeats: usize| if needed { repeats } else { 0 };
    [
        (Step::Prepare, 1, 1),
        (Step::Softmax, 1, frame_parts.saturating_mul(class_parts)),
        (Step::MergeSums, when(class_parts > 1, 1), frame_parts),
        (
            Step::SoftmaxGradient,
            when(class_parts > 1 && job == Job::Gradient && partition.reduced_classes, 1),
            frame_parts.saturating_mul(class_parts),
        ),
        (Step::Emissions, when(!partition.slice_from_input, 1), frame_parts),
        (Step::FirstPass, wavefront, lattice_tiles),
        (Step::Meet, 1, 1),
        (Step::Gradient, when(job == Job::Gradient, wavefront), lattice_tiles),
        (Step::Trace, when(job == Job::Alignment, early), grid.directions()),
        (Step::Score, when(job == Job::Alignment, 1), 1),
    ]
}

pub(super) fn lower(grid: &Grid) -> Program<Step> {
    let mut program = Program::new();
    program.repeat(grid.waves(), |wave| {
        if grid.is_fused() {
            wave.set(Step::Fused, grid.batch_parts);
            return;
        }
        for (step, repeats, tiles) in steps(grid) {
            wave.repeat(repeats, |body| _ = body.set(step, grid.batch_parts.saturating_mul(tiles)));
        }
    });
    program
}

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
        result.expect("the batch was checked, and the plan sized every buffer");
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
            (arena.take::<u32>(items), arena.take::<usize>(items), arena.take::<Verdict>(items));
        let pool = arena.take::<f32>(layout.pool_words());
        let mut start = 0usize;
        for item in 0..items {
            (order[item], starts[item]) = (item as u32, start);
            start = start.saturating_add(batch.target_lengths[item]);
        }
        let work = |item: usize| {
            batch.input_lengths[item] as u64
                * (4 * batch.target_lengths[item] + batch.scores.shape()[2]) as u64
        };
        order.sort_unstable_by_key(|&item| (Reverse(work(item as usize)), item));

        // A fused tile keeps its workspace in its slot, so that tiles share no lock.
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
            let places = chunk_of(task.tile / tiles, grid.tile_items, wave.len());
            if step != Step::Fused {
                for place in places {
                    let item =
                        run.item(wave[place] as usize, &workspaces, place * layout.workspace_words);
                    item.run(step, task.iteration % repeats, task.tile % tiles, slot);
                }
                return;
            }
            let workspace = Shared::new(own);
            for &index in &wave[places] {
                let item = run.item(index as usize, &workspace, 0);
                for (step, repeats, _) in steps {
                    (0..repeats).for_each(|repeat| item.run(step, repeat, 0, slot));
                }
            }
        })?;
        run.settle_exactly(pool, &runner)?;
        Ok(verdicts)
    }
}
