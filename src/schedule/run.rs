//! Gathers a run's threads, and has the first of them walk the program.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::hatch::{Finally, Hatch, Wait};
use super::pace::Watch;
use super::profile::Clock;
use super::program::{Line, Names, count_tiles, outline};
use super::set::{Team, expect_checked};
use super::{Executor, Pace, Profile, Program, Set, Slots, TileResult};
use crate::{Error, Result};

/// The part of a context that runs a program.
pub(crate) struct Runner<'a> {
    pub(super) executor: &'a dyn Executor,
    /// The run appends its lines. An operation that times parts of a tile may add its own.
    pub(crate) profile: Option<&'a mut Profile>,
    pub(super) watch: Watch<'a>,
    pub(super) shuffle: Option<u64>,
}

/// Sets up and runs the compute set of the step with this number.
type Lead<'a> = dyn FnMut(usize, &mut Set) -> TileResult + Send + 'a;

impl Runner<'_> {
    /// Calls `lead` for each compute set of `program` in turn, with up to a thread for each slot to
    /// run its tiles. Tiles that it does not run count as done.
    pub(crate) fn run<S: Display + Sync>(
        &mut self,
        program: &Program<S>,
        slots: Slots,
        lead: &mut (dyn FnMut(&S, &mut Set) -> TileResult + Send),
    ) -> Result<()> {
        let Program { lines, steps } = program;
        self.run_lines(lines, &|step| &steps[step], slots, &mut |step, set| lead(&steps[step], set))
    }

    /// For long work that comes before or after `program`.
    pub(crate) fn pace<S>(&mut self, program: &Program<S>) -> Pace<'_> {
        self.watch.total = count_tiles(&program.lines);
        Pace::new(&self.watch)
    }

    fn run_lines(
        &mut self,
        lines: &[Line],
        names: Names,
        mut slots: Slots,
        lead: &mut Lead,
    ) -> Result<()> {
        self.watch.total = count_tiles(lines);
        let (watch, shuffle, is_over) = (&self.watch, self.shuffle, AtomicBool::new(false));
        let team = Team { hatch: Hatch::default(), watch, slots: slots.count(), shuffle, is_over };
        let mut clock = self.profile.is_some().then(|| Clock::new(lines.len()));
        let memory = slots.next().map_or(&mut [][..], |(_, memory)| memory);
        let mut leader =
            Leader { lines, team: &team, memory, lead, clock: clock.as_mut(), tiles: 0 };
        if team.slots > 1 {
            let places = Mutex::new(Places { leader: Some(&mut leader), slots });
            self.executor.run(team.slots, &|| join(&team, &places));
        }
        if !team.is_over.load(Relaxed) {
            leader.lead();
        }
        // A panic that the executor swallowed also ends here.
        if watch.stopped.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        if let (Some(profile), Some(clock)) = (&mut self.profile, clock) {
            clock.record(lines, outline(lines, names), profile);
        }
        Ok(())
    }
}

/// What the threads that arrive take in turn.
struct Places<'p, 'a, 'l, 's> {
    leader: Option<&'p mut Leader<'a, 'l>>,
    slots: Slots<'s>,
}

thread_local! {
    /// Whether this thread has a place in some run.
    static HAS_PLACE: Cell<bool> = const { Cell::new(false) };
}

/// Leads the run, or else helps with each compute set if a slot is left.
fn join(team: &Team, places: &Mutex<Places>) {
    let had_place = HAS_PLACE.replace(true);
    let _leave = Finally(|| HAS_PLACE.set(had_place));
    let mut places = places.lock().expect("nothing panics while it holds the places");
    if let Some(leader) = places.leader.take() {
        drop(places);
        return leader.lead();
    }
    // A pool may start this call on top of a monitor or a scorer that waits. A helper there would
    // wait for ever for the work beneath it.
    if had_place {
        return;
    }
    let Some((slot, memory)) = places.slots.next() else { return };
    drop(places);
    let (mut last_offer, mut wait) = (0, Wait::default());
    while !team.is_over.load(Relaxed) {
        if team.hatch.visit(&mut last_offer, slot, memory) {
            wait = Wait::default();
        } else {
            wait.pause();
        }
    }
}

struct Leader<'a, 'l> {
    lines: &'a [Line],
    team: &'a Team<'a>,
    memory: &'a mut [u8],
    lead: &'a mut Lead<'l>,
    clock: Option<&'a mut Clock>,
    /// The tiles of the compute sets so far.
    tiles: u64,
}

impl Leader<'_, '_> {
    fn lead(&mut self) {
        let team = self.team;
        let _dismiss = Finally(|| team.is_over.store(true, Relaxed));
        let stop = Finally(|| team.watch.stopped.store(true, Relaxed));
        expect_checked(self.walk(0..self.lines.len(), 0, &Pace::new(team.watch)));
        std::mem::forget(stop);
    }

    fn walk(&mut self, mut lines: Range<usize>, iteration: usize, pace: &Pace) -> TileResult {
        while let Some(line) = lines.next() {
            match self.lines[line] {
                Line::Set { step, tiles } => {
                    self.tiles = self.tiles.saturating_add(tiles as u64);
                    let (memory, team, end) = (&mut *self.memory, Some(self.team), self.tiles);
                    (self.lead)(step, &mut Set { tiles, iteration, pace, memory, team, end })?;
                    if let Some(clock) = &mut self.clock {
                        clock.lap(line);
                    }
                    self.team.watch.finish_set(end)?;
                }
                Line::Repeat { count, body } => {
                    for pass in 0..count {
                        self.walk(line + 1..line + 1 + body, iteration * count + pass, pace)?;
                    }
                    lines.start += body;
                }
            }
        }
        Ok(())
    }
}
