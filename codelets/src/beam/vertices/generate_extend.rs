//! The candidates that append one class.

use core::ops::Range;

use crate::beam::data::bounds::Bounds;
use crate::beam::data::frame::Frame;
use crate::beam::data::lanes::{NEVER, check_padded, for_vectors};
use crate::beam::data::masses::Masses;
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Scores every prefix with `class` appended: `keys[b] = totals[b] + y(class)`.
///
/// A prefix that ends in `class` already needs a blank between the two, so `blanks[b]` stands in
/// for its total. `y` is −∞ for a pruned class.
#[derive(Debug)]
pub struct GenerateExtend<'a> {
    pub(crate) class: u32,
    pub(crate) score: f32,
    pub(crate) beams: Masses<&'a [f32]>,
    pub(crate) lasts: &'a [u32],
    /// The most that a scorer can make of each extension, on top of its acoustic score.
    pub(crate) bounds: Option<Bounds<'a>>,
    pub(crate) keys: &'a mut [f32],
}

impl<'a> GenerateExtend<'a> {
    /// `lasts` holds the last token of each beam.
    ///
    /// # Errors
    /// If the arrays are not padded alike, or `class` is the blank or no class of the frame.
    pub fn new(
        frame: &Frame<'_>,
        class: u32,
        beams: Masses<&'a [f32]>,
        lasts: &'a [u32],
        keys: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        frame.check_class(class)?;
        check_padded(&[
            ("beams", beams.checked_len()?),
            ("lasts", lasts.len()),
            ("keys", keys.len()),
        ])?;
        let score = if frame.shortfall(class) <= 0.0 { frame.score(class) } else { NEVER };
        Ok(Self { class, score, beams, lasts, bounds: None, keys })
    }

    /// Does one worker's share of the beams.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let beams = share(self, level, worker);
        dispatch!(level, |isa| {
            self.compute(isa, beams);
        });
    }

    /// Gives the largest key of each lane.
    #[inline(always)]
    pub(crate) fn compute<I: Isa>(&mut self, isa: I, beams: Range<usize>) -> I::Float {
        let (lasts, keys) = (&self.lasts[..beams.end], &mut self.keys[..beams.end]);
        let (blanks, totals) = (&self.beams.blanks[..beams.end], &self.beams.totals[..beams.end]);
        let mut most = isa.splat(NEVER);
        for_vectors!(at in beams, I, {
            let doubles = isa.load_int(&lasts[at..]).eq(isa.splat_int(self.class as i32));
            let mut masses = doubles.select(isa.load(&blanks[at..]), isa.load(&totals[at..]));
            if let Some(bounds) = &self.bounds {
                masses = masses + bounds.load(isa, self.class, at);
            }
            let extended = masses + isa.splat(self.score);
            isa.store(&mut keys[at..], extended);
            most = extended.max(most);
        });
        most
    }
}

impl Split for GenerateExtend<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.lasts.len(), level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        // Only the fused search has a scorer, and it splits no vertex.
        debug_assert!(self.bounds.is_none());
        let (beams, later_beams) = self.beams.split_at(at);
        let (lasts, later_lasts) = self.lasts.split_at(at);
        let (keys, later_keys) = self.keys.split_at_mut(at);
        (
            Self { beams, lasts, keys, ..self },
            Self { beams: later_beams, lasts: later_lasts, keys: later_keys, ..self },
        )
    }
}
