//! The vertex that turns scores into the lattice's probabilities.
//!
//! The table is cut into *strips* of one vector of frames, with a row per class in each. A sweep then
//! gets a vector of pairs over a whole strip from one transpose, and never gathers single elements.

use core::f32::consts::LOG2_E;
use core::ops::Range;

use super::by_class::{read_classes, strip_peaks};
use super::scaled::{Scaled, ZERO};
use super::{check_below, padded};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Floats, Input, Worker};

/// The words of the emissions of `classes` classes over `frames` frames.
#[inline]
pub fn emissions_len(frames: usize, classes: usize) -> usize {
    padded(frames).saturating_mul(classes).saturating_mul(2)
}

/// Tabulates `exp(score − peak)` for some or all classes, to full precision however small it is.
/// Workers split the frames.
#[derive(Debug)]
pub struct Emissions<'a> {
    scores: Floats<'a, 2>,
    classes: Option<&'a [u32]>,
    peaks: Peaks<'a>,
    lift: Option<Lift>,
    input: Input,
    table: &'a mut [f32],
}

#[derive(Debug)]
enum Peaks<'a> {
    Given(&'a [f32]),
    Found(&'a mut [f32]),
}

impl Peaks<'_> {
    fn split_at(self, frame: usize) -> (Self, Self) {
        match self {
            Self::Given(peaks) => (Self::Given(&peaks[..frame]), Self::Given(&peaks[frame..])),
            Self::Found(peaks) => {
                let (early, late) = peaks.split_at_mut(frame);
                (Self::Found(early), Self::Found(late))
            }
        }
    }
}

/// Raises every score that is at most `from` by `to − from`, to bring masks within the lattice's range.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lift {
    /// The largest masked score.
    pub from: f32,
    /// What it becomes.
    pub to: f32,
}

impl Lift {
    /// Frames with a lower peak stay as they are.
    pub const LEAST_PEAK: f32 = -65_536.0;
}

impl<'a> Emissions<'a> {
    /// For `scores` of shape `[frames, classes]`. The table gets a row for each of `classes`, or else for every class.
    ///
    /// # Errors
    /// If a class is out of range, `peaks` lacks one entry per frame, or `table` is shorter than [`emissions_len`].
    #[inline]
    pub fn new(
        scores: Floats<'a, 2>,
        classes: Option<&'a [u32]>,
        peaks: &'a [f32],
        table: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        let [frames, all] = scores.shape();
        check_below("classes", classes.unwrap_or_default(), all)?;
        ArgumentError::check_shape("peaks", [peaks.len()], [frames])?;
        ArgumentError::check_length(
            "table",
            table.len(),
            emissions_len(frames, classes.map_or(all, <[u32]>::len)),
        )?;
        Ok(Self {
            scores,
            classes,
            peaks: Peaks::Given(peaks),
            lift: None,
            input: Input::Logits,
            table,
        })
    }

    /// The same, but it finds the peaks itself, as [`LogSoftmax`](super::LogSoftmax) would among `classes` alone.
    #[doc(hidden)]
    #[inline]
    pub fn finding_peaks(
        scores: Floats<'a, 2>,
        classes: Option<&'a [u32]>,
        peaks: &'a mut [f32],
        table: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        Emissions::new(scores, classes, peaks, table)?;
        Ok(Self {
            scores,
            classes,
            peaks: Peaks::Found(peaks),
            lift: None,
            input: Input::Logits,
            table,
        })
    }

    /// Tabulates `score / peak` instead, if the scores are probabilities.
    #[must_use]
    pub fn with_input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn lifting(self, lift: Option<Lift>) -> Self {
        Self { lift, ..self }
    }

