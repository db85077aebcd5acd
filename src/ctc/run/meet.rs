//! Joins α and β, and decides each item's verdict.

use tilekit_codelets::ctc::{Direction, Meeting, Total, sum_of_logs};

use super::Outputs;
use super::item::{Item, Target, value_in};
use super::standing::Standing;
use crate::ctc::Input;
use crate::ctc::masks::{DEEP, Survey, is_masked};
use crate::ctc::plan::cost::SCORE_NANOS;
use crate::ctc::verdict::Verdict;
use crate::schedule::TileResult;

impl Item<'_> {
    pub(super) fn meet(&self) -> TileResult {
        if self.is_done() {
            return Ok(());
        }
        let peaks = self.read(self.peaks(0, 0..self.frame_count()));
        let (mut total, mut verdict) = (None, Verdict::NoAlignment);
        if let Some(frame) = peaks.slice().iter().position(|peak| peak.is_nan()) {
            verdict = Verdict::NotFinite { frame };
        } else {
            self.if_live(&mut |target| {
                total = self.join(target)?;
                verdict = match total {
                    Some(total) => Verdict::of(target.loss(self.normaliser(peaks.slice()), total)),
                    None if target.masks.is_some() => Verdict::Unsettled,
                    None => self.without_total(target, peaks.slice())?,
                };
                Ok(())
            })?;
        }
        match total {
            Some(total) => *value_in(self.write(self.layout.total.at(0)).slice()) = total,
            None => self.set_standing(Standing::DONE),
        }
        self.run.record(self.index, verdict, self.pace)
    }

    /// The loss of a total of one, since the lattice's probabilities are relative to the peaks.
    pub(super) fn normaliser(&self, peaks: &[f32]) -> f64 {
        if self.run.batch.has_logits() {
            sum_of_logs(self.read(self.sums(0, 0..peaks.len())).slice())
        } else {
            -peaks.iter().map(|&peak| self.run.batch.logarithm(peak)).sum::<f64>()
        }
    }

    fn join(&self, target: &Target) -> TileResult<Option<Total>> {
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
        if matches!(self.run.outputs, Outputs::Alignment { .. }) {
            let cursors = meeting.cursors(self.frames(self.early_chunks).start);
            for half in 0..2 {
                *value_in(self.write(self.layout.cursors.at(half)).slice()) = cursors[half];
            }
        }
        Ok(meeting.total())
    }

    /// Finds out why the lattice saw no path.
    fn without_total(&self, target: &Target, peaks: &[f32]) -> TileResult<Verdict> {
        if self.run.batch.input == Input::Probs {
            let least_path =
                peaks.len() as f64 * (f64::from(f32::from_bits(1)) / f64::from(f32::MAX)).ln();
            return Ok(if least_path < Total::LEAST_LN {
                Verdict::Unsettled
            } else {
                Verdict::NoAlignment
            });
        }
        let (survey, masked_labels) = self.survey(target, peaks, DEEP)?;
        if !survey.may_be_below_range() {
            return Ok(Verdict::NoAlignment);
        }
        Ok(survey.masks(masked_labels).map_or(Verdict::Unsettled, Verdict::Masked))
    }

    /// The labels that are masked in the first frame.
    pub(super) fn masked_labels(&self, target: &Target, peaks: &[f32], depth: f32) -> usize {
        let is_masked = |&&row: &&u32| {
            is_masked(self.scores.get([0, target.class(row as usize)]), peaks[0], depth)
        };
        target.labels.iter().filter(is_masked).count()
    }

    /// Looks at every score of the blank and the target's classes, and counts the masked labels.
    pub(super) fn survey(
        &self,
        target: &Target,
        peaks: &[f32],
        depth: f32,
    ) -> TileResult<(Survey, usize)> {
        // Among more rows than this, some that the target lacks count too.
        let mut is_used = [false; 4096];
        for row in target.labels.iter().map(|&row| row as usize).chain([target.blank]) {
            is_used[row % is_used.len()] = true;
        }
        let (mut survey, score) =
            (Survey::new(depth), |frame, row| self.scores.get([frame, target.class(row)]));
        for (frame, &peak) in peaks.iter().enumerate() {
            let rows = (0..target.rows).filter(|row| is_used[row % is_used.len()]);
            let scores =
                rows.map(|row| (score(frame, row), is_masked(score(0, row), peaks[0], depth)));
            survey.add(peak, score(frame, target.blank), scores);
            self.pace.spend(target.rows as f64 * SCORE_NANOS)?;
        }
        Ok((survey, if peaks.is_empty() { 0 } else { self.masked_labels(target, peaks, depth) }))
    }
}
