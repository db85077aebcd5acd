//! What a caller tells any planner.

use std::ops::RangeInclusive;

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
    constraints: Vec<(String, String)>,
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
        self.constraints.retain(|(pinned, _)| *pinned != field);
        self.constraints.push((field, value.to_string().trim().to_owned()));
        self
    }

    /// Refuses zero threads and constraints on anything but `fields`. Gives the threads to plan for.
    pub(crate) fn check(&self, fields: &[&str]) -> Result<usize> {
        ArgumentError::check(self.threads > 0, "threads", self.threads, "at least one")?;
        match self.constraints.iter().find(|(field, _)| !fields.contains(&field.as_str())) {
            Some((field, _)) => Err(self.refuse(field, &listed("one of the fields", fields))),
            None => Ok(self.threads.min(MAX_SLOTS)),
        }
    }

    fn pinned(&self, field: &str) -> Option<&str> {
        self.constraints.iter().find(|(pinned, _)| pinned == field).map(|(_, value)| value.as_str())
    }

    /// The error for the constraint on `field`.
    pub(crate) fn refuse(&self, field: &str, expected: &str) -> Error {
        Error::Constraint {
            field: field.into(),
            value: self.pinned(field).unwrap_or_default().into(),
            expected: expected.into(),
        }
    }

    pub(crate) fn pinned_count(
        &self,
        field: &str,
        allowed: RangeInclusive<usize>,
    ) -> Result<Option<usize>> {
        let parse = |value: &str| {
            let count = value.parse().ok().filter(|count| allowed.contains(count));
            count.ok_or_else(|| {
                self.refuse(
                    field,
                    &format!("a whole number from {} to {}", allowed.start(), allowed.end()),
                )
            })
        };
        self.pinned(field).map(parse).transpose()
    }

    pub(crate) fn pinned_flag(&self, field: &str) -> Result<Option<bool>> {
        self.pinned_choice(field, &[("true", true), ("false", false), ("1", true), ("0", false)])
    }

    pub(crate) fn pinned_choice<T: Copy>(
        &self,
        field: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let Some(value) = self.pinned(field) else { return Ok(None) };
        let mut names = Vec::new();
        for &(name, choice) in choices {
            if name.eq_ignore_ascii_case(value) {
                return Ok(Some(choice));
            }
            names.push(name);
        }
        Err(self.refuse(field, &listed("one of", &names)))
    }

    /// The scratch that a planner should stay within.
    pub(crate) fn memory_target(&self) -> usize {
        self.memory_limit.unwrap_or(DEFAULT_MEMORY_TARGET)
    }

    /// Fails if `least`, the smallest scratch of any plan, is past the limit or the address space.
    pub(crate) fn check_memory(&self, least: usize) -> Result<()> {
        let limit = self.memory_limit.unwrap_or(usize::MAX).min(isize::MAX as usize);
        if least > limit { Err(Error::MemoryLimit { limit, least }) } else { Ok(()) }
    }
}

fn listed(start: &str, names: &[&str]) -> String {
    let (mut text, mut separator) = (start.to_owned(), " ");
    for name in names {
        text.push_str(separator);
        text.push_str(name);
        separator = ", ";
    }
    text
}
