//! Sums the ways into each prefix of the beam, and times its last token by the likeliest.

use core::ops::Range;

use crate::beam::data::frame::Frame;
use crate::beam::data::lanes::{check_padded, exp_or_zero, for_vectors, ln_1p};
use crate::beam::data::masses::{Masses, Timing};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Completes the copy candidates from the outputs of [`GenerateCopy`](crate::beam::GenerateCopy) and
/// [`Merge`](crate::beam::Merge).
///
/// With ⊕ for log-add, `symbols = (beams.symbols ⊕ inflows) + repeats` and
/// `totals = blanks ⊕ symbols`.
#[derive(Debug)]
pub struct SelectCopy<'a> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) beams: Masses<&'a [f32]>,
    pub(crate) repeats: &'a [f32],
    pub(crate) inflows: &'a [f32],
    pub(crate) copies: Masses<&'a mut [f32]>,
    pub(crate) timings: &'a mut [u32],
}

impl<'a> SelectCopy<'a> {
    /// It reads `copies.blanks`, and writes the rest of `copies` and a [`Timing`] per beam.
    ///
    /// # Errors
    /// If the arrays are not padded alike.
    pub fn new(
        frame: &'a Frame<'a>,
        beams: Masses<&'a [f32]>,
        repeats: &'a [f32],
        inflows: &'a [f32],
        copies: Masses<&'a mut [f32]>,
        timings: &'a mut [u32],
    ) -> Result<Self, ArgumentError> {
        check_padded(&[
            ("beams", beams.checked_len()?),
            ("repeats", repeats.len()),
            ("inflows", inflows.len()),
            ("copies", copies.checked_len()?),
            ("timings", timings.len()),
        ])?;
        Ok(Self { frame, beams, repeats, inflows, copies, timings })
    }

    /// Does one worker's share of the beams.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let beams = share(self, level, worker);
        dispatch!(level, |isa| self.compute(isa, beams));
    }

    /// Says whether any time changes.
    #[inline(always)]
    pub(crate) fn compute<I: Isa>(&mut self, isa: I, beams: Range<usize>) -> bool {
        let to_log_prob = isa.splat(self.frame.top - self.frame.shift);
        let mut changes = 0;
        for_vectors!(at in beams, I, {
            let (own, inflow) = (isa.load(&self.beams.symbols[at..]), isa.load(&self.inflows[at..]));
            let (blank, repeat) = (isa.load(&self.copies.blanks[at..]), isa.load(&self.repeats[at..]));

            // Both sums start from the same two exponentials, so neither waits for the other.
            let symbol = own.max(inflow) + repeat;
            let lesser = exp_or_zero(isa, own.min(inflow) - own.max(inflow));
            let ratio = exp_or_zero(isa, symbol.min(blank) - symbol.max(blank));
            let on_symbol = symbol.gt(blank);
            let excess = on_symbol.select(lesser + ratio, ratio.mul_add(lesser, ratio));
            isa.store(&mut self.copies.symbols[at..], symbol + ln_1p(isa, lesser));
            isa.store(&mut self.copies.totals[at..], symbol.max(blank) + ln_1p(isa, excess));

            let (peak, now) = (isa.load(&self.beams.peaks[at..]), repeat + to_log_prob);
            let merged = on_symbol & inflow.gt(own);
            let changed = merged | (on_symbol & now.gt(peak + isa.splat(LEAST_RISE)));
            isa.store(&mut self.copies.peaks[at..], changed.select(now, peak));
            let timing = merged
                .select_int(isa.splat_int(Timing::Merged as i32), isa.splat_int(Timing::Moved as i32));
            isa.store_int(&mut self.timings[at..], changed.keep(timing.cast_float()).to_bits());
            changes |= changed.bits();
        });
        changes != 0
    }
}

impl Split for SelectCopy<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.repeats.len(), level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (beams, later_beams) = self.beams.split_at(at);
        let (repeats, later_repeats) = self.repeats.split_at(at);
        let (inflows, later_inflows) = self.inflows.split_at(at);
        let (copies, later_copies) = self.copies.split_at_mut(at);
        let (timings, later_timings) = self.timings.split_at_mut(at);
        (
            Self { beams, repeats, inflows, copies, timings, ..self },
            Self {
                beams: later_beams,
                repeats: later_repeats,
                inflows: later_inflows,
                copies: later_copies,
                timings: later_timings,
                ..self
            },
        )
    }
}

/// A token moves only for a rise in log-probability that is more than rounding.
const LEAST_RISE: f32 = 1e-5;
