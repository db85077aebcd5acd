//! The outside test sets.

use tilekit::ctc::{self, Job, Transcript};
use tilekit::text::Vocabulary;
use tilekit::{ElementType, Options};
use tilekit_tests::ctc::{Case, reference};
use tilekit_tests::data;
use tilekit_tests::tensor::{Tensor, rounding_error};

use crate::{levels, run};

/// The default plan on every level, and one with every kind of split.
fn option_sets() -> Vec<Options> {
    let fields = [
        "serial.batch",
        "serial.time",
        "serial.label",
        "parallel.time",
        "parallel.label",
        "parallel.alphabet",
    ];
    levels()
        .chain([fields
            .iter()
            .fold(Options::new().threads(2), |options, field| options.constrain(field, 2))])
        .collect()
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn the_loss_cases_match() {
    for file in data::files("ctc", "safetensors") {
        let data::Case { arrays, metadata } = data::Case::read(&file);
        let (shape, logits): ([usize; 3], _) =
            (arrays["logits"].shape[..].try_into().unwrap(), arrays["logits"].floats());
        let lengths = |name: &str| {
            arrays[name].values.iter().map(|&length| length as usize).collect::<Vec<_>>()
        };
        let mut case = Case::new(shape, &logits, &lengths("input_lengths"), &[]);
        (case.targets, case.padded_to) = (
            arrays["targets"].values.iter().map(|&label| label as i64 as u32).collect(),
            Some(arrays["targets"].shape[1]),
        );
        (case.target_lengths, case.blank) =
            (lengths("target_lengths"), metadata["blank"].parse().unwrap());
        let bounds: Vec<_> =
            (0..shape[1]).map(|item| reference::gradient_bound(&case.frames(item))).collect();
        let is_f16 = file.file_name().unwrap().to_string_lossy().starts_with("f16");
        for element_type in [ElementType::F32].into_iter().chain(is_f16.then_some(ElementType::F16))
        {
            (case.scores, case.gradient) = (
                Tensor::dense(element_type, shape).holding(&logits),
                Tensor::dense(element_type, shape),
            );
            for options in option_sets() {
                let (results, loss_only) =
                    (run(&case, Job::Gradient, &options), run(&case, Job::Loss, &options));
                for (item, &expected) in arrays["loss"].values.iter().enumerate() {
                    for found in [results.values[item], loss_only.values[item]].map(f64::from) {
                        let bound = reference::loss_bound(case.input_lengths[item], expected);
                        let is_close = expected.is_finite()
                            && (found - expected).abs() <= bound
                            && found >= 0.0;
                        assert!(
                            is_close || found == expected,
                            "{file:?}, item {item}: {found} for {expected}"
                        );
                    }
                }
                for (index, (found, &expected)) in
                    results.gradient.values().into_iter().zip(&arrays["grad"].values).enumerate()
                {
                    let bound = bounds[index / shape[2] % shape[1]]
                        + rounding_error(element_type, expected);
                    assert!(
                        (found - expected).abs() <= bound,
                        "{file:?}, element {index}, {options:?}: {found} for {expected}"
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn speech_gives_its_losses_and_word_times() {
    let tokens = data::json(&data::path("speech/vocab.json"));
    let vocabulary = Vocabulary::new(
        tokens.as_object().unwrap().iter().map(|(token, id)| (token, id.as_u64().unwrap() as u32)),
    )
    .unwrap();
    let mut clips = 0;
    for set in ["speech/dev", "speech/test"].map(data::path) {
        for (name, expected) in data::json(&set.join("expected.json")).as_object().unwrap() {
            let ([frames, classes], logits) = data::matrix(&set.join(name));
            let words = expected["words"].as_array().unwrap();
            let text: Vec<_> =
                words.iter().map(|word| word[0].as_str().unwrap().to_lowercase()).collect();
            let transcript = Transcript::new(&text.join(",\n"), &vocabulary, 0).unwrap();
            let case = Case::new([frames, 1, classes], &logits, &[frames], &[transcript.labels()]);
            let (loss, score) =
                (expected["ctc_loss"].as_f64().unwrap(), expected["align_score"].as_f64().unwrap());
            for options in option_sets() {
                let found = f64::from(run(&case, Job::Gradient, &options).values[0]);
                assert!(
                    (found - loss).abs() <= reference::loss_bound(frames, loss),
                    "{name}: {found} for {loss}"
                );
                let alignment = &ctc::align(&case.batch(), &options).unwrap()[0];
                assert!(
                    (f64::from(alignment.score) - score).abs() <= reference::score_bound(score),
                    "{name}"
                );
                let found: Vec<_> = transcript
                    .words(&alignment.tokens)
                    .iter()
                    .map(|word| serde_json::json!([word.text, word.start, word.end]))
                    .collect();
                assert_eq!(&found, words, "{name}");
            }
            clips += 1;
        }
    }
    assert_eq!(clips, 62);
}
