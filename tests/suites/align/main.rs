//! The alignment of texts as people have them.

mod formats;
mod speech;
mod texts;

use tilekit::align::{self, Alignment, Config};
use tilekit::intake::Normaliser;
use tilekit::text::Vocabulary;
use tilekit::{Options, View};
use tilekit_tests::align::{check_any_text, check_long_search, check_search};
use tilekit_tests::cases::for_each_case;

const TOKENS: &str = "_|abcdefghijklmnopqrstuvwxyz";

fn normaliser() -> Normaliser {
    Normaliser::new(&Vocabulary::new(TOKENS.chars().map(String::from).zip(0..)).unwrap(), 0)
}

/// The logits of a model that hears each of these characters for one frame. `_` is the blank.
fn logits(heard: &str) -> Vec<f32> {
    let frame = |heard| TOKENS.chars().map(move |token| if token == heard { 12.0 } else { 0.0 });
    heard.chars().flat_map(frame).collect()
}

fn try_aligning(heard: &str, text: &str, gaps: bool) -> tilekit::Result<Alignment> {
    let logits = logits(heard);
    let scores = View::new(&logits, [heard.len(), TOKENS.len()])?;
    align::align(scores, text, &normaliser(), &Config::new().gaps(gaps), &Options::new())
}

fn aligned(heard: &str, text: &str, gaps: bool) -> Alignment {
    try_aligning(heard, text, gaps).unwrap()
}

#[test]
fn the_search_finds_a_best_reading() {
    for_each_case(300, check_search);
}

#[test]
fn pruning_and_checkpoints_lose_no_best_reading() {
    for_each_case(4, check_long_search);
}

#[test]
fn any_text_gives_offsets_into_it_and_files_that_read_back() {
    for_each_case(600, check_any_text);
}
