//! Small inputs on which other decoders have gone wrong.

use tilekit::beam::{self, Batch, Config, Decoded, Input, Pruning, Stream};
use tilekit::beam::{Extension, Outlook, Scorer, State};
use tilekit::hotword::Hotwords;
use tilekit::text::Vocabulary;
use tilekit::{Level, Options, View};
use tilekit_tests::beam::case::assert_score;
use tilekit_tests::beam::hotwords::total;
use tilekit_tests::beam::reference::Outcome;

use crate::{decode_all, decode_on, matrix, numbered};

#[track_caller]
fn assert_texts(results: &[Decoded], vocabulary: &Vocabulary, expected: &[(&str, f64)]) {
    for decoded in results {
        let texts: Vec<_> = decoded.hypotheses.iter().map(|one| one.text(vocabulary)).collect();
        assert_eq!(texts, expected.iter().map(|one| one.0).collect::<Vec<_>>());
        decoded
            .hypotheses
            .iter()
            .zip(expected)
            .for_each(|(found, one)| assert_score(found.score, one.1));
    }
}

#[test]
fn tokens_are_timed_where_they_are_likely() {
    let rows = [
        [0.89, 0.1, 0.01],
        [0.98, 0.01, 0.01],
        [0.05, 0.9, 0.05],
        [0.05, 0.05, 0.9],
        [0.39, 0.6, 0.01],
    ];
    let results = decode_all(&rows, Config::new(100), None);
    assert_texts(&results, &numbered("_ a b"), &[("aba", -0.8323)]);
    for decoded in results {
        let tokens = decoded.hypotheses[0].tokens.iter();
        let found: Vec<_> =
            tokens.map(|token| (token.frame, (token.confidence * 100.0).round())).collect();
        assert_eq!(found, [(2, 90.0), (3, 90.0), (4, 60.0)]);
    }
    for decoded in decode_all(&[[0.3, 0.7], [0.1, 0.9], [0.2, 0.8]], Config::greedy(), None) {
        assert_eq!(decoded.hypotheses[0].tokens[0].frame, 1);
    }
}

#[test]
fn doubled_letters_survive() {
    let results =
        decode_all(&[[0.1, 0.9], [0.1, 0.9], [0.9, 0.1], [0.1, 0.9]], Config::new(8), None);
    assert_texts(&results, &numbered("_ o"), &[("oo", 0.8109f64.ln())]);
}

#[test]
fn the_best_text_beats_the_best_path() {
    let logits = [0.7f32.ln() + 50.0, 0.3f32.ln() + 50.0].repeat(3);
    let decode = |config| -> Vec<_> {
        Level::available()
            .map(|level| decode_on(level, matrix(&logits, 2), &config, None))
            .collect()
    };
    let vocabulary = numbered("_ x");
    assert_texts(
        &decode(Config::new(8).top(8)),
        &vocabulary,
        &[("x", -0.5209), ("", -1.07), ("xx", -2.7646)],
    );
    assert_texts(&decode(Config::greedy()), &vocabulary, &[("", -1.07)]);
}

#[test]
fn trouble_stays_in_its_item_and_padding_is_not_read() {
    let (nan, never) = (f32::NAN, f32::NEG_INFINITY);
    let items = [
        [0.0, 1.0, nan, nan, nan, nan],
        [0.0, 1.0, 2.0, 0.0, 0.0, 3.0],
        [0.0, 1.0, 0.0, 1.0, nan, 0.0],
        [0.0, 1.0, never, never, 0.0, 0.0],
        [f32::INFINITY, 0.0, 0.0, 0.0, 0.0, 0.0],
    ];
    let scores = View::new(items.as_flattened(), [5, 3, 2]).unwrap().permute([1, 0, 2]);
    let (batch, config) = (Batch::Padded(scores.into(), &[1, 3, 3, 3, 3]), Config::new(4).top(4));
    let decoded = beam::decode_batch(&batch, &config, None, &Options::new()).unwrap();
    assert_eq!(
        decoded[0],
        beam::decode(matrix(&items[0][..2], 2), &config, None, &Options::new()).unwrap()
    );
    assert_eq!(
        decoded[1],
        beam::decode(matrix(&items[1], 2), &config, None, &Options::new()).unwrap()
    );
    let failures: Vec<_> = decoded[2..]
        .iter()
        .map(|item| (Outcome::from(item.status), item.hypotheses.len()))
        .collect();
    let expected = [Outcome::NotFinite(2), Outcome::Impossible(1), Outcome::NotFinite(0)];
    assert_eq!(failures, expected.map(|status| (status, 0)));
}

