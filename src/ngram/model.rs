//! A back-off n-gram model, and how it scores a word.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use super::arpa::{self, Tables};
use super::error::{Cause, LoadError};
use super::kenlm::{self, Binary, Bytes};
use super::source::{self, Source};
use crate::Progress;

/// No word, n-gram or node has this number.
pub(super) const ABSENT: u32 = u32::MAX;

/// Weights stay within ± this, so that no sum of them is infinite or NaN. Lower ones, −∞ included,
/// all mean "never", and are raised to it.
pub(super) const WEIGHT_LIMIT: f32 = 1e4;

/// An n-gram model with back-off, from an ARPA file or a KenLM binary. Threads can share one.
///
/// A file may have up to [`MAX_ORDER`](Self::MAX_ORDER) orders. An ARPA file may have 2³¹ − 1
/// n-grams of each order and 1 MiB in a line. Its n-grams take 22 bytes each, and a word its
/// spelling and 14 more. A KenLM binary is used as it is, and takes its own size.
///
/// ```
/// use tilekit::ngram::Model;
///
/// let arpa = "\\data\\\nngram 1=3\nngram 2=1\n\
///             \\1-grams:\n-99 <s> -0.5\n-0.25 </s>\n-1 hello\n\
///             \\2-grams:\n-0.125 <s> hello\n\\end\\\n";
/// let model = Model::read(arpa.as_bytes())?;
/// assert_eq!(model.score_sentence("hello"), -0.125 - 0.25);
/// # Ok::<(), tilekit::ngram::LoadError>(())
/// ```
#[derive(Clone)]
pub struct Model {
    store: Store,
    pub(super) unknown: u32,
    pub(super) end: Option<u32>,
}

#[derive(Clone)]
enum Store {
    Arpa(Tables),
    Kenlm(Arc<Binary>),
}

/// Evaluates `$body` on whichever store the model has.
macro_rules! with_store {
    ($model:expr, $store:ident => $body:expr) => {
        match &$model.store {
            Store::Arpa($store) => $body,
            Store::Kenlm($store) => $body,
        }
    };
}

/// What a [`Model`] remembers of the words so far: the longest run at their end that it lists.
///
/// The default remembers nothing. A history has meaning only for the model that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct History {
    pub(super) length: u32,
    /// Names those words, in a way that depends on the model's format.
    pub(super) code: [u32; 4],
}

/// How a [`Model`] scored one word.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WordScore {
    /// The word's log₁₀ probability after the history.
    pub log10: f32,
    /// The length of the n-gram that was used.
    pub length: usize,
    /// Whether the word was scored as `<unk>`.
    pub unknown: bool,
    /// The history for the next word.
    pub history: History,
}

impl Model {
    /// The longest n-gram that a file may have.
    pub const MAX_ORDER: usize = 64;

