//! The table between token ids and text.

use std::collections::HashMap;
use std::ops::Range;

use super::marking::{Part, WORD_START, is_han, is_name, named_byte};
use super::{Alphabet, Marking, Piece, TextError};

/// The usual names of a separator, in order of preference.
pub(crate) const SEPARATORS: [&str; 4] = [" ", "<space>", "|", WORD_START];
/// Beside several of these, `|` is one more symbol that a recogniser of text can read.
const PRINTED_SYMBOLS: [&str; 6] = ["{", "}", "\\", "^", "~", "`"];
/// A vocabulary with one of these is of speech, however many symbols it has.
pub(crate) const PADDING: [&str; 2] = ["<pad>", "[PAD]"];

/// The text of each token, and how tokens join into words.
///
/// It does not know which class is the blank: that is a parameter of the operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vocabulary {
    tokens: Vec<Option<Box<str>>>,
    ids: HashMap<Box<str>, u32>,
    marking: Marking,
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
    /// The marking is that of the most frequent mark: `▁`, `##`, `@@` or `Ġ`. Without marks, or with
    /// only a stray one, the separator is the first of `" "`, `"<space>"` and `"|"` that is a token.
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

    pub(crate) fn evident_marking(&self) -> Marking {
        let (mut marking, mut marked) = (Marking::Unmarked, 0);
        for candidate in Marking::OF_SUBWORDS {
            let count = self.ids.keys().filter(|token| candidate.marks(token)).count();
            if count > marked {
                (marking, marked) = (candidate, count);
            }
        }
        let has = |name: &&&str| self.id(name).is_some();
        let reads_print = PRINTED_SYMBOLS.iter().filter(has).count() >= 3
            && !PADDING.iter().any(|name| has(&name));
        let separator = SEPARATORS[..3]
            .iter()
            .filter(|&&name| name != "|" || !reads_print)
            .find_map(|name| self.id(name));
        let is_stray = marked < 3 && 10 * marked < self.ids.len();
        let has_bare_mark = self.id(WORD_START).is_some() && !reads_print;
        match separator {
            Some(id) if is_stray && !(has_bare_mark && self.token(id) == Some("|")) => {
                Marking::Separator(id)
            }
            _ if is_stray && has_bare_mark => Marking::SentencePiece,
            _ => marking,
        }
    }

    /// Adds ids without a token.
    #[cfg(feature = "intake")]
    pub(crate) fn pad_to(&mut self, classes: usize) {
        self.tokens.resize(classes.max(self.len()), None);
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
        Some(match self.marking {
            Marking::Separator(separator) if self.token(separator) == Some(token) => {
                Piece { starts_word: true, text: "", ends_word: false }
            }
            marking => marking.piece(token),
        })
    }

    pub(crate) fn part(&self, id: u32) -> Option<Part<'_>> {
        Some(self.marking.part(self.piece(id)?))
    }

    /// The characters that its tokens spell. Names such as `<unk>` do not count. Nor does a letter
    /// that only longer tokens have, if the other case of all letters has the tokens of their own.
    pub(crate) fn alphabet(&self) -> Alphabet {
        let (mut alphabet, mut within_longer, mut cases_alone) =
            (Alphabet::default(), Vec::new(), [false; 2]);
        let cases = |character: char| [character.is_lowercase(), character.is_uppercase()];
        for id in 0..self.len() as u32 {
            let Some(part) =
                self.part(id).filter(|_| !self.piece(id).is_some_and(|piece| is_name(piece.text)))
            else {
                continue;
            };
            if let [byte] = part.bytes[..]
                && (!byte.is_ascii() || self.token(id).and_then(named_byte).is_some())
            {
                alphabet.insert_byte(byte);
                continue;
            }
            let characters =
                Vec::from_iter(part.bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()));
            match characters[..] {
                [character] => {
                    alphabet.insert(character);
                    cases_alone = [0, 1].map(|case| cases_alone[case] || cases(character)[case]);
                }
                _ => within_longer.extend(characters),
            }
        }
        let spells_letters = matches!(self.marking, Marking::Separator(_) | Marking::Unmarked);
        let odd_case = [!cases_alone[0] && cases_alone[1], cases_alone[0] && !cases_alone[1]];
        for character in within_longer {
            if !(spells_letters && odd_case.contains(&true) && cases(character) == odd_case) {
                alphabet.insert(character);
            }
        }
        alphabet
    }

    /// Joins tokens, each with its frames, into words. Each Chinese character is one. An id without
    /// a token, or bytes that make no character, read as `�`.
    pub fn words(&self, tokens: impl IntoIterator<Item = (u32, Range<usize>)>) -> Vec<Word> {
        let mut words = Vec::new();
        self.for_each_run(&mut tokens.into_iter(), &mut |run| run.add_words(&mut words));
        words
    }

    /// The text of these tokens, with one space where they mark the end of a word and none at the ends.
    pub fn text(&self, ids: impl IntoIterator<Item = u32>) -> String {
        let mut text = String::new();
        self.for_each_run(&mut ids.into_iter().map(|id| (id, 0..0)), &mut |run| {
            text.push_str(if text.is_empty() { "" } else { " " });
            text.push_str(&String::from_utf8_lossy(&run.bytes));
        });
        text
    }

    fn for_each_run(
        &self,
        tokens: &mut dyn Iterator<Item = (u32, Range<usize>)>,
        visit: &mut dyn FnMut(&Run),
    ) {
        let mut run = Run::default();
        let mut end = |run: &mut Run| {
            if !run.bytes.is_empty() {
                visit(&std::mem::take(run));
            }
        };
        for (id, frames) in tokens {
            let missing =
                Part { starts_word: false, bytes: "\u{fffd}".as_bytes().into(), ends_word: false };
            let part = self.part(id).unwrap_or(missing);
            if part.starts_word {
                end(&mut run);
            }
            run.bytes.extend_from_slice(&part.bytes);
            run.frames.resize(run.bytes.len(), frames);
            if part.ends_word {
                end(&mut run);
            }
        }
        end(&mut run);
    }
}

