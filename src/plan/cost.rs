//! The terms of every planner's model of time. All are in nanoseconds.

use std::ops::{Add, Mul};

/// A barrier between threads that are awake.
pub(crate) const BARRIER_NANOS: f64 = 500.0;

/// What waking sleeping threads adds to a run on `threads` threads.
pub(crate) fn wake_nanos(threads: usize) -> f64 {
    if threads > 1 { 50_000.0 } else { 0.0 }
}

/// The time of some work, in the parts of a [`PhaseCost`](crate::PhaseCost).
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Cost {
    pub compute: f64,
    pub exchange: f64,
    pub sync: f64,
}

impl Cost {
    pub(crate) fn compute(nanos: f64) -> Self {
        Self { compute: nanos, ..Self::default() }
    }

    pub(crate) fn exchange(nanos: f64) -> Self {
        Self { exchange: nanos, ..Self::default() }
    }

    pub(crate) fn sync(nanos: f64) -> Self {
        Self { sync: nanos, ..Self::default() }
    }

    pub(crate) fn named(self, name: &'static str) -> Phase {
        Phase { name, cost: self }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            compute: self.compute + other.compute,
            exchange: self.exchange + other.exchange,
            sync: self.sync + other.sync,
        }
    }
}

impl Mul<f64> for Cost {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            compute: self.compute * factor,
            exchange: self.exchange * factor,
            sync: self.sync * factor,
        }
    }
}

/// The wall time of one phase of a run.
#[derive(Clone, Copy)]
pub(crate) struct Phase {
    pub name: &'static str,
    pub cost: Cost,
}

/// What a planner minimises.
pub(crate) fn total_nanos(phases: &[Phase]) -> f64 {
    phases
        .iter()
        .fold(0.0, |sum, Phase { cost, .. }| sum + cost.compute + cost.exchange + cost.sync)
}
