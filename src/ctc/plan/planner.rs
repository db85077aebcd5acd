//! Searches for the fastest partition that fits the memory limit.

use tilekit_codelets::ctc::ItemLanes;

use super::grid::Grid;
use super::layout::Layout;
use super::partition::Pinned;
use super::{Partition, cost};
use crate::ctc::{Job, Params};
use crate::plan::{Pins, choose_fastest, total_nanos};
use crate::{Level, Options, Result};

/// Smaller blocks cost more to set up than they can save, in time or in memory.
const LEAST_CHUNK_FRAMES: usize = 16;
const LEAST_BLOCK_PAIRS: usize = 32;
const LEAST_PART_CLASSES: usize = 256;
/// The cells of a tile of items: the least that is worth handing out, and what it grows to once each
/// thread has a few tiles. Neighbouring items share cache lines, so they are best kept together.
const LEAST_TILE_CELLS: u64 = 40_000;
const AMPLE_TILE_CELLS: u64 = 400_000;
/// A monitor cannot stop a sweep within a block, so a larger one is the last resort.
const MOST_BLOCK_CELLS: u64 = 1 << 25;

/// What a corridor saves depends on the scores. It is worth at least blocks that are a third slower.
const CORRIDOR_GAIN: f64 = 0.75;

/// The pinned value, or else `choices` without repeats.
fn or_pinned(pin: Option<usize>, mut choices: Vec<usize>) -> Vec<usize> {
    choices.dedup();
    pin.map_or(choices, |pinned| vec![pinned])
}

/// One, and the powers of two up to `most`.
fn powers_of_two(most: usize) -> Vec<usize> {
    let mut powers = Vec::new();
    for exponent in 0..most.max(1).ilog2() + 1 {
        powers.push(1 << exponent);
    }
    powers
}

/// The counts of serial chunks up to `most`. Among many, the steps are finer, since memory is then tight.
fn serial_splits(most: usize) -> Vec<usize> {
    let mut counts = Vec::new();
    for &power in &powers_of_two(most) {
        counts.push(power);
        if (16..=128).contains(&power) {
            counts.push(power * 3 / 2);
        }
    }
    counts
}

/// Lists the partitions worth trying. They do not depend on the memory limit.
struct Candidates<'a> {
    params: &'a Params,
    pinned: Pinned,
    level: Level,
    threads: usize,
}

/// How the items are cut: into waves, and each wave into tiles.
#[derive(Clone, Copy)]
struct BatchSplit {
    waves: usize,
    tiles: usize,
}

/// Which classes the emission table has, and who makes it.
#[derive(Clone, Copy)]
struct ClassChoice {
    reduced: bool,
    from_input: bool,
}

