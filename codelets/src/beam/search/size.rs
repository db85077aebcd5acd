//! The memory that a search needs.

use super::step::Step;
use crate::ArgumentError;
use crate::beam::data::history::Extent;
use crate::beam::data::memory::Carver;
use crate::beam::data::prefixes::{Position, Prefixes};
use crate::beam::data::settings::Settings;

impl Settings {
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
}
