//! The candidates of one frame, as a struct of arrays.

use super::lanes::check_padded;
use super::memory::Carver;
use crate::ArgumentError;

/// Candidates for the next frame's beam. Their order breaks ties.
#[derive(Debug)]
pub struct Candidates<'a> {
    /// The score to rank by.
    pub keys: &'a mut [f32],
    /// The beam that each comes from.
    pub beams: &'a mut [u32],
    /// The class that each appends, or the blank for a copy.
    pub classes: &'a mut [u32],
}

impl<'a> Candidates<'a> {
    pub(crate) fn carve(memory: &mut Carver<'a>, len: usize) -> Self {
        Self { keys: memory.take(len), beams: memory.take(len), classes: memory.take(len) }
    }

    /// The same arrays, borrowed for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Candidates<'_> {
        Candidates { keys: self.keys, beams: self.beams, classes: self.classes }
    }

    /// The candidates before and from `place`.
    pub(crate) fn split_at(self, place: usize) -> (Self, Self) {
        let (keys, later_keys) = self.keys.split_at_mut(place);
        let (beams, later_beams) = self.beams.split_at_mut(place);
        let (classes, later_classes) = self.classes.split_at_mut(place);
        (
            Self { keys, beams, classes },
            Self { keys: later_keys, beams: later_beams, classes: later_classes },
        )
    }

    /// The common length of the arrays.
    pub(crate) fn checked_len(&self) -> Result<usize, ArgumentError> {
        let len = self.keys.len();
        check_padded(&[
            ("keys", len),
            ("beams", self.beams.len()),
            ("classes", self.classes.len()),
        ])?;
        Ok(len)
    }

    #[inline(always)]
    pub(crate) fn copy(&mut self, from: usize, to: usize) {
        self.keys[to] = self.keys[from];
        self.beams[to] = self.beams[from];
        self.classes[to] = self.classes[from];
    }
}
