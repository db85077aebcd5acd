//! Ways to run a plan that must all give the same bits.

use tilekit::{Context, Executor};

/// Starts this many threads, whatever the plan asks for.
pub struct Threads(pub usize);

impl Executor for Threads {
    fn run(&self, _: usize, job: &(dyn Fn() + Sync)) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (1..self.0).map(|_| scope.spawn(job)).collect();
            job();
            // A scope does not wait for its threads to exit, and LeakSanitizer takes what a thread
            // holds while it exits for a leak.
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        });
    }
}

/// Calls `run` on one thread, with scratch of exactly `bytes` that is misaligned and full of NaN.
pub fn serially<R>(bytes: usize, run: impl FnOnce(&mut Context) -> R) -> R {
    run(&mut Context::new(&mut vec![0xFF; bytes + 1][1..]))
}

/// Calls `run` on `threads` threads with the tiles shuffled, and scratch of exactly `bytes` that is full of noise.
pub fn shuffled<R>(
    bytes: usize,
    threads: usize,
    seed: u64,
    run: impl FnOnce(&mut Context) -> R,
) -> R {
    let mut noise = [0; 1021];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    let mut scratch = noise.repeat(bytes.div_ceil(noise.len()));
    run(&mut Context::new(&mut scratch[..bytes]).executor(&Threads(threads)).shuffle(seed))
}
