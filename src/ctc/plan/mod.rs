//! A plan, and what it tells about itself.

pub(super) mod cost;
pub(super) mod grid;
pub(super) mod layout;
mod partition;
mod planner;
pub(super) mod program;

use std::fmt;
use std::ops::Range;

use grid::{Grid, chunk_of};
use layout::Layout;
pub use partition::Partition;
use program::Stage;

use super::Params;
use crate::plan::sizes::product;
use crate::plan::{inherent_methods, write_fields};
use crate::schedule::Program;
use crate::{Estimate, Level, Options, Planned, Result};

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
    pub(super) program: Program<Stage>,
}

impl Plan {
    /// Picks the fastest partition that obeys the options' constraints and fits their memory limit.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint is unknown or malformed, or nothing fits. That
    /// error gives the least memory that would.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        let (grid, layout) = planner::choose(params, options)?;
        Ok(Self { grid, layout, program: program::lower(&grid, layout.slots) })
    }

    /// The job and the sizes that it was made for.
    pub fn params(&self) -> &Params {
        &self.grid.params
    }

    /// The fields that were chosen.
    pub fn partition(&self) -> &Partition {
        &self.grid.partition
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

    /// Batch partitions × time partitions × label partitions, the separate final blank included.
    ///
    /// Fewer tiles run at once, and the plan prints that count: some partitions may be empty, and
    /// the time partitions of each recursion run one after another.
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

inherent_methods!(Plan);

impl Planned for Plan {
    fn level(&self) -> Level {
        self.grid.level
    }

    fn threads(&self) -> usize {
        self.layout.slots
    }

    fn scratch_bytes(&self) -> usize {
        self.layout.scratch_bytes()
    }

    fn estimate(&self) -> Estimate {
        Estimate::new(&cost::phases(&self.grid, self.layout.slots), self.layout.itemised())
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        &self.program
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Grid { params, chunk_frames, block_pairs, .. }, tiles) =
            (self.grid, self.grid.lattice_tiles());
        write!(
            f,
            "{params}; tiles {tiles}, blocks of {chunk_frames} frames × {block_pairs} labels"
        )?;
        let fields = self.partition().fields(&params);
        write_fields(f, &fields, self)
    }
}
