//! Beam search, streams, hotwords and lexicons.

mod arguments;
mod guards;
#[cfg(feature = "ngram")]
mod language_model;
mod lexicon;
mod memory;
mod pitfalls;
mod properties;
mod speech;

use tilekit::beam::{self, Batch, Config, Decoded, Input, Scorer};
use tilekit::text::Vocabulary;
use tilekit::{Floats, Level, Options, View};
use tilekit_tests::allocator::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn matrix(values: &[f32], classes: usize) -> Floats<'_, 2> {
    View::new(values, [values.len() / classes, classes]).unwrap().into()
}

fn numbered(tokens: &str) -> Vocabulary {
    Vocabulary::new(tokens.split(' ').zip(0..)).unwrap()
}

fn decode_on(
    level: Level,
    scores: Floats<2>,
    config: &Config,
    scorer: Option<&dyn Scorer>,
) -> Decoded {
    beam::decode_batch(&Batch::List(&[scores]), config, scorer, &Options::new().level(level))
        .unwrap()
        .remove(0)
}

/// Decodes rows of probabilities on every back end.
fn decode_all<const C: usize>(
    rows: &[[f32; C]],
    config: Config,
    scorer: Option<&dyn Scorer>,
) -> Vec<Decoded> {
    let scores: Vec<f32> = rows.as_flattened().iter().map(|p| p.ln()).collect();
    let config = config.input(Input::LogProbs);
    Level::available().map(|level| decode_on(level, matrix(&scores, C), &config, scorer)).collect()
}
