//! Where a run writes, and what it writes for padding and for items without a result.

use std::ops::Range;

use tilekit_codelets::AnyFloat;

use super::Run;
use crate::FloatsMut;
use crate::ctc::LossOptions;
use crate::ctc::plan::cost::SCORE_NANOS;
use crate::ctc::verdict::Verdict;
use crate::schedule::{Pace, Shared, TileResult};

/// Where a run writes, besides the verdicts.
#[derive(Clone, Copy)]
pub(in crate::ctc) enum Outputs<'a> {
    Loss,
    Gradient {
        gradient: &'a Shared<'a, AnyFloat, 3>,
        options: &'a LossOptions<'a>,
    },
    /// Both are `[batch, frames]`.
    Alignment {
        paths: &'a Shared<'a, u32, 2>,
        frame_scores: &'a Shared<'a, f32, 2>,
    },
}

impl Run<'_> {
    /// Calls `write` on some frames of an item's gradient with the item's weight, if there is a gradient.
    pub(super) fn with_gradient<R>(
        &self,
        item: usize,
        frames: Range<usize>,
        write: impl FnOnce(Option<(FloatsMut<2>, f32)>) -> R,
    ) -> R {
        let Outputs::Gradient { gradient, options } = self.outputs else { return write(None) };
        let mut loan = gradient.write([frames, item..item + 1, 0..self.batch.scores.shape()[2]]);
        write(Some((loan.view().index_axis(1, 0), options.gradient_weight(self.batch, item))))
    }

    /// Sets some frames of an item's gradient to `value`, if there is a gradient.
    pub(super) fn fill_gradient(
        &self,
        item: usize,
        frames: Range<usize>,
        value: f32,
        pace: &Pace,
    ) -> TileResult {
        let (Outputs::Gradient { gradient, .. }, classes) =
            (self.outputs, self.batch.scores.shape()[2])
        else {
            return Ok(());
        };
        pace.in_pieces(frames.len(), classes as f64 * SCORE_NANOS, &mut |own| {
            let own = frames.start + own.start..frames.start + own.end;
            gradient
                .write([own, item..item + 1, 0..classes])
                .view()
                .index_axis::<2>(1, 0)
                .fill(value);
            Ok(())
        })
    }

    /// Stores a verdict, and writes the outputs that no later step will.
    pub(super) fn record(&self, item: usize, verdict: Verdict, pace: &Pace) -> TileResult {
        self.verdicts.write_along(0, item..item + 1).slice()[0] = verdict.store();
        let (frames, live) = (self.batch.scores.shape()[0], self.batch.input_lengths[item]);
        let failed = matches!(verdict, Verdict::NoAlignment | Verdict::NotFinite { .. });
        if let Outputs::Alignment { paths, frame_scores } = self.outputs {
            let unwritten = [item..item + 1, if failed { 0..frames } else { live..frames }];
            paths.write(unwritten.clone()).slice().fill(self.batch.blank as u32);
            let mut frame_scores = frame_scores.write(unwritten);
            let (failed_frames, padding) =
                frame_scores.slice().split_at_mut(if failed { live } else { 0 });
            failed_frames.fill(-verdict.loss() as f32);
            padding.fill(0.0);
        } else if failed {
            let value = if verdict == Verdict::NoAlignment { 0.0 } else { f32::NAN };
            self.fill_gradient(item, 0..live, value, pace)?;
        }
        Ok(())
    }
}
