//! Files that load, and the message for each that does not.

use std::fmt::Write;
use std::io::{self, Read};

use tilekit::ngram::{Cause, History, Model};
use tilekit_tests::ngram::gzip;

use crate::ARPA;

fn message(file: impl AsRef<[u8]>) -> String {
    Model::read(file.as_ref()).unwrap_err().to_string()
}

/// Hands out one byte at a time, with an interruption before each.
struct Trickle<'a>(&'a [u8], bool);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        if self.1 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.0.by_ref().take(1).read(buffer)
    }
}

#[test]
fn scores_back_off() {
    let model = Model::read(ARPA.as_bytes()).unwrap();
    assert_eq!((model.order(), model.ngrams()), (2, 7));
    assert_eq!(model.score_sentence("cat"), -0.25 - 0.125);
    assert_eq!(model.score_sentence("cab cat"), (-0.5 - 2.0) - 1.5 - 0.125);
    assert_eq!(model.score_sentence("cat dog"), -0.25 + (-0.75 - 5.0) - 1.0);
}

#[test]
fn a_slow_source_and_several_gzip_members_change_nothing() {
    let crlf = ARPA.replace('\n', "\r\n");
    let members = [gzip(&ARPA.as_bytes()[..50]), gzip(&ARPA.as_bytes()[50..])].concat();
    for file in [crlf.as_bytes(), &members] {
        assert_eq!(Model::read(Trickle(file, false)).unwrap().score_sentence("cat"), -0.375);
    }
    let error = Model::read(Trickle(crlf.replace("-2", "x").as_bytes(), false)).unwrap_err();
    assert_eq!(error.line, 10);
}

#[test]
fn odd_but_real_entries_load() {
    let log10 =
        |file: &[u8], word| Model::read(file).unwrap().score_word(History::default(), word).log10;
    let edited = |from, to, word| log10(ARPA.replace(from, to).as_bytes(), word);
    assert_eq!(edited("<unk>", "<UNK>", "dog"), -5.0);
    assert_eq!(edited("<unk>", "other", "dog"), -100.0);
    assert_eq!(edited("-2", "1e-7", "cab"), 0.0);
    assert_eq!(edited("-2", "-inf", "cab"), -1e4);
    assert_eq!(edited("cab", "\\cab", "\\cab"), -2.0);
    assert_eq!(edited("cab", "c\u{a0}b", "c\u{a0}b"), -2.0);
    assert_eq!(edited("\\end\\\n", "\\end\\\nA footer.", "cab"), -2.0);
    let (before, after) = ARPA.split_once("cab").unwrap();
    assert_eq!(log10(&[before.as_bytes(), b"caf\xe9", after.as_bytes()].concat(), "cat"), -1.5);
}

#[test]
fn of_two_sentence_ends_the_first_counts() {
    let file = ARPA.replace("1=5", "1=6").replace("-2\tcab", "-7\t</s>\t-3\n-2\tcab");
    let model = Model::read(file.as_bytes()).unwrap();
    assert_eq!(model.score_sentence("cat"), -0.25 - 0.125);
    assert_eq!(model.score_sentence("cab"), (-0.5 - 2.0) - 1.0);
}

#[test]
fn each_fault_is_named_with_its_line() {
    let long = "x".repeat(40);
    for (from, to, expected) in [
        ("\\data\\", "data", "line 16: no line reads \\data\\"),
        ("2=2", "3=2", "line 3: expected `ngram 2=COUNT`, found \"ngram 3=2\""),
        ("2=2", "2=-2", "line 3: expected `ngram 2=COUNT`"),
        (
            "1=5",
            "1=6",
            "line 12: wrong count: the header declares 6 1-grams, but their section has 5",
        ),
        (
            "2=2",
            "2=1",
            "line 16: wrong count: the header declares 1 2-grams, but their section has 2",
        ),
        ("1=5", "1=99999999999", "line 2: the count of n-grams of one order is over 2147483647"),
        ("ngram 2=2\n", "", "line 11: expected \\end\\ after the last declared section"),
        ("2=2", "2=2\nngram 3=1", "line 17: expected \\3-grams:"),
        ("\\2-grams:", "\\3-grams:", "line 12: expected \\2-grams:"),
        ("-2", "2", "line 10: expected a log probability of at most 0, found \"2\""),
        ("-2", "nan", "line 10: expected a log probability"),
        ("-1.5", "-1,5", "line 9: expected a log probability of at most 0, found \"-1,5\""),
        ("-0.75", "inf", "line 9: expected a back-off"),
        ("<s> cat", "cat", "line 13: expected a log probability, 2 word(s) and an optional"),
        ("<s> cat", "<s> cat 0 0", "line 13: expected a log probability, 2 word(s)"),
        ("cat </s>", "dog </s>", "line 14: the word \"dog\" is not among the 1-grams"),
        ("cat </s>", &format!("cat {long}"), "line 14: the word \"xxxx"),
        ("cab", "cat", "line 10: the n-gram \"cat\" is listed twice"),
        ("cat </s>", "<s> cat", "line 16: the n-gram \"<s> cat\" is listed twice"),
    ] {
        for ending in ["\n", ""] {
            let message = message(ARPA.replace(from, to).trim_end().to_owned() + ending);
            assert!(message.starts_with(expected), "{to}: {message}");
        }
    }
}

