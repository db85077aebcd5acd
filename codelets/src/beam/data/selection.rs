//! Finds the score that divides the best keys from the rest, without sorting them.

use core::hint::select_unpredictable;

use super::lanes::{NEVER, count_above, largest};
use crate::simd::prelude::*;

/// The winners of a ranking: the keys above `threshold`, and the first `ties` that equal it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cut {
    /// No loser scores more.
    pub threshold: f32,
    /// The winners that score just the threshold.
    pub ties: usize,
    /// All the winners.
    pub winners: usize,
}

/// The highest score that is too far below `best`.
#[inline(always)]
pub(crate) fn floor_below(best: f32, margin: f32) -> f32 {
    if margin == f32::INFINITY { NEVER } else { (best - margin).next_down() }
}

#[inline(always)]
pub(crate) fn rank<I: Isa>(isa: I, keys: &[f32], keep: usize, margin: f32) -> Cut {
    let best = largest(isa, keys);
    let floor = floor_below(best, margin);
    let alive = count_above(isa, keys, floor);
    if alive <= keep {
        return Cut { threshold: floor, ties: 0, winners: alive };
    }
    divide(isa, keys, keep, floor, best)
}

#[inline(always)]
pub(crate) fn least_above<I: Isa>(isa: I, keys: &[f32], floor: f32) -> f32 {
    let mut least = isa.splat(f32::INFINITY);
    for vector in keys.chunks_exact(I::LANES) {
        let keys = isa.load(vector);
        least = keys.gt(isa.splat(floor)).select(keys, isa.splat(f32::INFINITY)).min(least);
    }
    least.reduce_min()
}

/// Cuts off the `keep` best, given that more exceed `floor` and none exceeds `best`.
#[inline(always)]
pub(crate) fn divide<I: Isa>(isa: I, keys: &[f32], keep: usize, floor: f32, best: f32) -> Cut {
    /// Enough to part all but near ties.
    const QUICK_STEPS: usize = 18;
    /// So few keys are quicker to compare in all pairs, which needs no branch.
    const FEW: usize = 32;
    if keys.len() <= FEW {
        return divide_few(isa, keys, keep);
    }
    // Halving the bits of the distance from `origin` is linear among near keys and logarithmic
    // among far ones, so outliers cost few steps.
    let origin = best + 1.0;
    let (mut near, mut far) = (1f32.to_bits(), (origin - least_above(isa, keys, floor)).to_bits());
    // More than `keep` keys exceed `low`, and fewer exceed `high`.
    let (mut low, mut high) = (floor, best);
    for _ in 0..QUICK_STEPS {
        let middle = near.wrapping_add(far) / 2;
        let pivot = origin - f32::from_bits(middle);
        let count = count_above(isa, keys, pivot);
        if count == keep {
            return Cut { threshold: pivot, ties: 0, winners: keep };
        }
        (near, far) = (
            select_unpredictable(count > keep, near, middle),
            select_unpredictable(count > keep, middle, far),
        );
        if count > keep { low = low.max(pivot) } else { high = high.min(pivot) }
    }
    outline!(isa, divide_ties(isa, keys, keep, low, high))
}

#[inline(always)]
fn divide_few<I: Isa>(isa: I, keys: &[f32], keep: usize) -> Cut {
    let (one, mut least) = (isa.splat_int(1).cast_float(), isa.splat(f32::INFINITY));
    for vector in keys.chunks_exact(I::LANES) {
        let (own, mut betters) = (isa.load(vector).max(isa.splat(NEVER)), isa.splat_int(0));
        for others in keys.chunks_exact(I::LANES) {
            for &other in &others[..I::LANES] {
                betters = betters + isa.splat(other).gt(own).keep(one).to_bits();
            }
        }
        least = betters.lt(isa.splat_int(keep as i32)).select(own, least).min(least);
    }
    let least = least.reduce_min();
    if count_above(isa, keys, least.next_down()) == keep {
        return Cut { threshold: least.next_down(), ties: 0, winners: keep };
    }
    Cut { threshold: least, ties: keep - count_above(isa, keys, least), winners: keep }
}

/// Tries the least key above `low` as the threshold, then halves what floats are left, and repeats.
#[inline(always)]
fn divide_ties<I: Isa>(isa: I, keys: &[f32], keep: usize, mut low: f32, mut high: f32) -> Cut {
    // Maps the bits of floats to integers in the same order, and back.
    let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    loop {
        low = least_above(isa, keys, low);
        let above = count_above(isa, keys, low);
        if above <= keep {
            return Cut { threshold: low, ties: keep - above, winners: keep };
        }
        let middle = ordered(low.to_bits() as i32).midpoint(ordered(high.to_bits() as i32));
        let pivot = f32::from_bits(ordered(middle) as u32);
        if count_above(isa, keys, pivot) > keep { low = pivot } else { high = pivot }
    }
}
