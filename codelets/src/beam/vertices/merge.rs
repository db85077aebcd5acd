//! The extensions that spell a prefix which is already in the beam.

use core::ops::Range;

use crate::beam::data::lanes::{NEVER, for_vectors, look_up};
use crate::beam::data::masses::Masses;
use crate::beam::data::prefixes::check_links;
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Follows each beam's parent link, and gives the mass that its last token can carry over.
///
/// That is the parent's total, or only its blank part if both end in the same token. It is −∞ for
/// a beam without a parent.
#[derive(Debug)]
pub struct Merge<'a> {
    pub(crate) beams: Masses<&'a [f32]>,
    pub(crate) lasts: &'a [u32],
    /// Those of the beams whose parents and inflows follow. A parent may be any beam.
    pub(crate) own_lasts: &'a [u32],
    pub(crate) parents: &'a [u32],
    pub(crate) inflows: &'a mut [f32],
}

impl<'a> Merge<'a> {
    /// `parents[b]` is the beam whose prefix is that of `b` less its last token, or
    /// [`NO_PARENT`](crate::beam::NO_PARENT).
    ///
    /// # Errors
    /// If the arrays are not padded alike, or a parent is no beam.
    pub fn new(
        beams: Masses<&'a [f32]>,
        lasts: &'a [u32],
        parents: &'a [u32],
        inflows: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        let len = beams.checked_len()?;
        check_links(len, lasts, parents)?;
        ArgumentError::check_shape("inflows", [inflows.len()], [len])?;
        Ok(Self { beams, lasts, own_lasts: lasts, parents, inflows })
    }

    /// Does one worker's share of the beams.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let beams = share(self, level, worker);
        dispatch!(level, |isa| self.compute(isa, beams));
    }

    #[inline(always)]
    pub(crate) fn compute<I: Isa>(&mut self, isa: I, beams: Range<usize>) {
        let lasts: &[f32] = bytemuck::must_cast_slice(self.lasts);
        let (blanks, totals) =
            (&self.beams.blanks[..lasts.len()], &self.beams.totals[..lasts.len()]);
        let (parents, inflows) = (&self.parents[..beams.end], &mut self.inflows[..beams.end]);
        let own_lasts = &self.own_lasts[..beams.end];
        for_vectors!(at in beams, I, {
            let parents = isa.load_int(&parents[at..]);
            let doubles = look_up(isa, lasts, parents).to_bits().eq(isa.load_int(&own_lasts[at..]));
            let masses = doubles.select(look_up(isa, blanks, parents), look_up(isa, totals, parents));
            let orphans = parents.lt(isa.splat_int(0));
            isa.store(&mut inflows[at..], orphans.select(isa.splat(NEVER), masses));
        });
    }
}

impl Split for Merge<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.inflows.len(), level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (own_lasts, later_own_lasts) = self.own_lasts.split_at(at);
        let (parents, later_parents) = self.parents.split_at(at);
        let (inflows, later_inflows) = self.inflows.split_at_mut(at);
        (
            Self { own_lasts, parents, inflows, ..self },
            Self {
                own_lasts: later_own_lasts,
                parents: later_parents,
                inflows: later_inflows,
                ..self
            },
        )
    }
}
