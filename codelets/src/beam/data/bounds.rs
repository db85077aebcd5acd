//! What a scorer allows the extensions of the beams to gain.

use super::boosts::OPENINGS;
use super::lanes::NEVER;
use super::scorer::Outlook;
use crate::simd::prelude::*;

/// Each bit of a word, from the lowest.
const BITS: [u32; 32] = {
    let (mut bits, mut place) = ([0; 32], 0);
    while place < 32 {
        bits[place] = 1 << place;
        place += 1;
    }
    bits
};

/// The most that the scorer can make of each beam's extension by one class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds<'a> {
    pub plain: &'a [f32],
    pub raised: &'a [f32],
    pub favoured: &'a [u32],
    pub reprieves: &'a [f32],
    pub shortfall: f32,
    pub gains: Option<GainBounds<'a>>,
}

/// The most that hotwords add to that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GainBounds<'a> {
    pub offsets: [&'a [f32]; OPENINGS],
    /// What the class gains by beginning a match.
    pub openings: [f32; OPENINGS],
    pub best_listed: &'a [f32],
    pub listed_bits: &'a [u32],
    /// The bits of the beams that may list the class.
    pub listers: u32,
    pub rounding: f32,
}

impl GainBounds<'_> {
    #[inline(always)]
    pub fn bit_of_beam(beam: usize) -> u32 {
        1 << (beam % 32)
    }

    #[inline(always)]
    fn load<I: Isa>(&self, isa: I, class_bit: I::Int, at: usize) -> I::Float {
        let beam_bits = isa.load_int(&BITS[at % 32..]);
        let may_list = (isa.splat_int(self.listers as i32) & beam_bits).eq(beam_bits)
            & (isa.load_int(&self.listed_bits[at..]) & class_bit).eq(class_bit);
        let mut gains = may_list.select(isa.load(&self.best_listed[at..]), isa.splat(NEVER));
        for way in 0..OPENINGS {
            gains = (isa.load(&self.offsets[way][at..]) + isa.splat(self.openings[way])).max(gains);
        }
        gains + isa.splat(self.rounding)
    }
}

impl Bounds<'_> {
    /// For the beams from `at` on; −∞ where the class is pruned.
    #[inline(always)]
    pub fn load<I: Isa>(&self, isa: I, class: u32, at: usize) -> I::Float {
        let bit = isa.splat_int(Outlook::bit(class) as i32);
        let favours = (isa.load_int(&self.favoured[at..]) & bit).eq(bit);
        let mut bounds = favours.select(isa.load(&self.raised[at..]), isa.load(&self.plain[at..]));
        if let Some(gains) = &self.gains {
            bounds = bounds + gains.load(isa, bit, at);
        }
        let is_kept = isa.splat(self.shortfall).le(favours.keep(isa.load(&self.reprieves[at..])));
        is_kept.select(bounds, isa.splat(NEVER))
    }
}
