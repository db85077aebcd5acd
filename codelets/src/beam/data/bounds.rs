//! What a scorer allows the extensions of the beams to gain.

use super::lanes::NEVER;
use super::scorer::Outlook;
use crate::simd::prelude::*;

/// The most that the scorer can make of each beam's extension by one class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds<'a> {
    pub plain: &'a [f32],
    pub raised: &'a [f32],
    pub favoured: &'a [u32],
    pub reprieves: &'a [f32],
    pub shortfall: f32,
}

impl Bounds<'_> {
    /// For the beams from `at` on; −∞ where the class is pruned.
    #[inline(always)]
    pub fn load<I: Isa>(&self, isa: I, class: u32, at: usize) -> I::Float {
        let bit = isa.splat_int(Outlook::bit(class) as i32);
        let favours = (isa.load_int(&self.favoured[at..]) & bit).eq(bit);
        let bounds = favours.select(isa.load(&self.raised[at..]), isa.load(&self.plain[at..]));
        let is_kept = isa.splat(self.shortfall).le(favours.keep(isa.load(&self.reprieves[at..])));
        is_kept.select(bounds, isa.splat(NEVER))
    }
}
