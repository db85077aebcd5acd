//! KenLM binaries that load, and the message for each that does not.

use tilekit::ngram::{Cause, Model};
use tilekit_tests::cases::for_each_case;
use tilekit_tests::data;
use tilekit_tests::ngram::{self, BINARIES, binary, gzip};

#[test]
fn each_variant_scores_as_defined() {
    for_each_case(150, ngram::check_binary);
}

#[test]
fn damage_gives_an_error_or_finite_scores() {
    for_each_case(3000, ngram::check_damaged_binary);
}

#[test]
fn the_longest_histories_are_remembered() {
    for name in ["long.probing", "long.trie"] {
        let model = Model::read(binary(name)).unwrap();
        let mut history = model.sentence_start();
        for (word, length) in ('a'..='u').zip(2..) {
            let score = model.score_word(history, &word.to_string());
            assert_eq!(score.length, length, "{name}");
            history = score.history;
        }
        assert_eq!(model.order(), 22);
    }
}

#[test]
fn a_cut_anywhere_is_noticed() {
    for binary in BINARIES {
        for length in (8..binary.bytes.len()).rev().step_by(1 + binary.bytes.len() / 1000) {
            let error = Model::read(&binary.bytes[..length]).unwrap_err();
            assert!(matches!(error.cause, Cause::Damaged(_)), "{} {length}: {error}", binary.name);
        }
    }
}

#[test]
fn other_variants_and_faults_are_named() {
    const QUANTISATION_AT: usize = 240;
    for (name, at, bytes, expected) in [
        ("words.trie", 49, &b"4"[..], "a KenLM binary of format version 4, which is not read"),
        ("words.trie", 34, b"incomplete\n", "build_binary did not finish"),
        ("words.trie", 50, b"\r\n", "a transfer as text"),
        ("words.trie", 60, &1f32.to_be_bytes(), "from a big-endian machine"),
        ("words.trie", 76, &[1], "old layout of 32-bit machines"),
        ("words.trie", 88, &[1], "its order is 1"),
        ("words.trie", 88, &[65], "the count of orders is over 64"),
        ("words.trie", 96, &[6], "data structure number 6"),
        ("words.trie", 104, &[0], "version 0 of the trie"),
        ("words.trie", 119, &[0xff], "for its 2-grams"),
        ("words.trie", 123, &[0xff], "its counts of n-grams are"),
        ("words.quantised", QUANTISATION_AT, &[1], "version 1 of the quantisation"),
        ("words.quantised", QUANTISATION_AT + 1, &[60], "quantised to 60 bits"),
        ("words.probing", 92, &1.25f32.to_le_bytes(), "its words do not follow its n-grams"),
        ("words.probing", 152, &[1; 200], "the table of its words has no vacant slot"),
    ] {
        let mut file = binary(name).to_vec();
        file[at..][..bytes.len()].copy_from_slice(bytes);
        let message = Model::read(&file[..]).unwrap_err().to_string();
        assert!(message.contains(expected), "{expected}: {message}");
    }
}

#[test]
fn every_constructor_takes_every_format() {
    let path = std::env::temp_dir().join(format!("tilekit-model-{}", std::process::id()));
    let [bytes, text] = [BINARIES[0].bytes, BINARIES[0].arpa.as_bytes()];
    let expected = Model::read(text).unwrap().score_sentence("a ab b");
    for file in [bytes, text, &gzip(bytes), &gzip(text)] {
        std::fs::write(&path, file).unwrap();
        // SAFETY: the file is this test's own, and is next written after the model is dropped.
        for model in [Model::load(&path).unwrap(), unsafe { Model::map(&path) }.unwrap()] {
            assert_eq!(model.score_sentence("a ab b"), expected);
        }
    }
    std::fs::remove_file(path).unwrap();
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn scores_are_kenlms() {
    let files = data::json(&data::path("lm/scores.json"));
    assert_eq!(files.as_object().unwrap().len(), 3);
    for (file, sentences) in files.as_object().unwrap() {
        // SAFETY: nothing writes to the test sets.
        let model = unsafe { Model::map(data::path("lm").join(file)) }.unwrap();
        for (text, expected) in sentences.as_object().unwrap() {
            let found = model.score_sentence(text);
            assert!((found - expected.as_f64().unwrap()).abs() < 1e-4, "{file}: {text}: {found}");
        }
    }
}
