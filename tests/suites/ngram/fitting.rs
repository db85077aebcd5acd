//! What a scorer takes a model's entries for, and in which letter case.

use tilekit::Error;
use tilekit::beam::{Extension, Scorer};
use tilekit::ngram::{FitError, Model, NgramScorer, Reading, Settings, Unit, Weights};
use tilekit::text::Vocabulary;
use tilekit_tests::beam::hotwords::total;
use tilekit_tests::ngram::binary;

const LETTERS: &str = "<pad> | a b c d e f g h i j k l m n o p q r s t u v w x y z";
const SUBWORDS: &str = "<unk> ▁go ▁ho me ▁no ▁ g o h m e";

fn vocabulary(tokens: &str) -> Vocabulary {
    Vocabulary::new(tokens.split(' ').zip(0..)).unwrap()
}

/// Entry `i`, from 1, has the log₁₀ probability −`i` / 8.
fn scorer(tokens: &str, entries: &str, settings: &Settings) -> Result<NgramScorer, Error> {
    let lines = Vec::from_iter(
        (1..)
            .zip(entries.split(' '))
            .map(|(i, entry)| format!("{} {entry}\n", -f64::from(i) / 8.0)),
    );
    let arpa =
        format!("\\data\\\nngram 1={}\n\\1-grams:\n{}\\end\\\n", lines.len(), lines.concat());
    NgramScorer::with_settings(Model::read(arpa.as_bytes()).unwrap(), &vocabulary(tokens), settings)
}

#[test]
fn the_entries_show_their_reading() {
    let many = Vec::from_iter((0..2000).map(|id| format!("▁w{id}"))).join(" ") + " д а н е т";
    for (tokens, entries, reading) in [
        (SUBWORDS, "go home no", Reading::Words),
        (SUBWORDS, "go home no <noise> zebra", Reading::Words),
        (SUBWORDS, "▁go ▁ho me", Reading::Spellings),
        (SUBWORDS, "▁GO ▁HO ME", Reading::Spellings),
        (SUBWORDS, "1 2 3 10", Reading::Ids),
        (SUBWORDS, "e f g h", Reading::OffsetCharacters),
        (SUBWORDS, "<space> e g h m o", Reading::Letters),
        (LETTERS, "| a b c", Reading::Letters),
        ("<space> | a b", "a | b", Reading::Letters),
        (LETTERS, "_ E T A", Reading::Letters),
        (LETTERS, "e f g h \u{7f}", Reading::OffsetCharacters),
        ("<pad> | AH B K", "AH | B", Reading::Spellings),
        ("go ho ##me ##s", "go ho ##me", Reading::Spellings),
        ("go ho@@ me", "go ho@@ me", Reading::Spellings),
        ("Ġgo Ġho me", "Ġgo Ġho me", Reading::Spellings),
        (&many, "| д а н е т ы", Reading::Letters),
        // Both fit.
        (LETTERS, "a b c", Reading::Words),
        ("go ho ##me ##s", "go ho", Reading::Words),
        ("<pad> | 1 2 3", "1 2 3", Reading::Words),
        ("<pad> 今 天 好", "今 天 好", Reading::Words),
    ] {
        let scorer = scorer(tokens, entries, &Settings::new()).unwrap();
        assert_eq!((scorer.reading(), scorer.warnings()), (reading, &[][..]), "{entries}");
        assert_eq!(scorer.findings().is_empty(), reading == Reading::Words, "{entries}");
        assert_eq!(scorer.weights().beta == Weights::new().beta, reading == Reading::Words);
    }
}

#[test]
fn open_weights_suit_the_entries() {
    let mut settings = Settings::new();
    settings.beta = Some(7.0);
    for (tokens, reading) in [(SUBWORDS, Reading::Ids), (LETTERS, Reading::Letters)] {
        let scorer = scorer(tokens, "1 2 3", &settings).unwrap();
        assert_eq!(*scorer.weights(), Weights::suited_to(reading).beta(7.0));
    }
}

