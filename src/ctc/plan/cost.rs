//! The time that a partition is expected to take. The constants are nanoseconds, fitted on Zen 3.

use super::grid::Grid;
use crate::arrays::reals;
use crate::ctc::Job;
use crate::plan::{BARRIER_NANOS, Cost, Phase, wake_nanos};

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
/// Following the best path over one frame.
const TRACE_FRAME: f64 = 20.0;
/// Handing out one tile, and one item's bookkeeping in one step.
const TILE: f64 = 300.0;
const ITEM_STEP: f64 = 200.0;

/// For a group of items in lanes: one frame of one class, and of one pair in the first pass and in
/// the second. Then, for each item: moving one vector of a frame's classes, and its bookkeeping.
const LANES_CLASS: f64 = 3.5;
const LANES_ADVANCE: f64 = 16.0;
const LANES_POSTERIOR: f64 = 16.0;
const LANE_LINE: f64 = 3.5;
const LANE_ITEM: f64 = 200.0;

/// What threads that share an item lose, as a share of their work, to waiting for the slower one
/// and to fetching each other's results.
const SHARING_LOSS: f64 = 0.25;

/// Nanoseconds to write a byte and read it back, when `footprint` bytes pass in between.
fn per_byte(footprint: f64) -> f64 {
    const STEPS: [(f64, f64); 5] =
        [(28e3, 0.0), (400e3, 0.005), (4e6, 0.025), (12e6, 0.05), (40e6, 0.1)];
    STEPS.iter().find(|&&(size, _)| footprint <= size).map_or(0.18, |&(_, nanos)| nanos)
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

/// The work of one item of the largest size on one thread, and the figures that its phases share.
struct ItemModel<'a> {
    grid: &'a Grid,
    lanes: f64,
    frames: f64,
    pairs: f64,
    /// The rows of the emissions, and the vectors of frames in one.
    rows: f64,
    strips: f64,
    /// The share of the lattice that is swept, and the vectors of pairs in it over all frames.
    live: f64,
    vectors: f64,
}

impl<'a> ItemModel<'a> {
    fn new(grid: &'a Grid) -> Self {
        let [lanes, frames, pairs, rows] = reals([
            grid.level.lanes(),
            grid.params.frames,
            grid.params.labels + 1,
            grid.emission_rows(),
        ]);
        let partial_strips =
            if grid.chunk_frames < grid.level.lanes() { grid.chunks as f64 } else { 0.0 };
        let live = live_share(grid);
        let vectors = (pairs / lanes + grid.blocks as f64 / 2.0) * frames * live;
        Self {
            grid,
            lanes,
            frames,
            pairs,
            rows,
            strips: frames / lanes + partial_strips,
            live,
            vectors,
        }
    }

    /// One pass over the emission rows, to make them or to turn them into a gradient.
    fn row_pass(&self) -> f64 {
        let gathering =
            if self.grid.partition.reduced_classes { self.lanes * ELEMENT } else { 0.0 };
        self.strips * self.rows * (ROW_VECTOR + gathering)
    }

    /// The bytes that the first pass records for one cell.
    fn cell_bytes(&self) -> f64 {
        match self.grid.params.job {
            Job::Loss => 0.0,
            Job::Gradient => 8.0 + 8.0 / self.lanes,
            Job::Alignment => 0.25,
        }
    }

    fn chunk_posterior_bytes(&self) -> f64 {
        if self.grid.params.job == Job::Gradient {
            4.0 * self.rows * self.grid.chunk_frames as f64
        } else {
            0.0
        }
    }

    fn emission_bytes(&self, frames: usize) -> f64 {
        8.0 * self.rows * frames as f64
    }

    /// What one pass leaves for the next, which shares the cache.
    fn kept_bytes(&self) -> f64 {
        let grid = self.grid;
        let emitted =
            if grid.partition.slice_from_input { grid.chunk_frames } else { grid.params.frames };
        let table =
            if grid.recomputes() { 0.0 } else { self.cell_bytes() * self.frames * self.pairs };
        self.chunk_posterior_bytes() + self.emission_bytes(emitted) + table
    }

    /// Getting the emissions for one pass over the lattice.
    fn emissions(&self) -> Cost {
        let (grid, all) = (self.grid, self.emission_bytes(self.grid.params.frames));
        if !grid.partition.slice_from_input {
            return Cost::exchange(all * per_byte(self.kept_bytes()));
        }
        let traffic = all * per_byte(self.emission_bytes(grid.chunk_frames));
        (Cost::compute(self.row_pass()) + Cost::exchange(traffic)) * grid.label_parts as f64
    }

