//! A model's tokens, and what its scores show about them.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyTuple};
use tilekit::codelets::Input;
use tilekit::intake::{self, Blank, Choices, Evidence, Normaliser, Setup, Tokens};
use tilekit::{Floats, text};

use crate::errors::{self, Result, Typed, Whole, natural, refusal, value_error};
use crate::runtime::lock;

const PICKLE_VERSION: u32 = 1;
/// Fewer frames may not show the blank.
const TELLING_FRAMES: usize = 8;

/// What a vocabulary is made of, and what its pickle holds.
#[derive(FromPyObject, IntoPyObjectRef)]
#[pyo3(from_item_all)]
struct Source {
    text: String,
    added_tokens: Option<String>,
    blank: Option<String>,
    blank_token: Option<String>,
    marking: Option<String>,
    language: Option<String>,
}

/// A model's tokens.
///
/// `tokens` is the path of a vocabulary file, a list of tokens, a dict from tokens to ids, or a
/// tokenizer with `get_vocab()`. `blank` is a class, "last" or a token. `marking` says how tokens
/// form words: "separator", "sentencepiece", "wordpiece", "continuation", "byte-level", "words" or
/// "none". `language` picks one of a file's several vocabularies.
///
/// What is not given is concluded from the tokens and the first real scores that they meet, and
/// then kept. So a vocabulary serves one model.
#[pyclass(frozen, module = "tilekit")]
pub struct Vocabulary {
    source: Source,
    tokens: Tokens,
    choices: Choices,
    /// Locked only under the GIL.
    settled: Mutex<Option<Kept>>,
}

#[derive(Clone)]
struct Kept {
    settled: Arc<Settled>,
    /// What noise or silence showed, as in a warm-up, holds only until real scores come.
    is_final: bool,
}

/// A vocabulary that is fitted to a model's classes.
pub struct Settled {
    pub vocabulary: text::Vocabulary,
    pub blank: usize,
    normaliser: OnceLock<Normaliser>,
}

impl Settled {
    pub fn new(vocabulary: text::Vocabulary, blank: usize) -> Self {
        Self { vocabulary, blank, normaliser: OnceLock::new() }
    }

    /// What `scores` are, unless `input` says.
    pub fn input(py: Python, scores: Floats<2>, input: Option<Input>) -> Result<Input> {
        let [frames, classes] = scores.shape();
        let is_no_probability =
            frames > 0 && (0..classes).any(|class| scores.get([0, class]) < 0.0);
        if is_no_probability && input != Some(Input::Probs) {
            return Ok(input.unwrap_or(Input::Logits));
        }
        let (evidence, mut choices) = (Evidence::of(scores), Choices::new());
        choices.input = input;
        let input = choices.input_for(&evidence);
        evidence
            .against(input)
            .map_or(Ok(()), |remark| errors::warn(py, &errors::advice(&remark)))?;
        Ok(input)
    }

    pub fn normaliser(&self, _under_gil: Python) -> &Normaliser {
        self.normaliser.get_or_init(|| Normaliser::new(&self.vocabulary, self.blank))
    }
}

/// The text of a file as people save it.
#[pyfunction]
pub fn read_text(path: PathBuf) -> Result<String> {
    intake::read_text(&path).map_err(|error| refusal(path.display(), error))
}

