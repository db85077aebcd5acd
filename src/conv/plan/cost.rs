//! The planner's model of time. It counts cycles, and only has to rank partitions.

use tilekit_codelets::conv::{
    self as vertices, PANEL_GRAIN, SLIDING_WIDTH, TILE_ROWS, register_tile, rolls, short_rows,
};

use super::buffers::Buffers;
use super::geometry;
use super::lowering::Lowering;
use super::machine::Machine;
use super::partition::{Field, Method};
use super::problem::Subproblem;
use super::tiling::Points;
use super::window::{Window, padded};
use crate::arrays::{array_of, reals};
use crate::conv::params::Layout;
use crate::plan::{BARRIER_NANOS, Cost, Phase, wake_nanos};

/// The cycles that a multiply-add takes to issue, and until its sum can be used again.
const MULTIPLY_ADD: f64 = 0.5;
const LATENCY: f64 = 4.0;
/// Starting a band of register tiles.
const BAND_START: f64 = 50.0;
/// Copying an element that is no part of a vector.
const SINGLE: f64 = 1.5;
/// Gathering threads that the layer before has left awake.
const REJOINING_NANOS: f64 = 2000.0;
/// The shape of the vertices' blocking.
const ROW_BLOCK: f64 = vertices::ROW_BLOCK as f64;
const DEPTH_BLOCK: f64 = vertices::DEPTH_BLOCK as f64;

struct Model<'a> {
    lowering: &'a Lowering,
    machine: &'static Machine,
    lanes: f64,
    channels_first: bool,
    /// How much longer it takes to begin a run of the source or the result than in the shared cache.
    remoteness: f64,
}

fn count(lens: &[usize]) -> f64 {
    lens.iter().fold(1.0, |count, &len| count * len as f64)
}

/// The length of the dense runs of a box of `lens` in a dense array of `whole`, outermost first.
fn run_len(lens: [f64; 4], whole: [usize; 4]) -> f64 {
    let cut = (0..4).rev().find(|&axis| lens[axis] < whole[axis] as f64).unwrap_or(0);
    lens[cut..].iter().product::<f64>().max(1.0)
}

/// How a block's part of a caller's tensor reaches a vertex, or comes from one.
#[derive(Clone, Copy, PartialEq)]
enum Passage {
    InPlace,
    Copied,
    Transposed,
}

