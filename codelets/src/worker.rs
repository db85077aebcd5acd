//! Shares of a vertex's work.

use core::ops::Range;

use crate::ArgumentError;

/// Share `index` of `count` of one vertex's work.
///
/// The shares write disjoint memory, and together they do the whole. A vertex's `run` borrows all of
/// its output, so to run shares at the same time, [`Split`](crate::Split) the vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Worker {
    index: usize,
    count: usize,
}

impl Worker {
    /// The one worker that does everything.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Share `index` of `count`.
    ///
    /// # Errors
    /// If `index` is not below `count`.
    pub fn new(index: usize, count: usize) -> Result<Self, ArgumentError> {
        ArgumentError::check(index < count, "index", index, "a number below the count of workers")?;
        Ok(Self { index, count })
    }

    /// All `count` shares, in order.
    pub fn all(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..count).map(move |index| Self { index, count })
    }

    /// Which share this is.
    pub fn index(self) -> usize {
        self.index
    }

    /// How many shares there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// This worker's part of `0..len`, cut at multiples of `grain`. Parts differ by at most one grain.
    #[inline]
    pub fn share(self, len: usize, grain: usize) -> Range<usize> {
        if self.count == 1 {
            return 0..len;
        }
        let grain = grain.max(1);
        let grains = len.div_ceil(grain);
        let (each, extra) = (grains / self.count, grains % self.count);
        // The late shares take the extra grains, since the last grain may be short.
        let start = |index: usize| {
            (index * each + index.saturating_sub(self.count - extra)).saturating_mul(grain).min(len)
        };
        start(self.index)..start(self.index + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_cover_the_whole_evenly() {
        for len in (0..200).chain([usize::MAX]) {
            for (count, grain) in [(1, 8), (2, 8), (3, 1), (7, 16), (5, 4)] {
                let (mut end, mut least, mut most) = (0, usize::MAX, 0);
                for worker in Worker::all(count) {
                    let share = worker.share(len, grain);
                    assert_eq!(share.start, end);
                    assert!(share.start % grain == 0 || share.start == len);
                    (end, least, most) = (share.end, least.min(share.len()), most.max(share.len()));
                }
                assert_eq!(end, len);
                assert!(most - least <= grain, "{len} in {count} shares");
            }
        }
    }

    #[test]
    fn a_share_past_the_count_is_refused() {
        assert!(Worker::new(2, 2).is_err() && Worker::new(0, 0).is_err());
    }
}
