//! Finds a vocabulary's letters for a text, and the fewest tokens for a word.

use std::collections::HashMap;

use super::letters::{is_invisible, is_letter};
use super::{Alphabet, Marking, Vocabulary};

pub(super) enum Reading {
    Within,
    Break,
    Missing,
}

/// A count of tokens, and the last of them: where it starts, and any bare word mark before it.
#[derive(Clone, Copy)]
struct Spelling {
    count: usize,
    start: usize,
    token: u32,
    mark: Option<u32>,
}

pub(super) struct Speller {
    pub(super) marking: Marking,
    alphabet: Alphabet,
    /// The tokens that start a word, and those that continue one, by their letters.
    starts: HashMap<Box<str>, u32>,
    continuations: HashMap<Box<str>, u32>,
    /// The bytes of the longest.
    longest: usize,
}

impl Speller {
    pub(super) fn new(vocabulary: &Vocabulary, blank: usize) -> Self {
        let (ordinary, mut alphabet) = (vocabulary.alphabet(), Alphabet::default());
        let (mut starts, mut continuations, mut longest) = (HashMap::new(), HashMap::new(), 0);
        for id in (0..vocabulary.len() as u32).rev() {
            let Some(piece) = vocabulary.piece(id).filter(|_| id as usize != blank) else {
                continue;
            };
            let pieces = if piece.starts_word { &mut starts } else { &mut continuations };
            pieces.insert(piece.text.into(), id);
            longest = piece.text.len().max(longest);
            for character in piece.text.chars() {
                // Punctuation that occurs only within longer tokens cannot be relied on.
                let is_alone = !piece.starts_word && piece.text.len() == character.len_utf8();
                if ordinary.contains(character) && (is_alone || is_letter(character)) {
                    alphabet.insert(character);
                }
            }
        }
        let marking = match vocabulary.marking() {
            Marking::Separator(separator) if separator as usize == blank => Marking::Unmarked,
            marking => marking,
        };
        Self { marking, alphabet, starts, continuations, longest }
    }

    /// Appends the vocabulary's form of the character at `column`, if it has one.
    pub(super) fn read(
        &self,
        line: &[char],
        column: usize,
        letters: &mut Vec<(char, usize)>,
    ) -> Reading {
        let Some(&character) = line.get(column).filter(|character| !character.is_whitespace())
        else {
            return Reading::Break;
        };
        let is_inner =
            !letters.is_empty() && line.get(column + 1).is_some_and(|next| next.is_alphanumeric());
        let plain = if is_inner && matches!(character, '’' | 'ʼ') { '\'' } else { character };
        let forms: [&mut dyn Iterator<Item = char>; 3] =
            [&mut [character].into_iter(), &mut plain.to_uppercase(), &mut plain.to_lowercase()];
        let before = letters.len();
        for form in forms {
            for letter in form {
                letters.push((letter, column));
            }
            if letters[before..].iter().all(|letter| self.alphabet.contains(letter.0)) {
                return Reading::Within;
            }
            letters.truncate(before);
        }
        match character {
            '\'' | '’' | 'ʼ' => Reading::Within,
            _ if is_invisible(character) => Reading::Within,
            _ if is_letter(character) => Reading::Missing,
            _ => Reading::Break,
        }
    }

    /// The bare word mark, if one is needed, and the fewest tokens for `word`. Fails with the furthest byte reached.
    pub(super) fn spell(&self, word: &str) -> Result<(Option<u32>, Vec<u32>), usize> {
        let is_marked = matches!(self.marking, Marking::SentencePiece | Marking::WordPiece);
        let bare_mark = self.starts.get("").copied().filter(|_| is_marked);
        // The shortest spelling of each prefix.
        let mut best: Vec<Option<Spelling>> = vec![None; word.len() + 1];
        for start in 0..word.len() {
            let Some(count) = best[start].map(|found| found.count).or((start == 0).then_some(0))
            else {
                continue;
            };
            for end in start + 1..=word.len().min(start + self.longest) {
                let find = |starts_word: bool| {
                    let pieces = if starts_word { &self.starts } else { &self.continuations };
                    pieces.get(word.get(start..end)?).copied()
                };
                let found = match find(is_marked && start == 0) {
                    Some(token) => Some(Spelling { count: count + 1, start, token, mark: None }),
                    None if start == 0 && bare_mark.is_some() => find(false)
                        .map(|token| Spelling { count: 2, start, token, mark: bare_mark }),
                    None => None,
                };
                if found
                    .is_some_and(|found| best[end].is_none_or(|known| found.count < known.count))
                {
                    best[end] = found;
                }
            }
        }
        let (mut end, mut tokens, mut mark) = (word.len(), Vec::new(), None);
        while end > 0 {
            let last =
                best[end].ok_or_else(|| best.iter().rposition(Option::is_some).unwrap_or(0))?;
            (end, mark) = (last.start, last.mark);
            tokens.push(last.token);
        }
        tokens.reverse();
        Ok((mark, tokens))
    }
}
