//! The scratch of a plan, in `f32` elements. Sizes stick at the largest value, never overflow.

use std::ops::Range;

use tilekit_codelets::{ArgumentError, ViewMut};

use super::lowering::Lowering;
use super::panels::panel_shape;
use super::partition::Method;
use super::window::{Window, padded};
use crate::arrays::lens;
use crate::schedule::ScratchSize;
use crate::sizes::product;

/// A weight gradient with more terms than this in one tile is summed in two levels, so that its
/// error grows with the square root of the usual bound.
const LONG_SUM: usize = 1 << 15;

/// What one running tile needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SlotSizes {
    pub window: usize,
    /// A block of the result's gradient, packed.
    pub panels: usize,
    pub sums: usize,
    /// The second level of a long sum.
    pub carried: usize,
    /// The blocks after which the first level is added to the second.
    pub carry_period: usize,
}

/// The shapes of what lasts from one stage to the next. The first extent of an unused one is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Buffers {
    /// The packed weights of one slice.
    pub weights: [usize; 7],
    /// The bias, or the partial sums of its gradient.
    pub bias: [usize; 3],
    /// The partial sums of one slice, if tiles split a sum.
    pub partials: [usize; 7],
    /// The running sum, if slices split it.
    pub total: [usize; 7],
    pub slot: SlotSizes,
}

fn padded_shape(ranges: &[Range<usize>; 6]) -> [usize; 6] {
    let mut shape = lens(ranges);
    shape[5] = padded(shape[5]);
    shape
}

pub(super) fn sums_len(ranges: &[Range<usize>; 6]) -> usize {
    product(&padded_shape(ranges))
}

/// The sums for `ranges` at the start of `buffer`, each row on a cache line's boundary.
pub(super) fn sums_view<'a>(
    buffer: &'a mut [f32],
    ranges: &[Range<usize>; 6],
) -> Result<ViewMut<'a, f32, 6>, ArgumentError> {
    Ok(super::panels::dense(buffer, padded_shape(ranges))?.slice(5, 0..ranges[5].len()))
}

/// The spatial method's sums, `[repeat, three axes, column, padded last axis]`.
pub(super) fn spatial_shape([repeats, a, b, c, d, columns]: [usize; 6]) -> [usize; 6] {
    [repeats, a, b, c, columns, padded(d)]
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
                Method::Spatial => product(&spatial_shape(lens(&in_result))),
                _ => sums_len(&in_result),
            };
            return Self { window, panels: 0, sums, carried: 0, carry_period: usize::MAX };
        }
        let ranges = lowering.in_weights(&tile);
        let bias = product(&[ranges[0].len(), padded(ranges[5].len())]);
        let sums = sums_len(&ranges).saturating_add(bias);
        let blocks = product(&tile.block_counts(lowering.partition.block()));
        let long = blocks > 256 || (blocks > 1 && product(&tile.position_lens()) > LONG_SUM);
        Self {
            window,
            panels: product(&panel_shape(&in_result, lowering.panel_width)),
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

    /// The window, the panels, the sums and the carried sums.
    pub fn split<'a>(&self, mut slot: &'a mut [f32]) -> [&'a mut [f32]; 4] {
        let mut take =
            |len| slot.split_off_mut(..len).expect("the slot was sized by these lengths");
        [take(self.window), take(self.panels), take(self.sums), take(self.carried)]
    }
}

impl Buffers {
    pub fn new(lowering: &Lowering) -> Self {
        let (problem, slice) = (&lowering.problem, lowering.slice(0));
        let partials = lowering.cuts(&slice).counts[0];
        let [a, b, c, d, e, f] = lens(&lowering.written(&slice));
        let packs = !problem.writes_weights() && !problem.reuses_weights;
        let mut weights =
            panel_shape(&lowering.in_weights(&lowering.largest_slice()), lowering.panel_width);
        weights[0] *= usize::from(packs);
        let [repeats, columns] = lowering.method().arrange(problem.groups, problem.outs);
        let biases = if problem.writes_weights() { partials } else { 1 };
        let partials = if partials > 1 || lowering.slices_add_up() { partials } else { 0 };
        Self {
            weights,
            bias: [if problem.bias { biases } else { 0 }, repeats, columns],
            partials: [partials, a, b, c, d, e, f],
            total: [usize::from(lowering.slices_add_up()), a, b, c, d, e, f],
            slot: SlotSizes::new(lowering),
        }
    }

    pub fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(self.slot.len())
    }

    /// The bytes of each part of the scratch.
    pub fn items(&self, slots: usize) -> [(&'static str, usize); 6] {
        let bytes = |shape: &[usize]| ScratchSize::default().with_view::<f32>(shape).bytes();
        [
            ("packed weights", bytes(&self.weights)),
            ("bias", bytes(&self.bias)),
            ("partial sums", bytes(&self.partials)),
            ("running total", bytes(&self.total)),
            ("slots", self.slot_size().bytes().saturating_mul(slots)),
            ("alignment", ScratchSize::SLACK),
        ]
    }

    pub fn bytes(&self, slots: usize) -> usize {
        self.items(slots).iter().fold(0, |sum, item| sum.saturating_add(item.1))
    }
}
