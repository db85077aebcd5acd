//! The scratch of a plan, in `f32` elements. Sizes stick at the largest value, never overflow.

use tilekit_codelets::conv::DEPTH_BLOCK;

use super::axes::{Axes, Ranges};
use super::lowering::Lowering;
use super::partition::Method;
use super::problem::Subproblem;
use super::tiling::Points;
use super::window::{Window, padded};
use crate::plan::sizes::product;
use crate::schedule::{Arena, ScratchSize};

/// The most partial sums that are added one after another in `f32`. Their rounding errors can all
/// have one sign, so a longer chain is carried into `f64`, or added in pairs.
pub(crate) const MAX_ADDITIONS: usize = 64;
/// A vertex adds its terms in blocks, so this many make such a chain.
pub(crate) const LONG_SUM: usize = MAX_ADDITIONS * DEPTH_BLOCK;
/// A sum of no more terms keeps the error bound in `f32` however it is cut, so it is not carried.
const SHORT_SUM: usize = 512;
/// The most parts that peeling cuts a phase into: two borders for each axis, and the inside.
pub(crate) const MAX_PIECES: usize = 7;

/// What one running tile needs. See [`Slot`] and [`Room`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SlotSizes {
    pub window: usize,
    factor: usize,
    products: usize,
    sums: usize,
    addend: usize,
    carried: usize,
}

/// The memory of one running tile.
pub(crate) struct Slot<'a> {
    pub room: Room<'a>,
    /// A block's sums, or those of a tile of the weight gradient.
    pub sums: &'a mut [f32],
    /// A residual, in the layout of the sums.
    pub addend: &'a mut [f32],
    /// The total of a sum that is long, or folded.
    pub carried: &'a mut [f64],
}

/// What a method needs to compute a block's sums.
pub(crate) struct Room<'a> {
    pub window: &'a mut [f32],
    /// A block of the result's gradient, packed, or a Winograd method's transformed input.
    pub factor: &'a mut [f32],
    /// The sums of the spatial or a Winograd method, in that method's own form.
    pub products: &'a mut [f32],
}

/// The sizes of what lasts from one stage to the next. Those of unused buffers are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Buffers {
    /// The shape of the packed weights of one slice.
    pub weights: [usize; 7],
    /// The bias, or the partial sums of its gradient: `[copy, repeat, column]`.
    pub bias: [usize; 3],
    /// The shape of what one slice writes.
    pub sums: Axes<usize>,
    /// How many partial sums of that shape there are, if tiles or slices split a sum.
    pub partials: usize,
    /// Whether there is a running total of that shape too, since slices split the sum.
    pub has_total: bool,
    /// The length of that total's second level, in `f64`, if there are many slices.
    pub carried: usize,
    pub slot: SlotSizes,
}

/// The shape of the sums for `ranges`, with each row on a cache line's boundary.
pub(crate) fn padded_shape(ranges: &Ranges) -> [usize; 6] {
    Axes { column: padded(ranges.column.len()), ..ranges.lens() }.into_array()
}

pub(crate) fn sums_len(ranges: &Ranges) -> usize {
    product(&padded_shape(ranges))
}

/// The spatial method's sums, whose lanes run along the width.
pub(crate) fn spatial_shape(
    Axes { repeat, middle: [batch, depth, height, width], column }: Axes<usize>,
) -> [usize; 6] {
    [repeat, batch, depth, height, column, padded(width)]
}

