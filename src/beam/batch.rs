//! The inputs and outputs of a planned run.

use super::{Decoded, Status, Summary, Token};
use crate::{ArgumentError, Floats, Result};

/// The utterances to decode.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Batch<'a> {
    /// One `[frames, batch, classes]` tensor, and each utterance's length. The padding is never
    /// read. For a batch-major tensor, [`permute`](crate::View::permute) the view.
    Padded(Floats<'a, 3>, &'a [usize]),
    /// One `[frames, classes]` matrix for each utterance.
    List(&'a [Floats<'a, 2>]),
}

impl<'a> Batch<'a> {
    /// The number of utterances.
    pub fn items(&self) -> usize {
        match self {
            Self::Padded(_, lengths) => lengths.len(),
            Self::List(utterances) => utterances.len(),
        }
    }

    /// The frames of each utterance.
    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        (0..self.items()).map(|item| match self {
            Self::Padded(_, lengths) => lengths[item],
            Self::List(utterances) => utterances[item].shape()[0],
        })
    }

    /// The length of [`Outputs::tokens`] for `top` hypotheses of each utterance.
    pub fn tokens_len(&self, top: usize) -> usize {
        self.lengths().fold(0, usize::saturating_add).saturating_mul(top)
    }

    /// The classes of the first utterance, if there is one.
    pub(super) fn classes(&self) -> Option<usize> {
        match self {
            Self::Padded(scores, _) => Some(scores.shape()[2]),
            Self::List(utterances) => utterances.first().map(|scores| scores.shape()[1]),
        }
    }

    pub(super) fn check(&self, classes: usize, max_frames: usize) -> Result<()> {
        let mut limit = max_frames;
        if let Self::Padded(scores, lengths) = self {
            let frames = scores.shape()[0];
            ArgumentError::check_shape("scores", scores.shape(), [frames, lengths.len(), classes])?;
            limit = limit.min(frames);
        }
        for (item, frames) in self.lengths().enumerate() {
            ArgumentError::check_limit("lengths", frames, limit)
                .and_then(|()| {
                    ArgumentError::check_shape("scores", self.item(item).shape(), [frames, classes])
                })
                .map_err(|error| error.in_item(item))?;
        }
        Ok(())
    }

    pub(super) fn item(&self, item: usize) -> Floats<'a, 2> {
        match self {
            Self::Padded(scores, lengths) => scores.slice(0, 0..lengths[item]).index_axis(1, item),
            Self::List(utterances) => utterances[item],
        }
    }
}

/// Where a planned run writes. Every element is written.
#[derive(Debug)]
pub struct Outputs<'a> {
    /// For each utterance in turn, `top` rows with an element for each of its frames. A row starts
    /// with the tokens of a hypothesis. [`Batch::tokens_len`] gives the length.
    pub tokens: &'a mut [Token],
    /// `[batch, top]`: the length and scores of each hypothesis, best first.
    pub summaries: &'a mut [Summary],
    /// `[batch]`: how each search went.
    pub statuses: &'a mut [Status],
}

impl Outputs<'_> {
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
        let mut rest = &*self.tokens;
        let items = batch.lengths().zip(self.summaries.chunks(top)).zip(&*self.statuses);
        let decoded = items.map(|((frames, summaries), &status)| {
            let rows;
            (rows, rest) = rest.split_at(top * frames);
            Decoded::from_rows(status, &[], summaries, rows)
        });
        decoded.collect()
    }
}
