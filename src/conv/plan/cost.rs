//! The planner's model of time, in nanoseconds. It only has to rank partitions.

use tilekit_codelets::conv as vertices;

use super::buffers::Buffers;
use super::geometry;
use super::lowering::Lowering;
use super::partition::{Field, Method};
use super::problem::Subproblem;
use super::window::{Window, padded};
use crate::arrays::{array_of, reals};
use crate::conv::params::Layout;
use crate::plan::{BARRIER_NANOS, Cost, Phase, wake_nanos};

/// One cycle of the core that the model was fitted on.
const CYCLE: f64 = 1.0 / 3.0;
/// The `f32` elements that stay in a core's own cache.
const CACHE: f64 = 80_000.0;
/// Moving one element to or from the shared cache or memory.
const FAR: f64 = 0.45 * CYCLE;
/// What remains of that when a product, which keeps computing meanwhile, does the moving.
const HIDDEN: f64 = 0.15 * CYCLE;
/// Moving one within the core's own caches.
const NEAR: f64 = 0.05 * CYCLE;
/// Starting to read or write a run of neighbouring elements there.
const RUN: f64 = 80.0 * CYCLE;
/// The elements of a run that cost double, until the hardware prefetcher has caught up.
const RAMP: f64 = 800.0;
/// Setting up the views and vertices of a phase, and of a tile.
const CALL: f64 = 1500.0 * CYCLE;
/// Starting and storing a register tile.
const TILE_ENDS: f64 = 24.0 * CYCLE;
/// The shape of the vertices' register tile and of their blocking.
const TILE_ROWS: f64 = vertices::TILE_ROWS as f64;
const ROW_BLOCK: f64 = vertices::ROW_BLOCK as f64;
const DEPTH_BLOCK: f64 = vertices::DEPTH_BLOCK as f64;

struct Model<'a> {
    lowering: &'a Lowering,
    lanes: f64,
    depthwise: bool,
    channels_first: bool,
}

fn count(lens: &[usize]) -> f64 {
    lens.iter().fold(1.0, |count, &len| count * len as f64)
}

/// The length of the dense runs of a box of `lens` in a dense array of `whole`, outermost first.
fn run_len(lens: [f64; 4], whole: [usize; 4]) -> f64 {
    let cut = (0..4).rev().find(|&axis| lens[axis] < whole[axis] as f64).unwrap_or(0);
    lens[cut..].iter().product::<f64>().max(1.0)
}

