//! The part of the source that one block reads, staged as `f32` with its padding.

use tilekit_codelets::conv::PANEL_GRAIN;
use tilekit_codelets::{ArgumentError, Floats, View, ViewMut};

use super::copies::{copy, zero};
use super::geometry::{Phase, gcd};
use super::lowering::Lowering;
use super::params::Layout;
use super::partition::Method;
use super::problem::{Region, digits};
use crate::arrays::array_of;
use crate::sizes::{product, round_up};

/// How one axis is staged: `pieces` runs of `len` source positions, `step` apart.
///
/// One run holds everything from the first position read to the last. Where a stride or dilation
/// would make most of that useless, each tap gets its own run instead.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pieces: usize,
    len: usize,
    pub step: usize,
    /// The staged distance between neighbouring results.
    result_step: usize,
    /// The staged distance between neighbouring taps.
    tap_step: usize,
}

impl Span {
    fn extent(self) -> usize {
        self.pieces.saturating_mul(self.len)
    }

    /// With `dense`, neighbouring results read neighbouring elements.
    fn new(phase: &Phase, dense: bool) -> Self {
        let (results, taps) = (phase.results.count.max(1), phase.taps.count.max(1));
        let stride = if results > 1 { phase.stride } else { 0 };
        let dilation = if taps > 1 { phase.dilation } else { 0 };
        let step = gcd(stride as i64, dilation as i64).max(1) as usize;
        let (result_step, tap_step) = (stride / step, dilation / step);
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
pub(super) fn padded(len: usize) -> usize {
    round_up(len, PANEL_GRAIN)
}

/// `len` rounded up to an odd number of cache lines, so that rows spread over a cache's sets.
pub(super) fn pitch(len: usize) -> usize {
    padded(len) | PANEL_GRAIN
}

/// The same for long rows only: short ones are better kept together.
fn loose_pitch(len: usize) -> usize {
    if len >= 2 * PANEL_GRAIN { pitch(len) } else { len }
}

/// The staged source of one phase of a block, or of their hull, as `[batch, field…, group, channel]`.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub spans: [Span; 3],
    phases: [Phase; 3],
    shape: [usize; 6],
    strides: [usize; 6],
}

impl Window {
    /// A block that is no larger along any axis has a window that is no larger.
    pub fn new(lowering: &Lowering, block: &Region, phases: &[Phase; 3]) -> Self {
        let (method, layout) = (lowering.method(), lowering.window_layout());
        let spans: [Span; 3] =
            array_of(|axis| Span::new(&phases[axis], axis == 2 && method == Method::Spatial));
        let [depth, height, width] = array_of(|axis| spans[axis].extent());
        let (batch, groups, ins) = (block.positions[0].len(), block.groups.len(), block.ins.len());
        let outer = |pixel: usize| {
            let (row, sheet) = (product(&[pixel, width]), product(&[pixel, width, height]));
            [product(&[sheet, depth]), sheet, row, pixel]
        };
        let ([n, d, h, w], group, channel) = match (method, layout) {
            (Method::Depthwise, _) => (outer(product(&[ins, pitch(groups)])), 1, pitch(groups)),
            (Method::Direct | Method::Pointwise, Layout::ChannelsLast) => {
                (outer(loose_pitch(groups * ins)), ins, 1)
            }
            _ => {
                let [plane, d, h, w] = outer(1);
                let plane = loose_pitch(plane);
                ([product(&[groups, ins, plane]), d, h, w], product(&[ins, plane]), plane)
            }
        };
        let shape = [batch, depth, height, width, groups, ins];
        Self { spans, phases: *phases, shape, strides: [n, d, h, w, group, channel] }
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

    /// Fills `staged` from `source`, which is the whole tensor with the window's axes.
    pub fn stage(
        &self,
        lowering: &Lowering,
        block: &Region,
        source: Floats<'_, 6>,
        staged: &mut [f32],
    ) -> Result<(), ArgumentError> {
        let (axes, phases) = (&lowering.problem.axes, &self.phases);
        let source = source.slice(0, block.positions[0].clone());
        let source = source.slice(4, block.groups.clone()).slice(5, block.ins.clone());
        let mut window = ViewMut::strided(staged, self.shape, self.strides)?;
        let pieces = self.pieces();
        'pieces: for piece in (0..product(&pieces)).map(|number| digits(number, pieces)) {
            let (mut from, mut to, mut flip) = (source, window.reborrow(), [false; 6]);
            for (axis, span) in self.spans.iter().enumerate() {
                to = to.slice(axis + 1, piece[axis] * span.len..(piece[axis] + 1) * span.len);
            }
            for axis in 0..3 {
                let (span, relation) = (&self.spans[axis], &axes[axis]);
                let first = phases[axis].origin + (piece[axis] * phases[axis].dilation) as i64;
                let live = relation.source.among(first, span.step, span.len);
                let (below, rest) = to.split_at(axis + 1, live.start);
                let (inside, above) = rest.split_at(axis + 1, live.len());
                zero(lowering.level, below.into())?;
                zero(lowering.level, above.into())?;
                if live.is_empty() {
                    continue 'pieces;
                }
                let start = (first + (live.start * span.step) as i64) as usize;
                let (end, len) = (start + (live.len() - 1) * span.step + 1, relation.source.len);
                let range = if relation.flip_source { len - end..len - start } else { start..end };
                (from, to) = (from.slice(axis + 1, range).step_by(axis + 1, span.step), inside);
                flip[axis + 1] = relation.flip_source;
            }
            copy(lowering.level, from, to.into(), flip)?;
        }
        Ok(())
    }

    /// The overlapping view `[group, batch, results…, channel, taps…, lane]` of what was staged,
    /// for the window's own phases or any within its hull.
    /// For the depthwise method, the groups are the lanes and the first axis repeats `outs` times.
    pub fn unfolded<'a>(
        &self,
        staged: &'a [f32],
        phases: &[Phase; 3],
        method: Method,
        outs: usize,
    ) -> Result<View<'a, f32, 10>, ArgumentError> {
        let [batch, .., groups, ins] = self.shape;
        let (repeats, repeat_stride, lanes) = match method {
            Method::Depthwise => (outs, 0, padded(groups)),
            _ => (groups, self.strides[4], 1),
        };
        let mut shape = [repeats, batch, 0, 0, 0, ins, 0, 0, 0, lanes];
        let mut strides = [repeat_stride, self.strides[0], 0, 0, 0, self.strides[5], 0, 0, 0, 1];
        let mut start = 0;
        for axis in 0..3 {
            let (span, phase) = (&self.spans[axis], &phases[axis]);
            start += (phase.origin - self.phases[axis].origin) as usize * self.strides[1 + axis];
            (shape[2 + axis], shape[6 + axis]) = (phase.results.count, phase.taps.count);
            strides[2 + axis] = span.result_step * self.strides[1 + axis];
            strides[6 + axis] = span.tap_step * self.strides[1 + axis];
        }
        if method == Method::Spatial {
            (shape[4], strides[4]) = (padded(shape[4]), 1);
        }
        View::strided(&staged[start..], shape, strides)
    }
}
