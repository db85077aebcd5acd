//! The candidates that leave a prefix as it is.

use core::ops::Range;

use crate::beam::data::frame::Frame;
use crate::beam::data::lanes::{NEVER, check_padded, for_vectors, look_up};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Scores the two ways for each prefix to stay as it is: a blank, or its last token once more.
///
/// `blanks[b] = totals[b] + y(blank)` and `repeats[b] = y(lasts[b])`, where `y` is −∞ for a pruned
/// class. [`SelectCopy`](crate::beam::SelectCopy) adds the repeat to the paths that can take it.
#[derive(Debug)]
pub struct GenerateCopy<'a> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) totals: &'a [f32],
    pub(crate) lasts: &'a [u32],
    /// How far a scorer eases pruning for each beam's last token.
    pub(crate) reprieves: Option<&'a [f32]>,
    pub(crate) blanks: &'a mut [f32],
    pub(crate) repeats: &'a mut [f32],
}

impl<'a> GenerateCopy<'a> {
    /// The last token of the empty prefix, and of the padding, is the blank.
    ///
    /// # Errors
    /// If the arrays are not padded alike, or a last token is no class of the frame.
    pub fn new(
        frame: &'a Frame<'a>,
        totals: &'a [f32],
        lasts: &'a [u32],
        blanks: &'a mut [f32],
        repeats: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        check_padded(&[
            ("totals", totals.len()),
            ("lasts", lasts.len()),
            ("blanks", blanks.len()),
            ("repeats", repeats.len()),
        ])?;
        if let Some(beam) = lasts.iter().position(|&last| last as usize >= frame.classes) {
            let error = ArgumentError::value("lasts", lasts[beam], "a class of the frame");
            return Err(error.at_position(beam));
        }
        Ok(Self { frame, totals, lasts, reprieves: None, blanks, repeats })
    }

    /// Does one worker's share of the beams.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let beams = share(self, level, worker);
        dispatch!(level, |isa| self.compute(isa, beams));
    }

    #[inline(always)]
    pub(crate) fn compute<I: Isa>(&mut self, isa: I, beams: Range<usize>) {
        let frame = *self.frame;
        let blank =
            if frame.shortfall(frame.blank) <= 0.0 { frame.score(frame.blank) } else { NEVER };
        let (totals, lasts) = (&self.totals[..beams.end], &self.lasts[..beams.end]);
        let (blanks, repeats) = (&mut self.blanks[..beams.end], &mut self.repeats[..beams.end]);
        let reprieves = self.reprieves.map(|reprieves| &reprieves[..beams.end]);
        for_vectors!(at in beams, I, {
            isa.store(&mut blanks[at..], isa.load(&totals[at..]) + isa.splat(blank));
            let inputs = look_up(isa, frame.row, isa.load_int(&lasts[at..]));
            let reprieves = match reprieves {
                Some(reprieves) => isa.load(&reprieves[at..]),
                None => isa.zero(),
            };
            let kept = frame.kept(isa, inputs, reprieves);
            isa.store(&mut repeats[at..], kept.select(frame.scores(isa, inputs), isa.splat(NEVER)));
        });
    }
}

impl Split for GenerateCopy<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.totals.len(), level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        // Only the fused search has a scorer, and it splits no vertex.
        debug_assert!(self.reprieves.is_none());
        let (totals, later_totals) = self.totals.split_at(at);
        let (lasts, later_lasts) = self.lasts.split_at(at);
        let (blanks, later_blanks) = self.blanks.split_at_mut(at);
        let (repeats, later_repeats) = self.repeats.split_at_mut(at);
        (
            Self { totals, lasts, blanks, repeats, ..self },
            Self {
                totals: later_totals,
                lasts: later_lasts,
                blanks: later_blanks,
                repeats: later_repeats,
                ..self
            },
        )
    }
}
