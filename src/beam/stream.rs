//! Decodes an utterance as it arrives.

use std::fmt;
use std::sync::Arc;

use tilekit_codelets::beam::{Bookmark, Settings};

use super::held::Held;
use super::plan::grouped;
use super::{Config, Decoded, Hypothesis, Scorer, Status, Summary, Token};
use crate::plan::Pins;
use crate::schedule::{filled, refused, zeroed};
use crate::{ArgumentError, Error, Floats, Options, Result, ViewMut};

/// The frames that the first memory of a stream holds even in the worst case.
const FIRST_FRAMES: usize = 16;

/// How often a stream commits tokens within its delay.
const COMMITS_PER_DELAY: usize = 4;

/// A search that takes its frames in chunks. Any chunking gives the same bits.
///
/// ```
/// use tilekit::beam::{Config, Stream};
/// use tilekit::{Options, View};
///
/// let mut stream = Stream::new(3, &Config::new(16), None, &Options::new())?.max_delay(2);
/// let mut ids = Vec::new();
/// for frame in [[0.0f32, 9.0, 0.0], [9.0, 0.0, 0.0], [9.0, 0.0, 0.0], [0.0, 0.0, 9.0]] {
///     stream.feed(View::new(&frame, [1, 3])?)?;
///     ids.extend(stream.take_stable()?.iter().map(|token| token.id));
/// }
/// assert_eq!(ids, [1]);
/// ids.extend(stream.finish()?.hypotheses[0].ids());
/// assert_eq!(ids, [1, 2]);
/// # Ok::<(), tilekit::Error>(())
/// ```
pub struct Stream<'s> {
    search: Bookmark,
    memory: Vec<u32>,
    scorer: Held<'s>,
    settings: Settings,
    options: Options,
    top: usize,
    max_delay: Option<usize>,
    frames: u64,
    /// The committed tokens that the caller has not taken.
    stable: Vec<Token>,
}

impl<'s> Stream<'s> {
    /// Starts a stream of frames with so many classes.
    ///
    /// It runs on the calling thread. The options give its level, the most memory that its search
    /// may grow to, and the fields `serial.classes`, `serial.beams` and `rank.surplus` of a
    /// [`Plan`](super::Plan).
    ///
    /// # Errors
    /// If a setting or an option is refused, the scorer is for other classes, or memory is refused.
    pub fn new(
        classes: usize,
        config: &Config,
        scorer: Option<&'s dyn Scorer>,
        options: &Options,
    ) -> Result<Self> {
        Self::start(classes, config, scorer.map_or(Held::None, Held::Borrowed), options)
    }

