//! Lends a call its scratch and threads, lets other Python threads run, and listens for Ctrl-C.
//!
//! The statics here are locked only under the GIL, so `fork` never finds one locked.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use tilekit::{Context, Executor, Planned, Scratch};

use crate::errors::Result;
use crate::openmp;

/// The most scratch that is kept between calls, by all threads together.
const KEPT_BYTES: usize = 320 << 20;
/// A shorter call keeps the GIL, since getting it back may take 5 ms.
const BRIEF: Duration = Duration::from_micros(10);
/// A shorter call does not listen for signals.
const UNINTERRUPTED: Duration = Duration::from_millis(1);
const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);

static SPARE: Mutex<Vec<Spare>> = Mutex::new(Vec::new());
static POOL: Mutex<Option<Pool>> = Mutex::new(None);

struct Spare {
    bytes: usize,
    scratch: Scratch,
}

struct Pool {
    process: u32,
    threads: Arc<ThreadPool>,
}

/// What a call needs. The time need only be of the right order.
#[derive(Clone, Copy)]
pub struct Needs {
    pub scratch_bytes: usize,
    pub threads: usize,
    pub time: Duration,
}

impl Needs {
    pub fn of(plan: &dyn Planned) -> Self {
        Self {
            scratch_bytes: plan.scratch_bytes(),
            threads: plan.threads(),
            time: plan.estimate().time(),
        }
    }

    /// For one call that runs both in turn.
    pub fn and(self, other: Self) -> Self {
        Self {
            scratch_bytes: self.scratch_bytes.max(other.scratch_bytes),
            threads: self.threads.max(other.threads),
            time: self.time.saturating_add(other.time),
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_scratch(_under_gil: Python, bytes: usize) -> Result<Spare> {
    let mut spare = lock(&SPARE);
    match spare.iter().rposition(|spare| spare.bytes >= bytes) {
        Some(place) => Ok(spare.remove(place)),
        None => {
            // The new one replaces one that was too small.
            spare.pop();
            Ok(Spare { bytes, scratch: Scratch::new(bytes)? })
        }
    }
}

fn keep_scratch(_under_gil: Python, used: Spare) {
    let mut spare = lock(&SPARE);
    if used.bytes + spare.iter().map(|spare| spare.bytes).sum::<usize>() <= KEPT_BYTES {
        spare.push(used);
    }
}

fn pool(_under_gil: Python, threads: usize) -> PyResult<Arc<ThreadPool>> {
    let (mut pool, process) = (lock(&POOL), std::process::id());
    // A forked child has none of the threads, and would wait for their locks if it dropped them.
    std::mem::forget(pool.take_if(|pool| pool.process != process));
    if let Some(pool) = pool.as_ref().filter(|pool| pool.threads.current_num_threads() >= threads) {
        return Ok(pool.threads.clone());
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "tilekit".into());
    let threads =
        Arc::new(builder.build().map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    Ok(pool.insert(Pool { process, threads }).threads.clone())
}

/// Runs Python's signal handlers now and then, and keeps what they raise.
pub struct Listener {
    caller: ThreadId,
    latest: Mutex<Instant>,
    raised: Mutex<Option<PyErr>>,
}

impl Listener {
    pub fn flow(&self) -> ControlFlow<()> {
        if thread::current().id() == self.caller
            && lock(&self.latest).elapsed() >= BETWEEN_SIGNAL_CHECKS
        {
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                *lock(&self.raised) = Some(error);
                return ControlFlow::Break(());
            }
            *lock(&self.latest) = Instant::now();
        }
        ControlFlow::Continue(())
    }
}

/// Runs `work` without the GIL. If it is long, it gets a listener, and should stop when that breaks.
pub fn detached<T: Send>(
    py: Python,
    time: Duration,
    work: impl FnOnce(Option<&Listener>) -> T + Send,
) -> Result<T> {
    let listener = (time >= UNINTERRUPTED).then(|| Listener {
        caller: thread::current().id(),
        latest: Mutex::new(Instant::now()),
        raised: Mutex::new(None),
    });
    let guarded = || catch_unwind(AssertUnwindSafe(|| work(listener.as_ref())));
    let outcome = if time < BRIEF { guarded() } else { py.detach(guarded) };
    if let Some(error) = listener.and_then(|listener| lock(&listener.raised).take()) {
        return Err(error.into());
    }
    outcome.map_err(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        PyRuntimeError::new_err(format!("a bug in tilekit: {}", message.unwrap_or_default())).into()
    })
}

/// Runs `work` in a context that has what it needs.
pub fn run<T: Send>(
    py: Python,
    needs: Needs,
    work: impl FnOnce(&mut Context) -> tilekit::Result<T> + Send,
) -> Result<T> {
    let pool = (needs.threads > 1).then(|| pool(py, needs.threads)).transpose()?;
    run_on(py, pool.as_deref().map(|pool| pool as _), needs, work)
}

/// Like [`run`], but on PyTorch's own threads if they can be had.
pub fn run_for_torch<T: Send>(
    py: Python,
    needs: Needs,
    work: impl FnOnce(&mut Context) -> tilekit::Result<T> + Send,
) -> Result<T> {
    match (needs.threads > 1).then(openmp::team).flatten() {
        Some(team) => run_on(py, Some(team), needs, work),
        None => run(py, needs, work),
    }
}

fn run_on<T: Send>(
    py: Python,
    executor: Option<&dyn Executor>,
    needs: Needs,
    work: impl FnOnce(&mut Context) -> tilekit::Result<T> + Send,
) -> Result<T> {
    let mut spare = take_scratch(py, needs.scratch_bytes)?;
    let outcome = detached(py, needs.time, |listener| {
        let monitor = listener.map(|listener| move |_| listener.flow());
        let mut context = spare.scratch.context();
        if let Some(executor) = executor {
            context = context.executor(executor);
        }
        if let Some(monitor) = &monitor {
            context = context.monitor(monitor);
        }
        work(&mut context)
    });
    keep_scratch(py, spare);
    Ok(outcome??)
}