impl Candidates<'_> {
    /// The splits of one item among threads.
    fn item_splits(&self) -> Vec<Partition> {
        let Self { params, ref pinned, threads, .. } = *self;
        let unsplit = Partition {
            last_blank_on_separate_tile: pinned.last_blank_on_separate_tile.unwrap_or(false),
            slice_into_output: pinned.slice_into_output.unwrap_or(true),
            ..Partition::WHOLE
        };
        let mut splits = Vec::new();
        let labels = powers_of_two((threads / 2).min((params.labels + 1) / LEAST_BLOCK_PAIRS));
        for &parallel_label in &or_pinned(pinned.parallel_label, labels) {
            let mut times = vec![1];
            // More than two time partitions feed a wavefront, or spread the emissions over the threads.
            for &time in &[2, threads.next_multiple_of(2).max(8 * (parallel_label - 1))] {
                if threads > 1 && time <= params.frames {
                    times.push(time);
                }
            }
            for &parallel_time in &or_pinned(pinned.parallel_time, times) {
                // Classes are split only if frames are too few to go round.
                let spare = (threads / parallel_time / parallel_label)
                    .min(params.classes / LEAST_PART_CLASSES);
                let spare =
                    if params.frames < LEAST_CHUNK_FRAMES * threads { spare.max(1) } else { 1 };
                for &parallel_alphabet in &or_pinned(pinned.parallel_alphabet, vec![1, spare]) {
                    splits.push(Partition {
                        parallel_time,
                        parallel_label,
                        parallel_alphabet,
                        ..unsplit
                    });
                }
            }
        }
        splits
    }

    /// The tiles for a wave of so many items, if memory allows all threads to work.
    fn fine_tiles(&self, items: usize) -> usize {
        let item_cells =
            self.params.frames as u64 * (self.params.labels + self.params.classes) as u64;
        let cells = (items as u64).saturating_mul(item_cells);
        let wanted = (cells / AMPLE_TILE_CELLS).max(4 * self.threads as u64);
        wanted.min(cells / LEAST_TILE_CELLS).clamp(1, items as u64) as usize
    }

    /// Fewer items in flight need less memory.
    fn batch_splits(&self, fused: bool) -> Vec<BatchSplit> {
        let (Pinned { serial_batch, parallel_batch, .. }, batch) =
            (self.pinned, self.params.batch.max(1));
        let mut in_flight = powers_of_two(self.threads.min(batch));
        in_flight.push(self.threads.min(batch));
        let (mut counts, mut splits) = (Vec::new(), Vec::new());
        if fused {
            let waves = serial_batch.unwrap_or(1);
            for &tiles in &in_flight {
                if tiles < self.threads {
                    counts.push(tiles);
                }
            }
            counts.push(self.fine_tiles(batch.div_ceil(waves)));
            for &tiles in &or_pinned(parallel_batch, counts) {
                splits.push(BatchSplit { waves, tiles });
            }
        } else {
            for &items in &in_flight {
                counts.push(batch.div_ceil(items));
            }
            counts.push(1);
            for &waves in &or_pinned(serial_batch, counts) {
                let tiles = parallel_batch.unwrap_or(self.fine_tiles(batch.div_ceil(waves)));
                splits.push(BatchSplit { waves, tiles });
            }
        }
        splits
    }

    fn class_choices(&self) -> Vec<ClassChoice> {
        // With few labels among many classes, a table of all classes is both larger and slower.
        let has_few_labels =
            self.params.unchecked || self.params.classes > 4 * (self.params.labels + 1);
        let mut choices = Vec::new();
        for &reduced in &[true, false] {
            for &from_input in &[false, true] {
                if self
                    .pinned
                    .reduced_classes
                    .map_or(reduced || !has_few_labels, |pinned| pinned == reduced)
                    && self.pinned.slice_from_input != Some(!from_input)
                {
                    choices.push(ClassChoice { reduced, from_input });
                }
            }
        }
        choices
    }

    /// A corridor takes a little memory of its own, so the least plan has none.
    fn corridor_choices(&self, grid: &Grid) -> impl Iterator<Item = bool> + use<> {
        let thread_pairs = (self.params.labels + 1) / (grid.directions() * grid.label_parts);
        let may_pay = thread_pairs > 3 * self.level.lanes() && !grid.partition.items_in_lanes;
        let [first, second] = match self.pinned.corridor {
            Some(pinned) => [Some(pinned), None],
            None => [may_pay.then_some(true), Some(false)],
        };
        first.into_iter().chain(second)
    }

    fn for_each(&self, visit: &mut dyn FnMut(Grid)) {
        let Params { job, frames, labels, batch, .. } = *self.params;
        let Pinned {
            parallel_batch, parallel_time, parallel_label, serial_time, serial_label, ..
        } = self.pinned;
        // Lanes would pass over these splits.
        let is_free = parallel_batch
            .or(parallel_time)
            .or(parallel_label)
            .or(serial_time)
            .or(serial_label)
            .is_none();
        let may_pay = is_free
            && job != Job::Alignment
            && frames.max(labels) <= ItemLanes::MAX_FRAMES
            && batch > 2;
        for items_in_lanes in [false, true] {
            if self
                .pinned
                .items_in_lanes
                .map_or(may_pay || !items_in_lanes, |pinned| pinned == items_in_lanes)
            {
                self.for_each_with(items_in_lanes, visit);
            }
        }
    }

    fn for_each_with(&self, items_in_lanes: bool, visit: &mut dyn FnMut(Grid)) {
        let (Params { frames, labels, .. }, class_choices) = (*self.params, self.class_choices());
        let (shared_splits, fused_splits) = (self.batch_splits(false), self.batch_splits(true));
        let grid_of = |partition| Grid::new(*self.params, partition, self.level);
        for &split in &self.item_splits() {
            let serial_times = serial_splits(frames / split.parallel_time / LEAST_CHUNK_FRAMES);
            let serial_labels =
                serial_splits((labels + 1) / split.parallel_label / LEAST_BLOCK_PAIRS);
            let serial_labels = or_pinned(self.pinned.serial_label, serial_labels);
            for &serial_time in &or_pinned(self.pinned.serial_time, serial_times) {
                for &serial_label in &serial_labels {
                    let partition =
                        Partition { serial_time, serial_label, items_in_lanes, ..split };
                    let batch_splits =
                        if grid_of(partition).is_fused() { &fused_splits } else { &shared_splits };
                    for &BatchSplit { waves, tiles } in batch_splits {
                        let mut grid = grid_of(Partition {
                            serial_batch: waves,
                            parallel_batch: tiles,
                            ..partition
                        });
                        for &ClassChoice { reduced, from_input } in &class_choices {
                            (grid.partition.reduced_classes, grid.partition.slice_from_input) =
                                (reduced, from_input);
                            for corridor in self.corridor_choices(&grid) {
                                grid.partition.corridor = corridor;
                                visit(grid);
                            }
                        }
                    }
                }
            }
        }
    }
}

pub(crate) fn choose(params: &Params, options: &Options) -> Result<(Grid, Layout)> {
    params.check()?;
    let (threads, mut best) = (options.checked_threads()?, None);
    let pinned = Pins::read(options, |pins| match Pinned::new(params, pins)? {
        Pinned { reduced_classes: Some(false), .. } if params.unchecked => {
            Err(pins.refuse("parallel.reduced_classes", "true, since the plan is unchecked"))
        }
        Pinned { parallel_alphabet: Some(2..), .. } if params.unchecked => {
            Err(pins.refuse("parallel.alphabet", "1, since the plan is unchecked"))
        }
        pinned if params.unchecked => Ok(Pinned { parallel_alphabet: Some(1), ..pinned }),
        pinned => Ok(pinned),
    })?;
    let candidates = Candidates { params, pinned, level: options.level, threads };
    choose_fastest(options, &mut |choice| {
        candidates.for_each(&mut |grid| {
            let is_responsive =
                grid.chunk_frames as u64 * grid.block_pairs as u64 <= MOST_BLOCK_CELLS;
            let nanos = total_nanos(&cost::phases(&grid, grid.slots(threads)))
                * if is_responsive { 1.0 } else { 2.0 }
                * if grid.partition.corridor { CORRIDOR_GAIN } else { 1.0 };
            if choice.improves(nanos, &|| Layout::new(&grid, threads).scratch_bytes()) {
                best = Some(grid);
            }
        });
        Ok(())
    })?;
    let grid = best.expect("a candidate was kept");
    Ok((grid, Layout::new(&grid, threads)))
}
