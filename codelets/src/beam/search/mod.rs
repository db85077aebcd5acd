//! The whole search of one utterance: the vertices, fused.

mod boosting;
mod commit;
mod size;
mod sparing;
mod steering;
mod step;

use core::fmt;

use self::step::{Offsets, Step};
use crate::beam::data::frame::Reader;
use crate::beam::data::history::{Extent, History};
use crate::beam::data::lanes::GRAIN;
use crate::beam::data::memory::Carver;
use crate::beam::data::prefixes::Position;
use crate::beam::data::scorer::Scorer;
use crate::beam::data::settings::Settings;
use crate::beam::data::status::Status;
use crate::beam::data::tokens::Token;
use crate::simd::prelude::*;
use crate::{ArgumentError, Floats, ViewMut};

/// The length of a hypothesis, and its scores in natural logarithms.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The count of its tokens.
    pub length: usize,
    /// `acoustic + language`; −∞ if there is no such hypothesis.
    pub score: f64,
    /// The log-probability of its alignments that stayed in the beam.
    pub acoustic: f64,
    /// What the scorer gave it.
    pub language: f64,
}

// SAFETY: every field is a number.
unsafe impl bytemuck::Zeroable for Summary {}

impl Default for Summary {
    /// No hypothesis.
    fn default() -> Self {
        Self { length: 0, score: f64::NEG_INFINITY, acoustic: f64::NEG_INFINITY, language: 0.0 }
    }
}

/// A prefix beam search in memory that the caller provides: a `&mut [u32]` or a `Vec<u32>`.
///
/// Each frame depends on the one before, so workers split utterances, not a search.
///
/// ```
/// use tilekit_codelets::beam::{Summary, Search, Settings, Token};
/// use tilekit_codelets::{Level, View, ViewMut};
///
/// let logits = [0.0f32, 5.0, 0.0, /**/ 5.0, 0.0, 0.0, /**/ 0.0, 0.0, 5.0];
/// let settings = Settings::new(3, 8);
/// let memory = vec![0; settings.memory_len(3, false)?];
/// let mut search = Search::new(&settings, None, memory)?;
/// search.feed(Level::detect(), View::new(&logits, [3, 3])?.into())?;
///
/// let (mut summaries, mut tokens) = ([Summary::default()], [Token::default(); 3]);
/// search.output(true, &mut summaries, ViewMut::new(&mut tokens, [1, 3])?)?;
/// assert_eq!((summaries[0].length, tokens[0].id, tokens[1].id), (2, 1, 2));
/// # Ok::<(), tilekit_codelets::ArgumentError>(())
/// ```
pub struct Search<'s, M> {
    bookmark: Bookmark,
    scorer: Option<&'s dyn Scorer>,
    memory: M,
}

/// A [`Search`] without its memory and its scorer, for an owner of both. Every call must be given
/// the same ones. Its methods are not generic, so they compile here.
#[derive(Clone, Copy)]
pub struct Bookmark {
    settings: Settings,
    reader: Reader,
    has_scorer: bool,
    has_reserve: bool,
    /// The words before the history.
    fixed_words: usize,
    position: Position,
    extent: Extent,
    offsets: Offsets,
    status: Status,
}

impl<'s, M: AsMut<[u32]>> Search<'s, M> {
    /// Starts from the empty prefix. The memory may be dirty.
    ///
    /// # Errors
    /// If a setting is out of range, the scorer is for other classes, or the memory is less than
    /// [`Settings::memory_len`] for zero frames.
    pub fn new(
        settings: &Settings,
        scorer: Option<&'s dyn Scorer>,
        mut memory: M,
    ) -> Result<Self, ArgumentError> {
        Ok(Self { bookmark: Bookmark::start(settings, scorer, memory.as_mut())?, scorer, memory })
    }

    /// Searches `scores`, which are `[frames, classes]`, and says how many frames it took.
    ///
    /// It takes fewer than all only if the memory is short: [`move_to`](Self::move_to) a larger
    /// one, and feed the rest. After a failure it takes frames without reading them.
    ///
    /// # Errors
    /// If the count of classes differs from the settings'.
    pub fn feed(&mut self, level: Level, scores: Floats<'_, 2>) -> Result<usize, ArgumentError> {
        self.bookmark.feed(self.memory.as_mut(), self.scorer, level, scores)
    }

