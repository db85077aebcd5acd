//! Where threads come from.

/// A source of threads.
///
/// The scheduler hands out the tiles itself, so an executor cannot make a run unsound or wrong:
/// it may call the job fewer or more times than asked, at once or one after another. Whatever is
/// left when it returns is done on the calling thread.
///
/// ```
/// struct Spawn;
///
/// impl tilekit::Executor for Spawn {
///     fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
///         std::thread::scope(|scope| {
///             for _ in 1..copies {
///                 scope.spawn(job);
///             }
///             job();
///         });
///     }
/// }
/// ```
pub trait Executor: Sync {
    /// Calls `job` on `copies` threads at once, and returns when the calls that began have returned.
    /// A run lasts as long as this does, so an executor should not wait for a busy thread to begin.
    fn run(&self, copies: usize, job: &(dyn Fn() + Sync));
}

/// The calling thread alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

impl Executor for Serial {
    fn run(&self, _copies: usize, job: &(dyn Fn() + Sync)) {
        job();
    }
}

/// The calling thread and the current rayon pool. A `rayon::ThreadPool` is an executor too.
///
/// A run returns when its tiles are done. It does not wait for threads that are busy with other
/// work: each of those later finds a small task in the pool's queue, which does nothing.
#[cfg(feature = "rayon")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Rayon;

#[cfg(feature = "rayon")]
mod rayon {
    use std::any::Any;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::{Arc, Mutex, PoisonError};

    use super::{Executor, Rayon};
    use crate::schedule::hatch::Hatch;

    impl Executor for Rayon {
        fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
            let copies = copies.min(rayon_core::current_num_threads());
            invite(copies, job, &|hatch| rayon_core::spawn(visit(hatch)));
        }
    }

    impl Executor for rayon_core::ThreadPool {
        fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
            invite(copies.min(self.current_num_threads()), job, &|hatch| self.spawn(visit(hatch)));
        }
    }

    fn visit(hatch: Arc<Hatch>) -> impl FnOnce() + Send + 'static {
        move || _ = hatch.visit(&mut 0, 0, &mut [])
    }

    /// The calling thread takes part, so that work starts before any other thread has woken. A scope
    /// would wait for every task to start; a hatch waits only for those that have.
    fn invite(copies: usize, job: &(dyn Fn() + Sync), spawn: &dyn Fn(Arc<Hatch>)) {
        let (hatch, panic) = (Arc::new(Hatch::default()), Mutex::new(None::<Box<dyn Any + Send>>));
        // A spawned task that panics would abort the process.
        let guarded = |_: usize, _: &mut [u8]| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(job)) {
                *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        };
        hatch.offer(&guarded, &mut || {
            (1..copies).for_each(|_| spawn(hatch.clone()));
            job();
        });
        if let Some(payload) = panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(payload);
        }
    }
}
