//! A back-off n-gram model, and how it scores a word.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::arpa;
use super::error::{Cause, LoadError};
use super::table::{Entry, Key, Table};
use super::words::Words;
use crate::Progress;

/// A word n-gram model with back-off, read from an ARPA file. Threads can share one.
///
/// An n-gram takes 22 bytes, and a word its spelling and 14 more. A file may have up to
/// [`MAX_ORDER`](Self::MAX_ORDER) orders, 2³¹ − 1 n-grams of each order, and 1 MiB in a line.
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
    pub(super) words: Words,
    /// `tables[n - 1]` holds the n-grams. A 1-gram's number is its word's. With every n-gram, the
    /// one without its first word and the one without its last word are present too.
    pub(super) tables: Vec<Table>,
    pub(super) unknown: u32,
    pub(super) ngrams: u64,
    /// For each word, the best log₁₀ probability of an n-gram that ends in it.
    pub(super) best_log10: Vec<f32>,
    /// No sum of back-offs is above this.
    pub(super) most_backoff: f32,
}

/// What a [`Model`] remembers of the words so far: the longest run at their end that it lists.
///
/// The default remembers nothing. A history has meaning only for the model that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct History {
    pub(super) length: u32,
    pub(super) number: u32,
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

    /// Reads the ARPA file at `path`, plain or gzipped.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a whole and consistent ARPA model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let file = File::open(path).map_err(|e| LoadError { line: 0, cause: Cause::Io(e) })?;
        Self::read(file)
    }

    /// Reads an ARPA model, plain or gzipped. `source` needs no buffer.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn read(source: impl Read) -> Result<Self, LoadError> {
        Self::read_with_progress(source, |_| ())
    }

    /// Like [`read`](Self::read), and calls `progress` after every 65,536 n-grams and at the end.
    /// Its total is the count of n-grams that the header declares.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn read_with_progress(
        mut source: impl Read,
        mut progress: impl FnMut(Progress),
    ) -> Result<Self, LoadError> {
        arpa::read(&mut source, &mut progress)
    }

    /// The length of the longest n-grams.
    pub fn order(&self) -> usize {
        self.tables.len()
    }

    /// How many n-grams the file listed, of all orders.
    pub fn ngrams(&self) -> u64 {
        self.ngrams
    }

    /// The memory that the model holds.
    pub fn bytes(&self) -> usize {
        let per_word = self.words.bytes() + self.best_log10.capacity() * size_of::<f32>();
        per_word + self.tables.iter().map(Table::bytes).sum::<usize>()
    }

    /// The history at the start of a sentence: `<s>`, or nothing if the model lacks that word.
    pub fn sentence_start(&self) -> History {
        let start = self.words.find(b"<s>");
        start.map_or_else(History::default, |word| self.advance(History::default(), word).history)
    }

    /// The log₁₀ probability of `</s>` after `history`, or 0 if the model lacks that word.
    ///
    /// # Panics
    /// May panic if `history` is another model's.
    pub fn sentence_end(&self, history: History) -> f32 {
        self.words.find(b"</s>").map_or(0.0, |word| self.advance(history, word).log10)
    }

    /// Scores `word` after `history`.
    ///
    /// # Panics
    /// May panic if `history` is another model's.
    pub fn score_word(&self, history: History, word: &str) -> WordScore {
        self.advance(history, self.words.find(word.as_bytes()).unwrap_or(self.unknown))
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

    /// The words that text can spell: all but the markers, and any that are not UTF-8.
    pub(super) fn ordinary_words(&self) -> impl Iterator<Item = (u32, &str)> {
        (0..self.words.len() as u32).filter_map(|word| {
            let text = str::from_utf8(self.words.spelling(word)).ok()?;
            (word != self.unknown && text != "<s>" && text != "</s>").then_some((word, text))
        })
    }

    pub(super) fn unigram_log10(&self, word: u32) -> f32 {
        self.tables[0].entries[word as usize].log10
    }

    /// No history gives `word` a higher log₁₀ probability.
    pub(super) fn ceiling(&self, word: u32) -> f32 {
        self.best_log10[word as usize] + self.most_backoff
    }

    pub(super) fn entry(&self, ngram: History) -> Entry {
        self.tables[ngram.length as usize - 1].entries[ngram.number as usize]
    }

    /// The n-gram without its first word.
    pub(super) fn suffix(&self, ngram: History) -> History {
        History { length: ngram.length - 1, number: self.entry(ngram).key.suffix }
    }

    pub(super) fn advance(&self, history: History, word: u32) -> WordScore {
        let (found, backoff) = self.longest_match(history, word);
        let length = found.length as usize;
        WordScore {
            log10: self.entry(found).log10 + backoff,
            length,
            unknown: word == self.unknown,
            history: if length == self.order() { self.suffix(found) } else { found },
        }
    }

    /// The longest n-gram that ends `history` followed by `word`, and the sum of the back-offs of
    /// the longer histories.
    fn longest_match(&self, history: History, word: u32) -> (History, f32) {
        if history.length == 0 {
            return (History { length: 1, number: word }, 0.0);
        }
        let context = self.entry(history);
        let (found, backoff) = self.longest_match(self.suffix(history), word);
        let key = Key { first: context.key.first, suffix: found.number };
        if found.length == history.length
            && let Some(number) = self.tables[found.length as usize].find(key)
        {
            return (History { length: found.length + 1, number }, 0.0);
        }
        (found, backoff + context.backoff)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("order", &self.order())
            .field("ngrams", &self.ngrams)
            .finish_non_exhaustive()
    }
}
