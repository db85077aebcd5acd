//! Real speech, from the outside test sets.

use std::ops::Range;

use tilekit::align::{self, Alignment, Config};
use tilekit::intake::{Choices, Evidence, Normaliser, Setup, Tokens};
use tilekit::{Options, View};
use tilekit_tests::data;

/// Half a second.
const TOLERANCE: usize = 25;

fn run(logits: &[f32], classes: usize, vocabulary: &str, text: &str, gaps: bool) -> Alignment {
    let scores = View::new(logits, [logits.len() / classes, classes]).unwrap();
    let tokens = Tokens::read(&data::path(vocabulary), None).unwrap();
    let setup =
        Setup::settle(Some(&tokens), &Evidence::of(scores.into()), &Choices::new()).unwrap();
    let normaliser = Normaliser::new(&setup.vocabulary.unwrap(), setup.blank);
    align::align(scores, text, &normaliser, &Config::new().gaps(gaps), &Options::new()).unwrap()
}

/// Each clip's logits and text.
fn clips(folder: &str, kind: &str) -> Vec<(Vec<f32>, String)> {
    let list = std::fs::read_to_string(data::path(&format!("{folder}/transcripts.tsv"))).unwrap();
    let rows = list.lines().map(|row| row.split_once('\t').unwrap());
    rows.map(|(name, text)| {
        (data::matrix(&data::path(&format!("{folder}/{kind}/{name}.npy"))).1, text.into())
    })
    .collect()
}

#[derive(Clone)]
struct Line {
    text: String,
    truth: Option<Range<usize>>,
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn imperfect_transcripts_move_no_sentence() {
    for kind in ["clean", "noisy"] {
        let (mut joined, mut lines) = (Vec::new(), Vec::new());
        for (logits, text) in [clips("speech/dev", kind), clips("speech/test", kind)].concat() {
            let alone = run(&logits, 32, "speech/vocab.json", &text, false);
            assert_eq!(alone.warnings, []);
            let (frames, offset) = (alone.sentences[0].frames.clone().unwrap(), joined.len() / 32);
            lines.push(Line { text, truth: Some(offset + frames.start..offset + frames.end) });
            joined.extend(logits);
        }
        let unspoken =
            || Line { text: "Nobody in the village remembered the orchard.".into(), truth: None };
        let edited = |edit: &dyn Fn(Line) -> Vec<Line>| {
            let each =
                |(index, line): (usize, Line)| if index % 6 == 3 { edit(line) } else { vec![line] };
            Vec::from_iter(lines.iter().cloned().enumerate().flat_map(each))
        };
        let retyped = |change: &dyn Fn(&str) -> String| {
            Vec::from_iter(
                lines.iter().map(|line| Line { text: change(&line.text), ..line.clone() }),
            )
        };
        let digits = [
            ("FOURTEEN FIFTY FIVE", "1455"),
            ("FORTY TWO", "42"),
            ("TEN OF", "10 OF"),
            ("EIGHT ", "8 "),
            ("FOUR ", "4 "),
            ("SEVEN ", "7 "),
        ];
        for transcript in [
            lines.clone(),
            lines[18..21].to_vec(),
            edited(&|_| Vec::new()),
            edited(&|line| vec![unspoken(), line]),
            edited(&|_| vec![unspoken()]),
            retyped(&|text| {
                digits.iter().fold(text.into(), |text, (words, number)| text.replace(words, number))
            }),
            retyped(&|text| format!("Speaker 1: {text}")),
        ] {
            let text = Vec::from_iter(transcript.iter().map(|line| &*line.text)).join("\n");
            let sentences = run(&joined, 32, "speech/vocab.json", &text, true).sentences;
            assert_eq!(sentences.len(), transcript.len());
            for (sentence, line) in sentences.iter().zip(&transcript) {
                let is_right = match (&sentence.frames, &line.truth) {
                    (Some(found), Some(truth)) => {
                        found.start.abs_diff(truth.start).max(found.end.abs_diff(truth.end))
                            <= TOLERANCE
                    }
                    (found, truth) => found == truth,
                };
                assert!(is_right, "{kind}: {sentence:?} for {:?}", line.truth);
            }
        }
    }
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn subwords_are_timed_by_a_likely_spelling() {
    let words = clips("subword", ".")
        .into_iter()
        .flat_map(|(logits, text)| run(&logits, 1025, "subword/tokens.txt", &text, false).words);
    let confidences = Vec::from_iter(words.map(|word| word.confidence));
    assert!(
        confidences.iter().sum::<f32>() >= 0.65 * confidences.len() as f32
            && confidences.len() > 200
    );
}
