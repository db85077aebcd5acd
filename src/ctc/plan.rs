//! A plan, and what it tells about itself.

use std::fmt;
use std::ops::Range;

use super::grid::{Grid, chunk_of};
use super::layout::Layout;
use super::program::{self, Step};
use super::{Params, Partition, cost, planner};
use crate::fields::write_fields;
use crate::schedule::Program;
use crate::sizes::product;
use crate::{Estimate, Level, Options, PhaseCost, Result};

/// How to run a job on any batch up to some sizes. It gives the same bits on any executor.
///
/// ```
/// use tilekit::ctc::{Batch, Job, LossOptions, Params, Plan, Status, Targets};
/// use tilekit::{Context, Options, View, ViewMut};
///
/// let plan = Plan::new(&Params::new(Job::Gradient, [500, 8, 32], 100), &Options::new())?;
/// let mut scratch = vec![0; plan.scratch_bytes()];
/// let mut context = Context::new(&mut scratch);
///
/// let batch = Batch::new(View::new(&[0.0f32; 6], [3, 1, 2])?, &[3], Targets::Concatenated(&[1]), &[1]);
/// let (mut losses, mut status, mut gradient) = ([0.0], [Status::Ok], [0.0f32; 6]);
/// let gradient = ViewMut::new(&mut gradient, [3, 1, 2])?;
/// plan.loss_and_gradient(&batch, &LossOptions::new(), &mut losses, &mut status, gradient, &mut context)?;
/// assert!((losses[0] - 0.287682).abs() < 1e-6);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plan {
    pub(super) grid: Grid,
    pub(super) layout: Layout,
    pub(super) program: Program<Step>,
}

impl Plan {
    /// Picks the fastest partition that obeys the options' constraints and fits their memory limit.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint is unknown or malformed, or nothing fits. That
    /// error gives the least memory that would.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        let (grid, layout) = planner::choose(params, options)?;
        Ok(Self { grid, layout, program: program::lower(&grid) })
    }

    /// The job and the sizes that it was made for.
    pub fn params(&self) -> &Params {
        &self.grid.params
    }

    /// The fields that were chosen.
    pub fn partition(&self) -> &Partition {
        &self.grid.partition
    }

    /// The instruction set that it runs on.
    pub fn level(&self) -> Level {
        self.grid.level
    }

    /// The most threads that a run uses.
    pub fn threads(&self) -> usize {
        self.layout.slots
    }

    /// The exact scratch that a run needs.
    pub fn scratch_bytes(&self) -> usize {
        self.layout.scratch_bytes()
    }

    /// The expected time of each phase, and the parts of the scratch.
    pub fn estimate(&self) -> Estimate {
        let mut phases = Vec::new();
        for &(name, nanos @ [compute, exchange, sync]) in &cost::phases(&self.grid, self.threads())
        {
            if nanos != [0.0; 3] {
                phases.push(PhaseCost::from_nanos(name, compute, exchange, sync));
            }
        }
        Estimate { phases, memory: self.layout.itemised() }
    }

    /// The compute sets that a run goes through.
    pub fn program(&self) -> impl fmt::Display + '_ {
        &self.program
    }

    /// The places, in the order of longest item first, that a batch partition takes within one wave.
    pub fn batch_range(&self, wave: usize, partition: usize) -> Range<usize> {
        let wave = chunk_of(wave, self.grid.wave_items, self.params().batch);
        let within = chunk_of(partition, self.grid.tile_items, wave.len());
        wave.start + within.start..wave.start + within.end
    }

    /// The frames of a time partition.
    pub fn time_range(&self, partition: usize) -> Range<usize> {
        let frames = self
            .grid
            .chunk_frames
            .saturating_mul(self.partition().serial_time)
            .min(self.params().frames);
        chunk_of(partition, frames, self.params().frames)
    }

    /// The labels of a label partition. Each travels with the blank before it, and the final blank
    /// counts as one more label. A separate final blank follows the last partition that is not empty.
    pub fn label_range(&self, partition: usize) -> Range<usize> {
        let (blocks, end) = (self.grid.blocks_of(self.params().labels), self.params().labels + 1);
        match blocks.of_part(partition) {
            own if own.is_empty() => end..end,
            own => blocks.pairs(own.start).start..blocks.pairs(own.end - 1).end,
        }
    }

    /// The classes of an alphabet partition.
    pub fn alphabet_range(&self, partition: usize) -> Range<usize> {
        chunk_of(partition, self.grid.part_classes, self.params().classes)
    }

    /// The lattice's tiles: batch partitions × time partitions × label partitions, the separate final blank included.
    pub fn tiles(&self) -> usize {
        product(&self.tile_counts())
    }

    /// The number of the tile with these batch, time and label partitions, if there is one.
    pub fn tile(&self, partitions: [usize; 3]) -> Option<usize> {
        let (counts, mut tile) = (self.tile_counts(), 0usize);
        for axis in 0..3 {
            if partitions[axis] >= counts[axis] {
                return None;
            }
            tile = tile.checked_mul(counts[axis])?.checked_add(partitions[axis])?;
        }
        Some(tile)
    }

    fn tile_counts(&self) -> [usize; 3] {
        let partition = self.partition();
        [
            partition.parallel_batch,
            partition.parallel_time,
            partition.parallel_label + usize::from(partition.last_blank_on_separate_tile),
        ]
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Grid { params, chunk_frames, block_pairs, .. }, tiles) = (self.grid, self.tiles());
        write!(
            f,
            "{params}; tiles {tiles}, blocks of {chunk_frames} frames × {block_pairs} labels"
        )?;
        let fields = self.partition().fields(params.job);
        write_fields(f, &fields, self.level(), self.threads(), self.scratch_bytes())
    }
}
