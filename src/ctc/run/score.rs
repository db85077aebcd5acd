//! Scores a best path from the input itself.

use super::Outputs;
use super::item::Item;
use crate::Floats;
use crate::ctc::Batch;
use crate::ctc::verdict::Verdict;
use crate::schedule::TileResult;

/// Writes and adds up the log-probabilities of the classes of `path`.
pub(super) fn score_path(
    batch: &Batch,
    scores: Floats<2>,
    path: &[u32],
    normalisers: Option<(&[f32], &[f32])>,
    frame_scores: &mut [f32],
) -> f64 {
    let mut total = 0.0;
    for (frame, (&class, frame_score)) in path.iter().zip(frame_scores).enumerate() {
        let score = batch.logarithm(scores.get([frame, class as usize]));
        let score = normalisers.map_or(score, |(peaks, sums)| {
            (score - f64::from(peaks[frame])) - f64::from(sums[frame].ln())
        });
        (*frame_score, total) = (score as f32, total + score);
    }
    total
}

impl Item<'_> {
    /// Turns the traced rows into classes, and scores them from the input itself.
    pub(super) fn score(&self) -> TileResult {
        let Outputs::Alignment { paths, frame_scores } = self.run.outputs else { return Ok(()) };
        let (item, frames) = (self.index..self.index + 1, 0..self.frame_count());
        self.if_live(&mut |target| {
            let mut path = paths.write([item.clone(), frames.clone()]);
            let mut frame_scores = frame_scores.write([item.clone(), frames.clone()]);
            for row in path.slice() {
                *row = target.class(*row as usize) as u32;
            }
            let (peaks, sums) =
                (self.read(self.peaks(0, frames.clone())), self.read(self.sums(0, frames.clone())));
            let normalisers = self.run.batch.has_logits().then(|| (peaks.slice(), sums.slice()));
            let score = score_path(
                self.run.batch,
                self.scores,
                path.slice(),
                normalisers,
                frame_scores.slice(),
            );
            drop((path, frame_scores));
            self.run.record(self.index, Verdict::of(-score), self.pace)
        })
    }
}
