//! The kinds of scores that CTC loss, alignment and decoding take.

/// What the scores are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Input {
    /// Each frame gets a log-softmax first.
    #[default]
    Logits,
    /// They are used as they are.
    LogProbs,
    /// They are probabilities, and are used as they are. A negative one counts as NaN.
    Probs,
}

#[cfg(feature = "ctc")]
impl Input {
    /// The score of an impossible class.
    #[doc(hidden)]
    pub fn least_score(self) -> f32 {
        if self == Self::Probs { 0.0 } else { f32::NEG_INFINITY }
    }
}
