//! What each token adds to the words of a hypothesis.

use std::collections::HashMap;

use super::folding::{Folding, is_symbol};
use super::model::Model;
use crate::text::marking::{Part, is_han};
use crate::text::{Marking, Vocabulary};

/// Longer entries count as unspellable, which bounds the work of trying.
const LONGEST_WORD: usize = 256;

#[derive(Clone)]
pub(super) struct Piece {
    pub text: Box<[u8]>,
    pub letters: u32,
    pub starts_word: bool,
    pub ends_word: bool,
}

/// The piece of each id.
#[derive(Clone)]
pub(super) struct Pieces {
    pub listed: Vec<Piece>,
    /// Stands in for an id that has no token.
    pub nameless: Piece,
}

impl Pieces {
    pub fn new(model: &Model, vocabulary: &Vocabulary, folding: &Folding) -> Self {
        let unmarked = vocabulary.marking() == Marking::Unmarked;
        // No UTF-8 text has this byte, so it makes its word unknown.
        let nameless =
            Piece { text: [0xff].into(), letters: 1, starts_word: unmarked, ends_word: false };
        let parts_han = !has_longer_han_words(model);
        let piece = |id| {
            let Some(Part { starts_word, bytes, ends_word }) = vocabulary.part(id) else {
                return nameless.clone();
            };
            let text = str::from_utf8(&bytes).ok();
            let is_word = parts_han && text.is_some_and(|text| text.starts_with(is_han));
            let continues_character = bytes.first().is_some_and(|byte| (0x80..0xc0).contains(byte));
            Piece {
                letters: String::from_utf8_lossy(&bytes).chars().count() as u32,
                text: text.map_or((*bytes).into(), |text| folding.token(text).as_bytes().into()),
                starts_word: starts_word || is_word || unmarked && !continues_character,
                ends_word: ends_word || is_word,
            }
        };
        Self { listed: (0..vocabulary.len() as u32).map(piece).collect(), nameless }
    }

    #[inline]
    pub fn get(&self, id: u32) -> &Piece {
        self.listed.get(id as usize).unwrap_or(&self.nameless)
    }

    /// Whether no token spells more than a letter. A Chinese character says as much as a subword.
    pub fn are_letters(&self) -> bool {
        let mut texts = self.listed.iter().filter_map(|piece| str::from_utf8(&piece.text).ok());
        texts.all(|text| is_symbol(text) || text.chars().count() <= 1 && !text.contains(is_han))
    }

    /// Whether most tokens are words by themselves, as in Chinese.
    pub fn are_words(&self) -> bool {
        let continues_word = |piece: &&Piece| !piece.starts_word && !piece.ends_word;
        10 * self.listed.iter().filter(continues_word).count() < self.listed.len()
    }

    /// Tells whether some sequence of tokens makes a text one word.
    pub fn speller(&self) -> impl Fn(&str) -> bool {
        let mut by_text = HashMap::<&[u8], Vec<&Piece>>::new();
        for piece in &self.listed {
            by_text.entry(&piece.text).or_default().push(piece);
        }
        move |word| {
            let word = word.as_bytes();
            if word.len() > LONGEST_WORD {
                return false;
            }
            let mut reached = vec![false; word.len() + 1];
            reached[0] = true;
            for start in 0..word.len() {
                for end in start + 1..=word.len() {
                    let fits = |piece: &&Piece| {
                        (start == 0 || !piece.starts_word)
                            && (end == word.len() || !piece.ends_word)
                    };
                    reached[end] = reached[end]
                        || reached[start]
                            && by_text
                                .get(&word[start..end])
                                .is_some_and(|same| same.iter().any(fits));
                }
            }
            reached[word.len()]
        }
    }
}

fn has_longer_han_words(model: &Model) -> bool {
    let words = model.ordinary_words().filter(|(_, word)| word.starts_with(is_han));
    words.map(|(_, word)| if word.chars().nth(1).is_some() { 1 } else { -1 }).sum::<i64>() > 0
}