#[test]
fn few_hypotheses_are_no_error() {
    let (config, vocabulary) = (Config::new(8).top(5), numbered("_ a"));
    assert_texts(
        &decode_all(&[[0.4, 0.6]], config, None),
        &vocabulary,
        &[("a", -0.5108), ("", -0.9163)],
    );
    assert_texts(&decode_all::<2>(&[], config, None), &vocabulary, &[("", 0.0)]);
}

#[test]
fn subwords_have_word_times() {
    let rows =
        [[0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    let words =
        decode_all(&rows, Config::new(4), None)[0].hypotheses[0].words(&numbered("_ ▁go ▁ho me"));
    let found: Vec<_> =
        words.iter().map(|word| (word.text.as_str(), word.start, word.end)).collect();
    assert_eq!(found, [("go", 0, 1), ("home", 2, 4)]);
}

#[test]
fn the_blank_is_not_guessed() {
    let results = decode_all(&[[0.1, 0.8, 0.05, 0.05]], Config::new(4).top(2).blank(3), None);
    assert_texts(&results, &numbered("<pad> a b"), &[("a", -0.2231), ("<pad>", 0.1f64.ln())]);
}

#[test]
fn ties_favour_the_older_prefix_then_the_best_class_then_the_lower() {
    let vocabulary = numbered("_ a b c d");
    let results = decode_all(&[[0.2; 5]], Config::new(3).top(3), None);
    assert_texts(&results, &vocabulary, &["", "a", "b"].map(|text| (text, 0.2f64.ln())));
    // `ad` ties with `ba`, and appends the frame's best class.
    let rows = [[0.0, 0.25, 0.5, 0.0, 0.0], [0.0, 0.25, 0.0, 0.0, 0.5]];
    assert_texts(
        &decode_all(&rows, Config::new(2).top(2), None),
        &vocabulary,
        &[("bd", -1.3863), ("ad", -2.0794)],
    );
}

#[test]
fn each_pruning_works_alone() {
    let (rows, vocabulary) = ([[0.1, 0.5, 0.2, 0.2]], numbered("_ a b c"));
    let all = [("a", 0.5f64), ("b", 0.2), ("c", 0.2), ("", 0.1)].map(|(text, p)| (text, p.ln()));
    let exact = Pruning::EXACT;
    for (pruning, kept) in [
        (exact, 4),
        (exact.min_probability(0.15), 3),
        (exact.min_probability(0.9), 1),
        (exact.top_classes(2), 2),
        (exact.margin(1.0), 3),
        (exact.margin(0.0), 1),
    ] {
        assert_texts(
            &decode_all(&rows, Config::new(8).top(8).pruning(pruning), None),
            &vocabulary,
            &all[..kept],
        );
    }
}

/// Gives each token its own score, and favours all of them by `reprieve`.
struct Table {
    scores: [f32; 4],
    reprieve: f32,
}

impl Scorer for Table {
    fn start(&self) -> (State, Outlook) {
        (State::default(), Outlook::at_most(0.0).favouring(u32::MAX, 0.0, self.reprieve))
    }

    fn extend(&self, batch: &mut [Extension]) {
        for extension in batch {
            extension.score = self.scores[extension.token as usize];
            extension.outlook = self.start().1;
        }
    }

    fn finish(&self, _: &State) -> f32 {
        0.0
    }
}

#[test]
fn a_limit_on_classes_that_drops_none_leaves_the_cut_alone() {
    // `b` is within the reprieve of the least probability, but not of the best class.
    let (rows, scorer) = ([[0.04, 0.8, 0.15, 0.01]], Table { scores: [0.0; 4], reprieve: 1.0 });
    for top_classes in [1, 2, 4] {
        let pruning = Pruning::EXACT.min_probability(0.3).top_classes(top_classes);
        let results = decode_all(&rows, Config::new(4).top(4).pruning(pruning), Some(&scorer));
        assert_texts(&results, &numbered("_ a b c"), &[("a", 0.8f64.ln()), ("b", 0.15f64.ln())]);
    }
}

#[test]
fn a_huge_penalty_leaves_the_other_scores_alone() {
    for penalty in [-1e5, -1e9, f32::MIN] {
        let scorer = Table { scores: [0.0, penalty, -1.3, -0.2], reprieve: 0.0 };
        let results = decode_all(&[[0.0, 0.5, 0.3, 0.2]], Config::new(4).top(4), Some(&scorer));
        let expected = [
            ("c", 0.2f64.ln() - 0.2),
            ("b", 0.3f64.ln() - 1.3),
            ("a", 0.5f64.ln() + f64::from(penalty)),
        ];
        assert_texts(&results, &numbered("_ a b c"), &expected);
    }
}

#[test]
fn hypotheses_stay_in_order_behind_a_huge_log_probability() {
    let scores = [f32::NEG_INFINITY, f32::MAX, -1.0, -1.0];
    let scorer = Table { scores: [0.0, 0.0, -1.3, -0.2], reprieve: 0.0 };
    let config = Config::new(4).top(4).input(Input::LogProbs);
    for level in Level::available() {
        let decoded = decode_on(level, matrix(&scores, 4), &config, Some(&scorer));
        assert!(decoded.hypotheses.iter().flat_map(|one| one.ids()).eq([1, 3, 2]));
    }
}

#[test]
fn a_stream_settles_what_is_certain() {
    let never = f32::NEG_INFINITY;
    let (a, b, either) = ([never, 0.0, never], [never, never, 0.0], [never, 0.0, -0.1]);
    let blank = [0.0, never, never];
    let rows = [a, b, blank, either, blank, a, b, a, blank];
    for (delay, stable) in [(None, &[1, 2][..]), (Some(3), &[1, 2, 1, 1, 2])] {
        let mut stream = Stream::new(3, &Config::new(4), None, &Options::new()).unwrap();
        stream = if let Some(delay) = delay { stream.max_delay(delay) } else { stream };
        stream.feed(matrix(rows.as_flattened(), 3)).unwrap();
        assert_eq!(
            stream.stable().unwrap().iter().map(|token| token.id).collect::<Vec<_>>(),
            stable
        );
        assert!(stream.finish().unwrap().hypotheses[0].ids().eq([1, 2, 1, 1, 2, 1]));
    }
}

/// After eight frames `a` leads, timed at frame 7. One frame later `ab` would take the lead, with
/// its `a` at frame 0: nine frames old, and not yet stable.
#[test]
fn the_delay_holds_when_the_lead_changes() {
    let mut rows = [[1.0f32, 0.0, 0.0]; 9];
    (rows[0], rows[7], rows[8]) = ([0.55, 0.45, 0.0], [0.0, 0.52, 0.48], [0.7, 0.0, 0.3]);
    let scores = rows.map(|row| row.map(f32::ln));
    let (b, ab): (f64, f64) = (0.55 * 0.48, 0.45 * 0.48 + 0.55 * 0.52 * 0.3);
    for (delay, tokens, probability) in [(9, &[(1, 0), (2, 7)][..], ab), (8, &[(2, 7)], b)] {
        let stream = Stream::new(3, &Config::new(8), None, &Options::new()).unwrap();
        let mut stream = stream.max_delay(delay);
        stream.feed(matrix(scores.as_flattened(), 3)).unwrap();
        let best = stream.best().unwrap().unwrap();
        let found: Vec<_> = best.tokens.iter().map(|token| (token.id, token.frame)).collect();
        assert_eq!(found, tokens, "with a delay of {delay}");
        assert_score(best.score, probability.ln());
    }
}

const C: [f32; 7] = [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0];
const A: [f32; 7] = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0];
const LETTERS: [&str; 2] = ["_ | c a t b s", "_ x c a t b s"];

#[test]
fn an_unfinished_hotword_loses_its_bonus() {
    for vocabulary in LETTERS.map(numbered) {
        let hotwords = Hotwords::new(&vocabulary, [("cabs", 10.0)]).unwrap();
        let results = decode_all(
            &[C, A, [0.0, 0.0, 0.0, 0.0, 0.6, 0.4, 0.0]],
            Config::new(8),
            Some(&hotwords),
        );
        assert_texts(&results, &vocabulary, &[("cat", -0.5108)]);
    }
}

#[test]
fn pruning_lets_a_hotword_through() {
    let exact = Pruning::EXACT;
    for vocabulary in LETTERS.map(numbered) {
        let hotwords = Hotwords::new(&vocabulary, [("cab", 100.0)]).unwrap();
        for pruning in [exact, exact.min_probability(0.01), exact.top_classes(1), exact.margin(1.0)]
        {
            let rows = [C, A, [0.05, 0.0, 0.0, 0.0, 0.949, 0.001, 0.0]];
            let results = decode_all(&rows, Config::new(8).pruning(pruning), Some(&hotwords));
            assert_texts(&results, &vocabulary, &[("cab", 100.0 + 0.001f64.ln())]);
        }
    }
}

/// Each token of the hotword in turn is far below the cut, under a rival or under the blank.
#[test]
fn pruning_lets_a_hotword_through_among_many() {
    let name = |number: usize| format!("{number:04}").replace('0', "o");
    let mut tokens = vec!["_".to_owned()];
    tokens.extend((1..2000).map(|id| format!("{}{}", ["", "▁"][id % 2], name(id))));
    let vocabulary = Vocabulary::new(tokens.iter().zip(0..)).unwrap();
    let spell = |ids: [usize; 3]| (ids.map(name).concat(), 15.0);
    let hotwords =
        Hotwords::new(&vocabulary, (1..1990).step_by(2).map(|id| spell([id, id + 1, id + 3])))
            .unwrap();
    let said = [701, 702, 704];
    for (place, rival) in (0..3).flat_map(|place| [(place, 0), (place, 1998)]) {
        let mut rows = vec![[1e-7; 2000]; 6];
        for (frame, row) in rows.iter_mut().enumerate() {
            row[if frame % 2 == 0 { said[frame / 2] } else { 0 }] = 0.999;
        }
        (rows[2 * place][said[place]], rows[2 * place][rival]) = (2e-4, 0.999);
        for pruning in [Pruning::WITH_LANGUAGE_MODEL, Pruning::EXACT.min_probability(0.005)] {
            for decoded in decode_all(&rows, Config::new(16).pruning(pruning), Some(&hotwords)) {
                assert!(
                    decoded.hypotheses[0].ids().eq(said.map(|id| id as u32)),
                    "{place} {rival}"
                );
            }
        }
    }
}

/// However much the hotwords offer, pruning leaves few prefixes beside the one that it would keep.
#[test]
fn hotwords_do_not_fill_a_pruned_beam() {
    let tokens = Vec::from_iter((0..500).map(|id| format!("▁{id}")));
    let vocabulary = Vocabulary::new(tokens.iter().zip(0..)).unwrap();
    let hotwords = Hotwords::new(&vocabulary, (10..500).map(|id| (id.to_string(), 8.0))).unwrap();
    let row = |frame: usize| {
        std::array::from_fn::<_, 500, _>(|id| {
            if id == 1 + frame % 9 { 0.95 } else { 1e-4 - (id + frame) as f32 * 1e-8 }
        })
    };
    let config = Config::new(100).top(100).pruning(Pruning::EXACT.min_probability(0.005));
    for decoded in decode_all(&Vec::from_iter((0..30).map(row)), config, Some(&hotwords)) {
        assert!((2..=12).contains(&decoded.hypotheses.len()), "{}", decoded.hypotheses.len());
    }
}

/// So many tokens and hotwords that the scorer's bounds are not made token by token.
#[test]
fn hotwords_bound_a_large_vocabulary() {
    let spell = |number: u32| -> String {
        format!("{number:o}").bytes().map(|digit| char::from(digit + 49)).collect()
    };
    let token = |id: u32| {
        (if id.is_multiple_of(2) { format!("▁{}", spell(id / 2)) } else { spell(id / 2) }, id)
    };
    let vocabulary = Vocabulary::new((0..16_000).map(token)).unwrap();
    let hotwords =
        Hotwords::new(&vocabulary, (4096..8000).map(|number| (spell(number), 7.0))).unwrap();
    for number in 4000..4200 {
        let expected = if number < 4096 { 0.0 } else { 14.0 };
        let tokens = [2 * number, 2 * (number / 8), 2 * (number % 8) + 1, 6];
        assert_score(total(&hotwords, &tokens).into(), expected);
    }
}
