//! The symbols that a lexicon is spelled in: bytes for a list of words, and tokens for spellings.

use crate::hotword::spellings::Spellings;
use crate::text::{Alphabet, Marking, Vocabulary};

/// Stands between words. A run of them counts as one.
pub(super) const SPACE: u32 = b' ' as u32;
/// Tokens are numbered from here, past the bytes.
const FIRST_TOKEN: u32 = 256;
/// For a class past the vocabulary. It is in no entry.
const NOTHING: &[u32] = &[u32::MAX];

/// The symbols of each token.
pub(super) struct Symbols {
    symbols: Vec<u32>,
    /// Where each token's symbols start, and where the last one's end.
    starts: Vec<usize>,
}

impl Symbols {
    /// Any tokens that spell a word's bytes spell that word.
    pub fn of_bytes(vocabulary: &Vocabulary, alphabet: &Alphabet) -> Self {
        let spellings = Spellings::new(vocabulary, alphabet);
        let (mut symbols, mut starts) = (Vec::new(), vec![0]);
        for token in 0..vocabulary.len() as u32 {
            symbols.extend(spellings.of(token).iter().map(|&byte| u32::from(byte)));
            starts.push(symbols.len());
        }
        Self { symbols, starts }
    }

    /// Each token but a separator is a symbol of its own.
    pub fn of_tokens(vocabulary: &Vocabulary) -> Self {
        let has_separator = matches!(vocabulary.marking(), Marking::Separator(_));
        let symbol = |token| match vocabulary.piece(token) {
            Some(piece) if has_separator && piece.starts_word => SPACE,
            _ => FIRST_TOKEN + token,
        };
        let symbols = (0..vocabulary.len() as u32).map(symbol).collect();
        Self { symbols, starts: (0..=vocabulary.len()).collect() }
    }

    pub fn tokens(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, token: u32) -> &[u32] {
        match self.starts.get(token as usize..) {
            Some(&[start, end, ..]) => &self.symbols[start..end],
            _ => NOTHING,
        }
    }
}

/// Appends a symbol, unless it is a space at the start or after another. Says whether it did.
pub(super) fn push(symbols: &mut Vec<u32>, symbol: u32) -> bool {
    let counts = symbol != SPACE || symbols.last().is_some_and(|&last| last != SPACE);
    symbols.extend(counts.then_some(symbol));
    counts
}
