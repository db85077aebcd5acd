//! The tokens of a vocabulary file, before the scores have settled their classes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{IntakeError, json, lines, read_text};
use crate::text::marking::is_name;
use crate::text::{Marking, TextError, Vocabulary};

const WORD_END: &str = "</w>";

/// The tokens of a vocabulary file. [`Setup::settle`](super::Setup::settle) fits them to the scores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tokens {
    /// Each with its id, or else its place in the file.
    pub(super) entries: Vec<(String, u32)>,
    pub(super) form: Form,
    /// What the file itself says.
    pub(super) marking: Option<Marking>,
    /// The index of an empty line among the tokens, which may or may not stand for a class.
    pub(super) empty_line: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Numbered,
    /// A list in JSON, or in lines.
    Array,
    Listed,
    /// A list with counts, which leaves out fairseq's four special classes.
    Counted,
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

impl Tokens {
    pub(super) fn new(entries: Vec<(String, u32)>, form: Form) -> Self {
        Self { entries, form, marking: None, empty_line: None }
    }

    /// Reads a file as [`parse`](Self::parse) does, and an `added_tokens.json` beside one with ids in JSON.
    ///
    /// # Errors
    /// As that and [`read_text`].
    pub fn read(path: &Path, language: Option<&str>) -> Result<Self, IntakeError> {
        let tokens = Self::parse_as(&read_text(path)?, is_json(path), language)?.checked()?;
        let Some(beside) = Self::added_file(path).filter(|_| tokens.form == Form::Numbered) else {
            return Ok(tokens);
        };
        let tokens = read_text(&beside).and_then(|added| tokens.with_added(&added));
        tokens.map_err(|error| IntakeError::Malformed(format!("{}: {error}", beside.display())))
    }

    /// The `added_tokens.json` that belongs to the vocabulary at `path`, if there is one.
    #[doc(hidden)]
    pub fn added_file(path: &Path) -> Option<PathBuf> {
        Some(path.with_file_name("added_tokens.json"))
            .filter(|beside| is_json(path) && beside.is_file())
    }

    /// Adds that file's text to tokens with ids.
    #[doc(hidden)]
    pub fn with_added(mut self, text: &str) -> Result<Self, IntakeError> {
        if self.form == Form::Numbered {
            // One folder may hold several vocabularies, so these only fill ids that are free.
            let taken = HashSet::<u32>::from_iter(self.entries.iter().map(|entry| entry.1));
            self.entries
                .extend(json::added(text)?.into_iter().filter(|(_, id)| !taken.contains(id)));
        }
        self.checked()
    }

    /// Takes JSON: a map from tokens to ids, a list, a `tokenizer.json`, or a map for each language,
    /// of which `language` picks one. Or it takes lines: `token id`, `token count`, or a token alone.
    ///
    /// # Errors
    /// If the text is none of these, an id is too large, or `language` does not settle which to take.
    pub fn parse(text: &str, language: Option<&str>) -> Result<Self, IntakeError> {
        Self::parse_as(text, false, language)?.checked()
    }

    fn parse_as(text: &str, is_json: bool, language: Option<&str>) -> Result<Self, IntakeError> {
        let text = text.trim_start_matches('\u{feff}');
        match language {
            _ if is_json || json::begins(text) => json::parse(text, language),
            Some(language) => Err(json::no_languages(language)),
            None => lines::parse(text),
        }
    }

    fn checked(mut self) -> Result<Self, IntakeError> {
        // A mark on the last token of a word says the same as one on all the others.
        if self
            .entries
            .iter()
            .filter(|entry| entry.0.len() > WORD_END.len() && entry.0.ends_with(WORD_END))
            .nth(1)
            .is_some()
        {
            for (token, _) in self.entries.iter_mut().filter(|entry| !is_name(&entry.0)) {
                *token =
                    token.strip_suffix(WORD_END).map_or_else(|| format!("{token}@@"), String::from);
            }
            self.marking = Some(Marking::Continuation);
        }
        match self.entries.iter().max_by_key(|entry| entry.1) {
            None => Err(TextError::EmptyVocabulary.into()),
            Some(&(ref token, id)) if id > Vocabulary::MAX_ID => {
                Err(TextError::IdTooLarge { token: token.clone(), id }.into())
            }
            Some(_) => Ok(self),
        }
    }
}
