//! One pass as a box of indices, and the parts that it is cut into.

use std::ops::Range;

use super::buffers::LONG_SUM;
use super::geometry::{Phase, Phases, Progression, Relation};
use crate::arrays::{array_of, lens, ranges_of};
use crate::conv::params::{Layout, Pass};
use crate::plan::sizes::{part, product};

/// A pass over three spatial axes, the outer ones of extent one where the caller has fewer.
///
/// Every pass joins a *source* (the input, or for the input gradient the output's gradient), the
/// weights, and a *result* on the other side. The weight gradient reads the result's gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Problem {
    pub pass: Pass,
    pub layout: Layout,
    /// The order of the terms of a sum. It is the weights' own, except in the Winograd methods.
    pub filter_layout: Layout,
    pub bias: bool,
    pub reuses_weights: bool,
    pub allows_winograd: bool,
    /// Whether it is a layer's. Its runs may add a residual and activate, and follow those of other layers.
    pub is_layer: bool,
    pub batch: usize,
    pub groups: usize,
    /// The source's channels in one group.
    pub ins: usize,
    /// The result's channels in one group.
    pub outs: usize,
    pub axes: [Relation; 3],
}

/// A box within a problem.
#[derive(Clone, Debug)]
pub(crate) struct Subproblem {
    /// The batch, then the result's field.
    pub positions: [Range<usize>; 4],
    pub groups: Range<usize>,
    pub outs: Range<usize>,
    pub ins: Range<usize>,
    pub kernel: [Range<usize>; 3],
}

/// The digits of `number` in a mixed radix, the last one fastest.
pub(crate) fn digits<const N: usize>(mut number: usize, radices: [usize; N]) -> [usize; N] {
    let mut digits = [0; N];
    for place in (0..N).rev() {
        if number == 0 {
            break;
        }
        (digits[place], number) = (number % radices[place], number / radices[place]);
    }
    digits
}

impl Problem {
    pub fn whole(&self) -> Subproblem {
        let [depth, height, width] = ranges_of(|axis| 0..self.axes[axis].result.len);
        Subproblem {
            positions: [0..self.batch, depth, height, width],
            groups: 0..self.groups,
            outs: 0..self.outs,
            ins: 0..self.ins,
            kernel: ranges_of(|axis| 0..self.axes[axis].taps.len),
        }
    }

    pub fn writes_weights(&self) -> bool {
        self.pass == Pass::WeightGrad
    }

    /// Whether it is the gradient of an input whose padding holds copies.
    pub fn folds(&self) -> bool {
        self.axes.iter().any(Relation::folds)
    }

    pub fn is_pointwise(&self) -> bool {
        self.axes.iter().all(Relation::is_identity) && !self.folds()
    }

    /// Whether the pass writes nothing at all.
    pub fn is_void(&self) -> bool {
        let no_positions = self.batch == 0 || self.axes.iter().any(|axis| axis.result.len == 0);
        self.outs == 0 || (no_positions && !self.writes_weights())
    }

    /// Input channels and the kernel's axes, in the order of the terms.
    pub fn filter_order<T>(&self, ins: T, [depth, height, width]: [T; 3]) -> [T; 4] {
        match self.filter_layout {
            Layout::ChannelsFirst => [ins, depth, height, width],
            Layout::ChannelsLast => [depth, height, width, ins],
        }
    }

    /// The input channels and taps of one phase of `block`, in that order.
    pub fn tap_steps(&self, block: &Subproblem, phases: &[Phase; 3]) -> [Progression; 4] {
        self.filter_order(
            Progression::all(&block.ins),
            [phases[0].taps, phases[1].taps, phases[2].taps],
        )
    }

    /// The inverse of [`filter_order`](Self::filter_order).
    pub fn split_filter(&self, filter: [usize; 4]) -> (usize, [usize; 3]) {
        match (self.filter_layout, filter) {
            (Layout::ChannelsFirst, [ins, kernel @ ..])
            | (Layout::ChannelsLast, [kernel @ .., ins]) => (ins, kernel),
        }
    }

    /// Whether every position of `block` belongs to a phase. The others have no products.
    pub fn phases_cover(&self, block: &Subproblem) -> bool {
        let covered =
            |axis: usize| self.axes[axis].covers(&block.positions[axis + 1], &block.kernel[axis]);
        !block.ins.is_empty() && (0..3).all(covered)
    }

    /// Whether a block has several phases that read nearly the same dense part of the source, as
    /// in a transposed convolution with a stride. They then share one window.
    pub fn phases_share_window(&self) -> bool {
        let (mut several, mut dense) = (false, true);
        for axis in &self.axes {
            let phase = axis.steps();
            several |= phase.results.step > 1;
            dense &= phase.stride == 1 && phase.dilation == 1;
        }
        several && dense && !self.writes_weights()
    }

