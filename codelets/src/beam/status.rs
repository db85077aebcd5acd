//! Trouble in the values of one utterance.

use core::fmt;

/// How the search of one utterance went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// There is at least one hypothesis.
    #[default]
    Ok,
    /// A frame holds NaN or +∞. There is no hypothesis.
    NotFinite {
        /// The first such frame.
        frame: usize,
    },
    /// Every prefix has probability zero, or the scorer forbids it. There is no hypothesis.
    Impossible {
        /// The frame that ended the last prefix; the count of frames if the final score did.
        frame: usize,
    },
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => write!(f, "decoded"),
            Self::NotFinite { frame } => write!(f, "frame {frame} holds NaN or +inf"),
            Self::Impossible { frame } => write!(f, "no hypothesis is possible at frame {frame}"),
        }
    }
}
