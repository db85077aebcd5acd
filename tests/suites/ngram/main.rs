//! The n-gram model and its scorer.

mod binaries;
mod fitting;
mod loading;
mod scoring;

use tilekit::ngram::{Cause, Model};
use tilekit_tests::allocator::{Counting, measure, with_cap};
use tilekit_tests::cases::for_each_case;
use tilekit_tests::{data, ngram};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const ARPA: &str = "\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-5\t<unk>
-99\t<s>\t-0.5
-1\t</s>
-1.5\tcat\t-0.75
-2\tcab

\\2-grams:
-0.25\t<s> cat
-0.125\tcat </s>

\\end\\
";

#[test]
fn any_model_in_any_dialect_scores_as_defined() {
    for_each_case(400, ngram::check_model);
}

#[test]
fn damage_gives_an_error_or_finite_scores() {
    for_each_case(1500, ngram::check_damaged_file);
}

#[test]
fn a_false_count_claims_no_memory() {
    for (from, to) in [("1=5", "1=2000000000"), ("2=2", "2=2000000000")] {
        let file = ARPA.replace(from, to);
        let (result, usage) = measure(|| Model::read(file.as_bytes()));
        assert!(matches!(result.unwrap_err().cause, Cause::WrongCount { .. }));
        assert!(usage.peak_bytes < 200_000, "{usage:?}");
    }
}

#[test]
fn running_out_of_memory_is_an_error() {
    let words: String = (0..50_000).map(|word| format!("-1 w{word}\n")).collect();
    let file = format!("\\data\\\nngram 1=50000\n\\1-grams:\n{words}\\end\\\n");
    let error = with_cap(500_000, || Model::read(file.as_bytes())).unwrap_err();
    assert!(matches!(error.cause, Cause::OutOfMemory));
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn scores_are_kenlms() {
    for file in ["speech/lm.arpa.gz", "lm/probing.bin", "lm/trie.bin"] {
        check_speech_model(&Model::load(data::path(file)).unwrap());
    }
}

fn check_speech_model(model: &Model) {
    let cases = data::json(&data::path("speech/lm_scores.json"));
    assert_eq!(cases.as_array().unwrap().len(), 14);
    for case in cases.as_array().unwrap() {
        let text = case["text"].as_str().unwrap();
        let close = |found: f64, expected: &serde_json::Value| {
            assert!(
                (found - expected.as_f64().unwrap()).abs() < 1e-4,
                "{text}: {found} {expected}"
            );
        };
        close(model.score_sentence(text), &case["log10"]);

        let (mut history, mut total) = (Default::default(), 0.0);
        for word in text.split_whitespace() {
            let score = model.score_word(history, word);
            (history, total) = (score.history, total + f64::from(score.log10));
        }
        close(total, &case["log10_no_bos_eos"]);

        history = model.sentence_start();
        for (at, word) in text.split_whitespace().chain(["</s>"]).enumerate() {
            let (score, expected) = (model.score_word(history, word), &case["per_word"][at]);
            close(score.log10.into(), &expected[0]);
            assert!(expected[1] == score.length && expected[2] == score.unknown, "{text}: {word}");
            history = score.history;
        }
    }
}
