//! The part of a search that consults a scorer.

use core::hint::select_unpredictable;
use core::ops::Range;

use crate::beam::data::bounds::{Bounds, GainBounds};
use crate::beam::data::candidates::Candidates;
use crate::beam::data::frame::Frame;
use crate::beam::data::lanes::{NEVER, for_vectors};
use crate::beam::data::masses::Masses;
use crate::beam::data::memory::{Carver, plain_words};
use crate::beam::data::prefixes::room_for;
use crate::beam::data::scorer::{Extension, Outlook, Scorer, State};
use crate::beam::data::settings::Settings;
use crate::simd::prelude::*;

/// What the scorer has said about one beam.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Standing {
    pub state: State,
    outlook: Outlook,
    /// The sum of its scores, less the search's offset.
    pub language: f32,
    /// The reprieve that its last token had.
    last_reprieve: f32,
}

plain_words!(Standing: 14);

/// Bounds over all the beams of a frame.
#[derive(Clone, Copy)]
pub(super) struct Ceilings {
    /// The most that any extension can score, before its class is added.
    pub any: f32,
    /// Likewise for a class that no beam favours.
    pub unfavoured: f32,
    pub favoured: u32,
    pub reprieve: f32,
    /// The largest for repeating a last token.
    pub last_reprieve: f32,
}

impl Ceilings {
    /// The bounds without a scorer.
    #[inline(always)]
    pub fn plain(best: f32) -> Self {
        Self { any: best, unfavoured: best, favoured: 0, reprieve: 0.0, last_reprieve: 0.0 }
    }
}

/// The scorer's view of the beams and of the candidates.
pub(super) struct Steering<'a> {
    pub standings: &'a mut [Standing],
    next_standings: &'a mut [Standing],
    // The standings again, as arrays for the vector loops. The bounds include `languages`.
    pub languages: &'a mut [f32],
    pub last_reprieves: &'a mut [f32],
    plain_bounds: &'a mut [f32],
    favoured_bounds: &'a mut [f32],
    favoured: &'a mut [u32],
    reprieves: &'a mut [f32],
    /// The acoustic score of each winner.
    pub acoustics: &'a mut [f32],
    /// For each scored candidate, its place among `answers`.
    pub notes: &'a mut [u32],
    answers: &'a mut [Extension],
    answered: usize,
}

/// The beams as they were before the frame.
#[derive(Clone, Copy)]
pub(super) struct Before<'a> {
    pub frame: &'a Frame<'a>,
    pub beams: Masses<&'a [f32]>,
    pub lasts: &'a [u32],
}

impl Before<'_> {
    /// The mass of `beam` that `class` can extend.
    #[inline(always)]
    fn mass(&self, beam: usize, class: u32) -> f32 {
        let doubles = self.lasts[beam] == class;
        *select_unpredictable(doubles, &self.beams.blanks[beam], &self.beams.totals[beam])
    }
}

impl<'a> Steering<'a> {
    pub fn carve(memory: &mut Carver<'a>, settings: &Settings, is_flipped: bool) -> Self {
        let (width, room) = (settings.width, room_for(settings.width));
        let (first, second) = (memory.take(width), memory.take(width));
        let (standings, next_standings) =
            if is_flipped { (second, first) } else { (first, second) };
        Self {
            standings,
            next_standings,
            languages: memory.take(room),
            last_reprieves: memory.take(room),
            plain_bounds: memory.take(room),
            favoured_bounds: memory.take(room),
            favoured: memory.take(room),
            reprieves: memory.take(room),
            acoustics: memory.take(room),
            notes: memory.take(settings.candidates()),
            answers: memory.take(2 * settings.candidates()),
            answered: 0,
        }
    }

    pub fn start(&mut self, scorer: &dyn Scorer) {
        let (state, outlook) = scorer.start();
        self.standings[0] = Standing { state, outlook, language: 0.0, last_reprieve: 0.0 };
        self.spread(1, 0.0);
    }