impl Model<'_> {
    /// `field` by `channels` of a tensor whose field and channels are `whole`.
    fn pass(
        &self,
        field: [f64; 3],
        channels: usize,
        whole: ([usize; 3], usize),
        passage: Passage,
    ) -> Cost {
        let ([d, h, w], c, ([all_d, all_h, all_w], all_c)) = (field, channels as f64, whole);
        let run = if self.channels_first {
            run_len([c, d, h, w], [all_c, all_d, all_h, all_w])
        } else {
            run_len([d, h, w, c], [all_d, all_h, all_w, all_c])
        };
        let (machine, elements) = (self.machine, d * h * w * c);
        let moving = elements * (machine.far + machine.ramping(run) * self.remoteness);
        let vectors = elements / self.lanes.min(run);
        match passage {
            Passage::InPlace => Cost::exchange(moving - elements * (machine.far - machine.hidden)),
            Passage::Copied => Cost::compute(vectors * machine.copy) + Cost::exchange(moving),
            Passage::Transposed => {
                Cost::compute(vectors * machine.transposition) + Cost::exchange(moving)
            }
        }
    }

    /// One repeat of the direct or the depthwise vertex.
    fn product(&self, rows: f64, depth: f64, columns: usize) -> f64 {
        let (lowering, lanes) = (self.lowering, self.lowering.level.lanes());
        let (lanewise, passes) =
            (lowering.method() == Method::Depthwise, (depth / DEPTH_BLOCK).ceil());
        let band = |columns: usize| {
            let [tall, wide] = register_tile(lowering.level, columns);
            let [tall, short, wide] = reals(if lanewise {
                [TILE_ROWS, TILE_ROWS / 2, wide]
            } else {
                [tall, short_rows(tall), wide]
            });
            let tile = |rows: f64| {
                let loads = wide + if lanewise { rows * wide } else { rows };
                let term = (rows * wide * MULTIPLY_ADD).max(loads * self.machine.load).max(LATENCY);
                term * depth + passes * (self.machine.tile + rows * wide / 2.0)
            };
            let full =
                ((rows - if rows == tall { 0.0 } else { 2.0 * short }) / tall).ceil().max(0.0);
            let cycles =
                full * tile(tall) + ((rows - full * tall) / short).ceil().max(0.0) * tile(short);
            (cycles + passes * BAND_START) * (columns.div_ceil(lanes) as f64 / wide)
        };
        let (width, rest) = (lowering.panel_width, columns % lowering.panel_width);
        (columns / width) as f64 * band(width) + if rest > 0 { band(rest) } else { 0.0 }
    }

    /// How much slower a product is if the cache lines of its terms drive out those of its panel.
    fn crowding(&self, depth: f64, across: &geometry::Phase) -> f64 {
        let (lowering, line) = (self.lowering, PANEL_GRAIN as f64);
        let is_planar = match lowering.method() {
            Method::Depthwise if lowering.problem.ins == 1 => return 1.0,
            // Each multiply-add loads a line of its own, and the weight gradient reuses none soon.
            Method::Depthwise => {
                let misses = if lowering.problem.writes_weights() { 3.0 } else { 1.0 };
                return 1.0 + misses * self.machine.crowding;
            }
            Method::Pointwise => self.channels_first,
            _ => lowering.window_layout() == Layout::ChannelsFirst,
        };
        let each_term = match (lowering.problem.writes_weights(), is_planar) {
            (true, true) => (across.stride as f64).min(line),
            (true, false) => line,
            (false, true) => line / across.taps.count.max(1) as f64,
            (false, false) => 1.0,
        };
        let terms = depth / (depth / DEPTH_BLOCK).ceil().max(1.0);
        let held = terms * (each_term + lowering.panel_width as f64);
        1.0 + self.machine.crowding * (held / self.machine.first_level - 1.0).clamp(0.0, 1.0)
    }

    /// One repeat of the spatial vertex, whose rows come in runs of `width`.
    fn spatial_product(&self, rows: f64, depth: f64, columns: usize, width: usize) -> f64 {
        let vectors = rows / width as f64 * padded(width) as f64 / self.lanes;
        let per_term = self.machine.spatial * (columns as f64).max(1.3);
        (vectors / 4.0).ceil() * 4.0 * (per_term * depth + 4.0 * (columns + 1) as f64) + BAND_START
    }

    /// The same for the sliding vertex.
    fn sliding_product(
        &self,
        rows: f64,
        ins: usize,
        columns: usize,
        phases: &[geometry::Phase; 3],
    ) -> f64 {
        let (taps, across) = (array_of(|axis| phases[axis].taps.count), &phases[2]);
        let (width, depth) = (across.results.count.max(1), count(&taps) * ins as f64);
        let Machine { sliding, tile: start, .. } = *self.machine;
        let row = if rolls(ins, taps, across.stride, across.dilation) {
            width as f64 * (sliding * depth + 1.5) + 2.0 * start
        } else {
            let tile = SLIDING_WIDTH as f64 * depth * sliding + 4.0 * start;
            width.div_ceil(SLIDING_WIDTH) as f64 * tile
        };
        rows / width as f64 * (columns as f64 / self.lanes).ceil() * row
    }

    /// `is_unpadded` tells that the vertex takes its source without padding.
    fn staging(&self, block: &Subproblem, window: &Window, is_unpadded: bool) -> (Cost, Passage) {
        let (lowering, problem) = (self.lowering, &self.lowering.problem);
        let source = (array_of(|axis| problem.axes[axis].source.len), problem.groups * problem.ins);
        let (extents, method) = (window.extents(), lowering.method());
        let field =
            array_of(
                |axis| if is_unpadded { extents[axis].min(source.0[axis]) } else { extents[axis] },
            );
        let planar = method == Method::Spatial
            || (method != Method::Depthwise && lowering.window_layout() == Layout::ChannelsFirst);
        let peels = !is_unpadded && lowering.peels(block);
        // Along one axis, only the first and the last block have padding.
        let is_inside = || {
            let is_line =
                problem.axes[1].result.len == 1 && block.positions[3].len() * 4 < source.0[2];
            is_line || problem.axes.iter().all(|axis| !axis.is_padded())
        };
        let passage = if method == Method::Pointwise
            || (lowering.has_lanes_in_place() && (is_unpadded || peels || is_inside()))
        {
            Passage::InPlace
        } else if planar != self.channels_first || (method == Method::Depthwise && problem.ins > 1)
        {
            Passage::Transposed
        } else {
            Passage::Copied
        };
        let item = self.pass(reals(field), block.groups.len() * block.ins.len(), source, passage);
        let mut cost = item * block.positions[0].len() as f64;
        if passage != Passage::InPlace {
            cost.compute += self.machine.call / 2.0 * count(&window.pieces());
            // Strided rows are copied an element at a time.
            if window.spans[2].step > 1 && (self.channels_first || planar) {
                cost.compute += window.len() as f64;
            }
        } else if peels {
            cost.compute += 3.0 * self.machine.call;
        }
        (cost, passage)
    }

    fn result_passage(&self) -> Passage {
        let (method, problem) = (self.lowering.method(), &self.lowering.problem);
        let scatters = method == Method::Depthwise && problem.outs > 1;
        if self.channels_first != (method == Method::Spatial) || scatters {
            Passage::Transposed
        } else if problem.writes_weights() || method == Method::Spatial {
            Passage::Copied
        } else {
            Passage::InPlace
        }
    }

    /// What a product loses by fetching `panels` again for each block of its rows.
    fn fetching(&self, panels: f64, rows: f64, working_set: f64, computing: f64) -> f64 {
        let (machine, fetched) = (self.machine, panels * (rows / ROW_BLOCK).ceil());
        let from_afar = machine.spilled(working_set) * fetched;
        let whole = self.lowering.packed_shape(&self.lowering.problem.whole());
        let far = machine.far_among(count(&whole));
        machine.near * fetched + (machine.hidden * from_afar).max(far * from_afar - computing)
    }

    /// The transforms and products of a block, beside `staged` other elements in the cache.
    fn winograd(&self, block: &Subproblem, staged: f64) -> Cost {
        let (lowering, machine) = (self.lowering, self.machine);
        let Points { input, products } = Points::largest(lowering, block);
        let (mut residues, mut depth, mut axes) = (1.0, block.ins.len() as f64, 0.0);
        for (axis, tiling) in lowering.tilings.iter().enumerate() {
            residues *= tiling.spacing.min(block.positions[axis + 1].len()) as f64;
            depth *= tiling.pieces as f64;
            axes += f64::from(tiling.tile.points() > 1);
        }
        let (repeats, rows, columns) =
            (count(&products[..2]), count(&products[2..6]), block.outs.len());
        let strips = (columns as f64 / products[6] as f64).ceil();
        let (panels, transformed) = (repeats * depth * padded(columns) as f64, count(&input));
        let (moved, held) =
            (transformed + repeats * rows * padded(columns) as f64, transformed + count(&products));
        let computing = repeats * self.product(rows, depth, columns);
        let compute = computing
            + moved / self.lanes * machine.transform * axes
            + machine.call * (0.5 + strips);
        // The rows of a product lie apart, so each that has spilled begins a run.
        let scattered = machine.spilled(held / 4.0) * machine.run / input[6] as f64;
        let exchange = self.fetching(panels, rows, panels + held + staged, computing)
            + moved
                * 2.0
                * (machine.near + machine.spilled(held + staged) * machine.far + scattered)
            + held * machine.spilled(held + panels.min(machine.cache)) * machine.hidden;
        (Cost::compute(compute) + Cost::exchange(exchange)) * residues + self.skipping(block)
    }

    /// Each residue of a dilation skips the positions of the others, so each position begins a run.
    fn skipping(&self, block: &Subproblem) -> Cost {
        let (lowering, machine) = (self.lowering, self.machine);
        if self.channels_first || lowering.tilings[2].spacing == 1 {
            return Cost::default();
        }
        let (all, mut cycles) = (count(&lowering.problem.whole().position_lens()), 0.0);
        for channels in [block.ins.len(), block.outs.len()] {
            let run = count(&[block.groups.len(), channels]);
            cycles +=
                (machine.run + machine.far * run) * machine.spilled(all * run) * machine.remoteness
                    / 3.0;
        }
        Cost::exchange(cycles * count(&block.position_lens()))
    }

    /// The products of one of the `phase_count` phases of a block, likewise.
    fn direct(
        &self,
        block: &Subproblem,
        [results, phase_count, staged]: [f64; 3],
        phases: &[geometry::Phase; 3],
        slides: bool,
    ) -> Cost {
        let (machine, method) = (self.machine, self.lowering.method());
        let (gradient, terms) =
            (self.lowering.problem.writes_weights(), block.terms() as f64 / phase_count);
        let [repeats, columns] = method.arrange(block.groups.len(), block.outs.len());
        let (rows, depth) = if gradient { (terms, results) } else { (results, terms) };
        let computing = repeats as f64
            * match method {
                Method::Spatial => {
                    self.spatial_product(rows, depth, columns, phases[2].results.count.max(1))
                }
                _ if slides => self.sliding_product(rows, block.ins.len(), columns, phases),
                _ => self.product(rows, depth, columns) * self.crowding(depth, &phases[2]),
            };
        // What does not stay in the cache is fetched again for each block of rows or of terms.
        let line_up =
            (repeats * if method == Method::Spatial { columns } else { padded(columns) }) as f64;
        let (panels, sums) = (line_up * depth, line_up * rows);
        let revisited = 2.0 * sums * (depth / DEPTH_BLOCK).ceil();
        // Sums that are stored once, and in place, need not stay in the cache.
        let is_final =
            depth <= DEPTH_BLOCK && phase_count == 1.0 && self.result_passage() == Passage::InPlace;
        let held = if is_final { line_up * rows.min(ROW_BLOCK) * f64::from(!slides) } else { sums };
        let staged = staged + if gradient { panels } else { held };
        let working_set = staged + if gradient { sums } else { panels } * phase_count;
        let exchange = self.fetching(panels, rows, working_set, computing)
            + (machine.near + machine.spilled(working_set) * machine.hidden) * revisited
            + machine.spilled(1.5 * staged) * 2.0 * machine.far * staged;
        Cost::compute(computing + 2.0 * (rows + depth) + machine.call) + Cost::exchange(exchange)
    }

    fn tile(&self, tile: &Subproblem) -> Cost {
        let (lowering, problem) = (self.lowering, &self.lowering.problem);
        let (method, gradient, grains) =
            (lowering.method(), problem.writes_weights(), lowering.grains());
        let counts = tile.block_counts(lowering.block);
        let (mut block, mut blocks) = (tile.clone(), 1.0);
        for axis in 0..4 {
            let (len, grain) = (tile.positions[axis].end, grains[axis]);
            let widest = len.div_ceil(grain).div_ceil(counts[axis].max(1));
            block.positions[axis].end = (widest * grain).min(len);
            // Some blocks are a grain shorter, which matters where there are few grains.
            blocks *=
                (counts[axis] as f64 + len.div_ceil(grain) as f64 / widest.max(1) as f64) / 2.0;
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
        let (phase_count, shares) = (phase_count.max(1.0), problem.phases_share_window());
        let slides = lowering.may_slide(&block)
            && (shares || phase_count == 1.0)
            && Window::is_dense(&phases);
        let window = Window::new(lowering, &block, &phases);
        let (staging, passage) = self.staging(&block, &window, slides || method.is_winograd());
        // A product that reads in place passes over its source once.
        let is_streamed = passage == Passage::InPlace && !gradient;
        let staged = if is_streamed { 0.0 } else { window.len() as f64 };
        let products = if method.is_winograd() {
            self.winograd(&block, staged)
        } else {
            self.direct(&block, [results, phase_count, staged], &phases, slides)
        };

        let passage = self.result_passage();
        let result =
            (array_of(|axis| problem.axes[axis].result.len), problem.groups * problem.outs);
        let mut result =
            self.pass(reals(field), block.groups.len() * block.outs.len(), result, passage);
        if method == Method::Spatial && phases[2].results.step > 1 {
            result.compute +=
                count(&field) * count(&[block.groups.len(), block.outs.len()]) * SINGLE;
        }
        let block = products * phase_count
            + staging * if shares { 1.0 } else { phase_count }
            + result * batch as f64;
        let stored = match gradient {
            // The sums are cleared first, and read once more.
            true => {
                self.weights(tile)
                    + self.stash(count(&lowering.in_weights(tile).lens().into_array())) * 2.0
            }
            false => Cost::default(),
        };
        block * blocks + Cost::compute(self.machine.call) + stored
    }

    /// Packing the weights of `region`, or storing their gradient.
    fn weights(&self, region: &Subproblem) -> Cost {
        let (lowering, problem) = (self.lowering, &self.lowering.problem);
        let lens = lowering.in_weights(region).lens();
        let (elements, whole) =
            (count(&lens.into_array()), lowering.in_weights(&problem.whole()).lens());
        // The input gradient's columns are the inner channels of the weights.
        let run = match (problem.pass == crate::conv::Pass::InputGrad, self.channels_first) {
            (false, _) => run_len(reals(lens.middle), whole.middle),
            (true, false) => lens.column as f64,
            (true, true) => lens.column as f64 * count(&region.kernel_lens()),
        };
        let each = if run < 8.0 { SINGLE } else { self.machine.transposition / self.lanes };
        Cost::compute(elements * each) + Cost::exchange(self.machine.fetch(elements, run))
    }

    /// Writing `elements` of scratch that a later step reads.
    fn stash(&self, elements: f64) -> Cost {
        let machine = self.machine;
        // What they are made from, and the other operands, drive them out of the shared cache early.
        let far = machine.far_among(6.0 * elements);
        Cost::compute(elements * machine.copy / self.lanes)
            + Cost::exchange(elements * (machine.near + machine.spilled(elements) * far))
    }
}

