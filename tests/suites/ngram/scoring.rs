//! The scorer, alone and in the search.

use tilekit::Error;
use tilekit::ngram::{Model, NgramScorer, Weights};
use tilekit::text::{TextError, Vocabulary};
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
fn a_model_in_the_other_case_is_refused() {
    let weights = Weights::default();
    let (upper, lower) =
        (["<pad>", "<s>", "|", "A", "B", "C", "T"], ["_", " ", "a", "b", "c", "t"]);
    let message = scorer(ARPA, &upper, &weights).unwrap_err().to_string();
    assert!(message.contains(r#"letter case"#) && message.contains(r#""cat" where"#), "{message}");
    let shouted = ARPA.replace("cat", "CAT").replace("cab", "CAB");
    assert!(matches!(
        scorer(&shouted, &lower, &weights),
        Err(Error::Text(TextError::LetterCase { .. }))
    ));
    assert!(scorer(&shouted, &upper, &weights).is_ok());
    assert!(scorer(&ARPA.replace("cab", "Cab"), &lower, &weights).is_ok());
    assert!(scorer(ARPA, &["_", " ", "x"], &weights).is_ok());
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
