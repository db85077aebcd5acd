//! Runs programs of compute sets on an executor. It knows no operation.

mod context;
mod executor;
mod order;
mod profile;
mod program;
mod run;
mod scratch;
#[allow(unsafe_code)]
mod shared;
#[cfg(test)]
mod tests;

pub use context::{Context, Progress};
#[cfg(feature = "rayon")]
pub use executor::Rayon;
pub use executor::{Executor, Serial};
pub(crate) use order::{Ranked, longest_first, spread};
pub use profile::{Profile, StepTime};
pub(crate) use program::{Program, write_line};
pub(crate) use run::{Runner, Task};
pub(crate) use scratch::{
    Arena, ScratchSize, Slots, filled, refused, reserved, zeroed, zeroed_numbers,
};
pub(crate) use shared::{Lender, Loan, Local, Shared};

/// The most tasks that run at once, each in a slot of its own.
pub(crate) const MAX_SLOTS: usize = 64;
