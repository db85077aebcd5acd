//! A decoder's vocabulary, model and lexicon. They are fitted together once scores show the classes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use tilekit::beam::Scorer;
use tilekit::codelets::Input;
use tilekit::intake::{parse_hotwords, parse_lexicon};
use tilekit::lexicon::Lexicon;
use tilekit::ngram::{self, NgramScorer, Settings, Unit};
use tilekit::text::Marking;
use tilekit::{Error, Floats, text};

use crate::errors::{self, Result, choose, refusal, value_error};
use crate::model::Model;
use crate::runtime::{self, lock};
use crate::vocabulary::{Settled, Vocabulary};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Weights {
    lm_unit: Option<String>,
    alpha: Option<f32>,
    beta: Option<f32>,
    unknown: Option<f32>,
    unknown_per_char: Option<f32>,
    partial: Option<f32>,
    sentence_boundaries: Option<bool>,
}

impl Weights {
    fn settings(self) -> Result<Settings> {
        let (mut settings, units) =
            (Settings::new(), [("word", Unit::Word), ("token", Unit::Token)]);
        settings.unit = self.lm_unit.map(|name| choose("lm_unit", &name, &units)).transpose()?;
        (settings.alpha, settings.beta, settings.partial) = (self.alpha, self.beta, self.partial);
        (settings.unknown, settings.unknown_per_char) = (self.unknown, self.unknown_per_char);
        (settings.sentence_start, settings.sentence_end) =
            (self.sentence_boundaries, self.sentence_boundaries);
        settings.check()?;
        Ok(settings)
    }
}

/// The scorers for one model's classes.
pub struct Fitted {
    pub settled: Arc<Settled>,
    pub model: Option<Arc<dyn Scorer + Send>>,
    pub lexicon: Option<Lexicon>,
    /// Those of a file.
    pub hotwords: Vec<(String, f32)>,
}

/// What waits for scores.
struct Parts {
    vocabulary: Py<Vocabulary>,
    model: Option<Arc<ngram::Model>>,
    lexicon: Option<String>,
    /// A file's text, and the weight of lines that have none.
    hotwords_text: Option<(String, f32)>,
}

#[pyclass(frozen, module = "tilekit._native")]
pub struct Scoring {
    /// None for pyctcdecode's decoder, whose labels say everything.
    parts: Option<Parts>,
    pub settings: Settings,
    /// Locked only under the GIL.
    fitted: Mutex<Option<Arc<Fitted>>>,
}

/// Builds a model's scorer, which takes long for a large one, and tells what it found.
fn prepare(
    py: Python,
    build: impl FnOnce() -> tilekit::Result<NgramScorer> + Send,
) -> Result<Arc<dyn Scorer + Send>> {
    let scorer =
        runtime::detached(py, Duration::MAX, |_| build())?.map_err(|error| match error {
            Error::Fit(error) => {
                value_error(format!("the language model does not fit the vocabulary: {error}"))
            }
            other => other.into(),
        })?;
    errors::note(py, scorer.findings())?;
    scorer.warnings().iter().try_for_each(|warning| errors::warn(py, warning))?;
    Ok(Arc::new(scorer))
}

#[pymethods]
impl Scoring {
    #[new]
    fn new(
        vocabulary: Py<Vocabulary>,
        model: Option<&Model>,
        weights: Weights,
        lexicon: Option<String>,
        hotwords_text: Option<(String, f32)>,
    ) -> Result<Self> {
        let parts = Parts {
            vocabulary,
            model: model.map(|model| model.model.clone()),
            lexicon,
            hotwords_text,
        };
        Ok(Self { parts: Some(parts), settings: weights.settings()?, fitted: Mutex::new(None) })
    }

