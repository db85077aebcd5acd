//! Calls a run's monitor: after each tile, and now and then within a long one.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tilekit_codelets::{Split, Worker};

use super::Progress;
use super::context::Monitor;
use crate::{ArgumentError, Error, Level};

/// The estimated work between two calls of a monitor. Estimates may be out by a factor of ten.
const POLL_NANOS: f64 = 4e6;

/// Why a tile did not finish.
#[derive(Debug)]
pub(crate) enum TileError {
    Cancelled,
    /// A vertex refused its arguments. The run has checked the caller's, so the plan is wrong.
    Refused(ArgumentError),
}

pub(crate) type TileResult<T = ()> = Result<T, TileError>;

impl From<ArgumentError> for TileError {
    fn from(error: ArgumentError) -> Self {
        Self::Refused(error)
    }
}

impl From<TileError> for Error {
    fn from(error: TileError) -> Self {
        match error {
            TileError::Cancelled => Self::Cancelled,
            TileError::Refused(error) => error.into(),
        }
    }
}

/// The result of a vertex that [`Pace::flow`] may have stopped.
pub(crate) fn finished<T>(flow: ControlFlow<(), T>) -> TileResult<T> {
    flow.continue_value().ok_or(TileError::Cancelled)
}

/// How far a run has come, and whether it has been stopped.
pub(crate) struct Watch<'a> {
    monitor: Option<Monitor<'a>>,
    pub total: u64,
    /// The finished tiles. They are counted only for a monitor, and once if a program runs twice.
    done: AtomicU64,
    pub stopped: AtomicBool,
}

impl<'a> Watch<'a> {
    #[inline]
    pub(super) fn new(monitor: Option<Monitor<'a>>) -> Self {
        Self { monitor, total: 0, done: AtomicU64::new(0), stopped: AtomicBool::new(false) }
    }

    fn report(&self, done: u64) -> TileResult {
        let progress = Progress { done, total: self.total };
        if self.stopped.load(Relaxed)
            || self.monitor.is_some_and(|monitor| monitor(progress).is_break())
        {
            self.stopped.store(true, Relaxed);
            return Err(TileError::Cancelled);
        }
        Ok(())
    }

    /// Counts a tile of the compute set that ends with tile number `end`.
    pub(super) fn finish_tile(&self, end: u64) -> TileResult {
        if self.monitor.is_none() {
            return self.report(0);
        }
        let counted =
            self.done.fetch_update(Relaxed, Relaxed, |done| (done < end).then_some(done + 1));
        self.report(counted.map_or_else(|done| done, |before| before + 1))
    }

    /// Counts the tiles that a compute set had no work for.
    pub(super) fn finish_set(&self, end: u64) -> TileResult {
        if self.monitor.is_some() && self.done.fetch_max(end, Relaxed) < end {
            self.report(end)
        } else {
            Ok(())
        }
    }
}

/// One thread's way to stay responsive during long work. Without a monitor it does nothing.
pub(crate) struct Pace<'a> {
    pub(super) watch: &'a Watch<'a>,
    /// The estimated time since this thread last called the monitor.
    unreported_nanos: Cell<f64>,
}

impl<'a> Pace<'a> {
    #[inline]
    pub(crate) fn new(watch: &'a Watch<'a>) -> Self {
        Self { watch, unreported_nanos: Cell::new(0.0) }
    }

    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        self.watch.monitor.is_some()
    }

    /// Calls the monitor now.
    fn poll(&self) -> TileResult {
        self.unreported_nanos.set(0.0);
        self.watch.report(self.watch.done.load(Relaxed))
    }

    /// The same, in the form that vertices take.
    pub(crate) fn flow(&self) -> ControlFlow<()> {
        if self.poll().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    /// Notes work that took about `nanos`, and calls the monitor if that is due.
    #[inline]
    pub(crate) fn spend(&self, nanos: f64) -> TileResult {
        if !self.is_watched() {
            return Ok(());
        }
        self.unreported_nanos.set(self.unreported_nanos.get() + nanos);
        if self.unreported_nanos.get() < POLL_NANOS { Ok(()) } else { self.poll() }
    }

    /// Does work of about `nanos` as one worker's share or, if it is long and watched, as several in turn.
    #[inline]
    pub(crate) fn in_shares(
        &self,
        nanos: f64,
        work: &mut dyn FnMut(Worker) -> TileResult,
    ) -> TileResult {
        if self.is_watched() { self.in_watched_shares(nanos, work) } else { work(Worker::WHOLE) }
    }

    fn in_watched_shares(
        &self,
        nanos: f64,
        work: &mut dyn FnMut(Worker) -> TileResult,
    ) -> TileResult {
        let count = (nanos / POLL_NANOS) as usize + 1;
        for worker in Worker::all(count) {
            work(worker)?;
            self.spend(nanos / count as f64)?;
        }
        Ok(())
    }

    /// Does `0..len` at once or, if that is long and watched, in pieces. Each index takes about `nanos`.
    #[inline]
    pub(crate) fn in_pieces(
        &self,
        len: usize,
        nanos: f64,
        work: &mut dyn FnMut(Range<usize>) -> TileResult,
    ) -> TileResult {
        let (mut start, piece) =
            (0, if self.is_watched() { ((POLL_NANOS / nanos) as usize).max(1) } else { len });
        while start < len {
            let count = piece.min(len - start);
            work(start..start + count)?;
            self.spend(count as f64 * nanos)?;
            start += count;
        }
        Ok(())
    }

    /// Runs a vertex that takes about `nanos`, and lends it `scratch` if it has none.
    #[inline]
    pub(crate) fn run<V: Split<Output = ()>>(
        &self,
        mut vertex: V,
        level: Level,
        nanos: f64,
        scratch: &mut [f32],
    ) -> TileResult {
        self.in_shares(nanos, &mut |worker| {
            vertex.run_with(level, worker, scratch);
            Ok(())
        })
    }
}
