//! The frames of one strip: the only part of a sweep that is compiled for each direction and job.

use super::Direction;
use super::recursion::{
    AdvanceBest, AdvanceSums, FormPosteriors, InOrder, Job, Mode, RecordChoices, RecordSums,
    RowStep,
};
use super::scaled::{Scaled, ZERO};
use crate::simd::prelude::*;

/// Up to one vector of frames of a block.
pub(super) struct StripFrames<'a> {
    pub(super) count: usize,
    pub(super) row: &'a mut [f32],
    /// The boundary value at each frame.
    pub(super) column: Option<&'a mut [[f32; 2]]>,
    pub(super) skips: &'a [f32],
    /// The blank's emissions, one frame to a lane.
    pub(super) blanks: &'a [f32],
    /// The labels' emissions, as [`RowStep`] takes them.
    pub(super) labels: &'a mut [f32],
    /// The first frame's entries, and the bytes from them to the next frame's.
    pub(super) table: *mut u8,
    pub(super) frame_bytes: usize,
    pub(super) inverse_total: [f32; 2],
    /// Where the row keeps the last pair's label, and the blank of the first lane past the pairs.
    pub(super) last_label: usize,
    pub(super) first_spare: Option<usize>,
}

impl StripFrames<'_> {
    /// The instance of [`advance`] for a job. Best paths have no posteriors.
    #[inline]
    pub(super) fn advancer<I: Isa>(
        direction: Direction,
        best: bool,
        mode: Mode,
    ) -> unsafe fn(&mut StripFrames, I) {
        macro_rules! job {
            ($backward:literal) => {
                match (best, mode) {
                    (false, Mode::Advance) => advance::<I, $backward, AdvanceSums>,
                    (false, Mode::Record) => advance::<I, $backward, RecordSums>,
                    (false, Mode::Posterior) => advance::<I, $backward, FormPosteriors>,
                    (true, Mode::Advance) => advance::<I, $backward, AdvanceBest>,
                    (true, _) => advance::<I, $backward, RecordChoices>,
                }
            };
        }
        match direction {
            Direction::Forward => job!(false),
            Direction::Backward => job!(true),
        }
    }

    /// The same for pairs in their own order. Posteriors are formed backward, and the rest forward.
    #[inline]
    pub(super) fn advancer_in_order<I: Isa>(
        best: bool,
        mode: Mode,
    ) -> unsafe fn(&mut StripFrames, I) {
        match (best, mode) {
            (false, Mode::Advance) => advance::<I, false, InOrder<AdvanceSums>>,
            (false, Mode::Record) => advance::<I, false, InOrder<RecordSums>>,
            (false, Mode::Posterior) => advance::<I, true, InOrder<FormPosteriors>>,
            (true, Mode::Advance) => advance::<I, false, InOrder<AdvanceBest>>,
            (true, _) => advance::<I, false, InOrder<RecordChoices>>,
        }
    }
}

/// Carries the row across the strip.
///
/// # Safety
/// The row, the labels and the table must be as [`RowStep`] needs them, for each of the frames and
/// for as many vectors as `skips` has.
unsafe fn advance<I: Isa, const BACKWARD: bool, J: Job>(strip: &mut StripFrames, isa: I) {
    outline!(isa, {
        let StripFrames {
            count, skips, blanks, table, frame_bytes, last_label, first_spare, ..
        } = *strip;
        let (lanes, vectors) = (I::LANES, skips.len() / I::LANES);
        let (row, labels) = (&mut *strip.row, strip.labels.as_mut_ptr());
        let (mut column, inverse_total) =
            (strip.column.as_deref_mut(), Scaled::splat(isa, strip.inverse_total));
        for step in 0..count {
            let lane = if BACKWARD { count - 1 - step } else { step };
            let mut incoming = ZERO;
            let mut boundary = column.as_deref_mut().map(|column| &mut column[lane]);
            match (&mut boundary, first_spare) {
                // The carry enters as the blank of the first spare lane, whose label stays zero.
                (Some(boundary), Some(word)) if BACKWARD => {
                    [row[word], row[word + lanes]] = **boundary
                }
                (Some(boundary), _) if BACKWARD => incoming = **boundary,
                (Some(boundary), _) => {
                    incoming =
                        core::mem::replace(boundary, [row[last_label], row[last_label + lanes]])
                }
                (None, _) => {}
            }
            let frame = RowStep {
                vectors,
                row: row.as_mut_ptr(),
                skips: skips.as_ptr(),
                emissions: labels.wrapping_add(lane * lanes),
                table: table.wrapping_add(lane * frame_bytes),
                blank_emission: Scaled::splat(isa, [blanks[lane], blanks[lanes + lane]]),
                inverse_total,
            };
            // SAFETY: the caller vouches for this frame.
            unsafe {
                if BACKWARD {
                    let carry = frame.backward::<J>(isa, Scaled::splat(isa, incoming));
                    if let Some(boundary) = boundary {
                        *boundary = carry.first();
                    }
                } else {
                    frame.forward::<J>(isa, Scaled::splat(isa, incoming));
                }
            }
        }
    })
}
