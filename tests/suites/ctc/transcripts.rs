//! Transcripts as people type them.

use tilekit::ctc::{Transcript, token_spans};
use tilekit::text::Vocabulary;

fn vocabulary(tokens: &str) -> Vocabulary {
    Vocabulary::new(tokens.split(' ').zip(0..)).unwrap()
}

fn spell(text: &str, vocabulary: &Vocabulary) -> String {
    let labels = Transcript::new(text, vocabulary, 0).unwrap().labels().to_vec();
    labels.into_iter().map(|label| vocabulary.token(label).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn case_breaks_and_punctuation_do_not_matter() {
    let letters = vocabulary("- | A B S ' <unk>");
    for text in [
        "A'S AB B",
        "  a's ab\r\n\r\nb\n",
        "\u{feff}“A’s,” ab—b!",
        "a's|a\u{ad}b-b",
        "‘a's’ (ab)\tb …",
    ] {
        assert_eq!(spell(text, &letters), "A ' S | A B | B", "{text}");
    }
    assert_eq!(spell("ß", &letters), "S S");
    assert_eq!(spell("A's B", &vocabulary("_ | a b s")), "a s | b");
    assert_eq!(spell("a b", &vocabulary("| a b")), "a b");
    assert_eq!(spell("?!", &letters), "");
}

#[test]
fn subwords_take_the_fewest_tokens() {
    assert_eq!(spell("Home, me", &vocabulary("_ ▁ ▁ho ▁hom me m o")), "▁ho me ▁ me");
    assert_eq!(spell("go home", &vocabulary("_ go ho h ##o ##me ##m")), "go ho ##me");
}

#[test]
fn a_missing_letter_or_digit_is_named_with_its_place() {
    let message =
        |text, tokens| Transcript::new(text, &vocabulary(tokens), 0).unwrap_err().to_string();
    assert_eq!(
        message("ab\r\na, b7a b", "_ | A B"),
        "line 2, column 5: the vocabulary has no token for '7' in \"b7a\""
    );
    assert!(message("aé", "_ | A E").contains("column 2: the vocabulary has no token for 'é'"));
    assert!(message("ae\u{301}", "_ | A E").contains("column 3"));
    assert!(message("a b", "B | A").contains("column 3"));
    assert!(message("hoe", "_ ▁ho me").contains("column 3"));
}

#[test]
fn words_span_their_own_tokens() {
    let transcript = Transcript::new("ab, b", &vocabulary("_ | A B"), 0).unwrap();
    let tokens: Vec<_> = token_spans(
        &[0, 2, 2, 0, 3, 1, 1, 3],
        &[0.0, 0.0, 0.0, 0.0, 0.25f32.ln(), -9.0, -9.0, 0.0],
        0,
    )
    .collect();
    let words: Vec<_> = transcript
        .words(&tokens)
        .into_iter()
        .map(|word| (word.text, word.start, word.end, word.confidence))
        .collect();
    assert_eq!(words, [("AB".into(), 1, 5, 0.75), ("B".into(), 7, 8, 1.0)]);
}

#[test]
fn the_marks_of_every_script_belong_to_their_word() {
    let error = Transcript::new("क्ष", &vocabulary("_ | क ष"), 0).unwrap_err().to_string();
    assert!(error.starts_with("line 1, column 2"), "{error}");
    assert_eq!(spell("क्ष", &vocabulary("_ | क ष \u{94d}")), "क \u{94d} ष");
    assert_eq!(spell("क्ष", &vocabulary("_ | क क्ष")), "क्ष");
    assert_eq!(spell("葛\u{e0100}城 ❤\u{fe0f}", &vocabulary("_ | 葛 城")), "葛 城");
}
