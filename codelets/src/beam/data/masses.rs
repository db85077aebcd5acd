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

impl<'a> Masses<&'a mut [f32]> {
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
