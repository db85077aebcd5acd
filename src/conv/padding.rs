//! What the padding of an input holds.

use std::ops::Range;

/// What the padding of an input holds. The examples pad `a b c` by two at each end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum PaddingMode {
    /// `0 0 a b c 0 0`.
    #[default]
    Zeros,
    /// `c b a b c b a`. The padding must be shorter than the input.
    Reflect,
    /// `a a a b c c c`. The input must not be empty.
    Replicate,
    /// `b c a b c a b`. The padding must be no longer than the input.
    Circular,
}

impl PaddingMode {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Zeros => "zeros",
            Self::Reflect => "reflect",
            Self::Replicate => "replicate",
            Self::Circular => "circular",
        }
    }

    /// The most padding at one end of an input of `len`.
    pub(super) fn most(self, len: usize) -> usize {
        match self {
            Self::Reflect => len.saturating_sub(1),
            Self::Circular => len,
            Self::Replicate if len == 0 => 0,
            Self::Zeros | Self::Replicate => usize::MAX,
        }
    }

    /// The element of an input of `len` that `position` holds. The padding is not of zeros, or
    /// `position` lies within the input.
    pub(super) fn original(self, position: i64, len: usize) -> usize {
        let last = len as i64 - 1;
        (match self {
            Self::Reflect => last - (last - position.abs()).abs(),
            Self::Circular => position.rem_euclid(len as i64),
            Self::Zeros | Self::Replicate => position.clamp(0, last),
        }) as usize
    }

    /// The positions in the lower and in the upper padding that hold one of `elements`.
    pub(super) fn copies(
        self,
        elements: &Range<usize>,
        len: usize,
        padding: [usize; 2],
    ) -> [Range<i64>; 2] {
        let (start, end, len) = (elements.start as i64, elements.end as i64, len as i64);
        let (lowest, highest) = (-(padding[0] as i64), len + padding[1] as i64);
        let [below, above] = match self {
            Self::Zeros => [0..0, 0..0],
            Self::Reflect => [1 - end..1 - start, 2 * len - 1 - end..2 * len - 1 - start],
            Self::Replicate => [
                if start == 0 { lowest..0 } else { 0..0 },
                if end == len { len..highest } else { 0..0 },
            ],
            Self::Circular => [start - len..end - len, start + len..end + len],
        };
        [below.start.max(lowest)..below.end.min(0), above.start.max(len)..above.end.min(highest)]
    }
}
