//! Joins α and β, and decides each item's verdict.

use tilekit_codelets::ctc::{Direction, Meeting, Total, sum_of_logs};

use super::Outputs;
use super::item::{Item, Target, value_in};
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
                    Some(total) => Verdict::of(self.normaliser(peaks.slice()) - total.ln()),
                    None if self.may_be_below_range(target, peaks.slice())? => Verdict::Unsettled,
                    None => Verdict::NoAlignment,
                };
                Ok(())
            })?;
        }
        match total {
            Some(total) => *value_in(self.write(self.layout.total.at(0)).slice()) = total,
            None => self.leave_lattice(),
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

    /// Whether a path that avoids −∞ could be too unlikely for the lattice to tell from none.
    fn may_be_below_range(&self, target: &Target, peaks: &[f32]) -> TileResult<bool> {
        let mut least_path = 0.0;
        for (frame, &peak) in peaks.iter().enumerate() {
            let scores = (0..target.rows).map(|row| self.scores.get([frame, target.class(row)]));
            if let Some(least) = scores.filter(|score| score.is_finite()).reduce(f32::min) {
                least_path += f64::from(least) - f64::from(peak);
            }
            self.pace.spend(target.rows as f64 * SCORE_NANOS)?;
        }
        Ok(least_path < 0.99 * Total::LEAST_LN)
    }
}
