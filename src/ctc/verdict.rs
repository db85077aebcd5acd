//! Decides each item's loss and status, and finishes the items that the lattice could not.

use std::ops::ControlFlow;

use bytemuck::cast_slice_mut;
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{self as vertices, Direction, Exact, LogSoftmax, Meeting, Total};

use super::Status;
use super::item::{Item, Outputs, Run, StepResult, Target, value_in};
use crate::schedule::Runner;
use crate::{Error, Floats, Result};

/// Minus an item's log-probability, and then the first frame that is not finite if that is NaN.
pub(super) type Verdict = [f64; 2];

/// The loss of an item that waits for the exact lattice.
const UNSETTLED: f64 = f64::NEG_INFINITY;

/// The loss as an `f32`, and its status.
pub(super) fn conclude([loss, frame]: Verdict) -> (f32, Status) {
    let status = match loss {
        f64::INFINITY => Status::NoAlignment,
        _ if loss.is_nan() => Status::NotFinite { frame: frame as usize },
        _ if (loss as f32).is_infinite() => Status::Overflow,
        _ => Status::Ok,
    };
    (loss as f32, status)
}

/// Writes and adds up the log-probabilities of the classes of `path`.
fn score_path(
    scores: Floats<2>,
    path: &[u32],
    normalisers: Option<(&[f32], &[f32])>,
    frame_scores: &mut [f32],
) -> f64 {
    let mut total = 0.0;
    for (frame, (&class, frame_score)) in path.iter().zip(frame_scores).enumerate() {
        let score = f64::from(scores.get([frame, class as usize]));
        let score = normalisers.map_or(score, |(peaks, sums)| {
            (score - f64::from(peaks[frame])) - f64::from(sums[frame].ln())
        });
        (*frame_score, total) = (score as f32, total + score);
    }
    total
}

impl Item<'_> {
    /// Joins α and β, and gives the item its verdict.
    pub(super) fn meet(&self) -> StepResult {
        let frames = 0..self.frame_count();
        let peaks = self.read(self.peaks(0, frames.clone()));
        let bad_frame = peaks.slice().iter().position(|peak| peak.is_nan());
        let (mut total, mut loss) = (None, f64::INFINITY);
        self.if_live(&mut |target| {
            total = if bad_frame.is_none() { self.join(target)? } else { None };
            loss = match total {
                Some(total) if self.run.batch.has_logits() => {
                    vertices::sum_of_logs(self.read(self.sums(0, frames.clone())).slice())
                        - total.ln()
                }
                Some(total) => {
                    -peaks.slice().iter().map(|&peak| f64::from(peak)).sum::<f64>() - total.ln()
                }
                None if bad_frame.is_none() && self.may_be_below_range(target, peaks.slice()) => {
                    UNSETTLED
                }
                None => f64::INFINITY,
            };
            Ok(())
        })?;
        match total {
            Some(total) => *value_in(self.write(self.layout.total.at(0)).slice()) = total,
            None => *value_in(self.write(self.layout.live_rows.at(0)).slice()) = 0u32,
        }
        self.run
            .record(self.index, bad_frame.map_or([loss, 0.0], |frame| [f64::NAN, frame as f64]));
        Ok(())
    }

    fn join(&self, target: &Target) -> StepResult<Option<Total>> {
        let mut meeting = Meeting::new();
        for block in 0..self.blocks.count {
            let (alpha, beta) = (
                self.read(self.row(Direction::Forward, block)),
                self.read(self.row(Direction::Backward, block)),
            );
            meeting.add(
                self.grid.level,
                target.block(0, self.blocks.pairs(block))?,
                alpha.slice(),
                beta.slice(),
            )?;
        }
        if matches!(self.run.outputs, Outputs::Alignment(..)) {
            let cursors = meeting.cursors(self.frames(self.early_chunks).start);
            for half in 0..2 {
                *value_in(self.write(self.layout.cursors.at(half)).slice()) = cursors[half];
            }
        }
        Ok(meeting.total())
    }

    /// Whether a path that avoids −∞ could be too unlikely for the lattice to tell from none.
    fn may_be_below_range(&self, target: &Target, peaks: &[f32]) -> bool {
        let least_step = |(frame, &peak): (usize, &f32)| {
            let scores = (0..target.rows).map(|row| self.scores.get([frame, target.class(row)]));
            scores
                .filter(|score| score.is_finite())
                .reduce(f32::min)
                .map_or(0.0, |least| f64::from(least) - f64::from(peak))
        };
        peaks.iter().enumerate().map(least_step).sum::<f64>() < 0.99 * Total::LEAST_LN
    }

    /// Turns the traced rows into classes, and scores them from the input itself.
    pub(super) fn score(&self) -> StepResult {
        let Outputs::Alignment(paths, frame_scores) = self.run.outputs else { return Ok(()) };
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
            let score = score_path(self.scores, path.slice(), normalisers, frame_scores.slice());
            drop((path, frame_scores));
            self.run.record(self.index, [-score, 0.0]);
            Ok(())
        })
    }
}

