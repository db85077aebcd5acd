//! The n-grams of an ARPA file in memory, and how they score a word.

use super::table::{Entry, Key, Table};
use super::words::Words;
use crate::ngram::model::{History, WordScore};

#[derive(Clone)]
pub(in crate::ngram) struct Tables {
    pub(super) words: Words,
    /// `tables[n - 1]` holds the n-grams. A 1-gram's number is its word's. With every n-gram, the
    /// one without its first word and the one without its last word are present too.
    pub(super) tables: Vec<Table>,
    pub unknown: u32,
    pub ngrams: u64,
    /// For each word, the best log₁₀ probability of an n-gram that ends in it.
    pub(super) best_log10: Vec<f32>,
    /// No sum of back-offs is above this.
    pub(super) most_backoff: f32,
}

/// An entry of the table for its length.
#[derive(Clone, Copy)]
pub(super) struct Ngram {
    pub length: u32,
    pub number: u32,
}

impl Tables {
    pub fn order(&self) -> usize {
        self.tables.len()
    }

    pub fn bytes(&self) -> usize {
        let per_word = self.words.bytes() + self.best_log10.capacity() * size_of::<f32>();
        per_word + self.tables.iter().map(Table::bytes).sum::<usize>()
    }

    pub fn entries(&self) -> usize {
        self.words.len()
    }

    pub fn find(&self, spelling: &[u8]) -> Option<u32> {
        self.words.find(spelling)
    }

    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.words.len() as u32).map(|word| self.words.spelling(word))
    }

    pub fn unigram_log10(&self, word: u32) -> f32 {
        self.tables[0].entries[word as usize].log10
    }

    #[inline]
    pub fn ceiling(&self, word: u32) -> f32 {
        self.best_log10[word as usize] + self.most_backoff
    }

    pub(super) fn entry(&self, ngram: Ngram) -> Entry {
        self.tables[ngram.length as usize - 1].entries[ngram.number as usize]
    }

    /// The n-gram without its first word.
    pub(super) fn suffix(&self, ngram: Ngram) -> Ngram {
        Ngram { length: ngram.length - 1, number: self.entry(ngram).key.suffix }
    }

    pub fn advance(&self, history: History, word: u32) -> WordScore {
        let history = Ngram { length: history.length, number: history.code[0] };
        let (found, backoff) = self.longest_match(history, word);
        let length = found.length as usize;
        let kept = if length == self.order() { self.suffix(found) } else { found };
        WordScore {
            log10: self.entry(found).log10 + backoff,
            length,
            unknown: word == self.unknown,
            history: History { length: kept.length, code: [kept.number, 0, 0, 0] },
        }
    }

    /// The longest n-gram that ends `history` followed by `word`, and the sum of the back-offs of
    /// the longer histories.
    fn longest_match(&self, history: Ngram, word: u32) -> (Ngram, f32) {
        if history.length == 0 {
            return (Ngram { length: 1, number: word }, 0.0);
        }
        let context = self.entry(history);
        let (found, backoff) = self.longest_match(self.suffix(history), word);
        let key = Key { first: context.key.first, suffix: found.number };
        if found.length == history.length
            && let Some(number) = self.tables[found.length as usize].find(key)
        {
            return (Ngram { length: found.length + 1, number }, 0.0);
        }
        (found, backoff + context.backoff)
    }
}
