//! The `trie` structure: the sorted hashes of the words, an array of 1-grams, and bit-packed records
//! for each higher order. An n-gram's children put one more word before it, and are sorted by it.

use std::cmp::Ordering;
use std::ops::Range;

use super::bytes::{Image, Sections, partition_point, width_of};
use super::header::{Header, check_version};
use super::pointers::Pointers;
use super::{Found, LEADS_NOWHERE, Lookup};
use crate::ngram::error::Cause;

/// A probability, a back-off, and the 64-bit number of the first child.
const UNIGRAM_BYTES: u64 = 16;

const MAX_QUANTISED_BITS: u32 = 25;

/// One weight in a record.
#[derive(Clone, Copy)]
enum Weight {
    Float,
    /// A float without its sign bit.
    Negative,
    /// An index into the floats at `table`.
    Quantised {
        width: u32,
        table: u64,
    },
}

impl Weight {
    fn quantised(sections: &mut Sections<'_>, width: u32) -> Result<Self, Cause> {
        if !(1..=MAX_QUANTISED_BITS).contains(&width) {
            return Err(Cause::Damaged(format!("its weights are quantised to {width} bits")));
        }
        Ok(Self::Quantised { width, table: sections.take(1 << width, 4, "quantised weights")? })
    }

    fn width(self) -> u32 {
        match self {
            Self::Float => 32,
            Self::Negative => 31,
            Self::Quantised { width, .. } => width,
        }
    }

    #[inline]
    fn read(self, image: Image<'_>, bit: u64) -> f32 {
        match self {
            Self::Float => f32::from_bits(image.bits(bit, 32) as u32),
            Self::Negative => -f32::from_bits(image.bits(bit, 31) as u32),
            Self::Quantised { width, table } => image.f32(table + 4 * image.bits(bit, width)),
        }
    }
}

/// The records of one order. Each has a word, its weights, and a pointer to its first child.
struct Level {
    first_bit: u64,
    count: u64,
    record_bits: u64,
    log10: Weight,
    /// Bits into a record.
    log10_at: u64,
    /// The highest order has none.
    inner: Option<Inner>,
}

struct Inner {
    backoff: Weight,
    backoff_at: u64,
    pointers: Pointers,
    pointer_at: u64,
}

pub(super) struct Trie {
    pub entries: u32,
    /// Word `i + 1` has hash number `i`.
    hashes: u64,
    unigrams: u64,
    word_bits: u32,
    /// From the 2-grams up.
    levels: Vec<Level>,
}

impl Trie {
    pub fn new(
        sections: &mut Sections<'_>,
        header: &Header,
        is_quantised: bool,
        has_short_pointers: bool,
    ) -> Result<Self, Cause> {
        let (image, counts) = (sections.image, &header.counts);
        let preface = sections.take(counts[0] + 1, 8, "words")?;
        let hashed = image.u64(preface);
        if hashed >= counts[0] {
            return Err(Cause::Damaged(format!("it has {hashed} words for {} 1-grams", counts[0])));
        }
        let weights = weights_of_levels(sections, counts.len(), is_quantised)?;
        let unigrams = sections.take(counts[0] + 2, UNIGRAM_BYTES, "1-grams")?;
        let most_dropped = if has_short_pointers && counts.len() > 2 {
            Some(Pointers::most_dropped(sections)?)
        } else {
            None
        };

        let (word_bits, mut levels) = (width_of(counts[0]), Vec::new());
        for (order, (log10, backoff)) in (2..).zip(weights) {
            let (count, what) = (counts[order - 1], format!("{order}-grams"));
            let mut log10_at = u64::from(word_bits);
            let mut record_bits = log10_at + u64::from(log10.width());
            let mut inner = None;
            if let Some(backoff) = backoff {
                let pointers = Pointers::new(sections, count, counts[order], most_dropped, &what)?;
                let mut backoff_at = record_bits;
                if is_quantised {
                    (backoff_at, log10_at) = (log10_at, log10_at + u64::from(backoff.width()));
                }
                let pointer_at = record_bits + u64::from(backoff.width());
                record_bits = pointer_at + u64::from(pointers.width);
                inner = Some(Inner { backoff, backoff_at, pointers, pointer_at });
            }
            // One more record ends the last one's children, and padding allows 64-bit reads.
            let start = sections.take(((count + 1) * record_bits).div_ceil(8) + 8, 1, &what)?;
            levels.push(Level { first_bit: 8 * start, count, record_bits, log10, log10_at, inner });
        }
        Ok(Self { entries: hashed as u32 + 1, hashes: preface + 8, unigrams, word_bits, levels })
    }
}

