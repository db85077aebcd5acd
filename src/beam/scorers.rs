//! Joins a language model, a lexicon and hotwords.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::{Decoded, Hypothesis, Pruning, Scorer, Status};
use crate::hotword::Hotwords;
use crate::lexicon::Lexicon;
use crate::text::{Vocabulary, Word};
use crate::{ArgumentError, Result};

/// Any of a language model, a lexicon and hotwords, as one scorer. It borrows nothing, and clones
/// share their tables.
#[derive(Clone)]
pub struct Scorers {
    scorer: Option<Arc<dyn Scorer + Send>>,
    lexicon: Option<Lexicon>,
    pruning: Pruning,
    warnings: Vec<String>,
}

impl Scorers {
    /// All must be for one vocabulary.
    ///
    /// # Errors
    /// If they are not, if the model would see few of the lexicon's words since their spellings
    /// differ from them, or as for [`Hotwords::with_model`].
    pub fn new(
        model: Option<Arc<dyn Scorer + Send>>,
        lexicon: Option<Lexicon>,
        hotwords: Option<Hotwords<'static>>,
    ) -> Result<Self> {
        let pruning = match (&lexicon, &model) {
            (Some(_), _) => Pruning::WITH_LEXICON,
            (None, Some(_)) => Pruning::WITH_LANGUAGE_MODEL,
            (None, None) => Pruning::EXACT,
        };
        let (mut scorer, mut warnings) = (model, Vec::new());
        if let Some(lexicon) = &lexicon {
            warnings.extend(hotwords.as_ref().and_then(|hotwords| lacking(lexicon, hotwords)));
            scorer = Some(Arc::new(match scorer {
                Some(model) => {
                    warnings.extend(unseen(lexicon)?);
                    lexicon.clone().with_model(model)?
                }
                None => lexicon.clone(),
            }));
        }
        if let Some(hotwords) = hotwords {
            scorer = Some(Arc::new(match scorer {
                Some(rest) => hotwords.with_shared_model(rest)?,
                None => hotwords,
            }));
        }
        Ok(Self { scorer, lexicon, pruning, warnings })
    }

    /// What a search takes.
    pub fn scorer(&self) -> Option<&dyn Scorer> {
        self.scorer.as_deref().map(|scorer| scorer as &dyn Scorer)
    }

    /// The same, for [`Stream::with_shared_scorer`](super::Stream::with_shared_scorer).
    pub fn shared_scorer(&self) -> Option<Arc<dyn Scorer + Send>> {
        self.scorer.clone()
    }

    /// The pruning that suits them.
    pub fn pruning(&self) -> Pruning {
        self.pruning
    }

    /// The same for a model with these settings. One without weight must change nothing, so it
    /// brings no pruning either.
    #[cfg(feature = "ngram")]
    #[doc(hidden)]
    pub fn pruning_with(&self, settings: &crate::ngram::Settings) -> Pruning {
        let is_idle = (settings.alpha, settings.beta) == (Some(0.0), Some(0.0));
        if is_idle && self.lexicon.is_none() { Pruning::EXACT } else { self.pruning }
    }

    /// What the user should know about this combination.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Why a search that ended with `status` has no hypothesis. `None` if it has one.
    pub fn trouble(&self, status: Status) -> Option<String> {
        match status {
            Status::Ok => None,
            Status::Impossible { .. } if self.lexicon.is_some() => Some(format!(
                "{status}: none that keeps to the lexicon survives; try a wider beam or less pruning"
            )),
            _ => Some(status.to_string()),
        }
    }

    /// The text of a hypothesis: in the lexicon's words, if there is one.
    pub fn text(&self, hypothesis: &Hypothesis, vocabulary: &Vocabulary) -> String {
        match &self.lexicon {
            Some(lexicon) => lexicon.text(&hypothesis.tokens),
            None => hypothesis.text(vocabulary),
        }
    }

    /// Sums the hypotheses that have one text, as those do that differ only in a last separator or
    /// in how a word is cut. Each text keeps the tokens of its best one, and the best text comes first.
    #[doc(hidden)]
    pub fn merge_equal_texts(&self, decoded: &mut Decoded, vocabulary: &Vocabulary) {
        let sum = |a: f64, b: f64| a.max(b) + (-(a - b).abs()).exp().ln_1p();
        let (mut places, mut merged) = (HashMap::new(), Vec::<Hypothesis>::new());
        for hypothesis in std::mem::take(&mut decoded.hypotheses) {
            let place = *places.entry(self.text(&hypothesis, vocabulary)).or_insert(merged.len());
            let Some(first) = merged.get_mut(place) else {
                merged.push(hypothesis);
                continue;
            };
            first.score = sum(first.score, hypothesis.score);
            first.acoustic = sum(first.acoustic, hypothesis.acoustic);
            first.language = first.score - first.acoustic;
        }
        merged.sort_by(|a, b| b.score.total_cmp(&a.score));
        decoded.hypotheses = merged;
    }

    /// The words of a hypothesis, with their times: the lexicon's, if there is one.
    pub fn words(&self, hypothesis: &Hypothesis, vocabulary: &Vocabulary) -> Vec<Word> {
        match &self.lexicon {
            Some(lexicon) => lexicon.words(&hypothesis.tokens),
            None => hypothesis.words(vocabulary),
        }
    }
}

fn lacking(lexicon: &Lexicon, hotwords: &Hotwords<'static>) -> Option<String> {
    let words = lexicon.entries().lacking(&mut hotwords.words());
    let (count, first) = (words.len(), words.first()?);
    Some(format!(
        "the lexicon lacks {count} of the hotwords' words, such as {first:?}; they cannot come out"
    ))
}

/// A model scores what the tokens spell, which need not be the lexicon's word.
fn unseen(lexicon: &Lexicon) -> Result<Option<String>, ArgumentError> {
    let entries = lexicon.entries().all();
    let mut others = entries.iter().filter_map(|entry| Some((&entry.word, entry.reads.as_ref()?)));
    let Some((word, reads)) = others.next() else { return Ok(None) };
    let count = 1 + others.count();
    if 2 * count > entries.len() {
        let expected = "spellings that read as their words, since a model scores what they read as";
        return Err(ArgumentError::mismatch("lexicon", "spelled otherwise", expected));
    }
    Ok(Some(format!(
        "the model scores {count} of the lexicon's words as they are spelled, such as {word:?} as {reads:?}"
    )))
}

impl fmt::Debug for Scorers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorers").field("lexicon", &self.lexicon).finish_non_exhaustive()
    }
}
