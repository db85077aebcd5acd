//! Brings a model's entries and a vocabulary's tokens into one letter case.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::model::Model;
use crate::Result;
use crate::schedule::reserved;
use crate::text::Vocabulary;
use crate::text::marking::{is_name, named_byte};

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Lower,
    Upper,
}

impl Case {
    /// Whether `letter` is in the opposite case.
    fn excludes(self, letter: char) -> bool {
        if self == Self::Lower { letter.is_uppercase() } else { letter.is_lowercase() }
    }
}

/// So many of the likeliest entries show which case a model's text was mostly in.
const LEADING: usize = 20;

/// Counts of what is in each case.
#[derive(Clone, Copy, Default)]
struct Tally {
    lower: usize,
    upper: usize,
}

impl Tally {
    fn add(&mut self, text: &str) {
        self.lower += usize::from(text.contains(char::is_lowercase));
        self.upper += usize::from(text.contains(char::is_uppercase));
    }

    /// The case that is over `times` as frequent as the other.
    fn dominant(self, times: usize) -> Option<Case> {
        if self.lower > times * self.upper {
            Some(Case::Lower)
        } else {
            (self.upper > times * self.lower).then_some(Case::Upper)
        }
    }
}

/// A side that has one case imposes it on the other. If both have both, case is kept.
#[derive(Default)]
pub(super) struct Folding {
    of_entries: Option<Case>,
    of_tokens: Option<Case>,
    /// Of entries that fold into one, the one in this case is preferred.
    usual: Option<Case>,
    /// Whether most entries are in the other case.
    folds_most: bool,
    /// Whether `I` pairs with `ı`, and `İ` with `i`.
    is_turkic: bool,
    /// Those of the tokens. A vocabulary in capitals may have `ß`, which must not become `SS`.
    letters: BTreeSet<char>,
}

impl Folding {
    /// `entries` are the model's likeliest, in descending order.
    pub fn new(entries: &[&str], vocabulary: &Vocabulary) -> Self {
        let mut letters = BTreeSet::new();
        for piece in (0..vocabulary.len() as u32).filter_map(|id| vocabulary.piece(id)) {
            if !is_symbol(piece.text) {
                letters.extend(piece.text.chars());
            }
        }
        let (mut in_tokens, mut in_entries) = (Tally::default(), Tally::default());
        letters.iter().for_each(|letter| in_tokens.add(letter.encode_utf8(&mut [0; 4])));
        entries.iter().filter(|entry| !is_symbol(entry)).for_each(|entry| in_entries.add(entry));
        let mut leading = Tally::default();
        entries.get(..LEADING).into_iter().flatten().for_each(|entry| leading.add(entry));
        let turkic = entries.iter().filter(|entry| entry.contains(['ı', 'İ'])).count();

        // A few strays, such as `ß` among capitals or "I" among small words, make no second case.
        let (tokens_case, entries_case) = (in_tokens.dominant(5), in_entries.dominant(200));
        let case = tokens_case.or(entries_case);
        Self {
            of_entries: case,
            of_tokens: case.filter(|_| tokens_case.is_none()),
            usual: leading.dominant(2).or(case),
            folds_most: case.is_some()
                && in_entries.dominant(1).is_some_and(|most| Some(most) != case),
            is_turkic: 100 * turkic > entries.len(),
            letters: if tokens_case.is_some() { letters } else { BTreeSet::new() },
        }
    }

    /// Whether the two sides differ in more than a few entries.
    pub fn is_notable(&self) -> bool {
        self.folds_most || self.of_tokens.is_some()
    }

    pub fn entry<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.fold(text, self.of_entries)
    }

    pub fn token<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.fold(text, self.of_tokens)
    }

    fn fold<'a>(&self, text: &'a str, case: Option<Case>) -> Cow<'a, str> {
        let is_other = |letter| case.is_some_and(|case| case.excludes(letter));
        if !text.contains(is_other) || is_symbol(text) {
            return Cow::Borrowed(text);
        }
        let mut folded = String::with_capacity(text.len());
        for (at, letter) in text.char_indices() {
            match letter {
                _ if !is_other(letter) => folded.push(letter),
                _ if !letter.is_ascii() && self.letters.contains(&letter) => folded.push(letter),
                'I' if self.is_turkic => folded.push('ı'),
                'i' if self.is_turkic => folded.push('İ'),
                'İ' => folded.push('i'),
                'Σ' if at > 0 && text[at..] == *"Σ" => folded.push('ς'),
                _ if letter.is_uppercase() => folded.extend(letter.to_lowercase()),
                _ => folded.extend(letter.to_uppercase()),
            }
        }
        Cow::Owned(folded)
    }

    /// The model's ordinary entries, folded and sorted. Of several that become the same, the one
    /// in the model's usual case stays, unless another is ten times as likely.
    pub fn entries<'a>(&self, model: &'a Model) -> Result<Vec<Entry<'a>>> {
        let mut entries = reserved(model.entries())?;
        let is_unusual = |letter| self.usual.is_some_and(|case| case.excludes(letter));
        entries.extend(model.ordinary_words().map(|(word, text)| Entry {
            text: self.entry(text),
            word,
            is_usual: !text.contains(is_unusual),
        }));
        let claim = |entry: &Entry<'_>| model.unigram_log10(entry.word) + f32::from(entry.is_usual);
        entries.sort_unstable_by(|a, b| {
            a.text
                .cmp(&b.text)
                .then_with(|| claim(b).total_cmp(&claim(a)).then(a.word.cmp(&b.word)))
        });
        entries.dedup_by(|a, b| a.text == b.text);
        Ok(entries)
    }
}

/// A word of the model, in the case that it is looked up in.
pub(super) struct Entry<'a> {
    pub text: Cow<'a, str>,
    pub word: u32,
    is_usual: bool,
}

/// Whether its letters spell nothing, as in `<unk>` and `<0xC3>`.
pub(super) fn is_symbol(text: &str) -> bool {
    is_name(text) || named_byte(text).is_some()
}
