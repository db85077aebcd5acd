//! The CTC loss and forced alignment of whole batches, for `tilekit.torch`.

use std::time::Duration;

use numpy::PyArray1;
use pyo3::prelude::*;
use tilekit::Floats;
use tilekit::codelets::ctc::{LogSoftmax, softmax_len};
use tilekit::codelets::{Input, Level, Worker};
use tilekit::ctc::{AlignmentOutputs, Job, LossOptions, Plan, Reduction, Status};

use crate::arrays::{Array, filled};
use crate::ctc::{Items, REDUCTIONS};
use crate::errors::{Result, Whole, choose, value_error};
use crate::{plans, runtime};

/// With fewer classes, adding the probabilities to a gradient costs as little as avoiding it.
const MANY_CLASSES: usize = 256;
/// How far from one a frame's probabilities may add up to. It is half the gradient's error bound.
const ROUNDING: f64 = 1e-5;

/// The targets, the input lengths, the target lengths and the blank, as Python passes them.
type Arguments<'py> =
    (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>, Whole);

impl<'a> Items<'a> {
    fn of_arguments(scores: Floats<'a, 3>, arguments: Arguments) -> Result<Self> {
        let (targets, input_lengths, target_lengths, blank) = arguments;
        Self::new(scores, &targets, input_lengths.as_ref(), target_lengths.as_ref(), blank)
    }

    /// What a softmax would add to each item's loss, if it would change its frames only by rounding.
    fn softmax_offsets(&self, py: Python, level: Level) -> Result<Option<Vec<f64>>> {
        let [frames, items, classes] = self.scores.shape();
        let (mut peaks, mut sums) = (filled(frames, 0.0)?, filled(frames, 0.0)?);
        let (mut temp, mut offsets) = (filled(softmax_len(classes), 0.0)?, filled(items, 0.0)?);
        let time = Duration::from_nanos(self.scores.len() as u64 / 4);
        runtime::detached(py, time, |listener| {
            for (item, &live) in self.input_lengths.iter().enumerate() {
                let scores = self.scores.index_axis(1, item).slice(0, 0..live);
                LogSoftmax::new(scores, &mut peaks[..live], Some(&mut sums[..live]), &mut temp)
                    .ok()?
                    .run(level, Worker::WHOLE);
                for (&peak, &sum) in peaks[..live].iter().zip(&sums) {
                    let offset = f64::from(peak) + f64::from(sum).ln();
                    offsets[item] += (offset.abs() <= ROUNDING).then_some(offset)?;
                }
                listener.is_none_or(|listener| listener.flow().is_continue()).then_some(())?;
            }
            Some(offsets)
        })
    }
}

/// The losses of `[frames, batch, classes]` scores, or their reduction alone; the items that have no
/// finite loss; and whether `gradient`, which it writes if there is one, is that of logits.
///
/// That is the gradient which PyTorch gives for log-probabilities that add up to one, so wide ones
/// are run as logits if they do.
#[pyfunction]
pub fn batch_loss<'py>(
    scores: &Bound<'py, PyAny>,
    arguments: Arguments<'py>,
    reduction: &str,
    zero_infinity: bool,
    from_logits: bool,
    gradient: Option<&Bound<'py, PyAny>>,
    threads: Whole,
) -> Result<(Bound<'py, PyArray1<f32>>, Vec<usize>, bool)> {
    let (py, array) = (scores.py(), Array::of_floats(scores, "log_probs")?);
    let items = Items::of_arguments(array.floats()?, arguments)?;
    let reduction = choose("reduction", reduction, &REDUCTIONS)?;
    let options = LossOptions::new().reduction(reduction).zero_infinity(zero_infinity);
    let job = if gradient.is_some() { Job::Gradient } else { Job::Loss };
    let params = items.batch(Input::Logits).params(job)?;
    let kept = plans::kept(py, params, &plans::options(threads)?, Plan::new)?;
    let offsets = match !from_logits && job == Job::Gradient && params.classes >= MANY_CLASSES {
        true => items.softmax_offsets(py, kept.plan.level())?,
        false => None,
    };
    let as_logits = from_logits || offsets.is_some();
    let batch = items.batch(if as_logits { Input::Logits } else { Input::LogProbs });

    let mut losses = filled(params.batch, 0.0)?;
    let mut statuses = filled(params.batch, Status::Ok)?;
    let mut gradient = gradient.map(|array| Array::of_output(array, "gradient")).transpose()?;
    let output = gradient.as_mut().map(Array::floats_mut::<3>).transpose()?;
    let reduced = runtime::run_for_torch(py, kept.needs, |context| match output {
        Some(to) => {
            kept.plan.loss_and_gradient(&batch, &options, &mut losses, &mut statuses, to, context)
        }
        None => kept.plan.loss(&batch, &options, &mut losses, &mut statuses, context),
    })?;
    let mut excess = 0.0;
    for (item, offset) in offsets.into_iter().flatten().enumerate() {
        if statuses[item].is_ok() {
            let mean_of = params.batch as f64 * items.targets.lengths[item].max(1) as f64;
            losses[item] -= offset as f32;
            excess += if reduction == Reduction::Mean { offset / mean_of } else { offset };
        }
    }
    let is_infinite =
        |&item: &usize| matches!(statuses[item], Status::NoAlignment | Status::Overflow);
    Ok((
        PyArray1::from_vec(py, reduced.map_or(losses, |loss| vec![loss - excess as f32])),
        (0..params.batch).filter(is_infinite).collect(),
        as_logits,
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
    let items = Items::of_arguments(array.floats()?.permute([1, 0, 2]), arguments)?;
    let batch = items.batch(Input::LogProbs).unchecked(true);
    let params = batch.params(Job::Alignment)?;
    let kept = plans::kept(py, params, &plans::options(threads)?, Plan::new)?;

    let frames = params.batch.saturating_mul(params.frames);
    let (mut paths, mut frame_scores) = (filled(frames, 0)?, filled(frames, 0.0)?);
    let mut scores = filled(params.batch, 0.0)?;
    let mut statuses = filled(params.batch, Status::Ok)?;
    let outputs = AlignmentOutputs::new(&mut paths, &mut frame_scores, &mut scores, &mut statuses);
    runtime::run_for_torch(py, kept.needs, |context| kept.plan.align(&batch, outputs, context))?;
    match statuses.iter().position(|status| !matches!(status, Status::Ok | Status::Overflow)) {
        Some(item) => {
            Err(value_error(format!("log_probs and targets of item {item}: {}", statuses[item])))
        }
        None => Ok(PyArray1::from_vec(py, paths)),
    }
}
