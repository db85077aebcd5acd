//! One frame of a search: the vertices, fused.

use super::boosting::Boosting;
use super::sparing::{Spared, Sparing};
use super::steering::{Before, Ceilings, Steering};
use crate::Input;
use crate::beam::data::boosts::Boosts;
use crate::beam::data::candidates::Candidates;
use crate::beam::data::frame::Frame;
use crate::beam::data::history::Extent;
use crate::beam::data::lanes::{GRAIN, NEVER, WORD, for_vectors, largest};
use crate::beam::data::masses::Masses;
use crate::beam::data::memory::Carver;
use crate::beam::data::prefixes::{Position, Prefixes, room_for};
use crate::beam::data::scorer::{Outlook, Scorer};
use crate::beam::data::selection::{floor_below, rank};
use crate::beam::data::settings::Settings;
use crate::beam::vertices::generate_copy::GenerateCopy;
use crate::beam::vertices::generate_extend::GenerateExtend;
use crate::beam::vertices::merge::Merge;
use crate::beam::vertices::reduce::{Reduce, keep_above};
use crate::beam::vertices::select_copy::SelectCopy;
use crate::beam::vertices::select_extend::SelectExtend;
use crate::beam::vertices::update::{Update, Winners};
use crate::simd::prelude::*;

/// With hotwords, a frame surveys the classes once it has tried so many.
const CLASSES_BEFORE_SURVEY: usize = 12;

/// What the scores of the beams are relative to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Offsets {
    pub acoustic: f64,
    pub language: f64,
}

impl Offsets {
    /// The true acoustic and language scores of a beam.
    pub fn added_to(self, [acoustic, language]: [f32; 2], input: Input) -> [f64; 2] {
        let most = if input == Input::Logits { 0.0 } else { f64::INFINITY };
        [(self.acoustic + f64::from(acoustic)).min(most), self.language + f64::from(language)]
    }
}

/// The arrays of a search, but for the frame's.
pub(super) struct Step<'a> {
    pub settings: Settings,
    pub offsets: Offsets,
    pub beams: Masses<&'a mut [f32]>,
    pub copies: Masses<&'a mut [f32]>,
    pub timings: &'a mut [u32],
    repeats: &'a mut [f32],
    inflows: &'a mut [f32],
    /// The extensions by the class at hand.
    pub keys: &'a mut [f32],
    pub candidates: Candidates<'a>,
    pub scorer: Option<&'a dyn Scorer>,
    pub steering: Option<Steering<'a>>,
    pub boosts: Option<Boosts<'a>>,
    boosting: Option<Boosting<'a>>,
    /// The logarithm of the pruning's `min_probability`.
    pub least_log_prob: f32,
    /// Whether a place in the beam is kept for the best prefix that could end.
    pub has_reserve: bool,
    pub prefixes: Prefixes<'a>,
}

/// How far the candidates of a frame have come.
struct Contest {
    /// The beams, padded to whole vectors.
    beams: usize,
    count: usize,
    /// The candidates before this have true scores, not bounds.
    scored: usize,
    /// The count after the last ranking.
    ranked: usize,
    /// An extension must exceed this to stand a chance.
    threshold: f32,
    /// The classes from this on belong to a later stage.
    stage_end: usize,
    /// The beam whose copy wins whatever it scores.
    reserve: Option<u32>,
}

impl<'a> Step<'a> {
    /// Also gives the buffer for a frame.
    pub fn carve(
        memory: &mut Carver<'a>,
        settings: &Settings,
        has_scorer: bool,
        position: Position,
        extent: Extent,
    ) -> (Self, &'a mut [f32]) {
        let room = room_for(settings.width);
        let row = memory.take(settings.classes.next_multiple_of(GRAIN));
        let step = Self {
            settings: *settings,
            offsets: Offsets::default(),
            beams: Masses::carve(memory, room),
            copies: Masses::carve(memory, room),
            timings: memory.take(room),
            repeats: memory.take(room),
            inflows: memory.take(room),
            keys: memory.take(room),
            candidates: Candidates::carve(memory, settings.candidates()),
            scorer: None,
            steering: has_scorer.then(|| Steering::carve(memory, settings, position.is_flipped)),
            boosts: None,
            boosting: has_scorer.then(|| Boosting::carve(memory, settings)),
            least_log_prob: NEVER,
            has_reserve: false,
            prefixes: Prefixes::carve(memory, settings.width, position, extent),
        };
        (step, row)
    }

