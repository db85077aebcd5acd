//! Models' own files, from the outside test sets.
#![cfg(all(feature = "ctc", feature = "beam"))]

use std::path::{Path, PathBuf};
use std::process::Command;

const SENTENCE: &str = "HE WAS NOT AN ILL DISPOSED YOUNG MAN";
const LOWER: &str = "he was not an ill disposed young man";

fn data() -> PathBuf {
    std::env::var_os("TILEKIT_DATA").expect("TILEKIT_DATA names the folder of test sets").into()
}

/// The exit status, and all that is printed with one space between words.
fn run(folder: &Path, line: &str) -> (i32, String) {
    let quoted = line.split('"').enumerate();
    let words =
        quoted.flat_map(
            |(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
        );
    let output = Command::new(env!("CARGO_BIN_EXE_tilekit"))
        .current_dir(folder)
        .args(words)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), Vec::from_iter(text.split_whitespace()).join(" "))
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn each_reported_case_comes_out_right() {
    for (case, status, expected) in [
        ("align-capitals-subwords", 0, "0 1 0.998 the 7 8 0.998 sale"),
        ("align-decomposed-vocabulary", 0, "16 23 0.999 pa\u{303}o"),
        ("align-dictionary-without-blank", 0, "18 25 0.999 due 30 34 0.999 42"),
        ("align-empty-text", 0, "the transcript has no words"),
        ("align-hangul-jamo", 0, "0 7 1.000 ㅂㅏㄷㅏ"),
        ("align-symbol-dropped", 0, "115 119 - & 122"),
        ("align-digits", 0, "12 19 - 8 24"),
        ("align-untranscribed-speech", 0, "word 277 280 "),
        ("align-transposed-scores", 1, "transposed"),
        ("align-turkish-capital", 0, "0 9 0.999 izmir 12 19 0.999 ılık"),
        ("align-vowel-marks", 0, "0 5 0.999 كيف 8 15 0.999 حالك"),
        ("blank-is-last-decode", 0, LOWER),
        ("byte-fallback", 0, "we like café"),
        ("chinese-align-one-word", 0, "10 11 0.999 好 12 13 0.999 我"),
        ("chinese-error-rate", 0, "(0 in 11 words)"),
        ("chinese-hotword-ignored", 0, "今天天气很好"),
        ("error-rate-decomposed", 0, "(0 in 3 words)"),
        ("error-rate-quotes", 0, "(0 in 8 words)"),
        ("hotwords-colon-weight", 0, "4.0148 cab"),
        ("hotwords-punctuation", 0, "9.9682 HE WAS"),
        ("lm-end-listed-twice", 0, "-3.8565 b"),
        ("lm-intermediate-irstlm", 1, "compile-lm --text yes"),
        ("lm-of-subwords", 0, "go home"),
        ("probabilities-as-scores", 0, SENTENCE),
        ("text-windows-1252", 1, "line 1: the text is not UTF-8; save"),
        ("transcripts-three-columns", 0, "(0 in 8 words)"),
        ("vocab-added-tokens", 0, LOWER),
        ("vocab-at-at", 0, "replay the music"),
        ("vocab-block-character", 0, r#""word":"net","start":0,"end":5"#),
        ("vocab-dict-ltr", 0, SENTENCE),
        ("vocab-nested", 0, LOWER),
        ("vocab-ocr-dictionary", 0, "net due now"),
        ("vocab-tokenizer-json", 0, "go home"),
        ("vocab-tokens-txt", 0, SENTENCE),
        ("vocab-whole-words", 0, "(0 in 4 words)"),
    ] {
        let folder = data().join("../cases").join(case);
        let readme = std::fs::read_to_string(folder.join("README.md")).unwrap();
        let (found, text) =
            run(&folder, readme.split('`').nth(1).unwrap().trim_start_matches("tilekit"));
        assert!(found == status && text.contains(expected), "{case}: {text}");
    }
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn real_models_need_no_flags() {
    let (_, text) = run(&data().join("ocr"), "decode invoice.npy command.npy --vocab dict.txt");
    assert!(
        text.contains("Invoice No. 10058 total $1,204.50") && text.contains("cat a.txt | grep foo"),
        "{text}"
    );
    let names = std::fs::read_dir(data().join("subword"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let files = Vec::from_iter(names.filter(|name| name.ends_with(".npy"))).join(" ");
    let decode = |flags: &str| {
        let line =
            format!("decode {files} --vocab tokens.txt --transcripts transcripts.tsv {flags}");
        run(&data().join("subword"), &line).1
    };
    let text = decode("");
    assert!(text.contains("word error rate: 22.6%"), "{text}");
    for model in ["words", "pieces", "offset"] {
        let text = decode(&format!("--lm {model}.arpa.gz"));
        let rate = text.split_once("word error rate: ").unwrap().1.split_once('%').unwrap().0;
        assert!(
            rate.parse::<f64>().unwrap() <= 9.0 && !text.contains("warning"),
            "{model}: {text}"
        );
    }
}
