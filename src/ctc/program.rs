//! The compute sets of a plan.

use std::fmt;

use super::Job;
use super::grid::Grid;
use crate::schedule::Program;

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
pub(super) fn steps(grid: &Grid) -> [(Step, usize, usize); 10] {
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
    program.repeat(grid.waves(), &|wave| {
        if grid.is_fused() {
            wave.set(Step::Fused, grid.batch_parts);
            return;
        }
        for &(step, repeats, tiles) in &steps(grid) {
            wave.repeat(repeats, &|body| {
                _ = body.set(step, grid.batch_parts.saturating_mul(tiles))
            });
        }
    });
    program
}
