//! A lexicon's words with their symbols, and the reading of tokens as those words.

use std::collections::{BTreeSet, HashSet};

use super::Lexicon;
use super::symbols::{SPACE, Symbols, push};
use crate::beam::Token;
use crate::hotword::patterns::{pattern, respell};
use crate::text::marking::is_han;
use crate::text::{Marking, Vocabulary, Word};
use crate::{ArgumentError, Result};

pub(crate) struct Entry {
    /// They end in a space if one must follow the word.
    pub(super) symbols: Box<[u32]>,
    pub word: Box<str>,
    /// What the vocabulary makes of its spelling, if that is not the word in some letter case.
    pub reads: Option<Box<str>>,
}

pub(crate) struct Entries {
    pub(super) symbols: Symbols,
    /// Once finished, in the order of their symbols, which are distinct.
    entries: Vec<Entry>,
    /// The count of all their symbols.
    size: usize,
}

/// The fewest words that lead to a place among a hypothesis's symbols.
#[derive(Clone, Copy)]
struct Reading<'a> {
    words: usize,
    /// Where the last step began.
    start: usize,
    /// `None` if that step was over a space.
    entry: Option<&'a Entry>,
}

impl Entries {
    pub(super) fn of_words(
        vocabulary: &Vocabulary,
        words: &mut dyn Iterator<Item = String>,
    ) -> Result<Self> {
        let alphabet = vocabulary.alphabet();
        let mut entries = Self::new(Symbols::of_bytes(vocabulary, &alphabet));
        for (item, word) in words.enumerate() {
            let (word, mut symbols) = (respell(&word, &alphabet)?, Vec::new());
            for byte in pattern(&word, vocabulary, &alphabet).bytes() {
                push(&mut symbols, byte.into());
            }
            entries.add(&word, symbols, None).map_err(|error| error.in_item(item))?;
        }
        entries.finish()
    }

    pub(super) fn of_spellings(
        vocabulary: &Vocabulary,
        spellings: &mut dyn Iterator<Item = (String, Vec<u32>)>,
    ) -> Result<Self> {
        let mut entries = Self::new(Symbols::of_tokens(vocabulary));
        for (item, (word, tokens)) in spellings.enumerate() {
            let mut symbols = Vec::new();
            for (position, &token) in tokens.iter().enumerate() {
                let (is_token, expected) = (vocabulary.token(token).is_some(), "a token's id");
                ArgumentError::check(is_token, "lexicon", token, expected)
                    .map_err(|error| error.in_item(item).at_position(position))?;
                push(&mut symbols, entries.symbols.of(token)[0]);
            }
            if matches!(vocabulary.marking(), Marking::Separator(_)) && !word.ends_with(is_han) {
                push(&mut symbols, SPACE);
            }
            let reads = Some(vocabulary.text(tokens))
                .filter(|reads| *reads != word && reads.to_uppercase() != word.to_uppercase());
            entries.add(&word, symbols, reads).map_err(|error| error.in_item(item))?;
        }
        entries.finish()
    }

    fn new(symbols: Symbols) -> Self {
        Self { symbols, entries: Vec::new(), size: 0 }
    }

    fn add(
        &mut self,
        word: &str,
        symbols: Vec<u32>,
        reads: Option<String>,
    ) -> Result<(), ArgumentError> {
        if word.trim().is_empty() || symbols.is_empty() {
            return Err(ArgumentError::mismatch("lexicon", "empty", "a word with a spelling"));
        }
        self.size += symbols.len();
        ArgumentError::check_limit("lexicon", symbols.len(), Lexicon::MAX_WORD)?;
        ArgumentError::check_limit("lexicon", self.size, Lexicon::MAX_SIZE)?;
        let word = Vec::from_iter(word.split_whitespace()).join(" ").into();
        self.entries.push(Entry { symbols: symbols.into(), word, reads: reads.map(Box::from) });
        Ok(())
    }

    /// Of words with one spelling, the first stays.
    fn finish(mut self) -> Result<Self> {
        if self.entries.is_empty() {
            return Err(ArgumentError::mismatch("lexicon", "empty", "at least one word").into());
        }
        self.entries.sort_by(|a, b| a.symbols.cmp(&b.symbols));
        self.entries.dedup_by(|later, first| later.symbols == first.symbols);
        Ok(self)
    }

    pub fn all(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Those of `words` that no entry spells. Chinese is passed over, since it shows no words.
    pub fn lacking<'w>(&self, words: &mut dyn Iterator<Item = &'w str>) -> BTreeSet<&'w str> {
        let mut known = HashSet::new();
        for entry in &self.entries {
            let text = entry.reads.as_ref().unwrap_or(&entry.word);
            known.extend(text.split(|c| c == ' ' || is_han(c)).map(str::to_uppercase));
        }
        words
            .filter(|word| !word.contains(is_han) && !known.contains(&word.to_uppercase()))
            .collect()
    }

    /// The fewest words that spell the longest start of `tokens`.
    pub(super) fn words(&self, tokens: &[Token]) -> Vec<Word> {
        let (mut symbols, mut frames) = (Vec::new(), Vec::new());
        for token in tokens {
            for &symbol in self.symbols.of(token.id) {
                frames.extend(push(&mut symbols, symbol).then_some(token.frame));
            }
        }
        push(&mut symbols, SPACE);

        let readings = self.readings(&symbols);
        let (mut end, mut words) =
            (readings.iter().rposition(Option::is_some).unwrap_or(0), vec![]);
        while let Some(Reading { start, entry, .. }) = readings[end].filter(|_| end > 0) {
            if let Some(entry) = entry {
                let last = frames[end - 1 - usize::from(symbols[end - 1] == SPACE)];
                let text = entry.word.to_string();
                words.push(Word { text, start: frames[start], end: last.saturating_add(1) });
            }
            end = start;
        }
        words.reverse();
        words
    }

    fn readings(&self, symbols: &[u32]) -> Vec<Option<Reading<'_>>> {
        let mut readings = vec![None; symbols.len() + 1];
        readings[0] = Some(Reading { words: 0, start: 0, entry: None });
        for start in 0..symbols.len() {
            let Some(Reading { words, .. }) = readings[start] else { continue };
            let mut offer = |end: usize, entry: Option<_>| {
                let words = words + usize::from(entry.is_some());
                if readings[end].is_none_or(|known| words <= known.words) {
                    readings[end] = Some(Reading { words, start, entry });
                }
            };
            if symbols[start] == SPACE {
                offer(start + 1, None);
            }
            let mut entries = &self.entries[..];
            for (depth, symbol) in symbols[start..].iter().enumerate() {
                let order = |entry: &Entry| entry.symbols.get(depth).cmp(&Some(symbol));
                entries = &entries[entries.partition_point(|entry| order(entry).is_lt())..];
                entries = &entries[..entries.partition_point(|entry| order(entry).is_eq())];
                let Some(shortest) = entries.first() else { break };
                if shortest.symbols.len() == depth + 1 {
                    offer(start + depth + 1, Some(shortest));
                }
            }
        }
        readings
    }
}