    /// Writes the best hypotheses, one for each of `summaries`, and their tokens, `[summaries, room]`.
    /// With `is_final`, they are ranked with the scorer's final score. The search can go on.
    ///
    /// # Errors
    /// If `tokens` lacks a row for each summary, or its rows are shorter than [`longest`](Self::longest).
    pub fn output(
        &mut self,
        is_final: bool,
        summaries: &mut [Summary],
        tokens: ViewMut<'_, Token, 2>,
    ) -> Result<Status, ArgumentError> {
        self.bookmark.output(self.memory.as_mut(), self.scorer, is_final, summaries, tokens)
    }

    /// Takes tokens off the start of all hypotheses, puts them at the start of `tokens`, and gives
    /// their count. Later outputs leave them out.
    ///
    /// Without `max_age` they are the tokens that can no longer change. With it, they are those of
    /// the best hypothesis before the last `max_age` frames, and the beams that disagree are dropped.
    ///
    /// # Errors
    /// If `tokens` is shorter than [`longest`](Self::longest).
    pub fn commit(
        &mut self,
        max_age: Option<usize>,
        tokens: &mut [Token],
    ) -> Result<usize, ArgumentError> {
        self.bookmark.commit(self.memory.as_mut(), self.scorer, max_age, tokens)
    }

    /// How many tokens a [`commit`](Self::commit) without `max_age` would take.
    pub fn settled(&mut self) -> usize {
        self.bookmark.settled(self.memory.as_mut())
    }

    /// The most uncommitted tokens of any hypothesis.
    pub fn longest(&mut self) -> usize {
        self.bookmark.longest(self.memory.as_mut())
    }

    /// Whether live history fills over half its memory. Such a search spends its time on
    /// collecting, and should move unless it is about to end.
    pub fn is_crowded(&mut self) -> bool {
        self.bookmark.is_crowded(self.memory.as_mut())
    }

    /// Goes on in other memory, and gives the old one back.
    ///
    /// # Errors
    /// If the new memory is shorter than the old.
    pub fn move_to(&mut self, mut memory: M) -> Result<M, ArgumentError> {
        let (old, new) = (self.memory.as_mut(), memory.as_mut());
        ArgumentError::check_length("memory", new.len(), old.len())?;
        let used = self.bookmark.used_words();
        new[..used].copy_from_slice(&old[..used]);
        Ok(core::mem::replace(&mut self.memory, memory))
    }
}

impl<M> Search<'_, M> {
    /// Whether the search has failed so far, and where.
    pub fn status(&self) -> Status {
        self.bookmark.status
    }
}

impl<M> fmt::Debug for Search<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bookmark.fmt(f)
    }
}

impl fmt::Debug for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { settings, status, .. } = self;
        f.debug_struct("Search").field("settings", settings).field("status", status).finish()
    }
}

