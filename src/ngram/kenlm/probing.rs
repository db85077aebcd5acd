//! The `probing` structure: a hash table of the words, an array of 1-grams, and a hash table for
//! each higher order.

use super::bytes::{Image, Sections};
use super::header::{Header, check_version};
use super::{Found, LEADS_NOWHERE, Lookup, hash};
use crate::ngram::error::Cause;

const KEY_BYTES: u64 = 8;

/// Linear probing. A slot has a 64-bit key, which is 0 where vacant, and then its value.
struct HashTable {
    start: u64,
    slots: u64,
    slot_bytes: u64,
    /// Only damage makes a longer run of full slots, which every look-up would have to cross.
    longest_run: u64,
}

impl HashTable {
    fn new(
        sections: &mut Sections<'_>,
        header: &Header,
        entries: u64,
        value_bytes: u64,
        what: &str,
    ) -> Result<Self, Cause> {
        // The format rounds this product to single precision.
        let slots = ((header.slots_per_entry * entries as f32) as u64).max(entries + 1);
        let slot_bytes = KEY_BYTES + value_bytes;
        let start = sections.take(slots, slot_bytes, what)?;
        if (0..slots).all(|slot| sections.image.u64(start + slot * slot_bytes) != 0) {
            return Err(Cause::Damaged(format!("the table of its {what} has no vacant slot")));
        }
        // The chance of a run falls as exp(−length · vacant² / 2). The floor leaves room for the
        // n-grams that KenLM restores in a pruned model, which the header does not count.
        let vacant = 1.0 - entries as f64 / slots as f64;
        let longest_run = ((200.0 / (vacant * vacant)) as u64).max(1 << 16).min(slots);
        Ok(Self { start, slots, slot_bytes, longest_run })
    }

    /// The offset of the key's value.
    #[inline]
    fn find(&self, image: Image<'_>, key: u64) -> Option<u64> {
        let mut slot = key % self.slots;
        for _ in 0..self.longest_run {
            let at = self.start + slot * self.slot_bytes;
            match image.u64(at) {
                0 => break,
                found if found == key => return Some(at + KEY_BYTES),
                _ => slot = if slot + 1 == self.slots { 0 } else { slot + 1 },
            }
        }
        None
    }
}

pub(super) struct Probing {
    pub entries: u32,
    words: HashTable,
    unigrams: u64,
    /// Of a probability, a back-off and any rest cost, which only translation systems use.
    weights_bytes: u64,
    /// From the 2-grams up. The last has only probabilities.
    tables: Vec<HashTable>,
}

impl Probing {
    pub fn new(
        sections: &mut Sections<'_>,
        header: &Header,
        has_rest_costs: bool,
    ) -> Result<Self, Cause> {
        let (image, counts) = (sections.image, &header.counts);
        let preface = sections.take(2, 4, "words")?;
        check_version("table of words", image.u32(preface), 0)?;
        // The count of 1-grams leaves out an `<unk>` that the ARPA file lacked.
        let entries = image.u32(preface + 4);
        if !(1..=counts[0] + 1).contains(&entries.into()) {
            return Err(Cause::Damaged(format!(
                "it has {entries} words for {} 1-grams",
                counts[0]
            )));
        }
        let words = HashTable::new(sections, header, counts[0], 4, "words")?;
        let weights_bytes = if has_rest_costs { 12 } else { 8 };
        let unigrams = sections.take(counts[0] + 1, weights_bytes, "1-grams")?;
        let mut tables = Vec::new();
        for (order, &count) in (2..).zip(&counts[1..]) {
            let value_bytes = if order == counts.len() { 4 } else { weights_bytes };
            tables.push(HashTable::new(
                sections,
                header,
                count,
                value_bytes,
                &format!("{order}-grams"),
            )?);
        }
        Ok(Self { entries, words, unigrams, weights_bytes, tables })
    }

    /// A probability's sign bit is cleared if a longer n-gram ends in this one.
    #[inline]
    fn weights(image: Image<'_>, at: u64, key: u64) -> Found<Option<u64>> {
        let marked = image.f32(at);
        let longer = marked.is_sign_positive().then_some(key);
        Found { log10: -marked.abs(), backoff: image.f32(at + 4), place: at, longer }
    }
}

impl Lookup for Probing {
    /// The n-gram's key, if there are longer ones.
    type Longer = Option<u64>;

    fn word(&self, image: Image<'_>, hash: u64) -> Option<u32> {
        self.words.find(image, hash).map(|at| image.u32(at)).filter(|&word| word < self.entries)
    }

    #[inline]
    fn unigram(&self, image: Image<'_>, word: u32) -> Found<Self::Longer> {
        Self::weights(image, self.unigrams + u64::from(word) * self.weights_bytes, word.into())
    }

    #[inline]
    fn lengthen(
        &self,
        image: Image<'_>,
        length: usize,
        longer: &Self::Longer,
        earlier: u32,
    ) -> Option<Found<Self::Longer>> {
        let key = hash::with_earlier((*longer)?, earlier);
        let at = self.tables.get(length - 1)?.find(image, key)?;
        Some(if length == self.tables.len() {
            Found { log10: image.f32(at), backoff: LEADS_NOWHERE, place: at, longer: None }
        } else {
            Self::weights(image, at, key)
        })
    }
}
