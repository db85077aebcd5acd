//! The scores of the beams, as a struct of arrays.

use super::lanes::check_padded;
use super::memory::Carver;
use crate::ArgumentError;

/// The log-probabilities of each beam. `S` is `&[f32]` or `&mut [f32]`.
#[derive(Clone, Copy, Debug)]
pub struct Masses<S> {
    /// Of all the paths that spell the prefix.
    pub totals: S,
    /// Of those that end in a blank.
    pub blanks: S,
    /// Of those that end in the last token.
    pub symbols: S,
    /// Of the last token alone, at its frame. +∞ pins that frame, as for the empty prefix.
    pub peaks: S,
}

/// What a frame does to the time of a beam's last token. Arrays hold it as a `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Timing {
    /// Nothing.
    Kept = 0,
    /// The token repeats and is more probable than before, so it moves to this frame.
    Moved = 1,
    /// The likeliest way comes from the parent, so the beam takes the parent's times and this frame.
    Merged = 2,
}

impl<S: AsRef<[f32]>> Masses<S> {
    /// The same arrays, to read.
    #[inline(always)]
    pub fn as_ref(&self) -> Masses<&[f32]> {
        Masses {
            totals: self.totals.as_ref(),
            blanks: self.blanks.as_ref(),
            symbols: self.symbols.as_ref(),
            peaks: self.peaks.as_ref(),
        }
    }

    /// The common length of the arrays.
    pub(crate) fn checked_len(&self) -> Result<usize, ArgumentError> {
        let Masses { totals, blanks, symbols, peaks } = self.as_ref();
        check_padded(&[
            ("totals", totals.len()),
            ("blanks", blanks.len()),
            ("symbols", symbols.len()),
            ("peaks", peaks.len()),
        ])?;
        Ok(totals.len())
    }
}

impl Masses<&[f32]> {
    /// The beams before and from `beam`.
    pub(crate) fn split_at(self, beam: usize) -> (Self, Self) {
        let (totals, blanks) = (self.totals.split_at(beam), self.blanks.split_at(beam));
        let (symbols, peaks) = (self.symbols.split_at(beam), self.peaks.split_at(beam));
        (
            Self { totals: totals.0, blanks: blanks.0, symbols: symbols.0, peaks: peaks.0 },
            Self { totals: totals.1, blanks: blanks.1, symbols: symbols.1, peaks: peaks.1 },
        )
    }
}

impl<'a> Masses<&'a mut [f32]> {
    /// The beams before and from `beam`.
    pub(crate) fn split_at_mut(self, beam: usize) -> (Self, Self) {
        let (totals, blanks) = (self.totals.split_at_mut(beam), self.blanks.split_at_mut(beam));
        let (symbols, peaks) = (self.symbols.split_at_mut(beam), self.peaks.split_at_mut(beam));
        (
            Self { totals: totals.0, blanks: blanks.0, symbols: symbols.0, peaks: peaks.0 },
            Self { totals: totals.1, blanks: blanks.1, symbols: symbols.1, peaks: peaks.1 },
        )
    }

    pub(crate) fn carve(memory: &mut Carver<'a>, len: usize) -> Self {
        Self {
            totals: memory.take(len),
            blanks: memory.take(len),
            symbols: memory.take(len),
            peaks: memory.take(len),
        }
    }

    /// The same arrays, borrowed for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Masses<&mut [f32]> {
        Masses {
            totals: self.totals,
            blanks: self.blanks,
            symbols: self.symbols,
            peaks: self.peaks,
        }
    }
}