#[allow(missing_docs, reason = "`Search` describes them")]
impl Bookmark {
    pub fn start(
        settings: &Settings,
        scorer: Option<&dyn Scorer>,
        memory: &mut [u32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_length(
            "memory",
            memory.len(),
            settings.memory_len(0, scorer.is_some())?,
        )?;
        settings.check_scorer(scorer)?;
        let bookmark = Self {
            settings: *settings,
            reader: Reader::new(settings.blank, settings.input, &settings.pruning),
            has_scorer: scorer.is_some(),
            has_reserve: settings.width > 1
                && scorer.is_some_and(|scorer| scorer.may_end(&scorer.start().0).is_some()),
            fixed_words: settings.fixed_words(scorer.is_some()),
            position: Position::START,
            extent: Extent::EMPTY,
            offsets: Offsets::default(),
            status: Status::Ok,
        };
        memory[..bookmark.fixed_words].fill(0);
        bookmark.resume(memory, scorer).0.start();
        Ok(bookmark)
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// The words at the start of the memory that hold the search.
    pub fn used_words(&self) -> usize {
        self.fixed_words + self.extent.words()
    }

    pub fn is_crowded(&self, memory: &[u32]) -> bool {
        let words = memory.len().saturating_sub(self.fixed_words);
        2 * (self.extent.held + self.settings.width) > History::capacity(words)
    }

    fn resume<'a>(
        &self,
        memory: &'a mut [u32],
        scorer: Option<&'a dyn Scorer>,
    ) -> (Step<'a>, &'a mut [f32]) {
        let memory = &mut Carver::new(memory);
        let (mut step, row) =
            Step::carve(memory, &self.settings, self.has_scorer, self.position, self.extent);
        let covers = |gains: &&[f32]| gains.len() >= self.settings.classes.next_multiple_of(GRAIN);
        // With a bit for each class and nothing to spare, outlooks bound as well and cost less.
        let Settings { classes, pruning, .. } = self.settings;
        let needs_boosts = classes > u32::BITS as usize
            || pruning.min_probability > 0.0
            || pruning.top_classes < classes;
        step.boosts = scorer
            .filter(|_| needs_boosts)
            .and_then(Scorer::boosts)
            .filter(|boosts| boosts.openings.iter().all(covers));
        step.scorer = step.boosts.map(|boosts| boosts.rest).or(scorer);
        (step.offsets, step.least_log_prob) = (self.offsets, self.reader.least_log_prob);
        step.has_reserve = self.has_reserve;
        (step, row)
    }

    fn suspend(&mut self, step: &Step<'_>) {
        (self.position, self.extent) = (step.prefixes.position, step.prefixes.history.extent);
        self.offsets = step.offsets;
    }

    pub fn feed(
        &mut self,
        memory: &mut [u32],
        scorer: Option<&dyn Scorer>,
        level: Level,
        scores: Floats<'_, 2>,
    ) -> Result<usize, ArgumentError> {
        let frames = scores.shape()[0];
        ArgumentError::check_shape("scores", scores.shape(), [frames, self.settings.classes])?;
        if self.status != Status::Ok {
            return Ok(frames);
        }
        let (mut step, row) = self.resume(memory, scorer);
        // If the scorer panics, the arrays are left in mid-frame, and the search stays failed.
        self.fail(Status::Impossible { frame: frame_number(&step) });
        let reader = self.reader;
        match dispatch!(level, |isa| advance(isa, &mut step, &reader, row, scores)) {
            Ok(taken) => {
                self.status = Status::Ok;
                self.suspend(&step);
                Ok(taken)
            }
            Err(status) => {
                self.fail(status);
                Ok(frames)
            }
        }
    }

    fn fail(&mut self, status: Status) {
        (self.status, self.position.count) = (status, 0);
    }

    pub fn settled(&self, memory: &mut [u32]) -> usize {
        self.resume(memory, None).0.prefixes.settled() as usize
    }

    pub fn longest(&self, memory: &mut [u32]) -> usize {
        self.resume(memory, None).0.prefixes.longest()
    }

    pub fn output(
        &self,
        memory: &mut [u32],
        scorer: Option<&dyn Scorer>,
        is_final: bool,
        summaries: &mut [Summary],
        mut tokens: ViewMut<'_, Token, 2>,
    ) -> Result<Status, ArgumentError> {
        let (mut step, _) = self.resume(memory, scorer);
        ArgumentError::check_shape("tokens", [tokens.shape()[0]], [summaries.len()])?;
        ArgumentError::check_length("tokens", tokens.shape()[1], step.prefixes.longest())?;
        let count = order(&mut step, is_final, summaries.len());
        for (rank, summary) in summaries.iter_mut().enumerate() {
            let beam = step.candidates.beams[..count].get(rank).copied();
            let length = step.prefixes.trace(beam, tokens.reborrow().index_axis(0, rank));
            *summary = beam.map_or(Summary::default(), |beam| {
                let relative = [step.beams.totals[beam as usize], step.keys[beam as usize]];
                let [acoustic, language] = self.offsets.added_to(relative, self.settings.input);
                Summary { length, score: acoustic + language, acoustic, language }
            });
        }
        let is_forbidden = count == 0 && self.status == Status::Ok;
        Ok(if is_forbidden {
            Status::Impossible { frame: frame_number(&step) }
        } else {
            self.status
        })
    }

    pub fn commit(
        &mut self,
        memory: &mut [u32],
        scorer: Option<&dyn Scorer>,
        max_age: Option<usize>,
        tokens: &mut [Token],
    ) -> Result<usize, ArgumentError> {
        let (mut step, _) = self.resume(memory, scorer);
        let longest = step.prefixes.longest();
        ArgumentError::check_length("tokens", tokens.len(), longest)?;
        let tokens = &mut tokens[..longest];
        let count = match max_age {
            None => step.commit_settled(tokens),
            Some(_) if order(&mut step, false, 1) == 0 => 0,
            Some(age) => step.commit_older(step.candidates.beams[0], age as u64, tokens),
        };
        self.suspend(&step);
        Ok(count)
    }
}

fn frame_number(step: &Step<'_>) -> usize {
    usize::try_from(step.prefixes.position.frames).unwrap_or(usize::MAX)
}

#[inline(always)]
fn advance<I: Isa>(
    isa: I,
    step: &mut Step<'_>,
    reader: &Reader,
    row: &mut [f32],
    scores: Floats<'_, 2>,
) -> Result<usize, Status> {
    let (frames, width) = (scores.shape()[0], step.settings.width);
    for taken in 0..frames {
        let history = &step.prefixes.history;
        if (history.room() < width || history.is_due(width)) && !make_room(step, frames - taken) {
            return Ok(taken);
        }
        let number = frame_number(step);
        step.advance(isa, reader.read(isa, scores.index_axis(0, taken), number, row)?);
        if step.prefixes.count() == 0 {
            return Err(Status::Impossible { frame: number });
        }
        step.prefixes.position.frames += 1;
    }
    Ok(frames)
}

/// Collects the history, and says whether that leaves room to go on at a steady pace.
#[inline(never)]
fn make_room(step: &mut Step<'_>, frames: usize) -> bool {
    let (prefixes, width) = (&mut step.prefixes, step.settings.width);
    let is_full = prefixes.history.room() < width;
    prefixes.collect(is_full);
    let wanted = frames.saturating_mul(width).min(prefixes.history.extent.len / 2 + width);
    !is_full || prefixes.history.room() >= wanted
}

/// Lists the beams that have a score in `candidates.beams`, with the `top` best first and in order,
/// and gives their count. Leaves each beam's language score in `keys`.
fn order(step: &mut Step<'_>, is_final: bool, top: usize) -> usize {
    let (languages, totals) = (&mut *step.keys, &*step.beams.totals);
    let mut count = 0;
    for beam in 0..step.prefixes.count() {
        languages[beam] = match (&step.steering, step.scorer) {
            (Some(steering), Some(scorer)) => {
                let standing = &steering.standings[beam];
                standing.language + if is_final { scorer.finish(&standing.state) } else { 0.0 }
            }
            _ => 0.0,
        };
        step.candidates.beams[count] = beam as u32;
        count += usize::from(languages[beam].is_finite());
    }
    // By the score that is given out; where a large offset makes two equal, by the one without it.
    let (offsets, input) = (step.offsets, step.settings.input);
    let scores = |beam: &u32| {
        let relative = [totals[*beam as usize], languages[*beam as usize]];
        [offsets.added_to(relative, input), relative.map(f64::from)].map(|[a, b]| a + b)
    };
    let better_first = |a: &u32, b: &u32| {
        let (of_a, of_b) = (scores(a), scores(b));
        of_b[0].total_cmp(&of_a[0]).then(of_b[1].total_cmp(&of_a[1])).then(a.cmp(b))
    };
    let beams = &mut step.candidates.beams[..count];
    if top == 1 {
        if let Some(best) = beams.iter().copied().min_by(better_first) {
            beams[0] = best;
        }
    } else {
        beams.sort_unstable_by(better_first);
    }
    count
}
