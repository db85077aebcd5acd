//! The alignment of a text.

use std::ops::Range;
use std::time::Duration;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;
use tilekit::align::{Config, Plan, check_frame_seconds, seconds};
use tilekit::codelets::Input;
use tilekit::intake::Evidence;

use crate::arrays::Array;
use crate::ctc::INPUTS;
use crate::errors::{self, Result, Typed, Whole, choose, natural, value_error};
use crate::plans;
use crate::runtime::{self, Needs};
use crate::vocabulary::Vocabulary;

/// About what reading a byte of text into a graph takes.
const BYTE_TIME: Duration = Duration::from_nanos(100);

/// Finds when each sentence and word of `text` is spoken, in `[frames, classes]` scores.
///
/// `text` is plain text as people type it, or the content of an SRT or WebVTT file. A `*` in it
/// stands for speech that it leaves out. With `gaps=True`, such speech may lie around any sentence,
/// and a sentence may be unspoken. `vocabulary` is a `Vocabulary`, or whatever makes one.
/// `frame_seconds` is the length of a frame, for times in seconds.
///
/// `input` is "logits", "log_probs" or "probs"; by default the scores show which. `unchecked` reads
/// only the text's classes of scores that are not logits. `memory_limit` bounds the scratch, in bytes.
/// A doubtful result also gives a warning.
#[pyfunction]
#[pyo3(
    signature = (scores, text, vocabulary, *, gaps=Typed::of(false), frame_seconds=Typed::of(None), input=Typed::of(None), unchecked=Typed::of(false), memory_limit=None, threads=Whole::ONE),
    text_signature = "(scores, text, vocabulary, *, gaps=False, frame_seconds=None, input=None, unchecked=False, memory_limit=None, threads=1)"
)]
#[expect(clippy::too_many_arguments, reason = "Python's keywords")]
pub fn align(
    scores: &Bound<PyAny>,
    text: Typed<&str>,
    vocabulary: &Bound<PyAny>,
    gaps: Typed<bool>,
    frame_seconds: Typed<Option<f64>>,
    input: Typed<Option<&str>>,
    unchecked: Typed<bool>,
    memory_limit: Option<Whole>,
    threads: Whole,
) -> Result<Alignment> {
    let py = scores.py();
    let (text, input) = (text.named(py, "text")?, input.named(py, "input")?);
    let (gaps, unchecked) = (gaps.named(py, "gaps")?, unchecked.named(py, "unchecked")?);
    let frame_seconds = frame_seconds.named(py, "frame_seconds")?;
    frame_seconds.map(check_frame_seconds).transpose()?;
    let array = Array::of_floats(scores, "scores")?;
    let (scores, mut options) = (array.frames()?, plans::options(threads)?);
    options.memory_limit = memory_limit.map(|bytes| natural("memory_limit", bytes)).transpose()?;
    let mut input = input.map(|input| choose("input", input, &INPUTS)).transpose()?;
    if unchecked && input.is_none() {
        input = Evidence::of(scores).input().filter(|&input| input == Input::LogProbs);
    }
    let (settled, input) =
        Vocabulary::from_argument(vocabulary)?.get().settle(py, scores, input, true)?;
    let (normaliser, config) =
        (settled.normaliser(py), Config::new().gaps(gaps).input(input).unchecked(unchecked));
    let reading = BYTE_TIME * text.len().try_into().unwrap_or(u32::MAX);
    let plan = runtime::detached(py, reading, |_| {
        Plan::new(text, normaliser, scores.shape(), &config, &options)
    })??;
    let result = runtime::run(py, Needs::of(&plan), |context| plan.align(scores, context))?;
    result.warnings.iter().try_for_each(|remark| errors::warn(py, &errors::advice(remark)))?;
    Ok(Alignment { result, frame_seconds, segments: PyOnceLock::new(), words: PyOnceLock::new() })
}

/// A text's sentences and words, with their times. `align` makes one.
#[pyclass(frozen, module = "tilekit")]
pub struct Alignment {
    result: tilekit::align::Alignment,
    frame_seconds: Option<f64>,
    segments: PyOnceLock<Py<PyList>>,
    words: PyOnceLock<Py<PyList>>,
}

impl Alignment {
    fn frame_seconds(&self) -> Result<f64> {
        self.frame_seconds
            .ok_or_else(|| value_error("times in seconds need align(..., frame_seconds=...)"))
    }

