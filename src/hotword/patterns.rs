//! Turns hotwords as people type them into the texts to look for.

use std::collections::BTreeMap;

use super::Hotwords;
use crate::text::marking::is_han;
use crate::text::{Alphabet, Marking, TextError, Vocabulary};
use crate::{ArgumentError, Result};

/// Distinct patterns with their weights. Where words are marked, a space encloses each word.
pub(super) fn patterns<S: AsRef<str>>(
    vocabulary: &Vocabulary,
    alphabet: &Alphabet,
    hotwords: impl IntoIterator<Item = (S, f32)>,
) -> Result<Vec<(String, f32)>> {
    let (mut patterns, mut bytes) = (BTreeMap::new(), 0usize);
    for (item, (text, weight)) in hotwords.into_iter().enumerate() {
        let text = text.as_ref();
        bytes = bytes.saturating_add(text.len());
        check(text, weight, bytes).map_err(|error| error.in_item(item))?;
        let text = respell(text, alphabet)?;
        let known = patterns.entry(pattern(&text, vocabulary, alphabet)).or_insert(weight);
        *known = weight.max(*known);
    }
    Ok(patterns.into_iter().collect())
}

/// The bytes that the tokens of `text` spell, as [`Spellings`](super::spellings::Spellings) has them.
pub(crate) fn pattern(text: &str, vocabulary: &Vocabulary, alphabet: &Alphabet) -> String {
    match vocabulary.marking() {
        Marking::Unmarked => text.split_whitespace().collect(),
        _ => enclosed(text, alphabet),
    }
}

/// Puts spaces round each Chinese character that has a token, since it is a word.
pub(super) fn with_han_apart(text: &str, alphabet: &Alphabet) -> String {
    let mut spaced = String::new();
    for character in text.chars() {
        let space = (is_han(character) && alphabet.contains(character)).then_some(' ');
        spaced.extend(space.into_iter().chain([character]).chain(space));
    }
    spaced
}

/// One space before and after each word. Chinese that is spelled in bytes has none around it.
fn enclosed(text: &str, alphabet: &Alphabet) -> String {
    let words = Vec::from_iter(with_han_apart(text, alphabet).split_whitespace().map(String::from))
        .join(" ");
    let space = |end: Option<char>| {
        if end.is_some_and(|end| is_han(end) && !alphabet.contains(end)) { "" } else { " " }
    };
    format!("{}{words}{}", space(words.chars().next()), space(words.chars().next_back()))
}

fn check(text: &str, weight: f32, bytes: usize) -> Result<(), ArgumentError> {
    ArgumentError::check_limit("hotwords", bytes, Hotwords::MAX_BYTES)?;
    if text.trim().is_empty() {
        return Err(ArgumentError::mismatch("hotwords", "an empty text", "a word or phrase"));
    }
    if !(-Hotwords::MAX_WEIGHT..=Hotwords::MAX_WEIGHT).contains(&weight) {
        return Err(ArgumentError::number("hotwords", weight, "a weight from -10000 to 10000"));
    }
    Ok(())
}

/// The text as it is if the alphabet has its characters, or else in upper or lower case.
pub(crate) fn respell(text: &str, alphabet: &Alphabet) -> Result<String, TextError> {
    let is_missing =
        |character: &char| !character.is_whitespace() && !alphabet.can_spell(*character);
    let missing = |text: &str| text.chars().filter(is_missing).count();
    let (mut spelling, upper, lower) = (text.to_owned(), text.to_uppercase(), text.to_lowercase());
    if missing(&upper) < missing(&spelling) {
        spelling = upper;
    }
    if missing(&lower) < missing(&spelling) {
        spelling = lower;
    }
    match spelling.chars().find(is_missing) {
        Some(character) => Err(TextError::Unspellable { text: text.into(), character }),
        None => Ok(spelling),
    }
}