    /// One sweep of the lattice that takes `per_vector` for each vector of pairs and frame.
    fn sweep(&self, per_vector: f64) -> Cost {
        let [chunks, blocks, parts, width] = reals([
            self.grid.chunks,
            self.grid.blocks,
            self.grid.label_parts,
            self.grid.block_pairs,
        ]);
        let set_up = blocks * (self.frames * BLOCK_FRAME + chunks * BLOCK)
            + chunks * self.pairs * BLOCK_PAIR;
        let traffic =
            self.vectors * 16.0 * self.lanes * per_byte(width * (8.0 * self.lanes + 24.0));
        Cost::compute(self.vectors * per_vector + self.live * set_up + chunks * parts * ITEM_STEP)
            + Cost::exchange(traffic)
    }

    /// Writing the whole table, and reading it back.
    fn table_traffic(&self) -> f64 {
        let block_cells = self.grid.chunk_frames as f64 * self.grid.block_pairs as f64;
        let footprint = if self.grid.recomputes() {
            self.cell_bytes() * block_cells
        } else {
            self.kept_bytes()
        };
        self.vectors * self.lanes * self.cell_bytes() * per_byte(footprint)
    }

    /// The same for the edges of the blocks, which stand in for a table that is recomputed.
    fn edge_traffic(&self) -> f64 {
        let bytes = 16.0 * self.grid.chunks as f64 * self.pairs
            + 8.0 * self.grid.blocks as f64 * self.frames;
        if self.grid.recomputes() { bytes * (0.02 + per_byte(bytes)) } else { 0.0 }
    }

    fn softmax(&self) -> Cost {
        let Grid { params, partition, class_parts, .. } = *self.grid;
        if params.unchecked {
            return Cost::compute(self.row_pass() + 3.0 * ITEM_STEP);
        }
        let passes = if class_parts > 1 && params.job == Job::Gradient && partition.reduced_classes
        {
            2.0
        } else {
            1.0
        };
        let frame = class_parts as f64 * SOFTMAX_FRAME
            + params.classes as f64 / self.lanes * SOFTMAX_VECTOR;
        let shared_emissions = if partition.slice_from_input { 0.0 } else { self.row_pass() };
        Cost::compute(self.frames * frame * passes + shared_emissions + 4.0 * ITEM_STEP)
    }

    fn gradient(&self, advance: Cost, emissions: Cost) -> Cost {
        let reduction = if self.grid.partition.slice_into_output {
            0.0
        } else {
            self.strips * self.pairs * ROW_VECTOR
        };
        let sums =
            self.emission_bytes(self.grid.params.frames) * per_byte(self.chunk_posterior_bytes());
        let again = if self.grid.recomputes() { advance } else { Cost::default() };
        let share = self.likely_share();
        let table = self.table_traffic() * if self.grid.recomputes() { share } else { 1.0 };
        (self.sweep(POSTERIOR) + again) * share
            + emissions
            + Cost::compute(self.row_pass() + reduction)
            + Cost::exchange(table + self.edge_traffic() + sums)
    }

    /// Of the blocks that the first pass sweeps, the share that the second cannot skip. Likely paths
    /// wander by about the root of the frames, and states stay alive as far as a chunk can carry them.
    fn likely_share(&self) -> f64 {
        let Grid { chunk_frames, block_pairs, chunks, label_parts, .. } = *self.grid;
        let wandering = 3.0 * self.frames.sqrt();
        if !self.grid.recomputes() {
            // A larger table takes longer to write than a corridor saves on the way back.
            let gains =
                self.grid.partition.corridor && self.grid.is_fused() && self.kept_bytes() < 8e6;
            return if gains { (wandering / self.pairs).min(1.0) } else { 1.0 };
        }
        let band = wandering + (chunk_frames + 2 * block_pairs) as f64;
        // The band lies in one label partition at a time, and the first chunk skips nothing.
        let share =
            band * label_parts as f64 / (self.pairs * self.live) + 1.0 / chunks.max(1) as f64;
        share.min(1.0)
    }

    fn trace(&self, advance: Cost, emissions: Cost) -> Cost {
        let following = Cost::compute(self.frames * TRACE_FRAME);
        if !self.grid.recomputes() {
            return following;
        }
        // The path crosses about one block for each chunk and each block boundary.
        let [chunks, blocks, parts] =
            reals([self.grid.chunks, self.grid.blocks, self.grid.label_parts]);
        let crossed = (chunks + blocks - 1.0) / (chunks * blocks).max(1.0) / self.live;
        following
            + Cost::compute(crossed * advance.compute + emissions.compute / parts)
            + Cost::exchange(crossed * self.table_traffic() + self.edge_traffic())
    }
}

/// How a phase is laid out in compute sets.
struct Spread {
    /// The sets that do its work, one after another, and those that end in a barrier.
    steps: usize,
    barriers: usize,
    /// The tiles of a set that work on one item, and the share of the item's work that each does.
    tiles_per_item: usize,
    share: f64,
}

impl Spread {
    /// A fused tile does all phases of its items, so only the first has a barrier.
    fn fused(barriers: usize) -> Self {
        Self { steps: 1, barriers, tiles_per_item: 1, share: 1.0 }
    }

