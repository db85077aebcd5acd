//! The spellings of a model's words, numbered in the order of the file.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use super::index::Index;
use crate::ngram::error::{Cause, excerpt};

/// Words are bytes, so that a stray Latin-1 one does not spoil a model.
#[derive(Clone)]
pub(super) struct Words {
    text: Vec<u8>,
    /// Word `i` is `text[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<u32>,
    index: Index,
    hasher: RandomState,
}

impl Words {
    pub fn new() -> Self {
        let hasher = RandomState::default();
        Self { text: Vec::new(), bounds: vec![0], index: Index::empty(), hasher }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.text.capacity() + self.bounds.capacity() * size_of::<u32>() + self.index.bytes()
    }

    #[inline]
    pub fn spelling(&self, word: u32) -> &[u8] {
        let word = word as usize;
        &self.text[self.bounds[word] as usize..self.bounds[word + 1] as usize]
    }

    #[inline]
    fn hash(&self, spelling: &[u8]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(spelling);
        hasher.finish()
    }

    #[inline]
    pub fn find(&self, spelling: &[u8]) -> Option<u32> {
        self.index.find(self.hash(spelling), |word| self.spelling(word) == spelling)
    }

    /// Gives a new word the next number.
    pub fn push(&mut self, spelling: &[u8]) -> Result<u32, Cause> {
        if self.find(spelling).is_some() {
            return Err(Cause::Duplicate(excerpt(spelling)));
        }
        let (word, end) = (self.len(), self.text.len() + spelling.len());
        if end > Index::MAX_ITEMS {
            return Err(Cause::Limit {
                what: "bytes in all words",
                limit: Index::MAX_ITEMS as u64,
            });
        }
        if word == self.index.capacity() {
            self.reindex(2 * word + 64)?;
        }
        self.text.try_reserve(spelling.len())?;
        self.bounds.try_reserve(1)?;
        self.text.extend_from_slice(spelling);
        self.bounds.push(end as u32);
        self.index.insert(self.hash(spelling), word as u32, |_| false);
        Ok(word as u32)
    }

    /// Gives back spare room, after the last word.
    pub fn seal(&mut self) -> Result<(), Cause> {
        self.text.shrink_to_fit();
        self.bounds.shrink_to_fit();
        self.reindex(self.len())
    }

    fn reindex(&mut self, capacity: usize) -> Result<(), Cause> {
        self.index = Index::with_capacity(capacity)?;
        for word in 0..self.len() as u32 {
            self.index.insert(self.hash(self.spelling(word)), word, |_| false);
        }
        Ok(())
    }
}
