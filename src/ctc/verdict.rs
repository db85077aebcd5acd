//! What a run has found out about one item.

use super::Status;
use super::masks::Masks;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// Minus the item's log-probability, which is finite.
    Loss(f64),
    NoAlignment,
    /// The first frame that holds NaN or +∞.
    NotFinite {
        frame: usize,
    },
    /// Its probability may be below the lattice's range, so it waits for the exact lattice.
    Unsettled,
    /// The same, but masks are the cause, so it waits for a second round that lifts them.
    Masked(Masks),
    /// The lanes left it to the other steps.
    LeftOver,
}

/// A verdict in scratch: its kind, and its number.
pub(super) type StoredVerdict = [u64; 2];

impl Verdict {
    /// For a loss that is +∞ if there is no path.
    pub(super) fn of(loss: f64) -> Self {
        if loss == f64::INFINITY { Self::NoAlignment } else { Self::Loss(loss) }
    }

    pub(super) fn store(self) -> StoredVerdict {
        match self {
            Self::Loss(loss) => [0, loss.to_bits()],
            Self::NoAlignment => [1, 0],
            Self::NotFinite { frame } => [2, frame as u64],
            Self::Unsettled => [3, 0],
            Self::LeftOver => [5, 0],
            Self::Masked(masks) => {
                let [first, second, third] = masks.store();
                [[4, first], [second, third]]
                    .map(|[low, high]| u64::from(high) << 32 | u64::from(low))
            }
        }
    }

    pub(super) fn load([kind, number]: StoredVerdict) -> Self {
        match kind {
            0 => Self::Loss(f64::from_bits(number)),
            1 => Self::NoAlignment,
            2 => Self::NotFinite { frame: number as usize },
            3 => Self::Unsettled,
            5 => Self::LeftOver,
            _ => Self::Masked(Masks::load(
                [kind >> 32, number, number >> 32].map(|word| word as u32),
            )),
        }
    }

    /// The loss that a caller is given.
    pub(super) fn loss(self) -> f64 {
        match self {
            Self::Loss(loss) => loss,
            Self::NoAlignment => f64::INFINITY,
            Self::NotFinite { .. } | Self::Unsettled | Self::Masked(_) | Self::LeftOver => f64::NAN,
        }
    }

    pub(super) fn status(self) -> Status {
        match self {
            Self::Loss(loss) if (loss as f32).is_infinite() => Status::Overflow,
            Self::Loss(_) => Status::Ok,
            Self::NoAlignment => Status::NoAlignment,
            Self::NotFinite { frame } => Status::NotFinite { frame },
            Self::Unsettled | Self::Masked(_) | Self::LeftOver => {
                unreachable!("a run settles every item")
            }
        }
    }
}
