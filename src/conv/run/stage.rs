//! The stages that a tile fuses, and the time that each takes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::arrays::array_of;
use crate::conv::plan::program::{STAGE_NAMES, TILE_LEVEL};
use crate::{Profile, StepTime};

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    TransformPre,
    Convolve,
    TransformPost,
}

/// The nanoseconds of each stage, over all threads.
#[derive(Default)]
pub(crate) struct StageTimes([AtomicU64; 3]);

impl StageTimes {
    /// Divides the wall time of a compute set among the stages.
    pub fn shares(&self, wall: Duration) -> [Duration; 3] {
        let nanos: [f64; 3] = array_of(|stage| self.0[stage].load(Relaxed) as f64);
        let total = nanos.iter().sum::<f64>().max(1.0);
        array_of(|stage| wall.mul_f64(nanos[stage] / total))
    }
}

/// One tile's stopwatch. It reads no clock unless the run is profiled.
pub(crate) struct Laps<'a>(Option<(&'a StageTimes, Instant)>);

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

/// Spells out the stages of each tile in a profile. `times` belongs to the repeated tiles, then to the last ones.
pub(crate) fn add_stage_times(profile: &mut Profile, times: &[StageTimes; 2]) {
    let mut times = times.iter();
    for step in std::mem::take(&mut profile.steps) {
        let (depth, wall) = (step.depth + 1, step.time);
        let stages = if step.name.starts_with(TILE_LEVEL) { times.next() } else { None };
        profile.steps.push(step);
        let Some(stages) = stages else { continue };
        for (stage, &time) in stages.shares(wall).iter().enumerate() {
            profile.steps.push(StepTime { depth, name: STAGE_NAMES[stage].into(), time });
        }
    }
}
