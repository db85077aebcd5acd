//! Picks the fastest of a planner's candidates that fits the memory.

use crate::{Options, Result};

/// The state of a search for the fastest plan within a target.
pub(crate) struct Choice {
    target: usize,
    best_nanos: f64,
    least_bytes: usize,
}

impl Choice {
    /// Whether a candidate that takes `nanos` is the best so far, which the planner must then keep.
    /// `bytes` gives its scratch, and is called only if that matters.
    pub(crate) fn improves(&mut self, nanos: f64, bytes: &dyn Fn() -> usize) -> bool {
        if nanos >= self.best_nanos {
            return false;
        }
        let bytes = bytes();
        self.least_bytes = self.least_bytes.min(bytes);
        if bytes <= self.target {
            self.best_nanos = nanos;
        }
        bytes <= self.target
    }
}

/// Has `search` offer every candidate, twice if none is within the default target. On success, one
/// of them was kept.
pub(crate) fn choose_fastest(
    options: &Options,
    search: &mut dyn FnMut(&mut Choice) -> Result<()>,
) -> Result<()> {
    let mut target = options.memory_target();
    loop {
        let mut choice = Choice {
            target: target.min(isize::MAX as usize),
            best_nanos: f64::INFINITY,
            least_bytes: usize::MAX,
        };
        search(&mut choice)?;
        if choice.best_nanos < f64::INFINITY {
            return Ok(());
        }
        // Only the default target gives way.
        options.check_memory(choice.least_bytes)?;
        target = choice.least_bytes.saturating_add(choice.least_bytes / 4);
    }
}
