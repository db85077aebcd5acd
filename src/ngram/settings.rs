//! What a user says about a language model, where the rest follows from the model.

use super::reading::{Reading, Unit};
use super::weights::Weights;
use crate::ArgumentError;

/// The choices for [`NgramScorer::with_settings`](super::NgramScorer::with_settings). A weight that
/// is `None` is the one of [`Weights::suited_to`] the model's [`Reading`], where tokens that are
/// all single letters count as [`Reading::Letters`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// What the model's entries are. If `None`, they are words unless tokens fit better.
    pub unit: Option<Unit>,
    /// [`Weights::alpha`].
    pub alpha: Option<f32>,
    /// [`Weights::beta`].
    pub beta: Option<f32>,
    /// [`Weights::unknown`].
    pub unknown: Option<f32>,
    /// [`Weights::unknown_per_char`].
    pub unknown_per_char: Option<f32>,
    /// [`Weights::partial`].
    pub partial: Option<f32>,
    /// [`Weights::sentence_start`].
    pub sentence_start: Option<bool>,
    /// [`Weights::sentence_end`].
    pub sentence_end: Option<bool>,
}

impl Settings {
    /// Leaves everything to the model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the weights that are given, which a caller may want before it loads a model.
    ///
    /// # Errors
    /// If one is out of its range.
    pub fn check(&self) -> Result<(), ArgumentError> {
        self.weights(Reading::Words).check()
    }

    pub(super) fn weights(&self, reading: Reading) -> Weights {
        let usual = Weights::suited_to(reading);
        Weights {
            alpha: self.alpha.unwrap_or(usual.alpha),
            beta: self.beta.unwrap_or(usual.beta),
            unknown: self.unknown.unwrap_or(usual.unknown),
            unknown_per_char: self.unknown_per_char.unwrap_or(usual.unknown_per_char),
            partial: self.partial.unwrap_or(usual.partial),
            sentence_start: self.sentence_start.unwrap_or(usual.sentence_start),
            sentence_end: self.sentence_end.unwrap_or(usual.sentence_end),
        }
    }
}

impl From<Weights> for Settings {
    /// Gives every weight, and leaves the unit to the model.
    fn from(weights: Weights) -> Self {
        Self {
            unit: None,
            alpha: Some(weights.alpha),
            beta: Some(weights.beta),
            unknown: Some(weights.unknown),
            unknown_per_char: Some(weights.unknown_per_char),
            partial: Some(weights.partial),
            sentence_start: Some(weights.sentence_start),
            sentence_end: Some(weights.sentence_end),
        }
    }
}