    fn by_frames(grid: &Grid) -> Self {
        let tiles_per_item = grid.frame_parts().saturating_mul(grid.class_parts);
        Self { steps: 1, barriers: 4, tiles_per_item, share: 1.0 / tiles_per_item as f64 }
    }

    fn wavefront(grid: &Grid, label_parts: usize) -> Self {
        let early = grid.early_chunks(grid.chunks).max(1);
        let (steps, tiles_per_item) =
            (early + label_parts - 1, grid.directions() * label_parts.min(early));
        Self {
            steps,
            barriers: steps,
            tiles_per_item,
            share: 1.0 / grid.chunks.max(1) as f64 / label_parts as f64,
        }
    }

    /// The wall time for the batch, given one item's work.
    fn wall(&self, grid: &Grid, slots: usize, item: Cost) -> Cost {
        if item.compute == 0.0 && !grid.is_fused() {
            return Cost::default();
        }
        let [waves, tile_items, steps, barriers] =
            reals([grid.waves(), grid.tile_items, self.steps, self.barriers]);
        let rounds = grid.batch_parts.saturating_mul(self.tiles_per_item).div_ceil(slots) as f64;
        // No thread does more than all the work, however the tiles fall.
        let items =
            (waves * steps * rounds * tile_items * self.share).min(grid.params.batch as f64);
        let sharing = if slots > 1 && !grid.is_fused() { SHARING_LOSS * item.compute } else { 0.0 };
        let barrier = if slots > 1 { BARRIER_NANOS } else { 0.0 };
        (item + Cost::exchange(sharing)) * items
            + Cost::sync(waves * barriers * (barrier + rounds * TILE))
    }
}

/// The softmax, the first pass and the second, for items in lanes. What they leave over is rare.
fn lanes_phases(grid: &Grid, slots: usize) -> [Phase; 3] {
    let (sizes, has_gradient) = (grid.lane_sizes(), grid.params.job == Job::Gradient);
    let [lanes, frames, classes, pairs, lines, bytes] = reals([
        grid.level.lanes(),
        sizes.frames,
        sizes.classes,
        sizes.labels + 1,
        sizes.classes.div_ceil(grid.level.lanes()),
        sizes.temp_len(grid.level).saturating_mul(4),
    ]);
    let items =
        grid.waves() as f64 * grid.batch_parts.div_ceil(slots) as f64 * grid.tile_items as f64;
    let (groups, moving) = (items / lanes, frames * lines * lanes * LANE_LINE);
    let traffic = Cost::exchange(0.75 * bytes * per_byte(bytes));
    let softmax =
        Cost::compute(frames * classes * LANES_CLASS + moving + lanes * LANE_ITEM) + traffic;
    let second = Cost::compute(frames * pairs * LANES_POSTERIOR + moving) + traffic;
    let sets = grid.waves() as f64 * if grid.is_fused() { 2.0 } else { 10.0 };
    let sync = Cost::sync(wake_nanos(slots) + sets * TILE + grid.batch_parts as f64 * TILE);
    [
        (softmax * groups + sync).named("softmax"),
        Cost::compute(frames * pairs * LANES_ADVANCE * groups).named("α/β"),
        (second * if has_gradient { groups } else { 0.0 }).named("gradient"),
    ]
}

/// The wall time of each phase of a run on `slots` threads.
pub(crate) fn phases(grid: &Grid, slots: usize) -> [Phase; 3] {
    if grid.partition.items_in_lanes && grid.params.frames == grid.lane_sizes().frames {
        return lanes_phases(grid, slots);
    }
    let model = ItemModel::new(grid);
    let (advance, emissions) = (model.sweep(ADVANCE), model.emissions());
    let (name, second_pass, second_parts) = match grid.params.job {
        Job::Loss => ("gradient", Cost::default(), 1),
        Job::Gradient => ("gradient", model.gradient(advance, emissions), grid.label_parts),
        Job::Alignment => ("trace", model.trace(advance, emissions), 1),
    };
    let fused = grid.is_fused();
    let by_frames = if fused { Spread::fused(1) } else { Spread::by_frames(grid) };
    let lattice = |parts| if fused { Spread::fused(0) } else { Spread::wavefront(grid, parts) };
    [
        (by_frames.wall(grid, slots, model.softmax()) + Cost::sync(wake_nanos(slots)))
            .named("softmax"),
        lattice(grid.label_parts).wall(grid, slots, advance + emissions).named("α/β"),
        lattice(second_parts).wall(grid, slots, second_pass).named(name),
    ]
}

/// Upper estimates for pacing a monitor: a cell of the lattice, and a score of any layout.
pub(crate) const CELL_NANOS: f64 = 1.0;
pub(crate) const SCORE_NANOS: f64 = 2.0;
