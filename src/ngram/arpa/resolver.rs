//! Turns the words of a batch of n-grams into their numbers, while a model loads.

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::fast::RandomState;

use super::words::Words;
use crate::ngram::error::{Cause, excerpt};
use crate::ngram::model::ABSENT;

const INLINE: usize = 28;

/// A spelling padded with spaces, which no word contains, and its number.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot {
    spelling: [u8; INLINE],
    word: u32,
}

const VACANT: Slot = Slot { spelling: [b' '; INLINE], word: ABSENT };

/// Looking words up is most of a load's time, and [`Words`] takes three cache misses for one. This
/// table holds all but the longest spellings in its slots, so it takes one, at five times the size.
#[derive(Default)]
pub(super) struct Resolver {
    slots: Vec<Slot>,
    hasher: RandomState,
    waiting: Vec<Slot>,
    homes: Vec<usize>,
}

impl Resolver {
    pub fn new(words: &Words) -> Result<Self, Cause> {
        let mut resolver = Self::default();
        let len = words.len() + words.len() / 2 + 1;
        resolver.slots.try_reserve_exact(len)?;
        resolver.slots.resize(len, VACANT);
        for word in 0..words.len() as u32 {
            if let Some(slot) = inline(words.spelling(word)) {
                let at = resolver.probe(resolver.home(&slot), &slot);
                resolver.slots[at] = Slot { word, ..slot };
            }
        }
        Ok(resolver)
    }

    /// Queues a word. A long one is looked up at once.
    #[inline]
    pub fn push(&mut self, words: &Words, spelling: &[u8]) -> Result<(), Cause> {
        self.waiting.push(match inline(spelling) {
            Some(slot) => slot,
            None => {
                Slot { word: words.find(spelling).ok_or_else(|| unlisted(spelling))?, ..VACANT }
            }
        });
        Ok(())
    }

    /// Appends the number of each queued word to `numbers`, up to the first that has none.
    pub fn drain_into(&mut self, numbers: &mut Vec<u32>) -> Result<(), Cause> {
        let mut homes = std::mem::take(&mut self.homes);
        homes.extend(self.waiting.iter().map(|slot| self.home(slot)));
        // Nothing here waits for a load, so the cache misses overlap.
        black_box(homes.iter().fold(0, |bits, &home| bits ^ self.slots[home].word));
        for (slot, home) in self.waiting.iter().zip(homes.drain(..)) {
            let word = match slot.word {
                ABSENT => self.slots[self.probe(home, slot)].word,
                word => word,
            };
            if word == ABSENT {
                return Err(unlisted(slot.spelling.trim_ascii_end()));
            }
            numbers.push(word);
        }
        self.homes = homes;
        self.waiting.clear();
        Ok(())
    }

    #[inline]
    fn home(&self, slot: &Slot) -> usize {
        (((self.hasher.hash_one(slot.spelling) >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    /// The slot with the spelling of `wanted`, or else the vacant one for it.
    #[inline]
    fn probe(&self, mut at: usize, wanted: &Slot) -> usize {
        while self.slots[at].spelling != wanted.spelling && self.slots[at].word != ABSENT {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }
}

#[inline]
fn inline(spelling: &[u8]) -> Option<Slot> {
    let mut slot = VACANT;
    slot.spelling.get_mut(..spelling.len())?.copy_from_slice(spelling);
    Some(slot)
}

fn unlisted(spelling: &[u8]) -> Cause {
    Cause::UnlistedWord(excerpt(spelling))
}
