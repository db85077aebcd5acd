//! Turns hotwords as people type them into the texts to look for.

use std::collections::BTreeMap;

use super::Hotwords;
use crate::text::{Alphabet, Marking, TextError, Vocabulary};
use crate::{ArgumentError, Result};

/// Distinct patterns with their weights. Where words are marked, a space encloses each word.
pub(super) fn patterns<S: AsRef<str>>(
    vocabulary: &Vocabulary,
    hotwords: impl IntoIterator<Item = (S, f32)>,
) -> Result<Vec<(String, f32)>> {
    let alphabet = vocabulary.alphabet();
    let space = if vocabulary.marking() == Marking::Unmarked { "" } else { " " };
    let (mut patterns, mut bytes) = (BTreeMap::new(), 0usize);
    for (item, (text, weight)) in hotwords.into_iter().enumerate() {
        let text = text.as_ref();
        bytes = bytes.saturating_add(text.len());
        check(text, weight, bytes).map_err(|error| error.in_item(item))?;
        let words = respell(text, &alphabet)?.split_whitespace().collect::<Vec<_>>().join(space);
        let known = patterns.entry(format!("{space}{words}{space}")).or_insert(weight);
        *known = weight.max(*known);
    }
    Ok(patterns.into_iter().collect())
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
fn respell(text: &str, alphabet: &Alphabet) -> Result<String, TextError> {
    let is_missing =
        |character: &char| !character.is_whitespace() && !alphabet.contains(*character);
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
