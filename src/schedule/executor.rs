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
    /// Calls `job` on `copies` threads at once, and returns when those calls have.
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
#[cfg(feature = "rayon")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Rayon;

#[cfg(feature = "rayon")]
impl Executor for Rayon {
    fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
        rayon_core::in_place_scope(|scope| {
            run_in_scope(scope, copies.min(rayon_core::current_num_threads()), job)
        });
    }
}

#[cfg(feature = "rayon")]
impl Executor for rayon_core::ThreadPool {
    fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
        self.in_place_scope(|scope| {
            run_in_scope(scope, copies.min(self.current_num_threads()), job)
        });
    }
}

/// The calling thread takes part, so that work starts before any other thread has woken.
#[cfg(feature = "rayon")]
fn run_in_scope<'a>(scope: &rayon_core::Scope<'a>, copies: usize, job: &'a (dyn Fn() + Sync)) {
    for _ in 1..copies {
        scope.spawn(move |_| job());
    }
    job();
}
