//! What a search is asked to do, and in what portions.

use super::lanes::GRAIN;
use super::limits::{MAX_WIDTH, check_classes, check_width};
use super::pruning::Pruning;
use super::scorer::Scorer;
use crate::ArgumentError;
use crate::Input;

/// The settings of a [`Search`](crate::beam::Search). The last three change its speed, never its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Settings {
    /// The classes of a frame, with the blank.
    pub classes: usize,
    /// The prefixes that are kept after each frame.
    pub width: usize,
    /// The class of the blank.
    pub blank: usize,
    /// What the scores are.
    pub input: Input,
    /// What may be skipped.
    pub pruning: Pruning,
    /// The classes of one stage. Each stage's winners join the next one's candidates.
    pub class_group: usize,
    /// The beams that are extended at a time: a multiple of [`GRAIN`].
    pub beam_group: usize,
    /// How many candidates beyond the width end a stage early.
    pub surplus: usize,
}

impl Settings {
    /// An exact search of logits, with class 0 as the blank.
    pub fn new(classes: usize, width: usize) -> Self {
        Self {
            classes,
            width,
            blank: 0,
            input: Input::Logits,
            pruning: Pruning::EXACT,
            class_group: classes,
            beam_group: width.min(MAX_WIDTH).next_multiple_of(GRAIN),
            surplus: (width / 2).clamp(24, MAX_WIDTH),
        }
    }

    /// Checks that a scorer was built for these classes.
    ///
    /// # Errors
    /// If it knows its classes, and they are neither these nor these less a blank at their end.
    #[doc(hidden)]
    pub fn check_scorer(&self, scorer: Option<&dyn Scorer>) -> Result<(), ArgumentError> {
        let Some(found) = scorer.and_then(Scorer::classes) else { return Ok(()) };
        let fits = found == self.classes || (found == self.blank && found + 1 == self.classes);
        ArgumentError::check(fits, "scorer", found, "a vocabulary with a token for each class")
    }

    /// Checks that every setting is in range.
    ///
    /// # Errors
    /// For the first that is not.
    pub fn check(&self) -> Result<(), ArgumentError> {
        check_classes(self.classes, self.blank)?;
        check_width(self.width)?;
        self.pruning.check()?;
        ArgumentError::check(self.class_group > 0, "class_group", 0, "at least 1")?;
        let is_padded = self.beam_group > 0 && self.beam_group.is_multiple_of(GRAIN);
        ArgumentError::check(
            is_padded,
            "beam_group",
            self.beam_group,
            "a positive multiple of 16",
        )?;
        ArgumentError::check_limit("beam_group", self.beam_group, MAX_WIDTH)?;
        ArgumentError::check_limit("surplus", self.surplus, MAX_WIDTH)
    }

    /// The most candidates at any time, with padding.
    pub(crate) fn candidates(&self) -> usize {
        (self.width + self.surplus + self.beam_group).next_multiple_of(GRAIN) + GRAIN
    }
}
