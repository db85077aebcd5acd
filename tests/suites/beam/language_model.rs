//! The search with an n-gram model.

use std::sync::Arc;

use tilekit::beam::{self, Config, Extension, Outlook, Pruning, Scorer, State, Stream};
use tilekit::hotword::Hotwords;
use tilekit::ngram::{Model, NgramScorer, Weights};
use tilekit::text::{Vocabulary, WordErrors};
use tilekit_tests::beam::case::{self, assert_matches};
use tilekit_tests::cases::{self, for_each_case};
use tilekit_tests::data;

use crate::{decode_all, decode_on, matrix, numbered, speech};

const MODEL: &str = "\\data\\\nngram 1=6\nngram 2=2\n\n\\1-grams:\n-3 <unk>\n-99 <s> -0.3\n-1 </s>\n\
    -0.8 a -0.2\n-1.1 ab -0.4\n-1.6 ba\n\n\\2-grams:\n-0.1 a ab\n-0.3 <s> ba\n\n\\end\\\n";

fn scorer(vocabulary: &Vocabulary, weights: &Weights) -> NgramScorer {
    NgramScorer::new(Model::read(MODEL.as_bytes()).unwrap(), vocabulary, weights).unwrap()
}

#[test]
fn unknown_words_are_not_glued() {
    let vocabulary = numbered("_ | a b c");
    let (c, gap) = ([0.0, 0.0, 0.0, 0.0, 1.0], [0.1, 0.9, 0.0, 0.0, 0.0]);
    for decoded in
        decode_all(&[c, gap, c], Config::new(8), Some(&scorer(&vocabulary, &Weights::default())))
    {
        assert_eq!(decoded.hypotheses[0].text(&vocabulary), "c c");
    }
}

#[test]
fn a_model_without_weight_changes_nothing() {
    let mut weights = Weights::default();
    (weights.alpha, weights.beta) = (0.0, 0.0);
    let scorer = scorer(&numbered("_ | a b c"), &weights);
    for_each_case(50, |u| {
        let config = Config::new(12).top(12);
        let values = case::scores(u, 30, 5, &config)?;
        let (level, scores) = (cases::level(u)?, matrix(&values, 5));
        assert_eq!(
            decode_on(level, scores, &config, Some(&scorer)),
            decode_on(level, scores, &config, None)
        );
        Ok(())
    });
}

/// A user's wrapper, through which the search sees only the outlooks of hotwords.
struct Forwarding<'a>(&'a dyn Scorer);

impl Scorer for Forwarding<'_> {
    fn start(&self) -> (State, Outlook) {
        self.0.start()
    }

    fn extend(&self, batch: &mut [Extension]) {
        self.0.extend(batch);
    }

    fn finish(&self, state: &State) -> f32 {
        self.0.finish(state)
    }
}

#[test]
fn a_model_and_hotwords_keep_the_search_exact() {
    for_each_case(100, |u| {
        let vocabulary = numbered(u.choose(&["_ | a b c", "_ ▁a ▁b a b"])?);
        let model = scorer(&vocabulary, &Weights::default());
        let both = Hotwords::new(&vocabulary, [("bb", 3.0), ("a ba", 5.0)])
            .unwrap()
            .with_model(&model)
            .unwrap();
        let (pruning, scorer): (_, &dyn Scorer) = match u.arbitrary()? {
            true => (Pruning::EXACT, &both),
            false => (Pruning::WITH_LANGUAGE_MODEL, &Forwarding(&both)),
        };
        let config = Config::new(10).top(10).pruning(pruning);
        let values = case::scores(u, 20, 5, &config)?;
        let decoded = decode_on(cases::level(u)?, matrix(&values, 5), &config, Some(scorer));
        assert_matches(&decoded, &case::rows(&values, 5), &config, Some(scorer));
        Ok(())
    });
}

/// pyctcdecode's best mean on these sets is 14.3%.
#[test]
#[ignore = "needs TILEKIT_DATA"]
fn the_defaults_lower_the_error_rate() {
    let (vocabulary, model) =
        (speech::vocabulary(), Model::load(data::path("speech/lm.arpa.gz")).unwrap());
    let scorer = NgramScorer::new(Arc::new(model), &vocabulary, &Weights::default()).unwrap();
    let config = Config::new(100).pruning(Pruning::WITH_LANGUAGE_MODEL);
    let mut mean = 0.0;
    for (set, kind) in [("dev", "clean"), ("dev", "noisy"), ("test", "clean"), ("test", "noisy")] {
        let transcripts =
            std::fs::read_to_string(data::path(&format!("speech/{set}/transcripts.tsv"))).unwrap();
        let errors = transcripts.lines().map(|line| {
            let (name, transcript) = line.split_once('\t').unwrap();
            let ([_, classes], values) =
                data::matrix(&data::path(&format!("speech/{set}/{kind}/{name}.npy")));
            let decoded = beam::decode(
                matrix(&values, classes),
                &config,
                Some(&scorer),
                &tilekit::Options::new(),
            )
            .unwrap();
            let mut stream =
                Stream::new(classes, &config, Some(&scorer), &tilekit::Options::new()).unwrap();
            for chunk in values.chunks(11 * classes) {
                stream.feed(matrix(chunk, classes)).unwrap();
            }
            assert_eq!(stream.finish().unwrap(), decoded);
            WordErrors::count(transcript, &decoded.hypotheses[0].text(&vocabulary))
        });
        mean += errors.sum::<WordErrors>().rate().unwrap() / 4.0;
    }
    assert!(mean <= 0.143, "the mean word error rate is {mean}");
}