    /// Reads the file at `path` into memory. Its content shows whether it is an ARPA file or a KenLM
    /// binary, and whether it is gzipped.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a whole and consistent model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::read(open(path.as_ref())?)
    }

    /// Like [`load`](Self::load), but maps a KenLM binary into memory. It then opens at once,
    /// whatever its size, and processes share its pages. Any other file is read.
    ///
    /// # Safety
    /// Nothing may write to the file or truncate it while the model or a clone of it lives.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    #[allow(unsafe_code)]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        // SAFETY: the caller makes the same promise.
        unsafe { Self::map_with_progress(path, |_| ()) }
    }

    /// Like [`map`](Self::map), with the calls of [`read_with_progress`](Self::read_with_progress).
    ///
    /// # Safety
    /// As for [`map`](Self::map).
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    #[allow(unsafe_code)]
    pub unsafe fn map_with_progress(
        path: impl AsRef<Path>,
        mut progress: impl FnMut(Progress),
    ) -> Result<Self, LoadError> {
        let file = open(path.as_ref())?;
        // SAFETY: the caller promises that the file stays as it is while the model holds the map.
        match unsafe { Mmap::map(&file) } {
            Ok(map) if map.starts_with(kenlm::SIGNATURE) => {
                Self::from_binary(Bytes::Mapped(map), &mut progress)
            }
            // A pipe cannot be mapped, and neither can any file on some systems.
            other => {
                drop(other);
                Self::read_with_progress(file, progress)
            }
        }
    }

    /// Like [`load`](Self::load), from any reader. `source` needs no buffer.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn read(source: impl Read) -> Result<Self, LoadError> {
        Self::read_with_progress(source, |_| ())
    }

    /// Like [`read`](Self::read), and calls `progress` at the end, and after every 65,536 n-grams of
    /// an ARPA file. Its total is the count of n-grams that the header declares.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn read_with_progress(
        mut source: impl Read,
        mut progress: impl FnMut(Progress),
    ) -> Result<Self, LoadError> {
        Self::read_any(&mut source, &mut progress)
    }

    fn read_any(
        source: &mut dyn Read,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self, LoadError> {
        match source::recognise(source)? {
            Source::Text(text) => {
                let tables = arpa::read(text, progress)?;
                Ok(Self::new(tables.unknown, Store::Arpa(tables)))
            }
            Source::Kenlm(bytes) => Self::from_binary(Bytes::Owned(bytes), progress),
        }
    }

    fn from_binary(bytes: Bytes, progress: &mut dyn FnMut(Progress)) -> Result<Self, LoadError> {
        let binary = Binary::new(bytes).map_err(|cause| LoadError { line: 0, cause })?;
        progress(Progress { done: binary.ngrams, total: binary.ngrams });
        Ok(Self::new(kenlm::UNKNOWN, Store::Kenlm(Arc::new(binary))))
    }

    fn new(unknown: u32, store: Store) -> Self {
        let model = Self { store, unknown, end: None };
        Self { end: model.find("</s>"), ..model }
    }

    /// The length of the longest n-grams.
    pub fn order(&self) -> usize {
        with_store!(self, store => store.order())
    }

    /// How many n-grams the file listed, of all orders.
    pub fn ngrams(&self) -> u64 {
        with_store!(self, store => store.ngrams)
    }

    /// The memory that the model holds or maps.
    pub fn bytes(&self) -> usize {
        with_store!(self, store => store.bytes())
    }

    /// The history at the start of a sentence: `<s>`, or nothing if the model lacks that word.
    pub fn sentence_start(&self) -> History {
        let start = self.find("<s>");
        start.map_or_else(History::default, |word| self.advance(History::default(), word).history)
    }

    /// The log₁₀ probability of `</s>` after `history`, or 0 if the model lacks that word.
    ///
    /// # Panics
    /// May panic if `history` is another model's.
    pub fn sentence_end(&self, history: History) -> f32 {
        self.end.map_or(0.0, |word| self.advance(history, word).log10)
    }

    /// Scores `word` after `history`.
    ///
    /// # Panics
    /// May panic if `history` is another model's.
    pub fn score_word(&self, history: History, word: &str) -> WordScore {
        self.advance(history, self.find(word).unwrap_or(self.unknown))
    }

    /// The log₁₀ probability of the space-separated words of `sentence`, between `<s>` and `</s>`.
    pub fn score_sentence(&self, sentence: &str) -> f64 {
        let mut history = self.sentence_start();
        let mut total = 0.0;
        for word in sentence.split_ascii_whitespace() {
            let score = self.score_word(history, word);
            total += f64::from(score.log10);
            history = score.history;
        }
        total + f64::from(self.sentence_end(history))
    }

    pub(super) fn find(&self, word: &str) -> Option<u32> {
        with_store!(self, store => store.find(word.as_bytes()))
    }

    /// How many words it has, with the markers.
    pub(super) fn entries(&self) -> usize {
        with_store!(self, store => store.entries())
    }

    pub(super) fn has_spellings(&self) -> bool {
        with_store!(self, store => store.spellings().next().is_some())
    }

    /// The words that text can spell: all but the markers, and any that are not UTF-8.
    pub(super) fn ordinary_words(&self) -> impl Iterator<Item = (u32, &str)> {
        let spellings: Box<dyn Iterator<Item = &[u8]>> =
            with_store!(self, store => Box::new(store.spellings()));
        spellings.zip(0..).filter_map(|(spelling, word)| {
            let text = str::from_utf8(spelling).ok()?;
            let is_marker = word == self.unknown || matches!(text, "" | "<s>" | "</s>");
            (!is_marker).then_some((word, text))
        })
    }

    pub(super) fn unigram_log10(&self, word: u32) -> f32 {
        with_store!(self, store => store.unigram_log10(word))
    }

    /// No history gives `word` a higher log₁₀ probability. Only a pass over a whole binary would
    /// show more than that probabilities are at most 1, so scorers cap their scores with this.
    #[inline]
    pub(super) fn ceiling(&self, word: u32) -> f32 {
        match &self.store {
            Store::Arpa(tables) => tables.ceiling(word),
            Store::Kenlm(_) => 0.0,
        }
    }

    #[inline]
    pub(super) fn advance(&self, history: History, word: u32) -> WordScore {
        with_store!(self, store => store.advance(history, word))
    }
}

fn open(path: &Path) -> Result<File, LoadError> {
    File::open(path).map_err(|error| LoadError { line: 0, cause: Cause::Io(error) })
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("order", &self.order())
            .field("ngrams", &self.ngrams())
            .finish_non_exhaustive()
    }
}
