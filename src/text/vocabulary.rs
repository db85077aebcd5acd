//! The table between token ids and text.

use std::collections::HashMap;
use std::ops::Range;

use super::{Alphabet, TextError};

const WORD_START: char = '\u{2581}';
const CONTINUATION: &str = "##";
/// The usual names of a separator, in order of preference.
const SEPARATORS: [&str; 3] = [" ", "|", "<space>"];

/// The text of each token, and how tokens join into words.
///
/// It does not know which class is the blank: that is a parameter of the operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vocabulary {
    tokens: Vec<Option<Box<str>>>,
    ids: HashMap<Box<str>, u32>,
    marking: Marking,
}

/// How a vocabulary shows where words begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Marking {
    /// The token with this id stands between words.
    Separator(u32),
    /// A token that begins with `▁` begins a word.
    SentencePiece,
    /// A token that begins with `##` continues a word, and any other begins one.
    WordPiece,
    /// Nothing does, as in Chinese text or DNA: the tokens make one run.
    Unmarked,
}

/// What one token adds to a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece<'a> {
    /// Whether the word before it, if any, ends here.
    pub starts_word: bool,
    /// Its letters, without marks. A separator has none.
    pub text: &'a str,
}

/// A word and its place in time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Word {
    /// Its letters.
    pub text: String,
    /// The first frame of its first token.
    pub start: usize,
    /// One past the last frame of its last token.
    pub end: usize,
}

impl Vocabulary {
    /// The largest token id.
    pub const MAX_ID: u32 = (1 << 22) - 1;

    /// Builds a vocabulary from (token, id) pairs in any order. Ids may have gaps.
    ///
    /// The marking is that of the more frequent mark, `▁` or `##`. With neither, the separator is
    /// the first of `" "`, `"|"` and `"<space>"` that is a token.
    ///
    /// # Errors
    /// If there is no token, an id is too large, or two tokens share an id.
    pub fn new<S: AsRef<str>>(
        pairs: impl IntoIterator<Item = (S, u32)>,
    ) -> Result<Self, TextError> {
        let mut vocabulary =
            Self { tokens: Vec::new(), ids: HashMap::new(), marking: Marking::Unmarked };
        for (token, id) in pairs {
            vocabulary.insert(token.as_ref(), id)?;
        }
        if vocabulary.tokens.is_empty() {
            return Err(TextError::EmptyVocabulary);
        }
        vocabulary.marking = vocabulary.evident_marking();
        Ok(vocabulary)
    }

    fn insert(&mut self, token: &str, id: u32) -> Result<(), TextError> {
        if id > Self::MAX_ID {
            return Err(TextError::IdTooLarge { token: token.into(), id });
        }
        if let Some(other) = self.token(id) {
            return Err(TextError::SharedId { tokens: [other.into(), token.into()], id });
        }
        self.tokens.resize(self.tokens.len().max(id as usize + 1), None);
        self.tokens[id as usize] = Some(token.into());
        self.ids.insert(token.into(), self.id(token).unwrap_or(id).min(id));
        Ok(())
    }

    fn evident_marking(&self) -> Marking {
        let (mut starts, mut continuations) = (0, 0);
        for token in self.ids.keys() {
            starts += usize::from(token.starts_with(WORD_START));
            continuations += usize::from(continuation(token).is_some());
        }
        if continuations > starts {
            Marking::WordPiece
        } else if starts > 0 {
            Marking::SentencePiece
        } else {
            let separator = SEPARATORS.iter().find_map(|name| self.id(name));
            separator.map_or(Marking::Unmarked, Marking::Separator)
        }
    }

    /// Replaces the marking that [`new`](Self::new) chose.
    #[must_use]
    pub fn with_marking(self, marking: Marking) -> Self {
        Self { marking, ..self }
    }

    /// How words are marked.
    pub fn marking(&self) -> Marking {
        self.marking
    }

    /// One more than the largest id.
    #[expect(clippy::len_without_is_empty, reason = "a vocabulary is never empty")]
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// The token with this id, marks included.
    pub fn token(&self, id: u32) -> Option<&str> {
        self.tokens.get(id as usize)?.as_deref()
    }

    /// The id of this token: the lowest, if it has several.
    pub fn id(&self, token: &str) -> Option<u32> {
        self.ids.get(token).copied()
    }

