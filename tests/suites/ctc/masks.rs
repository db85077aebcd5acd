//! Finite masks that every path crosses.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tilekit::ctc::Job;
use tilekit::{Context, Options, Progress};
use tilekit_tests::cases::for_each_case;
use tilekit_tests::ctc::Case;

use crate::{plan, random_case, run};

const SHAPE: [usize; 3] = [90, 3, 9];

/// Every target has class 1. `is_masked` takes a frame and a class.
fn masked(mask: f32, is_masked: impl Fn(usize, usize) -> bool) -> Case {
    let (mut case, [_, items, classes]) = (random_case(SHAPE, 20), SHAPE);
    case.targets.chunks_mut(20).for_each(|target| target[7] = 1);
    let scores = case.scores.values().into_iter().enumerate().map(|(at, score)| {
        score as f32 + if is_masked(at / classes / items, at % classes) { mask } else { 0.0 }
    });
    case.scores = case.scores.clone().holding(&Vec::from_iter(scores));
    case
}

/// The exact lattice calls the monitor at every frame, and the vector lattice after every tile.
fn takes_the_exact_lattice(case: &Case, job: Job, options: &Options) -> bool {
    let (plan, calls, latest) = (plan(case, job, options), AtomicU64::new(0), AtomicU64::new(0));
    let monitor = |progress: Progress| {
        assert!(
            latest.swap(progress.done, Relaxed) <= progress.done && progress.done <= progress.total
        );
        calls.fetch_add(1, Relaxed);
        ControlFlow::Continue(())
    };
    case.run(&plan, &mut Context::new(&mut vec![0; plan.scratch_bytes()]).monitor(&monitor));
    calls.into_inner() >= 3 * SHAPE[0] as u64
}

#[test]
fn masks_stay_on_the_vector_lattice() {
    type Pattern = fn(usize, usize) -> bool;
    let patterns: [Pattern; 4] = [
        |_, class| class == 1,
        |_, class| class == 1 || class == 4,
        |_, class| class == 0 || class == 1,
        |frame, class| class == 1 && frame != 2 || class == 0 && frame % 7 == 0,
    ];
    for (pattern, mask) in
        patterns.into_iter().flat_map(|pattern| [-1e9, -1e30, f32::MIN].map(|mask| (pattern, mask)))
    {
        let case = masked(mask, pattern);
        for (job, time) in
            [(Job::Gradient, 1), (Job::Gradient, 2), (Job::Alignment, 2), (Job::Loss, 1)]
        {
            let options = Options::new().constrain("parallel.time", time);
            case.verify(job, &run(&case, job, &options));
            assert!(!takes_the_exact_lattice(&case, job, &options), "{mask} in {job:?}");
        }
        // The reference is too coarse for the gradient beside the deeper masks.
        let [deep, shallow] = [&case, &masked(-1e9, pattern)]
            .map(|case| run(case, Job::Gradient, &Options::new()).gradient.values());
        assert!(deep.iter().zip(shallow).all(|(deep, shallow)| (deep - shallow).abs() < 2e-5));
    }
}

#[test]
fn masks_of_two_depths_take_the_exact_lattice() {
    let mut case = masked(-1e9, |_, class| class == 1);
    let deeper = case
        .scores
        .values()
        .into_iter()
        .enumerate()
        .map(|(at, score)| if at % 9 == 2 { -1e20 } else { score as f32 });
    case.scores = case.scores.clone().holding(&Vec::from_iter(deeper));
    case.verify(Job::Loss, &run(&case, Job::Loss, &Options::new()));
    assert!(takes_the_exact_lattice(&case, Job::Loss, &Options::new()));
}

/// Adding −3e8 leaves multiples of 32 in the scores, which still decide where the masked labels go.
#[test]
fn what_remains_of_a_masked_score_counts() {
    for_each_case(20, |u| {
        let (period, mut case) = (u.int_in_range(1..=4)?, masked(0.0, |_, _| false));
        let scores = case.scores.values().into_iter().enumerate().map(|(at, score)| {
            let is_masked = at % 9 == 1 || at % 9 == 0 && at / 27 % 5 >= period;
            score as f32 * 20.0 - if is_masked { 3e8 } else { 0.0 }
        });
        case.scores = case.scores.clone().holding(&Vec::from_iter(scores));
        case.targets.iter_mut().step_by(u.int_in_range(3..=9)?).for_each(|label| *label = 1);
        case.log_probs = u.arbitrary()?;
        let job = *u.choose(&[Job::Gradient, Job::Alignment])?;
        case.verify(job, &run(&case, job, &Options::new()));
        Ok(())
    });
}

/// Beside a blank that is raised by 1e8, every label looks masked.
#[test]
fn a_raised_class_changes_no_digit_of_the_others() {
    let case = masked(1e8, |_, class| class == 0);
    for job in [Job::Gradient, Job::Alignment] {
        case.verify(job, &run(&case, job, &Options::new()));
    }
}

#[test]
fn an_unused_class_or_a_masked_frame_does_not_force_the_exact_lattice() {
    let mut case = masked(-1e9, |frame, class| class == 1 || frame == 40);
    case.targets.iter_mut().filter(|label| **label == 2).for_each(|label| *label = 1);
    let deeper = case
        .scores
        .values()
        .into_iter()
        .enumerate()
        .map(|(at, score)| if at % 9 == 2 { f32::MIN } else { score as f32 });
    case.scores = case.scores.clone().holding(&Vec::from_iter(deeper));
    let options = Options::new().constrain("parallel.reduced_classes", false);
    case.verify(Job::Gradient, &run(&case, Job::Gradient, &options));
    assert!(!takes_the_exact_lattice(&case, Job::Gradient, &options));
}
