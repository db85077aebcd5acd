//! One compute set, as the leader hands it out.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use tilekit_codelets::{Part, Split};

use super::hatch::{Finally, Hatch};
use super::pace::Watch;
use super::{Arena, MAX_SLOTS, Pace, TileError, TileResult};
use crate::Level;
use crate::error::CHECKED;

/// The threads of a run.
pub(super) struct Team<'a> {
    pub hatch: Hatch,
    pub watch: &'a Watch<'a>,
    pub slots: usize,
    pub shuffle: Option<u64>,
    /// Whether no tile is left for a thread that is idle.
    pub is_over: AtomicBool,
}

/// One tile, and what its thread has to work with.
pub(crate) struct Task<'a> {
    pub tile: usize,
    /// The thread's slot, with whatever an earlier tile left in it.
    pub memory: Arena<'a>,
    pub pace: &'a Pace<'a>,
}

type Work<'a> = dyn Fn(Task) -> TileResult + Sync + 'a;

/// Independent tiles. Each way to run them returns when all are done, and may be used more than once.
pub(crate) struct Set<'a> {
    pub tiles: usize,
    /// How often the set has run before, over all enclosing repeats.
    pub iteration: usize,
    /// The leader's.
    pub pace: &'a Pace<'a>,
    pub(super) memory: &'a mut [u8],
    /// None for a set that one tile runs by itself.
    pub(super) team: Option<&'a Team<'a>>,
    /// The tiles of the run up to this set's last.
    pub(super) end: u64,
}

impl<'a> Set<'a> {
    /// A set within a tile, whose thread runs all of it in `memory`.
    pub(crate) fn alone(tiles: usize, pace: &'a Pace<'a>, memory: &'a mut [u8]) -> Self {
        Self { tiles, iteration: 0, pace, memory, team: None, end: 0 }
    }

    /// Runs `work` on a set of one tile that belongs to no run, and has no memory.
    pub(crate) fn unwatched(work: &mut dyn FnMut(&mut Set) -> TileResult) -> TileResult {
        work(&mut Set::alone(1, &Pace::new(&Watch::new(None)), &mut []))
    }

    /// The most threads that run its tiles.
    pub(crate) fn threads(&self) -> usize {
        self.team.map_or(1, |team| team.slots)
    }

    fn shuffle(&self) -> Option<u64> {
        self.team.and_then(|team| team.shuffle).map(|seed| seed ^ self.end)
    }

