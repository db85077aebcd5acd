//! The scratch of a plan, in `f32` elements. Sizes stick at the largest value, never overflow.

use super::axes::{Axes, Ranges};
use super::lowering::Lowering;
use super::partition::Method;
use super::window::{Window, padded};
use crate::plan::sizes::product;
use crate::schedule::ScratchSize;

/// A weight gradient with more terms than this in one tile is summed in two levels, so that its
/// error grows with the square root of the usual bound.
const LONG_SUM: usize = 1 << 15;

/// What one running tile needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SlotSizes {
    pub window: usize,
    /// A block of the result's gradient, packed.
    pub panels: usize,
    pub sums: usize,
    /// The second level of a long sum.
    pub carried: usize,
    /// The blocks after which the first level is added to the second.
    pub carry_period: usize,
}

/// The memory of one running tile, cut by its [`SlotSizes`].
pub(crate) struct Slot<'a> {
    pub window: &'a mut [f32],
    pub panels: &'a mut [f32],
    pub sums: &'a mut [f32],
    pub carried: &'a mut [f32],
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
        if !problem.writes_weights() {
            let sums = match lowering.method() {
                Method::Spatial => product(&spatial_shape(in_result.lens())),
                _ => sums_len(&in_result),
            };
            return Self { window, panels: 0, sums, carried: 0, carry_period: usize::MAX };
        }
        let ranges = lowering.in_weights(&tile);
        let bias = product(&[ranges.repeat.len(), padded(ranges.column.len())]);
        let sums = sums_len(&ranges).saturating_add(bias);
        let blocks = product(&tile.block_counts(lowering.partition.block()));
        let long = blocks > 256 || (blocks > 1 && product(&tile.position_lens()) > LONG_SUM);
        Self {
            window,
            panels: product(&in_result.panel_shape(lowering.panel_width)),
            sums,
            carried: if long { sums } else { 0 },
            carry_period: if long { blocks.isqrt() } else { usize::MAX },
        }
    }

    pub fn len(&self) -> usize {
        self.window
            .saturating_add(self.panels)
            .saturating_add(self.sums)
            .saturating_add(self.carried)
    }

    pub fn split<'a>(&self, mut slot: &'a mut [f32]) -> Slot<'a> {
        let mut take =
            |len| slot.split_off_mut(..len).expect("the slot was sized by these lengths");
        Slot {
            window: take(self.window),
            panels: take(self.panels),
            sums: take(self.sums),
            carried: take(self.carried),
        }
    }
}

impl Buffers {
    pub fn new(lowering: &Lowering) -> Self {
        let (problem, slice) = (&lowering.problem, lowering.slice(0));
        let partials = lowering.cuts(&slice).partials();
        let packs = !problem.writes_weights() && !problem.reuses_weights;
        let mut weights =
            lowering.in_weights(&lowering.largest_slice()).panel_shape(lowering.panel_width);
        weights[0] *= usize::from(packs);
        let [repeats, columns] = lowering.method().arrange(problem.groups, problem.outs);
        let biases = if problem.writes_weights() { partials } else { 1 };
        let partials = if partials > 1 || lowering.slices_add_up() { partials } else { 0 };
        Self {
            weights,
            bias: [if problem.bias { biases } else { 0 }, repeats, columns],
            sums: lowering.written(&slice).lens(),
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

    pub fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(self.slot.len())
    }

    /// The bytes of each part of the scratch.
    pub fn items(&self, slots: usize) -> [(&'static str, usize); 6] {
        let bytes = |shape: &[usize]| ScratchSize::default().with::<f32>(product(shape)).bytes();
        [
            ("packed weights", bytes(&self.weights)),
            ("bias", bytes(&self.bias)),
            ("partial sums", bytes(&self.partials_shape())),
            ("running total", bytes(&self.total_shape())),
            ("slots", self.slot_size().bytes().saturating_mul(slots)),
            ("alignment", ScratchSize::SLACK),
        ]
    }

    pub fn bytes(&self, slots: usize) -> usize {
        self.items(slots).iter().fold(0, |sum, item| sum.saturating_add(item.1))
    }
}
