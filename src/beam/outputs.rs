//! Where a search's results go.

use super::{Batch, Decoded, Status, Summary, Token};
use crate::schedule::reserved;
use crate::{ArgumentError, Result};

/// Where a planned run writes. Every element is written.
#[derive(Debug)]
pub struct Outputs<'a> {
    pub(super) tokens: &'a mut [Token],
    pub(super) summaries: &'a mut [Summary],
    pub(super) statuses: &'a mut [Status],
}

impl<'a> Outputs<'a> {
    /// `tokens` has, for each utterance in turn, `top` rows with an element for each of its frames.
    /// A row starts with the tokens of a hypothesis. [`Batch::tokens_len`] gives the length.
    ///
    /// `summaries` is `[batch, top]`, best first. `statuses` has one per utterance.
    pub fn new(
        tokens: &'a mut [Token],
        summaries: &'a mut [Summary],
        statuses: &'a mut [Status],
    ) -> Self {
        Self { tokens, summaries, statuses }
    }

    pub(super) fn check(&self, batch: &Batch<'_>, top: usize) -> Result<()> {
        ArgumentError::check_shape("statuses", [self.statuses.len()], [batch.items()])?;
        ArgumentError::check_shape(
            "summaries",
            [self.summaries.len()],
            [batch.items().saturating_mul(top)],
        )?;
        Ok(ArgumentError::check_shape("tokens", [self.tokens.len()], [batch.tokens_len(top)])?)
    }

    /// Copies what a run on `batch` wrote into one [`Decoded`] for each utterance.
    ///
    /// # Errors
    /// If the outputs do not fit the batch, or memory is refused.
    pub fn to_decoded(&self, batch: &Batch<'_>) -> Result<Vec<Decoded>> {
        let top = self.summaries.len().checked_div(batch.items()).unwrap_or(0).max(1);
        self.check(batch, top)?;
        let (mut rest, mut decoded) = (&*self.tokens, reserved(batch.items())?);
        for (item, frames) in batch.lengths().enumerate() {
            let rows;
            (rows, rest) = rest.split_at(top * frames);
            let summaries = &self.summaries[item * top..][..top];
            decoded.push(Decoded::from_rows(self.statuses[item], &[], summaries, rows)?);
        }
        Ok(decoded)
    }
}
