//! The n-grams of one length.

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::quality::RandomState;

use super::index::{BATCH, Index};
use crate::ngram::error::Cause;
use crate::ngram::model::ABSENT;

/// Names an n-gram exactly, so that no two can be confused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    /// The oldest word.
    pub first: u32,
    /// The number of the remaining words' n-gram, in the table one shorter. 0 in a 1-gram.
    pub suffix: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub key: Key,
    pub log10: f32,
    pub backoff: f32,
}

/// Entries in the order of the file, and an index that is built once they are all there.
#[derive(Clone)]
pub(super) struct Table {
    pub entries: Vec<Entry>,
    index: Index,
    hasher: RandomState,
}

impl Table {
    pub fn new() -> Self {
        Self { entries: Vec::new(), index: Index::empty(), hasher: RandomState::default() }
    }

    pub fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.index.bytes()
    }

    /// Appends an entry without indexing it. The header's `declared` count only caps the doubling,
    /// so an honest file wastes nothing and a false one cannot claim memory.
    #[inline]
    pub fn push(&mut self, entry: Entry, declared: usize) -> Result<u32, Cause> {
        let len = self.entries.len();
        if len == Index::MAX_ITEMS {
            return Err(Cause::Limit { what: "n-grams of one order", limit: len as u64 });
        }
        if len == self.entries.capacity() {
            let missing = if declared > len { declared - len } else { len / 4 + 1 };
            self.entries.try_reserve_exact(missing.min(len + BATCH))?;
        }
        self.entries.push(entry);
        Ok(len as u32)
    }

    /// Indexes every entry, with room for `spare` more. Returns an entry whose key is a repeat.
    pub fn reindex(&mut self, spare: usize) -> Result<Option<u32>, Cause> {
        self.index = Index::empty();
        self.index = Index::with_capacity(self.entries.len() + spare)?;
        let mut number = 0;
        for batch in self.entries.chunks(BATCH) {
            let hashes = self.hashes(batch.iter().map(|entry| entry.key));
            self.index.warm(&hashes);
            for (entry, hash) in batch.iter().zip(hashes) {
                let same = |other: u32| self.entries[other as usize].key == entry.key;
                if !self.index.insert(hash, number, same) {
                    return Ok(Some(number));
                }
                number += 1;
            }
        }
        Ok(None)
    }

    /// Adds an entry with a new key to a table that is indexed.
    pub fn insert(&mut self, entry: Entry) -> Result<u32, Cause> {
        if self.entries.len() == self.index.capacity() {
            self.reindex(self.entries.len() / 4 + 1)?;
        }
        let number = self.push(entry, 0)?;
        self.index.insert(self.hash(entry.key), number, |_| false);
        Ok(number)
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<u32> {
        self.index.find(self.hash(key), |number| self.entries[number as usize].key == key)
    }

    /// The number of each of up to [`BATCH`] keys, or `ABSENT`.
    pub fn find_batch(&self, keys: &[Key], numbers: &mut [u32]) {
        // Each step is taken for the whole batch, so that its cache misses overlap.
        let hashes = &self.hashes(keys.iter().copied())[..keys.len()];
        self.index.warm(hashes);
        for (guess, &hash) in numbers.iter_mut().zip(hashes) {
            *guess = self.index.find(hash, |_| true).unwrap_or(ABSENT);
        }
        let key_of = |number: u32| self.entries.get(number as usize).map(|entry| entry.key);
        black_box(numbers.iter().filter_map(|&guess| key_of(guess)).fold(0, |b, k| b ^ k.first));
        for (guess, &key) in numbers.iter_mut().zip(keys) {
            if key_of(*guess).is_some_and(|guessed| guessed != key) {
                *guess = self.find(key).unwrap_or(ABSENT);
            }
        }
    }

    #[inline]
    fn hash(&self, key: Key) -> u64 {
        self.hasher.hash_one(u64::from(key.first) << 32 | u64::from(key.suffix))
    }

    #[inline]
    fn hashes(&self, keys: impl Iterator<Item = Key>) -> [u64; BATCH] {
        let mut hashes = [0; BATCH];
        for (hash, key) in hashes.iter_mut().zip(keys) {
            *hash = self.hash(key);
        }
        hashes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With this many entries a slot has 14 bits of hash, so dozens of the guesses are wrong.
    #[test]
    fn a_batch_finds_only_exact_keys() {
        let mut table = Table::new();
        for first in 0..200_000 {
            table
                .push(Entry { key: Key { first, suffix: 0 }, log10: 0.0, backoff: 0.0 }, 0)
                .unwrap();
        }
        assert_eq!(table.reindex(0).unwrap(), None);
        for first in 0..200_000 {
            let mut numbers = [0; 2];
            table.find_batch(&[0, 1].map(|suffix| Key { first, suffix }), &mut numbers);
            assert_eq!(numbers, [first, ABSENT]);
        }
    }
}