/// How each order from the second on stores its probabilities, and its back-offs if it has any.
fn weights_of_levels(
    sections: &mut Sections<'_>,
    orders: usize,
    is_quantised: bool,
) -> Result<Vec<(Weight, Option<Weight>)>, Cause> {
    let are_inner = (2..=orders).map(|order| order < orders);
    if !is_quantised {
        return Ok(are_inner
            .map(|inner| (Weight::Negative, inner.then_some(Weight::Float)))
            .collect());
    }
    let preface = sections.take(8, 1, "quantised weights")?;
    let [version, log10_bits, backoff_bits] =
        [0, 1, 2].map(|at| sections.image.u8(preface + at).into());
    check_version("quantisation", version, 2)?;
    let mut weights = Vec::new();
    for is_inner in are_inner {
        let log10 = Weight::quantised(sections, log10_bits)?;
        let backoff = is_inner.then(|| Weight::quantised(sections, backoff_bits));
        weights.push((log10, backoff.transpose()?));
    }
    Ok(weights)
}

impl Lookup for Trie {
    /// The numbers of the children's records.
    type Longer = Range<u64>;

    fn word(&self, image: Image<'_>, hash: u64) -> Option<u32> {
        let (count, hash_at) =
            (u64::from(self.entries) - 1, |index| image.u64(self.hashes + 8 * index));
        let index = partition_point(count, |index| hash_at(index) < hash);
        // Of a word that was listed twice, one copy has all the n-grams.
        let mut copies = (index..count.min(index + 2))
            .filter(|&index| hash_at(index) == hash)
            .map(|index| index as u32 + 1);
        let first = copies.next()?;
        Some(copies.find(|&word| !self.unigram(image, word).longer.is_empty()).unwrap_or(first))
    }

    #[inline]
    fn unigram(&self, image: Image<'_>, word: u32) -> Found<Self::Longer> {
        let at = self.unigrams + u64::from(word) * UNIGRAM_BYTES;
        let longer = image.u64(at + 8)..image.u64(at + UNIGRAM_BYTES + 8);
        Found { log10: image.f32(at), backoff: image.f32(at + 4), place: 8 * at, longer }
    }

    #[inline]
    fn lengthen(
        &self,
        image: Image<'_>,
        length: usize,
        longer: &Self::Longer,
        earlier: u32,
    ) -> Option<Found<Self::Longer>> {
        let level = self.levels.get(length - 1)?;
        let bit_of = |record| level.first_bit + record * level.record_bits;
        let word_of = |record| image.bits(bit_of(record), self.word_bits);
        let records = longer.start..longer.end.min(level.count);
        let record = search(records, 0..self.entries.into(), earlier.into(), word_of)?;
        let place = bit_of(record);
        let log10 = level.log10.read(image, place + level.log10_at);
        let Some(inner) = &level.inner else {
            return Some(Found { log10, backoff: LEADS_NOWHERE, place, longer: 0..0 });
        };
        let low_bits = |record| image.bits(bit_of(record) + inner.pointer_at, inner.pointers.width);
        let longer =
            inner.pointers.children(image, record, [low_bits(record), low_bits(record + 1)]);
        Some(Found {
            log10,
            backoff: inner.backoff.read(image, place + inner.backoff_at),
            place,
            longer,
        })
    }
}

/// Finds `wanted` among ascending words that lie in `words`. They are numbered in the order of their
/// hashes, so interpolation takes few steps. Bisection takes over in case it does not.
#[inline]
fn search(
    mut records: Range<u64>,
    mut words: Range<u64>,
    wanted: u64,
    word_of: impl Fn(u64) -> u64,
) -> Option<u64> {
    const INTERPOLATIONS: u32 = 8;
    let mut steps = 0;
    while !records.is_empty() && words.contains(&wanted) {
        let count = records.end - records.start;
        let ahead = if steps < INTERPOLATIONS {
            count.saturating_mul(wanted - words.start) / (words.end - words.start)
        } else {
            count / 2
        };
        let record = records.start + ahead;
        let word = word_of(record);
        match word.cmp(&wanted) {
            Ordering::Equal => return Some(record),
            Ordering::Less => (records.start, words.start) = (record + 1, word + 1),
            Ordering::Greater => (records.end, words.end) = (record, word),
        }
        steps += 1;
    }
    None
}
