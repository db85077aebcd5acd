//! Lists of hotwords, of words and of transcripts.

use std::path::Path;

use tilekit::intake::{Normaliser, Transcripts, parse_hotwords, parse_lexicon};
use tilekit::text::Vocabulary;
use tilekit_tests::beam::hotwords::total;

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
fn a_lexicon_is_read_in_any_of_its_forms() {
    let vocabulary = Vocabulary::new(["_", " ", "A", "B", "C"].into_iter().zip(0..)).unwrap();
    for (file, warning) in [
        ("AB\nCAB", ""),
        ("\u{feff}ab \r\n\r\n<unk>\r\nCab\r\nab", ""),
        ("<eps> 0\nab 1\ncab\t2", ""),
        ("AB\tA B |\nCAB\tC A B |", ""),
        ("AB,A B |\nCAB;C A B", ""),
        ("ab,12\ncab,3", ""),
        ("X A B\nY C A B", "read as a word, such as \"X\""),
        ("AB a b\nCAB c a b |\n<unk> |", ""),
        ("ab\ncab\na-c\nax", "2 of the 4 entries are left out; line 3: no token has the punc"),
        ("AB A B\nCAB C A B\nX X |", "line 3: \"X\" in \"X\" is no token"),
        ("AB A B\nCAB C A B\nKAB C A B", "line 3: \"KAB\" comes out as \"CAB\""),
    ] {
        let (lexicon, warnings) = parse_lexicon(file, &vocabulary, 0).unwrap();
        assert_eq!(warnings.len(), usize::from(!warning.is_empty()), "{file}");
        assert!(warnings.iter().all(|one| one.message.contains(warning)), "{warnings:?}");
        let texts: [&[u32]; 3] = [&[2, 3, 1, 4, 2, 3], &[2], &[2, 1, 4]];
        assert_eq!(texts.map(|ids| total(&lexicon, ids) == 0.0), [true, false, false], "{file}");
    }
    for (file, cause) in [
        ("\n", "at least one word"),
        ("ab\nx\ny", "cannot spell 2 of the 3 entries; line 2"),
        ("AB\tAE B", "line 1: \"AE\" in \"AB\" is no token"),
    ] {
        let message = parse_lexicon(file, &vocabulary, 0).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }

    // The second word of a phrase may happen to be a token.
    let pieces = Vocabulary::new(["_", "▁go", "▁on", "on"].into_iter().zip(0..)).unwrap();
    assert_eq!(total(&parse_lexicon("go on", &pieces, 0).unwrap().0, &[1, 2]), 0.0);
}

#[test]
fn spellings_must_mark_words_as_the_subwords_do() {
    for (tokens, marked) in [
        ("_ a b ▁a ▁b", "▁a b"),
        ("_ a b Ġa Ġb", "Ġa b"),
        ("_ a b ##a ##b", "a ##b"),
        ("_ a b a@@ b@@", "a@@ b"),
    ] {
        let vocabulary = Vocabulary::new(tokens.split(' ').zip(0..)).unwrap();
        let warnings = |file: &str| parse_lexicon(file, &vocabulary, 0).unwrap().1;
        assert!(warnings(&format!("ab\t{marked}")).is_empty(), "{tokens}");
        assert!(warnings("ab\ta b")[0].message.contains("do not mark words"), "{tokens}");
    }
    let chinese = Vocabulary::new(["_", "▁a", "▁b", "回", "家"].into_iter().zip(0..)).unwrap();
    assert!(parse_lexicon("回家\t回 家", &chinese, 0).unwrap().1.is_empty());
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
