//! The time that a partition is expected to take. The constants are nanoseconds, fitted on Zen 3.

use super::Job;
use super::grid::Grid;
use crate::arrays::reals;
use crate::estimate::{BARRIER_NANOS, WAKE_NANOS};

/// One vector of pairs over one frame: advancing it, and also forming its posteriors.
const ADVANCE: f64 = 5.5;
const POSTERIOR: f64 = 7.2;
/// One frame of one block, whatever its width.
const BLOCK_FRAME: f64 = 7.0;
/// Setting a block up, and each of its pairs.
const BLOCK: f64 = 200.0;
const BLOCK_PAIR: f64 = 3.0;
/// One frame of the softmax, and one vector of its classes.
const SOFTMAX_FRAME: f64 = 20.0;
const SOFTMAX_VECTOR: f64 = 4.5;
/// One vector of one emission row, to make or to turn into a gradient.
const ROW_VECTOR: f64 = 5.5;
/// Moving one element of a reduced class on its own.
const ELEMENT: f64 = 0.6;
/// Handing out one tile, and one item's bookkeeping in one step.
const TILE: f64 = 300.0;
const ITEM_STEP: f64 = 200.0;

/// What threads that share an item lose, as a share of their work, to waiting for the slower one
/// and to fetching each other's results.
const SHARING_LOSS: f64 = 0.25;

/// Nanoseconds to write a byte and read it back, when `footprint` bytes pass in between.
fn per_byte(footprint: f64) -> f64 {
    const STEPS: [(f64, f64); 5] =
        [(28e3, 0.0), (400e3, 0.005), (4e6, 0.025), (12e6, 0.05), (40e6, 0.1)];
    STEPS.iter().find(|&&(size, _)| footprint <= size).map_or(0.18, |&(_, nanos)| nanos)
}

