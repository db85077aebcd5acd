//! Lists of hotwords and of transcripts.

use std::path::Path;

use tilekit::intake::{Normaliser, Transcripts, parse_hotwords};
use tilekit::text::Vocabulary;

#[test]
fn a_hotword_may_have_a_weight() {
    let normaliser = Normaliser::new(
        &Vocabulary::new(["_", " ", "a", "b", ":", "1"].into_iter().zip(0..)).unwrap(),
        0,
    );
    let found = parse_hotwords(
        "A-B :5.0\r\n\r\nab\t-2\nb:3\n1:11\na : 4\na: b\na1:2\nb：6\na,7",
        9.0,
        &normaliser,
    )
    .unwrap();
    let expected = [
        ("a b", 5.0),
        ("ab", -2.0),
        ("b", 3.0),
        ("1:11", 9.0),
        ("a", 4.0),
        ("a: b", 9.0),
        ("a1", 2.0),
        ("b", 6.0),
        ("a", 7.0),
    ];
    assert_eq!(found, expected.map(|(text, weight)| (text.to_owned(), weight)));
    for (list, cause) in [
        ("a\n\nax", "line 3: the vocabulary cannot spell \"ax\""),
        ("a :1,5", "line 1: the weight"),
    ] {
        assert!(parse_hotwords(list, 9.0, &normaliser).unwrap_err().to_string().starts_with(cause));
    }
}

#[test]
fn a_transcript_is_found_among_other_columns_and_folders() {
    for list in [
        "x|A 1 b|a b",
        "wavs/x.wav\ta b\t3.25\ny\tthe text is the longest column of all\t2",
        "C:\\data\\x.WAV\ts\ta b",
        "x\t/data/x.flac\t3\ta b",
        "train/x.wav no\ntest/x.wav a b",
        "id,duration,text,speaker\nx,1.5,a b,Jo Doe",
        "client_id\tpath\tsentence\tage\nabc\tx.mp3\ta b\told age",
        "x a b\nx A, b.",
    ] {
        assert_eq!(
            Transcripts::parse(list).find(Path::new("test/x.npy")).unwrap(),
            "a b",
            "{list}"
        );
    }
    for list in ["id,text\nx,a, b", "id,seconds,text\nx,1.5,a, b", "x,\"a, b\",1"] {
        assert_eq!(
            Transcripts::parse(list).find(Path::new("x.npy")).unwrap().trim_matches('"'),
            "a, b"
        );
    }
    for (list, cause) in [
        ("x,a b, c", "line 1: a second ','"),
        ("x\ta b\tc d\te f", "which column"),
        ("x\thello world\tJohn Smith", "which column"),
        ("x\t42\ttrain", "which column"),
        ("a/x p\nb/x q", "differ"),
    ] {
        assert!(
            Transcripts::parse(list)
                .find(Path::new("x.npy"))
                .unwrap_err()
                .to_string()
                .contains(cause),
            "{list}"
        );
    }
}