    /// The padding's totals are −∞, which hides whatever the other arrays hold there.
    #[inline(always)]
    pub fn ceilings<I: Isa>(&self, isa: I, totals: &[f32]) -> Ceilings {
        let (mut plain, mut any, mut reprieve) = (isa.splat(NEVER), isa.splat(NEVER), isa.zero());
        let (mut favoured, mut last_reprieve) = (isa.splat_int(0), isa.zero());
        for_vectors!(at in 0..totals.len(), I, {
            let total = isa.load(&totals[at..]);
            let is_live = total.gt(isa.splat(NEVER));
            plain = (total + isa.load(&self.plain_bounds[at..])).max(plain);
            any = (total + isa.load(&self.favoured_bounds[at..])).max(any);
            reprieve = is_live.keep(isa.load(&self.reprieves[at..])).max(reprieve);
            last_reprieve = is_live.keep(isa.load(&self.last_reprieves[at..])).max(last_reprieve);
            favoured = favoured | is_live.keep(isa.load_int(&self.favoured[at..]).cast_float()).to_bits();
        });
        let mut union = 0;
        for lane in &isa.to_array(favoured.cast_float())[..I::LANES] {
            union |= lane.to_bits();
        }
        Ceilings {
            any: any.max(plain).reduce_max(),
            unfavoured: plain.reduce_max(),
            favoured: union,
            reprieve: reprieve.reduce_max(),
            last_reprieve: last_reprieve.reduce_max(),
        }
    }

