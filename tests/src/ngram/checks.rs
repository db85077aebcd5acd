//! Checks that the seeded tests and the fuzzer share.

use std::f64::consts::LN_10;

use arbitrary::{Result, Unstructured};
use tilekit::beam::{Extension, Outlook, Scorer};
use tilekit::ngram::{History, Model, NgramScorer, Settings, Unit, Weights};
use tilekit::text::{Marking, Vocabulary};

use super::reference::{Reference, WORDS};

fn load(input: &mut Unstructured<'_>) -> Result<(Reference, Model)> {
    let reference = Reference::arbitrary(input)?;
    let model = Model::read(&reference.write(input)?[..]).unwrap();
    assert_eq!(model.ngrams(), reference.ngrams().len() as u64);
    Ok((reference, model))
}

/// Every word of a text gets the score that the definition gives it.
pub fn check_model(input: &mut Unstructured<'_>) -> Result<()> {
    let (reference, model) = load(input)?;
    check_words(input, &reference, &model)
}

pub(super) fn check_words(
    input: &mut Unstructured<'_>,
    reference: &Reference,
    model: &Model,
) -> Result<()> {
    let (mut words, mut history) = (Vec::new(), History::default());
    for _ in 0..12 {
        // Listed n-grams, so that long histories occur.
        let listed = *input.choose(&reference.ngrams())?;
        for &word in *input.choose(&[listed, listed, &listed[1..], &["stranger"]])? {
            words.push(word);
            let score = model.score_word(history, word);
            let expected = reference.log10(&words);
            assert!((f64::from(score.log10) - expected).abs() < 1e-4, "{words:?} {reference:?}");
            assert_eq!(score.unknown, word == "<unk>" || !reference.lists(word));
            history = score.history;
        }
    }
    Ok(())
}

/// A file with arbitrary damage gives an error with a line, or a model whose scores are finite.
pub fn check_damaged_file(input: &mut Unstructured<'_>) -> Result<()> {
    const SPLICES: [&str; 9] =
        ["", "\n", "nan", "-inf", "1e38", "2147483647", "\\end\\\n", "\\2-grams:\n", "\x0c"];
    let mut file = Reference::arbitrary(input)?.write(input)?;
    for _ in 0..input.int_in_range(1..=3)? {
        let start = input.int_in_range(0..=file.len())?;
        let end = file.len().min(start + input.int_in_range(0..=3)?);
        let length = input.int_in_range(0..=8)?.min(input.len());
        let choices = [input.bytes(length)?, input.choose(&SPLICES)?.as_bytes()];
        file.splice(start..end, input.choose(&choices)?.iter().copied());
    }
    match Model::read(&file[..]) {
        Ok(model) => assert!(model.score_sentence(&WORDS.join(" ")).is_finite()),
        Err(error) => assert!((1..=file.len() as u64 + 1).contains(&error.line), "{error}"),
    }
    Ok(())
}

/// The scores of a hypothesis add up to the documented formula, and none is above its bound.
pub fn check_scorer(input: &mut Unstructured<'_>) -> Result<()> {
    let (reference, model) = load(input)?;
    let tokens: &[&str] = input.choose(&[
        &["a", "b", "é", "|", "c", "<unk>", "", "1"][..],
        &["▁a", "b", "▁", "▁ab", "é", "a", "▁b", "<s>"],
        &["a", "##b", "##ba", "b", "##é", "##a"],
        &["a", "b", "é", "ab", "c"],
    ])?;
    // A step of 33 leaves ids without a token, and makes tokens share bits of an outlook.
    let ids = (0..).step_by(*input.choose(&[1, 1, 16, 33])?).take(tokens.len());
    let vocabulary = Vocabulary::new(tokens.iter().zip(ids.clone())).unwrap();
    let ids: Vec<u32> = ids.chain([1, vocabulary.len() as u32]).collect();
    let weights = arbitrary_weights(input)?;
    let mut settings = Settings::from(weights);
    settings.unit = Some(Unit::Word);
    // Every model has the word "a", which every vocabulary spells, and at most seven others.
    let scorer = NgramScorer::with_settings(model, &vocabulary, &settings).unwrap();

    let is_weightless = (weights.alpha, weights.beta) == (0.0, 0.0);
    let (chosen, total) =
        walk(input, &scorer, &ids, |score| assert!(score == 0.0 || !is_weightless))?;

    let text = match vocabulary.marking() {
        Marking::Unmarked => chosen.iter().map(|&id| vocabulary.text([id]) + " ").collect(),
        _ => vocabulary.text(chosen),
    };
    let expected = language_score(&reference, &weights, &text);
    assert!((total - expected).abs() < 1e-3 + 1e-5 * expected.abs(), "{text}: {total} {expected}");
    Ok(())
}

