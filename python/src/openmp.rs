//! Runs tiles on PyTorch's OpenMP threads.
//!
//! Those spin for milliseconds after each of its operators, so a second pool would find the cores busy.

use std::any::Any;
use std::ffi::{c_uint, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread;

use pyo3::prelude::*;
use tilekit::Executor;

use crate::runtime::lock;

/// `GOMP_parallel`: a function, its argument, the number of threads and flags.
type Parallel =
    unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);

static TEAM: OnceLock<Team> = OnceLock::new();

pub struct Team {
    process: u32,
    parallel: Parallel,
}

/// Looks for the OpenMP runtime that PyTorch has loaded. A forked child must not call this.
#[pyfunction]
pub fn find_openmp() {
    if let Some(parallel) = parallel() {
        TEAM.get_or_init(|| Team { process: std::process::id(), parallel });
    }
}

/// There is none after a `fork`, where OpenMP would wait for its parent's threads forever.
pub fn team() -> Option<&'static Team> {
    TEAM.get().filter(|team| team.process == std::process::id())
}

#[cfg(target_os = "linux")]
fn parallel() -> Option<Parallel> {
    // SAFETY: the name ends in a zero. Every OpenMP runtime gives this symbol that signature, and
    // Python never unloads PyTorch's. A null pointer becomes `None`.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"GOMP_parallel".as_ptr());
        std::mem::transmute::<*mut c_void, Option<Parallel>>(symbol)
    }
}

#[cfg(not(target_os = "linux"))]
fn parallel() -> Option<Parallel> {
    None
}

impl Executor for Team {
    fn run(&self, copies: usize, job: &(dyn Fn() + Sync)) {
        unsafe extern "C" fn enter(member: *mut c_void) {
            // SAFETY: `run` passes a pointer to such a reference, which outlives the team's work.
            unsafe { (*member.cast::<&(dyn Fn() + Sync)>())() }
        }

        let (caller, begun) = (thread::current().id(), AtomicUsize::new(1));
        let panic = Mutex::new(None::<Box<dyn Any + Send>>);
        let mut member: &(dyn Fn() + Sync) = &|| {
            // The caller always takes part, since only it can listen for signals.
            if (thread::current().id() == caller || begun.fetch_add(1, Relaxed) < copies)
                && let Err(payload) = catch_unwind(AssertUnwindSafe(job))
            {
                *lock(&panic) = Some(payload);
            }
        };
        // Zero asks for PyTorch's whole team. A smaller one would make OpenMP end the other threads.
        // SAFETY: `member` may be shared and does not unwind, and the call returns after all threads have.
        unsafe { (self.parallel)(enter, (&raw mut member).cast(), 0, 0) };
        if let Some(payload) = lock(&panic).take() {
            resume_unwind(payload);
        }
    }
}
