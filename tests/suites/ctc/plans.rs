//! What plans choose and tell, and how a run is watched.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering};

use tilekit::ctc::{Job, Params, Plan};
use tilekit::{Context, Error, Level, Options, Profile, Progress};
use tilekit_tests::ctc::{COUNTS, Case, FLAGS};

use crate::{plan, random_case};

fn trivial() -> Options {
    let options =
        COUNTS.iter().fold(Options::new().level(Level::portable()).threads(4), |options, field| {
            options.constrain(field, 1)
        });
    FLAGS.iter().fold(options, |options, field| options.constrain(field, false))
}

#[test]
fn each_field_changes_the_program_or_the_memory() {
    let params = Params::new(Job::Gradient, [400, 4, 200], 100);
    let changed = COUNTS
        .map(|field| trivial().constrain(field, 2))
        .into_iter()
        .chain(FLAGS.map(|field| trivial().constrain(field, true)));
    let plans = changed.chain([trivial()]).map(|options| Plan::new(&params, &options).unwrap());
    let plans: Vec<_> = plans.collect();
    let effects: HashSet<_> =
        plans.iter().map(|plan| (plan.program().to_string(), plan.estimate())).collect();
    assert_eq!((effects.len(), plans.iter().collect::<BTreeSet<_>>().len()), (14, 14));
    assert!(
        plans[4].to_string().contains("\n  parallel.time = 2\n")
            && plans[4].partition().parallel_time == 2
    );
}

#[test]
fn ranges_and_tiles_are_as_documented() {
    let counts = [
        ("serial.batch", 2),
        ("parallel.batch", 2),
        ("parallel.time", 3),
        ("serial.time", 2),
        ("parallel.label", 2),
        ("parallel.alphabet", 2),
    ];
    let options =
        counts.iter().fold(trivial().constrain(FLAGS[0], true), |options, (field, count)| {
            options.constrain(field, count)
        });
    let plan = Plan::new(&Params::new(Job::Gradient, [100, 7, 30], 21), &options).unwrap();
    assert_eq!(
        [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)].map(|(wave, part)| plan.batch_range(wave, part)),
        [0..2, 2..4, 4..6, 6..7, 7..7]
    );
    assert_eq!([0, 1, 2, 3].map(|part| plan.time_range(part)), [0..40, 40..80, 80..100, 100..100]);
    assert_eq!([0, 1, 2, 3].map(|part| plan.label_range(part)), [0..12, 12..21, 21..22, 22..22]);
    assert_eq!([0, 1].map(|part| plan.alphabet_range(part)), [0..16, 16..30]);
    assert_eq!((plan.tiles(), plan.tile([1, 2, 1]), plan.tile([0, 3, 0])), (18, Some(16), None));
}

#[test]
fn an_hour_of_speech_fits_the_default_memory() {
    for (job, threads) in [(Job::Gradient, 1), (Job::Gradient, 4), (Job::Alignment, 2)] {
        let plan = Plan::new(
            &Params::new(job, [180_000, 1, 32], 50_000),
            &Options::new().threads(threads),
        )
        .unwrap();
        assert!(plan.scratch_bytes() <= 256 << 20 && plan.threads() == threads, "{plan}");
    }
}

#[test]
fn the_planner_uses_threads_only_where_they_pay() {
    let plan = |job, shape, labels| {
        Plan::new(&Params::new(job, shape, labels), &Options::new().threads(2)).unwrap()
    };
    assert_eq!(plan(Job::Gradient, [20, 2, 5], 3).threads(), 1);
    assert_eq!(plan(Job::Gradient, [150, 32, 28], 40).threads(), 2);
    assert_eq!(plan(Job::Gradient, [10_000, 1, 32], 2500).partition().parallel_time, 2);
    assert!(plan(Job::Loss, [10_000, 1, 32], 2500).estimate().memory.contains(&("α/β table", 0)));
}

#[test]
fn a_long_run_reports_progress_and_can_be_cancelled() {
    let exact = Case::single(&[[0.0, -1e30, -1e20]; 50], &[1, 2]);
    for (case, options) in
        [(random_case([64, 1, 5], 9), trivial().constrain("parallel.time", 8)), (exact, trivial())]
    {
        let (plan, calls) = (plan(&case, Job::Gradient, &options), AtomicU64::new(0));
        let latest = AtomicU64::new(0);
        let monitor = |progress: Progress| {
            assert!(progress.done <= progress.total);
            assert!(latest.swap(progress.done, Ordering::Relaxed) <= progress.done);
            if calls.fetch_add(1, Ordering::Relaxed) < 9 {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut scratch = vec![0; plan.scratch_bytes()];
        assert_eq!(
            case.run_into(
                &plan,
                &mut case.outputs(),
                &mut Context::new(&mut scratch).monitor(&monitor)
            ),
            Err(Error::Cancelled)
        );
        assert_eq!(calls.into_inner(), 10);
    }
}

#[test]
fn a_profile_times_each_line_of_the_program() {
    let case = random_case([64, 2, 5], 9);
    let (plan, mut profile) =
        (plan(&case, Job::Gradient, &trivial().constrain("parallel.time", 4)), Profile::default());
    case.run(&plan, &mut Context::new(&mut vec![0; plan.scratch_bytes()]).profile(&mut profile));
    assert!(
        profile.steps.iter().map(|step| step.name.as_str()).eq(plan
            .program()
            .to_string()
            .lines()
            .skip(1)
            .map(str::trim))
    );
}
