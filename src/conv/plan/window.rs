//! The shape in which the part of the source that one block reads is staged, with its padding.

use tilekit_codelets::conv::PANEL_GRAIN;

use super::geometry::{Phase, gcd};
use super::lowering::Lowering;
use super::partition::Method;
use super::problem::Subproblem;
use crate::arrays::array_of;
use crate::conv::PaddingMode;
use crate::conv::params::Layout;
use crate::plan::sizes::{product, round_up};

/// How one axis is staged: `pieces` runs of `len` source positions, `step` apart.
///
/// One run holds everything from the first position read to the last. Where a stride or dilation
/// would make most of that useless, each tap gets its own run instead.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pieces: usize,
    pub len: usize,
    pub step: usize,
    /// The staged distance between neighbouring results.
    pub result_step: usize,
    /// The staged distance between neighbouring taps.
    pub tap_step: usize,
}

impl Span {
    fn extent(self) -> usize {
        self.pieces.saturating_mul(self.len)
    }

    /// Every position from the first that `phase` reads to the last.
    fn whole(phase: &Phase) -> Self {
        Self {
            pieces: 1,
            len: phase.extent(),
            step: 1,
            result_step: phase.stride,
            tap_step: phase.dilation,
        }
    }

    /// With `dense`, neighbouring results read neighbouring elements.
    fn new(phase: &Phase, dense: bool) -> Self {
        let (results, taps) = (phase.results.count.max(1), phase.taps.count.max(1));
        let stride = if results > 1 { phase.stride } else { 0 };
        let dilation = if taps > 1 { phase.dilation } else { 0 };
        let (mut step, mut result_step, mut tap_step) = (1, stride, dilation);
        if stride != 1 && dilation != 1 && stride + dilation > 0 {
            step = gcd(stride as i64, dilation as i64) as usize;
            (result_step, tap_step) = (stride / step, dilation / step);
        }
        // Within the transformed input, whose length is limited.
        let len = (results - 1) * result_step + (taps - 1) * tap_step + 1;
        if len <= results.saturating_mul(taps) && !(dense && result_step > 1) {
            Self { pieces: 1, len, step, result_step, tap_step }
        } else {
            Self { pieces: taps, len: results, step: stride, result_step: 1, tap_step: results }
        }
    }
}

/// `len` rounded up to whole cache lines.
pub(crate) fn padded(len: usize) -> usize {
    round_up(len, PANEL_GRAIN)
}

/// `len` rounded up to an odd number of cache lines, so that rows spread over a cache's sets.
pub(crate) fn pitch(len: usize) -> usize {
    padded(len) | PANEL_GRAIN
}

/// The same for long rows only: short ones are better kept together.
fn loose_pitch(len: usize) -> usize {
    if len >= 2 * PANEL_GRAIN { pitch(len) } else { len }
}

/// The staged source of one phase of a block, or of their hull, as `[batch, field…, group, channel]`.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub spans: [Span; 3],
    pub phases: [Phase; 3],
    pub shape: [usize; 6],
    pub strides: [usize; 6],
}

impl Window {
    /// A block that is no larger along any axis has a window that is no larger.
    pub fn new(lowering: &Lowering, block: &Subproblem, phases: &[Phase; 3]) -> Self {
        let span = |axis: usize| match lowering.method() {
            method if method.is_winograd() => Span::whole(&phases[axis]),
            method => Span::new(&phases[axis], axis == 2 && method == Method::Spatial),
        };
        Self::of_spans(lowering, block, phases, array_of(span))
    }

    /// Whether the window of `phases` has every position from their first to their last.
    pub fn is_dense(phases: &[Phase; 3]) -> bool {
        phases.iter().all(|phase| {
            let span = Span::new(phase, false);
            span.pieces == 1 && span.step == 1
        })
    }

    /// A dense window without the zeros of its padding. The origins of its phases are where it begins.
    pub fn unpadded(lowering: &Lowering, block: &Subproblem, phases: &[Phase; 3]) -> Self {
        let (mut phases, mut spans) = (*phases, array_of(|axis| Span::whole(&phases[axis])));
        for (axis, relation) in lowering.problem.axes.iter().enumerate() {
            if relation.source_padding == PaddingMode::Zeros {
                let live = relation.source.among(phases[axis].origin, 1, spans[axis].len);
                (phases[axis].origin, spans[axis].len) =
                    (phases[axis].origin + live.start as i64, live.len());
            }
        }
        Self::of_spans(lowering, block, &phases, spans)
    }

    /// The window of `phases` as a part of a source with these strides, which has all that they read.
    pub fn within(strides: [usize; 6], block: &Subproblem, phases: &[Phase; 3]) -> Self {
        let spans: [Span; 3] = array_of(|axis| Span::whole(&phases[axis]));
        let [depth, height, width] = array_of(|axis| spans[axis].len);
        let shape =
            [block.positions[0].len(), depth, height, width, block.groups.len(), block.ins.len()];
        Self { spans, phases: *phases, shape, strides }
    }

    fn of_spans(
        lowering: &Lowering,
        block: &Subproblem,
        phases: &[Phase; 3],
        spans: [Span; 3],
    ) -> Self {
        let (method, layout) = (lowering.method(), lowering.window_layout());
        let [depth, height, width] = array_of(|axis| spans[axis].extent());
        let (batch, groups, ins) = (block.positions[0].len(), block.groups.len(), block.ins.len());
        let outer = |pixel: usize| {
            let (row, sheet) = (product(&[pixel, width]), product(&[pixel, width, height]));
            [product(&[sheet, depth]), sheet, row, pixel]
        };
        let ([item, sheet, row, pixel], group, channel) = match (method, layout) {
            (Method::Depthwise, _) => (outer(product(&[ins, pitch(groups)])), 1, pitch(groups)),
            (_, Layout::ChannelsLast) if method != Method::Spatial => {
                (outer(loose_pitch(groups * ins)), ins, 1)
            }
            _ => {
                let [plane, sheet, row, pixel] = outer(1);
                let plane = loose_pitch(plane);
                ([product(&[groups, ins, plane]), sheet, row, pixel], product(&[ins, plane]), plane)
            }
        };
        let shape = [batch, depth, height, width, groups, ins];
        Self { spans, phases: *phases, shape, strides: [item, sheet, row, pixel, group, channel] }
    }

    pub fn extents(&self) -> [usize; 3] {
        [self.shape[1], self.shape[2], self.shape[3]]
    }

    pub fn pieces(&self) -> [usize; 3] {
        array_of(|axis| self.spans[axis].pieces)
    }

    /// The elements of scratch that it takes, with room for lanes past the last row's end.
    pub fn len(&self) -> usize {
        product(&[self.shape[0], self.strides[0]]).saturating_add(PANEL_GRAIN)
    }
}