    /// The bounds for a class that lies `shortfall` below the pruning cut.
    #[inline(always)]
    pub fn bounds<'b>(
        &'b self,
        shortfall: f32,
        gains: Option<GainBounds<'b>>,
        len: usize,
    ) -> Bounds<'b> {
        Bounds {
            plain: &self.plain_bounds[..len],
            raised: &self.favoured_bounds[..len],
            favoured: &self.favoured[..len],
            reprieves: &self.reprieves[..len],
            shortfall,
            gains,
        }
    }

    /// The bounds for any class, of the beams from `at` on.
    #[inline(always)]
    pub fn most<I: Isa>(&self, isa: I, at: usize) -> I::Float {
        isa.load(&self.plain_bounds[at..]).max(isa.load(&self.favoured_bounds[at..]))
    }

    #[inline(always)]
    pub fn most_of(&self, beam: usize) -> f32 {
        self.plain_bounds[beam].max(self.favoured_bounds[beam])
    }

    /// How far the outlook of `beam` eases pruning for `class`.
    #[inline(always)]
    pub fn reprieve(&self, beam: usize, class: u32) -> f32 {
        if self.favoured[beam] & Outlook::bit(class) != 0 { self.reprieves[beam] } else { 0.0 }
    }

    pub fn set_last_reprieve(&mut self, beam: usize, reprieve: f32) {
        (self.standings[beam].last_reprieve, self.last_reprieves[beam]) = (reprieve, reprieve);
    }

    /// The beam with the best of `keys` among those that could end here. The first wins a tie.
    #[inline(never)]
    pub fn best_ending(&self, scorer: &dyn Scorer, keys: &[f32]) -> Option<u32> {
        let (mut best, mut best_key) = (None, NEVER);
        for (beam, (&key, standing)) in keys.iter().zip(&*self.standings).enumerate() {
            if key > best_key && scorer.may_end(&standing.state) == Some(true) {
                (best, best_key) = (Some(beam as u32), key);
            }
        }
        best
    }

    /// Replaces the bounds of the `pending` candidates by true scores, or by −∞ if forbidden.
    #[inline(never)]
    pub fn score(
        &mut self,
        scorer: &dyn Scorer,
        before: Before<'_>,
        candidates: &mut Candidates<'_>,
        pending: Range<usize>,
    ) {
        if self.answered + pending.len() > self.answers.len() {
            self.forget_losers(&candidates.classes[..pending.start], before.frame.blank);
        }
        let first = self.answered;
        self.answered += pending.len();
        let batch = &mut self.answers[first..self.answered];
        let asked =
            candidates.beams[pending.clone()].iter().zip(&candidates.classes[pending.clone()]);
        for (question, (&beam, &class)) in batch.iter_mut().zip(asked) {
            (question.state, question.token) = (self.standings[beam as usize].state, class);
        }
        scorer.extend(batch);

        let len = batch.len();
        let (keys, notes) =
            (&mut candidates.keys[pending.start..][..len], &mut self.notes[pending.start..][..len]);
        let (beams, classes) = (
            &candidates.beams[pending.start..][..len],
            &candidates.classes[pending.start..][..len],
        );
        let (frame, languages) = (*before.frame, &*self.languages);
        for place in 0..len {
            let (beam, class) = (beams[place] as usize, classes[place]);
            let language = languages[beam] + batch[place].score;
            let key = (before.mass(beam, class) + language) + frame.score(class);
            keys[place] = if key < f32::INFINITY { key } else { NEVER };
            notes[place] = (first + place) as u32;
        }
    }

    fn forget_losers(&mut self, classes: &[u32], blank: u32) {
        self.answered = 0;
        for (note, _) in self.notes.iter_mut().zip(classes).filter(|(_, class)| **class != blank) {
            self.answers[self.answered] = self.answers[*note as usize];
            *note = self.answered as u32;
            self.answered += 1;
        }
    }

    /// Makes the winners the beams, and sets `acoustics`. Gives what it took off every language
    /// score to keep them small.
    #[inline(never)]
    pub fn update(
        &mut self,
        before: Before<'_>,
        copies: &[f32],
        beams: &[u32],
        classes: &[u32],
    ) -> f32 {
        let count = beams.len();
        let first_extension = classes.partition_point(|&class| class == before.frame.blank);
        let (next, acoustics) = (&mut self.next_standings[..count], &mut self.acoustics[..count]);
        for place in 0..first_extension {
            let beam = beams[place] as usize;
            (next[place], acoustics[place]) = (self.standings[beam], copies[beam]);
        }
        for place in first_extension..count {
            let (beam, class) = (beams[place] as usize, classes[place]);
            let (parent, answer) =
                (&self.standings[beam], &self.answers[self.notes[place] as usize]);
            let is_favoured = parent.outlook.favoured & Outlook::bit(class) != 0;
            let reprieve = select_unpredictable(is_favoured, self.reprieves[beam].to_bits(), 0);
            next[place] = Standing {
                state: answer.state,
                outlook: answer.outlook,
                language: parent.language + answer.score,
                last_reprieve: f32::from_bits(reprieve),
            };
            acoustics[place] = before.mass(beam, class) + before.frame.score(class);
        }
        core::mem::swap(&mut self.standings, &mut self.next_standings);
        self.answered = 0;
        let offset = language_offset(&self.standings[..count]);
        self.spread(count, offset);
        offset
    }

    #[inline(always)]
    fn spread(&mut self, count: usize, offset: f32) {
        let (languages, last_reprieves) =
            (&mut self.languages[..count], &mut self.last_reprieves[..count]);
        let (plain, raised) = (&mut self.plain_bounds[..count], &mut self.favoured_bounds[..count]);
        let (favoured, reprieves) = (&mut self.favoured[..count], &mut self.reprieves[..count]);
        for (beam, standing) in self.standings[..count].iter_mut().enumerate() {
            standing.language -= offset;
            let Standing { outlook, language, last_reprieve, .. } = *standing;
            (languages[beam], last_reprieves[beam]) = (language, last_reprieve);
            (plain[beam], raised[beam]) =
                (language + outlook.bonus, language + outlook.favoured_bonus);
            favoured[beam] = outlook.favoured;
            reprieves[beam] = if outlook.reprieve > 0.0 { outlook.reprieve } else { 0.0 };
        }
    }
}

/// The language score of a beam that is not far out: taking a huge penalty off the others would
/// round their scores away.
#[inline(always)]
fn language_offset(standings: &[Standing]) -> f32 {
    const NEAR: f32 = 64.0;
    let languages = || standings.iter().map(|standing| standing.language);
    let nearest = || languages().min_by(|a, b| a.abs().total_cmp(&b.abs()));
    languages().find(|language| language.abs() <= NEAR).or_else(nearest).unwrap_or(0.0)
}
