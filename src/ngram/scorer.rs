//! Lets an n-gram model steer the beam search.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::fit::Fit;
use super::model::Model;
use super::reading::Reading;
use super::settings::Settings;
use super::token_scorer::TokenScorer;
use super::weights::Weights;
use super::word_scorer::WordScorer;
use crate::Result;
use crate::beam::{Extension, Outlook, Scorer, State};
use crate::text::Vocabulary;

/// A [`Scorer`] that scores a hypothesis with an n-gram [`Model`] of words, tokens or letters.
///
/// It finds the model's [`Reading`] from its entries, and folds letter case that differs from the
/// vocabulary's. For a word model, each token is a word where the vocabulary marks no words, as in
/// Chinese. So is each Chinese token beside marked words, unless the model's Chinese words are
/// mostly longer than one character.
///
/// Threads and streams can share one scorer, and scorers can share one model through an [`Arc`].
///
/// ```
/// use tilekit::beam::{self, Config};
/// use tilekit::ngram::{Model, NgramScorer, Weights};
/// use tilekit::{Options, View, text::Vocabulary};
///
/// let arpa = "\\data\\\nngram 1=2\n\\1-grams:\n-0.1 a\n-3 b\n\\end\\\n";
/// let vocabulary = Vocabulary::new(["_", " ", "a", "b"].into_iter().zip(0..))?;
/// let scorer = NgramScorer::new(Model::read(arpa.as_bytes())?, &vocabulary, &Weights::new().alpha(0.5))?;
///
/// // "b" sounds a little likelier, but the model knows better.
/// let logits = View::new(&[-20.0f32, -20.0, 0.0, 0.5], [1, 4])?;
/// let decoded = beam::decode(logits, &Config::new(16), Some(&scorer), &Options::new())?;
/// assert_eq!(decoded.hypotheses[0].text(&vocabulary), "a");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct NgramScorer {
    model: Arc<Model>,
    reading: Reading,
    weights: Weights,
    classes: usize,
    findings: Vec<String>,
    warnings: Vec<String>,
    by_unit: ByUnit,
}

#[derive(Clone)]
enum ByUnit {
    Word(WordScorer),
    Token(TokenScorer),
}

impl NgramScorer {
    /// Prepares `model` for the tokens of `vocabulary`, with these weights whatever its reading.
    ///
    /// # Errors
    /// If a weight is out of range, the vocabulary can hardly spell the model's entries, or memory
    /// runs out.
    pub fn new(
        model: impl Into<Arc<Model>>,
        vocabulary: &Vocabulary,
        weights: &Weights,
    ) -> Result<Self> {
        Self::build(model.into(), vocabulary, &Settings::from(*weights))
    }

    /// Like [`new`](Self::new), but the weights that `settings` leaves open suit the model's reading.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_settings(
        model: impl Into<Arc<Model>>,
        vocabulary: &Vocabulary,
        settings: &Settings,
    ) -> Result<Self> {
        Self::build(model.into(), vocabulary, settings)
    }

    fn build(model: Arc<Model>, vocabulary: &Vocabulary, settings: &Settings) -> Result<Self> {
        settings.check()?;
        let fit = Fit::new(&model, vocabulary, settings.unit)?;
        let reading = fit.reading;
        let is_of_letters = reading != Reading::Words && fit.pieces.are_letters();
        let weights = settings.weights(if is_of_letters { Reading::Letters } else { reading });
        let by_unit = match reading {
            Reading::Words => {
                ByUnit::Word(WordScorer::new(model.clone(), fit.pieces, &fit.folding, weights)?)
            }
            _ => ByUnit::Token(TokenScorer::new(model.clone(), vocabulary, &fit, weights)?),
        };
        let Fit { findings, mut warnings, .. } = fit;
        if reading != Reading::Words && weights.partial != Weights::suited_to(reading).partial {
            warnings.push(format!(
                "`partial` is for unfinished words, and does nothing to a model of {reading}"
            ));
        }
        Ok(Self { model, reading, weights, classes: vocabulary.len(), findings, warnings, by_unit })
    }

    /// Charges [`Weights::unknown`] as pyctcdecode does: for every unknown word, and for every word
    /// of the model that `unigrams` lacks, unless it lacks them all. A model of tokens is left as it is.
    #[doc(hidden)]
    #[must_use]
    pub fn like_pyctcdecode(mut self, unigrams: &HashSet<&str>) -> Self {
        if let ByUnit::Word(scorer) = &mut self.by_unit {
            scorer.charge_each_word_outside(unigrams);
        }
        self
    }

    /// The model that it scores with.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// What it takes the model's entries for.
    pub fn reading(&self) -> Reading {
        self.reading
    }

    /// The weights that it scores with.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// What it concluded about the model, in phrases for the user. A word model in the vocabulary's
    /// letter case has none.
    pub fn findings(&self) -> &[String] {
        &self.findings
    }

    /// Reasons to doubt that the model and the settings are the right ones, in phrases for the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Scorer for NgramScorer {
    fn start(&self) -> (State, Outlook) {
        match &self.by_unit {
            ByUnit::Word(scorer) => scorer.start(),
            ByUnit::Token(scorer) => scorer.start(),
        }
    }

    fn extend(&self, batch: &mut [Extension]) {
        match &self.by_unit {
            ByUnit::Word(scorer) => scorer.extend(batch),
            ByUnit::Token(scorer) => scorer.extend(batch),
        }
    }

    fn finish(&self, state: &State) -> f32 {
        match &self.by_unit {
            ByUnit::Word(scorer) => scorer.finish(state),
            ByUnit::Token(scorer) => scorer.finish(state),
        }
    }

    fn classes(&self) -> Option<usize> {
        Some(self.classes)
    }
}

impl fmt::Debug for NgramScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NgramScorer")
            .field("model", &self.model)
            .field("reading", &self.reading)
            .field("weights", &self.weights)
            .finish_non_exhaustive()
    }
}
