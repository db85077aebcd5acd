//! What a search is asked to do.

use tilekit_codelets::beam::Settings;

use super::{Input, Pruning};
use crate::{ArgumentError, Result};

/// How to search, whatever the size of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Config {
    /// The prefixes that are kept after each frame.
    pub width: usize,
    /// The most hypotheses to give, from one to the width.
    pub top: usize,
    /// The class of the blank.
    pub blank: usize,
    /// What the scores are.
    pub input: Input,
    /// What may be skipped.
    pub pruning: Pruning,
}

impl Config {
    /// An exact search of logits for the best hypothesis, with class 0 as the blank.
    pub const fn new(width: usize) -> Self {
        Self { width, top: 1, blank: 0, input: Input::Logits, pruning: Pruning::EXACT }
    }

    /// Greedy decoding: each frame's best class, with repeats and blanks removed. The score is that
    /// one path's.
    pub const fn greedy() -> Self {
        Self::new(1).pruning(Pruning::EXACT.top_classes(1))
    }

    /// Sets the most hypotheses to give.
    #[must_use]
    pub const fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// Sets the class of the blank.
    #[must_use]
    pub const fn blank(self, blank: usize) -> Self {
        Self { blank, ..self }
    }

    /// Says what the scores are.
    #[must_use]
    pub const fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Sets the pruning.
    #[must_use]
    pub const fn pruning(self, pruning: Pruning) -> Self {
        Self { pruning, ..self }
    }

    /// The checked settings of the vertices.
    pub(super) fn settings(&self, classes: usize) -> Result<Settings> {
        let mut settings = Settings::new(classes, self.width);
        (settings.blank, settings.input, settings.pruning) = (self.blank, self.input, self.pruning);
        settings.check()?;
        let fits = (1..=self.width).contains(&self.top);
        ArgumentError::check(fits, "top", self.top, "a number from 1 to the beam width")?;
        Ok(settings)
    }
}

/// What a [`Plan`](super::Plan) is made for. It serves any batch up to these frames and
/// utterances, with exactly these classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Params {
    /// The most frames of one utterance.
    pub frames: usize,
    /// The most utterances.
    pub batch: usize,
    /// The classes of each frame, with the blank.
    pub classes: usize,
    /// How to search.
    pub config: Config,
    /// Whether runs may have a [`Scorer`](super::Scorer), which needs more scratch.
    pub scorer: bool,
}

impl Params {
    /// For scores up to `[frames, batch, classes]`, without a scorer.
    pub const fn new([frames, batch, classes]: [usize; 3], config: Config) -> Self {
        Self { frames, batch, classes, config, scorer: false }
    }

    /// Says whether runs may have a scorer.
    #[must_use]
    pub const fn scorer(self, scorer: bool) -> Self {
        Self { scorer, ..self }
    }
}
