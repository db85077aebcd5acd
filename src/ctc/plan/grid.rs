//! The geometry of a partition: chunks of frames, blocks of pairs, and the tiles that work on them.
//!
//! Sizes come from the plan's maxima. A smaller item uses only the first chunks and blocks.

use std::ops::Range;

use tilekit_codelets::ctc::{ItemLanes, LaneSizes};

use super::Partition;
use crate::Level;
use crate::ctc::{Job, Params};

/// An item of more cells than this takes a noticeable time, so it is cut into steps that report progress.
const MOST_FUSED_CELLS: u64 = 1 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Grid {
    pub(crate) params: Params,
    pub(crate) partition: Partition,
    pub(crate) level: Level,
    /// The items of a wave, and of one of its tiles.
    pub(crate) wave_items: usize,
    pub(crate) tile_items: usize,
    pub(crate) chunk_frames: usize,
    pub(crate) block_pairs: usize,
    pub(crate) part_classes: usize,
    /// The non-empty counts for an item of the largest size.
    pub(crate) chunks: usize,
    pub(crate) blocks: usize,
    pub(crate) label_parts: usize,
    pub(crate) class_parts: usize,
    pub(crate) batch_parts: usize,
}

/// Chunk `index` of `0..len`, in chunks of `size`.
pub(crate) fn chunk_of(index: usize, size: usize, len: usize) -> Range<usize> {
    let start = index.saturating_mul(size).min(len);
    start..len.min(start + size)
}

impl Grid {
    pub(crate) fn new(params: Params, partition: Partition, level: Level) -> Self {
        let lanes = level.lanes();
        let size = |len: usize, parts: usize| len.div_ceil(parts).max(1);
        // Whole vectors where there is room for them. The lanes are a power of two.
        let in_vectors =
            |size: usize| if size > lanes { (size + lanes - 1) & !(lanes - 1) } else { size };
        let wave_items = size(params.batch, partition.serial_batch);
        let tile_items = size(wave_items, partition.parallel_batch)
            .next_multiple_of(if partition.items_in_lanes { lanes } else { 1 });
        let chunk_frames = in_vectors(size(
            params.frames,
            partition.parallel_time.saturating_mul(partition.serial_time),
        ));
        let pairs = params.labels + usize::from(!partition.last_blank_on_separate_tile);
        let part_classes = in_vectors(size(params.classes, partition.parallel_alphabet));
        let mut grid = Self {
            params,
            partition,
            level,
            wave_items,
            tile_items,
            chunk_frames,
            block_pairs: in_vectors(size(
                pairs,
                partition.parallel_label.saturating_mul(partition.serial_label),
            )),
            part_classes,
            chunks: params.frames.div_ceil(chunk_frames),
            blocks: 0,
            label_parts: 0,
            class_parts: params.classes.div_ceil(part_classes),
            batch_parts: wave_items.div_ceil(tile_items),
        };
        let blocks = grid.blocks_of(params.labels);
        (grid.blocks, grid.label_parts) = (blocks.count, blocks.parts);
        grid
    }

    pub(crate) fn waves(&self) -> usize {
        self.params.batch.div_ceil(self.wave_items)
    }

    /// The recursions that run at once.
    pub(crate) fn directions(&self) -> usize {
        self.partition.parallel_time.min(2)
    }

    /// Of an item's `chunks`, those that α does first. β does the rest.
    pub(crate) fn early_chunks(&self, chunks: usize) -> usize {
        match self.partition.parallel_time {
            1 => chunks,
            parts => (chunks as u64 * parts.div_ceil(2) as u64).div_ceil(parts as u64) as usize,
        }
    }

    /// Whether the second pass recomputes each block's table from its edges.
    pub(crate) fn recomputes(&self) -> bool {
        self.params.job != Job::Loss
            && (self.partition.serial_time > 1 || self.partition.serial_label > 1)
    }

    /// Whether one tile takes an item from its scores to its results, without barriers.
    pub(crate) fn is_fused(&self) -> bool {
        let cells = self.params.frames as u64 * self.params.labels as u64;
        self.directions() == 1
            && self.label_parts == 1
            && self.class_parts == 1
            && (self.chunks <= 1 || cells <= MOST_FUSED_CELLS)
    }

    /// The largest item that goes in a lane.
    pub(crate) fn lane_sizes(&self) -> LaneSizes {
        let [frames, labels] =
            [self.params.frames, self.params.labels].map(|count| count.min(ItemLanes::MAX_FRAMES));
        LaneSizes { frames, labels, classes: self.params.classes }
    }

    /// The most rows of an emission table.
    pub(crate) fn emission_rows(&self) -> usize {
        if self.partition.reduced_classes {
            self.params.classes.min(self.params.labels + 1)
        } else {
            self.params.classes
        }
    }

    /// The threads that a run can keep busy.
    pub(crate) fn slots(&self, threads: usize) -> usize {
        let per_item = (self.directions() * self.label_parts)
            .max(self.frame_parts().saturating_mul(self.class_parts));
        threads.min(self.batch_parts.saturating_mul(per_item))
    }

    /// The tiles that share an item's chunks outside the lattice: one for each time partition, or
    /// more if label partitions bring more threads.
    pub(crate) fn frame_parts(&self) -> usize {
        self.partition.parallel_time.saturating_mul(self.label_parts).min(self.chunks).max(1)
    }

    /// The most tiles that work on the lattice at once.
    pub(crate) fn lattice_tiles(&self) -> usize {
        self.batch_parts.saturating_mul(self.directions() * self.label_parts)
    }

    pub(crate) fn blocks_of(&self, labels: usize) -> Blocks {
        let separate = usize::from(self.partition.last_blank_on_separate_tile);
        let shared = (labels + 1 - separate).div_ceil(self.block_pairs);
        let per_part = self.partition.serial_label;
        Blocks {
            labels,
            width: self.block_pairs,
            shared,
            per_part,
            count: shared + separate,
            parts: shared.div_ceil(per_part) + separate,
        }
    }
}

/// The blocks of one target's pairs, and the label partitions that they form.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    labels: usize,
    width: usize,
    /// The blocks but for a separate final blank.
    shared: usize,
    per_part: usize,
    pub(crate) count: usize,
    pub(crate) parts: usize,
}

impl Blocks {
    pub(crate) fn pairs(&self, block: usize) -> Range<usize> {
        if block < self.shared {
            chunk_of(block, self.width, self.labels + 1 + self.shared - self.count)
        } else {
            self.labels..self.labels + 1
        }
    }

    pub(crate) fn of_part(&self, part: usize) -> Range<usize> {
        match chunk_of(part, self.per_part, self.shared) {
            blocks if blocks.is_empty() && part < self.parts => self.shared..self.count,
            blocks => blocks,
        }
    }

    pub(crate) fn containing(&self, pair: usize) -> usize {
        if pair == self.labels { self.count - 1 } else { pair / self.width }
    }
}
