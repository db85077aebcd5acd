//! What a search keeps about hotwords: the bounds on their gains, and the prefixes on trial.

use super::sparing::Spared;
use super::steering::{Before, Steering};
use crate::beam::data::boosts::{Boosts, OPENINGS};
use crate::beam::data::bounds::GainBounds;
use crate::beam::data::frame::Frame;
use crate::beam::data::lanes::{GRAIN, NEVER, for_vectors};
use crate::beam::data::masses::Masses;
use crate::beam::data::memory::Carver;
use crate::beam::data::prefixes::{Prefixes, room_for};
use crate::beam::data::selection::rank;
use crate::beam::data::settings::Settings;
use crate::simd::prelude::*;

/// The most prefixes that owe their place to a pruned token, and go on to another frame.
const MOST_ON_TRIAL: usize = 4;

/// The [`Boosts`] of the beams, as arrays for the vector loops.
pub(super) struct Boosting<'a> {
    pub offsets: [&'a mut [f32]; OPENINGS],
    pub advances: &'a mut [f32],
    pub best_listed: &'a mut [f32],
    listed_bits: &'a mut [u32],
    /// 1 for a beam that holds a token which pruning would have dropped, and otherwise 0.
    on_trial: &'a mut [u32],
    next_on_trial: &'a mut [u32],
    /// How far pruning is eased for each beam's last token, in a frame without a blank.
    pub repeat_reprieves: &'a mut [f32],
    /// After a survey, the most that any beam scores with each class, before the class's own score.
    pub reaches: &'a mut [f32],
    /// After a survey, the bits of the beams that list each class and stand a chance with it.
    listers: &'a mut [u32],
    pub is_surveyed: bool,
    pub lacks_blank: bool,
    pub ceilings: GainCeilings,
    pub spared: Spared,
}

/// The most that any beam scores with a next token, before the token's own score.
#[derive(Clone, Copy, Default)]
pub(super) struct GainCeilings {
    /// Also before the token's gain as an opening.
    openings: [f32; OPENINGS],
    pub any: f32,
    /// Covers the different order in which bounds and scores are summed.
    rounding: f32,
}

impl<'a> Boosting<'a> {
    pub fn carve(memory: &mut Carver<'a>, settings: &Settings) -> Self {
        let (room, classes) = (room_for(settings.width), settings.classes.next_multiple_of(GRAIN));
        Self {
            offsets: [memory.take(room), memory.take(room), memory.take(room)],
            advances: memory.take(room),
            best_listed: memory.take(room),
            listed_bits: memory.take(room),
            on_trial: memory.take(room),
            next_on_trial: memory.take(room),
            repeat_reprieves: memory.take(room),
            reaches: memory.take(classes),
            listers: memory.take(classes),
            is_surveyed: false,
            lacks_blank: false,
            ceilings: GainCeilings::default(),
            spared: Spared::default(),
        }
    }

    #[inline(always)]
    pub fn spread(&mut self, boosts: &Boosts<'_>, steering: &Steering<'_>, count: usize) {
        let [first, second, third] = &mut self.offsets;
        let (first, second, third) =
            (&mut first[..count], &mut second[..count], &mut third[..count]);
        let (advances, best_listed) = (&mut self.advances[..count], &mut self.best_listed[..count]);
        let listed_bits = &mut self.listed_bits[..count];
        for (beam, standing) in steering.standings[..count].iter().enumerate() {
            let boost = boosts.of(&standing.state);
            [first[beam], second[beam], third[beam]] = boost.offsets;
            (advances[beam], best_listed[beam]) = (boost.advance, boost.best_listed);
            listed_bits[beam] = boost.listed_bits;
        }
    }

