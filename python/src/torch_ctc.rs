//! The CTC loss and forced alignment of whole batches, for `tilekit.torch`.

use numpy::PyArray1;
use pyo3::prelude::*;
use tilekit::Floats;
use tilekit::codelets::Input;
use tilekit::ctc::{AlignmentOutputs, Batch, Job, LossOptions, Plan, Status, Targets};

use crate::arrays::{Array, filled};
use crate::ctc::{Labels, REDUCTIONS, lengths};
use crate::errors::{Result, Whole, choose, natural, value_error};
use crate::{plans, runtime};

/// The targets, the input lengths, the target lengths and the blank, as Python passes them.
type Arguments<'py> =
    (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>, Whole);

/// What a [`Batch`] borrows.
struct Items<'a> {
    scores: Floats<'a, 3>,
    input_lengths: Vec<usize>,
    targets: Labels,
    blank: usize,
}

impl<'a> Items<'a> {
    fn new(scores: Floats<'a, 3>, arguments: Arguments) -> Result<Self> {
        let (targets, input_lengths, target_lengths, blank) = arguments;
        let [frames, items, _] = scores.shape();
        Ok(Self {
            scores,
            input_lengths: lengths(input_lengths.as_ref(), "input_lengths", items, frames)?,
            targets: Labels::new(&targets, target_lengths.as_ref(), items)?,
            blank: natural("blank", blank)?,
        })
    }

    fn batch(&self, input: Input) -> Batch<'_> {
        let Labels { labels, lengths } = &self.targets;
        Batch::new(self.scores, &self.input_lengths, Targets::Concatenated(labels), lengths)
            .blank(self.blank)
            .input(input)
    }
}

/// The losses of `[frames, batch, classes]` scores, or their reduction alone, and the items that
/// have no finite loss. It also writes `gradient`, if there is one.
#[pyfunction]
pub fn batch_loss<'py>(
    scores: &Bound<'py, PyAny>,
    arguments: Arguments<'py>,
    reduction: &str,
    zero_infinity: bool,
    from_logits: bool,
    gradient: Option<&Bound<'py, PyAny>>,
    threads: Whole,
) -> Result<(Bound<'py, PyArray1<f32>>, Vec<usize>)> {
    let (py, array) = (scores.py(), Array::of_floats(scores, "log_probs")?);
    let items = Items::new(array.floats()?, arguments)?;
    let batch = items.batch(if from_logits { Input::Logits } else { Input::LogProbs });
    let options = LossOptions::new()
        .reduction(choose("reduction", reduction, &REDUCTIONS)?)
        .zero_infinity(zero_infinity);
    let params = batch.params(if gradient.is_some() { Job::Gradient } else { Job::Loss })?;
    let kept = plans::kept(py, params, &plans::options(threads)?, Plan::new)?;

    let mut losses = filled(params.batch, 0.0)?;
    let mut statuses = filled(params.batch, Status::Ok)?;
    let mut gradient = gradient.map(|array| Array::of_output(array, "gradient")).transpose()?;
    let output = gradient.as_mut().map(Array::floats_mut::<3>).transpose()?;
    let reduced = runtime::run(py, kept.needs, |context| match output {
        Some(to) => {
            kept.plan.loss_and_gradient(&batch, &options, &mut losses, &mut statuses, to, context)
        }
        None => kept.plan.loss(&batch, &options, &mut losses, &mut statuses, context),
    })?;
    let is_infinite =
        |&item: &usize| matches!(statuses[item], Status::NoAlignment | Status::Overflow);
    Ok((
        PyArray1::from_vec(py, reduced.map_or(losses, |loss| vec![loss])),
        (0..params.batch).filter(is_infinite).collect(),
    ))
}

/// The best paths through `[batch, frames, classes]` log-probabilities, one after another.
#[pyfunction]
pub fn best_paths<'py>(
    log_probs: &Bound<'py, PyAny>,
    arguments: Arguments<'py>,
    threads: Whole,
) -> Result<Bound<'py, PyArray1<u32>>> {
    let (py, array) = (log_probs.py(), Array::of_floats(log_probs, "log_probs")?);
    let items = Items::new(array.floats()?.permute([1, 0, 2]), arguments)?;
    let batch = items.batch(Input::LogProbs).unchecked(true);
    let params = batch.params(Job::Alignment)?;
    let kept = plans::kept(py, params, &plans::options(threads)?, Plan::new)?;

    let frames = params.batch.saturating_mul(params.frames);
    let (mut paths, mut frame_scores) = (filled(frames, 0)?, filled(frames, 0.0)?);
    let mut scores = filled(params.batch, 0.0)?;
    let mut statuses = filled(params.batch, Status::Ok)?;
    let outputs = AlignmentOutputs::new(&mut paths, &mut frame_scores, &mut scores, &mut statuses);
    runtime::run(py, kept.needs, |context| kept.plan.align(&batch, outputs, context))?;
    match statuses.iter().position(|status| !matches!(status, Status::Ok | Status::Overflow)) {
        Some(item) => {
            Err(value_error(format!("log_probs and targets of item {item}: {}", statuses[item])))
        }
        None => Ok(PyArray1::from_vec(py, paths)),
    }
}