#[pymethods]
impl Vocabulary {
    #[new]
    #[pyo3(signature = (tokens, *, blank=None, marking=Typed::of(None), language=Typed::of(None)), text_signature = "(tokens, *, blank=None, marking=None, language=None)")]
    fn new(
        tokens: &Bound<PyAny>,
        blank: Option<&Bound<PyAny>>,
        marking: Typed<Option<String>>,
        language: Typed<Option<String>>,
    ) -> Result<Self> {
        let mut source = Source {
            text: String::new(),
            added_tokens: None,
            blank: None,
            blank_token: None,
            marking: marking.named(tokens.py(), "marking")?,
            language: language.named(tokens.py(), "language")?,
        };
        match blank.map(|blank| {
            (blank.extract::<String>(), blank.extract::<Whole>(), blank.is_instance_of::<PyBool>())
        }) {
            None => {}
            Some((Ok(name), ..)) if name == "last" => source.blank = Some(name),
            Some((Ok(token), ..)) => source.blank_token = Some(token),
            Some((_, Ok(class), false)) if class.is_integer() => {
                source.blank = Some(natural("blank", class)?.to_string())
            }
            Some(_) => {
                return Err(
                    PyTypeError::new_err("blank must be a class, \"last\" or a token").into()
                );
            }
        }
        let Ok(path) = tokens.extract::<PathBuf>() else {
            source.text = tokens
                .py()
                .import("tilekit._inputs")?
                .call_method1("tokens_as_json", (tokens,))?
                .extract()?;
            return Self::of(source, "tokens");
        };
        source.text = read_text(path.clone())?;
        source.added_tokens = Tokens::added_file(&path).map(read_text).transpose()?;
        Self::of(source, &path.to_string_lossy())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        (this.get_type().getattr("_unpickle")?, (PICKLE_VERSION, &this.get().source))
            .into_pyobject(this.py())
    }

    #[classmethod]
    fn _unpickle(
        _class: &Bound<pyo3::types::PyType>,
        version: u32,
        source: &Bound<PyAny>,
    ) -> Result<Self> {
        if version != PICKLE_VERSION {
            return Err(value_error(format!(
                "the vocabulary was stored in version {version}, which needs a newer tilekit"
            )));
        }
        Self::of(source.extract()?, "the stored vocabulary")
    }
}

impl Vocabulary {
    fn of(source: Source, subject: &str) -> Result<Self> {
        let mut tokens = Tokens::parse(&source.text, source.language.as_deref());
        if let Some(added) = &source.added_tokens {
            tokens = tokens.and_then(|tokens| tokens.with_added(added));
        }
        let (tokens, mut choices) =
            (tokens.map_err(|error| refusal(subject, error))?, Choices::new());
        let Ok(blank) = source.blank.as_deref().map(str::parse).transpose();
        choices.blank = blank.or(source.blank_token.clone().map(Blank::Token));
        choices.marking = source
            .marking
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|error| refusal("marking", error))?;
        Ok(Self { source, tokens, choices, settled: Mutex::new(None) })
    }

    /// Takes a vocabulary, or whatever makes one.
    pub fn from_argument<'py>(object: &Bound<'py, PyAny>) -> Result<Bound<'py, Self>> {
        match object.cast::<Self>() {
            Ok(vocabulary) => Ok(vocabulary.clone()),
            Err(_) => Ok(Bound::new(
                object.py(),
                Self::new(object, None, Typed::of(None), Typed::of(None))?,
            )?),
        }
    }

    /// Fits the tokens to `scores`, and finds what those are unless `input` says.
    pub fn settle(
        &self,
        py: Python,
        scores: Floats<2>,
        input: Option<Input>,
        allows_gaps: bool,
    ) -> Result<(Arc<Settled>, Input)> {
        let ([frames, classes], mut choices) = (scores.shape(), self.choices.clone());
        (choices.input, choices.allows_gaps) = (input, allows_gaps);
        let evidence = LazyCell::new(|| Evidence::of(scores));
        let known =
            lock(&self.settled).clone().filter(|kept| kept.settled.vocabulary.len() == classes);
        if let Some(kept) = known.filter(|kept| kept.is_final || !evidence.is_telling()) {
            return Ok((kept.settled, Settled::input(py, scores, input)?));
        }
        let setup = Setup::settle(Some(&self.tokens), &evidence, &choices)
            .map_err(|error| refusal("scores", error))?;
        errors::note(py, &setup.findings)?;
        setup.warnings.iter().try_for_each(|remark| errors::warn(py, &errors::advice(remark)))?;
        let vocabulary = setup.vocabulary.expect("there were tokens");
        let settled = Arc::new(Settled::new(vocabulary, setup.blank));
        if setup.warnings.is_empty() && (frames >= TELLING_FRAMES || choices.blank.is_some()) {
            let is_final = evidence.is_telling() || choices.blank.is_some();
            *lock(&self.settled) = Some(Kept { settled: settled.clone(), is_final });
        }
        Ok((settled, setup.input))
    }
}
