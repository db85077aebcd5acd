//! Small inputs whose right answers are known.

use tilekit::ctc::{self, Job, LossOptions, Reduction, Status};
use tilekit::{Level, Options};
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::RemapLabels;
use tilekit_tests::ctc::{Case, Results};

use crate::{levels, random_case, run};

const MASKED: f32 = f32::NEG_INFINITY;

/// Checks the one item's loss and gradient on every level, and gives the last results.
#[track_caller]
fn expect(case: &Case, loss: f32, gradient: &[f64]) -> Results {
    let check = |options: Options| {
        let results = run(case, Job::Gradient, &options);
        for found in [results.values[0], run(case, Job::Loss, &options).values[0]] {
            assert!(
                found == loss || (found - loss).abs() <= 1e-6 * (1.0 + loss) && found >= 0.0,
                "the loss is {found}"
            );
        }
        let found = results.gradient.values();
        assert!(
            found.len() == gradient.len()
                && found.iter().zip(gradient).all(|(a, b)| (a - b).abs() < 2e-6),
            "{found:?}"
        );
        results
    };
    levels().map(check).last().unwrap()
}

#[test]
fn log_probabilities_get_their_own_gradient() {
    expect(
        &Case { log_probs: true, ..Case::single(&[[0.5f32.ln(); 2]], &[1]) },
        2f32.ln(),
        &[0.0, -1.0],
    );
}

#[test]
fn no_alignment_is_infinite_and_flagged() {
    let case = Case::single(&[[0.0; 2]; 2], &[1, 1]);
    assert_eq!(expect(&case, f32::INFINITY, &[0.0; 4]).status, [Status::NoAlignment]);
    assert_eq!(
        expect(&Case { zero_infinity: true, ..case }, 0.0, &[0.0; 4]).status,
        [Status::NoAlignment]
    );
    assert_eq!(
        expect(&Case::single(&[[0.0, MASKED]], &[1]), f32::INFINITY, &[0.0; 2]).status,
        [Status::NoAlignment]
    );
    assert_eq!(
        expect(&Case::single(&[[MASKED; 2]], &[]), f32::INFINITY, &[0.0; 2]).status,
        [Status::NoAlignment]
    );
    assert_eq!(
        expect(&Case::single(&[[-1e30, 0.0, MASKED]], &[2]), f32::INFINITY, &[0.0; 3]).status,
        [Status::NoAlignment]
    );
}

#[test]
fn the_softmax_does_not_underflow() {
    for depth in [800.0, 65504.0, 3e8, 5.3e8, 5.8e8, 7e8, 1e9, 1e30, f32::MAX] {
        expect(&Case::single(&[[0.0, -depth, 0.0]], &[1]), depth + 2f32.ln(), &[0.5, -1.0, 0.5]);
    }
}

#[test]
fn a_confident_loss_is_not_negative() {
    expect(&Case::single(&[[0.0, 18.0]; 2], &[1]), 0.0, &[0.0; 4]);
    expect(
        &Case { log_probs: true, ..Case::single(&[[-16.0, 0.0]; 2], &[1]) },
        0.0,
        &[0.0, -1.0, 0.0, -1.0],
    );
}

#[test]
fn empty_targets_and_empty_inputs() {
    expect(&Case::single(&[[0.0; 2]; 2], &[]), 4f32.ln(), &[-0.5, 0.5, -0.5, 0.5]);
    expect(&Case::single::<2>(&[], &[]), 0.0, &[]);
    expect(&Case::single::<2>(&[], &[1]), f32::INFINITY, &[]);
    let nothing = Case { reduction: Reduction::Mean, ..Case::new([3, 0, 2], &[], &[], &[]) };
    assert_eq!(run(&nothing, Job::Gradient, &Options::new()).reduced, Some(0.0));
}

#[test]
fn padded_frames_are_not_read_and_get_zero() {
    let case = Case::new([3, 1, 2], &[0.0, 0.0, 0.0, 0.0, f32::NAN, f32::INFINITY], &[2], &[&[1]]);
    expect(&case, 0.287682, &[1.0 / 6.0, -1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0, 0.0, 0.0]);
}

#[test]
fn a_masked_class_leaves_its_frame_alone() {
    let slopes = [1.0 / 6.0, -1.0 / 6.0, 0.0];
    for mask in [MASKED, f32::MIN, -1e9] {
        let results =
            expect(&Case::single(&[[0.0, 0.0, mask]; 2], &[1]), 0.287682, &[slopes; 2].concat());
        assert_eq!(results.gradient.values()[2], 0.0);
    }
}

/// The blank's posterior is one minus the others', which must leave no rounding error behind.
#[test]
fn a_masked_blank_has_a_gradient_of_exactly_zero() {
    let mut case = random_case([60, 1, 5], 20);
    let mut scores: Vec<f32> = case.scores.values().iter().map(|&score| score as f32).collect();
    scores.iter_mut().step_by(10).for_each(|blank| *blank = MASKED);
    case.scores = case.scores.clone().holding(&scores);
    for options in levels() {
        let results = run(&case, Job::Gradient, &options);
        let masked: Vec<f64> = results.gradient.values().into_iter().step_by(10).collect();
        assert_eq!((results.status[0], masked), (Status::Ok, vec![0.0; 30]));
    }
}

