//! Stages a window as `f32`, and views it as the source of a product.

use super::copies::{copy, zero};
use crate::conv::plan::geometry::Phase;
use crate::conv::plan::lowering::Lowering;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::{Subproblem, digits};
use crate::conv::plan::window::{Window, padded};
use crate::plan::sizes::product;
use crate::{ArgumentError, Floats, View, ViewMut};

impl Window {
    /// Fills `staged` from `source`, which is the whole tensor with the window's axes.
    pub fn stage(
        &self,
        lowering: &Lowering,
        block: &Subproblem,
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