    /// Follows [`Steering::update`]. A prefix goes on trial with a spared token, new or repeated.
    #[inline(never)]
    pub fn update(
        &mut self,
        boosts: &Boosts<'_>,
        steering: &mut Steering<'_>,
        before: Before<'_>,
        beams: &[u32],
        classes: &[u32],
    ) {
        let (count, frame) = (beams.len(), before.frame);
        self.spread(boosts, steering, count);
        let on_trial = &mut self.next_on_trial[..count];
        for (on_trial, &beam) in on_trial.iter_mut().zip(beams) {
            *on_trial = self.on_trial[beam as usize];
        }
        if self.lacks_blank {
            for place in (0..count).take_while(|&place| classes[place] == frame.blank) {
                let shortfall = frame.shortfall(before.lasts[beams[place] as usize]);
                on_trial[place] |= u32::from(shortfall > steering.last_reprieves[place]);
            }
        }
        // They were the last to enter, so those that won are the last winners.
        let spared = self.spared.as_slice();
        for place in count.saturating_sub(spared.len())..count {
            let winner = (beams[place], classes[place]);
            if let Some(offer) = spared.iter().find(|offer| (offer.beam, offer.class) == winner) {
                on_trial[place] = 1;
                steering.set_last_reprieve(place, offer.earned);
            }
        }
        self.on_trial[..count].copy_from_slice(on_trial);
    }

