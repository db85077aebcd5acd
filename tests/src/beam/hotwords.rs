//! Checks of the hotword scorer against counting in the text.

use arbitrary::{Result, Unstructured};
use tilekit::beam::{self, Config, Extension, Outlook, Scorer};
use tilekit::hotword::Hotwords;
use tilekit::text::{Marking, Vocabulary};
use tilekit::{Options, View};

use super::scorer::Noise;
use super::{case, reference};
use crate::cases;

/// The tokens of a small vocabulary for each of the main markings.
pub const VOCABULARIES: [&[&str]; 4] = [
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
        if !sum.is_finite() {
            return sum;
        }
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

/// A few of `a`, `b` and `é`.
pub fn letters(rng: &mut cases::Rng, most: usize) -> String {
    (0..rng.usize(1..=most)).map(|_| ['a', 'a', 'b', 'é'][rng.usize(..4)]).collect()
}

/// A small vocabulary, or one of up to 200 subwords. Class 0 is for the blank.
pub fn vocabulary(u: &mut Unstructured) -> Result<Vocabulary> {
    let (which, mut rng) = (u.choose_index(VOCABULARIES.len())?, cases::rng(u)?);
    let mut tokens = vec!["<blank>".to_owned()];
    tokens.extend(VOCABULARIES[which].iter().map(|&token| token.to_owned()));
    let mark = ["", "▁", "##", ""][which];
    for _ in 0..u.int_in_range(0..=200)? * u.int_in_range(0..=1)? {
        tokens.push(format!("{}{}", if rng.bool() { mark } else { "" }, letters(&mut rng, 4)));
    }
    Ok(Vocabulary::new(tokens.iter().zip(0..)).unwrap())
}

/// Words and phrases with weights of either sign.
pub fn any(u: &mut Unstructured, vocabulary: &Vocabulary) -> Result<Hotwords<'static>> {
    let (mut rng, mut phrases) = (cases::rng(u)?, Vec::new());
    for _ in 0..u.int_in_range(0..=30)? {
        let words = Vec::from_iter((0..rng.usize(1..=2)).map(|_| letters(&mut rng, 6)));
        phrases.push((words.join(" "), 12.0 * rng.f32() - 2.0));
    }
    Ok(Hotwords::new(vocabulary, phrases).unwrap())
}

/// Without pruning of classes, a search with hotwords is that of the reference. With it, each
/// hypothesis still has the score of its tokens, and no more mass than all their alignments.
pub fn check_search(u: &mut Unstructured) -> Result<()> {
    let (vocabulary, noise) = (vocabulary(u)?, Noise(u.arbitrary::<u32>()? | 1));
    let hotwords = any(u, &vocabulary)?;
    let hotwords = if u.arbitrary()? { hotwords.with_model(&noise).unwrap() } else { hotwords };
    let (width, frames) = (u.int_in_range(1..=20)?, u.int_in_range(0..=10)?);
    let mut config = Config::new(width).top(width);
    config.pruning.margin = *u.choose(&[f32::INFINITY, 6.0])?;
    let values = case::scores(u, frames, vocabulary.len(), &config)?;
    let (rows, options) =
        (case::rows(&values, vocabulary.len()), Options::new().level(cases::level(u)?));
    let scores = View::new(&values, [frames, vocabulary.len()]).unwrap();
    let decoded = beam::decode(scores, &config, Some(&hotwords), &options).unwrap();
    case::assert_matches(&decoded, &rows, &config, Some(&hotwords));

    config.pruning = config
        .pruning
        .min_probability(*u.choose(&[0.0, 0.01, 0.2])?)
        .top_classes(u.int_in_range(1..=8)?);
    let decoded = beam::decode(scores, &config, Some(&hotwords), &options).unwrap();
    case::assert_sound(&decoded, &rows, &config);
    for hypothesis in decoded.hypotheses.iter().filter(|_| !case::is_extreme(&rows)) {
        let ids = Vec::from_iter(hypothesis.ids());
        case::assert_score(hypothesis.language, total(&hotwords, &ids).into());
        let mass = reference::mass(&rows, &ids, &config);
        assert!(hypothesis.acoustic <= mass + 1e-3 + 1e-5 * mass.abs());
    }
    Ok(())
}
