//! What a program that embeds the library relies on: a small stack, a busy pool, and a monitor.

mod jobs;

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use jobs::{Job, long_jobs, small_jobs};
use tilekit::{Error, Level, Options, Progress, Rayon};

#[test]
fn every_operation_runs_in_64_kib_of_stack() {
    // The promise is for release builds, in which CI runs this too. Unoptimised frames are larger.
    let stack = if cfg!(debug_assertions) { 1 << 20 } else { 64 << 10 };
    let pool =
        rayon_core::ThreadPoolBuilder::new().num_threads(2).stack_size(stack).build().unwrap();
    // The level that imitates wide vectors for the tests keeps them all on the stack.
    let levels = Level::available().filter(|level| level.name() != "portable16");
    for (level, threads) in levels.flat_map(|level| [(level, 1), (level, 2)]) {
        let work = || {
            for job in small_jobs(&Options::new().level(level).threads(threads)) {
                let mut scratch = job.plan.scratch().unwrap();
                let shared = (job.run)(&mut scratch.context().executor(&pool)).unwrap();
                assert!(shared == (job.run)(&mut scratch.context()).unwrap(), "{}", job.plan);
            }
        };
        std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(stack).spawn_scoped(scope, work).unwrap();
        });
    }
}

#[test]
fn a_run_does_not_wait_for_the_busy_threads_of_a_pool() {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (release, released) = mpsc::channel::<()>();
    let (released, busy, gave_up) =
        (Arc::new(Mutex::new(released)), Arc::new(Barrier::new(3)), Arc::new(AtomicUsize::new(0)));
    for _ in 0..2 {
        let (released, busy, gave_up) = (released.clone(), busy.clone(), gave_up.clone());
        pool.spawn(move || {
            busy.wait();
            // The limit only turns a run that waits for ever into a failure.
            _ = released.lock().unwrap().recv_timeout(Duration::from_secs(120));
            gave_up.fetch_add(1, Relaxed);
        });
    }
    busy.wait();
    let jobs = small_jobs(&Options::new().threads(2));
    assert!(jobs.iter().filter(|job| job.plan.threads() == 2).count() >= 5);
    for Job { plan, run } in jobs {
        run(&mut plan.scratch().unwrap().context().executor(&pool)).unwrap();
    }
    assert_eq!(gave_up.load(Relaxed), 0);
    drop(release);
}

#[test]
fn a_monitor_may_run_the_pools_other_tasks() {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (release, released) = mpsc::channel::<()>();
    let (is_busy, busy) = mpsc::channel();
    pool.spawn(move || {
        is_busy.send(()).unwrap();
        _ = released.recv();
    });
    busy.recv().unwrap();
    // The run's own second task is then the only one in the queue, and starts within the monitor.
    let (finish, finished) = mpsc::channel();
    pool.spawn(move || {
        let nested = AtomicUsize::new(0);
        let help = |_| {
            let has_run = rayon_core::yield_now() == Some(rayon_core::Yield::Executed);
            nested.fetch_add(has_run.into(), Relaxed);
            ControlFlow::Continue(())
        };
        for Job { plan, run } in small_jobs(&Options::new().threads(2)) {
            run(&mut plan.scratch().unwrap().context().executor(&Rayon).monitor(&help)).unwrap();
        }
        finish.send(nested.into_inner()).unwrap();
    });
    assert!(finished.recv_timeout(Duration::from_secs(120)).unwrap() >= 5);
    drop(release);
}

#[test]
fn a_monitor_is_called_within_long_tiles_and_changes_no_bit() {
    for Job { plan, run } in long_jobs() {
        let (mut scratch, latest, repeats) =
            (plan.scratch().unwrap(), AtomicU64::new(0), AtomicU64::new(0));
        let count = |Progress { done, total, .. }| {
            assert!(done <= total);
            repeats.fetch_add((latest.swap(done, Relaxed) == done).into(), Relaxed);
            ControlFlow::Continue(())
        };
        let watched = run(&mut scratch.context().monitor(&count)).unwrap();
        assert!(watched == run(&mut scratch.context()).unwrap(), "{plan}");
        assert!(
            repeats.load(Relaxed) >= 2 && latest.load(Relaxed) > 0,
            "{repeats:?} calls within the tiles of {plan}"
        );

        let (latest, calls_after) = (AtomicU64::new(0), AtomicU64::new(0));
        let cancel = |Progress { done, .. }| {
            if latest.swap(done, Relaxed) != done && calls_after.load(Relaxed) == 0 {
                return ControlFlow::Continue(());
            }
            calls_after.fetch_add(1, Relaxed);
            ControlFlow::Break(())
        };
        assert_eq!(run(&mut scratch.context().monitor(&cancel)), Err(Error::Cancelled), "{plan}");
        assert_eq!(calls_after.into_inner(), 1, "{plan}");
    }
}
