//! The beam search with one set of hotwords and settings, for both kinds of decoder.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use tilekit::beam::{
    self, Batch, Config, Decoded, Hypothesis, Outputs, Params, Plan, Pruning, Scorers, Status,
};
use tilekit::codelets::Input;
use tilekit::hotword::Hotwords;
use tilekit::{Floats, Options};

use crate::arrays::{Array, filled, zeroed};
use crate::ctc::INPUTS;
use crate::errors::{self, Result, Whole, choose, natural, value_error};
use crate::plans;
use crate::runtime::{self, lock};
use crate::scoring::{Fitted, Scoring};
use crate::vocabulary::Settled;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Given {
    /// None for a greedy search.
    beam_width: Option<Whole>,
    min_probability: Option<f32>,
    top_classes: Option<Whole>,
    margin: Option<f32>,
    input: Option<String>,
}

/// A hypothesis: its text, three scores, words with their frames, and tokens with frames and confidences.
pub type Found =
    (String, f64, f64, f64, Vec<(String, usize, usize)>, Vec<u32>, Vec<usize>, Vec<f32>);

pub struct Prepared {
    pub fitted: Arc<Fitted>,
    pub scorers: Scorers,
    /// With all but the kind of scores and the count of hypotheses.
    pub config: Config,
}

impl Prepared {
    pub fn text(&self, hypothesis: &Hypothesis) -> String {
        self.scorers.text(hypothesis, &self.fitted.settled.vocabulary)
    }

    pub fn found(&self, hypothesis: &Hypothesis) -> Found {
        let Hypothesis { tokens, score, acoustic, language, .. } = hypothesis;
        let words = self.scorers.words(hypothesis, &self.fitted.settled.vocabulary);
        (
            self.text(hypothesis),
            *score,
            *acoustic,
            *language,
            words.into_iter().map(|word| (word.text, word.start, word.end)).collect(),
            hypothesis.ids().collect(),
            tokens.iter().map(|token| token.frame).collect(),
            tokens.iter().map(|token| token.confidence).collect(),
        )
    }

    /// Scores that are no numbers are an error. A search that finds nothing gets a warning.
    pub fn check(&self, py: Python, subject: &dyn Fn() -> String, status: Status) -> Result<()> {
        match self.scorers.trouble(status).map(|trouble| format!("{}: {trouble}", subject())) {
            Some(message) if matches!(status, Status::NotFinite { .. }) => {
                Err(value_error(message))
            }
            Some(message) => Ok(errors::warn(py, &message)?),
            None => Ok(()),
        }
    }
}

#[pyclass(frozen, module = "tilekit._native")]
pub struct Search {
    scoring: Py<Scoring>,
    hotwords: Vec<(String, f32)>,
    given: Given,
    input: Option<Input>,
    /// Locked only under the GIL.
    prepared: Mutex<Option<Arc<Prepared>>>,
}

#[pymethods]
impl Search {
    #[new]
    fn new(scoring: Py<Scoring>, hotwords: Vec<(String, f32)>, settings: Given) -> Result<Self> {
        let input =
            settings.input.as_deref().map(|input| choose("input", input, &INPUTS)).transpose()?;
        let search = Self { scoring, hotwords, given: settings, input, prepared: Mutex::new(None) };
        beam::decode_batch(
            &Batch::List(&[]),
            &search.config(Pruning::EXACT)?,
            None,
            &Options::new(),
        )?;
        Ok(search)
    }

    /// Each utterance's best text.
    fn texts(
        &self,
        py: Python,
        utterances: Vec<Bound<PyAny>>,
        threads: Whole,
    ) -> Result<Vec<String>> {
        self.run(py, &utterances, 1, threads, |prepared, decoded| {
            decoded.hypotheses.first().map(|best| prepared.text(best)).unwrap_or_default()
        })
    }

    /// Each utterance's best hypotheses.
    fn hypotheses(
        &self,
        py: Python,
        utterances: Vec<Bound<PyAny>>,
        top: Whole,
        threads: Whole,
    ) -> Result<Vec<Vec<Found>>> {
        self.run(py, &utterances, natural("top", top)?, threads, |prepared, decoded| {
            decoded.hypotheses.iter().map(|hypothesis| prepared.found(hypothesis)).collect()
        })
    }
}

impl Search {
    fn config(&self, usual: Pruning) -> Result<Config> {
        let Given { beam_width, min_probability, top_classes, margin, .. } = self.given;
        let Some(width) = beam_width else { return Ok(Config::greedy()) };
        let top_classes =
            top_classes.map_or(Ok(usual.top_classes), |count| natural("top_classes", count))?;
        let pruning = usual.min_probability(min_probability.unwrap_or(usual.min_probability));
        let pruning = pruning.top_classes(top_classes).margin(margin.unwrap_or(usual.margin));
        match natural("beam_width", width)? {
            width @ 1..=beam::MAX_WIDTH => Ok(Config::new(width).pruning(pruning)),
            width => Err(value_error(format!(
                "beam_width is {width}, expected 1 to {}",
                beam::MAX_WIDTH
            ))),
        }
    }