    pub fn start(&mut self) {
        for array in [&mut self.beams.totals, &mut self.beams.blanks, &mut self.beams.symbols] {
            array.fill(NEVER);
        }
        (self.beams.totals[0], self.beams.blanks[0], self.beams.peaks[0]) =
            (0.0, 0.0, f32::INFINITY);
        self.prefixes.start(self.settings.blank as u32);
        if let (Some(steering), Some(scorer)) = (&mut self.steering, self.scorer) {
            steering.start(scorer);
            if let (Some(boosting), Some(boosts)) = (&mut self.boosting, &self.boosts) {
                boosting.spread(boosts, steering, 1);
            }
        }
    }

    /// Moves the beams over one frame. The history must have room for a record per beam.
    #[inline(always)]
    pub fn advance<I: Isa>(&mut self, isa: I, mut frame: Frame<'_>) {
        let beams = self.prefixes.count().next_multiple_of(I::LANES);
        let totals = &self.beams.totals[..beams];
        let best = largest(isa, totals);
        let ceilings = match &self.steering {
            Some(steering) => steering.ceilings(isa, totals),
            None => Ceilings::plain(best),
        };
        self.offsets.acoustic += f64::from(frame.top);
        // Even a silent frame may pass the reserved place on.
        let is_silent = !self.has_reserve
            && frame.is_silent(isa, ceilings.reprieve.max(ceilings.last_reprieve));
        let is_silent = match self.boosts {
            Some(_) => outline!(isa, !self.prepare_hotwords(isa, &frame, beams, is_silent)),
            None => is_silent,
        };
        if is_silent {
            for_vectors!(at in 0..beams, I, {
                isa.store(&mut self.beams.blanks[at..], isa.load(&self.beams.totals[at..]));
                isa.store(&mut self.beams.symbols[at..], isa.splat(NEVER));
            });
            return;
        }
        frame.shift = -best;
        self.offsets.acoustic += f64::from(best);

        let times_change = self.copy(isa, &frame, beams);
        let mut contest = self.enter_copies(isa, frame.blank, beams);
        let mut lacks_blank = false;
        if let (Some(boosting), Some(_)) = (&self.boosting, &self.boosts) {
            lacks_blank = boosting.lacks_blank;
            outline!(isa, self.enter_with_hotwords(isa, &frame, ceilings.reprieve, &mut contest));
        } else {
            self.enter_extensions(isa, &frame, ceilings, &mut contest);
        }
        self.score(isa, &frame, &mut contest);
        self.rank(isa, &mut contest);

        let last = contest.count.checked_sub(1).map(|last| self.candidates.classes[last]);
        let are_all_copies = contest.count == self.prefixes.count() && last == Some(frame.blank);
        if times_change || lacks_blank || !are_all_copies {
            return self.update(&frame, contest.count);
        }
        for_vectors!(at in 0..beams, I, {
            isa.store(&mut self.beams.totals[at..], isa.load(&self.copies.totals[at..]));
            isa.store(&mut self.beams.blanks[at..], isa.load(&self.copies.blanks[at..]));
            isa.store(&mut self.beams.symbols[at..], isa.load(&self.copies.symbols[at..]));
        });
    }

