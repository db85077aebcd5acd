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
    #[non_exhaustive]
    NotFinite {
        /// The first such frame.
        frame: usize,
    },
    /// Every prefix has probability zero, or the scorer forbids it. There is no hypothesis.
    #[non_exhaustive]
    Impossible {
        /// The frame that ended the last prefix; the count of frames if the final score did.
        frame: usize,
    },
}

impl Status {
    /// Whether it is [`Ok`](Self::Ok).
    pub fn is_ok(&self) -> bool {
        *self == Self::Ok
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("ok"),
            Self::NotFinite { frame } => write!(f, "frame {frame} holds NaN or +inf"),
            Self::Impossible { frame } => write!(f, "no hypothesis is possible at frame {frame}"),
        }
    }
}
