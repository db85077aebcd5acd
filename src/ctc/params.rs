//! The problem that a plan is made for.

use std::fmt;

use super::{MAX_BATCH, MAX_CLASSES, MAX_FRAMES, MAX_LABELS};
use crate::{ArgumentError, Result};

/// What a plan computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Job {
    /// The loss alone: half the work, and no table.
    Loss,
    /// The loss and its gradient.
    Gradient,
    /// The best path.
    Alignment,
}

/// A job and its largest sizes. A plan serves any batch up to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Params {
    /// What to compute.
    pub job: Job,
    /// The most frames of the scores, padding included.
    pub frames: usize,
    /// The most items.
    pub batch: usize,
    /// The most classes, the blank included.
    pub classes: usize,
    /// The most labels of a target.
    pub labels: usize,
    /// Whether the plan is for batches that are [unchecked](super::Batch::unchecked).
    pub unchecked: bool,
}

impl Params {
    /// For scores up to `[frames, batch, classes]`, and targets of up to `labels` labels.
    pub fn new(job: Job, [frames, batch, classes]: [usize; 3], labels: usize) -> Self {
        Self { job, frames, batch, classes, labels, unchecked: false }
    }

    /// Sets whether the plan is for batches that are [unchecked](super::Batch::unchecked).
    #[must_use]
    pub fn unchecked(self, unchecked: bool) -> Self {
        Self { unchecked, ..self }
    }

    /// Refuses sizes past the library's limits.
    pub(super) fn check(&self) -> Result<()> {
        ArgumentError::check(
            self.classes > 0,
            "classes",
            self.classes,
            "at least one, for the blank",
        )?;
        if self.unchecked && self.job != Job::Alignment {
            return Err(
                ArgumentError::mismatch("the unchecked job", self.job.name(), "alignment").into()
            );
        }
        self.check_within(&Self::new(self.job, [MAX_FRAMES, MAX_BATCH, MAX_CLASSES], MAX_LABELS))
    }

    pub(super) fn check_within(&self, most: &Self) -> Result<()> {
        ArgumentError::check_limit("frames", self.frames, most.frames)?;
        ArgumentError::check_limit("batch", self.batch, most.batch)?;
        ArgumentError::check_limit("classes", self.classes, most.classes)?;
        Ok(ArgumentError::check_limit("labels", self.labels, most.labels)?)
    }
}

impl Job {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Loss => "loss",
            Self::Gradient => "loss and gradient",
            Self::Alignment => "alignment",
        }
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, frames, batch, classes, labels, unchecked } = self;
        write!(
            f,
            "CTC {}{}: {frames} frames, batch {batch}, {classes} classes, {labels} labels",
            job.name(),
            if *unchecked { ", unchecked" } else { "" }
        )
    }
}
