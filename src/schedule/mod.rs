//! Runs programs of compute sets on an executor. It knows no operation.
//!
//! The executor is entered once for each program, so a barrier is a short spin and not a wake-up.
//! The first thread to arrive is the *leader*. It walks the program, and the operation sets each
//! compute set up on it, with exclusive access to all its buffers. Every thread then claims tiles.
//! The leader waits only for tiles that are running, however few threads turn up.

mod batch;
mod context;
mod executor;
#[allow(unsafe_code)]
mod hatch;
mod pace;
mod profile;
mod program;
mod run;
mod scratch;
mod set;
#[allow(unsafe_code)]
mod shared;
#[cfg(test)]
mod tests;

pub(crate) use batch::{Dealing, Items, Turn};
#[cfg(feature = "f64")]
pub(crate) use context::Nest;
pub use context::{Context, Progress};
#[cfg(feature = "rayon")]
pub use executor::Rayon;
pub use executor::{Executor, Serial};
pub(crate) use pace::{Pace, TileError, TileResult, finished};
pub use profile::{Profile, StepTime};
pub(crate) use program::{Program, write_line};
pub(crate) use run::Runner;
pub(crate) use scratch::{
    Arena, ScratchSize, Slots, filled, refused, reserved, zeroed, zeroed_numbers,
};
pub(crate) use set::{Set, Task};
pub(crate) use shared::{Lender, Loan, Local, Shared};

/// The most threads of a run, each with a slot of its own.
pub(crate) const MAX_SLOTS: usize = 64;
