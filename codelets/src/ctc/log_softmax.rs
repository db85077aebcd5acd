//! The log-softmax vertex.

use core::ops::Range;

use super::by_class::{read_classes, strip_peaks};
use super::terms::{Sum, exponentiate_quad, softmax_terms};
use super::wide_softmax::{LEAST_WIDE_CLASSES, WideOutput, WideSoftmax};
use super::{MAX_CLASSES, padded};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, ElementType, Floats, FloatsMut, Worker};

/// Short rows are taken several at a time, so that their long dependency chains overlap.
const GROUP_ROWS: usize = 8;
const GROUP_WORDS: usize = 1024;

/// Up to this many classes, the frames lie in the lanes, so that no vector has to be reduced.
const FEW_CLASSES: usize = 64;

fn group_rows(classes: usize) -> usize {
    (GROUP_WORDS / padded(classes).max(1)).clamp(1, GROUP_ROWS)
}

/// The temporary words of [`LogSoftmax`].
pub fn softmax_len(classes: usize) -> usize {
    // Two vectors for each of a few classes are more than a group of rows.
    padded(classes).max(2 * MAX_LANES * padded(classes).min(FEW_CLASSES))
}

/// The sum of the logarithms of the frames' sums, which normalises a path's score.
pub fn sum_of_logs(sums: &[f32]) -> f64 {
    // A sum lies between 1 and `MAX_CLASSES`, so 32 of them multiply within an `f64`.
    sums.chunks(32).map(|sums| libm::log(sums.iter().map(|&sum| f64::from(sum)).product())).sum()
}

#[derive(Debug)]
enum Output<'a> {
    Nothing,
    LogProbabilities(FloatsMut<'a, 2>),
    Probabilities(FloatsMut<'a, 2>, f32),
}

impl Output<'_> {
    fn split_at(self, frame: usize) -> (Self, Self) {
        match self {
            Self::Nothing => (Self::Nothing, Self::Nothing),
            Self::LogProbabilities(output) => {
                let (early, late) = output.split_at(0, frame);
                (Self::LogProbabilities(early), Self::LogProbabilities(late))
            }
            Self::Probabilities(output, weight) => {
                let (early, late) = output.split_at(0, frame);
                (Self::Probabilities(early, weight), Self::Probabilities(late, weight))
            }
        }
    }
}

/// Finds each frame's *peak*, its largest score, and its *sum* of `exp(score − peak)`. It can write
/// the softmax, or its logarithm, while the frame is in cache.
///
/// The peak is NaN if a score is NaN or +∞, and −∞ if all are. The sum is then zero, and the
/// frame's output means nothing. Workers split the frames.
#[derive(Debug)]
pub struct LogSoftmax<'a> {
    scores: Floats<'a, 2>,
    peaks: &'a mut [f32],
    sums: Option<&'a mut [f32]>,
    temp: &'a mut [f32],
    output: Output<'a>,
    given: bool,
    streams: bool,
}

impl<'a> LogSoftmax<'a> {
    /// For `scores` of shape `[frames, classes]`. Without `sums` they are log-probabilities already,
    /// and only the peaks are found.
    ///
    /// # Errors
    /// If `peaks` or `sums` lacks one entry per frame, or `temp` is shorter than [`softmax_len`].
    #[inline]
    pub fn new(
        scores: Floats<'a, 2>,
        peaks: &'a mut [f32],
        sums: Option<&'a mut [f32]>,
        temp: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        let vertex = Self::without_scratch(scores, peaks, sums)?;
        ArgumentError::check_length("temp", temp.len(), softmax_len(scores.shape()[1]))?;
        Ok(Self { temp, ..vertex })
    }

    /// A vertex that is only to be split: each of its parts borrows scratch when it runs.
    #[doc(hidden)]
    #[inline]
    pub fn without_scratch(
        scores: Floats<'a, 2>,
        peaks: &'a mut [f32],
        sums: Option<&'a mut [f32]>,
    ) -> Result<Self, ArgumentError> {
        let [frames, classes] = scores.shape();
        ArgumentError::check_limit("classes", classes, MAX_CLASSES)?;
        ArgumentError::check_shape("peaks", [peaks.len()], [frames])?;
        ArgumentError::check_shape(
            "sums",
            [sums.as_ref().map_or(frames, |sums| sums.len())],
            [frames],
        )?;
        Ok(Self {
            scores,
            peaks,
            sums,
            temp: &mut [],
            output: Output::Nothing,
            given: false,
            streams: false,
        })
    }