#[test]
fn a_model_that_can_hardly_be_spelled_is_refused() {
    let many = Vec::from_iter((0..2000).map(|id| format!("▁w{id}"))).join(" ");
    let offsets = Vec::from_iter(
        ('\u{100}'..'\u{108}').chain('e'..='z').chain('\u{108}'..'\u{130}').map(String::from),
    )
    .join(" ");
    for (tokens, entries, unit, expected) in [
        (LETTERS, "да нет", None, r#"only 0% of the model's words, and not "да""#),
        (LETTERS, "▁go ▁ho me", None, r#"only 0% of the model's tokens, and not "▁go""#),
        (LETTERS, "| д а н е т", None, "another language or tokenizer"),
        (&many, "| д а н е т", None, "another language or tokenizer"),
        (LETTERS, &offsets, None, "another language or tokenizer"),
        (SUBWORDS, "1 2 3 11", None, "another language or tokenizer"),
        (SUBWORDS, "go home", Some(Unit::Token), "would fit as words"),
        (SUBWORDS, "▁go me ▁ho", Some(Unit::Word), "would fit as tokens"),
    ] {
        let mut settings = Settings::new();
        settings.unit = unit;
        let error = scorer(tokens, entries, &settings).unwrap_err();
        assert!(matches!(error, Error::Fit(_)) && error.to_string().contains(expected), "{error}");
    }
    let hashed = Model::read(binary("words.unspelled")).unwrap();
    let error = NgramScorer::new(hashed, &vocabulary(LETTERS), &Weights::new()).unwrap_err();
    assert_eq!(error, Error::Fit(FitError::NoSpellings));
}

#[test]
fn a_doubtful_fit_gets_a_warning() {
    let mut settings = Settings::new();
    settings.partial = Some(0.5);
    let ids = Vec::from_iter((1..=20).map(|id| id.to_string())).join(" ");
    for (tokens, entries, expected) in [
        (LETTERS, "да нет go", r#"only 33% of the model's words, and not "да""#),
        (SUBWORDS, "▁go ▁ho ▁yes", r#"of the model's tokens, and not "▁yes""#),
        (LETTERS, &LETTERS[8..], "could all be single letters"),
        ("| 0 1 2 3 4 5 6 7 8 9", &ids, "could all be token ids"),
        (&[LETTERS; 2].join(" "), &ids, "ids end at 20, but the vocabulary has 56 tokens"),
        (SUBWORDS, "▁go ▁ho", "`partial` is for unfinished words"),
    ] {
        let scorer = scorer(tokens, entries, &settings).unwrap();
        assert!(scorer.warnings()[0].contains(expected), "{:?}", scorer.warnings());
    }
}

#[test]
fn letter_case_is_folded() {
    // The tokens spell one word, which is scored as the entry with this number, or is unknown.
    for (tokens, entries, expected) in [
        ("c a t", "CAT", Some(1)),
        ("C A T", "at cat", Some(2)),
        ("c a t", "a at Cat", Some(3)),
        ("C a t", "at cat", Some(2)),
        ("C a t", "AT CAT", Some(2)),
        ("c a t", "Cat cat a at", Some(2)),
        ("C A T", "a at Cat cat CAT", Some(5)),
        ("C A T", "cat a t c at ta ca ac tc CAT", Some(1)),
        ("C a t", "Ca at cat", None),
        ("S T R A ß E N", "straßen", Some(1)),
        ("M A S S", "maß", Some(1)),
        ("ı l i k", "ILİK", Some(1)),
        ("I L İ K", "ılik", Some(1)),
        ("ο δ ο ς", "ΟΔΟΣ", Some(1)),
    ] {
        let mut settings =
            Settings::from(Weights::new().alpha(1.0).beta(0.0).unknown_per_char(0.0));
        settings.unit = Some(Unit::Word);
        let scorer = scorer(&format!("{tokens} |"), entries, &settings).unwrap();
        let (mut state, mut total) = (scorer.start().0, 0.0);
        for id in 0..tokens.split(' ').count() as u32 {
            let mut batch = [Extension::new(state, id)];
            scorer.extend(&mut batch);
            (state, total) = (batch[0].state, total + batch[0].score);
        }
        let log10 = (total + scorer.finish(&state)) / std::f32::consts::LN_10;
        let expected = expected.map_or(-100.0, |number: u8| -f32::from(number) / 8.0);
        assert!((log10 - expected).abs() < 1e-3, "{tokens}, {entries}: {log10}");
    }
}

/// The capitals of a model of ordinary text have only the contexts of names and of first words.
#[test]
fn a_vocabulary_in_capitals_is_scored_by_the_usual_entries() {
    let settings = Settings::from(Weights::new().alpha(1.0).beta(0.0));
    let small = &LETTERS["<pad> ".len()..];
    let words = Vec::from_iter(small.split(' ').skip(1).map(|letter| letter.repeat(2))).join(" ");
    for (entries, capitals, ids, number) in
        [(small, "Y Z", &[27][..], 27.0), (&words, "Zz ZZ", &[27, 27], 26.0)]
    {
        let (tokens, entries) = (LETTERS.to_uppercase(), format!("{entries} {capitals}"));
        let scorer = scorer(&tokens, &entries, &settings).unwrap();
        let log10 = total(&scorer, ids) / std::f32::consts::LN_10;
        assert!((log10 + number / 8.0).abs() < 1e-3, "{entries}: {log10}");
    }
}
