//! What a partition means for a problem: slices, tiles and blocks.

use std::ops::Range;

use tilekit_codelets::Level;
use tilekit_codelets::conv::{PANEL_GRAIN, SLIDING_TERMS, SLIDING_WIDTH, WinogradTile};

use super::axes::{Axes, Ranges};
use super::geometry::Phase;
use super::machine::Machine;
use super::partition::{Field, Method, Partition};
use super::problem::{Problem, Subproblem, digits, short_box};
use super::tiling::Tiling;
use crate::arrays::{array_of, ranges_of};
use crate::conv::params::Layout;
use crate::plan::sizes::{part, product, round_up};

/// See [`Lowering::window_layout`].
const REPAYING_USES: usize = 256;
/// See [`Lowering::peels`]: the most products that an element is in, and the fewest elements.
const PEELING_USES: usize = 600;
const PEELING_ELEMENTS: usize = 8192;
/// Terms that lie a multiple of so many elements apart fall into a few sets of a cache.
pub(crate) const CLASHING_STEP: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lowering {
    pub problem: Problem,
    pub partition: Partition,
    pub level: Level,
    /// The columns of a packed panel.
    pub panel_width: usize,
    /// The largest block. It has whole Winograd tiles, and a weight gradient's is no long sum.
    pub block: [usize; 4],
    pub tilings: [Tiling; 3],
    /// The output and input channels of a full serial slice.
    slice_outs: usize,
    slice_ins: usize,
    /// Tiles cut their columns at multiples of this.
    column_grain: usize,
}

/// The tiles of one slice, as a grid.
pub(crate) struct Cuts {
    /// The counts along the axes of what the pass writes.
    kept: Axes<usize>,
    /// The counts along the four axes that are summed over.
    summed: [usize; 4],
}

/// One tile's place in that grid.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// Which partial sum it writes.
    pub partial: usize,
    pub kept: Axes<usize>,
}

impl Cuts {
    pub fn partials(&self) -> usize {
        product(&self.summed)
    }

    pub fn tiles(&self) -> usize {
        product(&self.kept.stacked(self.partials()))
    }

    pub fn place(&self, tile: usize) -> Place {
        let [partial, kept @ ..] = digits(tile, self.kept.stacked(self.partials()));
        Place { partial, kept: kept.into() }
    }
}

/// The parts along each axis of a slice that is not a group or an output channel.
struct Counts {
    positions: [usize; 4],
    ins: usize,
    kernel: [usize; 3],
}

/// The first of the longest axes, which is the one that gets split.
pub(crate) fn longest(lens: [usize; 3]) -> usize {
    let first = usize::from(lens[1] > lens[0]);
    if lens[2] > lens[first] { 2 } else { first }
}

/// Whole panels, if there are enough of them for `count` parts.
fn grain(len: usize, count: usize, panel_width: usize) -> usize {
    if len.div_ceil(panel_width) >= count { panel_width } else { 1 }
}

/// The widest of `count` parts.
fn widest(len: usize, count: usize, grain: usize) -> usize {
    len.div_ceil(grain).div_ceil(count).saturating_mul(grain).min(len)
}

impl Lowering {
    pub fn new(problem: &Problem, partition: Partition, level: Level) -> Self {
        let problem = &partition.method.posed(problem);
        let method = if partition.method == Method::Broadcast {
            Method::Depthwise
        } else {
            partition.method
        };
        let [_, columns] = method.arrange(problem.groups, problem.outs);
        // Depthwise products load a vector each, so wide panels would mostly add padding.
        let vectors = match (method, problem.layout) {
            (Method::Depthwise, Layout::ChannelsFirst) => 1,
            (Method::Depthwise, _) => 2,
            _ => level.registers() / 8,
        };
        let strip = level.lanes() * vectors;
        let panel_width = match strip.min(round_up(columns, PANEL_GRAIN)).max(PANEL_GRAIN) {
            // Three vectors are as fast as four, and some counts of columns then need no narrow band.
            64 if columns.is_multiple_of(48) && !columns.is_multiple_of(64) => 48,
            // On AVX2 they spare a band of a single vector.
            16 if method != Method::Depthwise
                && level.lanes() == 8
                && (17..=24).contains(&columns) =>
            {
                32
            }
            width => width,
        };
        let tilings = Tiling::of(problem, method.tile());
        let mut block = partition.block();
        for axis in 1..3 {
            block[axis + 1] = round_up(block[axis + 1], tilings[axis].grain());
        }
        let serial = partition[Field::SerialOuts];
        let [_, slice_grain] = method.arrange(1, grain(problem.outs, serial, panel_width));
        let outs = widest(problem.outs, serial, slice_grain).max(1);
        let ins = widest(problem.ins, partition[Field::SerialIns], 1).max(1);
        let [_, columns] = method.arrange(problem.groups, outs);
        let [_, count] = method.arrange(partition[Field::Groups], partition[Field::Outs]);
        let column_grain = grain(columns, count, panel_width);
        Self {
            problem: *problem,
            partition,
            level,
            panel_width,
            block: if problem.writes_weights() { short_box(block) } else { block },
            tilings,
            slice_outs: outs,
            slice_ins: ins,
            column_grain,
        }
    }