    /// Does `worker`'s share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let frames = share(self, level, worker);
        dispatch!(level, |isa| self.run_frames(isa, frames));
    }

    #[inline(always)]
    fn rows(&self) -> usize {
        self.classes.map_or(self.scores.shape()[1], <[u32]>::len)
    }

    #[inline(always)]
    fn run_frames<I: Isa>(&mut self, isa: I, frames: Range<usize>) {
        let rows = self.rows();
        for start in frames.clone().step_by(I::LANES) {
            let strip = start..frames.end.min(start + I::LANES);
            let table = &mut self.table[2 * rows * start..][..2 * rows * I::LANES];
            let scores = self.scores.slice(0, strip.clone());
            // SAFETY: the strip has that many frames, and the constructor checked the classes.
            unsafe { read_classes(isa, scores, self.classes, table) };
            let peaks = match &mut self.peaks {
                // Lanes past the last frame repeat it.
                Peaks::Given(peaks) => isa.load_or(&peaks[strip.clone()], peaks[strip.end - 1]),
                Peaks::Found(peaks) => {
                    let found = strip_peaks(isa, table, self.input.least_score());
                    isa.store_partial(&mut peaks[strip], found);
                    found
                }
            };
            if let Some(Lift { from, to }) = self.lift {
                let is_lifted = peaks.ge(isa.splat(Lift::LEAST_PEAK));
                for row in table.chunks_exact_mut(2 * I::LANES) {
                    let (scores, from) = (isa.load(row), isa.splat(from));
                    isa.store(
                        row,
                        (is_lifted & scores.le(from))
                            .select((scores - from) + isa.splat(to), scores),
                    );
                }
            }
            for row in table.chunks_exact_mut(2 * I::LANES) {
                match self.input {
                    Input::Probs => ratios(isa, isa.load(row), peaks).store(isa, row),
                    _ => probabilities(isa, isa.load(row), peaks).store(isa, row),
                }
            }
        }
    }
}

impl Split for Emissions<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.scores.shape()[0], level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let rows = self.rows();
        let (scores, later_scores) = self.scores.split_at(0, at);
        let (peaks, later_peaks) = self.peaks.split_at(at);
        let (table, later_table) = self.table.split_at_mut(2 * rows * at);
        (
            Self { scores, peaks, table, ..self },
            Self { scores: later_scores, peaks: later_peaks, table: later_table, ..self },
        )
    }
}

/// `scores / peaks`, rounded once however small it is.
#[inline(always)]
fn ratios<I: Isa>(isa: I, scores: I::Float, peaks: I::Float) -> Scaled<I> {
    let (own, peak) = (Scaled::from_float(isa, scores), Scaled::from_float(isa, peaks));
    let ratios =
        Scaled { mantissa: own.mantissa / peak.mantissa, exponent: own.exponent - peak.exponent };
    Scaled::select(scores.gt(isa.zero()), ratios.normalised(isa), Scaled::splat(isa, ZERO))
}

/// `exp(scores − peaks)`, with mantissas between √2 and 2√2.
#[inline(always)]
pub(super) fn probabilities<I: Isa>(isa: I, scores: I::Float, peaks: I::Float) -> Scaled<I> {
    /// Above this, the exponent has 15 bits, so its product with `LN_2_HIGH` is exact.
    const NEAR: f32 = -22_000.0;
    /// The logarithm of a probability that counts as zero.
    const LOWEST: f32 = -7.4e8;
    const COARSE: f32 = 32_768.0;
    /// `LN_2_LOW` in two parts, the first of nine bits.
    const LOW_PARTS: [f32; 2] = [-445.0 / 2_097_152.0, -1.904_654_3e-9];

    // The difference and its exact rounding error, which is 5e-4 for logits near 1e4.
    let mut difference = scores - peaks;
    let peak_part = difference - scores;
    let mut error = (scores - (difference - peak_part)) - (peaks + peak_part);
    let mut exponent = isa.splat_int(-1);
    if !difference.gt(isa.splat(NEAR)).all() {
        error = difference.gt(isa.splat(LOWEST)).keep(error);
        difference = difference.max(isa.splat(LOWEST));
        // A lane's bits must not depend on whether another lane is far.
        let is_far = difference.le(isa.splat(NEAR));
        let coarse = is_far.keep(difference * isa.splat(LOG2_E / COARSE)).round_to_int();
        let power = coarse.to_float();
        difference = power.neg_mul_add(isa.splat(math::LN_2_HIGH * COARSE), difference);
        difference = power.neg_mul_add(isa.splat(LOW_PARTS[0] * COARSE), difference);
        error = power.neg_mul_add(isa.splat(LOW_PARTS[1] * COARSE), error);
        exponent = exponent + coarse.shl(15);
    }
    let fine = ((difference + error) * isa.splat(LOG2_E)).round_to_int();
    let power = fine.to_float();
    let rest = power.neg_mul_add(
        isa.splat(math::LN_2_LOW),
        power.neg_mul_add(isa.splat(math::LN_2_HIGH), difference),
    ) + error;
    Scaled { mantissa: math::exp_reduced(isa, rest) * isa.splat(2.0), exponent: exponent + fine }
}
