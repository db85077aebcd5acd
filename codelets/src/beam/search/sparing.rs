//! Chooses the few pruned tokens that a frame tries all the same, for the sake of a hotword.
//!
//! A prefix's *settled* score is its score without its advance. A pruned token is worth trying if,
//! with its gain, it scores at least as much as a token at the pruning cut would on the prefix with
//! the best settled score. What it scores beyond that is its *surplus*.

use super::boosting::Boosting;
use super::steering::Steering;
use crate::beam::data::boosts::{Boosts, OPENINGS};
use crate::beam::data::frame::Frame;
use crate::beam::data::lanes::{NEVER, for_vectors};
use crate::simd::prelude::*;

/// The most extensions by pruned tokens that enter in one frame.
const MOST_SPARED: usize = 2;

/// An extension by a pruned token.
#[derive(Clone, Copy, Default)]
pub(super) struct Offer {
    pub beam: u32,
    pub class: u32,
    /// What the token gains over one that ends the match.
    pub earned: f32,
    surplus: f32,
}

/// The offers with the largest surplus, best first. The earlier wins a tie.
#[derive(Clone, Copy, Default)]
pub(super) struct Spared {
    offers: [Offer; MOST_SPARED],
    count: usize,
}

impl Spared {
    pub fn as_slice(&self) -> &[Offer] {
        &self.offers[..self.count]
    }

    /// The surplus that an offer must exceed.
    #[inline(always)]
    fn bar(&self) -> f32 {
        const BELOW_ZERO: f32 = -f32::MIN_POSITIVE;
        if self.count == MOST_SPARED { self.offers[MOST_SPARED - 1].surplus } else { BELOW_ZERO }
    }

    /// Takes an offer that exceeds the bar. One extension may be offered in several ways.
    #[inline(never)]
    fn add(&mut self, offer: Offer) {
        let is_same = |known: &Offer| (known.beam, known.class) == (offer.beam, offer.class);
        let mut place = match self.as_slice().iter().position(is_same) {
            Some(place) if self.offers[place].surplus >= offer.surplus => return,
            Some(place) => place,
            None => {
                self.count = MOST_SPARED.min(self.count + 1);
                self.count - 1
            }
        };
        while place > 0 && self.offers[place - 1].surplus < offer.surplus {
            self.offers[place] = self.offers[place - 1];
            place -= 1;
        }
        self.offers[place] = offer;
    }
}

/// What a frame's offers are made from.
pub(super) struct Sparing<'a> {
    pub boosts: &'a Boosts<'a>,
    pub boosting: &'a Boosting<'a>,
    pub steering: &'a Steering<'a>,
    pub frame: &'a Frame<'a>,
    pub totals: &'a [f32],
}

