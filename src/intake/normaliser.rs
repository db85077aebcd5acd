//! The one reading of people's texts, for transcripts, hotwords and error rates.

use std::fmt;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::letters::{Casing, Letters, is_optional};
use super::text_file::lines;
use crate::text::edit_distance::edit_distance;
use crate::text::letters::{is_invisible, is_letter};
use crate::text::marking::is_han;
use crate::text::speller::Speller;
use crate::text::{Marking, TextError, Vocabulary, WordErrors};

const APOSTROPHES: [char; 3] = ['\'', '’', 'ʼ'];
/// Unicode counts these as punctuation, but people read them aloud.
const SPOKEN_PUNCTUATION: &str = "&%@#§‰";

/// Rewrites texts in the characters of one vocabulary.
///
/// A letter takes the vocabulary's case and its composed or decomposed form, and loses vowel points
/// that the vocabulary lacks. Punctuation that it lacks ends a word.
pub struct Normaliser {
    pub(crate) speller: Speller,
    #[cfg(feature = "align")]
    pub(crate) blank: usize,
    pub(super) letters: Letters,
    /// Whether both cases occur in tokens of several letters, so that a word's case changes its tokens.
    pub(super) has_cased_subwords: bool,
    separator: Option<String>,
}

/// A text in a vocabulary's characters.
#[derive(Default)]
struct Respelled {
    text: String,
    /// The first symbol that may have been spoken, such as `&`, and that the vocabulary lacks.
    left_out: Option<char>,
}

/// The errors of a recogniser's text. In `characters`, each character counts as a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Errors {
    /// In words, of which each Chinese character is one.
    pub words: WordErrors,
    /// In characters, with one space between two words that are not Chinese.
    pub characters: WordErrors,
}

/// What one character with its marks becomes.
pub(super) enum Reading {
    Letters(String),
    /// A letter or a digit that the vocabulary lacks.
    Missing,
    Apostrophe {
        is_inner: bool,
    },
    Space,
    Punctuation,
}

impl Normaliser {
    /// For `vocabulary` without the class `blank`.
    pub fn new(vocabulary: &Vocabulary, blank: usize) -> Self {
        let speller = Speller::new(vocabulary, blank);
        let letters = Letters::new(&speller.alphabet);
        let (has_subwords, separator) = match vocabulary.marking() {
            Marking::Separator(id) => (false, vocabulary.token(id).map(String::from)),
            marking => (marking != Marking::Unmarked, None),
        };
        Self {
            has_cased_subwords: has_subwords && letters.has_lower && letters.has_upper,
            speller,
            #[cfg(feature = "align")]
            blank,
            letters,
            separator,
        }
    }

    /// Calls `visit` with each character of a line, as typed with its marks, its first byte, and its reading.
    pub(super) fn read<E>(
        &self,
        line: &str,
        casing: Casing,
        mut visit: impl FnMut(&str, usize, Reading) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut follows_letter = false;
        for (start, typed) in line.grapheme_indices(true) {
            let (first, rest) = (typed.chars().next().unwrap_or(' '), &line[start + typed.len()..]);
            let precedes_letter = rest.starts_with(char::is_alphanumeric);
            let reading = match first {
                _ if first.is_whitespace()
                    || first == '\u{200b}'
                    || self.separator.as_deref() == Some(typed) =>
                {
                    Reading::Space
                }
                _ if APOSTROPHES.contains(&first) => {
                    Reading::Apostrophe { is_inner: follows_letter && precedes_letter }
                }
                _ if is_invisible(first) => continue,
                _ if is_letter(first) => {
                    self.letter(typed, follows_letter && !precedes_letter, casing)
                }
                _ => Reading::Punctuation,
            };
            follows_letter = matches!(reading, Reading::Letters(_) | Reading::Missing);
            visit(typed, start, reading)?;
        }
        Ok(())
    }

    pub(super) fn has(&self, typed: &str) -> bool {
        typed.chars().all(|character| self.speller.alphabet.contains(character))
    }

