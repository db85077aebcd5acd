//! A hash index over items that are stored elsewhere and numbered from 0.
//!
//! A general hash map has a power-of-two size and moves its items when it grows. This one takes
//! six bytes an item at any size, and items keep their numbers, so n-grams can point at each other.

use std::collections::TryReserveError;
use std::hint::black_box;

/// How many lookups have their cache misses taken together.
pub(super) const BATCH: usize = 256;

/// Linear probing at a load of at most 2/3.
#[derive(Clone)]
pub(super) struct Index {
    /// Zero where vacant. Otherwise the item's number plus one, and hash bits in `tag_mask`.
    slots: Vec<u32>,
    tag_mask: u32,
    capacity: usize,
}

impl Index {
    /// The most items in an index.
    pub const MAX_ITEMS: usize = i32::MAX as usize;

    pub fn empty() -> Self {
        Self { slots: vec![0], tag_mask: 0, capacity: 0 }
    }

    pub fn with_capacity(capacity: usize) -> Result<Self, TryReserveError> {
        let capacity = capacity.min(Self::MAX_ITEMS);
        let len = capacity + capacity / 2 + 1;
        let mut slots = Vec::new();
        slots.try_reserve_exact(len)?;
        slots.resize(len, 0);
        let tag_mask = !((capacity as u32 + 1).next_power_of_two() - 1);
        Ok(Self { slots, tag_mask, capacity })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<u32>()
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    /// Brings the slots of `hashes` into the cache. Nothing here waits for a load, so the misses
    /// overlap, where a loop of probes would take them one at a time.
    #[inline]
    pub fn warm(&self, hashes: &[u64]) {
        black_box(hashes.iter().fold(0, |bits, &hash| bits ^ self.slots[self.home(hash)]));
    }

    /// The item with this hash that `matches` accepts, or else the vacant slot for it.
    #[inline]
    fn probe(&self, hash: u64, matches: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(at);
            }
            let item = (slot & !self.tag_mask) - 1;
            if (slot ^ hash as u32) & self.tag_mask == 0 && matches(item) {
                return Ok(item);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline]
    pub fn find(&self, hash: u64, matches: impl Fn(u32) -> bool) -> Option<u32> {
        self.probe(hash, matches).ok()
    }

    /// Adds `item`, which is below the capacity. Returns false if an equal one is there already.
    #[inline]
    pub fn insert(&mut self, hash: u64, item: u32, matches: impl Fn(u32) -> bool) -> bool {
        let Err(vacant) = self.probe(hash, matches) else { return false };
        self.slots[vacant] = hash as u32 & self.tag_mask | (item + 1);
        true
    }
}
