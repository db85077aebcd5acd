//! Stages a window as `f32`, and views it as the source of a product.

use super::copies::{copy, zero};
use crate::conv::PaddingMode;
use crate::conv::plan::geometry::Phase;
use crate::conv::plan::lowering::Lowering;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::{Subproblem, digits};
use crate::conv::plan::window::{Window, padded};
use crate::plan::sizes::product;
use crate::{ArgumentError, Floats, View, ViewMut};

/// Clearing so many elements is faster than starting a copy for each border.
const SMALL_WINDOW: usize = 2048;

/// One run of each axis of a window.
struct Piece<'a> {
    lowering: &'a Lowering,
    window: &'a Window,
    index: [usize; 3],
    /// Whether the window holds zeros already.
    is_clear: bool,
}

impl Piece<'_> {
    /// Fills `to`, once the axes before `axis` have been narrowed to the input or to one end's padding.
    fn fill(
        &self,
        axis: usize,
        from: Floats<'_, 6>,
        to: ViewMut<'_, f32, 6>,
        mut flip: [bool; 6],
    ) -> Result<(), ArgumentError> {
        let level = self.lowering.level;
        if axis == 3 {
            return copy(level, from.broadcast(to.shape()), to.into(), flip);
        }
        let (span, phase) = (&self.window.spans[axis], &self.window.phases[axis]);
        let (relation, mut rest) = (&self.lowering.problem.axes[axis], to);
        let (mode, len) = (relation.source_padding, relation.source.len);
        let first = phase.origin + (self.index[axis] * phase.dilation) as i64;
        let live = relation.source.among(first, span.step, span.len);
        for (part, is_padding) in
            [(0..live.start, true), (live.clone(), false), (live.end..span.len, true)]
        {
            if part.is_empty() {
                continue;
            }
            let to;
            (to, rest) = rest.split_at(axis + 1, part.len());
            if is_padding && mode == PaddingMode::Zeros {
                if !self.is_clear {
                    zero(level, to.into())?;
                }
                continue;
            }
            let original = |at: usize| {
                let position = mode.original(first + (at * span.step) as i64, len);
                if relation.flip_source { len - 1 - position } else { position }
            };
            let (start, end) = (original(part.start), original(part.end - 1));
            let from = from.slice(axis + 1, start.min(end)..start.max(end) + 1);
            flip[axis + 1] = start > end;
            self.fill(axis + 1, from.step_by(axis + 1, span.step), to, flip)?;
        }
        Ok(())
    }
}

impl Window {
    /// Fills `staged` from `source`, which is the whole tensor with the window's axes.
    pub fn stage(
        &self,
        lowering: &Lowering,
        block: &Subproblem,
        source: Floats<'_, 6>,
        staged: &mut [f32],
    ) -> Result<(), ArgumentError> {
        let source = source.slice(0, block.positions[0].clone());
        let source = source.slice(4, block.groups.clone()).slice(5, block.ins.clone());
        let is_clear = self.len() <= SMALL_WINDOW;
        if is_clear {
            staged[..self.len()].fill(0.0);
        }
        let mut window = ViewMut::strided(staged, self.shape, self.strides)?;
        let pieces = self.pieces();
        for index in (0..product(&pieces)).map(|number| digits(number, pieces)) {
            let mut to = window.reborrow();
            for (axis, span) in self.spans.iter().enumerate() {
                to = to.slice(axis + 1, index[axis] * span.len..(index[axis] + 1) * span.len);
            }
            Piece { lowering, window: self, index, is_clear }.fill(0, source, to, [false; 6])?;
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
            strides[2 + axis] = span.result_step.saturating_mul(self.strides[1 + axis]);
            strides[6 + axis] = span.tap_step.saturating_mul(self.strides[1 + axis]);
        }
        if method == Method::Spatial {
            (shape[4], strides[4]) = (padded(shape[4]), 1);
        }
        View::strided(&staged[start..], shape, strides)
    }
}