    /// For that window: a phase along each axis that reads all that the block's phases do. It has
    /// at most one tap more than any of them may have.
    pub fn hull(&self, block: &Subproblem) -> Option<[Phase; 3]> {
        if !self.phases_share_window() || block.ins.is_empty() {
            return None;
        }
        let hull = |axis: usize| {
            self.axes[axis]
                .phases(&block.positions[axis + 1], &block.kernel[axis])
                .reduce(Phase::hull)
        };
        Some([hull(0)?, hull(1)?, hull(2)?])
    }

    /// The taps along each axis and the input channels that one result of `block` has at most.
    fn sum_lens(&self, block: &Subproblem) -> [usize; 4] {
        let taps = |axis: usize| match self.axes[axis].steps().taps.step {
            1 => block.kernel[axis].len(),
            step => block.kernel[axis].len().div_ceil(step),
        };
        [taps(0), taps(1), taps(2), block.ins.len()]
    }

    /// Whether a result of `block` may have more than [`LONG_SUM`] terms.
    pub fn is_long(&self, block: &Subproblem) -> bool {
        product(&self.sum_lens(block)) > LONG_SUM
    }

    /// One or more even parts of the terms of `block`, none of which is long.
    pub fn short_sums<'a>(
        &self,
        block: &'a Subproblem,
    ) -> impl Iterator<Item = Subproblem> + use<'a> {
        let ([depth, height, width], lens) = (block.kernel.clone(), self.sum_lens(block));
        let (terms, most) = ([depth, height, width, block.ins.clone()], short_box(lens));
        let counts: [usize; 4] = array_of(|axis| lens[axis].div_ceil(most[axis]).max(1));
        (0..product(&counts)).map(move |number| {
            let index = digits(number, counts);
            let [kernel @ .., ins] = ranges_of::<4>(|i| part(&terms[i], index[i], counts[i], 1));
            Subproblem { kernel, ins, ..block.clone() }
        })
    }

    /// Every combination of one phase per axis within `block`.
    pub fn phases(&self, block: &Subproblem) -> BlockPhases<'_> {
        let along = |axis: usize| {
            let taps = if block.ins.is_empty() { &(0..0) } else { &block.kernel[axis] };
            self.axes[axis].phases(&block.positions[axis + 1], taps)
        };
        let all = [along(0), along(1), along(2)];
        BlockPhases { left: all.clone(), all, current: None }
    }
}

/// See [`Problem::phases`].
pub(crate) struct BlockPhases<'a> {
    all: [Phases<'a>; 3],
    left: [Phases<'a>; 3],
    current: Option<[Phase; 3]>,
}

impl Iterator for BlockPhases<'_> {
    type Item = [Phase; 3];

    fn next(&mut self) -> Option<[Phase; 3]> {
        let Some(current) = &mut self.current else {
            let [depth, height, width] = &mut self.left;
            self.current = Some([depth.next()?, height.next()?, width.next()?]);
            return self.current;
        };
        for axis in (0..3).rev() {
            let Some(phase) = self.left[axis].next() else { continue };
            current[axis] = phase;
            for inner in axis + 1..3 {
                self.left[inner] = self.all[inner].clone();
                current[inner] = self.left[inner].next()?;
            }
            return Some(*current);
        }
        None
    }
}

/// The largest sides, from the last on, of a box within `lens` that has at most [`LONG_SUM`] elements.
pub(crate) fn short_box(lens: [usize; 4]) -> [usize; 4] {
    largest_box(lens, LONG_SUM)
}

/// The same for at most `room` elements.
pub(crate) fn largest_box(mut lens: [usize; 4], mut room: usize) -> [usize; 4] {
    for len in lens.iter_mut().rev() {
        *len = (*len).clamp(1, room);
        room /= *len;
    }
    lens
}

impl Subproblem {
    pub fn block_counts(&self, most: [usize; 4]) -> [usize; 4] {
        array_of(|axis| self.positions[axis].len().div_ceil(most[axis]))
    }

    /// Even parts of the positions, cut at multiples of `grains`. None is larger than `most`, which
    /// has such multiples.
    pub fn blocks(&self, most: [usize; 4], grains: [usize; 4]) -> impl Iterator<Item = Self> {
        let counts = self.block_counts(most);
        (0..product(&counts)).map(move |number| {
            let index = digits(number, counts);
            let positions = ranges_of(|i| part(&self.positions[i], index[i], counts[i], grains[i]));
            Self { positions, ..self.clone() }
        })
    }

    /// The input channels times the taps.
    pub fn terms(&self) -> usize {
        product(&self.kernel_lens()).saturating_mul(self.ins.len())
    }

    pub fn position_lens(&self) -> [usize; 4] {
        lens(&self.positions)
    }

    pub fn kernel_lens(&self) -> [usize; 3] {
        lens(&self.kernel)
    }
}
