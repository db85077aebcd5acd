//! The tokens, the blank, the marking and the kind of scores.

use tilekit::View;
use tilekit::codelets::Input;
use tilekit::intake::{Choices, Evidence, IntakeError, Setup, Tokens};
use tilekit_tests::intake::evidence;

/// Settles from frames that spell `ids`, with two of class `blank` after each.
fn settle(
    file: &str,
    classes: usize,
    blank: usize,
    ids: &[usize],
    flag: Option<&str>,
) -> Result<Setup, IntakeError> {
    let (winners, mut choices) =
        (Vec::from_iter(ids.iter().flat_map(|&id| [id, blank, blank])), Choices::new());
    choices.blank = flag.map(|flag| flag.parse().unwrap());
    Setup::settle(Some(&Tokens::parse(file, None)?), &evidence(classes, &winners), &choices)
}

#[test]
fn each_layout_gives_its_blank_and_its_text() {
    for (file, classes, blank, ids) in [
        (r#"{"a": 0, "b": 1, "|": 2, "[UNK]": 3, "[PAD]": 4}"#, 7, 4, [0, 2, 1]),
        (r#"{"<s>": 0, "<pad>": 1, "|": 2, "a": 3, "b": 4}"#, 5, 0, [3, 2, 4]),
        (r#"{"<s>": 0, "<pad>": 1, "|": 2, "a": 3, "b": 4}"#, 5, 1, [3, 2, 4]),
        (
            r#"{"<pad>": 0, "x": 1, " ": 1, "a": 2, "b": 3, "a": 4, "<s>": 5, "</s>": 6}"#,
            5,
            0,
            [2, 1, 3],
        ),
        (r#"{"0": "<pad>", "1": "|", "2": "a", "3": "b"}"#, 4, 0, [2, 1, 3]),
        (r#"{"labels": [" ", "a", "b", ""]}"#, 4, 3, [1, 0, 2]),
        (
            r#"{"model": {"vocab": [["<unk>", 0], ["▁a", -1], ["▁", -2], ["b", -3]]}, "added_tokens": [{"id": 4, "content": "<pad>"}]}"#,
            5,
            4,
            [1, 2, 3],
        ),
        (
            r#"{"model": {"vocab": {"a": 0, "b": 1, "Ġ": 2}}, "decoder": {"type": "ByteLevel"}}"#,
            4,
            3,
            [0, 2, 1],
        ),
        ("<blk> 0\r\n  1\r\n\r\na 2\r\nb 3\r\n#0 4\r\n#1 5\r\n", 4, 0, [2, 1, 3]),
        ("0\t<blank>\n1\t<space>\n2\ta\n3\tb", 4, 0, [2, 1, 3]),
        ("| 9\na 9\nb 2 #fairseq:overwrite\n", 7, 0, [5, 4, 6]),
        ("a\nb\n\n", 4, 0, [1, 3, 2]),
        (" \na\nb", 4, 3, [1, 0, 2]),
        ("<unk>\t0\n▁a\t-0\n▁\t-1\nb\t-2.5", 5, 4, [1, 2, 3]),
        ("|\na\nb\n#", 4, 3, [1, 0, 2]),
        ("[PAD]\n\n|\n\na\n\nb\n", 4, 0, [2, 1, 3]),
        (r#"["<blank>", "|", "▁", "a", "b"]"#, 5, 0, [3, 1, 4]),
        ("#\na\nb", 5, 0, [2, 4, 3]),
        (r#"["[PAD]", " ", "|", "a", "b"]"#, 5, 0, [3, 2, 4]),
    ] {
        let setup = settle(file, classes, blank, &ids, None)
            .unwrap_or_else(|error| panic!("{file}: {error}"));
        assert_eq!((setup.blank, &setup.warnings[..]), (blank, &[][..]), "{file}");
        assert_eq!(setup.vocabulary.unwrap().text(ids.map(|id| id as u32)), "a b", "{file}");
    }
}

#[test]
fn what_is_ambiguous_or_does_not_fit_is_refused() {
    for (file, classes, blank, cause) in [
        ("a\nb\nc\nd", 5, 2, "before them or after; see the option `blank`"),
        ("a\nb\nc\nd", 4, 2, "class 2 (\"c\") wins most frames; see the option `blank`"),
        ("a\n\nb\nc", 5, 0, "line 2: an empty line"),
        ("a 0\nb 1\nc\nd 3", 4, 0, "line 3: found \"c\""),
        ("a\nb c\nd", 4, 0, "line 2: found \"b c\""),
        ("<blk>\na\nb\nc\nd", 4, 0, "4 classes, but the vocabulary has 5 tokens"),
        ("a\nb", 40, 0, "40 classes, but the vocabulary has 2 tokens"),
        (r#"{"eng": {"a": 0}, "fra": {"a": 0}}"#, 4, 0, "see the option `language`"),
        (r#"{"a": 0, "b": 1"#, 4, 0, "not valid JSON"),
        (r#"{"a": 4000000000}"#, 4, 0, "above the limit"),
    ] {
        let error = settle(file, classes, blank, &[1, 3, 1], None).unwrap_err().to_string();
        assert!(error.contains(cause), "{file}: {error}");
    }
}

#[test]
fn a_choice_wins_and_is_warned_of_if_the_scores_are_against_it() {
    for (flag, blank, warnings) in [("last", 3, 0), ("[PAD]", 3, 0), ("0", 0, 1)] {
        let setup = settle("'\na\nb\n[PAD]", 4, 3, &[1, 2, 1], Some(flag)).unwrap();
        assert_eq!((setup.blank, setup.warnings.len()), (blank, warnings));
    }
    let text =
        |flag| settle("a\nb\nc\nd", 5, 2, &[1], Some(flag)).unwrap().vocabulary.unwrap().text([1]);
    assert_eq!([text("0"), text("last")], ["a", "b"]);
}

#[test]
fn only_rows_that_add_up_to_one_are_probabilities() {
    for (rows, input, has_doubt) in [
        ([[0.3f32, 0.7], [1.0, 0.0], [0.0, 0.0]], Some(Input::Probs), true),
        ([[0.3, 0.6], [0.5, 0.0], [f32::NAN, 0.0]], None, true),
        ([[0.3, 0.7], [2.0, 0.0], [3.0, 0.0]], None, false),
        ([[-0.105, -2.303], [0.0, f32::NEG_INFINITY], [0.0, 0.0]], Some(Input::LogProbs), false),
    ] {
        let evidence = Evidence::of(View::new(rows.as_flattened(), [3, 2]).unwrap().into());
        assert_eq!(
            (evidence.input(), evidence.against(Input::Logits).is_some()),
            (input, has_doubt)
        );
    }
}

#[test]
fn a_list_that_may_be_shifted_is_warned_of() {
    for (file, classes, blank) in
        [("a 0\nb 1\nc 2", 4, 0), ("a\nb\nc", 5, 4), (r#"["@", "b", "c"]"#, 4, 0)]
    {
        let setup = settle(file, classes, blank, &[1, 2, 1], None).unwrap();
        assert_eq!(
            (setup.vocabulary.unwrap().token(1), setup.warnings.len()),
            (Some("b"), 1),
            "{file}"
        );
    }
}

#[test]
fn words_of_any_script_and_marked_ends_stand_apart() {
    for (file, text) in
        [("<blk>\nنعم\nلا\nقف", "نعم لا قف"), ("<blk>\nthe</w>\nc\nat</w>", "the cat")]
    {
        assert_eq!(
            settle(file, 4, 0, &[1, 2, 3], None).unwrap().vocabulary.unwrap().text([1, 2, 3]),
            text
        );
    }
}
