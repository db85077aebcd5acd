//! What became of one item.

use std::fmt;

/// What became of one item. It never affects the item's neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The results are numbers.
    #[default]
    Ok,
    /// No path spells the target: there are too few frames, or −∞ scores block every path. The loss
    /// is +∞ and the gradient zero; an alignment scores −∞.
    NoAlignment,
    /// A live frame holds NaN or +∞. The loss, the live frames' gradient and an alignment's score are NaN.
    #[non_exhaustive]
    NotFinite {
        /// The first such frame.
        frame: usize,
    },
    /// The loss or the score is finite but too large for an `f32`, so it reads as infinite. The
    /// gradient or the path is still right.
    Overflow,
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
            Self::NoAlignment => f.write_str(
                "no alignment: the target needs more frames, or masked classes block it",
            ),
            Self::NotFinite { frame } => write!(f, "frame {frame} holds NaN or +inf"),
            Self::Overflow => f.write_str("the result is too large for f32"),
        }
    }
}