    /// Also writes the log-probabilities.
    ///
    /// # Errors
    /// If `output` is not shaped like the scores.
    pub fn with_log_probabilities(self, output: FloatsMut<'a, 2>) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("output", output.shape(), self.scores.shape())?;
        Ok(Self { output: Output::LogProbabilities(output), ..self })
    }

    /// Also writes the normaliser's part of a gradient: `weight` times the softmax of logits, and
    /// zeros for log-probabilities.
    ///
    /// # Errors
    /// If `output` is not shaped like the scores.
    #[inline]
    pub fn with_gradient(
        self,
        output: FloatsMut<'a, 2>,
        weight: f32,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("output", output.shape(), self.scores.shape())?;
        Ok(Self { output: Output::Probabilities(output, weight), ..self })
    }

    /// Reads the peaks and sums instead of finding them, because the scores are only some of the classes.
    #[must_use]
    pub fn with_given_sums(self) -> Self {
        Self { given: true, ..self }
    }

    /// Lets a gradient bypass the cache, which pays if it is too large to stay there.
    #[doc(hidden)]
    #[must_use]
    pub fn streaming(self, streams: bool) -> Self {
        Self { streams, ..self }
    }

    /// Merges the peak and sum of some classes of a frame with those of others.
    pub fn merge((peak, sum): (f32, f64), (other_peak, other_sum): (f32, f64)) -> (f32, f64) {
        if peak.is_nan() || other_peak.is_nan() {
            return (f32::NAN, 0.0);
        }
        let merged = peak.max(other_peak);
        let rescaled = |peak: f32, sum: f64| {
            if peak == merged { sum } else { sum * libm::exp(f64::from(peak) - f64::from(merged)) }
        };
        (merged, rescaled(peak, sum) + rescaled(other_peak, other_sum))
    }

    /// Does `worker`'s share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let frames = share(self, level, worker);
        let few = (1..=FEW_CLASSES).contains(&self.scores.shape()[1]);
        if few && !self.given && matches!(self.output, Output::Nothing) {
            return dispatch!(level, |isa| self.run_strips(isa, frames));
        }
        if let Some(mut wide) = self.as_wide().filter(|_| !frames.is_empty()) {
            return dispatch!(level, |isa| wide.run(isa, frames));
        }
        dispatch!(level, |isa| self.run_frames(isa, frames));
    }

    fn as_wide(&mut self) -> Option<WideSoftmax<'_>> {
        let fits =
            |rows: Floats<2>| rows.element_type() == ElementType::F32 && rows.has_dense_rows();
        if self.given || self.scores.shape()[1] < LEAST_WIDE_CLASSES || !fits(self.scores) {
            return None;
        }
        let output = match &mut self.output {
            Output::Nothing => None,
            Output::Probabilities(rows, weight) if fits(rows.as_view()) => Some(WideOutput {
                rows: rows.reborrow().typed(),
                weight: *weight,
                streams: self.streams,
            }),
            _ => return None,
        };
        let (scores, sums) = (self.scores.typed(), self.sums.as_deref_mut()?);
        Some(WideSoftmax { scores, peaks: self.peaks, sums, terms: self.temp, output })
    }

    #[inline(always)]
    fn run_strips<I: Isa>(&mut self, isa: I, frames: Range<usize>) {
        let table = &mut self.temp[..2 * I::LANES * self.scores.shape()[1]];
        for start in frames.clone().step_by(I::LANES) {
            let strip = start..frames.end.min(start + I::LANES);
            // SAFETY: the strip has from one to `LANES` frames, and the table is cut to the classes.
            unsafe { read_classes(isa, self.scores.slice(0, strip.clone()), None, table) };
            let peaks = strip_peaks(isa, table);
            isa.store_partial(&mut self.peaks[strip.clone()], peaks);
            if let Some(sums) = &mut self.sums {
                isa.store_partial(&mut sums[strip], strip_sums(isa, table, peaks));
            }
        }
    }

    #[inline(always)]
    fn run_frames<I: Isa>(&mut self, isa: I, frames: Range<usize>) {
        let (scores, classes) = (self.scores, self.scores.shape()[1]);
        let (pitch, group) = (classes.next_multiple_of(I::LANES), group_rows(classes));
        for start in frames.clone().step_by(group) {
            let rows = start..frames.end.min(start + group);
            let buffer = |frame: usize| (frame - start) * pitch..(frame - start + 1) * pitch;
            for frame in rows.clone() {
                let peak =
                    load_frame(isa, scores.index_axis(0, frame), &mut self.temp[buffer(frame)]);
                if !self.given {
                    self.peaks[frame] = peak;
                }
            }
            if let Some(sums) = &mut self.sums {
                let output = match &self.output {
                    Output::Nothing => scores,
                    Output::LogProbabilities(output) | Output::Probabilities(output, _) => {
                        output.as_view()
                    }
                };
                for frame in rows.clone() {
                    let upcoming = Upcoming {
                        scores: address(scores, frame + group),
                        output: address(output, frame),
                    };
                    let sum = exponentiate(
                        isa,
                        &mut self.temp[buffer(frame)],
                        self.peaks[frame],
                        upcoming,
                    );
                    if !self.given {
                        sums[frame] = sum;
                    }
                }
            }
            for frame in rows {
                let (values, sum) =
                    (&mut self.temp[buffer(frame)], self.sums.as_ref().map(|sums| sums[frame]));
                let (output, factor) = match (&mut self.output, sum) {
                    (Output::Nothing, _) => break,
                    (Output::Probabilities(output, weight), Some(sum)) => (output, *weight / sum),
                    (Output::Probabilities(output, _), None) => {
                        values.fill(0.0);
                        (output, 1.0)
                    }
                    (Output::LogProbabilities(output), Some(sum)) => {
                        read_row(isa, self.scores.index_axis(0, frame), values);
                        let (peak, log_sum) =
                            (isa.splat(self.peaks[frame]), math::ln(isa, isa.splat(sum)));
                        for vector in values.chunks_exact_mut(I::LANES) {
                            isa.store(vector, (isa.load(vector) - peak) - log_sum);
                        }
                        (output, 1.0)
                    }
                    (Output::LogProbabilities(output), None) => (output, 1.0),
                };
                store_frame(isa, values, factor, output.reborrow().index_axis(0, frame));
            }
        }
    }
}

