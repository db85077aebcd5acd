//! The input of a run, and its checks.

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
        (0..self.items()).map(|item| self.length(item))
    }

    pub(super) fn length(&self, item: usize) -> usize {
        match self {
            Self::Padded(_, lengths) => lengths[item],
            Self::List(utterances) => utterances[item].shape()[0],
        }
    }

    /// The length of the tokens of [`Outputs`](super::Outputs), for `top` hypotheses of each utterance.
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

    pub(super) fn check(&self, classes: usize, mut limit: usize) -> Result<()> {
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