    /// What stands for an apostrophe whose own form the vocabulary lacks.
    pub(super) fn apostrophe(&self, is_inner: bool) -> String {
        let mut marks = APOSTROPHES.iter().map(char::to_string);
        marks.find(|mark| is_inner && self.has(mark)).unwrap_or_default()
    }

    fn letter(&self, typed: &str, ends_word: bool, casing: Casing) -> Reading {
        // Most letters are plain ones, whose other case is the same in every language.
        if let &[byte] = typed.as_bytes() {
            let cases =
                [byte, byte.to_ascii_uppercase(), byte.to_ascii_lowercase()].map(char::from);
            let tried = if casing.is_turkish && cases[2] == 'i' { &cases[..1] } else { &cases };
            if let Some(&letter) =
                tried.iter().find(|&&letter| self.speller.alphabet.contains(letter))
            {
                return Reading::Letters(letter.into());
            }
        }
        let in_bytes = || {
            let cased = match (self.letters.has_lower, self.letters.has_upper) {
                (true, false) => casing.lower(typed),
                (false, true) => casing.upper(typed),
                _ => typed.into(),
            };
            Some(String::from_iter(cased.nfc()))
                .filter(|text| text.chars().all(|letter| self.speller.alphabet.can_spell(letter)))
        };
        self.letters
            .find(typed, ends_word, casing)
            .or_else(in_bytes)
            .map_or(Reading::Missing, Reading::Letters)
    }

    /// The spellings to favour for a hotword: as typed and, if that is in capitals, as in a transcript.
    ///
    /// # Errors
    /// If the vocabulary lacks one of its letters, digits or spoken symbols, or all its characters.
    pub fn hotword(&self, text: &str) -> Result<Vec<String>, TextError> {
        let unspellable = |character| TextError::Unspellable { text: text.into(), character };
        let mut spellings = Vec::new();
        for recases in [false, true] {
            let respelled = self.respell(text, recases).map_err(|error| match error {
                TextError::MissingLetter { character, .. } => unspellable(character),
                other => other,
            })?;
            let nothing_left =
                text.trim().chars().next().filter(|_| respelled.text.trim().is_empty());
            if let Some(character) = respelled.left_out.or(nothing_left) {
                return Err(unspellable(character));
            }
            spellings.push(respelled.text);
        }
        spellings.dedup();
        Ok(spellings)
    }

    fn respell(&self, text: &str, recases: bool) -> Result<Respelled, TextError> {
        let (mut result, casing) = (Respelled::default(), self.letters.casing(&[text]));
        // What stands between the last letter and the next. Chinese needs no break but a typed space.
        let (mut gap, mut has_space) = (String::new(), false);
        for (index, line) in lines(text).enumerate() {
            let line_start = result.text.len();
            self.read(line, casing, |typed, start, reading| {
                let letters = match reading {
                    Reading::Letters(letters) => letters,
                    Reading::Missing => return Err(self.missing(line, index, start, typed, casing)),
                    Reading::Apostrophe { .. } | Reading::Punctuation if self.has(typed) => {
                        typed.into()
                    }
                    Reading::Apostrophe { is_inner } => self.apostrophe(is_inner),
                    Reading::Space | Reading::Punctuation => {
                        let is_space = matches!(reading, Reading::Space);
                        let symbol =
                            typed.chars().next().filter(|&symbol| !is_space && is_spoken(symbol));
                        result.left_out = result.left_out.or(symbol);
                        gap.push(' ');
                        has_space |= is_space;
                        String::new()
                    }
                };
                if !letters.is_empty() {
                    let is_joined =
                        !has_space && result.text.ends_with(is_han) && letters.starts_with(is_han);
                    result.text.extend([if is_joined { "" } else { &gap }, &letters]);
                    (gap, has_space) = (String::new(), false);
                }
                Ok(())
            })?;
            if recases && self.has_cased_subwords && !line.contains(char::is_lowercase) {
                let capitals = result.text.split_off(line_start);
                result.text.extend(
                    capitals
                        .split_inclusive([' ', '\n'])
                        .map(|word| self.in_fewest_tokens(word, casing)),
                );
            }
            gap.push('\n');
        }
        Ok(result)
    }

