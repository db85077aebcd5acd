//! How much a language model counts in the search.

use super::reading::Reading;
use crate::ArgumentError;

/// The settings of an [`NgramScorer`](super::NgramScorer).
///
/// A word adds `alpha · ln 10 · log₁₀ P(word | history) + beta` to its hypothesis. For a word that
/// the model lacks, that logarithm is the one of `<unk>`, plus `unknown`, plus `unknown_per_char`
/// for each letter. An unknown word right after another pays for its letters alone, so the search
/// gains nothing by gluing the two together.
///
/// With a model of tokens or letters, each of those takes the place of a word, and each unknown one
/// pays in full. The defaults are for words; see [`suited_to`](Self::suited_to).
///
/// Every number must be within ±10,000.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Weights {
    /// The weight α of the model, at least 0.
    pub alpha: f32,
    /// The bonus β for each word, in natural logarithms.
    pub beta: f32,
    /// What an unknown word adds to the log₁₀ probability of `<unk>`, at most 0.
    pub unknown: f32,
    /// What each letter of an unknown word adds to its log₁₀ probability, at most 0.
    pub unknown_per_char: f32,
    /// An unfinished word is charged this share, at least 0, of the 1-gram log probability of its
    /// likeliest completion. The charge steers pruning, and is given back when the word ends.
    pub partial: f32,
    /// Whether the first word is scored after `<s>`.
    pub sentence_start: bool,
    /// Whether `</s>` is scored after the last word.
    pub sentence_end: bool,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            alpha: 0.2,
            beta: -1.5,
            unknown: 0.0,
            unknown_per_char: -1.5,
            partial: 1.0,
            sentence_start: true,
            sentence_end: true,
        }
    }
}

impl Weights {
    /// α 0.2, β −1.5, −1.5 for each unknown letter, unfinished words charged in full, and both ends
    /// of the sentence scored.
    pub fn new() -> Self {
        Self::default()
    }

    /// The default weights for a model that is read in this way.
    pub fn suited_to(reading: Reading) -> Self {
        match reading {
            Reading::Words => Self::new(),
            Reading::Spellings | Reading::Ids | Reading::OffsetCharacters => {
                Self::new().alpha(0.4).beta(1.0).unknown_per_char(0.0)
            }
            Reading::Letters => Self::new().alpha(0.3).beta(0.25).unknown_per_char(0.0),
        }
    }

    /// Sets the model's weight.
    #[must_use]
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Sets the bonus for each word.
    #[must_use]
    pub fn beta(self, beta: f32) -> Self {
        Self { beta, ..self }
    }

    /// Sets what an unknown word adds.
    #[must_use]
    pub fn unknown(self, unknown: f32) -> Self {
        Self { unknown, ..self }
    }

    /// Sets what each letter of an unknown word adds.
    #[must_use]
    pub fn unknown_per_char(self, unknown_per_char: f32) -> Self {
        Self { unknown_per_char, ..self }
    }

    /// Sets the share that an unfinished word is charged.
    #[must_use]
    pub fn partial(self, partial: f32) -> Self {
        Self { partial, ..self }
    }

    /// Sets whether the first word is scored after `<s>`.
    #[must_use]
    pub fn sentence_start(self, sentence_start: bool) -> Self {
        Self { sentence_start, ..self }
    }

    /// Sets whether `</s>` is scored after the last word.
    #[must_use]
    pub fn sentence_end(self, sentence_end: bool) -> Self {
        Self { sentence_end, ..self }
    }

    /// Checks the weights, which a caller may want before it loads a model.
    ///
    /// # Errors
    /// If one is out of its range.
    pub fn check(&self) -> Result<(), ArgumentError> {
        let gain = (0.0..=1e4, "a number from 0 to 10000");
        let cost = (-1e4..=0.0, "a number from -10000 to 0");
        let either = (-1e4..=1e4, "a number from -10000 to 10000");
        for (name, value, (allowed, expected)) in [
            ("alpha", self.alpha, &gain),
            ("beta", self.beta, &either),
            ("unknown", self.unknown, &cost),
            ("unknown_per_char", self.unknown_per_char, &cost),
            ("partial", self.partial, &gain),
        ] {
            if !allowed.contains(&value) {
                return Err(ArgumentError::number(name, value, expected));
            }
        }
        Ok(())
    }
}