impl Sparing<'_> {
    /// Also gives the best settled score.
    #[inline(always)]
    pub fn choose<I: Isa>(&self, isa: I) -> (Spared, f32) {
        let mut spared = Spared::default();
        let (mut settled, mut openers) = (isa.splat(NEVER), [isa.splat(NEVER); OPENINGS]);
        for_vectors!(at in 0..self.totals.len(), I, {
            let scores = self.scores(isa, at);
            settled = (scores - isa.load(&self.boosting.advances[at..])).max(settled);
            for way in 0..OPENINGS {
                openers[way] = (scores + isa.load(&self.boosting.offsets[way][at..])).max(openers[way]);
            }
        });
        let settled = settled.reduce_max();

        let (cut, mut nearest) = (isa.splat(self.frame.cut), isa.splat(NEVER));
        for inputs in self.frame.row.chunks_exact(I::LANES) {
            let inputs = isa.load(inputs);
            nearest = inputs.lt(cut).select(inputs, isa.splat(NEVER)).max(nearest);
        }
        let least_shortfall = self.frame.cut - nearest.reduce_max();

        self.continue_matches(isa, settled, least_shortfall, &mut spared);
        // Where the model hears nothing, only the likeliest pruned class may begin a match.
        let is_quiet = self.frame.best == self.frame.blank;
        let most_shortfall = if is_quiet { least_shortfall } else { f32::INFINITY };
        for way in 0..OPENINGS {
            let opener = openers[way].reduce_max();
            let lead = opener - settled;
            if (lead + self.boosts.best_openings[way]) - least_shortfall > spared.bar() {
                self.begin_matches(isa, way, opener, lead, most_shortfall, &mut spared);
            }
        }
        (spared, settled)
    }

    #[inline(always)]
    fn scores<I: Isa>(&self, isa: I, at: usize) -> I::Float {
        isa.load(&self.totals[at..]) + isa.load(&self.steering.languages[at..])
    }

    fn score(&self, beam: usize) -> f32 {
        self.totals[beam] + self.steering.languages[beam]
    }

    /// Any beam may go on with a token of its list.
    #[inline(always)]
    fn continue_matches<I: Isa>(
        &self,
        isa: I,
        settled: f32,
        least_shortfall: f32,
        spared: &mut Spared,
    ) {
        for_vectors!(at in 0..self.totals.len(), I, {
            let leads = self.scores(isa, at) - isa.splat(settled);
            let most = (leads + isa.load(&self.boosting.best_listed[at..])) - isa.splat(least_shortfall);
            let mut hopeful = most.gt(isa.splat(spared.bar())).bits();
            while hopeful != 0 {
                let beam = at + hopeful.trailing_zeros() as usize;
                hopeful &= hopeful - 1;
                let lead = self.score(beam) - settled;
                for listed in self.boosts.list(&self.steering.standings[beam].state) {
                    if (lead + listed.gain) - least_shortfall <= spared.bar() {
                        break;
                    }
                    let surplus = (lead + listed.gain) - self.frame.shortfall(listed.token);
                    if surplus > spared.bar() {
                        self.offer(beam, listed.token, listed.gain, surplus, spared);
                    }
                }
            }
        });
    }

    /// Only the beam that is best placed for it, which scores `opener`, may begin a match.
    #[inline(always)]
    fn begin_matches<I: Isa>(
        &self,
        isa: I,
        way: usize,
        opener: f32,
        lead: f32,
        most_shortfall: f32,
        spared: &mut Spared,
    ) {
        let (row, offsets) = (self.frame.row, &*self.boosting.offsets[way]);
        let gains = &self.boosts.openings[way][..row.len()];
        let mut beam = None;
        for_vectors!(at in 0..row.len(), I, {
            let shortfalls = isa.splat(self.frame.cut) - isa.load(&row[at..]);
            let surpluses = (isa.splat(lead) + isa.load(&gains[at..])) - shortfalls;
            let may_begin = shortfalls.gt(isa.zero()) & shortfalls.le(isa.splat(most_shortfall));
            let mut hopeful = (surpluses.gt(isa.splat(spared.bar())) & may_begin).bits();
            while hopeful != 0 {
                let class = at + hopeful.trailing_zeros() as usize;
                hopeful &= hopeful - 1;
                let surplus = (lead + gains[class]) - self.frame.shortfall(class as u32);
                if surplus > spared.bar() {
                    let beam = *beam.get_or_insert_with(|| self.first_that_scores(offsets, opener));
                    self.offer(beam, class as u32, offsets[beam] + gains[class], surplus, spared);
                }
            }
        });
    }

    fn first_that_scores(&self, offsets: &[f32], score: f32) -> usize {
        (0..self.totals.len()).find(|&beam| self.score(beam) + offsets[beam] == score).unwrap_or(0)
    }

    /// Leaves out a class that is tried anyway.
    #[inline(always)]
    fn offer(&self, beam: usize, class: u32, gain: f32, surplus: f32, spared: &mut Spared) {
        let is_pruned = self.frame.shortfall(class) > self.steering.reprieve(beam, class);
        if is_pruned && class != self.frame.blank {
            let earned = gain + self.boosting.advances[beam];
            spared.add(Offer { beam: beam as u32, class, earned, surplus });
        }
    }
}