/// The bytes between two marked ends of words, each with the frames of its token.
#[derive(Default)]
struct Run {
    bytes: Vec<u8>,
    frames: Vec<Range<usize>>,
}

impl Run {
    fn add_words(&self, words: &mut Vec<Word>) {
        let (mut byte, mut is_open) = (0, false);
        let mut add = |character: char, len: usize| {
            let (start, end) = (self.frames[byte].start, self.frames[byte + len - 1].end);
            match words.last_mut() {
                Some(word) if is_open && !is_han(character) => {
                    word.text.push(character);
                    word.end = end;
                }
                _ => words.push(Word { text: character.into(), start, end }),
            }
            (byte, is_open) = (byte + len, !is_han(character));
        };
        for chunk in self.bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                add(character, character.len_utf8());
            }
            if !chunk.invalid().is_empty() {
                add(char::REPLACEMENT_CHARACTER, chunk.invalid().len());
            }
        }
    }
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
    fn a_stray_mark_decides_nothing() {
        let letters = "a b c d e f g h i j k".split(' ');
        for (others, marking) in [
            (&[" ", "▁"][..], Marking::Separator(0)),
            (&["|", "▁x"], Marking::Separator(0)),
            (&["|", "<space>"], Marking::Separator(1)),
            (&["|", "▁"], Marking::SentencePiece),
            (&["|", "▁", "{", "}", "~"], Marking::Unmarked),
            (&["|", "<pad>", "{", "}", "~"], Marking::Separator(0)),
        ] {
            let tokens = Vec::from_iter(others.iter().copied().chain(letters.clone()));
            assert_eq!(numbered(&tokens).marking(), marking, "{others:?}");
        }
    }

    #[test]
    fn tokens_may_end_words_or_stand_for_bytes() {
        for (tokens, text) in [
            (&["re@@", "play", "it"][..], "replay it"),
            (&["▁caf", "<0xC3>", "<0xA9>", "<0x20>", "<0xFF>"], "café \u{fffd}"),
            (&["Ġcaf", "Ã", "©", "ĠÃł", "Ġä½", "ł"], "café à 你"),
        ] {
            assert_eq!(numbered(tokens).text(0..tokens.len() as u32), text);
        }
        assert_eq!(numbered(&["ON", "OFF"]).with_marking(Marking::Words).text([0, 1]), "ON OFF");
    }

    #[test]
    fn each_chinese_character_is_a_word() {
        let vocabulary = numbered(&["▁我们", "G", "PU", "<0xE5>", "<0xA5>", "<0xBD>"]);
        let words = vocabulary.words((0..6).map(|id| (id, id as usize..id as usize + 1)));
        let found: Vec<_> = words.iter().map(|w| (w.text.as_str(), w.start, w.end)).collect();
        assert_eq!(found, [("我", 0, 1), ("们", 0, 1), ("GPU", 1, 3), ("好", 3, 6)]);
        assert_eq!(vocabulary.text(0..6), "我们GPU好");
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