impl Model<'_> {
    /// A copy of `field` by `channels` between a caller's tensor and a slot.
    fn copy(
        &self,
        field: [f64; 3],
        channels: usize,
        whole: ([usize; 3], usize),
        transposes: bool,
    ) -> Cost {
        let ([d, h, w], c, ([all_d, all_h, all_w], all_c)) = (field, channels as f64, whole);
        let run = if self.channels_first {
            run_len([c, d, h, w], [all_c, all_d, all_h, all_w])
        } else {
            run_len([d, h, w, c], [all_d, all_h, all_w, all_c])
        };
        let elements = d * h * w * c;
        let per_vector = if transposes { 3.0 } else { 1.2 };
        let vector = self.lanes.min(run);
        Cost::compute(elements * per_vector * CYCLE / vector)
            + Cost::exchange(elements * (FAR + (RUN + FAR * run.min(RAMP)) / run.max(4.0)))
    }

    /// One repeat of the direct or the depthwise vertex.
    fn product(&self, rows: f64, depth: f64, columns: usize) -> f64 {
        let vectors = (columns as f64 / self.lanes).ceil();
        let (wide, narrow) = ((vectors / 2.0).floor(), vectors % 2.0);
        let (full, rest) = ((rows / TILE_ROWS).floor(), (rows % TILE_ROWS).ceil());
        let (full, half) = (full + f64::from(rest > 3.0), f64::from(rest > 0.0 && rest <= 3.0));
        let step = if self.depthwise { 8.0 } else { 6.0 };
        let per_term = wide * (full * step + half * 4.0) + narrow * (full + half) * 4.0;
        let passes = (depth / DEPTH_BLOCK).ceil();
        per_term * CYCLE * depth + (wide + narrow) * (full + half) * passes * TILE_ENDS
    }

    /// One repeat of the spatial vertex, whose rows come in runs of `width`.
    fn spatial_product(&self, rows: f64, depth: f64, columns: usize, width: usize) -> f64 {
        let vectors = rows / width as f64 * padded(width) as f64 / self.lanes;
        let per_term = if columns == 1 { 0.9 } else { 0.56 * columns as f64 };
        (vectors / 4.0).ceil() * 4.0 * (per_term * depth + 2.0 * (columns + 1) as f64) * CYCLE
    }

    fn staging(&self, block: &Subproblem, window: &Window) -> Cost {
        let (lowering, problem) = (self.lowering, &self.lowering.problem);
        let field = reals(window.extents());
        let source = (array_of(|axis| problem.axes[axis].source.len), problem.groups * problem.ins);
        let planar = match lowering.method() {
            Method::Spatial => true,
            Method::Depthwise => false,
            Method::Direct | Method::Pointwise => lowering.window_layout() == Layout::ChannelsFirst,
        };
        let item = self.copy(
            field,
            block.groups.len() * block.ins.len(),
            source,
            planar != self.channels_first,
        );
        let mut cost = item * block.positions[0].len() as f64;
        cost.compute += CALL / 2.0 * count(&window.pieces());
        // Strided rows are copied an element at a time.
        if window.spans[2].step > 1 && (self.channels_first || planar) {
            cost.compute += window.len() as f64 * CYCLE;
        }
        cost
    }

    fn tile(&self, tile: &Subproblem) -> Cost {
        let (lowering, problem) = (self.lowering, &self.lowering.problem);
        let (method, gradient) = (lowering.method(), problem.writes_weights());
        let counts = tile.block_counts(lowering.partition.block());
        let mut block = tile.clone();
        for axis in 0..4 {
            block.positions[axis].end = block.positions[axis].end.div_ceil(counts[axis].max(1));
        }
        let (block, phases) = lowering.largest_block(&block);
        let [batch, field @ ..] = block.position_lens();
        let (mut phase_count, mut results) = (1.0f64, batch as f64);
        for axis in 0..3 {
            let geometry::Phase { results: own, taps, .. } = phases[axis];
            phase_count *=
                own.step.min(field[axis]).min(taps.step.min(block.kernel[axis].len())) as f64;
            results *= own.count as f64;
        }
        let phase_count = phase_count.max(1.0);
        let terms = block.ins.len() as f64 * count(&block.kernel_lens()) / phase_count;
        let [repeats, columns] = method.arrange(block.groups.len(), block.outs.len());
        let (rows, depth) = if gradient { (terms, results) } else { (results, terms) };
        let spatial = method == Method::Spatial;
        let products = if spatial {
            self.spatial_product(rows, depth, columns, phases[2].results.count.max(1))
        } else {
            self.product(rows, depth, columns)
        };
        let window = Window::new(lowering, &block, &phases);
        let stagings = if problem.phases_share_window() { 1.0 / phase_count } else { 1.0 };
        let mut phase = self.staging(&block, &window) * stagings;
        phase.compute += repeats as f64 * products + 2.0 * CYCLE * (rows + depth) + CALL;

        // What does not stay in the cache is fetched again for each block of rows or of terms.
        let line_up = (repeats * padded(columns)) as f64;
        let (panels, sums) = (line_up * depth, line_up * rows);
        let fetched = panels * (rows / ROW_BLOCK).ceil();
        let revisited = 2.0 * sums * (depth / DEPTH_BLOCK).ceil();
        let staged = window.len() as f64 + if gradient { panels } else { sums };
        let spilled = |elements: f64| (elements / CACHE - 1.0).clamp(0.0, 1.0);
        let kept = if gradient { sums } else { panels } * phase_count;
        phase.exchange += (NEAR + spilled(staged + kept) * HIDDEN) * (fetched + revisited)
            + spilled(staged) * 2.0 * FAR * staged;

        let result =
            (array_of(|axis| problem.axes[axis].result.len), problem.groups * problem.outs);
        let channels = block.groups.len() * block.outs.len();
        let result = self.copy(reals(field), channels, result, self.channels_first != spatial);
        let block = phase * phase_count + result * batch as f64;
        let stored =
            if gradient { count(&lowering.in_weights(tile).lens().into_array()) } else { 0.0 };
        block * count(&counts) + Cost::compute(CALL) + plain_copy(stored)
    }
}

/// The wall time of each phase of a plan.
pub(crate) fn phases(lowering: &Lowering, buffers: &Buffers) -> [Phase; 3] {
    let model = Model {
        lowering,
        lanes: lowering.level.lanes() as f64,
        depthwise: lowering.method() == Method::Depthwise,
        channels_first: lowering.problem.layout == Layout::ChannelsFirst,
    };
    let (threads, tiles) =
        (lowering.partition[Field::Threads], lowering.cuts(&lowering.slice(0)).tiles());
    let [slots, slices, tiles] = reals([threads, lowering.slices(), tiles]);
    // Threads never finish together, and smaller tiles even them out.
    let rounds = (tiles / slots).ceil() + if slots > 1.0 && tiles > 1.0 { 0.15 } else { 0.0 };
    // The shared cache is not ours to count on, so a larger slot must earn its keep. Wider
    // vectors lose more work while they wait.
    let doublings = (buffers.slot.len() as f64 / CACHE).log2().max(0.0);
    let caution = 1.0 + 0.015 * (model.lanes / 8.0).max(1.0) * doublings;
    let convolve = model.tile(&lowering.largest_tile()) * (rounds * slices * caution);
    let copying = |elements: f64, barriers: f64| {
        let barriers = if elements > 0.0 { barriers * slices * BARRIER_NANOS } else { 0.0 };
        plain_copy(elements) * (slices / slots) + Cost::sync(barriers)
    };
    let gathering = if threads > 1 { wake_nanos(threads) + BARRIER_NANOS * slots } else { 0.0 };
    [
        copying(count(&buffers.weights), 1.0).named("weights"),
        (convolve + Cost::sync(gathering + slices * BARRIER_NANOS)).named("tiles"),
        copying(count(&buffers.partials_shape()) + count(&buffers.total_shape()), 2.0)
            .named("sums"),
    ]
}

fn plain_copy(elements: f64) -> Cost {
    Cost::compute(elements / 2.0 * CYCLE) + Cost::exchange(elements * FAR)
}

/// Upper estimates for pacing a monitor: an element in a copy of any layout, and a multiply-add.
pub(crate) const ELEMENT_NANOS: f64 = 2.0;
pub(crate) const PRODUCT_NANOS: f64 = 0.1;
