use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Barrier, Mutex};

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
        let mut lead = |step: &&'static str, set: &mut Set| {
            let iteration = set.iteration;
            let note = |tile| {
                log.lock().unwrap().push((*step, iteration, tile));
                Ok(())
            };
            match *step {
                "inner" => set.deal(&mut (0..6), &|job, _| note(job)),
                _ => set.each(&|task| note(task.tile)),
            }
        };
        runner.run(&program(), Slots::empty(3), &mut lead).unwrap();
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
    let mut count = |_: &&str, set: &mut Set| {
        set.each(&|_| {
            *tiles.lock().unwrap() += 1;
            Ok(())
        })
    };
    assert_eq!(
        Context::new(&mut []).monitor(&monitor).open(0).unwrap().1.run(
            &program(),
            Slots::empty(1),
            &mut count
        ),
        Err(Error::Cancelled)
    );
    assert_eq!(*tiles.lock().unwrap(), 7);

    for (failing, in_tile) in [("first", true), ("outer", true), ("inner", true), ("inner", false)]
    {
        let mut fail = |step: &&str, set: &mut Set| {
            assert!(in_tile || *step != failing);
            set.each(&|task| {
                assert!(*step != failing || task.tile > 0);
                Ok(())
            })
        };
        let mut context = Context::new(&mut []).executor(&Wayward(3));
        let result = context.open(0).unwrap().1.run(&program(), Slots::empty(3), &mut fail);
        assert_eq!(result, Err(Error::Cancelled));
    }
}

#[test]
fn the_tiles_of_a_set_run_at_the_same_time_in_slots_of_their_own() {
    let (mut program, barrier) = (Program::new(), Barrier::new(3));
    program.repeat(20, &|body| _ = body.set("meet", 3));
    let slot = ScratchSize::default().with::<usize>(1);
    let mut scratch = vec![0; ScratchSize::default().with_slots(3, slot).total()];
    let (bytes, mut context) = (scratch.len(), Context::new(&mut scratch).executor(&Wayward(5)));
    let (mut arena, mut runner) = context.open(bytes).unwrap();
    let meet = |mut task: Task| {
        let own = &mut task.memory.take::<usize>(1)[0];
        *own = task.tile;
        barrier.wait();
        assert_eq!(*own, task.tile);
        Ok(())
    };
    runner.run(&program, arena.slots(3, slot), &mut |_, set| set.each(&meet)).unwrap();
}

#[cfg(feature = "rayon")]
#[test]
fn a_panic_on_a_thread_of_the_pool_reaches_the_caller() {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let barrier = Barrier::new(2);
    let job = || {
        barrier.wait();
        assert!(pool.current_thread_index().is_none());
    };
    assert!(catch_unwind(AssertUnwindSafe(|| pool.run(2, &job))).is_err());
}

#[test]
fn a_profile_adds_steps_into_their_groups() {
    let mut profile = Profile::default();
    Context::new(&mut [])
        .profile(&mut profile)
        .open(0)
        .unwrap()
        .1
        .run(&program(), Slots::empty(1), &mut |_, _| Ok(()))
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
        refused(&|| drop(shared.read_along(0, 1..3)))
            && refused(&|| drop(shared.write([2..3, 3..4])))
    );
    assert!(
        !refused(&|| drop(shared.read_along(1, 3..4)))
            && !refused(&|| drop(shared.write([2..3, 0..2])))
    );
    written.view()[[1, 1]] = 7;
    drop((written, read));
    assert_eq!(shared.write_along(0, 1..2).slice(), [0, 7, 0, 0]);
}

#[test]
fn a_local_buffer_is_checked_too() {
    let mut data = [0; 6];
    let local = Local::<_, 3>::new(&mut data);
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
        let mut slots = arena.slots(2, slot);
        assert_eq!(
            [(); 3].map(|()| slots.next().map(|(_, memory)| memory.len())),
            [Some(64), Some(64), None]
        );
    }
    assert_eq!(ScratchSize::default().with::<f32>(usize::MAX / 2).total(), usize::MAX);
    assert!(matches!(zeroed::<f32>(usize::MAX / 2), Err(Error::Allocation { .. })));
}
