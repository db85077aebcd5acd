//! The loss and its gradient with a plan.

use super::run::Outputs;
use super::verdict::{StoredVerdict, Verdict};
use super::{Batch, Job, Plan, Status};
use crate::schedule::Shared;
use crate::{ArgumentError, Context, FloatsMut, Result};

/// How the items' losses become one number. The gradient is that number's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// They stay apart, and each item's gradient is that of its own loss.
    #[default]
    None,
    /// Their sum.
    Sum,
    /// Each is divided by its target's length, or by one if that is empty; then their mean, as in
    /// PyTorch. The mean of no items is zero.
    Mean,
}

/// What becomes of the losses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LossOptions<'a> {
    /// The default is [`Reduction::None`].
    pub reduction: Reduction,
    /// Whether an infinite loss, and its gradient, become zero. The item's status still tells.
    pub zero_infinity: bool,
    /// A finite factor for each item's gradient, as when a later layer passes its own gradient
    /// back. The losses do not change.
    pub weights: Option<&'a [f32]>,
}

impl<'a> LossOptions<'a> {
    /// No reduction, infinite losses kept, and no weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the reduction.
    #[must_use]
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }

    /// Sets whether infinite losses become zero.
    #[must_use]
    pub fn zero_infinity(self, zero_infinity: bool) -> Self {
        Self { zero_infinity, ..self }
    }

    /// Sets the factor of each item's gradient.
    #[must_use]
    pub fn weights(self, weights: &'a [f32]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// An item's factor in the reduced loss.
    fn share(&self, batch: &Batch, item: usize) -> f64 {
        match self.reduction {
            Reduction::Mean => {
                1.0 / (batch.target_lengths.len() as f64 * batch.target_lengths[item].max(1) as f64)
            }
            Reduction::None | Reduction::Sum => 1.0,
        }
    }

    pub(super) fn gradient_weight(&self, batch: &Batch, item: usize) -> f32 {
        (self.share(batch, item) * self.weights.map_or(1.0, |weights| weights[item].into())) as f32
    }

    fn check_weights(&self, items: usize) -> Result<(), ArgumentError> {
        let Some(weights) = self.weights else { return Ok(()) };
        ArgumentError::check_shape("weights", [weights.len()], [items])?;
        let bad = weights.iter().position(|weight| !weight.is_finite());
        bad.map_or(Ok(()), |item| {
            Err(ArgumentError::number("weights", weights[item], "a finite number").in_item(item))
        })
    }

    /// Writes the losses and the status, and reduces them.
    fn finish(
        &self,
        batch: &Batch,
        verdicts: &[StoredVerdict],
        losses: &mut [f32],
        statuses: &mut [Status],
    ) -> Option<f32> {
        let mut reduced = 0.0;
        for (item, &verdict) in verdicts.iter().enumerate() {
            let mut verdict = Verdict::load(verdict);
            // Only log-probabilities that add up to more than one can truly score below zero.
            if let Verdict::Loss(loss) = &mut verdict
                && *loss <= 0.0
                && (batch.has_logits() || *loss > -1e-6 - 2e-7 * batch.input_lengths[item] as f64)
            {
                *loss = 0.0;
            }
            let mut loss = verdict.loss();
            (losses[item], statuses[item]) = (loss as f32, verdict.status());
            if self.zero_infinity && losses[item].is_infinite() {
                (losses[item], loss) = (0.0, 0.0);
            }
            reduced += loss * self.share(batch, item);
        }
        (self.reduction != Reduction::None).then_some(reduced as f32)
    }
}

impl Plan {
    /// Writes each item's loss and status, and gives the reduced loss if there is a reduction.
    ///
    /// # Errors
    /// If the plan is not for [`Job::Loss`], the batch is wrong or larger than the plan's, an output
    /// or the scratch has the wrong size, or there are weights, which only a gradient has use for.
    pub fn loss(
        &self,
        batch: &Batch,
        options: &LossOptions,
        losses: &mut [f32],
        statuses: &mut [Status],
        context: &mut Context,
    ) -> Result<Option<f32>> {
        self.check(Job::Loss, batch, ("losses", losses), statuses)?;
        if options.weights.is_some() {
            return Err(ArgumentError::mismatch(
                "weights",
                "gradient weights",
                "none, since there is no gradient",
            )
            .into());
        }
        Ok(options.finish(batch, self.run(batch, &Outputs::Loss, context)?, losses, statuses))
    }

    /// Like [`loss`](Self::loss), and writes every element of `gradient`, which is shaped like the
    /// scores and may have another type and layout. Padded frames get zero.
    ///
    /// # Errors
    /// If the plan is not for [`Job::Gradient`], the batch is wrong or larger than the plan's, an
    /// output or the scratch has the wrong size, or a weight is not finite.
    pub fn loss_and_gradient<'g>(
        &self,
        batch: &Batch,
        options: &LossOptions,
        losses: &mut [f32],
        statuses: &mut [Status],
        gradient: impl Into<FloatsMut<'g, 3>>,
        context: &mut Context,
    ) -> Result<Option<f32>> {
        self.run_gradient(batch, options, losses, statuses, gradient.into(), context)
    }

    fn run_gradient(
        &self,
        batch: &Batch,
        options: &LossOptions,
        losses: &mut [f32],
        statuses: &mut [Status],
        mut gradient: FloatsMut<3>,
        context: &mut Context,
    ) -> Result<Option<f32>> {
        self.check(Job::Gradient, batch, ("losses", losses), statuses)?;
        ArgumentError::check_shape("gradient", gradient.shape(), batch.scores.shape())?;
        options.check_weights(losses.len())?;
        let verdicts = self.run(
            batch,
            &Outputs::Gradient { gradient: &Shared::new(gradient.reborrow()), options },
            context,
        )?;
        let reduced = options.finish(batch, verdicts, losses, statuses);
        for item in (0..statuses.len())
            .filter(|&item| options.zero_infinity && statuses[item] == Status::Overflow)
        {
            gradient.reborrow().index_axis::<2>(1, item).fill(0.0);
        }
        Ok(reduced)
    }
}
