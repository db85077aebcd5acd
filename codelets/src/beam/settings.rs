//! What a search is asked to do, and in what portions.

use super::history::Extent;
use super::lanes::GRAIN;
use super::memory::Carver;
use super::prefixes::{Position, Prefixes};
use super::pruning::Pruning;
use super::scorer::Scorer;
use super::step::Step;
use crate::ArgumentError;
use crate::Input;

/// The widest beam.
pub const MAX_WIDTH: usize = 1 << 20;

/// The most classes.
pub const MAX_CLASSES: usize = 1 << 22;

/// The settings of a [`Search`](super::Search). The last three change its speed, never its result.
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

    /// The words of memory that so many frames can need, with or without a scorer.
    ///
    /// # Errors
    /// If a setting is out of range, or width times frames is 2³¹ or more.
    pub fn memory_len(&self, frames: usize, scorer: bool) -> Result<usize, ArgumentError> {
        self.check()?;
        let history = Prefixes::memory_len(self.width, frames)? - Prefixes::fixed_words(self.width);
        Ok(self.fixed_words(scorer).saturating_add(history))
    }

    /// The words before the history.
    pub(super) fn fixed_words(&self, has_scorer: bool) -> usize {
        let mut memory = Carver::new(&mut []);
        Step::carve(&mut memory, self, has_scorer, Position::START, Extent::EMPTY);
        memory.words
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
    pub(super) fn candidates(&self) -> usize {
        (self.width + self.surplus + self.beam_group).next_multiple_of(GRAIN) + GRAIN
    }
}

pub(super) fn check_width(width: usize) -> Result<(), ArgumentError> {
    ArgumentError::check(width > 0, "width", width, "at least 1")?;
    ArgumentError::check_limit("width", width, MAX_WIDTH)
}

pub(super) fn check_classes(classes: usize, blank: usize) -> Result<(), ArgumentError> {
    ArgumentError::check(classes > 0, "classes", classes, "at least 1")?;
    ArgumentError::check_limit("classes", classes, MAX_CLASSES)?;
    ArgumentError::check_blank(blank, classes)
}
