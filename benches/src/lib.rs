//! What the benchmarks share: inputs, timing, and the machine's measured limits.

mod limits;
mod suite;

use std::time::{Duration, Instant};

pub use limits::peak_flops;
pub use suite::{Suite, Work};
use tilekit::Element;

/// `count` seeded draws from the standard normal distribution.
pub fn normal<T: Element>(seed: u64, count: usize) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut draw =
        || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
    (0..count).map(|_| T::narrow(draw())).collect()
}

/// The seconds that `call` takes at best, over about `budget` and at least three runs.
pub fn fastest(budget: Duration, mut call: impl FnMut()) -> f64 {
    let (start, mut best, mut calls, mut runs) = (Instant::now(), f64::INFINITY, 1u32, 0);
    while runs < 3 || start.elapsed() < budget {
        let lap = Instant::now();
        (0..calls).for_each(|_| call());
        let elapsed = lap.elapsed();
        // Short calls are timed in batches, so that the clock's own cost does not show.
        if elapsed < Duration::from_micros(20) {
            calls *= 2;
        } else {
            (best, runs) = (best.min(elapsed.as_secs_f64() / f64::from(calls)), runs + 1);
        }
    }
    best
}
