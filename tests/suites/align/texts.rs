//! What each part of a text takes of the speech.

use std::ops::ControlFlow;

use tilekit::align::{Alignment, Config, MAX_TEXT_BYTES, Plan};
use tilekit::ctc::{Input, Status};
use tilekit::{Error, Options, View};

use crate::{TOKENS, aligned, logits, normaliser, try_aligning};

/// Each word, and what was heard in its frames.
fn taken(heard: &str, alignment: &Alignment) -> String {
    let words = alignment
        .words
        .iter()
        .map(|word| format!("{}={}", word.text, &heard[word.frames.clone().unwrap_or_default()]));
    Vec::from_iter(words).join(" ")
}

#[test]
fn each_word_takes_its_own_speech() {
    for (heard, text, gaps, expected) in [
        ("_||_go|on__||_", "Go on.", false, "Go=go on=on"),
        ("wel_l|now|go|on|", "* go on", false, "go=go on=on"),
        ("go|wel_l|now|on|and|so", "go * on *", false, "go=go on=on"),
        ("take|forty|two|cups|", "Take 42 cups", false, "Take=take 42=forty|two cups=cups"),
        ("rock|and|rol_l", "rock & roll", false, "rock=rock &=and roll=rol_l"),
        ("a|ten|___six|ty|b", "a 10 60 b", false, "a=a 10=ten 60=six|ty b=b"),
        ("for|ten|dol_lars|now", "for $10.00 now", false, "for=for $10.00=ten|dol_lars now=now"),
        ("the|cafe|opens", "the café opens", false, "the=the café=cafe opens=opens"),
        ("yes|sir|", "Dr. Who: Yes [laughs] sir", false, "Dr= Who= Yes=yes laughs= sir=sir"),
        (
            "note|yes|or|no|sir",
            "Note: yes (or no) sir",
            false,
            "Note=note yes=yes or=or no=no sir=sir",
        ),
        ("hi|al_l|we|begin|thanks|", "We begin.", true, "We=we begin=begin"),
        (
            "we|begin|we|finish|",
            "We begin. Dogs bark. We finish.",
            true,
            "We=we begin=begin Dogs= bark= We=we finish=finish",
        ),
        (
            "since|nine|ty|____and|so|on|____the|end",
            "Since 90. The end.",
            true,
            "Since=since 90=nine|ty The=the end=end",
        ),
        ("ready|___so|on|____ten|cups|", "Ready?\n10 cups.", true, "Ready=ready 10=ten cups=cups"),
        (
            "ready|___ten|___steady",
            "Ready?\n10.\nSteady.",
            true,
            "Ready=ready 10=ten Steady=steady",
        ),
        ("ready|______steady", "Ready?\n10.\nSteady.", true, "Ready=ready 10= Steady=steady"),
        ("ready|six|ty|two|cups", "Ready?\n62 cups.", true, "Ready=ready 62=six|ty|two cups=cups"),
        ("so|on|___go", "00:00:09 Go.", true, "00:00:09= Go=go"),
        ("a|__go", "0:01 - 0:05 A\n0:09\nGo.", false, "0:01= 0:05= A=a 0:09= Go=go"),
        ("_go|", "Speaker 1  0:09\nGo.", false, "Speaker= 1= 0:09= Go=go"),
        ("so|on|___go", "2. Go.", true, "2= Go=go"),
        ("two|go", "2. Go.", false, "2=two Go=go"),
    ] {
        assert_eq!(taken(heard, &aligned(heard, text, gaps)), expected);
    }
}

#[test]
fn sentences_end_at_lines_and_full_stops_but_not_at_titles() {
    let text = "\u{feff}Mr. Ré met J. Doe. “Why?” He ran\r\n\r\nANN: fast. [cheers]\n(music)";
    let alignment = aligned("", text, true);
    let sentences = Vec::from_iter(alignment.sentences.iter().map(|sentence| &*sentence.text));
    assert_eq!(
        sentences,
        ["Mr. Ré met J. Doe.", "“Why?”", "He ran", "ANN: fast. [cheers]", "(music)"]
    );
    let word = &alignment.words[2];
    assert_eq!(
        (&word.bytes, &word.characters, word.spelling.as_deref()),
        (&(11..14), &(8..11), Some("met"))
    );
}

