//! Seeded random cases against the reference, and the reference against every path.

use tilekit::ctc::{Job, Params};
use tilekit::{ElementType, Options};
use tilekit_tests::cases::{self, for_each_case};
use tilekit_tests::ctc::{self, Case, reference};
use tilekit_tests::tensor::Tensor;

use crate::{levels, random_case, run};

#[test]
fn any_plan_matches_the_reference_on_any_threads() {
    for_each_case(700, ctc::check_plan);
}

#[test]
fn probabilities_match_the_reference() {
    for_each_case(300, ctc::check_probabilities);
}

#[test]
fn the_planner_keeps_to_its_limit() {
    for_each_case(150, ctc::check_planner);
}

#[test]
fn the_vertices_match_the_reference() {
    for_each_case(500, ctc::check_vertices);
}

#[test]
fn the_vertices_survive_garbage() {
    for_each_case(400, ctc::check_garbage);
}

#[test]
fn the_chosen_plan_matches_the_reference() {
    for_each_case(60, |u| {
        let (params, options): (Params, Options) = u.arbitrary()?;
        let case = Case::arbitrary(u, &params)?;
        case.verify(params.job, &run(&case, params.job, &options));
        Ok(())
    });
}

#[test]
fn tiny_inputs_match_the_sum_over_all_paths() {
    for_each_case(150, |u| {
        let (frames, classes, mut rng) =
            (u.int_in_range(0..=6)?, u.int_in_range(2..=3)?, cases::rng(u)?);
        let target: Vec<u32> =
            (0..u.int_in_range(0..=3)?).map(|_| rng.u32(1..classes as u32)).collect();
        let case = Case::new(
            [frames, 1, classes],
            &cases::normal(&mut rng, frames * classes),
            &[frames],
            &[&target],
        );
        let log_probs = reference::log_softmax(&case.frames(0));
        let (total, best, posteriors) = reference::enumerate(&log_probs, classes, &target, 0);
        let options = Options::new().level(cases::level(u)?);
        let (results, score) =
            (run(&case, Job::Gradient, &options), run(&case, Job::Alignment, &options).values[0]);
        if total == f64::NEG_INFINITY {
            assert_eq!((results.values[0], score), (f32::INFINITY, f32::NEG_INFINITY));
            return Ok(());
        }
        assert!(
            (f64::from(results.values[0]) + total).abs() < 1e-5
                && (f64::from(score) - best).abs() < 1e-5
        );
        for ((slope, score), posterior) in
            results.gradient.values().into_iter().zip(log_probs.concat()).zip(posteriors.concat())
        {
            assert!((slope - (score.exp() - posterior)).abs() < 1e-5);
        }
        Ok(())
    });
}

/// Targets almost as long as their frames put most blocks outside the band.
#[test]
fn narrow_bands_survive_every_grid() {
    for (frames, labels) in [(64, 60), (90, 45), (48, 47)] {
        let mut case = random_case([frames, 1, 70], labels);
        case.targets = (1..=labels as u32).collect();
        for (time, chunks, blocks) in
            [(1, frames, labels), (2, 7, 13), (1, 4, labels), (2, frames, 3)]
        {
            let options = Options::new()
                .constrain("parallel.time", time)
                .constrain("serial.time", chunks)
                .constrain("serial.label", blocks);
            for job in [Job::Gradient, Job::Alignment] {
                case.verify(job, &run(&case, job, &options));
            }
        }
    }
}

/// One confident class must not swallow the thousands of small ones beside it.
#[test]
fn large_alphabets_keep_their_small_terms() {
    let classes = 20_000;
    let scores: Vec<f32> =
        (0..2 * classes).map(|index| if index % classes == 1 { 17.5 } else { 0.0 }).collect();
    let mut case = Case::new([2, 1, classes], &scores, &[2], &[&[1]]);
    case.gradient = Tensor::dense(ElementType::Bf16, [2, 1, classes]);
    for options in levels() {
        case.verify(Job::Gradient, &run(&case, Job::Gradient, &options));
    }
}

/// Periodic input repeats its rounding errors, which then add up instead of cancelling.
#[test]
fn the_gradient_of_periodic_input_does_not_drift() {
    let period =
        [[9.0, -8.0, 0.3], [-7.7, 9.1, 0.2], [1.1, 1.3, -6.0], [0.7, -5.0, 8.0], [3.0, -9.0, 2.9]];
    let (repeats, options) = (800, Options::new());
    let case = Case::single(&period.repeat(repeats), &[1, 2].repeat(repeats));
    let gradient = run(&case, Job::Gradient, &options).gradient.values();
    let periods: Vec<_> = gradient.chunks(3 * period.len()).collect();
    for (early, late) in periods[20].iter().zip(periods[repeats - 20]) {
        assert!((early - late).abs() < 1e-6, "{early} drifts to {late}");
    }
}

/// Rows of every alignment in memory, and with a NaN that only the next frame's pass can meet.
#[test]
fn wide_rows_match_the_reference() {
    for (options, classes) in
        levels().flat_map(|options| [256, 333, 4100].map(|classes| (options.clone(), classes)))
    {
        let mut case = random_case([5, 3, classes], 2);
        let mut scores = Vec::from_iter(case.scores.values().into_iter().map(|score| score as f32));
        (scores[3 * 3 * classes + classes - 1], case.input_lengths[2]) = (f32::NAN, 1);
        case.scores = case.scores.holding(&scores);
        for job in [Job::Gradient, Job::Loss] {
            case.verify(
                job,
                &run(&case, job, &options.clone().constrain("parallel.items_in_lanes", false)),
            );
        }
    }
}

#[test]
fn groups_of_short_items_match_the_reference() {
    for_each_case(40, |u| {
        let shape = [*u.choose(&[9, 24, 140])?, u.int_in_range(5..=40)?, u.int_in_range(2..=20)?];
        let params = Params::new(*u.choose(&[Job::Gradient, Job::Loss])?, shape, 6);
        let options = u.arbitrary::<Options>()?.constrain("parallel.items_in_lanes", true);
        let case = Case::arbitrary(u, &params)?;
        case.verify(params.job, &run(&case, params.job, &options));
        Ok(())
    });
}
