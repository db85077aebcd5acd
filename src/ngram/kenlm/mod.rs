//! KenLM's binary files, which are scored where they lie.
//!
//! A file has a header, then one of two structures, then perhaps the spellings of its words. Opening
//! it checks that these fit its length, and reads no n-gram. So the numbers in it are never trusted:
//! every read is bounded, every loop has a limit, and every weight is made finite.

mod bytes;
mod hash;
mod header;
mod histories;
mod pointers;
mod probing;
mod trie;

pub(super) use bytes::Bytes;
use bytes::{Image, Sections};
use header::{Header, Structure};
use histories::Histories;
use probing::Probing;
use trie::Trie;

use super::error::Cause;
use super::model::{History, Model, WEIGHT_LIMIT, WordScore};

/// How every binary starts.
pub(super) const SIGNATURE: &[u8] = b"mmap lm ";

/// The number of `<unk>`, which has no hash.
pub(super) const UNKNOWN: u32 = 0;

/// The back-off of an n-gram that begins no longer one, and so need not be remembered.
const LEADS_NOWHERE: f32 = -0.0;

/// An n-gram in the file.
struct Found<Longer> {
    log10: f32,
    backoff: f32,
    /// No other n-gram has the same.
    place: u64,
    longer: Longer,
}

/// What the two structures have in common: they reach an n-gram from its last word, backwards.
trait Lookup {
    /// Leads to the n-grams that have one more word in front.
    type Longer;

    /// The word whose spelling has this hash.
    fn word(&self, image: Image<'_>, hash: u64) -> Option<u32>;

    fn unigram(&self, image: Image<'_>, word: u32) -> Found<Self::Longer>;

    /// Puts `earlier` before an n-gram of `length` words.
    fn lengthen(
        &self,
        image: Image<'_>,
        length: usize,
        longer: &Self::Longer,
        earlier: u32,
    ) -> Option<Found<Self::Longer>>;
}

enum Layout {
    Probing(Probing),
    Trie(Trie),
}

pub(super) struct Binary {
    bytes: Bytes,
    layout: Layout,
    order: usize,
    pub ngrams: u64,
    entries: u32,
    /// Where the spellings start, each with a zero byte after it. `build_binary -v` omits them.
    spellings: Option<usize>,
    histories: Histories,
}

impl Binary {
    pub fn new(bytes: Bytes) -> Result<Self, Cause> {
        let mut sections = Sections { image: Image(&bytes), end: 0 };
        let header = Header::read(&mut sections)?;
        let (entries, layout) = match header.structure {
            Structure::Probing { has_rest_costs } => {
                let probing = Probing::new(&mut sections, &header, has_rest_costs)?;
                (probing.entries, Layout::Probing(probing))
            }
            Structure::Trie { is_quantised, has_short_pointers } => {
                let trie = Trie::new(&mut sections, &header, is_quantised, has_short_pointers)?;
                (trie.entries, Layout::Trie(trie))
            }
        };
        let spellings = header.has_spellings.then_some(sections.end as usize);
        if let Some(start) = spellings {
            check_spellings(&bytes[start..], entries)?;
        }
        Ok(Self {
            bytes,
            layout,
            order: header.counts.len(),
            ngrams: header.counts.iter().sum(),
            entries,
            spellings,
            histories: Histories::new(entries),
        })
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn entries(&self) -> usize {
        self.entries as usize
    }

    pub fn find(&self, spelling: &[u8]) -> Option<u32> {
        let (image, hash) = (Image(&self.bytes), hash::of_spelling(spelling));
        match &self.layout {
            Layout::Probing(probing) => probing.word(image, hash),
            Layout::Trie(trie) => trie.word(image, hash),
        }
    }

    /// Of every word in turn, or of none if the file has no spellings.
    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        let text = self.spellings.map(|start| &self.bytes[start..]);
        text.into_iter().flat_map(|text| text.split(|&byte| byte == 0)).take(self.entries())
    }

    pub fn unigram_log10(&self, word: u32) -> f32 {
        let image = Image(&self.bytes);
        let log10 = match &self.layout {
            Layout::Probing(probing) => probing.unigram(image, word).log10,
            Layout::Trie(trie) => trie.unigram(image, word).log10,
        };
        finite(log10).min(0.0)
    }

    pub fn advance(&self, history: History, word: u32) -> WordScore {
        match &self.layout {
            Layout::Probing(probing) => self.advance_in(probing, history, word),
            Layout::Trie(trie) => self.advance_in(trie, history, word),
        }
    }

    fn advance_in(&self, lookup: &impl Lookup, history: History, word: u32) -> WordScore {
        let image = Image(&self.bytes);
        // Latest first.
        let mut words = [0; Model::MAX_ORDER];
        let words = &mut words[..self.order.min(history.length as usize + 1)];
        words[0] = word;
        self.histories.unpack(history, &mut words[1..]);

        let (mut log10, mut matched, mut kept, mut kept_place) = (0.0, 0, 0, 0);
        for_each_ending(lookup, image, words, |length, found| {
            (log10, matched) = (finite(found.log10).min(0.0), length);
            if found.backoff.to_bits() != LEADS_NOWHERE.to_bits() {
                (kept, kept_place) = (length, found.place);
            }
        });
        if matched < words.len() {
            for_each_ending(lookup, image, &words[1..], |length, found| {
                log10 += if length >= matched { finite(found.backoff) } else { 0.0 };
            });
        }
        let history = self.histories.pack(&words[..kept], kept_place);
        WordScore { log10, length: matched, unknown: word == UNKNOWN, history }
    }
}

/// Visits the listed n-grams that end `words`, which are latest first, from the 1-gram up.
#[inline]
fn for_each_ending<L: Lookup>(
    lookup: &L,
    image: Image<'_>,
    words: &[u32],
    mut visit: impl FnMut(usize, &Found<L::Longer>),
) {
    let mut found = lookup.unigram(image, words[0]);
    visit(1, &found);
    for length in 1..words.len() {
        let Some(longer) = lookup.lengthen(image, length, &found.longer, words[length]) else {
            break;
        };
        found = longer;
        visit(length + 1, &found);
    }
}

#[inline]
fn finite(weight: f32) -> f32 {
    if weight > -WEIGHT_LIMIT { weight.min(WEIGHT_LIMIT) } else { -WEIGHT_LIMIT }
}

/// They come last, so finding them in place confirms the size of every section.
fn check_spellings(text: &[u8], entries: u32) -> Result<(), Cause> {
    if !text.starts_with(b"<unk>\0") {
        return Err(Cause::Damaged("its words do not follow its n-grams".into()));
    }
    let found = memchr::memchr_iter(0, text).count();
    if found < entries as usize {
        return Err(Cause::Damaged(format!("it ends after {found} of its {entries} words")));
    }
    Ok(())
}
