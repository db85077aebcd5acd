//! The forms that plan, allocate and run in one call.

use super::{AlignmentOutputs, Batch, Job, LossOptions, Plan, Status, TokenSpan, token_spans};
use crate::schedule::{filled, reserved, zeroed};
use crate::{Options, Result, ViewMut};

/// The losses of a batch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loss {
    /// Each item's loss, in nats.
    pub losses: Vec<f32>,
    /// What became of each item.
    pub statuses: Vec<Status>,
    /// The sum or the mean, if there is a reduction.
    pub reduced: Option<f32>,
}

impl Loss {
    fn new(items: usize) -> Result<Self> {
        Ok(Self { losses: zeroed(items)?, statuses: filled(items, Status::Ok)?, reduced: None })
    }
}

/// Plans, allocates and runs [`Plan::loss`].
///
/// # Errors
/// As that and [`Plan::new`] do, or if memory is refused.
pub fn loss(batch: &Batch, loss_options: &LossOptions, options: &Options) -> Result<Loss> {
    let plan = Plan::new(&batch.params(Job::Loss)?, options)?;
    let mut loss = Loss::new(plan.params().batch)?;
    loss.reduced = plan.loss(
        batch,
        loss_options,
        &mut loss.losses,
        &mut loss.statuses,
        &mut plan.scratch()?.one_call(options)?,
    )?;
    Ok(loss)
}

/// Plans, allocates and runs [`Plan::loss_and_gradient`]. The gradient is row-major `[frames, batch, classes]`.
///
/// # Errors
/// As that and [`Plan::new`] do, or if memory is refused.
pub fn loss_and_gradient(
    batch: &Batch,
    loss_options: &LossOptions,
    options: &Options,
) -> Result<(Loss, Vec<f32>)> {
    let plan = Plan::new(&batch.params(Job::Gradient)?, options)?;
    let (mut loss, mut gradient) = (Loss::new(plan.params().batch)?, zeroed(batch.scores.len())?);
    let output = ViewMut::new(&mut gradient, batch.scores.shape())?;
    loss.reduced = plan.loss_and_gradient(
        batch,
        loss_options,
        &mut loss.losses,
        &mut loss.statuses,
        output,
        &mut plan.scratch()?.one_call(options)?,
    )?;
    Ok((loss, gradient))
}

/// One item's best path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// The class at each live frame.
    pub path: Vec<u32>,
    /// The log-probability of that class at each live frame.
    pub frame_scores: Vec<f32>,
    /// The path's log-probability.
    pub score: f32,
    /// What became of the item.
    pub status: Status,
    /// The frames of each label of the target. There are none if there is no path.
    pub tokens: Vec<TokenSpan>,
}

/// Plans, allocates and runs [`Plan::align`].
///
/// ```
/// use tilekit::ctc::{self, Batch, Targets};
/// use tilekit::{Options, View};
///
/// let logits = [[4.0f32, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
/// let batch = Batch::new(View::new(logits.as_flattened(), [4, 1, 3])?, &[4], Targets::Concatenated(&[1, 2]), &[2]);
/// let alignment = &ctc::align(&batch, &Options::new())?[0];
/// assert_eq!(alignment.path, [0, 1, 1, 2]);
/// assert_eq!((alignment.tokens[0].start, alignment.tokens[0].end), (1, 3));
/// # Ok::<(), tilekit::Error>(())
/// ```
///
/// # Errors
/// As that and [`Plan::new`] do, or if memory is refused.
pub fn align(batch: &Batch, options: &Options) -> Result<Vec<Alignment>> {
    let plan = Plan::new(&batch.params(Job::Alignment)?, options)?;
    let [frames, items, _] = batch.scores.shape();
    let (mut paths, mut frame_scores) = (zeroed(items * frames)?, zeroed(items * frames)?);
    let (mut scores, mut statuses) = (zeroed(items)?, filled(items, Status::Ok)?);
    let outputs = AlignmentOutputs::new(&mut paths, &mut frame_scores, &mut scores, &mut statuses);
    plan.align(batch, outputs, &mut plan.scratch()?.one_call(options)?)?;

    let mut alignments = reserved(items)?;
    for (item, &live) in batch.input_lengths.iter().enumerate() {
        let mut alignment = Alignment {
            path: reserved(live)?,
            frame_scores: reserved(live)?,
            score: scores[item],
            status: statuses[item],
            tokens: reserved(batch.target_lengths[item].min(live))?,
        };
        alignment.path.extend_from_slice(&paths[item * frames..][..live]);
        alignment.frame_scores.extend_from_slice(&frame_scores[item * frames..][..live]);
        for span in token_spans(&alignment.path, &alignment.frame_scores, batch.blank) {
            alignment.tokens.push(span);
        }
        alignments.push(alignment);
    }
    Ok(alignments)
}