    /// The method of the problem as it is posed.
    pub fn method(&self) -> Method {
        if self.partition.method == Method::Broadcast {
            Method::Depthwise
        } else {
            self.partition.method
        }
    }

    /// The same plan for the gradient of the padded input.
    pub fn unfolded(&self) -> Self {
        let axes = array_of(|axis| self.problem.axes[axis].unfolded());
        Self { problem: Problem { axes, ..self.problem }, ..*self }
    }

    /// Positions are cut at multiples of these.
    pub fn grains(&self) -> [usize; 4] {
        [1, 1, self.tilings[1].grain(), self.tilings[2].grain()]
    }

    /// The Winograd tiles along the height and the width.
    pub fn tiles(&self) -> [WinogradTile; 2] {
        [self.tilings[1].tile, self.tilings[2].tile]
    }

    /// The points of a tile, each of which has weights of its own. A direct sum has one.
    pub fn points(&self) -> usize {
        self.tilings[1].tile.points() * self.tilings[2].tile.points()
    }

    /// The shape of the packed weights of `region`.
    pub fn packed_shape(&self, region: &Subproblem) -> [usize; 7] {
        let mut shape = self.in_weights(region).panel_shape(self.panel_width);
        if self.method().is_winograd() {
            shape[0] = shape[0].saturating_mul(self.points());
            for axis in 0..3 {
                shape[2 + axis] = self.tilings[axis].pieces;
            }
        }
        shape
    }

    /// Whether a row-major source of `f32` has the layout that the vertex reads.
    pub fn has_lanes_in_place(&self) -> bool {
        let problem = &self.problem;
        let suits = match self.method() {
            Method::Spatial => false,
            // Its terms are positions.
            _ if problem.writes_weights()
                && (problem.groups * problem.ins).is_multiple_of(CLASHING_STEP) =>
            {
                false
            }
            // Each panel would pick its few lines out of every position, which is slow in memory.
            Method::Depthwise
                if problem.writes_weights()
                    && problem.groups > self.panel_width
                    && self.outgrows_caches() =>
            {
                false
            }
            Method::Depthwise => problem.ins == 1,
            _ => self.window_layout() == Layout::ChannelsLast,
        };
        suits
            && problem.layout == Layout::ChannelsLast
            && !problem.axes.iter().any(|axis| axis.flip_source)
    }

    /// Whether the results that read padding are computed apart from the others of `block`, which
    /// can then read the source in place. That pays where the copy would be much of the work.
    pub fn peels(&self, block: &Subproblem) -> bool {
        let problem = &self.problem;
        // A border has too few rows to repay a product for each group.
        let suits_groups = match self.method() {
            Method::Depthwise => problem.groups.is_multiple_of(PANEL_GRAIN),
            _ => problem.groups == 1,
        };
        let channels = block.groups.len().saturating_mul(block.ins.len());
        product(&block.position_lens()).saturating_mul(channels) >= PEELING_ELEMENTS
            && block.positions[3].len() >= 2 * SLIDING_WIDTH
            && product(&block.kernel_lens()).saturating_mul(block.outs.len()) <= PEELING_USES
            && self.has_lanes_in_place()
            && suits_groups
            && (Machine::of(self.level).fetches_ahead || problem.axes[2].steps().stride > 1)
            && !problem.phases_share_window()
    }

    /// Whether the source and the result together are too large for any cache.
    pub fn outgrows_caches(&self) -> bool {
        let problem = &self.problem;
        let (mut source, mut result) = (problem.ins as f64, problem.outs as f64);
        for axis in &problem.axes {
            (source, result) = (source * axis.source.len as f64, result * axis.result.len as f64);
        }
        (source + result) * problem.batch as f64 * problem.groups as f64
            > Machine::of(self.level).shared_cache
    }

    /// Whether the sliding vertex takes `block`, if its window is dense too.
    pub fn may_slide(&self, block: &Subproblem) -> bool {
        self.method() == Method::Depthwise
            && !self.problem.writes_weights()
            && block.terms() <= SLIDING_TERMS
            && block.positions[3].len()
                >= SLIDING_WIDTH / 2 * self.problem.axes[2].steps().results.step
    }