/// Every path pays the mask once, so its depth moves the loss and nothing else. An f64 logarithm
/// would lose the other scores beside it.
#[test]
fn a_mask_on_every_path_changes_only_the_loss() {
    let with_mask = |mask: f32| {
        let mut case = random_case([90, 1, 5], 0);
        let scores: Vec<f32> = case
            .scores
            .values()
            .iter()
            .enumerate()
            .map(|(index, &score)| if index % 5 == 3 { mask } else { score as f32 })
            .collect();
        (case.scores, case.targets, case.target_lengths) =
            (case.scores.clone().holding(&scores), vec![1, 2, 2, 3, 4, 1], vec![6]);
        case
    };
    let options = Options::new().level(Level::portable());
    let (shallow, path) = (
        run(&with_mask(-200.0), Job::Gradient, &options),
        run(&with_mask(-200.0), Job::Alignment, &options).paths,
    );
    for mask in [-1e9, -1e20, f32::MIN] {
        expect(&with_mask(mask), shallow.values[0] - 200.0 - mask, &shallow.gradient.values());
        assert_eq!(run(&with_mask(mask), Job::Alignment, &options).paths, path);
    }
}

#[test]
fn a_loss_past_f32_is_flagged_and_keeps_its_gradient() {
    let case = Case::single(&[[f32::MAX, f32::MIN]], &[1]);
    assert_eq!(expect(&case, f32::INFINITY, &[1.0, -1.0]).status, [Status::Overflow]);
    assert_eq!(
        expect(&Case { zero_infinity: true, ..case }, 0.0, &[0.0; 2]).status,
        [Status::Overflow]
    );
}

#[test]
fn nan_stays_within_its_item() {
    let clean = random_case([20, 3, 6], 4);
    let mut scores: Vec<f32> = clean.scores.values().iter().map(|&score| score as f32).collect();
    scores[(7 * 3 + 1) * 6 + 5] = f32::NAN;
    let case = Case {
        scores: clean.scores.clone().holding(&scores),
        zero_infinity: true,
        ..clean.clone()
    };
    let [before, after] = [&clean, &case].map(|case| run(case, Job::Gradient, &Options::new()));
    assert!(matches!(
        after.status[..],
        [Status::Ok, Status::NotFinite { frame: 7, .. }, Status::Ok]
    ));
    assert!(
        after.values[1].is_nan()
            && [0, 2].iter().all(|&item| after.values[item] == before.values[item])
    );
    case.verify(Job::Gradient, &after);
}

/// With equal logits the loss is `T ln C − ln binomial(T + L − repeats, 2L)`.
#[test]
fn long_equal_logits_match_the_closed_form() {
    let (frames, labels) = (2500, 600);
    let target: Vec<u32> = (0..labels).map(|position| 1 + position % 3).collect();
    let case = Case::single(&vec![[0.25; 4]; frames as usize], &target);
    let paths: f64 =
        (1..=2 * labels).map(|k| (f64::from(frames + labels + 1 - k) / f64::from(k)).ln()).sum();
    let expected = f64::from(frames) * 4f64.ln() - paths;
    let found =
        run(&case, Job::Loss, &Options::new().threads(2).constrain("parallel.time", 2)).values[0];
    assert!(
        (f64::from(found) - expected).abs() < 2e-7 * f64::from(frames) + 2e-6 * expected,
        "{found} for {expected}"
    );
}

/// The lattice has 4.3e9 states, past a 32-bit index.
#[test]
#[ignore = "takes seconds even when optimised"]
fn a_very_long_alignment_is_valid_in_bounded_memory() {
    let case = random_case([132_000, 1, 4], 16_400);
    let alignment = &ctc::align(&case.batch(), &Options::new().memory_limit(32 << 20)).unwrap()[0];
    assert_eq!(alignment.tokens.iter().map(|span| span.id).collect::<Vec<_>>(), case.targets);
    assert!(alignment.status == Status::Ok && alignment.score > -132_000.0 * 4f32.ln());
}

#[test]
fn the_one_call_forms_agree_with_a_plan() {
    let mut case = random_case([30, 3, 7], 5);
    (case.input_lengths, case.reduction, case.weights) =
        (vec![30, 2, 17], Reduction::Sum, Some(vec![2.0, 1.0, -0.5]));
    let (options, sum) = (Options::new().threads(2), LossOptions::new().reduction(Reduction::Sum));
    let planned = run(&case, Job::Gradient, &options);
    let (loss, gradient) =
        ctc::loss_and_gradient(&case.batch(), &sum.weights(&[2.0, 1.0, -0.5]), &options).unwrap();
    assert_eq!(
        (&loss.losses, &loss.statuses, loss.reduced),
        (&planned.values, &planned.status, planned.reduced)
    );
    assert!(gradient.into_iter().map(f64::from).eq(planned.gradient.values()));
    assert_eq!(ctc::loss(&case.batch(), &sum, &options).unwrap(), loss);

    let (alignments, planned) =
        (ctc::align(&case.batch(), &options).unwrap(), run(&case, Job::Alignment, &options));
    assert_eq!(
        (&alignments[2].path[..], alignments[2].score),
        (&planned.paths[60..77], planned.values[2])
    );
    assert!(
        alignments[1].tokens.is_empty()
            && alignments[2].tokens.iter().map(|span| &span.id).eq(case.target(2))
    );
    let span = alignments[0].tokens[0];
    let probabilities =
        alignments[0].frame_scores[span.start..span.end].iter().map(|score| score.exp());
    assert_eq!(span.confidence, probabilities.sum::<f32>() / (span.end - span.start) as f32);
}

#[test]
fn remapping_again_changes_nothing() {
    let (mut labels, mut classes, mut temp) = ([4, 1, 4], [0; 4], [0; 5]);
    let mut remap = RemapLabels::new(&mut labels, 3, &mut classes, &mut temp).unwrap();
    remap.run(Level::portable(), Worker::WHOLE);
    remap.run(Level::portable(), Worker::WHOLE);
    assert_eq!((remap.count(), labels, &classes[..3]), (3, [1, 2, 1], &[3, 4, 1][..]));
}
