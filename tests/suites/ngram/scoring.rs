//! The scorer, alone and in the search.

use tilekit::Error;
use tilekit::ngram::{Model, NgramScorer, Weights};
use tilekit::text::Vocabulary;
use tilekit_tests::cases::for_each_case;
use tilekit_tests::ngram;

use crate::ARPA;

fn scorer(arpa: &str, tokens: &[&str], weights: &Weights) -> Result<NgramScorer, Error> {
    let vocabulary = Vocabulary::new(tokens.iter().zip(0..)).unwrap();
    NgramScorer::new(Model::read(arpa.as_bytes()).unwrap(), &vocabulary, weights)
}

#[test]
fn scores_follow_the_formula_and_keep_their_bounds() {
    for_each_case(600, ngram::check_scorer);
}

#[test]
fn tokens_and_letters_score_as_defined() {
    for_each_case(600, ngram::check_token_scorer);
}

#[test]
fn weights_out_of_range_are_refused() {
    let message = |weights| scorer(ARPA, &["c"], &weights).unwrap_err().to_string();
    let weights = Weights::new();
    assert_eq!(message(weights.alpha(-1.0)), "alpha: found -1, expected a number from 0 to 10000");
    assert!(message(weights.beta(f32::NAN)).starts_with("beta: found NaN"));
    assert!(message(weights.unknown(1.0)).starts_with("unknown: found 1"));
    assert!(message(weights.unknown_per_char(1.0)).starts_with("unknown_per_char: found 1"));
    assert!(message(weights.partial(f32::INFINITY)).starts_with("partial: found inf"));
}
