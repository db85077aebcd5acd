//! Arithmetic on sizes. It saturates, so a size that would overflow fails a planner's limit.

use std::ops::Range;

use tilekit_codelets::Worker;

pub(crate) fn product(factors: &[usize]) -> usize {
    let mut product = 1usize;
    for &factor in factors {
        product = product.saturating_mul(factor);
    }
    product
}

/// `len` rounded up to a multiple of `grain`.
pub(crate) fn round_up(len: usize, grain: usize) -> usize {
    len.div_ceil(grain).saturating_mul(grain)
}

/// Part `index` of `count` of `range`, cut at multiples of `grain` from its start.
#[inline]
pub(crate) fn part(range: &Range<usize>, index: usize, count: usize, grain: usize) -> Range<usize> {
    // The usual case needs no division, which shows in a short run.
    if (index, count) == (0, 1) {
        return range.clone();
    }
    let worker = Worker::new(index, count).expect("the part is one of the count");
    let share = worker.share(range.len(), grain);
    range.start + share.start..range.start + share.end
}
