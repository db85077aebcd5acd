//! Keeps the words of a history in the 128 bits that a [`History`] has.
//!
//! A binary leads from an n-gram's last word to its first, and never back. So unlike an ARPA model's
//! history, this one must name each of its words.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use super::bytes::width_of;
use crate::ngram::model::History;

pub(super) struct Histories {
    word_bits: u32,
    /// The histories met so far that do not fit, by the place of their n-gram in the file.
    long: RwLock<HashMap<u64, Box<[u32]>>>,
}

impl Histories {
    pub fn new(entries: u32) -> Self {
        Self { word_bits: width_of(entries.into()), long: RwLock::default() }
    }

    fn fits(&self, length: usize) -> bool {
        length as u32 * self.word_bits <= u128::BITS
    }

    /// `words` are latest first, and are those of the n-gram at `place`.
    #[inline]
    pub fn pack(&self, words: &[u32], place: u64) -> History {
        let code = if self.fits(words.len()) {
            words.iter().rev().fold(0, |code, &word| code << self.word_bits | u128::from(word))
        } else {
            self.remember(words, place);
            place.into()
        };
        History { length: words.len() as u32, code: bytemuck::must_cast(code) }
    }

    /// Fills `words`, which has the history's length.
    #[inline]
    pub fn unpack(&self, history: History, words: &mut [u32]) {
        let mut code: u128 = bytemuck::must_cast(history.code);
        if !self.fits(words.len()) {
            return self.recall(code as u64, words);
        }
        for word in words {
            *word = (code as u64 & ((1 << self.word_bits) - 1)) as u32;
            code >>= self.word_bits;
        }
    }

    #[cold]
    fn remember(&self, words: &[u32], place: u64) {
        if !self.long.read().unwrap_or_else(PoisonError::into_inner).contains_key(&place) {
            let mut long = self.long.write().unwrap_or_else(PoisonError::into_inner);
            long.entry(place).or_insert_with(|| words.into());
        }
    }

    #[cold]
    fn recall(&self, place: u64, words: &mut [u32]) {
        if let Some(known) = self.long.read().unwrap_or_else(PoisonError::into_inner).get(&place) {
            words.iter_mut().zip(known).for_each(|(word, known)| *word = *known);
        }
    }
}
