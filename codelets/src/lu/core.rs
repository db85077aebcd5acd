//! The vertex that factors a diagonal block without pivoting.

use super::eliminate::eliminate;
use super::strips::{STRIP, StripsMut};
use crate::{ArgumentError, Level, Worker};

/// Factors a block of up to [`STRIP`] rows and columns in place, without pivoting.
///
/// Each step needs the one before, so worker 0 does it all.
#[derive(Debug)]
pub struct Core<'a>(StripsMut<'a>);

impl<'a> Core<'a> {
    /// # Errors
    /// If the block is too large.
    #[inline]
    pub fn new(core: StripsMut<'a>) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("core", core.0.rows().max(core.0.columns()), STRIP)?;
        Ok(Self(core))
    }

    /// Does one worker's share. It stops at a zero pivot, and returns that step.
    pub fn run(&mut self, level: Level, worker: Worker) -> Option<usize> {
        if worker.index() > 0 || self.0.0.is_empty() {
            return None;
        }
        // SAFETY: the vertex borrows one strip exclusively.
        unsafe { eliminate(level, self.0.0, None) }
    }
}