impl Run<'_> {
    /// Stores a verdict, and writes the outputs that no later step will.
    fn record(&self, item: usize, verdict: Verdict) {
        self.verdicts.write_along(0, item..item + 1).slice()[0] = verdict;
        let ([frames, _, classes], live) =
            (self.batch.scores.shape(), self.batch.input_lengths[item]);
        let failed = verdict[0].is_nan() || verdict[0] == f64::INFINITY;
        if let Outputs::Alignment(paths, frame_scores) = self.outputs {
            let unwritten = [item..item + 1, if failed { 0..frames } else { live..frames }];
            paths.write(unwritten.clone()).slice().fill(self.batch.blank as u32);
            let mut frame_scores = frame_scores.write(unwritten);
            let (failed_frames, padding) =
                frame_scores.slice().split_at_mut(if failed { live } else { 0 });
            failed_frames.fill(-verdict[0] as f32);
            padding.fill(0.0);
        } else if failed {
            let value = if verdict[0].is_nan() { f32::NAN } else { 0.0 };
            self.fill_gradient(item, 0..live, 0..classes, value);
        }
    }

    /// Runs the exact lattice on each item that waits for it, in the memory that the tiles have left.
    pub(super) fn settle_exactly(&self, pool: &mut [f32], runner: &Runner) -> Result<()> {
        let items = self.starts.len();
        let mut next = 0;
        loop {
            let waiting = self
                .verdicts
                .read_along(0, next..items)
                .slice()
                .iter()
                .position(|verdict| verdict[0] == UNSETTLED);
            let Some(item) = waiting.map(|skipped| next + skipped) else { return Ok(()) };
            let poll = || runner.poll();
            let loss =
                self.exact_loss(item, pool, &poll)?.continue_value().ok_or(Error::Cancelled)?;
            self.record(item, [loss, 0.0]);
            next = item + 1;
        }
    }

    fn exact_loss(
        &self,
        item: usize,
        pool: &mut [f32],
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> StepResult<ControlFlow<(), f64>> {
        let batch = self.batch;
        let (scores, (labels, temp)) =
            (batch.frames(item), pool.split_at_mut(batch.target_lengths[item]));
        let ([frames, classes], labels) = (scores.shape(), cast_slice_mut::<f32, u32>(labels));
        self.copy_labels(item, labels);
        let mut exact = Exact::new(scores, labels, batch.blank, temp, poll)?;
        let Outputs::Alignment(paths, frame_scores) = self.outputs else {
            return self.with_gradient(item, 0..frames, 0..classes, |gradient| {
                let (output, weight) = gradient.unzip();
                exact.loss(batch.input, output, weight.unwrap_or(1.0))
            });
        };
        let (mut path, mut frame_scores) = (
            paths.write([item..item + 1, 0..frames]),
            frame_scores.write([item..item + 1, 0..frames]),
        );
        let found = exact.best_path(path.slice())?;
        if found != ControlFlow::Continue(true) {
            return Ok(found.map_continue(|_| f64::INFINITY));
        }
        let mut score = 0.0;
        for frame in (0..frames).map(|frame| frame..frame + 1) {
            let (scores, mut peak, mut sum) = (scores.slice(0, frame.clone()), [0.0], [0.0]);
            LogSoftmax::new(scores, &mut peak, Some(&mut sum), pool)?
                .run(self.grid.level, Worker::WHOLE);
            let normalisers = batch.has_logits().then_some((&peak[..], &sum[..]));
            score += score_path(
                scores,
                &path.slice()[frame.clone()],
                normalisers,
                &mut frame_scores.slice()[frame],
            );
        }
        Ok(ControlFlow::Continue(-score))
    }
}
