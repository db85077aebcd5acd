//! Finds a vocabulary's letters for a text, and the fewest tokens for a word.

use std::collections::HashMap;
use std::ops::Range;

use super::letters::{is_invisible, is_letter};
use super::marking::{is_han, named_byte};
use super::{Alphabet, Marking, Vocabulary};

#[cfg(feature = "ctc")]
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

pub(crate) struct Speller {
    pub(crate) marking: Marking,
    pub(crate) alphabet: Alphabet,
    /// The tokens by their bytes: those within a word, and those that start one, end one, or both.
    tokens: [HashMap<Box<[u8]>, u32>; 4],
    /// The bytes of the longest that begins with each byte.
    pub(super) longest: Vec<usize>,
}

fn place(starts_word: bool, ends_word: bool) -> usize {
    usize::from(starts_word) + 2 * usize::from(ends_word)
}

impl Speller {
    pub(crate) fn new(vocabulary: &Vocabulary, blank: usize) -> Self {
        let (ordinary, mut alphabet) = (vocabulary.alphabet(), Alphabet::default());
        let (mut tokens, mut longest) = ([(); 4].map(|()| HashMap::new()), vec![0; 256]);
        let marking = match vocabulary.marking() {
            Marking::Separator(separator) if separator as usize == blank => Marking::Unmarked,
            marking => marking,
        };
        for id in (0..vocabulary.len() as u32).rev() {
            let Some(part) = vocabulary.part(id).filter(|_| id as usize != blank) else {
                continue;
            };
            // Where a byte also has a token of its own, models use that.
            let is_fallback = vocabulary.token(id).and_then(named_byte).is_some();
            let own = &mut tokens[place(part.starts_word, part.ends_word)];
            if !is_fallback || !own.contains_key(&*part.bytes) {
                own.insert(Box::from(&*part.bytes), id);
            }
            if let Some(&first) = part.bytes.first() {
                longest[usize::from(first)] = part.bytes.len().max(longest[usize::from(first)]);
            }
            if let [byte] = part.bytes[..]
                && (is_fallback || !byte.is_ascii())
            {
                alphabet.insert_byte(byte);
                continue;
            }
            for character in part.bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
                // Punctuation that occurs only within longer tokens cannot be relied on.
                let is_alone = !part.starts_word
                    && !part.ends_word
                    && part.bytes.len() == character.len_utf8();
                let is_in_words = marking == Marking::Words && character == '\'';
                if ordinary.contains(character) && (is_alone || is_in_words || is_letter(character))
                {
                    alphabet.insert(character);
                }
            }
        }
        Self { marking, alphabet, tokens, longest }
    }

    /// Appends the vocabulary's form of the character at `column`, if it has one.
    #[cfg(feature = "ctc")]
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
            _ if is_letter(character) && self.alphabet.can_spell(character) => {
                letters.push((character, column));
                Reading::Within
            }
            _ if is_letter(character) => Reading::Missing,
            _ => Reading::Break,
        }
    }

    pub(super) fn marks_starts(&self) -> bool {
        matches!(
            self.marking,
            Marking::SentencePiece | Marking::WordPiece | Marking::ByteLevel | Marking::Words
        )
    }

    /// The token that starts a word and has no letters.
    pub(super) fn bare_mark(&self) -> Option<u32> {
        self.tokens[place(true, false)].get(&b""[..]).copied().filter(|_| self.marks_starts())
    }

    /// The token for these bytes of `word`.
    pub(super) fn token(&self, word: &str, bytes: Range<usize>, starts_word: bool) -> Option<u32> {
        let marks_ends = matches!(self.marking, Marking::Continuation | Marking::Words);
        let tokens = &self.tokens[place(starts_word, marks_ends && bytes.end == word.len())];
        tokens.get(&word.as_bytes()[bytes]).copied()
    }

    /// The bare word mark, if one is needed, and the fewest tokens for `word`. Fails with the furthest byte reached.
    pub(crate) fn spell(&self, word: &str) -> Result<(Option<u32>, Vec<u32>), usize> {
        let (marks_starts, bare_mark) = (self.marks_starts(), self.bare_mark());
        // The shortest spelling of each prefix.
        let mut best: Vec<Option<Spelling>> = vec![None; word.len() + 1];
        for start in 0..word.len() {
            let Some(count) = best[start].map(|found| found.count).or((start == 0).then_some(0))
            else {
                continue;
            };
            let longest = self.longest[usize::from(word.as_bytes()[start])];
            for end in start + 1..=word.len().min(start + longest) {
                let find = |starts_word: bool| self.token(word, start..end, starts_word);
                let found = match find(marks_starts && start == 0) {
                    Some(token) => Some(Spelling { count: count + 1, start, token, mark: None }),
                    None if start == 0 && bare_mark.is_some() => find(false)
                        .map(|token| Spelling { count: 2, start, token, mark: bare_mark }),
                    // Some vocabularies mark only their other script's words.
                    None if start == 0 && word.starts_with(is_han) => {
                        find(false).map(|token| Spelling { count: 1, start, token, mark: None })
                    }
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