    /// The layout of a staged window. The products are fastest where the terms of a sum are
    /// neighbours, which repays a transposition if each element is in enough products. It takes
    /// fewer beside a wide panel, which drives scattered terms out of the first-level cache.
    pub fn window_layout(&self) -> Layout {
        if self.method().is_winograd() {
            return Layout::ChannelsLast;
        }
        let outs = self.slice_outs / self.partition[Field::Outs];
        let uses = product(&self.problem.whole().kernel_lens()).saturating_mul(outs);
        let enough = REPAYING_USES * PANEL_GRAIN / self.panel_width;
        match self.problem.writes_weights() {
            _ if uses < enough || self.problem.ins < PANEL_GRAIN => self.problem.layout,
            true => Layout::ChannelsFirst,
            false => Layout::ChannelsLast,
        }
    }

    /// The serial slices, a shorter last one included.
    pub fn slices(&self) -> usize {
        let (outs, ins) = (self.slice_outs, self.slice_ins);
        self.problem.outs.div_ceil(outs).max(self.problem.ins.div_ceil(ins)).max(1)
    }

    pub fn has_remainder(&self) -> bool {
        let (outs, ins) = (self.slice_outs, self.slice_ins);
        !self.problem.outs.is_multiple_of(outs) || !self.problem.ins.is_multiple_of(ins)
    }

    /// Whether the slices are terms of one sum, rather than parts of what the pass writes.
    pub fn slices_add_up(&self) -> bool {
        self.slice_ins < self.problem.ins && !self.problem.writes_weights()
    }

    pub fn slice(&self, index: usize) -> Subproblem {
        let cut = |len: usize, width: usize| {
            if width >= len { 0..len } else { index * width..len.min((index + 1) * width) }
        };
        let (outs, ins) = (self.slice_outs, self.slice_ins);
        let (outs, ins) = (cut(self.problem.outs, outs), cut(self.problem.ins, ins));
        Subproblem { outs, ins, ..self.problem.whole() }
    }

    /// The ranges that `region` covers in the weights.
    pub fn in_weights(&self, region: &Subproblem) -> Ranges {
        let Subproblem { groups, outs, ins, kernel, .. } = region.clone();
        let [repeat, column] = self.method().arrange(groups, outs);
        Axes { repeat, middle: self.problem.filter_order(ins, kernel), column }
    }

    /// The same in the result.
    pub fn in_result(&self, region: &Subproblem) -> Ranges {
        let Subproblem { groups, outs, positions, .. } = region.clone();
        let [repeat, column] = self.method().arrange(groups, outs);
        Axes { repeat, middle: positions, column }
    }

    /// The same in whichever of the two the pass writes, with the taps in their stored order.
    pub fn written(&self, region: &Subproblem) -> Ranges {
        if !self.problem.writes_weights() {
            return self.in_result(region);
        }
        let kernel = ranges_of(|axis| {
            let (taps, relation) = (&region.kernel[axis], &self.problem.axes[axis]);
            let len = relation.taps.len;
            if relation.flip_taps { len - taps.end..len - taps.start } else { taps.clone() }
        });
        self.in_weights(&Subproblem { kernel, ..region.clone() })
    }

    /// The parts along the positions, input channels and kernel of `slice`. None is empty unless
    /// its whole axis is.
    fn counts(&self, slice: &Subproblem) -> Counts {
        let count = |field, len: usize| self.partition[field].min(len).max(1);
        let along_longest = |field, lens: [usize; 3]| {
            array_of(|axis| if axis == longest(lens) { count(field, lens[axis]) } else { 1 })
        };
        let [batch, field @ ..] = slice.position_lens();
        let grains = self.grains();
        let field =
            array_of(
                |i| if grains[i + 1] > 1 { field[i].div_ceil(grains[i + 1]) } else { field[i] },
            );
        let [depth, height, width] = along_longest(Field::Positions, field);
        let positions = [count(Field::Batch, batch), depth, height, width];
        let kernel = along_longest(Field::Kernel, slice.kernel_lens());
        Counts { positions, ins: count(Field::Ins, slice.ins.len()), kernel }
    }

    pub fn cuts(&self, slice: &Subproblem) -> Cuts {
        let Counts { positions, ins, kernel } = self.counts(slice);
        let filter = self.problem.filter_order(ins, kernel);
        let (middle, summed) =
            if self.problem.writes_weights() { (filter, positions) } else { (positions, filter) };
        let method = self.method();
        let [repeats, columns] = method.arrange(slice.groups.len(), slice.outs.len());
        let [asked_repeats, asked_columns] =
            method.arrange(self.partition[Field::Groups], self.partition[Field::Outs]);
        let repeat = asked_repeats.min(repeats).max(1);
        let column = asked_columns.min(columns.div_ceil(self.column_grain)).max(1);
        Cuts { kept: Axes { repeat, middle, column }, summed }
    }

