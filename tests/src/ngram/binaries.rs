//! KenLM binaries that `tests/fixtures/kenlm/build` made, and checks of their reader.

use arbitrary::{Result, Unstructured};
use tilekit::ngram::{Model, NgramScorer, Settings, Unit};
use tilekit::text::Vocabulary;

use super::checks::{check_words, walk};
use super::reference::Reference;

/// A binary, and the ARPA file that it was built from.
#[derive(Clone, Copy)]
pub struct Binary {
    /// The file's name.
    pub name: &'static str,
    /// Its content.
    pub bytes: &'static [u8],
    /// The ARPA text.
    pub arpa: &'static str,
}

macro_rules! binaries {
    ($($model:literal: $($variant:literal)*;)*) => {
        &[$($(Binary {
            name: concat!($model, ".", $variant),
            bytes: include_bytes!(concat!("../../fixtures/kenlm/", $model, ".", $variant)),
            arpa: include_str!(concat!("../../fixtures/kenlm/", $model, ".arpa")),
        },)*)*]
    };
}

/// Each structure and flag. The quantised ones have a bin for every weight, and so lose nothing.
pub const BINARIES: &[Binary] = binaries! {
    "words": "probing" "trie" "short-pointers" "quantised" "unspelled";
    "pruned": "probing" "trie";
    "bigrams": "rest-costs" "quantised";
    "long": "probing" "trie";
};

/// The bytes of the binary with this name.
pub fn binary(name: &str) -> &'static [u8] {
    BINARIES.iter().find(|binary| binary.name == name).unwrap().bytes
}

/// Every word of a text gets the score that the definition gives it.
pub fn check_binary(input: &mut Unstructured<'_>) -> Result<()> {
    let binary = input.choose(BINARIES)?;
    check_words(input, &Reference::parse(binary.arpa), &Model::read(binary.bytes).unwrap())
}

/// A binary with arbitrary damage gives an error, or finite scores that keep their bounds.
pub fn check_damaged_binary(input: &mut Unstructured<'_>) -> Result<()> {
    let binary = input.choose(BINARIES)?;
    let mut file = binary.bytes.to_vec();
    for _ in 0..input.int_in_range(1..=6)? {
        let reach = *input.choose(&[160, usize::MAX, usize::MAX])?;
        let start = input.int_in_range(0..=file.len().min(reach))?;
        let rest = &mut file[start..];
        match input.int_in_range(0..=15)? {
            0 => file.truncate(start),
            1..=4 => {
                let length = input.int_in_range(1..=rest.len().max(1))?.min(rest.len());
                rest[..length].fill(*input.choose(&[0, 0xff, 0x7f, 1])?);
            }
            _ => {
                for byte in rest.iter_mut().take(input.int_in_range(1..=8)?) {
                    *byte = input.arbitrary()?;
                }
            }
        }
    }
    let Ok(model) = Model::read(&file[..]) else { return Ok(()) };
    // Each line has an n-gram between two numbers, which are unknown words.
    let text = Vec::from_iter(binary.arpa.lines().rev().take(60)).join(" ");
    assert!(model.score_sentence(&text).is_finite());
    let vocabulary = Vocabulary::new(["|", "a", "b", "é", "1"].into_iter().zip(0..)).unwrap();
    let mut settings = Settings::new();
    settings.unit = *input.choose(&[None, Some(Unit::Word), Some(Unit::Token)])?;
    if let Ok(scorer) = NgramScorer::with_settings(model, &vocabulary, &settings) {
        assert!(walk(input, &scorer, &[0, 1, 2, 3, 4], |_| ())?.1.is_finite());
    }
    Ok(())
}