#[test]
fn other_formats_are_named() {
    for first_line in ["iARPA\r\n", "\u{feff}\niARPA\n", "qARPA 2 256 256\n", "blmt 2 5 2\n"] {
        let message = message(format!("{first_line}{ARPA}"));
        assert!(message.contains("IRSTLM's") && message.contains("compile-lm --text yes"));
    }
    assert!(message(b"BZh91AY&SY").contains("bzip2"));
    assert!(message(b"\xfd7zXZ\0").contains("xz"));
    assert!(message("").contains("not an ARPA model"));
    let missing = Model::load("no such file.arpa").unwrap_err();
    assert!(matches!((missing.line, missing.cause), (0, Cause::Io(_))));
}

#[test]
fn a_cut_anywhere_is_a_truncation() {
    let gzipped = gzip(ARPA.as_bytes());
    for (file, first) in [(ARPA.trim_end().as_bytes(), "\\data\\".len()), (&gzipped, 2)] {
        for length in first..file.len() {
            let error = Model::read(&file[..length]).unwrap_err();
            assert!(matches!(error.cause, Cause::Truncated), "{length}: {error}");
        }
    }
}

#[test]
fn a_wrong_checksum_is_noticed() {
    let mut file = gzip(ARPA.as_bytes());
    let checksum = file.len() - 8;
    file[checksum] ^= 1;
    assert!(message(file).contains("checksum"));
}

#[test]
fn limits_hold_and_endless_input_stops() {
    let file = |order: usize| {
        let counts: String = (1..=order).map(|n| format!("ngram {n}=1\n")).collect();
        let section = |n| format!("\\{n}-grams:\n-{n} {}\n", "a ".repeat(n));
        format!("\\data\\\n{counts}{}\\end\\\n", (1..=order).map(section).collect::<String>())
    };
    let model = Model::read(file(Model::MAX_ORDER).as_bytes()).unwrap();
    assert_eq!(model.score_sentence(&"a ".repeat(65)), -f64::from(64 * 65 / 2 + 64));
    assert_eq!(message(file(65)), "line 66: the count of orders is over 64");
    let endless = Model::read(io::repeat(b'x')).unwrap_err().to_string();
    assert_eq!(endless, "line 1: the count of bytes in a line is over 1048576");
}

#[test]
fn a_large_model_reports_progress_and_stays_small() {
    const WORDS: usize = 400;
    let mut file = format!("\\data\\\nngram 1={WORDS}\nngram 2={}\n\\1-grams:\n", WORDS * WORDS);
    (0..WORDS).for_each(|word| writeln!(file, "-3 w{word}").unwrap());
    file += "\\2-grams:\n";
    let pair = |number| (format!("w{}", number / WORDS), format!("w{}", number % WORDS));
    for number in 0..WORDS * WORDS {
        let (first, second) = pair(number);
        writeln!(file, "-{} {first} {second}", number % 9973).unwrap();
    }
    file += "\\end\\\n";

    let mut reports = Vec::new();
    let record = |progress: tilekit::Progress| reports.push((progress.done, progress.total));
    let model = Model::read_with_progress(file.as_bytes(), record).unwrap();
    assert_eq!(reports, [(65_536, 160_400), (131_072, 160_400), (160_400, 160_400)]);
    assert!(model.bytes() as u64 <= 24 * model.ngrams());
    for number in 0..WORDS * WORDS {
        let (first, second) = pair(number);
        let history = model.score_word(History::default(), &first).history;
        assert_eq!(model.score_word(history, &second).log10, -((number % 9973) as f32));
    }
}