#[test]
fn a_books_sentences_stay_whole() {
    for expected in [
        &["“Go!” he said. ", "\"Why?\" asked Tom."][..],
        &["'Mr. Li—Dr. Wu, e.g. Ann. ", "See No. 5 Main Street. ", "No. ", "IT IS ANN'S. ", "Go."],
        &["“天。”", "“地！”", "（人）好。"],
        &["1. Go. ", "„Geh.“ ", "Nein."],
    ] {
        let alignment = aligned("", &expected.concat(), true);
        let sentences = alignment.sentences.iter().map(|sentence| &*sentence.text);
        assert_eq!(
            Vec::from_iter(sentences),
            Vec::from_iter(expected.iter().map(|text| text.trim()))
        );
    }
}

/// In quadratic time, each of these takes minutes.
#[test]
fn a_long_run_of_marks_is_read_in_linear_time() {
    for mark in [" ", ")", "”"] {
        let start = std::time::Instant::now();
        let alignment = aligned("a|b", &format!("A a.{}B", mark.repeat(200_000)), true);
        assert_eq!(alignment.words.len(), 3);
        assert!(start.elapsed().as_secs() < 60, "{mark:?}");
    }
}

#[test]
fn a_note_between_sentences_does_not_join_them() {
    for (text, count) in [("He left. [page 3] She came.", 2), ("Ink etc. (see below) and pens.", 1)]
    {
        assert_eq!(aligned("", text, true).sentences.len(), count, "{text}");
    }
}

#[test]
fn a_chapter_may_meet_a_moment_of_speech() {
    let chapter = format!("{0}We begin.\n{0}", "Dogs bark at night.\n".repeat(3000));
    let alignment = aligned("we|begin|", &chapter, true);
    let found = alignment.sentences.iter().filter(|sentence| sentence.frames.is_some());
    assert_eq!(Vec::from_iter(found.map(|sentence| &*sentence.text)), ["We begin."]);
}

#[test]
fn a_doubtful_alignment_gets_a_warning() {
    let long = "this|is|a|preamble|that|nobody|wrote|down|we|begin|";
    for (heard, text, gaps, message, choice) in [
        ("we|begin", " \n…", false, "has no words", None),
        ("we|begin", "Dogs bark.", true, "nothing of the transcript was found", None),
        (
            "we|begin",
            "We begin. Dogs bark.",
            true,
            "1 of 2 sentences, the first being \"Dogs bark.\"",
            None,
        ),
        ("we|begin__", "Dogs bark.", false, "fits the speech poorly", Some("gaps")),
        ("we", "We begin.", false, "no alignment", Some("gaps")),
        (long, "begin", false, "seems to be missing from the text", Some("gaps")),
        (long, "This 1 begin", false, "\"1\" takes too much speech", Some("gaps")),
        ("we|begin", "हिंदी", false, "such as \"हिंदी\"", None),
        ("we|begin", "Мы начинаем", false, "cannot spell 2 of the 2 words", None),
    ] {
        let warnings = aligned(heard, text, gaps).warnings;
        assert!(
            matches!(&warnings[..], [only] if only.message.contains(message) && only.choice == choice),
            "{text}: {warnings:?}"
        );
    }
    assert_eq!(aligned(long, "We begin.", true).warnings, []);
}

#[test]
fn bad_arguments_are_refused_and_a_run_can_be_stopped() {
    let (normaliser, mut logits, options) = (normaliser(), logits("we|begin"), Options::new());
    let plan = |shape, config: Config| Plan::new("we begin", &normaliser, shape, &config, &options);
    let refusal = |result: tilekit::Result<Plan>| result.unwrap_err().to_string();
    assert!(refusal(plan([8, 5], Config::new())).contains("a token's id"));
    assert!(refusal(plan([8, 0], Config::new())).contains("blank"));
    assert!(refusal(plan([8, 28], Config::new().unchecked(true))).contains("logits"));
    assert!(try_aligning("a", &" ".repeat(MAX_TEXT_BYTES + 1), false).is_err());

    let shape = [8, TOKENS.len()];
    logits[3 * TOKENS.len() + 27] = f32::NAN;
    let scores = View::new(&logits, shape).unwrap();
    let [checked, unchecked] = [false, true].map(|unchecked| {
        plan(shape, Config::new().input(Input::LogProbs).unchecked(unchecked)).unwrap()
    });
    let scratch = &mut checked.scratch().unwrap();
    assert!(matches!(
        checked.align(scores, &mut scratch.context()).unwrap().status,
        Status::NotFinite { frame: 3, .. }
    ));
    assert_eq!(
        unchecked.align(scores, &mut scratch.context()).unwrap().words[1].frames,
        Some(3..8)
    );
    assert!(checked.align(scores.slice(0, 0..7), &mut scratch.context()).is_err());
    let stopped =
        checked.align(scores, &mut scratch.context().monitor(&|_| ControlFlow::Break(())));
    assert_eq!(stopped, Err(Error::Cancelled));
}