    /// What the token with this id adds to a text.
    pub fn piece(&self, id: u32) -> Option<Piece<'_>> {
        let token = self.token(id)?;
        let (starts_word, text) = match self.marking {
            Marking::Separator(separator) if separator == id => (true, ""),
            Marking::Separator(_) | Marking::Unmarked => (false, token),
            Marking::SentencePiece => {
                (token.starts_with(WORD_START), token.trim_start_matches(WORD_START))
            }
            Marking::WordPiece => continuation(token).map_or((true, token), |rest| (false, rest)),
        };
        Some(Piece { starts_word, text })
    }

    /// The characters of the ordinary tokens: all but names such as `<unk>` and `[PAD]`.
    pub(crate) fn alphabet(&self) -> Alphabet {
        let is_name = |text: &str| {
            let enclosed = |open, close| text.starts_with(open) && text.ends_with(close);
            enclosed('<', '>') || enclosed('[', ']')
        };
        let mut alphabet = Alphabet::default();
        for id in 0..self.len() as u32 {
            if let Some(piece) = self.piece(id).filter(|piece| !is_name(piece.text)) {
                for character in piece.text.chars() {
                    alphabet.insert(character);
                }
            }
        }
        alphabet
    }

    /// Joins tokens, each with its frames, into words. An id without a token reads as `�`.
    pub fn words(&self, tokens: impl IntoIterator<Item = (u32, Range<usize>)>) -> Vec<Word> {
        self.words_erased(&mut tokens.into_iter())
    }

    fn words_erased(&self, tokens: &mut dyn Iterator<Item = (u32, Range<usize>)>) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        let mut is_open = false;
        for (id, frames) in tokens {
            let piece = self.piece(id).unwrap_or(Piece { starts_word: false, text: "\u{fffd}" });
            is_open &= !piece.starts_word;
            if piece.text.is_empty() {
                continue;
            }
            match words.last_mut() {
                Some(word) if is_open => {
                    word.text.push_str(piece.text);
                    word.end = frames.end;
                }
                _ => words.push(Word {
                    text: piece.text.into(),
                    start: frames.start,
                    end: frames.end,
                }),
            }
            is_open = true;
        }
        words
    }

    /// The words of these tokens, with one space between them and none at the ends.
    pub fn text(&self, ids: impl IntoIterator<Item = u32>) -> String {
        let mut text = String::new();
        for word in &self.words(ids.into_iter().map(|id| (id, 0..0))) {
            text.push_str(if text.is_empty() { "" } else { " " });
            text.push_str(&word.text);
        }
        text
    }
}

fn continuation(token: &str) -> Option<&str> {
    token.strip_prefix(CONTINUATION).filter(|rest| !rest.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(tokens: &[&str]) -> Vocabulary {
        Vocabulary::new(tokens.iter().zip(0..)).unwrap()
    }

    #[test]
    fn runs_of_separators_become_one_space() {
        let vocabulary = numbered(&["<pad>", "|", "A", "B"]);
        assert_eq!(vocabulary.marking(), Marking::Separator(1));
        assert_eq!(vocabulary.text([1, 2, 3, 1, 1, 2, 1]), "AB A");
        assert!(
            ('\0'..'\u{100}')
                .filter(|&letter| vocabulary.alphabet().contains(letter))
                .eq(['A', 'B'])
        );
        assert_eq!(vocabulary.with_marking(Marking::Separator(3)).text([2, 1, 3, 2]), "A| A");
    }

    #[test]
    fn subword_marks_give_words_and_times() {
        for tokens in [["_", "▁go", "▁ho", "me", "|"], ["_", "go", "ho", "##me", "|"]] {
            let words = numbered(&tokens).words([(1, 0..1), (2, 2..3), (3, 3..4)]);
            let found: Vec<_> = words.iter().map(|w| (w.text.as_str(), w.start, w.end)).collect();
            assert_eq!(found, [("go", 0, 1), ("home", 2, 4)]);
        }
        assert_eq!(numbered(&["▁", "a", "▁b", "###"]).text([0, 1, 0, 2, 3]), "a b###");
    }

    #[test]
    fn gaps_stay_visible() {
        let vocabulary = Vocabulary::new([("c", 3), ("a", 1)]).unwrap();
        assert_eq!((vocabulary.len(), vocabulary.marking()), (4, Marking::Unmarked));
        assert_eq!(vocabulary.text([1, 2, 3, 9]), "a\u{fffd}c\u{fffd}");
    }

    #[test]
    fn bad_tables_are_refused() {
        let message =
            |pairs: &[(&str, u32)]| Vocabulary::new(pairs.iter().copied()).unwrap_err().to_string();
        assert_eq!(message(&[]), "the vocabulary has no tokens");
        assert_eq!(message(&[("a", 1), ("b", 1)]), r#"tokens "a" and "b" both have id 1"#);
        assert!(message(&[("a", u32::MAX)]).contains("above the limit"));
    }
}
