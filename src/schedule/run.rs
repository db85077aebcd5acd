//! Hands out each tile of a program exactly once.
//!
//! The executor is entered once per program, so a barrier is a short spin and not a wake-up. Every
//! tile has a ticket, in program order. A thread takes the next ticket once all earlier compute
//! sets are done, so it only ever waits for tiles that are running, however few threads turn up.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::context::Monitor;
use super::program::{Line, Names, count_tiles, outline};
use super::{Executor, MAX_SLOTS, Profile, Program, Progress, StepTime};
use crate::{Error, Result};

/// After this many spins, a waiting thread offers its core to others.
const SPINS_BEFORE_YIELD: u32 = 2000;

/// One tile of one compute set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    pub(crate) tile: usize,
    /// The tiles of its set.
    pub(crate) tiles: usize,
    /// How often its set has run before, over all enclosing repeats.
    pub(crate) iteration: usize,
    /// A number below the run's slots that no other running task has.
    pub(crate) slot: usize,
}

/// The part of a context that runs programs.
pub(crate) struct Runner<'a> {
    pub(super) executor: &'a dyn Executor,
    /// Each run appends its lines. An operation that times parts of a tile may add its own.
    pub(crate) profile: Option<&'a mut Profile>,
    pub(super) monitor: Option<Monitor<'a>>,
    pub(super) shuffle: Option<u64>,
    /// The tiles of the program that ran.
    pub(super) tiles: u64,
}

impl Runner<'_> {
    /// Calls `work` for every tile of `program`, on at most `slots` threads.
    pub(crate) fn run<S: Display + Sync>(
        &mut self,
        program: &Program<S>,
        slots: usize,
        work: &(dyn Fn(&S, Task) + Sync),
    ) -> Result<()> {
        let Program { lines, steps } = program;
        self.run_lines(lines, &|step| &steps[step], slots, &|step, task| work(&steps[step], task))
    }

    /// Something to call now and then, during long work that follows the program.
    pub(crate) fn poll(&self) -> ControlFlow<()> {
        let progress = Progress { done: self.tiles, total: self.tiles };
        self.monitor.map_or(ControlFlow::Continue(()), |monitor| monitor(progress))
    }

    fn run_lines(
        &mut self,
        lines: &[Line],
        names: Names,
        slots: usize,
        work: &(dyn Fn(usize, Task) + Sync),
    ) -> Result<()> {
        let slots = slots.min(MAX_SLOTS);
        self.tiles = count_tiles(lines);
        let run = Run {
            lines,
            slots,
            taken: [const { AtomicU64::new(0) }; _],
            work,
            monitor: self.monitor,
            shuffle: self.shuffle,
            clock: self.profile.is_some().then(|| Clock::new(lines.len())),
            total: self.tiles,
            next: AtomicU64::new(0),
            done: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        };
        if slots > 1 {
            let joined = AtomicUsize::new(0);
            self.executor.run(slots, &|| {
                if let Ok(slot) =
                    joined.fetch_update(Relaxed, Relaxed, |slot| (slot < slots).then_some(slot + 1))
                {
                    run.take_part(slot);
                }
            });
        }
        if run.done.load(Acquire) < run.total {
            run.take_part(0);
        }
        // A panic that the executor swallowed also ends here.
        if run.stopped.load(Acquire) {
            return Err(Error::Cancelled);
        }
        if let (Some(profile), Some(clock)) = (&mut self.profile, &run.clock) {
            for (index, (depth, name)) in outline(lines, names).into_iter().enumerate() {
                profile.steps.push(StepTime { depth, name, time: clock.time(index, lines[index]) });
            }
        }
        Ok(())
    }
}

struct Run<'a> {
    lines: &'a [Line],
    slots: usize,
    /// For each tile of a small compute set, the end ticket of the last set in which it was taken.
    taken: [AtomicU64; MAX_SLOTS],
    work: &'a (dyn Fn(usize, Task) + Sync),
    monitor: Option<Monitor<'a>>,
    shuffle: Option<u64>,
    clock: Option<Clock>,
    total: u64,
    next: AtomicU64,
    done: AtomicU64,
    stopped: AtomicBool,
}

