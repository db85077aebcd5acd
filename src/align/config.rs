//! What a caller says about a text and its scores.

use crate::ctc::Input;

/// How to align a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Config {
    /// Whether speech that the text lacks may lie before, between and after its sentences, and
    /// whether a sentence may be unspoken. The default is no.
    pub gaps: bool,
    /// What the scores are. The default is logits.
    pub input: Input,
    /// Whether classes that the text does not use may go unread, so that NaN in them goes unnoticed.
    /// Gaps and unspellable words need all classes. The default is no.
    pub unchecked: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { gaps: false, input: Input::Logits, unchecked: false }
    }
}

impl Config {
    /// For logits, and a text that has all the speech.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`gaps`](Self::gaps).
    #[must_use]
    pub fn gaps(self, gaps: bool) -> Self {
        Self { gaps, ..self }
    }

    /// Sets what the scores are.
    #[must_use]
    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Sets [`unchecked`](Self::unchecked). The scores must not be logits.
    #[must_use]
    pub fn unchecked(self, unchecked: bool) -> Self {
        Self { unchecked, ..self }
    }
}
