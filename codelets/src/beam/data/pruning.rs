//! The options that make a search inexact.

use core::cmp::Ordering;
use core::hash::{Hash, Hasher};

use super::limits::check_margin;
use crate::ArgumentError;

/// Ways to trade exactness for speed. The default has none, and each works alone.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pruning {
    /// A class less probable than this counts as impossible in its frame, be it the blank or a
    /// repeat. The frame's best class always stays.
    pub min_probability: f32,
    /// Likewise for all but so many best classes of each frame. Ties favour the lower class.
    pub top_classes: usize,
    /// A prefix that scores more than this below the frame's best is dropped.
    pub margin: f32,
}

impl Pruning {
    /// No pruning.
    pub const EXACT: Self =
        Self { min_probability: 0.0, top_classes: usize::MAX, margin: f32::INFINITY };

    /// What suits a character model with a word language model, as chosen on English speech.
    pub const WITH_LANGUAGE_MODEL: Self = Self::EXACT.min_probability(0.005).margin(8.0);

    /// What suits a lexicon, with or without a model. Where the speech has a word that the lexicon
    /// lacks, every hypothesis needs an improbable class, so this prunes far less.
    pub const WITH_LEXICON: Self = Self::EXACT.margin(25.0);

    /// Sets [`min_probability`](field@Self::min_probability).
    #[must_use]
    pub const fn min_probability(self, min_probability: f32) -> Self {
        Self { min_probability, ..self }
    }

    /// Sets [`top_classes`](field@Self::top_classes).
    #[must_use]
    pub const fn top_classes(self, top_classes: usize) -> Self {
        Self { top_classes, ..self }
    }

    /// Sets [`margin`](field@Self::margin).
    #[must_use]
    pub const fn margin(self, margin: f32) -> Self {
        Self { margin, ..self }
    }

    /// What comparisons go by, so that a plan can be a key.
    fn bits(&self) -> (u32, usize, u32) {
        (self.min_probability.to_bits(), self.top_classes, self.margin.to_bits())
    }

    pub(crate) fn check(&self) -> Result<(), ArgumentError> {
        if !(0.0..=1.0).contains(&self.min_probability) {
            let expected = "a number from 0 to 1";
            return Err(ArgumentError::number("min_probability", self.min_probability, expected));
        }
        ArgumentError::check(self.top_classes > 0, "top_classes", 0, "at least 1")?;
        check_margin(self.margin)
    }
}

impl Default for Pruning {
    fn default() -> Self {
        Self::EXACT
    }
}

impl PartialEq for Pruning {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Pruning {}

impl PartialOrd for Pruning {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Pruning {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bits().cmp(&other.bits())
    }
}

impl Hash for Pruning {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}