    /// Chooses the pruned tokens to spare, and says whether the frame has any work. If it has,
    /// it ends the prefixes on trial that are too many, or behind by more than pruning allows a token.
    #[inline(always)]
    fn prepare_hotwords<I: Isa>(
        &mut self,
        isa: I,
        frame: &Frame<'_>,
        len: usize,
        is_silent: bool,
    ) -> bool {
        let (Some(boosts), Some(boosting), Some(steering)) =
            (&self.boosts, &mut self.boosting, &self.steering)
        else {
            return !is_silent;
        };
        let (spared, settled) = if frame.cut > f32::MIN {
            let totals = &self.beams.totals[..len];
            Sparing { boosts, boosting, steering, frame, totals }.choose(isa)
        } else {
            (Spared::default(), NEVER)
        };
        boosting.spared = spared;
        if is_silent && spared.as_slice().is_empty() {
            return false;
        }
        if settled > NEVER && boosting.acquit(isa, frame, &self.prefixes) {
            let (languages, totals) = (&*steering.languages, &self.beams.totals[..len]);
            let crowded_out = boosting.rank_trials(isa, languages, totals, settled, self.keys);
            let floor = crowded_out.max(settled + self.least_log_prob);
            boosting.judge(isa, steering.languages, self.beams.reborrow(), len, floor);
        }
        boosting.prepare(isa, boosts, steering, frame, &self.beams.totals[..len]);
        true
    }