    /// Like [`new`](Self::new), but the stream borrows nothing.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_shared_scorer(
        classes: usize,
        config: &Config,
        scorer: Option<Arc<dyn Scorer + Send>>,
        options: &Options,
    ) -> Result<Self> {
        Self::start(classes, config, scorer.map_or(Held::None, Held::Shared), options)
    }

    fn start(classes: usize, config: &Config, scorer: Held<'s>, options: &Options) -> Result<Self> {
        options.checked_threads()?;
        let settings = Pins::read(options, |pins| grouped(config.settings(classes)?, pins))?;
        let words = settings.memory_len(FIRST_FRAMES, scorer.get().is_some())?;
        options.check_memory(words.saturating_mul(size_of::<u32>()))?;
        let mut memory = zeroed(words)?;
        Ok(Self {
            search: Bookmark::start(&settings, scorer.get(), &mut memory)?,
            memory,
            scorer,
            settings,
            options: options.clone(),
            top: config.top,
            max_delay: None,
            frames: 0,
            stable: Vec::new(),
        })
    }

    /// Makes the best hypothesis's tokens stable at most so many frames after their own, and drops
    /// the beams that disagree. The search is then no longer exact.
    ///
    /// Without it, an early near-tie keeps later tokens unstable, and in memory, for as long as
    /// both sides stay in the beam. With it, and with [`take_stable`](Self::take_stable), an endless
    /// stream runs in fixed memory.
    #[must_use]
    pub fn max_delay(self, frames: usize) -> Self {
        Self { max_delay: Some(frames), ..self }
    }

    /// Searches the next frames, `[frames, classes]`. After a failure it ignores them.
    ///
    /// # Errors
    /// If the count of classes is wrong, or memory is refused or past the limit. After the latter,
    /// the stream has taken only its [`frames`](Self::frames).
    pub fn feed<'a>(&mut self, chunk: impl Into<Floats<'a, 2>>) -> Result<Status> {
        self.feed_erased(chunk.into())
    }

    fn feed_erased(&mut self, mut chunk: Floats<'_, 2>) -> Result<Status> {
        ArgumentError::check_shape(
            "chunk",
            chunk.shape(),
            [chunk.shape()[0], self.settings.classes],
        )?;
        while !chunk.is_empty() {
            // Commits fall on fixed frames, so that chunking cannot change them.
            let period =
                self.max_delay.map_or(usize::MAX, |delay| (delay / COMMITS_PER_DELAY).max(1));
            let until_commit = period - (self.frames % period as u64) as usize;
            let offered = chunk.shape()[0].min(until_commit);
            let (level, scores) = (self.options.level, chunk.slice(0, 0..offered));
            let taken = self.search.feed(&mut self.memory, self.scorer.get(), level, scores)?;
            self.frames += taken as u64;
            chunk = chunk.split_at(0, taken).1;
            if taken < offered || self.search.is_crowded(&self.memory) {
                self.grow(taken < offered)?;
            }
            if let Some(delay) = self.max_delay.filter(|_| taken == until_commit) {
                self.commit(Some(delay - (period - 1)))?;
            }
        }
        Ok(self.search.status())
    }

    fn grow(&mut self, is_needed: bool) -> Result<()> {
        // History is indexed with 32 bits, so more words than this would go unused.
        const MOST_WORDS: u64 = 9 << 30;
        let (doubled, limit) = (self.memory.len().saturating_mul(2), self.options.memory_limit);
        let room = limit.map_or(usize::MAX, |bytes| bytes / size_of::<u32>());
        let words = if room > self.memory.len() { doubled.min(room) } else { doubled };
        let bytes = words.saturating_mul(size_of::<u32>());
        let allowed = match self.memory.len() as u64 {
            ..=MOST_WORDS => self.options.check_memory(bytes),
            _ => Err(Error::Allocation { bytes }),
        };
        if allowed.is_err() {
            return if is_needed { allowed } else { Ok(()) };
        }
        let (mut memory, used) = (zeroed(words)?, self.search.used_words());
        memory[..used].copy_from_slice(&self.memory[..used]);
        self.memory = memory;
        Ok(())
    }

    fn commit(&mut self, max_age: Option<usize>) -> Result<()> {
        if max_age.is_none() && self.search.settled(&mut self.memory) == 0 {
            return Ok(());
        }
        let (known, longest) = (self.stable.len(), self.search.longest(&mut self.memory));
        self.stable.try_reserve(longest).map_err(|_| refused::<Token>(known + longest))?;
        self.stable.resize(known + longest, Token::default());
        let count = self.search.commit(
            &mut self.memory,
            self.scorer.get(),
            max_age,
            &mut self.stable[known..],
        )?;
        self.stable.truncate(known + count);
        Ok(())
    }

    /// The frames that were fed.
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// The tokens, times included, that every later hypothesis begins with.
    ///
    /// # Errors
    /// If memory is refused.
    pub fn stable(&mut self) -> Result<&[Token]> {
        self.commit(None)?;
        Ok(&self.stable)
    }

    /// Like [`stable`](Self::stable), and later results leave these tokens out. Scores still cover
    /// the whole stream.
    ///
    /// # Errors
    /// If memory is refused.
    pub fn take_stable(&mut self) -> Result<Vec<Token>> {
        self.commit(None)?;
        Ok(std::mem::take(&mut self.stable))
    }

    /// The best hypothesis so far, without the scorer's final score; none after a failure. It
    /// takes time in proportion to its tokens.
    ///
    /// # Errors
    /// If memory is refused.
    pub fn best(&mut self) -> Result<Option<Hypothesis>> {
        Ok(self.output(false, 1)?.hypotheses.pop())
    }

    /// Ends the stream.
    ///
    /// # Errors
    /// If memory is refused.
    pub fn finish(mut self) -> Result<Decoded> {
        self.output(true, self.top)
    }

    fn output(&mut self, is_final: bool, top: usize) -> Result<Decoded> {
        let longest = self.search.longest(&mut self.memory);
        let mut summaries = filled(top, Summary::default())?;
        let mut rows = filled(top.saturating_mul(longest), Token::default())?;
        let status = self.search.output(
            &mut self.memory,
            self.scorer.get(),
            is_final,
            &mut summaries,
            ViewMut::new(&mut rows, [top, longest])?,
        )?;
        Decoded::from_rows(status, &self.stable, &summaries, &rows)
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { search, frames, .. } = self;
        f.debug_struct("Stream")
            .field("search", search)
            .field("frames", frames)
            .finish_non_exhaustive()
    }
}
