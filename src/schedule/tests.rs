use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use super::*;
use crate::{Error, ViewMut};

/// Calls the job on this many threads, whatever it is asked for, and swallows their panics.
struct Wayward(usize);

impl Executor for Wayward {
    fn run(&self, _: usize, job: &(dyn Fn() + Sync)) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..self.0).map(|_| scope.spawn(job)).collect();
            threads.into_iter().for_each(|thread| drop(thread.join()));
        });
    }
}

fn program() -> Program<&'static str> {
    let mut program = Program::new();
    program.set("first", 5).repeat(4, &|body| _ = body.set("empty", 0));
    program.repeat(2, &|body| {
        _ = body
            .repeat(1, &|once| _ = once.set("outer", 1))
            .repeat(3, &|inner| _ = inner.set("inner", 6))
    });
    program.set("last", 2);
    program
}

#[test]
fn a_program_prints_as_a_tree() {
    let text = "program\n  first: 5 tiles\n  repeat 2 times\n    outer: 1 tile\n    repeat 3 times\n      inner: 6 tiles\n  last: 2 tiles";
    assert_eq!(program().to_string(), text);
}

#[test]
fn every_tile_runs_once_and_sets_run_in_order_on_any_executor() {
    let record = |mut context: Context| {
        let log = Mutex::new(Vec::new());
        let (_, mut runner) = context.open(0).unwrap();
        let work = |step: &&'static str, task: Task| {
            assert!(task.slot < 3);
            log.lock().unwrap().push((*step, task.iteration, task.tile));
        };
        runner.run(&program(), 3, &work).unwrap();
        log.into_inner().unwrap()
    };
    let expected = record(Context::new(&mut []));
    assert_eq!((expected.len(), expected[42]), (45, ("inner", 5, 5)));
    for threads in [0, 1, 2, 9] {
        let mut log =
            record(Context::new(&mut []).executor(&Wayward(threads)).shuffle(threads as u64));
        assert_ne!(log, expected);
        for log in [&mut log, &mut record(Context::new(&mut []).executor(&Wayward(threads)))] {
            log.chunk_by_mut(|a, b| (a.0, a.1) == (b.0, b.1)).for_each(<[_]>::sort);
            assert_eq!(*log, expected);
        }
    }
}

#[test]
fn a_monitor_cancels_and_a_panic_stops_every_thread() {
    let monitor = |progress: Progress| match progress {
        Progress { done: ..7, total: 45 } => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    let tiles = Mutex::new(0);
    let count = |_: &&str, _| *tiles.lock().unwrap() += 1;
    assert_eq!(
        Context::new(&mut []).monitor(&monitor).open(0).unwrap().1.run(&program(), 1, &count),
        Err(Error::Cancelled)
    );
    assert_eq!(*tiles.lock().unwrap(), 7);

    let fail = |step: &&str, _| assert_ne!(*step, "outer");
    assert_eq!(
        Context::new(&mut []).executor(&Wayward(3)).open(0).unwrap().1.run(&program(), 3, &fail),
        Err(Error::Cancelled)
    );
}

#[test]
fn a_profile_adds_steps_into_their_groups() {
    let mut profile = Profile::default();
    Context::new(&mut [])
        .profile(&mut profile)
        .open(0)
        .unwrap()
        .1
        .run(&program(), 1, &|_, _| {})
        .unwrap();
    let depths: Vec<_> = profile.steps.iter().map(|step| step.depth).collect();
    assert_eq!(depths, [0, 0, 1, 1, 2, 0]);
    assert_eq!(profile.steps[1].time, profile.steps[2].time + profile.steps[4].time);
}

#[test]
fn overlapping_loans_are_refused_until_returned() {
    let mut data = [0; 12];
    let shared = Shared::<i32, 2>::new(ViewMut::new(&mut data, [3, 4]).unwrap());
    let refused = |borrow: &dyn Fn()| catch_unwind(AssertUnwindSafe(borrow)).is_err();
    let (mut written, read) = (shared.write([0..2, 0..2]), shared.read_along(1, 2..4));
    assert!(
        refused(&|| drop(shared.read([1..3, 1..2])))
            && refused(&|| drop(shared.write([2..3, 3..4])))
    );
    assert!(
        !refused(&|| drop(shared.read([0..1, 3..4])))
            && !refused(&|| drop(shared.write([2..3, 0..2])))
    );
    written.view()[[1, 1]] = 7;
    drop((written, read));
    assert_eq!(shared.write_along(0, 1..2).slice(), [0, 7, 0, 0]);
}

#[test]
fn a_local_buffer_is_checked_too() {
    let mut data = [0; 6];
    let local = Local::new(&mut data);
    let refused = |borrow: &dyn Fn()| catch_unwind(AssertUnwindSafe(borrow)).is_err();
    let part = |start: usize| [(start..start + 2); 1];
    let (first, mut second) =
        (local.lender().lend::<true>(part(0)), local.lender().lend::<true>(part(2)));
    assert!(refused(&|| drop(local.lender().lend::<false>(part(1)))));
    drop(first);
    assert!(!refused(&|| drop(local.lender().lend::<true>(part(0)))));
    assert!(refused(&|| drop(local.lender().lend::<false>(part(3)))));
    second.slice().fill(1);
    drop(second);
    assert_eq!(data, [0, 0, 1, 1, 0, 0]);
}

#[test]
fn scratch_of_any_alignment_holds_its_buffers() {
    let slot = ScratchSize::default().with::<u16>(3);
    let size = ScratchSize::default().with::<f32>(17).with_slots(2, slot).total();
    let mut bytes = vec![0; size + 64];
    for offset in 0..64 {
        let mut arena = Arena::new(&mut bytes[offset..offset + size]);
        assert_eq!(arena.take::<f32>(17).as_ptr().addr() % 64, 0);
        assert_eq!(arena.slots(2, slot).claim(1).arena().take::<u16>(3).len(), 3);
    }
    assert_eq!(ScratchSize::default().with::<f32>(usize::MAX / 2).total(), usize::MAX);
    assert!(matches!(zeroed::<f32>(usize::MAX / 2), Err(Error::Allocation { .. })));
}
