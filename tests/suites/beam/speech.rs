//! Real speech, against an independent f64 search.

use tilekit::Level;
use tilekit::beam::{Config, Stream};
use tilekit::text::Vocabulary;
use tilekit_tests::beam::case::assert_score;
use tilekit_tests::data;

use crate::{decode_on, matrix};

pub fn vocabulary() -> Vocabulary {
    let ids = data::json(&data::path("speech/vocab.json"));
    Vocabulary::new(
        ids.as_object().unwrap().iter().map(|(token, id)| (token, id.as_u64().unwrap() as u32)),
    )
    .unwrap()
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn texts_and_scores_match_on_every_back_end() {
    let vocabulary = vocabulary();
    let mut files = 0;
    for set in ["dev", "test"] {
        let expected = data::json(&data::path(&format!("speech/{set}/expected.json")));
        for (name, expected) in expected.as_object().unwrap() {
            let ([frames, classes], values) =
                data::matrix(&data::path(&format!("speech/{set}/{name}")));
            let scores = matrix(&values, classes);
            for level in Level::available() {
                let greedy = decode_on(level, scores, &Config::greedy(), None);
                assert_eq!(greedy.hypotheses[0].text(&vocabulary), expected["greedy"], "{name}");
                for width in [16, 100] {
                    let (config, expected) =
                        (Config::new(width).top(2), &expected[format!("beam{width}")]);
                    let decoded = decode_on(level, scores, &config, None);
                    let [best, second] = &decoded.hypotheses[..] else {
                        panic!("{name} has no two hypotheses")
                    };
                    let tokens: String =
                        best.ids().map(|id| vocabulary.token(id).unwrap()).collect();
                    assert_eq!(tokens, expected["tokens"], "{name}");
                    assert_eq!(best.text(&vocabulary), expected["text"], "{name}");
                    assert_score(best.score, expected["score"].as_f64().unwrap());
                    assert_score(second.score, expected["runner_up_score"].as_f64().unwrap());

                    let mut stream =
                        Stream::new(classes, &config, None, &tilekit::Options::new().level(level))
                            .unwrap();
                    for start in (0..frames).step_by(37) {
                        stream.feed(scores.slice(0, start..frames.min(start + 37))).unwrap();
                        stream.stable().unwrap();
                    }
                    assert_eq!(stream.finish().unwrap(), decoded, "{name}");
                }
            }
            assert_word_times(
                &decode_on(Level::detect(), scores, &Config::new(16), None),
                &vocabulary,
                expected,
            );
            files += 1;
        }
    }
    assert_eq!(files, 62);
}

/// Where the text is the transcript, each word is within two frames of its forced alignment.
fn assert_word_times(
    decoded: &tilekit::beam::Decoded,
    vocabulary: &Vocabulary,
    expected: &serde_json::Value,
) {
    let (words, aligned) =
        (decoded.hypotheses[0].words(vocabulary), expected["words"].as_array().unwrap());
    if words
        .iter()
        .map(|word| word.text.as_str())
        .eq(aligned.iter().map(|word| word[0].as_str().unwrap()))
    {
        // The alignment stretches the last word over a final separator that the transcript lacks.
        for (word, aligned) in words.iter().zip(aligned).rev().skip(1) {
            let [start, end] = [1, 2].map(|field| aligned[field].as_u64().unwrap() as usize);
            assert!(
                word.start.abs_diff(start) <= 2 && word.end.abs_diff(end) <= 2,
                "{word:?} is not {aligned}"
            );
        }
    }
}
