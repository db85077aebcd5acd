//! Texts in any script, against vocabularies of any kind.

use tilekit::align;
use tilekit::beam::{self, Config, Scorer};

use tilekit::hotword::Hotwords;
use tilekit::intake::Normaliser;
use tilekit::ngram::{Model, NgramScorer, Weights};
use tilekit::text::Vocabulary;
use tilekit::{Options, View};

fn vocabulary(tokens: &str) -> Vocabulary {
    Vocabulary::new(["<blank>"].into_iter().chain(tokens.split(' ')).zip(0..)).unwrap()
}

#[test]
fn a_text_is_spelled_in_the_tokens_that_there_are() {
    for (tokens, text, expected) in [
        ("| n a o \u{303}", "NÃO", "n a \u{303} o"),
        ("| n ã o", "na\u{303}o", "n ã o"),
        ("| v i ê t \u{323}", "Việt", "v i ê \u{323} t"),
        ("| \u{95b} र", "ज\u{93c}र", "\u{95b} र"),
        ("| ㅂ ㅏ ㄹ", "발", "ㅂ ㅏ ㄹ"),
        ("| 발", "\u{1107}\u{1161}\u{11af}", "발"),
        ("| i ı k l z", "İz ILIK", "i z | ı l ı k"),
        ("| İ I K L Z", "iz ılık", "İ Z | I L I K"),
        ("| i ı c h ä", "Ich", "i c h"),
        ("| ο δ σ ς", "ΟΔΟΣ", "ο δ ο ς"),
        ("| ك ي ف", "كَيْـفَ؟ كيف", "ك ي ف | ك ي ف"),
        ("| ש ל ו ם", "שָׁלוֹם", "ש ל ו ם"),
        ("| д о м", "до\u{301}м", "д о м"),
        ("| f i n", "ﬁｎ। fin", "f i n | f i n"),
        ("| H A L (laugh) +uh+", "Hal", "H A L"),
        ("| 今 天 a", "今，天\n今 天a", "今 天 今 | 天 a"),
        ("▁the ▁T H E ▁t h e", "THE\nTHE the", "▁the ▁T H E ▁the"),
        ("▁caf ▁we <0x57> <0xC3> <0xA9> ▁", "We CAFÉ", "▁we ▁caf <0xC3> <0xA9>"),
        ("Ġcaf Ã © Ġa Ġb", "café", "Ġcaf Ã ©"),
        ("re@@ play play@@ re", "Replay, re", "re@@ play re"),
        ("今 天 go ##ne", "gone今天", "go ##ne 今 天"),
    ] {
        let vocabulary = vocabulary(tokens);
        // The model hears just the expected tokens.
        let heard = expected.split(' ').flat_map(|token| [vocabulary.id(token).unwrap(), 0]);
        let frame = |heard| {
            (0..vocabulary.len() as u32).map(move |class| if class == heard { 9.0 } else { 0.0f32 })
        };
        let (logits, normaliser) =
            (Vec::from_iter(heard.flat_map(frame)), Normaliser::new(&vocabulary, 0));
        let scores =
            View::new(&logits, [logits.len() / vocabulary.len(), vocabulary.len()]).unwrap();
        let alignment =
            align::align(scores, text, &normaliser, &align::Config::new(), &Options::new())
                .unwrap();
        let found =
            Vec::from_iter(alignment.tokens.iter().map(|span| vocabulary.token(span.id).unwrap()));
        assert_eq!(found.join(" "), expected, "{text}");
    }
}

#[test]
fn nothing_that_was_spoken_is_dropped_in_silence() {
    let normaliser = Normaliser::new(&vocabulary("| a e"), 0);
    assert!(normaliser.hotword("a&e").is_err() && normaliser.hotword("…").is_err());
}

#[test]
fn errors_ignore_form_case_and_punctuation() {
    for (tokens, transcript, text, expected) in [
        ("| ' a b", "‘A’b,’ B!", "a'b b", [0, 2, 0, 5]),
        ("| a b", "a'b", "ab", [0, 1, 0, 2]),
        ("| é", "E\u{301} 7", "é", [1, 2, 2, 3]),
        ("| 今 天 a", "今天，aa。", "今 今aa", [1, 3, 1, 4]),
        ("| ı l k", "ILIK", "ılık", [0, 1, 0, 4]),
        ("| ك ف", "كَفَ، ك", "كف ك", [0, 2, 0, 4]),
    ] {
        let errors = Normaliser::new(&vocabulary(tokens), 0).errors(transcript, text);
        assert_eq!(
            [
                errors.words.errors,
                errors.words.words,
                errors.characters.errors,
                errors.characters.words
            ],
            expected,
            "{transcript}"
        );
    }
}

/// The last frame leans to the token after the last of `ids`, unless the scorer knows better.
fn decode(vocabulary: &Vocabulary, ids: &[usize], scorer: &dyn Scorer) -> String {
    let (classes, last) = (vocabulary.len(), ids.len() - 1);
    let mut scores = vec![-30.0f32; ids.len() * classes];
    ids.iter().enumerate().for_each(|(frame, id)| scores[frame * classes + id] = 0.0);
    scores[last * classes + ids[last] + 1] = 0.5;
    let scores = View::new(&scores, [ids.len(), classes]).unwrap();
    beam::decode(scores, &Config::new(8), Some(scorer), &Options::new()).unwrap().hypotheses[0]
        .text(vocabulary)
}

#[test]
fn hotwords_and_models_see_the_words_of_every_marking() {
    for (tokens, ids, word, text) in [
        ("今 天 气 去 |", &[1, 2, 3][..], "气", "今天气"),
        ("今 ▁a ▁b ▁c 气 去", &[2, 1, 5], "气", "a今气"),
        ("go re@@ play ply", &[1, 2, 3], "replay", "go replay"),
        ("▁go ▁caf <0xC3> <0xA9> <0xA8>", &[1, 2, 3, 4], "café", "go café"),
        ("Ġgo Ġcaf Ã © ¨", &[1, 2, 3, 4], "café", "go café"),
    ] {
        let vocabulary = vocabulary(tokens);
        assert_eq!(
            decode(&vocabulary, ids, &Hotwords::new(&vocabulary, [(word, 3.0)]).unwrap()),
            text
        );
        let arpa = format!(
            "\\data\\\nngram 1=5\n\\1-grams:\n-1 {word}\n-1 go\n-1 a\n-1 今\n-1 天\n\\end\\\n"
        );
        let model =
            NgramScorer::new(Model::read(arpa.as_bytes()).unwrap(), &vocabulary, &Weights::new());
        assert_eq!(decode(&vocabulary, ids, &model.unwrap()), text);
    }
}