    /// Ends the trial of each prefix that this frame would make anyway: its last token is kept, and
    /// its parent is a beam that is not on trial. Says whether any prefix was on trial.
    #[inline(always)]
    pub fn acquit<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, prefixes: &Prefixes<'_>) -> bool {
        let (count, mut acquitted, mut has_any) = (prefixes.count(), 0, false);
        for_vectors!(at in 0..count.next_multiple_of(I::LANES), I, {
            let is_on_trial = isa.load_int(&self.on_trial[at..]).gt(isa.splat_int(0));
            let has_parent = isa.load_int(&prefixes.parents[at..]).gt(isa.splat_int(-1));
            let mut children = (is_on_trial & has_parent).bits();
            has_any |= is_on_trial.any();
            while children != 0 {
                let beam = at + children.trailing_zeros() as usize;
                children &= children - 1;
                let is_made = (frame.shortfall(prefixes.lasts[beam]) <= 0.0)
                    & (self.on_trial[prefixes.parents[beam] as usize] == 0);
                self.next_on_trial[acquitted] = beam as u32;
                acquitted += usize::from(is_made);
            }
        });
        for &beam in &self.next_on_trial[..acquitted] {
            self.on_trial[beam as usize] = 0;
        }
        has_any
    }

    /// Ends the trial of a prefix that has the best `settled` score. Gives the score that divides
    /// the best of the others on trial from the rest.
    #[inline(always)]
    pub fn rank_trials<I: Isa>(
        &mut self,
        isa: I,
        languages: &[f32],
        totals: &[f32],
        settled: f32,
        keys: &mut [f32],
    ) -> f32 {
        for_vectors!(at in 0..totals.len(), I, {
            let scores = isa.load(&totals[at..]) + isa.load(&languages[at..]);
            let trails = (scores - isa.load(&self.advances[at..])).lt(isa.splat(settled));
            let on_trial = trails.keep(isa.load_int(&self.on_trial[at..]).cast_float()).to_bits();
            isa.store_int(&mut self.on_trial[at..], on_trial);
            isa.store(&mut keys[at..], on_trial.gt(isa.splat_int(0)).select(scores, isa.splat(NEVER)));
        });
        rank(isa, &keys[..totals.len()], MOST_ON_TRIAL, f32::INFINITY).threshold
    }

    /// Ends the prefixes on trial that score less than `floor`.
    #[inline(always)]
    pub fn judge<I: Isa>(
        &self,
        isa: I,
        languages: &[f32],
        beams: Masses<&mut [f32]>,
        len: usize,
        floor: f32,
    ) {
        let Masses { totals, blanks, symbols, .. } = beams;
        for_vectors!(at in 0..len, I, {
            let is_behind = (isa.load(&totals[at..]) + isa.load(&languages[at..])).lt(isa.splat(floor));
            let fails = is_behind & isa.load_int(&self.on_trial[at..]).gt(isa.splat_int(0));
            for masses in [&mut *totals, &mut *blanks, &mut *symbols] {
                let left = fails.select(isa.splat(NEVER), isa.load(&masses[at..]));
                isa.store(&mut masses[at..], left);
            }
        });
    }

    /// Readies a frame that is not silent. Without a blank, a token may repeat on its advance.
    #[inline(always)]
    pub fn prepare<I: Isa>(
        &mut self,
        isa: I,
        boosts: &Boosts<'_>,
        steering: &Steering<'_>,
        frame: &Frame<'_>,
        totals: &[f32],
    ) {
        (self.is_surveyed, self.lacks_blank) = (false, frame.shortfall(frame.blank) > 0.0);
        let (mut openings, mut listed) = ([isa.splat(NEVER); OPENINGS], isa.splat(NEVER));
        let mut largest = isa.zero();
        for_vectors!(at in 0..totals.len(), I, {
            let total = isa.load(&totals[at..]);
            let rest = total + steering.most(isa, at);
            for way in 0..OPENINGS {
                openings[way] = (rest + isa.load(&self.offsets[way][at..])).max(openings[way]);
            }
            listed = (rest + isa.load(&self.best_listed[at..])).max(listed);
            let language = isa.load(&steering.languages[at..]).abs();
            largest = total.gt(isa.splat(NEVER)).keep(language).max(largest);
            let reprieves = isa.load(&steering.last_reprieves[at..]).max(isa.load(&self.advances[at..]));
            isa.store(&mut self.repeat_reprieves[at..], reprieves);
        });
        let rounding = boosts.rounding + 8.0 * f32::EPSILON * largest.reduce_max();
        self.ceilings.rounding = rounding;
        self.ceilings.any = listed.reduce_max() + rounding;
        for way in 0..OPENINGS {
            let ceiling = openings[way].reduce_max() + rounding;
            self.ceilings.openings[way] = ceiling;
            self.ceilings.any = self.ceilings.any.max(ceiling + boosts.best_openings[way]);
        }
    }

    /// Gives each class a ceiling of its own, from the openings and from the lists of the beams.
    #[inline(always)]
    pub fn survey<I: Isa>(
        &mut self,
        isa: I,
        boosts: &Boosts<'_>,
        steering: &Steering<'_>,
        frame: &Frame<'_>,
        totals: &[f32],
        threshold: f32,
    ) {
        let len = frame.row.len();
        let (reaches, listers) = (&mut self.reaches[..len], &mut self.listers[..len]);
        let (mut classes, mut runner_up) = (isa.lane_numbers(), isa.splat(NEVER));
        for_vectors!(at in 0..len, I, {
            let mut reach = isa.splat(NEVER);
            for way in 0..OPENINGS {
                let gains = isa.load(&boosts.openings[way][at..]);
                reach = (isa.splat(self.ceilings.openings[way]) + gains).max(reach);
            }
            isa.store(&mut reaches[at..], reach);
            isa.store_int(&mut listers[at..], isa.splat_int(0));
            let is_best = classes.eq(isa.splat_int(frame.best as i32));
            runner_up = is_best.select(runner_up, isa.load(&frame.row[at..]).max(runner_up));
            classes = classes + isa.splat_int(I::LANES as i32);
        });
        let runner_up = frame.scores(isa, runner_up).reduce_max();

        for (beam, total) in totals.iter().enumerate() {
            let rest = (total + steering.most_of(beam)) + self.ceilings.rounding;
            if (rest + self.best_listed[beam]) + runner_up <= threshold {
                continue;
            }
            for listed in boosts.list(&steering.standings[beam].state) {
                let (class, reach) = (listed.token as usize, rest + listed.gain);
                if reach + runner_up <= threshold {
                    break;
                }
                if reach + frame.score(listed.token) > threshold {
                    reaches[class] = reaches[class].max(reach);
                    listers[class] |= GainBounds::bit_of_beam(beam);
                }
            }
        }
        self.is_surveyed = true;
    }

    #[inline(always)]
    pub fn bounds(&self, boosts: &Boosts<'_>, class: u32, len: usize) -> GainBounds<'_> {
        let ([first, second, third], at) = (&self.offsets, class as usize);
        GainBounds {
            offsets: [&first[..len], &second[..len], &third[..len]],
            openings: [boosts.openings[0][at], boosts.openings[1][at], boosts.openings[2][at]],
            best_listed: &self.best_listed[..len],
            listed_bits: &self.listed_bits[..len],
            listers: if self.is_surveyed { self.listers[at] } else { u32::MAX },
            rounding: self.ceilings.rounding,
        }
    }
}
