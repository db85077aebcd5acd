//! Searches for the fastest partition that fits the memory limit.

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

/// The splits of one item among threads: time, label and alphabet.
fn item_splits(params: &Params, pins: &Pins) -> Vec<[usize; 3]> {
    let [_, _, _, _, time, label, alphabet] = pins.counts;
    let mut splits = Vec::new();
    let labels = powers_of_two((pins.threads / 2).min((params.labels + 1) / LEAST_BLOCK_PAIRS));
    for &label in &or_pinned(label, labels) {
        let mut times = vec![1];
        // More than two time partitions feed a wavefront, or spread the softmax over the threads.
        for &time in &[2, pins.threads.next_multiple_of(2).max(8 * (label - 1))] {
            if pins.threads > 1 && time <= params.frames {
                times.push(time);
            }
        }
        for &time in &or_pinned(time, times) {
            // Classes are split only if frames are too few to go round.
            let spare = (pins.threads / time / label).min(params.classes / LEAST_PART_CLASSES);
            let spare =
                if params.frames < LEAST_CHUNK_FRAMES * pins.threads { spare.max(1) } else { 1 };
            for &alphabet in &or_pinned(alphabet, vec![1, spare]) {
                splits.push([time, label, alphabet]);
            }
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
        let cells = (items as u64).saturating_mul(item_cells);
        let (most, enough) = (cells / TILE_CELLS[0], cells / TILE_CELLS[1]);
        enough.max(4 * pins.threads as u64).min(most).clamp(1, items as u64) as usize
    };
    let mut in_flight = powers_of_two(pins.threads.min(batch));
    in_flight.push(pins.threads.min(batch));
    let (mut counts, mut splits) = (Vec::new(), Vec::new());
    if fused {
        let waves = serial.unwrap_or(1);
        for &tiles in &in_flight {
            if tiles < pins.threads {
                counts.push(tiles);
            }
        }
        counts.push(fine(batch.div_ceil(waves)));
        for &tiles in &or_pinned(parallel, counts) {
            splits.push([waves, tiles]);
        }
    } else {
        for &items in &in_flight {
            counts.push(batch.div_ceil(items));
        }
        counts.push(1);
        for &waves in &or_pinned(serial, counts) {
            splits.push([waves, parallel.unwrap_or(fine(batch.div_ceil(waves)))]);
        }
    }
    splits
}

/// The values of `reduced_classes` and `slice_from_input`.
fn class_choices(params: &Params, pins: &Pins) -> Vec<[bool; 2]> {
    let [_, pinned_from_input, _, pinned_reduced] = pins.flags;
    // With few labels among many classes, a table of all classes is both larger and slower.
    let has_few_labels = params.classes > 4 * (params.labels + 1);
    let mut choices = Vec::new();
    for &[reduced, from_input] in &[[true, false], [true, true], [false, false], [false, true]] {
        if pinned_reduced.map_or(reduced || !has_few_labels, |pinned| pinned == reduced)
            && pinned_from_input != Some(!from_input)
        {
            choices.push([reduced, from_input]);
        }
    }
    choices
}

/// Calls `visit` with each partition worth trying. They do not depend on the memory limit.
fn for_each_candidate(
    params: &Params,
    pins: &Pins,
    options: &Options,
    visit: &mut dyn FnMut(Grid),
) {
    let [separate, _, into_output, _] = pins.flags;
    let class_choices = class_choices(params, pins);
    let batch_splits = [batch_splits(params, pins, false), batch_splits(params, pins, true)];
    for &[time, label, alphabet] in &item_splits(params, pins) {
        let serial_labels = or_pinned(
            pins.counts[2],
            serial_splits((params.labels + 1) / label / LEAST_BLOCK_PAIRS),
        );
        for &serial_time in
            &or_pinned(pins.counts[1], serial_splits(params.frames / time / LEAST_CHUNK_FRAMES))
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
                    for &[reduced, from_input] in &class_choices {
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