    fn seconds(&self, frame: usize) -> Option<f64> {
        self.frame_seconds.map(|length| seconds(frame as f64, length))
    }

    /// A `tilekit.Segment` or `tilekit.Word`, whose first fields are the same.
    fn span<'py>(
        &self,
        class: &Bound<'py, PyAny>,
        text: &str,
        characters: &Range<usize>,
        frames: Option<&Range<usize>>,
        score: f32,
        own: impl IntoPyObject<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let [start, end] = [frames.map(|frames| frames.start), frames.map(|frames| frames.end)];
        let [start_seconds, end_seconds] = [start, end].map(|frame| self.seconds(frame?));
        class.call1((
            text,
            (characters.start, characters.end),
            start,
            end,
            start_seconds,
            end_seconds,
            score,
            own,
        ))
    }
}

#[pymethods]
impl Alignment {
    /// The text that offsets refer to: as it was given or, of subtitles, the cues' text without markup.
    #[getter]
    fn text(&self) -> &str {
        self.result.text()
    }

    /// A `Segment` for each sentence, found or not.
    #[getter]
    fn segments(&self, py: Python) -> PyResult<&Py<PyList>> {
        self.segments.get_or_try_init(py, || {
            let (class, list) = (py.import("tilekit")?.getattr("Segment")?, PyList::empty(py));
            for sentence in &self.result.sentences {
                let frames = sentence.frames.as_ref();
                list.append(self.span(
                    &class,
                    &sentence.text,
                    &sentence.characters,
                    frames,
                    sentence.score,
                    frames.is_some(),
                )?)?;
            }
            Ok(list.unbind())
        })
    }

    /// A `Word` for each word that was spoken.
    #[getter]
    fn words(&self, py: Python) -> PyResult<&Py<PyList>> {
        self.words.get_or_try_init(py, || {
            let (class, list) = (py.import("tilekit")?.getattr("Word")?, PyList::empty(py));
            for word in self.result.words.iter().filter(|word| word.frames.is_some()) {
                let frames = word.frames.as_ref();
                list.append(self.span(
                    &class,
                    &word.text,
                    &word.characters,
                    frames,
                    word.confidence,
                    word.spelling.is_some(),
                )?)?;
            }
            Ok(list.unbind())
        })
    }

    /// A `Token` for each token of the spoken words, and each separator between them.
    #[getter]
    fn tokens<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let class = py.import("tilekit")?.getattr("Token")?;
        self.result
            .tokens
            .iter()
            .map(|span| class.call1((span.id, span.start, span.end, span.confidence)))
            .collect()
    }

    /// The class at each frame.
    #[getter]
    fn path<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.result.path.iter().map(|&class| class.into()))
    }

    /// The log-probability of that class at each frame.
    #[getter]
    fn frame_scores<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        PyArray1::from_slice(py, &self.result.frame_scores)
    }

    /// The path's log-probability: -inf if there is no path, and NaN if a frame holds NaN.
    #[getter]
    fn score(&self) -> f32 {
        self.result.score
    }

    /// The messages of the warnings that `align` gave.
    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.result.warnings.iter().map(errors::advice).collect()
    }

    /// SRT subtitles: cues of a readable length or, if the text was subtitles, its own cues retimed.
    fn to_srt(&self) -> Result<String> {
        Ok(self.result.to_srt(self.frame_seconds()?)?)
    }

    /// The same cues as WebVTT.
    fn to_vtt(&self) -> Result<String> {
        Ok(self.result.to_vtt(self.frame_seconds()?)?)
    }

    /// A CTM line for each spoken word, which begins with the recording's name.
    #[pyo3(signature = (recording=Typed::of("recording")), text_signature = "($self, recording='recording')")]
    fn to_ctm(&self, py: Python, recording: Typed<&str>) -> Result<String> {
        Ok(self.result.to_ctm(self.frame_seconds()?, recording.named(py, "recording")?)?)
    }

    /// Praat's TextGrid, with the tiers "sentences" and "words".
    fn to_textgrid(&self) -> Result<String> {
        Ok(self.result.to_textgrid(self.frame_seconds()?)?)
    }

    fn __repr__(&self) -> String {
        let sentences = &self.result.sentences;
        let found = sentences.iter().filter(|sentence| sentence.frames.is_some()).count();
        format!(
            "<Alignment: {found} of {} sentences found in {} frames>",
            sentences.len(),
            self.result.path.len()
        )
    }
}
