//! The planner's model of time, in cycles of one core. It only has to rank partitions.

use tilekit_codelets::conv as vertices;

use super::buffers::Buffers;
use super::geometry::Phase;
use super::lowering::Lowering;
use super::params::Layout;
use super::partition::{Field, Method};
use super::problem::Region;
use super::window::{Window, padded};
use crate::PhaseCost;
use crate::arrays::{array_of, lens, reals};
use crate::estimate::{BARRIER_NANOS, WAKE_NANOS};
use crate::sizes::product;

const CYCLES_PER_NANO: f64 = 3.0;
/// The `f32` elements that stay in a core's own cache.
const CACHE: f64 = 80_000.0;
/// Moving one element to or from the shared cache or memory.
const FAR: f64 = 0.45;
/// What remains of that when a product, which keeps computing meanwhile, does the moving.
const HIDDEN: f64 = 0.15;
/// Moving one within the core's own caches.
const NEAR: f64 = 0.05;
/// Starting to read or write a run of neighbouring elements there.
const RUN: f64 = 80.0;
/// The elements of a run that cost double, until the hardware prefetcher has caught up.
const RAMP: f64 = 800.0;
/// Setting up the views and vertices of a phase, and of a tile.
const CALL: f64 = 1500.0;
/// Starting and storing a register tile.
const TILE_ENDS: f64 = 24.0;
/// The shape of the vertices' register tile and of their blocking.
const TILE_ROWS: f64 = vertices::TILE_ROWS as f64;
const ROW_BLOCK: f64 = vertices::ROW_BLOCK as f64;
const DEPTH_BLOCK: f64 = vertices::DEPTH_BLOCK as f64;

/// Cycles of arithmetic, and of waiting for data.
#[derive(Clone, Copy, Default)]
struct Cycles {
    compute: f64,
    exchange: f64,
}

impl Cycles {
    fn plus(self, other: Self) -> Self {
        Self { compute: self.compute + other.compute, exchange: self.exchange + other.exchange }
    }

    fn times(self, factor: f64) -> Self {
        Self { compute: self.compute * factor, exchange: self.exchange * factor }
    }
}

/// The wall cycles of each phase of a plan, and its nanoseconds of synchronisation.
pub(super) struct Cost([(&'static str, Cycles, f64); 3]);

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
    ) -> Cycles {
        let ([d, h, w], c, ([all_d, all_h, all_w], all_c)) = (field, channels as f64, whole);
        let run = if self.channels_first {
            run_len([c, d, h, w], [all_c, all_d, all_h, all_w])
        } else {
            run_len([d, h, w, c], [all_d, all_h, all_w, all_c])
        };
        let elements = d * h * w * c;
        let per_vector = if transposes { 3.0 } else { 1.2 };
        let vector = self.lanes.min(run);
        Cycles {
            compute: elements * per_vector / vector,
            exchange: elements * (FAR + (RUN + FAR * run.min(RAMP)) / run.max(4.0)),
        }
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
        per_term * depth + (wide + narrow) * (full + half) * passes * TILE_ENDS
    }

    /// One repeat of the spatial vertex, whose rows come in runs of `width`.
    fn spatial_product(&self, rows: f64, depth: f64, columns: usize, width: usize) -> f64 {
        let vectors = rows / width as f64 * padded(width) as f64 / self.lanes;
        let per_term = if columns == 1 { 0.9 } else { 0.56 * columns as f64 };
        (vectors / 4.0).ceil() * 4.0 * (per_term * depth + 2.0 * (columns + 1) as f64)
    }

    fn staging(&self, block: &Region, window: &Window) -> Cycles {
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
        let mut cycles = item.times(block.positions[0].len() as f64);
        cycles.compute += CALL / 2.0 * count(&window.pieces());
        // Strided rows are copied an element at a time.
        if window.spans[2].step > 1 && (self.channels_first || planar) {
            cycles.compute += window.len() as f64;
        }
        cycles
    }

    fn tile(&self, tile: &Region) -> Cycles {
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
            let Phase { results: own, taps, .. } = phases[axis];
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
        let mut phase = self.staging(&block, &window).times(stagings);
        phase.compute += repeats as f64 * products + 2.0 * (rows + depth) + CALL;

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
        let block = phase.times(phase_count).plus(result.times(batch as f64));
        let stored = if gradient { count(&lens(&lowering.in_weights(tile))) } else { 0.0 };
        block
            .times(count(&counts))
            .plus(Cycles { compute: CALL + stored / 2.0, exchange: stored * FAR })
    }
}

impl Cost {
    pub fn new(lowering: &Lowering, buffers: &Buffers) -> Self {
        let model = Model {
            lowering,
            lanes: lowering.level.lanes() as f64,
            depthwise: lowering.method() == Method::Depthwise,
            channels_first: lowering.problem.layout == Layout::ChannelsFirst,
        };
        let (slots, slices) = (lowering.partition[Field::Threads] as f64, lowering.slices() as f64);
        let tiles = product(&lowering.cuts(&lowering.slice(0)).counts) as f64;
        // Threads never finish together, and smaller tiles even them out.
        let rounds = (tiles / slots).ceil() + if slots > 1.0 && tiles > 1.0 { 0.15 } else { 0.0 };
        // The shared cache is not ours to count on, so a larger slot must earn its keep. Wider
        // vectors lose more work while they wait.
        let doublings = (buffers.slot.len() as f64 / CACHE).log2().max(0.0);
        let caution = 1.0 + 0.015 * (model.lanes / 8.0).max(1.0) * doublings;
        let convolve = model.tile(&lowering.largest_tile()).times(rounds * slices * caution);
        let copy = |elements: f64| {
            Cycles { compute: elements / 2.0, exchange: elements * FAR }.times(slices / slots)
        };
        let barriers = |shape: &[usize]| {
            if product(shape) > 0 { slices * BARRIER_NANOS } else { 0.0 }
        };
        let wake = if slots > 1.0 { WAKE_NANOS + BARRIER_NANOS * slots } else { 0.0 };
        Self([
            ("weights", copy(count(&buffers.weights)), barriers(&buffers.weights)),
            ("tiles", convolve, wake + slices * BARRIER_NANOS),
            (
                "sums",
                copy(count(&buffers.partials) + count(&buffers.total)),
                2.0 * barriers(&buffers.partials),
            ),
        ])
    }

    pub fn nanos(&self) -> f64 {
        self.0
            .iter()
            .map(|(_, cycles, sync)| (cycles.compute + cycles.exchange) / CYCLES_PER_NANO + sync)
            .sum()
    }

    pub fn phases(&self) -> Vec<PhaseCost> {
        let mut phases = Vec::new();
        for &(name, cycles, sync) in &self.0 {
            let nanos = cycles.times(1.0 / CYCLES_PER_NANO);
            if sync > 0.0 {
                phases.push(PhaseCost::from_nanos(name, nanos.compute, nanos.exchange, sync));
            }
        }
        phases
    }
}
