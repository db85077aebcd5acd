//! Checks of the hotword scorer against counting in the text.

use arbitrary::{Result, Unstructured};
use tilekit::beam::{Extension, Outlook, Scorer};
use tilekit::hotword::Hotwords;
use tilekit::text::{Marking, Vocabulary};

use super::scorer::Noise;

const VOCABULARIES: [&[&str]; 4] = [
    &["|", "a", "b", "é", "<unk>"],
    &["▁", "▁a", "▁ab", "a", "b", "é", "bab", "▁éé"],
    &["a", "b", "é", "ab", "##a", "##b", "##é", "##ba"],
    &["a", "b", "é", "aa"],
];

/// The scores of `tokens` with the final one, each checked against its bound.
pub fn total(scorer: &dyn Scorer, tokens: &[u32]) -> f32 {
    let (mut state, mut outlook) = scorer.start();
    let mut sum = 0.0;
    for &token in tokens {
        let mut batch = [Extension::new(state, token)];
        scorer.extend(&mut batch);
        let is_favoured = outlook.favoured & Outlook::bit(token) != 0;
        let bound = if is_favoured { outlook.favoured_bonus } else { outlook.bonus };
        assert!(
            batch[0].score <= bound || batch[0].score.is_nan(),
            "{} exceeds {bound}",
            batch[0].score
        );
        (state, outlook, sum) = (batch[0].state, batch[0].outlook, sum + batch[0].score);
    }
    sum + scorer.finish(&state)
}

/// Any hotwords, in any text, earn their weight for each occurrence and nothing else.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let tokens = *u.choose(&VOCABULARIES)?;
    let vocabulary = Vocabulary::new(tokens.iter().zip(0..)).unwrap();
    let units = |text: &str| -> Vec<String> {
        match vocabulary.marking() {
            Marking::Unmarked => text.chars().filter(|&c| c != ' ').map(String::from).collect(),
            _ => text.split_whitespace().map(String::from).collect(),
        }
    };
    let mut phrases: Vec<(String, f32)> = Vec::new();
    for _ in 0..u.int_in_range(0..=8)? {
        let letters =
            (0..u.int_in_range(1..=5)?).map(|_| u.choose(&['a', 'a', 'b', 'é', ' ']).copied());
        let text: String = letters.collect::<Result<_>>()?;
        if !text.trim().is_empty() && phrases.iter().all(|known| units(&known.0) != units(&text)) {
            phrases.push((text, f32::from(u.int_in_range(-20i8..=100)?) / 7.0));
        }
    }
    let shouted = phrases.iter().map(|(text, weight)| (text.to_uppercase(), *weight));
    let hotwords = Hotwords::new(&vocabulary, shouted).unwrap();

    let ids = (0..u.int_in_range(0..=20)?).map(|_| u.int_in_range(0..=tokens.len() as u32 - 1));
    let ids: Vec<u32> = ids.collect::<Result<_>>()?;
    let text = units(&vocabulary.text(ids.iter().copied()));
    let earned = |(phrase, weight): &(String, f32)| {
        let phrase = units(phrase);
        weight * text.windows(phrase.len()).filter(|window| **window == phrase).count() as f32
    };
    let expected: f32 = phrases.iter().map(earned).sum();
    assert!((total(&hotwords, &ids) - expected).abs() < 1e-3, "{phrases:?} in {text:?}");

    // An odd seed gives no huge penalty, in which the weights would be lost.
    let noise = Noise(u.arbitrary::<u32>()? | 1);
    let (alone, both) = (total(&noise, &ids), total(&hotwords.with_model(&noise).unwrap(), &ids));
    assert!(!alone.is_finite() || (both - alone - expected).abs() < 1e-3);
    Ok(())
}