    #[inline(always)]
    fn copy<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, len: usize) -> bool {
        let (beams, lasts) = (self.beams.as_ref(), &self.prefixes.lasts[..len]);
        let reprieves = match &self.boosting {
            Some(boosting) if boosting.lacks_blank => Some(&*boosting.repeat_reprieves),
            _ => self.steering.as_ref().map(|steering| &*steering.last_reprieves),
        };
        let (blanks, repeats) = (&mut *self.copies.blanks, &mut *self.repeats);
        GenerateCopy { frame, totals: beams.totals, lasts, reprieves, blanks, repeats }
            .compute(isa, 0..len);
        Merge {
            beams,
            lasts,
            own_lasts: lasts,
            parents: self.prefixes.parents,
            inflows: self.inflows,
        }
        .compute(isa, 0..len);
        let (copies, timings) = (self.copies.reborrow(), &mut *self.timings);
        SelectCopy { frame, beams, repeats: self.repeats, inflows: self.inflows, copies, timings }
            .compute(isa, 0..len)
    }

    #[inline(always)]
    fn enter_copies<I: Isa>(&mut self, isa: I, blank: u32, beams: usize) -> Contest {
        let count = self.prefixes.count();
        let (mut best, mut worst) = (isa.splat(NEVER), isa.splat(f32::INFINITY));
        for_vectors!(at in 0..beams, I, {
            let mut keys = isa.load(&self.copies.totals[at..]);
            if let Some(steering) = &self.steering {
                keys = (keys + isa.load(&steering.languages[at..])).max(isa.splat(NEVER));
            }
            let numbers = isa.lane_numbers() + isa.splat_int(at as i32);
            isa.store(&mut self.candidates.keys[at..], keys);
            isa.store_int(&mut self.candidates.beams[at..], numbers);
            isa.store_int(&mut self.candidates.classes[at..], isa.splat_int(blank as i32));
            best = keys.max(best);
            worst = numbers.lt(isa.splat_int(count as i32)).select(keys, worst).min(worst);
        });
        let (best, mut worst, mut reserve) = (best.reduce_max(), worst.reduce_min(), None);
        if self.has_reserve {
            (reserve, worst) = self.choose_reserve(best);
        }
        let mut threshold = floor_below(best, self.settings.pruning.margin);
        if count == self.settings.width {
            threshold = threshold.max(worst);
        }
        Contest { beams, count, scored: count, ranked: count, threshold, stage_end: 0, reserve }
    }

    /// Gives the reserve the `best` key of the copies. Also says what their worst key then is.
    #[inline(never)]
    fn choose_reserve(&mut self, best: f32) -> (Option<u32>, f32) {
        let keys = &mut self.candidates.keys[..self.prefixes.count()];
        let steered = self.steering.as_ref().zip(self.scorer);
        let reserve = steered.and_then(|(steering, scorer)| steering.best_ending(scorer, keys));
        if let Some(beam) = reserve {
            keys[beam as usize] = best;
        }
        (reserve, keys.iter().copied().fold(f32::INFINITY, f32::min))
    }

    /// The best class goes first, since it raises the threshold most.
    #[inline(always)]
    fn enter_extensions<I: Isa>(
        &mut self,
        isa: I,
        frame: &Frame<'_>,
        ceilings: Ceilings,
        contest: &mut Contest,
    ) {
        if frame.best != frame.blank {
            self.enter_class(isa, frame, frame.best, contest);
        }
        for (word, inputs) in frame.row.chunks(WORD).enumerate() {
            let mut hopeful = 0u64;
            for_vectors!(at in 0..inputs.len(), I, {
                let inputs = isa.load(&inputs[at..]);
                let bounds = isa.splat(ceilings.any) + frame.scores(isa, inputs);
                let kept = frame.kept(isa, inputs, isa.splat(ceilings.reprieve));
                hopeful |= u64::from((kept & bounds.gt(isa.splat(contest.threshold))).bits()) << at;
            });
            for done in [frame.blank as usize, frame.best as usize] {
                hopeful &= !(u64::from(done / WORD == word) << (done % WORD));
            }
            while hopeful != 0 {
                let class = (word * WORD) as u32 + hopeful.trailing_zeros();
                hopeful &= hopeful - 1;
                if class as usize >= contest.stage_end {
                    self.end_stage(isa, frame, class as usize, contest);
                }
                let is_favoured = ceilings.favoured & Outlook::bit(class) != 0;
                let ceiling = if is_favoured { ceilings.any } else { ceilings.unfavoured };
                if ceiling + frame.score(class) > contest.threshold {
                    self.enter_class(isa, frame, class, contest);
                }
            }
        }
    }

    /// As [`enter_extensions`](Self::enter_extensions), and then the spared tokens. In a large
    /// vocabulary, one ceiling serves all classes until many have passed it.
    #[inline(always)]
    fn enter_with_hotwords<I: Isa>(
        &mut self,
        isa: I,
        frame: &Frame<'_>,
        reprieve: f32,
        contest: &mut Contest,
    ) {
        if frame.best != frame.blank {
            self.enter_class(isa, frame, frame.best, contest);
        }
        let mut tried = 0;
        for (word, inputs) in frame.row.chunks(WORD).enumerate() {
            let Some(boosting) = &self.boosting else { return };
            let (any, mut hopeful) = (boosting.ceilings.any, 0u64);
            for_vectors!(at in 0..inputs.len(), I, {
                let inputs = isa.load(&inputs[at..]);
                let ceilings = match boosting.is_surveyed {
                    true => isa.load(&boosting.reaches[word * WORD + at..]),
                    false => isa.splat(any),
                };
                let bounds = ceilings + frame.scores(isa, inputs);
                let kept = frame.kept(isa, inputs, isa.splat(reprieve));
                hopeful |= u64::from((kept & bounds.gt(isa.splat(contest.threshold))).bits()) << at;
            });
            for done in [frame.blank as usize, frame.best as usize] {
                hopeful &= !(u64::from(done / WORD == word) << (done % WORD));
            }
            while hopeful != 0 {
                let class = (word * WORD) as u32 + hopeful.trailing_zeros();
                hopeful &= hopeful - 1;
                if class as usize >= contest.stage_end {
                    self.end_stage(isa, frame, class as usize, contest);
                }
                tried += 1;
                if tried == CLASSES_BEFORE_SURVEY && frame.classes > WORD {
                    outline!(isa, self.survey(isa, frame, contest));
                }
                let ceiling = match &self.boosting {
                    Some(boosting) if boosting.is_surveyed => boosting.reaches[class as usize],
                    _ => any,
                };
                if ceiling + frame.score(class) > contest.threshold {
                    self.enter_class(isa, frame, class, contest);
                }
            }
        }
        self.enter_spared(isa, frame, contest);
    }

    #[inline(always)]
    fn survey<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, contest: &mut Contest) {
        if contest.count > contest.ranked {
            self.score(isa, frame, contest);
            self.rank(isa, contest);
        }
        if let (Some(boosts), Some(boosting), Some(steering)) =
            (&self.boosts, &mut self.boosting, &self.steering)
        {
            let totals = &self.beams.totals[..self.prefixes.count()];
            boosting.survey(isa, boosts, steering, frame, totals, contest.threshold);
        }
    }

    /// An extension that is a beam already has had its share from [`Merge`].
    #[inline(always)]
    fn enter_spared<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, contest: &mut Contest) {
        let Some(spared) = self.boosting.as_ref().map(|boosting| boosting.spared) else { return };
        if contest.count > self.settings.width + self.settings.surplus {
            self.score(isa, frame, contest);
            self.rank(isa, contest);
        }
        for offer in spared.as_slice() {
            let mut is_beam = false;
            for_vectors!(at in 0..contest.beams, I, {
                let ends_alike = isa.load_int(&self.prefixes.lasts[at..]).eq(isa.splat_int(offer.class as i32));
                let is_child = isa.load_int(&self.prefixes.parents[at..]).eq(isa.splat_int(offer.beam as i32));
                is_beam |= (ends_alike & is_child).any();
            });
            let Candidates { beams, classes, .. } = &mut self.candidates;
            (beams[contest.count], classes[contest.count]) = (offer.beam, offer.class);
            contest.count += usize::from(!is_beam);
        }
    }

    /// Ranks, if that can raise the threshold for the stage of `class`.
    #[inline(always)]
    fn end_stage<I: Isa>(
        &mut self,
        isa: I,
        frame: &Frame<'_>,
        class: usize,
        contest: &mut Contest,
    ) {
        let Settings { width, class_group, pruning, .. } = self.settings;
        let is_first = contest.stage_end == 0;
        contest.stage_end = if class < class_group {
            class_group
        } else {
            (class - class % class_group) + class_group
        };
        let by_width = !is_first && contest.count > width;
        if contest.count > contest.ranked && (by_width || pruning.margin < f32::INFINITY) {
            self.score(isa, frame, contest);
            self.rank(isa, contest);
        }
    }

    #[inline(always)]
    fn enter_class<I: Isa>(
        &mut self,
        isa: I,
        frame: &Frame<'_>,
        class: u32,
        contest: &mut Contest,
    ) {
        outline!(isa, self.extend(isa, frame, class, contest));
    }

    #[inline(always)]
    fn extend<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, class: u32, contest: &mut Contest) {
        let (len, limit) = (contest.beams, self.settings.width + self.settings.surplus);
        let gains = match (&self.boosts, &self.boosting) {
            (Some(boosts), Some(boosting)) => Some(boosting.bounds(boosts, class, len)),
            _ => None,
        };
        let shortfall = frame.shortfall(class);
        let bounds = self.steering.as_ref().map(|steering| steering.bounds(shortfall, gains, len));
        let (beams, lasts, keys) = (self.beams.as_ref(), &*self.prefixes.lasts, &mut *self.keys);
        let most = GenerateExtend { class, score: frame.score(class), beams, lasts, bounds, keys }
            .compute(isa, 0..len);
        if !most.gt(isa.splat(contest.threshold)).any() {
            return;
        }
        self.select(class, contest).mask_merged(isa, len);

        let mut start = 0;
        while start < len {
            if contest.count > limit {
                self.score(isa, frame, contest);
            }
            if contest.count > limit {
                self.rank(isa, contest);
            }
            let end = len.min(start + self.settings.beam_group);
            contest.count = self.select(class, contest).append(isa, start..end);
            start = end;
        }
    }

    #[inline(always)]
    fn select(&mut self, class: u32, contest: &Contest) -> SelectExtend<'_> {
        SelectExtend {
            class,
            threshold: contest.threshold,
            keys: self.keys,
            lasts: self.prefixes.lasts,
            parents: self.prefixes.parents,
            candidates: self.candidates.reborrow(),
            count: contest.count,
        }
    }

    #[inline(always)]
    fn score<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, contest: &mut Contest) {
        if self.scorer.is_some() && contest.scored < contest.count {
            self.score_pending(isa, frame, contest);
        }
    }

    /// Gives the candidates true scores, and drops those that no longer stand a chance.
    fn score_pending<I: Isa>(&mut self, isa: I, frame: &Frame<'_>, contest: &mut Contest) {
        let (Some(steering), Some(scorer)) = (&mut self.steering, self.scorer) else { return };
        let before = Before { frame, beams: self.beams.as_ref(), lasts: self.prefixes.lasts };
        let (start, end) = (contest.scored, contest.count);
        steering.score(scorer, before, &mut self.candidates, start..end);
        let (candidates, notes) = (self.candidates.reborrow(), Some(&mut *steering.notes));
        contest.count = outline!(isa, {
            isa.store(&mut candidates.keys[end..], isa.splat(NEVER));
            let places = start..start + (end - start).next_multiple_of(I::LANES);
            keep_above(isa, candidates, notes, places, contest.threshold)
        });
        contest.scored = contest.count;
    }

    #[inline(always)]
    fn rank<I: Isa>(&mut self, isa: I, contest: &mut Contest) {
        outline!(isa, {
            isa.store(&mut self.candidates.keys[contest.count..], isa.splat(NEVER));
            let len = contest.count.next_multiple_of(I::LANES);
            if let Some(reserve) = contest.reserve {
                let best = largest(isa, &self.candidates.keys[..len]);
                self.raise_copy(reserve, best, contest.count);
            }
            let keys = &self.candidates.keys[..len];
            let cut = rank(isa, keys, self.settings.width, self.settings.pruning.margin);
            if cut.winners < contest.count {
                let notes = self.steering.as_mut().map(|steering| &mut *steering.notes);
                Reduce { candidates: self.candidates.reborrow(), notes, cuts: &[cut] }.compute(
                    isa,
                    0,
                    0..len,
                );
            }
            (contest.count, contest.scored, contest.ranked) =
                (cut.winners, cut.winners, cut.winners);
            contest.threshold = contest.threshold.max(cut.threshold);
        });
    }

    /// With a scorer, keys only rank the candidates, so this changes no score.
    #[inline(never)]
    fn raise_copy(&mut self, beam: u32, key: f32, count: usize) {
        let Candidates { keys, beams, classes } = &mut self.candidates;
        let copies =
            classes[..count].partition_point(|&class| class as usize == self.settings.blank);
        if let Ok(place) = beams[..copies].binary_search(&beam) {
            keys[place] = key;
        }
    }

    /// Makes the first `count` candidates the beams.
    #[inline(always)]
    pub fn update(&mut self, frame: &Frame<'_>, count: usize) {
        let Candidates { keys, beams: sources, classes } = &self.candidates;
        let (mut acoustics, sources, classes) =
            (&keys[..count], &sources[..count], &classes[..count]);
        if let Some(steering) = &mut self.steering {
            let before = Before { frame, beams: self.beams.as_ref(), lasts: self.prefixes.lasts };
            self.offsets.language +=
                f64::from(steering.update(before, self.copies.totals, sources, classes));
            if let (Some(boosts), Some(boosting)) = (&self.boosts, &mut self.boosting) {
                boosting.update(boosts, steering, before, sources, classes);
            }
            acoustics = &steering.acoustics[..count];
        }
        Update {
            frame,
            winners: Winners { keys: acoustics, sources, classes },
            copies: self.copies.as_ref(),
            timings: self.timings,
            prefixes: &mut self.prefixes,
            beams: self.beams.reborrow(),
            is_done: false,
        }
        .compute_and_pad();
    }
}
