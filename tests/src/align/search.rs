//! Compares the search with the reference, on made-up speech that follows a text more or less.

use arbitrary::{Result, Unstructured};
use tilekit::align::{Alignment, Config, Plan};
use tilekit::ctc::{Input, Status};
use tilekit::intake::Normaliser;
use tilekit::text::{Marking, Vocabulary};
use tilekit::{Error, Options, View};

use super::reference::{Item, Reference};
use crate::cases::{self, Rng};
use crate::runs;

const LETTERS: &[&str] = &["<pad>", "|", "a", "b", "c"];
const PIECES: &[&str] = &["<pad>", "▁", "a", "b", "c", "▁a", "ab", "▁bc", "cab"];
/// Each word has one spelling, so a plain text runs on the lattice.
const FEW_PIECES: &[&str] = &["<pad>", "▁a", "a", "b", "c", "▁b", "▁c"];

fn word(rng: &mut Rng) -> String {
    (0..rng.usize(1..5)).map(|_| rng.char('a'..='c')).collect()
}

fn sentence(rng: &mut Rng, is_plain: bool) -> Vec<Item> {
    let mut items = Vec::new();
    for _ in 0..rng.usize(1..5) {
        match rng.usize(..if is_plain { 1 } else { 10 }) {
            1 => items.push(Item::Star),
            2 => items.push(Item::Aside(word(rng))),
            _ => {}
        }
        items.push(if !is_plain && rng.usize(..6) == 0 {
            Item::Number
        } else {
            Item::Word(word(rng))
        });
    }
    items
}

fn typed(sentences: &[Vec<Item>]) -> String {
    let mut text = String::new();
    for sentence in sentences {
        for item in sentence {
            text += &match item {
                Item::Word(word) => format!("{word} "),
                Item::Number => "42 ".into(),
                Item::Star => "* ".into(),
                Item::Aside(word) => format!("[{word}] "),
            };
        }
        text.push('\n');
    }
    text
}

/// The class that wins each frame. One sentence in `slips` is left out, and one is another.
fn speak(rng: &mut Rng, sentences: &[Vec<Item>], tokens: &[&str], slips: usize) -> Vec<usize> {
    let mut winners = Vec::new();
    for own in sentences {
        let items = match rng.usize(..slips) {
            0 => Vec::new(),
            1 => sentence(rng, true),
            _ => own.clone(),
        };
        for item in items {
            let letters = if let Item::Word(letters) = item { letters } else { word(rng) };
            let mut rest =
                &*if tokens == LETTERS { format!("{letters}|") } else { format!("▁{letters}") };
            while !rest.is_empty() {
                let fitting = Vec::from_iter(
                    (1..tokens.len()).filter(|&class| rest.starts_with(tokens[class])),
                );
                let class = fitting[rng.usize(..fitting.len())];
                winners.extend(
                    [class].repeat(rng.usize(1..3)).into_iter().chain([0].repeat(rng.usize(..4))),
                );
                rest = &rest[tokens[class].len()..];
            }
        }
        winners.extend([0].repeat(if rng.usize(..12) == 0 { rng.usize(..300) } else { 1 }));
    }
    winners
}

/// The result is a best path, whatever the plan, and its parts agree with each other.
pub fn check_search(u: &mut Unstructured) -> Result<()> {
    let sentences = u.int_in_range(0..=9)?;
    check(u, sentences)
}

/// The same, for a text that is long enough to be pruned and to have several levels of checkpoints.
pub fn check_long_search(u: &mut Unstructured) -> Result<()> {
    check(u, 80)
}

