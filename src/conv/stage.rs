//! The stages that a tile fuses, and the time that each takes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::arrays::array_of;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    TransformPre,
    Convolve,
    TransformPost,
}

pub(super) const STAGE_NAMES: [&str; 3] = ["transform-pre", "convolve", "transform-post"];

/// The nanoseconds of each stage, over all threads.
#[derive(Default)]
pub(super) struct StageTimes([AtomicU64; 3]);

impl StageTimes {
    /// Divides the wall time of a compute set among the stages.
    pub fn shares(&self, wall: Duration) -> [Duration; 3] {
        let nanos: [f64; 3] = array_of(|stage| self.0[stage].load(Relaxed) as f64);
        let total = nanos.iter().sum::<f64>().max(1.0);
        array_of(|stage| wall.mul_f64(nanos[stage] / total))
    }
}

/// One tile's stopwatch. It reads no clock unless the run is profiled.
pub(super) struct Laps<'a>(Option<(&'a StageTimes, Instant)>);

impl<'a> Laps<'a> {
    pub fn start(times: Option<&'a StageTimes>) -> Self {
        Self(times.map(|times| (times, Instant::now())))
    }

    /// Charges `stage` with the time since the last lap.
    pub fn end(&mut self, stage: Stage) {
        if let Some((times, last)) = &mut self.0 {
            let now = Instant::now();
            times.0[stage as usize].fetch_add((now - *last).as_nanos() as u64, Relaxed);
            *last = now;
        }
    }
}