    /// For labels in pyctcdecode's normal form, where the blank is empty and a space separates words.
    #[staticmethod]
    fn like_pyctcdecode(
        py: Python,
        labels: Vec<String>,
        is_bpe: bool,
        model: Option<&Model>,
        weights: Weights,
        unigrams: Vec<String>,
    ) -> Result<Self> {
        let class = |wanted: &str| labels.iter().position(|label| label == wanted);
        let marking = match class(" ") {
            _ if is_bpe => Marking::SentencePiece,
            Some(space) => Marking::Separator(space as u32),
            None => Marking::Unmarked,
        };
        let vocabulary = text::Vocabulary::new(labels.iter().zip(0..))
            .map_err(Error::from)?
            .with_marking(marking);
        let (blank, settings) =
            (class("").ok_or_else(|| value_error("labels has no blank"))?, weights.settings()?);
        let build = |model: &Model| {
            let scorer = NgramScorer::with_settings(model.model.clone(), &vocabulary, &settings)?;
            Ok(scorer.like_pyctcdecode(&unigrams.iter().map(String::as_str).collect()))
        };
        let model = model.map(|model| prepare(py, || build(model))).transpose()?;
        let fitted = Fitted {
            settled: Arc::new(Settled::new(vocabulary, blank)),
            model,
            lexicon: None,
            hotwords: Vec::new(),
        };
        Ok(Self { parts: None, settings, fitted: Mutex::new(Some(Arc::new(fitted))) })
    }
}

impl Scoring {
    pub fn is_like_pyctcdecode(&self) -> bool {
        self.parts.is_none()
    }

    /// The scorers for the model that made `scores`, and what those are unless `input` says.
    pub fn fit(
        &self,
        py: Python,
        scores: Floats<2>,
        input: Option<Input>,
    ) -> Result<(Arc<Fitted>, Input)> {
        let known = lock(&self.fitted).clone();
        let Some(parts) = &self.parts else {
            return Ok((known.expect("it was fitted at once"), Settled::input(py, scores, input)?));
        };
        let (settled, input) = parts.vocabulary.get().settle(py, scores, input, false)?;
        let is_same = |known: &Arc<Fitted>| {
            let earlier = &known.settled;
            Arc::ptr_eq(earlier, &settled)
                || earlier.blank == settled.blank && earlier.vocabulary == settled.vocabulary
        };
        let fitted = match known.filter(is_same) {
            Some(known) if Arc::ptr_eq(&known.settled, &settled) => return Ok((known, input)),
            // The vocabulary may keep this one, which is then quick to recognise.
            Some(known) => Fitted {
                settled,
                model: known.model.clone(),
                lexicon: known.lexicon.clone(),
                hotwords: known.hotwords.clone(),
            },
            None => self.build(py, parts, settled)?,
        };
        Ok((lock(&self.fitted).insert(Arc::new(fitted)).clone(), input))
    }

    fn build(&self, py: Python, parts: &Parts, settled: Arc<Settled>) -> Result<Fitted> {
        let (vocabulary, blank) = (&settled.vocabulary, settled.blank);
        let (mut lexicon, mut hotwords) = (None, Vec::new());
        if let Some((text, weight)) = &parts.hotwords_text {
            hotwords = parse_hotwords(text, *weight, settled.normaliser(py))
                .map_err(|error| refusal("hotwords", error))?;
        }
        if let Some(text) = &parts.lexicon {
            let parsed =
                runtime::detached(py, Duration::MAX, |_| parse_lexicon(text, vocabulary, blank))?;
            let (parsed, warnings) = parsed.map_err(|error| refusal("lexicon", error))?;
            warnings.iter().try_for_each(|remark| {
                errors::warn(py, &format!("lexicon: {}", errors::advice(remark)))
            })?;
            lexicon = Some(parsed);
        }
        let build = |model: &Arc<ngram::Model>| {
            prepare(py, || NgramScorer::with_settings(model.clone(), vocabulary, &self.settings))
        };
        Ok(Fitted {
            model: parts.model.as_ref().map(build).transpose()?,
            lexicon,
            hotwords,
            settled,
        })
    }
}
