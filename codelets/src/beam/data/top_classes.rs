//! Finds the pruning cut that keeps a frame's best classes.

use super::lanes::{GRAIN, NEVER, count_above, for_vectors};
use super::selection::{Cut, divide, least_above};
use crate::simd::prelude::*;

/// The groups that a long row is dealt into.
const GROUPS: usize = 32;
/// The most classes that go on to the second stage.
const SHORT_LIST: usize = 128;

/// Raises `cut` until it keeps `count` classes. Those that lose a tie are moved just below it.
#[inline(always)]
pub(crate) fn keep_top<I: Isa>(isa: I, row: &mut [f32], count: usize, cut: f32, max: f32) -> f32 {
    // A cut that already keeps only one class must stay, since reprieves are measured from it.
    if count == 1 && cut == f32::MIN && count_above(isa, row, max.next_down()) == 1 {
        return max;
    }
    let floor = cut.next_down();
    if count_above(isa, row, floor) <= count {
        return cut;
    }
    let mut buffer = [NEVER; SHORT_LIST + GRAIN];
    let listed = short_list(isa, row, count, floor, max, &mut buffer);
    let keys = listed.map_or(&*row, |len| &buffer[..len]);
    let Cut { threshold, ties, .. } = outline!(isa, divide(isa, keys, count, floor, max));
    if ties == 0 {
        // The cut is a kept input, so that a reprieve means the same on every back end.
        return least_above(isa, keys, threshold);
    }
    for loser in row.iter_mut().filter(|input| **input == threshold).skip(ties) {
        *loser = loser.next_down();
    }
    threshold
}

/// Ranks the best of each group first: a class that `count + 1` of them beat has lost. Lists the
/// others, padded, if they are few, and gives their length.
#[inline(always)]
fn short_list<I: Isa>(
    isa: I,
    row: &[f32],
    count: usize,
    floor: f32,
    max: f32,
    list: &mut [f32; SHORT_LIST + GRAIN],
) -> Option<usize> {
    if row.len() <= SHORT_LIST || count + 1 >= GROUPS {
        return None;
    }
    let mut bests = [NEVER; GROUPS];
    for inputs in row.chunks_exact(GROUPS) {
        for_vectors!(at in 0..GROUPS, I, {
            let best = isa.load(&inputs[at..]).max(isa.load(&bests[at..]));
            isa.store(&mut bests[at..], best);
        });
    }
    let mut bar = floor;
    if count_above(isa, &bests, floor) > count + 1 {
        bar = divide(isa, &bests, count + 1, floor, max).threshold.next_down();
    }
    let mut len = 0;
    for inputs in row.chunks_exact(I::LANES) {
        let bits = isa.load(inputs).gt(isa.splat(bar)).bits();
        isa.store(&mut list[len..], isa.compress(isa.load(inputs), bits));
        len += bits.count_ones() as usize;
        if len > SHORT_LIST {
            return None;
        }
    }
    isa.store(&mut list[len..], isa.splat(NEVER));
    Some(len.next_multiple_of(I::LANES))
}
