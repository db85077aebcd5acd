//! The compute sets of a plan.

use std::fmt;

use super::grid::Grid;
use crate::ctc::Job;
use crate::schedule::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    Lanes,
    /// All the later steps in one tile.
    Fused,
    Prepare,
    Softmax,
    MergeSums,
    SoftmaxGradient,
    Emissions,
    Corridor,
    FirstPass,
    Meet,
    Gradient,
    Trace,
    Score,
}

/// A step, and how one item goes through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Stage {
    pub step: Step,
    /// The compute sets that it takes.
    pub repeats: usize,
    /// The tiles that share the item in each.
    pub sharing: usize,
}

impl Step {
    /// Whether the items of a wave take turns, each with all the threads sharing its vertex.
    pub(crate) fn splits_vertex(self) -> bool {
        matches!(self, Self::Softmax | Self::SoftmaxGradient)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.step {
            Step::Lanes => "short items, one to a lane",
            Step::Fused => "whole items, longest first",
            Step::Prepare => "labels and first rows",
            Step::Softmax => "softmax",
            Step::MergeSums => "merge the class partitions' sums",
            Step::SoftmaxGradient => "softmax gradient",
            Step::Emissions => "emissions",
            Step::Corridor => "whole items in a corridor",
            Step::FirstPass => "α and β",
            Step::Meet => "meet",
            Step::Gradient => "gradient given α and β",
            Step::Trace => "trace",
            Step::Score => "score the path",
        })
    }
}

/// One item's stages in order, in a run on `slots` threads.
pub(crate) fn stages(grid: &Grid, slots: usize) -> [Stage; 11] {
    let Grid { partition, class_parts, label_parts, .. } = *grid;
    let (job, early) = (grid.params.job, grid.early_chunks(grid.chunks));
    let (wavefront, lattice_tiles) = (early + label_parts - 1, grid.directions() * label_parts);
    let softmax_tiles = slots.next_multiple_of(class_parts);
    let writes_gradient_apart =
        class_parts > 1 && job == Job::Gradient && partition.reduced_classes;
    let stage = |step, needed: bool, repeats, sharing| Stage {
        step,
        repeats: if needed { repeats } else { 0 },
        sharing,
    };
    [
        stage(Step::Prepare, true, 1, 1),
        stage(Step::Softmax, !grid.params.unchecked, 1, softmax_tiles),
        stage(Step::MergeSums, class_parts > 1, 1, grid.frame_parts()),
        stage(Step::SoftmaxGradient, writes_gradient_apart, 1, softmax_tiles),
        stage(
            Step::Emissions,
            !partition.slice_from_input || grid.params.unchecked,
            1,
            grid.frame_parts(),
        ),
        stage(Step::Corridor, partition.corridor, 1, 1),
        stage(Step::FirstPass, true, wavefront, lattice_tiles),
        stage(Step::Meet, true, 1, 1),
        stage(Step::Gradient, job == Job::Gradient, wavefront, lattice_tiles),
        stage(Step::Trace, job == Job::Alignment, early, grid.directions()),
        stage(Step::Score, job == Job::Alignment, 1, 1),
    ]
}

pub(crate) fn lower(grid: &Grid, slots: usize) -> Program<Stage> {
    let mut program = Program::new();
    program.repeat(grid.waves(), &|wave| {
        if grid.partition.items_in_lanes {
            wave.set(Stage { step: Step::Lanes, repeats: 1, sharing: 1 }, grid.batch_parts);
        }
        if grid.is_fused() {
            wave.set(Stage { step: Step::Fused, repeats: 1, sharing: 1 }, grid.batch_parts);
            return;
        }
        for &stage in &stages(grid, slots) {
            let (repeats, tiles) = match stage.step.splits_vertex() {
                true => (stage.repeats * grid.wave_items, stage.sharing),
                false => (stage.repeats, grid.batch_parts.saturating_mul(stage.sharing)),
            };
            wave.repeat(repeats, &|body| _ = body.set(stage, tiles));
        }
    });
    program
}