fn check(u: &mut Unstructured, count: usize) -> Result<()> {
    let (tokens, rng) = (*u.choose(&[LETTERS, LETTERS, PIECES, FEW_PIECES])?, &mut cases::rng(u)?);
    let (is_plain, gaps) = (u.ratio(1, 3)?, u.arbitrary()?);
    let sentences = Vec::from_iter((0..count).map(|_| sentence(rng, is_plain)));
    let mut winners = speak(rng, &sentences, tokens, *u.choose(&[1000, 20, 4])?);
    if u.ratio(1, 6)? {
        let frames = *u.choose(&[0, 1, 255, 256, 257, 512])?;
        winners.resize(frames, 0);
    }
    let (margin, masks) = (*u.choose(&[0.0, 3.0, 8.0, 30.0])?, *u.choose(&[0, 0, 0, 10])?);
    let log_probabilities = Vec::from_iter(winners.iter().map(|&winner| {
        let mut logits =
            Vec::from_iter(cases::normal(rng, tokens.len()).into_iter().map(f64::from));
        logits[winner] += margin;
        if rng.usize(..100) < masks {
            logits[rng.usize(..tokens.len())] = f64::NEG_INFINITY;
        }
        let total = logits.iter().map(|logit| logit.exp()).sum::<f64>().ln();
        Vec::from_iter(logits.iter().map(|logit| logit - total))
    }));
    let input = *u.choose(&[Input::Logits, Input::LogProbs, Input::Probs])?;
    let scores = Vec::from_iter(log_probabilities.iter().flatten().map(|&value| match input {
        Input::Logits => (value + 7.0) as f32,
        Input::Probs => value.exp() as f32,
        _ => value as f32,
    }));
    let scores = View::new(&scores, [winners.len(), tokens.len()]).unwrap();
    let config =
        Config::new().gaps(gaps).input(input).unchecked(input != Input::Logits && u.arbitrary()?);

    let separator = (tokens == LETTERS).then_some(1);
    let marking = if tokens == LETTERS { Marking::Separator(1) } else { Marking::SentencePiece };
    let vocabulary = Vocabulary::new(tokens.iter().zip(0..)).unwrap().with_marking(marking);
    let (text, normaliser) = (typed(&sentences), Normaliser::new(&vocabulary, 0));
    let plan = |options: &Options| Plan::new(&text, &normaliser, scores.shape(), &config, options);
    let options = Options::new().level(cases::level(u)?);
    let Err(Error::MemoryLimit { least, .. }) = plan(&options.clone().memory_limit(0)) else {
        panic!("every plan needs scratch");
    };
    let [fast, small] = [options.clone().threads(3), options.memory_limit(least)]
        .map(|options| plan(&options).unwrap());
    assert!(small.scratch_bytes() <= least);
    let results = [
        runs::shuffled(fast.scratch_bytes(), 3, rng.u64(..), |context| fast.align(scores, context)),
        runs::serially(small.scratch_bytes(), |context| small.align(scores, context)),
    ];

    let reference =
        Reference { tokens, separator, log_probabilities: &log_probabilities, gaps, only: None };
    let best = reference.best(&sentences);
    for alignment in results.map(|result| result.unwrap()) {
        assert_eq!(alignment.status == Status::NoAlignment, best == f64::NEG_INFINITY, "{text}");
        if alignment.status != Status::NoAlignment {
            let found = Reference { only: Some(&alignment), ..reference }.best(&sentences);
            assert!(
                found >= best - 1e-3 - 1e-5 * best.abs(),
                "{found} for {best}: {text}{config:?}"
            );
            check_scores(&alignment, &log_probabilities);
        }
        super::texts::check_order(&alignment);
    }
    Ok(())
}

fn check_scores(alignment: &Alignment, log_probabilities: &[Vec<f64>]) {
    let is_near =
        |found: f32, right: f64| (f64::from(found) - right).abs() <= 1e-4 + 1e-5 * right.abs();
    let own = Vec::from_iter(
        log_probabilities.iter().zip(&alignment.path).map(|(row, &class)| row[class as usize]),
    );
    assert!(alignment.frame_scores.iter().zip(&own).all(|(&found, &right)| is_near(found, right)));
    assert!(
        (f64::from(alignment.score) - own.iter().sum::<f64>()).abs()
            <= 1e-5 * (own.len() as f64 - f64::from(alignment.score))
    );
    for token in &alignment.tokens {
        assert!(alignment.path[token.start..token.end].iter().all(|&class| class == token.id));
    }
    for word in alignment.words.iter().filter(|word| word.spelling.is_some()) {
        let frames =
            word.frames.clone().unwrap_or_default().filter(|&frame| alignment.path[frame] != 0);
        let probabilities = Vec::from_iter(frames.map(|frame| own[frame].exp()));
        assert!(is_near(
            word.confidence,
            probabilities.iter().sum::<f64>() / probabilities.len().max(1) as f64
        ));
    }
}
