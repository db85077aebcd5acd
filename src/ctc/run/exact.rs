//! Finishes the items that were too unlikely for the lattice, after the last tile.

use bytemuck::cast_slice_mut;
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{Exact, LogSoftmax};

use super::score::score_path;
use super::{Outputs, Run};
use crate::ctc::plan::cost::SCORE_NANOS;
use crate::ctc::verdict::Verdict;
use crate::schedule::{Pace, TileResult, finished};

impl Run<'_> {
    /// Runs the exact lattice on each item that waits for it, in the memory that the tiles have left.
    pub(super) fn settle_exactly(&self, pool: &mut [f32], pace: &Pace) -> TileResult {
        let mut next = 0;
        loop {
            let rest = self.verdicts.read_along(0, next..self.items.count());
            let waiting =
                rest.slice().iter().position(|&verdict| verdict == Verdict::Unsettled.store());
            let Some(item) = waiting.map(|skipped| next + skipped) else { return Ok(()) };
            drop(rest);
            let loss = self.exact_loss(item, pool, pace)?;
            self.record(item, Verdict::of(loss), pace)?;
            next = item + 1;
        }
    }

    /// Writes the item's gradient or path, and gives its loss: +∞ if it has no path.
    fn exact_loss(&self, item: usize, pool: &mut [f32], pace: &Pace) -> TileResult<f64> {
        let (batch, scores, poll) = (self.batch, self.batch.frames(item), || pace.flow());
        let (labels, temp) = pool.split_at_mut(batch.target_lengths[item]);
        let (frames, labels) = (scores.shape()[0], cast_slice_mut::<f32, u32>(labels));
        self.copy_labels(item, labels);
        let mut exact =
            Exact::new(scores, labels, batch.blank, temp, &poll)?.with_input(batch.input);
        let Outputs::Alignment { paths, frame_scores } = self.outputs else {
            return self.with_gradient(item, 0..frames, |gradient| {
                let (output, weight) = gradient.unzip();
                finished(exact.loss(batch.input, output, weight.unwrap_or(1.0))?)
            });
        };
        let own = [item..item + 1, 0..frames];
        let (mut path, mut frame_scores) = (paths.write(own.clone()), frame_scores.write(own));
        if !finished(exact.best_path(path.slice())?)? {
            return Ok(f64::INFINITY);
        }
        self.score_exact_path(item, path.slice(), frame_scores.slice(), pool, pace)
            .map(|score| -score)
    }

    /// The item's workspace is gone, so this finds each frame's softmax again.
    fn score_exact_path(
        &self,
        item: usize,
        path: &[u32],
        frame_scores: &mut [f32],
        temp: &mut [f32],
        pace: &Pace,
    ) -> TileResult<f64> {
        let mut score = 0.0;
        for frame in (0..path.len()).map(|frame| frame..frame + 1) {
            let (scores, mut peak, mut sum) =
                (self.batch.frames(item).slice(0, frame.clone()), [0.0], [0.0]);
            LogSoftmax::new(scores, &mut peak, Some(&mut sum), temp)?
                .run(self.grid.level, Worker::WHOLE);
            let normalisers = self.batch.has_logits().then_some((&peak[..], &sum[..]));
            score += score_path(
                self.batch,
                scores,
                &path[frame.clone()],
                normalisers,
                &mut frame_scores[frame],
            );
            pace.spend(scores.len() as f64 * SCORE_NANOS)?;
        }
        Ok(score)
    }
}