    /// The tile at a place of the grid.
    pub fn tile(&self, slice: &Subproblem, cuts: &Cuts, place: Place) -> Subproblem {
        let (Axes { repeat, middle: kept, column }, summed) =
            (place.kept, digits(place.partial, cuts.summed));
        let (at, filter) =
            if self.problem.writes_weights() { (summed, kept) } else { (kept, summed) };
        let Counts { positions, ins, kernel } = self.counts(slice);
        let (in_index, tap_index) = self.problem.split_filter(filter);
        let Axes { repeat: repeats, column: columns, .. } = self.in_result(slice);
        let [groups, outs] = self.method().arrange(
            part(&repeats, repeat, cuts.kept.repeat, 1),
            part(&columns, column, cuts.kept.column, self.column_grain),
        );
        let kernel = ranges_of(|i| part(&slice.kernel[i], tap_index[i], kernel[i], 1));
        Subproblem {
            positions: ranges_of(|i| {
                part(&slice.positions[i], at[i], positions[i], self.grains()[i])
            }),
            groups,
            outs,
            ins: part(&slice.ins, in_index, ins, 1),
            kernel,
        }
    }

    /// `region` with its columns begun at a panel's edge, since packed weights cannot be entered
    /// anywhere else.
    pub fn panel_aligned(&self, region: &Subproblem) -> Subproblem {
        let Axes { repeat: repeats, column: mut columns, .. } = self.in_result(region);
        columns.start -= columns.start % self.panel_width;
        let [groups, outs] = self.method().arrange(repeats, columns);
        Subproblem { groups, outs, ..region.clone() }
    }

    /// The most columns that `panel_aligned` adds to a slice or, if those are ragged too, a tile.
    fn slack(&self, ragged_tiles: bool) -> usize {
        let width = self.panel_width;
        let ragged_slices = self.method() != Method::Depthwise
            && self.slice_outs < self.problem.outs
            && !self.slice_outs.is_multiple_of(width);
        let reads_packed = !self.problem.writes_weights();
        if (ragged_slices || ragged_tiles) && reads_packed { width - 1 } else { 0 }
    }

    /// A region that is as large along each axis as any slice once aligned.
    pub fn largest_slice(&self) -> Subproblem {
        let slice = self.slice(0);
        Subproblem { outs: 0..(slice.outs.end + self.slack(false)).min(self.problem.outs), ..slice }
    }

    /// The same for tiles.
    pub fn largest_tile(&self) -> Subproblem {
        let (slice, method) = (self.slice(0), self.method());
        let Counts { positions, ins, kernel } = self.counts(&slice);
        let counts = self.cuts(&slice).kept;
        let most = |range: &Range<usize>, count| 0..widest(range.len(), count, 1);
        let Axes { repeat: repeats, column: columns, .. } = self.in_result(&slice);
        let [_, all] = method.arrange(self.problem.groups, self.problem.outs);
        let columns = widest(columns.len(), counts.column, self.column_grain)
            + self.slack(self.column_grain != self.panel_width);
        let [groups, outs] = method.arrange(most(&repeats, counts.repeat), 0..columns.min(all));
        Subproblem {
            positions: ranges_of(|i| {
                0..widest(slice.positions[i].len(), positions[i], self.grains()[i])
            }),
            groups,
            outs,
            ins: most(&slice.ins, ins),
            kernel: ranges_of(|axis| most(&slice.kernel[axis], kernel[axis])),
        }
    }

    /// The same for the blocks of `tile` and of any smaller tile, and for the phases that shape
    /// their windows.
    pub fn largest_block(&self, tile: &Subproblem) -> (Subproblem, [Phase; 3]) {
        let positions = ranges_of(|i| 0..tile.positions[i].len().min(self.block[i]));
        let block = Subproblem { positions, ..tile.clone() };
        let shared = self.problem.phases_share_window();
        let phases = array_of(|axis| {
            let mut phase = self.problem.axes[axis].steps();
            phase.results.count = block.positions[axis + 1].len().div_ceil(phase.results.step);
            phase.taps.count = block.kernel[axis].len().div_ceil(phase.taps.step);
            phase.taps.count += usize::from(shared && phase.results.step > 1);
            phase
        });
        (block, phases)
    }

    /// The axes of the weights that run backwards.
    pub fn weight_flips(&self) -> Axes<bool> {
        let middle =
            self.problem.filter_order(false, array_of(|axis| self.problem.axes[axis].flip_taps));
        Axes { repeat: false, middle, column: false }
    }
}
