//! How much a language model counts in the search.

use super::error::ScorerError;

/// The settings of an [`NgramScorer`](super::NgramScorer).
///
/// A word adds `alpha · ln 10 · log₁₀ P(word | history) + beta` to its hypothesis. For a word that
/// the model lacks, that logarithm is the one of `<unk>`, plus `unknown`, plus `unknown_per_char`
/// for each letter. An unknown word right after another pays for its letters alone, so the search
/// gains nothing by gluing the two together.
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
    pub(super) fn check(&self) -> Result<(), ScorerError> {
        const LIMIT: f32 = 1e4;
        for (name, value, allowed) in [
            ("alpha", self.alpha, 0.0..=LIMIT),
            ("beta", self.beta, -LIMIT..=LIMIT),
            ("unknown", self.unknown, -LIMIT..=0.0),
            ("unknown_per_char", self.unknown_per_char, -LIMIT..=0.0),
            ("partial", self.partial, 0.0..=LIMIT),
        ] {
            if !allowed.contains(&value) {
                return Err(ScorerError::Weight { name, value, allowed });
            }
        }
        Ok(())
    }
}