/// The wall time of each phase of a plan.
pub(crate) fn phases(lowering: &Lowering, buffers: &Buffers) -> [Phase; 3] {
    let machine = Machine::of(lowering.level);
    let model = Model {
        lowering,
        machine,
        lanes: lowering.level.lanes() as f64,
        channels_first: lowering.problem.layout == Layout::ChannelsFirst,
        remoteness: if lowering.outgrows_caches() { machine.remoteness } else { 1.0 },
    };
    let (threads, slice) = (lowering.partition[Field::Threads], lowering.slice(0));
    let [slots, slices, tiles] = reals([threads, lowering.slices(), lowering.cuts(&slice).tiles()]);
    // Threads never finish together, and smaller tiles even them out.
    let rounds = (tiles / slots).ceil() + if slots > 1.0 && tiles > 1.0 { 0.15 } else { 0.0 };
    // The shared cache is not ours to count on, so a larger slot must earn its keep.
    let doublings = (buffers.slot.len() as f64 / machine.cache).log2().max(0.0);
    let convolve = model.tile(&lowering.largest_tile())
        * (rounds * slices * (1.0 + machine.caution * doublings));
    let barrier = if threads > 1 { BARRIER_NANOS } else { 0.0 };
    let step = |elements: f64, cycles: Cost, barriers: f64| match elements > 0.0 {
        true => {
            (cycles * (1.0 / slots) + Cost::compute(barriers * machine.call / 2.0))
                * (slices * machine.cycle)
                + Cost::sync(barriers * slices * barrier)
        }
        false => Cost::default(),
    };
    let (packed, sums) =
        (count(&buffers.weights), count(&buffers.partials_shape()) + count(&buffers.total_shape()));
    let mut packing = Cost::default();
    if packed > 0.0 {
        packing = model.weights(&slice) + model.stash(packed);
        if lowering.method().is_winograd() {
            packing = packing
                + model.stash(packed) * 2.0
                + Cost::compute(
                    slice.terms() as f64 * count(&[slice.groups.len(), slice.outs.len()]) * SINGLE,
                );
        }
    }
    let waking = if lowering.problem.is_layer { REJOINING_NANOS } else { wake_nanos(threads) };
    let gathering = if threads > 1 { waking + BARRIER_NANOS * slots } else { 0.0 };
    [
        step(packed, packing, 1.0).named("weights"),
        (convolve * machine.cycle + Cost::sync(gathering + slices * barrier)).named("tiles"),
        step(sums, model.stash(sums) * 2.0 + Cost::exchange(sums * machine.hidden), 2.0)
            .named("sums"),
    ]
}

/// Upper estimates for pacing a monitor: an element in a copy of any layout, and a multiply-add.
pub(crate) const ELEMENT_NANOS: f64 = 2.0;
pub(crate) const PRODUCT_NANOS: f64 = 0.1;