    /// The error for `typed`, at the first of its characters that is missing on its own.
    fn missing(
        &self,
        line: &str,
        index: usize,
        start: usize,
        typed: &str,
        casing: Casing,
    ) -> TextError {
        let is_missing =
            |character: char| self.letters.find(&character.to_string(), false, casing).is_none();
        let column =
            line[..start].chars().count() + typed.chars().position(is_missing).unwrap_or(0);
        TextError::missing_letter(&Vec::from_iter(line.chars()), index, column)
    }

    pub(super) fn in_fewest_tokens(&self, word: &str, casing: Casing) -> String {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        let tokens = |word: &String| {
            self.speller
                .spell(word.trim_end())
                .map_or(usize::MAX, |(mark, tokens)| usize::from(mark.is_some()) + tokens.len())
        };
        let typed = word.to_owned();
        [casing.lower(word), format!("{first}{}", casing.lower(rest))].into_iter().fold(
            typed,
            |best, other| {
                if tokens(&other) < tokens(&best) { other } else { best }
            },
        )
    }

    /// Compares a recogniser's text with its transcript, whatever their case and punctuation.
    pub fn errors(&self, transcript: &str, text: &str) -> Errors {
        let casing = self.letters.casing(&[transcript, text]);
        let texts = [transcript, text].map(|text| self.plain_words(text, casing));
        let [expected, found] = texts.each_ref().map(|text| {
            let (mut characters, mut last) = (Vec::new(), None);
            for word in text.split_whitespace() {
                let is_apart = last.is_some_and(|last| !is_han(last)) && !word.starts_with(is_han);
                characters
                    .extend(is_apart.then_some(' ').into_iter().chain(word.chars()).map(u32::from));
                last = word.chars().next_back();
            }
            characters
        });
        let mut symbols = Vec::from_iter(expected.iter().chain(&found).copied());
        symbols.sort_unstable();
        symbols.dedup();
        let [expected, found] = [expected, found].map(|text| {
            Vec::from_iter(
                text.iter().map(|code| symbols.partition_point(|other| other < code) as u32),
            )
        });
        let characters = WordErrors {
            errors: edit_distance(&expected, &found, symbols.len()),
            words: expected.len(),
        };
        Errors { words: WordErrors::count(&texts[0], &texts[1]), characters }
    }

    /// In lower case, with spaces for punctuation and around Chinese characters.
    fn plain_words(&self, text: &str, casing: Casing) -> String {
        let (mut plain, has_apostrophe) =
            (String::new(), APOSTROPHES.iter().any(|&mark| self.speller.alphabet.contains(mark)));
        let Ok(()) = self.read::<std::convert::Infallible>(text, casing, |typed, _, reading| {
            let (base, space) = (
                typed.chars().next().unwrap_or(' '),
                if typed.starts_with(is_han) { " " } else { "" },
            );
            match reading {
                Reading::Letters(letters) => plain.extend([space, &letters, space]),
                Reading::Missing => {
                    let letters = String::from_iter(
                        typed
                            .nfkc()
                            .filter(|&mark| !is_optional(mark, base) && !is_invisible(mark)),
                    );
                    plain.extend([space, &letters, space]);
                }
                Reading::Apostrophe { is_inner } => {
                    plain.extend((is_inner && has_apostrophe).then_some('\''))
                }
                Reading::Space | Reading::Punctuation => plain.push(' '),
            }
            Ok(())
        });
        casing.lower(&plain).replace('ς', "σ")
    }
}

pub(super) fn is_spoken(symbol: char) -> bool {
    let category = symbol.general_category();
    SPOKEN_PUNCTUATION.contains(symbol)
        || symbol == '°'
        || matches!(category, GeneralCategory::CurrencySymbol | GeneralCategory::MathSymbol)
            && !"<>|~".contains(symbol)
}

impl fmt::Debug for Normaliser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Normaliser").finish_non_exhaustive()
    }
}