    /// The scorers and the settings for the model that made `scores`.
    pub fn prepare(&self, py: Python, scores: Floats<2>) -> Result<(Arc<Prepared>, Config)> {
        let (fitted, input) = self.scoring.get().fit(py, scores, self.input)?;
        let known =
            lock(&self.prepared).clone().filter(|known| Arc::ptr_eq(&known.fitted, &fitted));
        let prepared = match known {
            Some(known) => known,
            None => {
                let prepared = Arc::new(self.build(py, fitted)?);
                lock(&self.prepared).insert(prepared).clone()
            }
        };
        let config = prepared.config.input(input);
        Ok((prepared, config))
    }

    fn build(&self, py: Python, fitted: Arc<Fitted>) -> Result<Prepared> {
        let (scoring, settled, mut hotwords) =
            (self.scoring.get(), &fitted.settled, fitted.hotwords.clone());
        for (text, weight) in &self.hotwords {
            match settled.normaliser(py).hotword(text) {
                Ok(spellings) => {
                    hotwords.extend(spellings.into_iter().map(|spelling| (spelling, *weight)))
                }
                // There, such a hotword just never matches.
                Err(error) if scoring.is_like_pyctcdecode() => {
                    errors::warn(py, &format!("hotwords: {error}, so it is left out"))?
                }
                Err(error) => return Err(value_error(format!("hotwords: {error}"))),
            }
        }
        let hotwords = (!hotwords.is_empty())
            .then(|| Hotwords::new(&settled.vocabulary, hotwords))
            .transpose()?;
        let scorers = Scorers::new(fitted.model.clone(), fitted.lexicon.clone(), hotwords)?;
        scorers.warnings().iter().try_for_each(|warning| errors::warn(py, warning))?;
        let config = self.config(scorers.pruning_with(&scoring.settings))?.blank(settled.blank);
        Ok(Prepared { fitted, scorers, config })
    }

    fn run<T>(
        &self,
        py: Python,
        utterances: &[Bound<PyAny>],
        top: usize,
        threads: Whole,
        convert: impl Fn(&Prepared, &Decoded) -> T,
    ) -> Result<Vec<T>> {
        let options = plans::options(threads)?;
        let arrays = utterances
            .iter()
            .map(|scores| Array::of_floats(scores, "scores"))
            .collect::<Result<Vec<_>>>()?;
        let views = arrays.iter().map(Array::frames).collect::<Result<Vec<_>>>()?;
        let Some(&longest) = views.iter().max_by_key(|scores| scores.shape()[0]) else {
            return Ok(Vec::new());
        };
        let (prepared, config) = self.prepare(py, longest)?;
        for (item, &scores) in views.iter().enumerate().filter(|_| views.len() > 1) {
            let is_probs = |input| input == Input::Probs;
            if scores.shape()[0] > 0
                && is_probs(Settled::input(py, scores, self.input)?) != is_probs(config.input)
            {
                return Err(value_error(format!(
                    "scores[{item}] is not of the same kind as the others; see the argument input"
                )));
            }
        }
        let merges = self.scoring.get().is_like_pyctcdecode();
        let config = config.top(if merges { config.width } else { top.min(config.width) });
        let (batch, scorer, [frames, classes]) =
            (Batch::List(&views), prepared.scorers.scorer(), longest.shape());
        let params = Params::new([frames, views.len(), classes], config).scorer(scorer.is_some());
        let kept = plans::kept(py, params, &options, Plan::new)?;
        let mut tokens = zeroed(batch.tokens_len(config.top))?;
        let mut summaries = zeroed(views.len() * config.top)?;
        let mut statuses = filled(views.len(), Status::Ok)?;
        let results = runtime::run(py, kept.needs, |context| {
            let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
            kept.plan.run(&batch, scorer, &mut outputs, context)?;
            let mut results = outputs.to_decoded(&batch)?;
            for decoded in results.iter_mut().filter(|_| merges) {
                prepared.scorers.merge_equal_texts(decoded, &prepared.fitted.settled.vocabulary);
            }
            Ok(results)
        })?;
        for (item, decoded) in results.iter().enumerate() {
            let subject =
                || if views.len() > 1 { format!("scores[{item}]") } else { "scores".into() };
            prepared.check(py, &subject, decoded.status)?;
        }
        Ok(results.iter().map(|decoded| convert(&prepared, decoded)).collect())
    }
}
