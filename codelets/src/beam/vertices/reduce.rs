//! Gathers the winners of a ranking.

use core::ops::Range;

use super::rank::check_groups;
use crate::beam::data::candidates::Candidates;
use crate::beam::data::lanes::for_vectors;
use crate::beam::data::selection::Cut;
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Moves the winners of each group to its front, in their order. What follows them is overwritten.
#[derive(Debug)]
pub struct Reduce<'a> {
    pub(crate) candidates: Candidates<'a>,
    /// A further array that moves along: where a scorer's answers are.
    pub(crate) notes: Option<&'a mut [u32]>,
    pub(crate) cuts: &'a [Cut],
}

impl<'a> Reduce<'a> {
    /// `cuts` comes from [`Rank`](crate::beam::Rank).
    ///
    /// # Errors
    /// If the candidates do not divide into one padded group for each cut.
    pub fn new(candidates: Candidates<'a>, cuts: &'a [Cut]) -> Result<Self, ArgumentError> {
        check_groups(candidates.checked_len()?, cuts.len())?;
        Ok(Self { candidates, notes: None, cuts })
    }

    /// Does one worker's share of the groups.
    pub fn run(&mut self, level: Level, worker: Worker) {
        for group in share(self, level, worker) {
            let len = self.candidates.keys.len() / self.cuts.len();
            dispatch!(level, |isa| self.compute(isa, group, group * len..(group + 1) * len));
        }
    }

    #[inline(always)]
    pub(crate) fn compute<I: Isa>(&mut self, isa: I, group: usize, places: Range<usize>) {
        let cut = self.cuts[group];
        if cut.ties > 0 {
            return self.compute_with_ties(cut, places);
        }
        keep_above(
            isa,
            self.candidates.reborrow(),
            self.notes.as_deref_mut(),
            places,
            cut.threshold,
        );
    }

    #[inline(never)]
    fn compute_with_ties(&mut self, cut: Cut, places: Range<usize>) {
        let (mut end, mut ties) = (places.start, 0);
        for place in places {
            let key = self.candidates.keys[place];
            self.candidates.copy(place, end);
            if let Some(notes) = &mut self.notes {
                notes[end] = notes[place];
            }
            ties += usize::from(key == cut.threshold);
            end +=
                usize::from((key > cut.threshold) | ((key == cut.threshold) & (ties <= cut.ties)));
        }
    }
}

impl Split for Reduce<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.cuts.len(), 1)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        // Only the fused search has a scorer, and it splits no vertex.
        debug_assert!(self.notes.is_none());
        let len = self.candidates.keys.len() / self.cuts.len().max(1);
        let (candidates, later_candidates) = self.candidates.split_at(at * len);
        let (cuts, later_cuts) = self.cuts.split_at(at);
        (
            Self { candidates, cuts, notes: None },
            Self { candidates: later_candidates, cuts: later_cuts, notes: None },
        )
    }
}

/// Moves the candidates that exceed `threshold` to the start of `places`, which are whole vectors,
/// and gives the place after them.
#[inline(always)]
pub(crate) fn keep_above<I: Isa>(
    isa: I,
    Candidates { keys, beams, classes }: Candidates<'_>,
    mut notes: Option<&mut [u32]>,
    places: Range<usize>,
    threshold: f32,
) -> usize {
    let mut end = places.start;
    for_vectors!(at in places, I, {
        let bits = isa.load(&keys[at..]).gt(isa.splat(threshold)).bits();
        move_lanes(isa, keys, at, end, bits);
        move_lanes(isa, beams, at, end, bits);
        move_lanes(isa, classes, at, end, bits);
        if let Some(notes) = &mut notes {
            move_lanes(isa, notes, at, end, bits);
        }
        end += bits.count_ones() as usize;
    });
    end
}

#[inline(always)]
fn move_lanes<I: Isa, T: bytemuck::Pod>(
    isa: I,
    array: &mut [T],
    from: usize,
    to: usize,
    bits: u32,
) {
    let moved = isa.compress(isa.load_int(&array[from..]).cast_float(), bits);
    isa.store_int(&mut array[to..], moved.to_bits());
}