    /// The one tile of a set, for the leader to run itself.
    #[inline]
    pub(crate) fn task(&mut self) -> Task<'_> {
        debug_assert_eq!(self.tiles, 1);
        Task { tile: 0, memory: Arena::new(self.memory), pace: self.pace }
    }

    /// Calls `work` for each tile.
    pub(crate) fn each(&mut self, work: &Work) -> TileResult {
        let (tiles, end, shuffle) = (self.tiles, self.end, self.shuffle());
        let Some(team) = self.team.filter(|team| team.slots > 1 && tiles > 1) else {
            for ticket in 0..tiles {
                let tile = shuffle.map_or(ticket, |seed| shuffled(ticket, tiles, seed));
                work(Task { tile, memory: Arena::new(self.memory), pace: self.pace })?;
                self.team.map_or(Ok(()), |team| team.watch.finish_tile(end))?;
            }
            return Ok(());
        };
        let (tickets, taken, watch) = (AtomicUsize::new(0), AtomicU64::new(0), team.watch);
        let next = |slot: usize| match shuffle {
            // With a thread for each tile, a thread takes the one whose data its cache is likely to hold.
            None if tiles <= team.slots => (0..tiles)
                .map(|step| (slot + step) % tiles)
                .find(|tile| taken.fetch_or(1 << tile, Relaxed) & 1 << tile == 0),
            _ => Some(tickets.fetch_add(1, Relaxed))
                .filter(|&ticket| ticket < tiles)
                .map(|ticket| shuffle.map_or(ticket, |seed| shuffled(ticket, tiles, seed))),
        };
        let take_part = |slot: usize, memory: &mut [u8]| {
            // A thread that panics stops the others.
            let (stop, pace) = (Finally(|| watch.stopped.store(true, Relaxed)), &Pace::new(watch));
            while !watch.stopped.load(Relaxed) {
                let Some(tile) = next(slot) else {
                    if end == watch.total {
                        team.is_over.store(true, Relaxed);
                    }
                    return std::mem::forget(stop);
                };
                let result = work(Task { tile, memory: Arena::new(memory), pace });
                expect_checked(result.and_then(|()| watch.finish_tile(end)));
            }
        };
        team.hatch.offer(&take_part, &mut || take_part(0, self.memory));
        if watch.stopped.load(Relaxed) { Err(TileError::Cancelled) } else { Ok(()) }
    }

    /// Gives each tile the next of `jobs`, while they last. There are no more jobs than tiles.
    pub(crate) fn deal<T: Send>(
        &mut self,
        jobs: &mut (dyn Iterator<Item = T> + Send),
        work: &(dyn Fn(T, Task) -> TileResult + Sync),
    ) -> TileResult {
        // A shuffled tile must get the job of its number, whenever it runs.
        let mut listed = Vec::new();
        while self.shuffle().is_some()
            && let Some(job) = jobs.next()
        {
            listed.push(Some(job));
        }
        let deck = Mutex::new((listed, jobs));
        let draw = |tile: usize| {
            let (listed, jobs) = &mut *deck.lock().ok()?;
            listed.get_mut(tile).map_or_else(|| jobs.next(), Option::take)
        };
        self.each(&|task| draw(task.tile).map_or(Ok(()), |job| work(job, task)))?;
        assert!(draw(self.tiles).is_none(), "the set has a tile for each job");
        Ok(())
    }

    /// Gives each tile the job of its own number. With a tile for each thread, a thread then meets
    /// the same data in one set after another. There are at most [`MAX_SLOTS`] jobs.
    pub(crate) fn deal_by_number<T: Send>(
        &mut self,
        jobs: &mut dyn Iterator<Item = T>,
        work: &(dyn Fn(T, Task) -> TileResult + Sync),
    ) -> TileResult {
        let mut hand = [const { None }; MAX_SLOTS];
        for (tile, job) in jobs.enumerate() {
            hand[..self.tiles][tile] = Some(job);
        }
        let hand = Mutex::new(&mut hand);
        let draw = |tile: usize| hand.lock().ok()?[tile].take();
        self.each(&|task| draw(task.tile).map_or(Ok(()), |job| work(job, task)))
    }

    /// Runs one of `parts` in each tile, with the tile's slot as its scratch. Together they take about `nanos`.
    pub(crate) fn run_parts<V: Split<Output = ()>>(
        &mut self,
        parts: &mut (dyn Iterator<Item = Part<V>> + Send),
        level: Level,
        nanos: f64,
    ) -> TileResult {
        let nanos = nanos / self.tiles as f64;
        self.deal(parts, &|part, mut task| {
            let scratch = task.memory.take(part.scratch_len());
            task.pace.run(part.into_vertex(), level, nanos, scratch)
        })
    }

    /// Splits a vertex that takes about `nanos` among the tiles.
    pub(crate) fn split<V: Split<Output = ()>>(
        &mut self,
        vertex: V,
        level: Level,
        nanos: f64,
    ) -> TileResult {
        if self.tiles > 1 {
            return self.run_parts(&mut vertex.split(level, self.tiles)?, level, nanos);
        }
        let Task { mut memory, pace, .. } = self.task();
        let scratch = memory.take(vertex.missing_scratch());
        pace.run(vertex, level, nanos, scratch)
    }
}

/// Panics if a vertex refused its arguments.
pub(super) fn expect_checked(result: TileResult) {
    if let Err(TileError::Refused(error)) = result {
        panic!("{CHECKED}: {error}");
    }
}

/// Multiplying by a prime that is not a factor of the tile count permutes the tiles.
fn shuffled(ticket: usize, tiles: usize, seed: u64) -> usize {
    let offset = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20;
    let prime: u128 =
        [(1 << 61) - 1, (1 << 62) - 57, (1 << 63) - 25, (1 << 64) - 59][offset as usize % 4];
    ((ticket as u128 * prime + u128::from(offset / 4)) % tiles as u128) as usize
}
