//! The input of a run, and its checks.

use super::{Input, Job, Params};
use crate::{ArgumentError, Floats, Result, View};

/// The labels that each item should spell.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Targets<'a> {
    /// `[batch, most labels]`. What follows an item's labels is never read.
    Padded(View<'a, u32, 2>),
    /// Each item's labels, one item after another.
    Concatenated(&'a [u32]),
}

/// Scores and targets. Nothing is checked until it is run.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(super) scores: Floats<'a, 3>,
    pub(super) input_lengths: &'a [usize],
    targets: Targets<'a>,
    pub(super) target_lengths: &'a [usize],
    pub(super) blank: usize,
    pub(super) input: Input,
    pub(super) unchecked: bool,
}

impl<'a> Batch<'a> {
    /// `scores` are logits of shape `[frames, batch, classes]`, and the blank is class 0. For
    /// batch-major scores, pass `view.permute([1, 0, 2])`. Dense classes are the fast layout.
    /// Frames past an item's input length are never read.
    pub fn new(
        scores: impl Into<Floats<'a, 3>>,
        input_lengths: &'a [usize],
        targets: Targets<'a>,
        target_lengths: &'a [usize],
    ) -> Self {
        Self {
            scores: scores.into(),
            input_lengths,
            targets,
            target_lengths,
            blank: 0,
            input: Input::Logits,
            unchecked: false,
        }
    }

    /// Sets the blank's class.
    #[must_use]
    pub fn blank(self, blank: usize) -> Self {
        Self { blank, ..self }
    }

    /// Sets what the scores are. Log-probabilities get no softmax, and the gradient is the true one
    /// with respect to them: minus the posteriors.
    #[must_use]
    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Sets whether an alignment reads only the blank and the classes of each item's target, so that
    /// its time does not depend on the count of classes. NaN in any other class then goes unnoticed.
    /// The scores must not be logits, whose softmax needs every class.
    #[must_use]
    pub fn unchecked(self, unchecked: bool) -> Self {
        Self { unchecked, ..self }
    }

    /// The least parameters whose plan serves this batch.
    ///
    /// # Errors
    /// If a shape, a length, a label or the blank is wrong, or a size is past its limit.
    pub fn params(&self, job: Job) -> Result<Params> {
        let shape @ [frames, items, classes] = self.scores.shape();
        let params = Params::new(job, shape, 0).unchecked(self.unchecked);
        params.check()?;
        if self.unchecked && self.has_logits() {
            return Err(ArgumentError::mismatch(
                "the unchecked input",
                "logits",
                "log-probabilities",
            )
            .into());
        }
        ArgumentError::check_blank(self.blank, classes)?;
        ArgumentError::check_shape("input_lengths", [self.input_lengths.len()], [items])?;
        ArgumentError::check_shape("target_lengths", [self.target_lengths.len()], [items])?;
        let room = match self.targets {
            Targets::Padded(targets) => {
                ArgumentError::check_shape("targets", [targets.shape()[0]], [items])?;
                targets.shape()[1]
            }
            Targets::Concatenated(targets) => {
                let labels = self.target_lengths.iter().copied().fold(0, usize::saturating_add);
                ArgumentError::check_shape("targets", [targets.len()], [labels])?;
                labels
            }
        };
        let mut start = 0usize;
        for item in 0..items {
            ArgumentError::check_limit("input_lengths", self.input_lengths[item], frames)
                .and(ArgumentError::check_limit(
                    "target_lengths",
                    self.target_lengths[item],
                    room.min(super::MAX_LABELS),
                ))
                .and_then(|()| self.check_labels(self.target(item, start)))
                .map_err(|error| error.in_item(item))?;
            start = start.saturating_add(self.target_lengths[item]);
        }
        Ok(Params { labels: self.target_lengths.iter().copied().max().unwrap_or(0), ..params })
    }

    fn check_labels(&self, labels: View<u32, 1>) -> Result<(), ArgumentError> {
        let classes = self.scores.shape()[2];
        match (0..labels.len()).find(|&position| {
            labels[[position]] as usize >= classes || labels[[position]] as usize == self.blank
        }) {
            Some(position) => {
                let expected = "a number below the count of classes that is not the blank";
                Err(ArgumentError::value("targets", labels[[position]], expected)
                    .at_position(position))
            }
            None => Ok(()),
        }
    }

    /// An item's labels. `start` is the count of the labels of the items before it.
    pub(super) fn target(&self, item: usize, start: usize) -> View<'a, u32, 1> {
        let length = self.target_lengths[item];
        match self.targets {
            Targets::Padded(targets) => targets.index_axis::<1>(0, item).slice(0, 0..length),
            Targets::Concatenated(targets) => targets[start..start + length].into(),
        }
    }

    /// A measure of an item's work, to order the items by.
    pub(super) fn work(&self, item: usize) -> u64 {
        self.input_lengths[item] as u64
            * (4 * self.target_lengths[item] + self.scores.shape()[2]) as u64
    }

    pub(super) fn has_logits(&self) -> bool {
        self.input == Input::Logits
    }

    /// An item's live frames.
    pub(super) fn frames(&self, item: usize) -> Floats<'a, 2> {
        self.scores.index_axis::<2>(1, item).slice(0, 0..self.input_lengths[item])
    }
}