/// An arbitrary sequence of `ids`, and its score. At each step, every one of them keeps its bound.
pub(super) fn walk(
    input: &mut Unstructured<'_>,
    scorer: &NgramScorer,
    ids: &[u32],
    check_score: impl Fn(f32),
) -> Result<(Vec<u32>, f64)> {
    let (mut state, mut outlook) = scorer.start();
    state.wrapper = 77;
    let (mut chosen, mut total) = (Vec::new(), 0.0);
    for _ in 0..input.int_in_range(0..=24)? {
        let extension = |&token| Extension::new(state, token);
        let mut batch: Vec<_> = ids.iter().map(extension).collect();
        scorer.extend(&mut batch);
        for &Extension { token, score, state, .. } in &batch {
            let favoured = outlook.favoured & Outlook::bit(token) != 0;
            let bound = if favoured { outlook.favoured_bonus } else { outlook.bonus };
            assert!(score <= bound, "{chosen:?} + {token}: {score} > {bound}");
            check_score(score);
            assert_eq!(state.wrapper, 77);
        }
        let next = input.choose(&batch)?;
        (state, outlook) = (next.state, next.outlook);
        total += f64::from(next.score);
        chosen.push(next.token);
    }
    total += f64::from(scorer.finish(&state));
    Ok((chosen, total))
}

pub(super) fn arbitrary_weights(input: &mut Unstructured<'_>) -> Result<Weights> {
    let mut weights = Weights::default();
    weights.alpha = *input.choose(&[0.5, 0.0, 1.7])?;
    weights.beta = *input.choose(&[0.0, 1.5, -2.0])?;
    weights.unknown = *input.choose(&[0.0, -3.0])?;
    weights.unknown_per_char = *input.choose(&[-0.7, 0.0, -4.0])?;
    weights.partial = *input.choose(&[1.0, 0.0, 0.3, 2.0])?;
    (weights.sentence_start, weights.sentence_end) = input.arbitrary()?;
    Ok(weights)
}

fn language_score(reference: &Reference, weights: &Weights, text: &str) -> f64 {
    let mut words = Vec::new();
    if weights.sentence_start && reference.lists("<s>") {
        words.push("<s>");
    }
    let (mut log10, mut bonus, mut after_unknown) = (0.0, 0.0, false);
    for word in text.split_whitespace() {
        // A token that looks like a marker is text, and no marker.
        let unknown = !reference.lists(word) || word.starts_with('<');
        words.push(if unknown { "<unk>" } else { word });
        if !(unknown && after_unknown) {
            log10 += reference.log10(&words);
            log10 += if unknown { f64::from(weights.unknown) } else { 0.0 };
        }
        if unknown {
            log10 += f64::from(weights.unknown_per_char) * word.chars().count() as f64;
        }
        bonus += f64::from(weights.beta);
        after_unknown = unknown;
    }
    if weights.sentence_end && reference.lists("</s>") {
        words.push("</s>");
        log10 += reference.log10(&words);
    }
    f64::from(weights.alpha) * LN_10 * log10 + bonus
}