impl Split for LogSoftmax<'_> {
    type Output = ();

    fn missing_scratch(&self) -> usize {
        if self.temp.is_empty() { softmax_len(self.scores.shape()[1]) } else { 0 }
    }

    fn run_with(&mut self, level: Level, worker: Worker, scratch: &mut [f32]) {
        let output = match &mut self.output {
            Output::Nothing => Output::Nothing,
            Output::LogProbabilities(output) => Output::LogProbabilities(output.reborrow()),
            Output::Probabilities(output, weight) => {
                Output::Probabilities(output.reborrow(), *weight)
            }
        };
        let temp = if self.temp.is_empty() { scratch } else { &mut *self.temp };
        let (scores, sums, given) = (self.scores, self.sums.as_deref_mut(), self.given);
        LogSoftmax { scores, peaks: self.peaks, sums, temp, output, given, streams: self.streams }
            .run(level, worker);
    }

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.peaks.len(), 1)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (scores, later_scores) = self.scores.split_at(0, at);
        let (peaks, later_peaks) = self.peaks.split_at_mut(at);
        let (sums, later_sums) = self.sums.map(|sums| sums.split_at_mut(at)).unzip();
        let (output, later_output) = self.output.split_at(at);
        (
            Self { scores, peaks, sums, output, ..self },
            Self {
                scores: later_scores,
                peaks: later_peaks,
                sums: later_sums,
                temp: &mut [],
                output: later_output,
                ..self
            },
        )
    }
}

/// The sums of the frames that [`read_classes`] put in `table`.
#[inline(always)]
fn strip_sums<I: Isa>(isa: I, table: &[f32], peaks: I::Float) -> I::Float {
    let (mut sum, mut quads) = (Sum::new(isa), table.chunks_exact(8 * I::LANES));
    for quad in quads.by_ref() {
        let mut terms = [isa.zero(); 4];
        for part in 0..4 {
            terms[part] = isa.load(&quad[2 * part * I::LANES..]);
        }
        terms = softmax_terms(isa, terms, peaks);
        sum.add((terms[0] + terms[1]) + (terms[2] + terms[3]));
    }
    for class in quads.remainder().chunks_exact(2 * I::LANES) {
        sum.add(softmax_terms(isa, [isa.load(class)], peaks)[0]);
    }
    sum.lanes()
}

/// The rows that the next steps will touch, as an address and the bytes of an element.
#[derive(Clone, Copy)]
struct Upcoming {
    scores: (*const u8, usize),
    output: (*const u8, usize),
}

/// A frame past the view stands for the next item's, which in a time-major batch lie beside these.
#[inline(always)]
pub(super) fn address(rows: Floats<2>, frame: usize) -> (*const u8, usize) {
    let ([frames, classes], stride) = (rows.shape(), rows.strides()[0]);
    let offset = match frame.checked_sub(frames) {
        Some(early) if stride > classes => early.wrapping_mul(stride).wrapping_add(classes),
        _ => frame.wrapping_mul(stride),
    };
    let size = rows.element_type().size();
    (rows.as_bytes_ptr().wrapping_add(offset.wrapping_mul(size)), size)
}

