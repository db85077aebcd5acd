//! What a caller tells any planner.

use crate::schedule::MAX_SLOTS;
use crate::{ArgumentError, Error, Level, Result};

/// Without a limit, a planner stays within this much scratch whenever some plan does.
const DEFAULT_MEMORY_TARGET: usize = 256 << 20;

/// The machine that a plan is made for, and the fields that the caller pins.
///
/// ```
/// let options = tilekit::Options::new().threads(2).memory_limit(64 << 20).constrain("parallel.time", 2);
/// assert_eq!(options.threads, 2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Options {
    /// The instruction set. The default is the fastest that the CPU has.
    pub level: Level,
    /// The most threads that a run may use, at least one. A plan uses no more than 64. The default is one.
    pub threads: usize,
    /// The most scratch, in bytes. Without a limit, the planner keeps within 256 MiB if any plan
    /// does, and otherwise takes a plan that needs little more than the least.
    pub memory_limit: Option<usize>,
    pub(super) constraints: Vec<Constraint>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Constraint {
    pub field: String,
    pub value: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { level: Level::detect(), threads: 1, memory_limit: None, constraints: Vec::new() }
    }
}

impl Options {
    /// The best instruction set, one thread, no limit and no constraints.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the instruction set.
    #[must_use]
    pub fn level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Sets the most threads. The one-call forms take them from the current rayon pool.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Sets the most scratch, in bytes.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Pins a field of the plan, by the name that the plan prints. The last value for a field holds.
    /// Planning fails on a field that the plan lacks.
    #[must_use]
    pub fn constrain(mut self, field: &str, value: impl ToString) -> Self {
        let field = field.trim().to_ascii_lowercase();
        self.constraints.retain(|pinned| pinned.field != field);
        self.constraints.push(Constraint { field, value: value.to_string().trim().to_owned() });
        self
    }

    /// The same machine, for a plan that the constraints are not about.
    pub(crate) fn unconstrained(&self) -> Self {
        Self { constraints: Vec::new(), ..*self }
    }

    /// The threads to plan for.
    pub(crate) fn checked_threads(&self) -> Result<usize> {
        ArgumentError::check(self.threads > 0, "threads", self.threads, "at least one")?;
        Ok(self.threads.min(MAX_SLOTS))
    }

    /// The scratch that a planner should stay within.
    pub(crate) fn memory_target(&self) -> usize {
        self.memory_limit.unwrap_or(DEFAULT_MEMORY_TARGET)
    }

    /// Fails if `least`, the smallest scratch of any plan, is past the limit or the address space.
    pub(crate) fn check_memory(&self, least: usize) -> Result<()> {
        let limit = self.memory_limit.unwrap_or(usize::MAX).min(isize::MAX as usize);
        if least > limit {
            Err(Error::MemoryLimit { limit, least, recommended: None })
        } else {
            Ok(())
        }
    }
}