impl SlotSizes {
    fn new(lowering: &Lowering) -> Self {
        let (problem, tile) = (&lowering.problem, lowering.largest_tile());
        let (block, phases) = lowering.largest_block(&tile);
        let window = Window::new(lowering, &block, &phases);
        let window = if problem.ins == 0 { 0 } else { padded(window.len()) };
        let in_result = lowering.in_result(&block);
        let mut sizes = Self { window, ..Self::default() };
        if problem.writes_weights() {
            let ranges = lowering.in_weights(&tile);
            let bias = product(&[ranges.repeat.len(), padded(ranges.column.len())]);
            sizes.sums = sums_len(&ranges).saturating_add(bias);
            sizes.factor = product(&in_result.panel_shape(lowering.panel_width));
            let additions = product(&tile.block_counts(lowering.block))
                .saturating_mul(additions(lowering, &block));
            let is_long = additions > MAX_ADDITIONS && product(&tile.position_lens()) > SHORT_SUM;
            sizes.carried = if is_long { sizes.sums } else { 0 };
            return sizes;
        }
        let (sums, is_carried) = (sums_len(&in_result), problem.is_long(&block) || problem.folds());
        let is_spatial = lowering.method() == Method::Spatial;
        if is_spatial {
            sizes.products = product(&spatial_shape(in_result.lens()));
        } else if lowering.method().is_winograd() {
            let points = Points::largest(lowering, &block);
            (sizes.factor, sizes.products) =
                (Points::len(points.input), Points::len(points.products));
        }
        sizes.sums = if !is_spatial || is_carried || problem.is_layer { sums } else { 0 };
        sizes.addend = if problem.is_layer { sums } else { 0 };
        sizes.carried = if is_carried { sums } else { 0 };
        sizes
    }

    /// The elements that every run uses.
    pub fn len(&self) -> usize {
        [self.factor, self.products, self.sums].into_iter().fold(self.window, usize::saturating_add)
    }

    pub fn size(&self) -> ScratchSize {
        // Each length is a whole number of cache lines.
        ScratchSize::default()
            .with::<f32>(self.len().saturating_add(self.addend))
            .with::<f64>(self.carried)
    }

    pub fn split<'a>(&self, memory: &mut Arena<'a>) -> Slot<'a> {
        let (window, factor) = (memory.take(self.window), memory.take(self.factor));
        Slot {
            room: Room { window, factor, products: memory.take(self.products) },
            sums: memory.take(self.sums),
            addend: memory.take(self.addend),
            carried: memory.take(self.carried),
        }
    }
}

/// The most partial sums that a block of the weight gradient adds to each weight.
pub(crate) fn additions(lowering: &Lowering, block: &Subproblem) -> usize {
    let borders = if lowering.peels(block) { MAX_PIECES - 1 } else { 0 };
    product(&block.position_lens()).div_ceil(DEPTH_BLOCK) + borders
}

impl Buffers {
    pub fn new(lowering: &Lowering) -> Self {
        let (problem, slice) = (&lowering.problem, lowering.slice(0));
        let partials = lowering.cuts(&slice).partials();
        let packs = !problem.writes_weights() && !problem.reuses_weights;
        let mut weights = lowering.packed_shape(&lowering.largest_slice());
        weights[0] *= usize::from(packs);
        let [repeats, columns] = lowering.method().arrange(problem.groups, problem.outs);
        let biases = if problem.writes_weights() { partials } else { 1 };
        let partials = if partials > 1 || lowering.slices_add_up() { partials } else { 0 };
        let sums = lowering.written(&slice).lens();
        let is_long = lowering.slices_add_up()
            && lowering.slices() > MAX_ADDITIONS
            && (problem.folds() || problem.whole().terms() > SHORT_SUM);
        Self {
            weights,
            bias: [if problem.bias { biases } else { 0 }, repeats, columns],
            sums,
            carried: if is_long { product(&sums.into_array()) } else { 0 },
            partials,
            has_total: lowering.slices_add_up(),
            slot: SlotSizes::new(lowering),
        }
    }

    pub fn partials_shape(&self) -> [usize; 7] {
        self.sums.stacked(self.partials)
    }

    pub fn total_shape(&self) -> [usize; 7] {
        self.sums.stacked(usize::from(self.has_total))
    }

    /// The bytes of each part of the scratch.
    pub fn items(&self, slots: usize) -> [(&'static str, usize); 6] {
        let bytes = |shape: &[usize]| ScratchSize::default().with::<f32>(product(shape)).bytes();
        [
            ("packed weights", bytes(&self.weights)),
            ("bias", bytes(&self.bias)),
            ("partial sums", bytes(&self.partials_shape())),
            ("running total", bytes(&self.total_shape()).saturating_add(bytes(&[self.carried, 2]))),
            ("slots", self.slot.size().bytes().saturating_mul(slots)),
            ("alignment", ScratchSize::SLACK),
        ]
    }

    pub fn bytes(&self, slots: usize) -> usize {
        self.items(slots).iter().fold(0, |sum, item| sum.saturating_add(item.1))
    }
}
