//! The definition of a hypothesis's score under a model of tokens or letters.

use std::f64::consts::LN_10;

use arbitrary::{Result, Unstructured};
use tilekit::ngram::{Model, NgramScorer, Reading, Settings, Unit, Weights};
use tilekit::text::Vocabulary;

use super::checks::{arbitrary_weights, walk};
use super::reference::Reference;

const SUBWORDS: &[&str] = &["▁a", "b", "▁", "▁ab", "é", "a", "▁c", "ba"];
const LETTERS: &[&str] = &["a", "b", "é", " ", "c"];

/// A reading, a vocabulary, and the entries of a model. Each model lacks some token or letter.
const CASES: [(Reading, &[&str], &[&str]); 9] = [
    (Reading::Spellings, SUBWORDS, &["▁a", "b", "▁ab", "é", "ba", "▁"]),
    (Reading::Spellings, SUBWORDS, &["▁A", "B", "▁AB", "É", "BA"]),
    (Reading::Spellings, &["a", "##b", "##ba", "b", "##é"], &["a", "##b", "##ba", "b"]),
    (Reading::Ids, SUBWORDS, &["0", "1", "3", "4", "7"]),
    (Reading::OffsetCharacters, SUBWORDS, &["d", "e", "g", "h", "k"]),
    (Reading::Letters, LETTERS, &["|", "a", "b", "é"]),
    (Reading::Letters, LETTERS, &["A", "B", "É"]),
    (Reading::Letters, SUBWORDS, &["a", "|", "b", "é"]),
    (Reading::Letters, &["a@@", "b", "ab", "c@@", "é@@", "a"], &["a", "b", "é", "|"]),
];

/// The scores of a hypothesis add up to the documented formula, and none is above its bound.
pub fn check_token_scorer(input: &mut Unstructured<'_>) -> Result<()> {
    let &(reading, tokens, entries) = input.choose(&CASES)?;
    let reference = Reference::arbitrary(input)?.renamed(entries);
    let model = Model::read(&reference.write(input)?[..]).unwrap();
    let vocabulary = Vocabulary::new(tokens.iter().zip(0..)).unwrap();
    let weights = arbitrary_weights(input)?;
    let mut settings = Settings::from(weights);
    settings.unit = Some(Unit::Token);
    let scorer = NgramScorer::with_settings(model, &vocabulary, &settings).unwrap();
    assert_eq!(scorer.reading(), reading);
    let (ids, total) = walk(input, &scorer, &Vec::from_iter(0..tokens.len() as u32), |_| ())?;

    let letters = |id: u32| vocabulary.piece(id).unwrap().text.chars().count();
    let of_token = |&id: &u32| match reading {
        Reading::Ids => (id.to_string(), letters(id)),
        Reading::OffsetCharacters => (char::from(100 + id as u8).into(), letters(id)),
        _ => (tokens[id as usize].into(), letters(id)),
    };
    let mut units = Vec::from_iter(ids.iter().map(of_token));
    if reading == Reading::Letters {
        let text = vocabulary.text(ids).replace(' ', if reference.lists("|") { "|" } else { "" });
        units = text.chars().map(|letter| (letter.to_string(), 1)).collect();
    }
    let expected = language_score(&reference, &weights, entries, &units);
    assert!(
        (total - expected).abs() < 1e-3 + 1e-5 * expected.abs(),
        "{units:?}: {total} {expected} {weights:?} {reference:?}"
    );
    Ok(())
}

/// `units` are the tokens or letters of the hypothesis, each with its count of letters.
fn language_score(
    reference: &Reference,
    weights: &Weights,
    entries: &[&str],
    units: &[(String, usize)],
) -> f64 {
    let has_start = weights.sentence_start && reference.lists("<s>");
    let mut words = if has_start { vec!["<s>"] } else { vec![] };
    let after = |words: &[&str], more: &[&str]| reference.log10(&[words, more].concat());
    let (mut log10, mut count) = (0.0, units.len());
    if has_start && reference.lists("|") && after(&words, &["|"]) > -0.3 && !units.is_empty() {
        (log10, count) = (after(&words, &["|"]), count + 1);
        words.push("|");
    }
    for (unit, letters) in units {
        let entry = entries.iter().find(|entry| entry.to_lowercase() == *unit);
        words.push(entry.unwrap_or(&"<unk>"));
        log10 += reference.log10(&words);
        if entry.is_none() {
            log10 += f64::from(weights.unknown + weights.unknown_per_char * *letters as f32);
        }
    }
    if weights.sentence_end && reference.lists("</s>") {
        let mut end = after(&words, &["</s>"]);
        if reference.lists("|") {
            end = end.max(after(&words, &["|"]) + after(&words, &["|", "</s>"]));
        }
        log10 += end;
    }
    f64::from(weights.alpha) * LN_10 * log10 + f64::from(weights.beta) * count as f64
}
