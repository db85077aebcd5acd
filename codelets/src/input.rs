//! The two kinds of scores that CTC loss, alignment and decoding take.

/// What the scores are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Input {
    /// Each frame gets a log-softmax first.
    #[default]
    Logits,
    /// They are used as they are.
    LogProbs,
}
