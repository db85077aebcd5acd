//! Lexicons, alone and with other scorers, and cursors.

use std::sync::Arc;

use tilekit::beam::{Config, Cursor, Pruning, Scorers, Stream, Token};
use tilekit::hotword::Hotwords;
use tilekit::lexicon::Lexicon;
use tilekit::text::Vocabulary;
use tilekit_tests::beam::case::assert_score;
use tilekit_tests::beam::hotwords::total;
use tilekit_tests::beam::reference::Outcome;
use tilekit_tests::beam::scorer::Noise;

use crate::arguments::assert_refused;
use crate::{decode_all, numbered};

/// The lexicon's words for these tokens, if it allows them.
fn read(lexicon: &Lexicon, vocabulary: &Vocabulary, names: &str) -> Option<Vec<String>> {
    let ids = Vec::from_iter(names.split(' ').map(|name| vocabulary.id(name).unwrap()));
    let mut tokens = vec![Token::default(); ids.len()];
    tokens.iter_mut().zip(&ids).for_each(|(token, &id)| token.id = id);
    let words = lexicon.words(&tokens).into_iter().map(|word| word.text);
    (total(lexicon, &ids) == 0.0).then(|| words.collect())
}

#[test]
fn speech_that_stops_within_a_word_keeps_the_words_before() {
    let vocabulary = numbered("_ | a b c");
    let lexicon = Lexicon::new(&vocabulary, ["a", "bcbcbc"]).unwrap();
    let rows = [2, 1, 3, 4, 3].map(|best| {
        std::array::from_fn::<_, 5, _>(|class| if class == best { 0.996 } else { 0.001 })
    });
    let narrow = Config::new(2).pruning(Pruning::EXACT.margin(1.0));
    for decoded in decode_all(&rows, narrow, Some(&lexicon)) {
        assert_eq!(decoded.hypotheses[0].text(&vocabulary), "a");
        assert!(decoded.hypotheses[0].score < 3.0 * 0.002f64.ln());
    }
    let scorers = Scorers::new(None, Some(lexicon), None).unwrap();
    for config in [Config::new(1), Config::new(8).pruning(Pruning::EXACT.top_classes(1))] {
        for decoded in decode_all(&rows, config, scorers.scorer()) {
            assert_eq!(Outcome::from(decoded.status), Outcome::Impossible(5));
            assert!(scorers.trouble(decoded.status).unwrap().contains("lexicon"));
        }
    }
}

#[test]
fn words_need_no_marks_between_them() {
    for tokens in ["_ 我 们 好 G", "_ ▁ ▁G 我 们 好 G"] {
        let vocabulary = numbered(tokens);
        let lexicon = Lexicon::new(&vocabulary, ["我", "我们", "们好", "g"]).unwrap();
        assert_eq!(read(&lexicon, &vocabulary, "我 们 好 G").unwrap(), ["我", "们好", "G"]);
        assert_eq!(read(&lexicon, &vocabulary, "G 我 们").unwrap(), ["G", "我们"]);
        assert_eq!(read(&lexicon, &vocabulary, "我 好"), None);
    }
    let vocabulary = numbered("_ re@@ play it");
    let lexicon = Lexicon::new(&vocabulary, ["replay", "it"]).unwrap();
    assert_eq!(read(&lexicon, &vocabulary, "re@@ play it").unwrap(), ["replay", "it"]);
    assert_eq!(read(&lexicon, &vocabulary, "play it"), None);
}

#[test]
fn a_combination_says_what_it_cannot_do() {
    let vocabulary = numbered("_ | a b");
    let spelled = |entries: &[(&str, &[u32])]| {
        Lexicon::from_spellings(&vocabulary, entries.iter().copied()).ok()
    };
    let model = || Some(Arc::new(Noise(1)) as _);
    let hotwords = Hotwords::new(&vocabulary, [("a bb", 1.0)]).ok();
    let lexicon = spelled(&[("A", &[2, 1]), ("b", &[3]), ("x", &[2, 3])]);
    let scorers = Scorers::new(model(), lexicon, hotwords).unwrap();
    assert!(scorers.warnings()[0].contains("lacks 1 of the hotwords' words, such as \"bb\""));
    assert!(scorers.warnings()[1].contains("\"x\" as \"ab\""));
    assert_eq!(scorers.pruning(), Pruning::WITH_LEXICON);
    assert_refused(Scorers::new(model(), spelled(&[("x", &[2])]), None), "spellings");

    fn can_be_kept<T: Send + Sync + 'static>() {}
    can_be_kept::<(Scorers, Stream<'static>, Cursor)>();
}

#[test]
fn a_large_lexicon_leaves_hotwords_less_room() {
    let (vocabulary, mut rng) = (numbered("_ | a b c d"), fastrand::Rng::with_seed(0));
    let mut words = |count| {
        Vec::from_iter(
            (0..count).map(|_| String::from_iter((0..1000).map(|_| rng.char('a'..='d')))),
        )
    };
    let words = words(70);
    let lexicon = Lexicon::new(&vocabulary, &words).unwrap();
    let with_model = lexicon.clone().with_model(Arc::new(Noise(1))).unwrap();
    let hotwords =
        |count| Hotwords::new(&vocabulary, words[..count].iter().map(|word| (word, 2.0))).unwrap();
    assert_refused(hotwords(40).with_model(&with_model), "hotwords: found too many");
    assert!(hotwords(30).with_model(&with_model).is_ok());
    let ids = Vec::from_iter(words[39].bytes().map(|letter| u32::from(letter - b'a') + 2));
    assert_score(total(&hotwords(40).with_model(&lexicon).unwrap(), &ids).into(), 2.0);
}

#[test]
fn lexicons_are_checked() {
    let vocabulary = numbered("_ | a b");
    let new = |word: &str| Lexicon::new(&vocabulary, ["a", word]);
    assert_refused(Lexicon::new(&vocabulary, [""; 0]), "at least one word");
    assert_refused(new(" "), "lexicon, item 1: found empty");
    assert_refused(new("abc"), "no token has 'c'");
    assert_refused(new(&"b".repeat(2000)), "item 1: 2001 is past the limit");
    assert_refused(Lexicon::from_spellings(&vocabulary, [("a", [2, 9])]), "position 1: found 9");
    assert_refused(Lexicon::from_spellings(&vocabulary, [("a", [1])]), "item 0: found empty");
    let (lexicon, noise) = (new("b").unwrap(), Arc::new(Noise(1)));
    let hotwords = Hotwords::new(&vocabulary, [("a", 1.0)]).unwrap();
    assert_refused(lexicon.clone().with_model(Arc::new(hotwords)), "wrapper");
    let other = Lexicon::new(&numbered("_ a"), ["a"]).unwrap();
    assert_refused(lexicon.clone().with_model(Arc::new(other)), "model: found 2");
    assert_refused(lexicon.with_model(noise.clone()).unwrap().with_model(noise), "a second one");
}

#[test]
fn a_cursor_checks_its_scores() {
    let hotwords = Hotwords::new(&numbered("_ a b"), [("a", 1.0)]).unwrap();
    let choose = |log_probs: &[f32], blank| {
        Cursor::new(&hotwords).choose(&hotwords, log_probs, blank, 1, &mut Vec::new())
    };
    assert_refused(choose(&[0.0; 40], 0), "scorer: found 3");
    assert_refused(choose(&[0.0; 3], 3), "blank: found 3");
    assert_refused(choose(&[0.0, f32::NAN, 0.0], 0), "log_probs, position 1: found NaN");
    assert!(choose(&[0.0; 4], 3).is_ok());
}
