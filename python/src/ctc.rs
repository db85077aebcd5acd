//! The CTC loss.

use pyo3::prelude::*;
use tilekit::Floats;
use tilekit::codelets::Input;
use tilekit::ctc::{Batch, Job, LossOptions, Plan, Reduction, Status, Targets};

use crate::arrays::{Array, filled, reserved};
use crate::errors::{Result, Typed, Whole, choose, natural, value_error};
use crate::{plans, runtime};

pub const INPUTS: [(&str, Input); 3] =
    [("logits", Input::Logits), ("log_probs", Input::LogProbs), ("probs", Input::Probs)];
pub const REDUCTIONS: [(&str, Reduction); 3] =
    [("none", Reduction::None), ("sum", Reduction::Sum), ("mean", Reduction::Mean)];

/// A length for each item, or else `most` for all.
fn lengths(
    object: Option<&Bound<PyAny>>,
    name: &'static str,
    items: usize,
    most: usize,
) -> Result<Vec<usize>> {
    let Some(object) = object else { return filled(items, most) };
    let array = Array::of_integers(object, name)?;
    if array.shape() != [items] && !(array.shape().is_empty() && items == 1) {
        return Err(array.misshapen(&format!("[{items}], a length for each item")));
    }
    let (values, mut lengths) = (array.integers()?, reserved(items)?);
    for item in 0..items {
        let value = values.get([0, item]);
        let length = usize::try_from(value).ok().filter(|&length| length <= most);
        lengths.push(length.ok_or_else(|| {
            value_error(format!("{name}[{item}] is {value}, expected 0 to {most}"))
        })?);
    }
    Ok(lengths)
}

/// A copy of each item's labels, one item after another, which no other thread can change.
pub struct Labels {
    labels: Vec<u32>,
    pub lengths: Vec<usize>,
}

impl Labels {
    /// `targets` has a padded row for each item, or all labels in one row.
    fn new(
        targets: &Bound<PyAny>,
        target_lengths: Option<&Bound<PyAny>>,
        items: usize,
    ) -> Result<Self> {
        let array = Array::of_integers(targets, "targets")?;
        let is_padded = match *array.shape() {
            [rows, _] if rows == items => true,
            [_] if items == 1 => true,
            [_] if target_lengths.is_some() => false,
            _ => {
                return Err(array.misshapen(&format!(
                    "[{items}, most labels], or one row with target_lengths"
                )));
            }
        };
        let values = array.integers()?;
        let lengths = lengths(target_lengths, "target_lengths", items, values.shape()[1])?;
        let count = lengths.iter().copied().fold(0, usize::saturating_add);
        if !is_padded && count != values.shape()[1] {
            return Err(array.misshapen(&format!("[{count}], the sum of target_lengths")));
        }
        let mut labels = reserved(count)?;
        for (item, &length) in lengths.iter().enumerate() {
            for position in 0..length {
                let value =
                    values.get(if is_padded { [item, position] } else { [0, labels.len()] });
                labels.push(u32::try_from(value).map_err(|_| {
                    value_error(format!("targets has {value} at position {position} of item {item}, expected a class"))
                })?);
            }
        }
        Ok(Self { labels, lengths })
    }
}

/// What a [`Batch`] borrows.
pub struct Items<'a> {
    pub scores: Floats<'a, 3>,
    pub input_lengths: Vec<usize>,
    pub targets: Labels,
    blank: usize,
}

impl<'a> Items<'a> {
    pub fn new(
        scores: Floats<'a, 3>,
        targets: &Bound<PyAny>,
        input_lengths: Option<&Bound<PyAny>>,
        target_lengths: Option<&Bound<PyAny>>,
        blank: Whole,
    ) -> Result<Self> {
        let [frames, items, _] = scores.shape();
        Ok(Self {
            scores,
            input_lengths: lengths(input_lengths, "input_lengths", items, frames)?,
            targets: Labels::new(targets, target_lengths, items)?,
            blank: natural("blank", blank)?,
        })
    }