/// Widens a frame into `values`, pads it with −∞, and gives its peak.
#[inline(always)]
fn load_frame<I: Isa>(isa: I, scores: Floats<1>, values: &mut [f32]) -> f32 {
    #[inline(always)]
    fn dense<I: Isa, T: Element>(isa: I, scores: &[T], values: &mut [f32]) -> f32 {
        let lowest = isa.splat(f32::NEG_INFINITY);
        let (mut even, mut odd, mut valid) = (lowest, lowest, lowest.eq(lowest));
        let (whole, tail) = scores.split_at(scores.len() / I::LANES * I::LANES);
        let (values, last) = values.split_at_mut(whole.len());
        for (from, to) in whole.chunks_exact(I::LANES).zip(values.chunks_exact_mut(I::LANES)) {
            let vector = isa.load(from);
            isa.store(to, vector);
            (even, odd, valid) =
                (odd, vector.max(even), valid & vector.lt(isa.splat(f32::INFINITY)));
        }
        if !tail.is_empty() {
            let vector = isa.load_or(tail, f32::NEG_INFINITY);
            isa.store(last, vector);
            (even, valid) = (vector.max(even), valid & vector.lt(isa.splat(f32::INFINITY)));
        }
        if valid.all() { even.max(odd).reduce_max() } else { f32::NAN }
    }

    #[inline(never)]
    fn strided(scores: Floats<1>, values: &mut [f32]) -> f32 {
        values.fill(f32::NEG_INFINITY);
        (0..scores.len()).for_each(|class| values[class] = scores.get([class]));
        if values.iter().all(|&value| value < f32::INFINITY) {
            values.iter().fold(f32::NEG_INFINITY, |peak, &value| peak.max(value))
        } else {
            f32::NAN
        }
    }

    with_element!(scores.element_type(), |T| match scores.typed::<T>().as_slice() {
        Some(scores) => dense(isa, scores, values),
        None => strided(scores, values),
    })
}

/// Replaces each value by `exp(value − peak)`, and gives their sum.
///
/// This is the one pass that waits for no memory, so it fetches the other passes' rows.
#[inline(always)]
fn exponentiate<I: Isa>(isa: I, values: &mut [f32], peak: f32, upcoming: Upcoming) -> f32 {
    let (peak, mut sum) = (isa.splat(peak), Sum::new(isa));
    let Upcoming { mut scores, mut output } = upcoming;
    let mut quads = values.chunks_exact_mut(4 * I::LANES);
    for quad in quads.by_ref() {
        for (row, size) in [&mut scores, &mut output] {
            for _ in 0..I::LANES / 4 {
                isa.prefetch(*row);
                *row = row.wrapping_add(16 * *size);
            }
        }
        sum.add(exponentiate_quad(isa, quad, peak));
    }
    for (row, _) in [scores, output] {
        isa.prefetch(row);
    }
    for vector in quads.into_remainder().chunks_exact_mut(I::LANES) {
        for (row, size) in [&mut scores, &mut output] {
            *row = row.wrapping_add(I::LANES * *size);
            isa.prefetch(*row);
        }
        let [term] = softmax_terms(isa, [isa.load(vector)], peak);
        isa.store(vector, term);
        sum.add(term);
    }
    sum.reduce(isa)
}

/// Writes `factor` times the start of `values`.
#[inline(always)]
fn store_frame<I: Isa>(isa: I, values: &[f32], factor: f32, mut output: FloatsMut<1>) {
    with_element!(output.element_type(), |T| {
        if let Some(output) = output.reborrow().typed::<T>().into_slice() {
            let (len, factor) = (output.len(), isa.splat(factor));
            let Some(last) = len.checked_sub(I::LANES) else {
                return isa.store_partial(output, isa.load_partial(values) * factor);
            };
            for (to, from) in output.chunks_exact_mut(I::LANES).zip(values.chunks_exact(I::LANES)) {
                isa.store(to, isa.load(from) * factor);
            }
            // The last vector overlaps the one before it, which is cheaper than a partial one.
            isa.store(&mut output[last..], isa.load(&values[last..]) * factor);
            return;
        }
    });
    store_strided(values, factor, output);
}

#[inline(never)]
pub(super) fn store_strided(values: &[f32], factor: f32, mut output: FloatsMut<1>) {
    (0..output.len()).for_each(|class| output.set([class], values[class] * factor));
}
