//! Searches for the fastest partition that fits the memory limit.

use std::iter::successors;

use super::grid::Grid;
use super::layout::Layout;
use super::partition::Pins;
use super::{Params, Partition, cost};
use crate::choice::choose_fastest;
use crate::{Options, Result};

/// Smaller blocks cost more to set up than they can save, in time or in memory.
const LEAST_CHUNK_FRAMES: usize = 16;
const LEAST_BLOCK_PAIRS: usize = 32;
const LEAST_PART_CLASSES: usize = 256;
/// The cells of a tile of items: the least that is worth handing out, and what it grows to once each
/// thread has a few tiles. Neighbouring items share cache lines, so they are best kept together.
const TILE_CELLS: [u64; 2] = [40_000, 400_000];

/// The pinned value, or else `choices`.
fn or_pinned<T: Copy + PartialEq>(pin: Option<T>, choices: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut choices = pin.map_or_else(|| choices.into_iter().collect(), |pinned| vec![pinned]);
    choices.dedup();
    choices
}

/// One, and the powers of two up to `most`.
fn powers_of_two(most: usize) -> impl Iterator<Item = usize> {
    successors(Some(1usize), move |&power| power.checked_mul(2).filter(|&next| next <= most))
}

/// The counts of serial chunks up to `most`. Among many, the steps are finer, since memory is then tight.
fn serial_splits(most: usize) -> impl Iterator<Item = usize> {
    powers_of_two(most)
        .flat_map(|power| [power, if (16..=128).contains(&power) { power * 3 / 2 } else { power }])
}

/// The splits of one item among threads: time, label and alphabet.
fn item_splits(params: &Params, pins: &Pins) -> Vec<[usize; 3]> {
    let [_, _, _, _, time, label, alphabet] = pins.counts;
    let mut splits = Vec::new();
    for label in or_pinned(
        label,
        powers_of_two((pins.threads / 2).min((params.labels + 1) / LEAST_BLOCK_PAIRS)),
    ) {
        // More than two time partitions feed a wavefront, or spread the softmax over the threads.
        let times = [1, 2, pins.threads.next_multiple_of(2).max(8 * (label - 1))];
        for time in or_pinned(
            time,
            times
                .into_iter()
                .filter(|&time| time == 1 || (pins.threads > 1 && time <= params.frames)),
        ) {
            // Classes are split only if frames are too few to go round.
            let spare = (pins.threads / time / label).min(params.classes / LEAST_PART_CLASSES);
            let spare =
                if params.frames < LEAST_CHUNK_FRAMES * pins.threads { spare.max(1) } else { 1 };
            splits.extend(
                or_pinned(alphabet, [1, spare]).into_iter().map(|alphabet| [time, label, alphabet]),
            );
        }
    }
    splits
}

/// The serial and parallel splits of the batch. Fewer items in flight need less memory.
fn batch_splits(params: &Params, pins: &Pins, fused: bool) -> Vec<[usize; 2]> {
    let [serial, _, _, parallel, ..] = pins.counts;
    let batch = params.batch.max(1);
    let item_cells = params.frames as u64 * (params.labels + params.classes) as u64;
    let fine = |items: usize| {
        let [most, enough] =
            TILE_CELLS.map(|cells| (items as u64).saturating_mul(item_cells) / cells);
        enough.max(4 * pins.threads as u64).min(most).clamp(1, items as u64) as usize
    };
    let in_flight = powers_of_two(pins.threads.min(batch)).chain([pins.threads.min(batch)]);
    if fused {
        let waves = serial.unwrap_or(1);
        let fewer = in_flight.filter(|&tiles| tiles < pins.threads);
        or_pinned(parallel, fewer.chain([fine(batch.div_ceil(waves))]))
            .into_iter()
            .map(|tiles| [waves, tiles])
            .collect()
    } else {
        let waves = or_pinned(serial, in_flight.map(|items| batch.div_ceil(items)).chain([1]));
        waves
            .into_iter()
            .map(|waves| [waves, parallel.unwrap_or(fine(batch.div_ceil(waves)))])
            .collect()
    }
}

/// Calls `visit` with each partition worth trying. They do not depend on the memory limit.
fn for_each_candidate(
    params: &Params,
    pins: &Pins,
    options: &Options,
    visit: &mut dyn FnMut(Grid),
) {
    let [separate, from_input, into_output, reduced] = pins.flags;
    // With few labels among many classes, a table of all classes is both larger and slower.
    let reduced = or_pinned(reduced, [true, params.classes > 4 * (params.labels + 1)]);
    let from_input = or_pinned(from_input, [false, true]);
    let batch_splits = [false, true].map(|fused| batch_splits(params, pins, fused));
    for [time, label, alphabet] in item_splits(params, pins) {
        let serial_labels = or_pinned(
            pins.counts[2],
            serial_splits((params.labels + 1) / label / LEAST_BLOCK_PAIRS),
        );
        for serial_time in
            or_pinned(pins.counts[1], serial_splits(params.frames / time / LEAST_CHUNK_FRAMES))
        {
            for &serial_label in &serial_labels {
                let flags = [separate.unwrap_or(false), false, into_output.unwrap_or(true), true];
                let partition =
                    Partition::new([1, serial_time, serial_label, 1, time, label, alphabet], flags);
                let fused = Grid::new(*params, partition, options.level).is_fused();
                for &[serial_batch, parallel_batch] in &batch_splits[usize::from(fused)] {
                    let mut grid = Grid::new(
                        *params,
                        Partition { serial_batch, parallel_batch, ..partition },
                        options.level,
                    );
                    for (&reduced, &from_input) in reduced
                        .iter()
                        .flat_map(|reduced| from_input.iter().map(move |slice| (reduced, slice)))
                    {
                        (grid.partition.reduced_classes, grid.partition.slice_from_input) =
                            (reduced, from_input);
                        visit(grid);
                    }
                }
            }
        }
    }
}

pub(super) fn choose(params: &Params, options: &Options) -> Result<(Grid, Layout)> {
    params.check()?;
    let pins = Pins::new(params, options)?;
    let mut best = None;
    choose_fastest(options, &mut |choice| {
        for_each_candidate(params, &pins, options, &mut |grid| {
            let nanos = cost::total(&cost::phases(&grid, grid.slots(pins.threads)));
            if choice.improves(nanos, &|| Layout::new(&grid, pins.threads).scratch_bytes()) {
                best = Some(grid);
            }
        });
        Ok(())
    })?;
    let grid = best.expect("a candidate was kept");
    Ok((grid, Layout::new(&grid, pins.threads)))
}