/// Stops the run when dropped, so that nobody waits for a thread that has panicked.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Run<'_> {
    fn take_part(&self, slot: usize) {
        let stop = Stop(&self.stopped);
        if self.walk(0..self.lines.len(), 0, slot, &mut 0).is_some() {
            std::mem::forget(stop);
        }
    }

    /// Gives `None` once the run is stopped. `first` is the first ticket of the next compute set.
    fn walk(
        &self,
        mut lines: std::ops::Range<usize>,
        iteration: usize,
        slot: usize,
        first: &mut u64,
    ) -> Option<()> {
        while let Some(line) = lines.next() {
            match self.lines[line] {
                Line::Set { step, tiles } => {
                    let end = *first + tiles as u64;
                    while let Some(ticket) = self.claim(*first, end)? {
                        let tile = self.tile_of(ticket - *first, tiles, end, slot);
                        (self.work)(step, Task { tile, tiles, iteration, slot });
                        self.finish(line, end)?;
                    }
                    *first = end;
                }
                Line::Repeat { count, body } => {
                    for pass in 0..count {
                        self.walk(
                            line + 1..line + 1 + body,
                            iteration * count + pass,
                            slot,
                            first,
                        )?;
                    }
                    lines.start += body;
                }
            }
        }
        Some(())
    }

    /// Waits for the tickets before `first` to be done, then takes one before `end` if any is left.
    fn claim(&self, first: u64, end: u64) -> Option<Option<u64>> {
        let mut spins = 0;
        while !self.stopped.load(Relaxed) {
            if self.done.load(Acquire) >= first {
                return Some(
                    self.next
                        .fetch_update(Relaxed, Relaxed, |next| (next < end).then_some(next + 1))
                        .ok(),
                );
            }
            if spins < SPINS_BEFORE_YIELD {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
        None
    }

    fn tile_of(&self, position: u64, tiles: usize, end: u64, slot: usize) -> usize {
        let Some(seed) = self.shuffle else {
            // With a thread for each tile, a thread takes the one whose data its cache is likely to
            // hold. There are as many tickets as tiles, so one is always free.
            let mut own_first = (0..tiles).map(|step| (slot + step) % tiles);
            return match tiles {
                2.. if tiles <= self.slots => own_first
                    .find(|&tile| self.taken[tile].swap(end, Relaxed) != end)
                    .expect("a ticket has a tile"),
                _ => position as usize,
            };
        };
        // Multiplying by a prime that is not a factor of the tile count permutes the tiles.
        let offset = (seed ^ end).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20;
        let prime: u128 =
            [(1 << 61) - 1, (1 << 62) - 57, (1 << 63) - 25, (1 << 64) - 59][offset as usize % 4];
        ((u128::from(position) * prime + u128::from(offset / 4)) % tiles as u128) as usize
    }

    fn finish(&self, line: usize, end: u64) -> Option<()> {
        let done = self.done.fetch_add(1, AcqRel) + 1;
        if let Some(clock) = self.clock.as_ref().filter(|_| done == end) {
            clock.lap(line);
        }
        self.monitor.map_or(Some(()), |monitor| {
            monitor(Progress { done, total: self.total }).continue_value()
        })
    }
}

/// Charges the time between the ends of two compute sets to the later one.
struct Clock {
    start: Instant,
    last_lap: AtomicU64,
    nanos: Vec<AtomicU64>,
}

impl Clock {
    fn new(lines: usize) -> Self {
        Self {
            nanos: (0..lines).map(|_| AtomicU64::new(0)).collect(),
            last_lap: AtomicU64::new(0),
            start: Instant::now(),
        }
    }

    fn lap(&self, line: usize) {
        let now = self.start.elapsed().as_nanos() as u64;
        self.nanos[line]
            .fetch_add(now.saturating_sub(self.last_lap.fetch_max(now, Relaxed)), Relaxed);
    }

    /// The time of line `index`, with its body.
    fn time(&self, index: usize, line: Line) -> Duration {
        let body = if let Line::Repeat { body, .. } = line { body } else { 0 };
        Duration::from_nanos(
            self.nanos[index..=index + body].iter().map(|nanos| nanos.load(Relaxed)).sum(),
        )
    }
}