    pub fn batch(&self, input: Input) -> Batch<'_> {
        let Labels { labels, lengths } = &self.targets;
        Batch::new(self.scores, &self.input_lengths, Targets::Concatenated(labels), lengths)
            .blank(self.blank)
            .input(input)
    }
}

/// The CTC loss of `[frames, batch, classes]` scores, or of one item's `[frames, classes]`.
///
/// `targets` has a padded row of labels for each item, or all of them in one row. The lengths
/// default to all frames and whole rows. `input` says what the scores are: "logits", which get a
/// softmax, "log_probs" or "probs". `reduction` is "none", "sum", or "mean", which first divides
/// each loss by its target's length.
///
/// Returns float32 losses in nats or, with `gradient=True`, a pair of those and their gradient with
/// respect to the scores. An item that no path spells has an infinite loss and a zero gradient;
/// `zero_infinity` makes that loss zero.
#[pyfunction]
#[pyo3(
    signature = (scores, targets, input_lengths=None, target_lengths=None, *, blank=Whole::ZERO, reduction=Typed::of("none"), zero_infinity=Typed::of(false), input=Typed::of("logits"), gradient=Typed::of(false), threads=Whole::ONE),
    text_signature = "(scores, targets, input_lengths=None, target_lengths=None, *, blank=0, reduction='none', zero_infinity=False, input='logits', gradient=False, threads=1)"
)]
#[expect(clippy::too_many_arguments, reason = "Python's keywords")]
pub fn ctc_loss<'py>(
    scores: &Bound<'py, PyAny>,
    targets: &Bound<'py, PyAny>,
    input_lengths: Option<&Bound<'py, PyAny>>,
    target_lengths: Option<&Bound<'py, PyAny>>,
    blank: Whole,
    reduction: Typed<&str>,
    zero_infinity: Typed<bool>,
    input: Typed<&str>,
    gradient: Typed<bool>,
    threads: Whole,
) -> Result<Bound<'py, PyAny>> {
    let (py, array) = (scores.py(), Array::of_floats(scores, "scores")?);
    let (reduction, input) = (reduction.named(py, "reduction")?, input.named(py, "input")?);
    let gradient = gradient.named(py, "gradient")?;
    let axes = match array.shape().len() {
        2 => [1, 0, 2],
        3 => [0, 1, 2],
        _ => return Err(array.misshapen("[frames, batch, classes] or [frames, classes]")),
    };
    let scores = array.floats::<3>()?.permute(axes);
    let items = Items::new(scores, targets, input_lengths, target_lengths, blank)?;
    let batch = items.batch(choose("input", input, &INPUTS)?);
    let options = LossOptions::new()
        .reduction(choose("reduction", reduction, &REDUCTIONS)?)
        .zero_infinity(zero_infinity.named(py, "zero_infinity")?);
    let params = batch.params(if gradient { Job::Gradient } else { Job::Loss })?;
    let kept = plans::kept(py, params, &plans::options(threads)?, Plan::new)?;

    let (mut losses, mut statuses) =
        (filled(params.batch, 0.0)?, filled(params.batch, Status::Ok)?);
    let mut gradient = gradient.then(|| array.empty_like(array.shape(), "gradient")).transpose()?;
    let output = gradient.as_mut().map(Array::floats_mut::<3>).transpose()?;
    let reduced = runtime::run(py, kept.needs, |context| match output {
        Some(output) => kept.plan.loss_and_gradient(
            &batch,
            &options,
            &mut losses,
            &mut statuses,
            output.permute(axes),
            context,
        ),
        None => kept.plan.loss(&batch, &options, &mut losses, &mut statuses, context),
    })?;
    let loss = match reduced.or_else(|| (array.shape().len() == 2).then(|| losses[0])) {
        Some(loss) => numpy::PyArray1::from_slice(py, &[loss]).get_item(0)?,
        None => numpy::PyArray1::from_vec(py, losses).into_any(),
    };
    Ok(match gradient {
        Some(gradient) => (loss, gradient.into_object()).into_pyobject(py)?.into_any(),
        None => loss,
    })
}
