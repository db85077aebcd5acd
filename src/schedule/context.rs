//! What a caller lends to a run.

use std::fmt;
use std::ops::ControlFlow;

use super::pace::Watch;
use super::program::{Program, count_tiles};
use super::{Arena, Executor, Pace, Profile, Runner, Serial, Task, TileError, TileResult};
use crate::{ArgumentError, Error, Result};

/// How far a run, or the loading of a model, has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The tiles that have finished, or the n-grams that were read.
    pub done: u64,
    /// How many there are in all.
    pub total: u64,
}

pub(super) type Monitor<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// The scratch and the threads that a plan runs with. It serves any number of runs, of any plans.
pub struct Context<'a> {
    scratch: &'a mut [u8],
    executor: &'a dyn Executor,
    profile: Option<&'a mut Profile>,
    monitor: Option<Monitor<'a>>,
    shuffle: Option<u64>,
}

impl<'a> Context<'a> {
    /// Runs on the calling thread. `scratch` needs at least the plan's `scratch_bytes()`, and may
    /// have any alignment and any contents.
    pub fn new(scratch: &'a mut [u8]) -> Self {
        Self { scratch, executor: &Serial, profile: None, monitor: None, shuffle: None }
    }

    /// Takes threads from `executor`, up to the number that the plan was made for.
    #[must_use]
    pub fn executor(self, executor: &'a dyn Executor) -> Self {
        Self { executor, ..self }
    }

    /// Records the time of each step of the latest run in `profile`. This allocates.
    #[must_use]
    pub fn profile(self, profile: &'a mut Profile) -> Self {
        Self { profile: Some(profile), ..self }
    }

    /// Calls `monitor` after each tile, from the thread that ran it. If it breaks, the run ends
    /// with [`Error::Cancelled`](crate::Error::Cancelled).
    ///
    /// A long tile also calls it now and then with the latest progress, so that not much more than
    /// 100 ms pass between two calls, unless one frame of a beam search or one pinned block of a CTC
    /// lattice takes longer. The monitor changes no bit of the results.
    #[must_use]
    pub fn monitor(self, monitor: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// Hands out each compute set's tiles in an order drawn from `seed`. Results do not depend on
    /// the order; this lets a test or a fuzzer check that. This allocates.
    #[must_use]
    pub fn shuffle(self, seed: u64) -> Self {
        Self { shuffle: Some(seed), ..self }
    }

    /// For the long checks of a run's arguments.
    #[inline]
    pub(crate) fn watch_before<S>(&self, program: &Program<S>) -> Watch<'a> {
        let mut watch = Watch::new(self.monitor);
        if self.monitor.is_some() {
            watch.total = count_tiles(&program.lines);
        }
        watch
    }

    /// Whether a run of one tile may skip the scheduler, since nothing observes it and nothing fails.
    #[inline(always)]
    pub(crate) fn allows_shortcut(&self, scratch_bytes: usize) -> bool {
        self.monitor.is_none() && self.profile.is_none() && self.scratch.len() >= scratch_bytes
    }

    /// Runs the one tile of such a run.
    #[inline(always)]
    pub(crate) fn shortcut(&mut self, work: impl FnOnce(Task) -> TileResult) -> Result<()> {
        let watch = Watch::new(None);
        Ok(work(Task { tile: 0, memory: Arena::new(self.scratch), pace: &Pace::new(&watch) })?)
    }

    /// Starts a run that needs `scratch_bytes`.
    pub(crate) fn open(&mut self, scratch_bytes: usize) -> Result<(Arena<'_>, Runner<'_>)> {
        ArgumentError::check_length("scratch", self.scratch.len(), scratch_bytes)?;
        let mut profile = self.profile.as_deref_mut();
        if let Some(profile) = &mut profile {
            profile.steps.clear();
        }
        let runner = Runner {
            executor: self.executor,
            profile,
            watch: Watch::new(self.monitor),
            shuffle: self.shuffle,
        };
        Ok((Arena::new(&mut self.scratch[..scratch_bytes]), runner))
    }
}

/// The threads of a run whose leader runs other plans, with none of the threads entered yet.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "f64"), allow(dead_code, reason = "only mixed precision nests runs"))]
pub(crate) struct Nest<'a> {
    executor: &'a dyn Executor,
    shuffle: Option<u64>,
}

#[cfg_attr(not(feature = "f64"), allow(dead_code, reason = "only mixed precision nests runs"))]
impl<'a> Nest<'a> {
    pub(crate) fn of(runner: &Runner<'a>) -> Self {
        Self { executor: runner.executor, shuffle: runner.shuffle }
    }

    /// Runs a plan that can fail only by being cancelled. The monitor sees the outer run's progress.
    pub(crate) fn run(
        self,
        pace: &Pace,
        scratch: &mut [u8],
        work: &mut dyn FnMut(&mut Context) -> Result<()>,
    ) -> TileResult {
        let (Self { executor, shuffle }, watch) = (self, pace.watch);
        let monitor = |_| Pace::new(watch).flow();
        let monitor = pace.is_watched().then_some(&monitor as Monitor);
        work(&mut Context { scratch, executor, profile: None, monitor, shuffle }).map_err(|error| {
            match error {
                Error::Argument(error) => TileError::Refused(error),
                _ => TileError::Cancelled,
            }
        })
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("scratch_bytes", &self.scratch.len())
            .finish_non_exhaustive()
    }
}
