//! Joins α and β, and decides each item's verdict.

use tilekit_codelets::ctc::{Direction, Meeting, Total, sum_of_logs};

use super::Outputs;
use super::item::{Item, Target, value_in};
use super::standing::Standing;
use crate::ctc::masks::{Survey, is_masked};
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
            -peaks.iter().map(|&peak| f64::from(peak)).sum::<f64>()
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
        let (mut survey, score) =
            (Survey::NEW, |frame, row| self.scores.get([frame, target.class(row)]));
        let was_masked = |row| is_masked(score(0, row), peaks[0]);
        for (frame, &peak) in peaks.iter().enumerate() {
            let scores = (0..target.rows).map(|row| (score(frame, row), was_masked(row)));
            survey.add(peak, score(frame, target.blank), scores);
            self.pace.spend(target.rows as f64 * SCORE_NANOS)?;
        }
        if !survey.may_be_below_range() {
            return Ok(Verdict::NoAlignment);
        }
        let masked_labels = target.labels.iter().filter(|&&row| was_masked(row as usize)).count();
        Ok(survey.masks(masked_labels).map_or(Verdict::Unsettled, Verdict::Masked))
    }
}