/// A phase's compute, exchange and sync time.
pub(super) type Phase = (&'static str, [f64; 3]);

pub(super) fn total(phases: &[Phase]) -> f64 {
    phases.iter().fold(0.0, |sum, (_, [compute, exchange, sync])| sum + compute + exchange + sync)
}

/// The share of the lattice whose blocks touch the band of states that can start and finish.
fn live_share(grid: &Grid) -> f64 {
    if grid.chunks == 1 || grid.blocks == 1 {
        return 1.0;
    }
    let (frames, pairs) = (grid.params.frames as f64, grid.params.labels as f64 + 1.0);
    let corner = (pairs.min(frames) - (grid.chunk_frames + grid.block_pairs) as f64 / 2.0).max(0.0);
    (1.0 - corner * corner / (frames * pairs)).max(0.05)
}

/// The work of one item of the largest size, on one thread.
fn item_work(grid: &Grid) -> [Phase; 3] {
    let Grid { params, partition, .. } = *grid;
    let lanes = grid.level.lanes() as f64;
    let [frames, classes, rows] = reals([params.frames, params.classes, grid.emission_rows()]);
    let [chunks, blocks, parts, width] =
        reals([grid.chunks, grid.blocks, grid.label_parts, grid.block_pairs]);
    let (height, pairs, live) =
        (grid.chunk_frames as f64, params.labels as f64 + 1.0, live_share(grid));
    let gradient = params.job == Job::Gradient;

    let strips = frames / lanes + chunks * if height < lanes { 1.0 } else { 0.0 };
    let row_pass = strips
        * rows
        * (ROW_VECTOR + if partition.reduced_classes { lanes * ELEMENT } else { 0.0 });
    let table_bytes = 8.0 * rows * frames;
    let state_bytes = match params.job {
        Job::Loss => 0.0,
        Job::Gradient => 8.0 + 8.0 / lanes,
        Job::Alignment => 0.25,
    };
    // What one pass leaves for the next shares the cache.
    let posterior_bytes = if gradient { 4.0 * rows * height } else { 0.0 };
    let kept = posterior_bytes
        + if partition.slice_from_input { 8.0 * rows * height } else { table_bytes }
        + if grid.recomputes() { 0.0 } else { state_bytes * frames * pairs };
    let (shared_rows, own_rows, row_traffic) = if partition.slice_from_input {
        (0.0, parts * row_pass, parts * table_bytes * per_byte(8.0 * rows * height))
    } else {
        (row_pass, 0.0, table_bytes * per_byte(kept))
    };
    let passes =
        if grid.class_parts > 1 && gradient && partition.reduced_classes { 2.0 } else { 1.0 };
    let softmax = frames
        * (grid.class_parts as f64 * SOFTMAX_FRAME * passes
            + classes / lanes * SOFTMAX_VECTOR * passes);

    let vectors = (pairs / lanes + blocks / 2.0) * frames * live;
    let overhead = live
        * (blocks * (frames * BLOCK_FRAME + chunks * BLOCK) + chunks * pairs * BLOCK_PAIR)
        + chunks * parts * ITEM_STEP;
    let strip_traffic = vectors * 8.0 * lanes * 2.0 * per_byte(width * (8.0 * lanes + 24.0));
    let advance = vectors * ADVANCE + overhead;
    let footprint = if grid.recomputes() { state_bytes * height * width } else { kept };
    let stored = vectors * lanes * state_bytes * per_byte(footprint);
    let edges = if grid.recomputes() { 16.0 * chunks * pairs + 8.0 * blocks * frames } else { 0.0 };
    let edges = edges * (0.02 + per_byte(edges));
    let second = match params.job {
        Job::Loss => [0.0; 3],
        Job::Gradient => {
            let reduce =
                if partition.slice_into_output { 0.0 } else { strips * pairs * ROW_VECTOR };
            let again = if grid.recomputes() { [advance, strip_traffic] } else { [0.0; 2] };
            let compute = vectors * POSTERIOR + overhead + own_rows + row_pass + reduce + again[0];
            let sums = 8.0 * rows * frames * per_byte(posterior_bytes);
            [compute, strip_traffic + stored + edges + row_traffic + sums + again[1], 0.0]
        }
        Job::Alignment => {
            // The path crosses about one block for each chunk and each block boundary.
            let crossed = if grid.recomputes() {
                (chunks + blocks - 1.0) / (chunks * blocks).max(1.0) / live
            } else {
                0.0
            };
            [
                frames * 20.0
                    + crossed * advance
                    + if grid.recomputes() { own_rows / parts } else { 0.0 },
                stored * crossed + edges,
                0.0,
            ]
        }
    };
    [
        ("softmax", [softmax + shared_rows + 4.0 * ITEM_STEP, 0.0, 0.0]),
        ("α/β", [advance + own_rows, strip_traffic + row_traffic, 0.0]),
        (if gradient { "gradient" } else { "trace" }, second),
    ]
}

/// The wall time of each phase of a run on `slots` threads.
pub(super) fn phases(grid: &Grid, slots: usize) -> [Phase; 3] {
    let (waves, tile_items) = (grid.waves() as f64, grid.tile_items as f64);
    let barrier = if slots > 1 { BARRIER_NANOS } else { 0.0 };
    let mut phases = item_work(grid);
    let early = grid.early_chunks(grid.chunks).max(1);
    for (index, (_, [compute, exchange, sync])) in phases.iter_mut().enumerate() {
        let label_parts =
            if index == 2 && grid.params.job == Job::Alignment { 1 } else { grid.label_parts };
        // The phase is `steps` compute sets, in which a tile does `share` of each of its items' work.
        let (steps, per_item, share) = match index {
            _ if grid.is_fused() => (1, 1, 1.0),
            0 => (
                1,
                grid.softmax_parts().saturating_mul(grid.class_parts),
                1.0 / grid.softmax_parts() as f64 / grid.class_parts as f64,
            ),
            _ => (
                early + label_parts - 1,
                grid.directions() * label_parts.min(early),
                1.0 / grid.chunks.max(1) as f64 / label_parts as f64,
            ),
        };
        let rounds = grid.batch_parts.saturating_mul(per_item).div_ceil(slots) as f64;
        // No thread does more than all the work, however the tiles fall.
        let items =
            (waves * steps as f64 * rounds * tile_items * share).min(grid.params.batch as f64);
        let sharing = if slots > 1 && !grid.is_fused() { SHARING_LOSS * *compute } else { 0.0 };
        (*compute, *exchange) = (*compute * items, (*exchange + sharing) * items);
        *sync = match index {
            0 if grid.is_fused() => waves * (barrier + rounds * TILE),
            _ if grid.is_fused() || *compute == 0.0 => 0.0,
            0 => 4.0 * waves * (barrier + rounds * TILE),
            _ => waves * steps as f64 * (barrier + rounds * TILE),
        };
    }
    if slots > 1 {
        phases[0].1[2] += WAKE_NANOS;
    }
    phases
}
