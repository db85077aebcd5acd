//! The vertices that turn posteriors into a gradient.

use core::ops::Range;

use super::scaled::{ALIVE, Scaled};
use super::{check_below, emissions_len, padded};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, FloatsMut, ViewMut, Worker};

/// Smaller probabilities and gradients are written as zero, so that weighting makes no subnormals.
const LEAST_EXPONENT: i32 = -73;
const LEAST_GRADIENT: f32 = 2e-22;

/// Zero in place of a gradient that is too small to write.
#[inline(always)]
pub(super) fn flushed<I: Isa>(isa: I, gradient: I::Float) -> I::Float {
    gradient.abs().ge(isa.splat(LEAST_GRADIENT)).keep(gradient)
}

/// The words of `rows` rows of posteriors over `frames` frames.
#[inline]
pub fn posteriors_len(frames: usize, rows: usize) -> usize {
    padded(frames).saturating_mul(rows)
}

/// Adds posteriors that were kept by state to those of their classes. Workers split the frames.
#[derive(Debug)]
pub struct ReduceStates<'a> {
    frames: usize,
    labels: &'a [u32],
    blank: u32,
    by_state: &'a [f32],
    classes: usize,
    by_class: &'a mut [f32],
}

impl<'a> ReduceStates<'a> {
    /// `by_state` has a row for each of `labels` and one for the blanks, and `by_class` has `classes` rows.
    ///
    /// # Errors
    /// If a label or the blank is not below `classes`, or a buffer is shorter than [`posteriors_len`].
    pub fn new(
        frames: usize,
        labels: &'a [u32],
        blank: usize,
        by_state: &'a [f32],
        classes: usize,
        by_class: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("frames", frames, super::MAX_FRAMES)?;
        check_below("labels", labels, classes)?;
        ArgumentError::check_blank(blank, classes.min(super::MAX_CLASSES))?;
        ArgumentError::check_length(
            "by_state",
            by_state.len(),
            posteriors_len(frames, labels.len() + 1),
        )?;
        ArgumentError::check_length("by_class", by_class.len(), posteriors_len(frames, classes))?;
        Ok(Self { frames, labels, blank: blank as u32, by_state, classes, by_class })
    }

    /// Does `worker`'s share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let frames = share(self, level, worker);
        dispatch!(level, |isa| self.run_frames(isa, frames));
    }

    #[inline(always)]
    fn run_frames<I: Isa>(&mut self, isa: I, frames: Range<usize>) {
        for start in frames.step_by(I::LANES) {
            let by_class = &mut self.by_class[self.classes * start..];
            let by_state = self.by_state[(self.labels.len() + 1) * start..].chunks_exact(I::LANES);
            for (&label, state) in self.labels.iter().chain([&self.blank]).zip(by_state) {
                let class = &mut by_class[label as usize * I::LANES..];
                isa.store(class, isa.load(class) + isa.load(state));
            }
        }
    }
}

impl Split for ReduceStates<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.frames, level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (by_state, later_states) = self.by_state.split_at((self.labels.len() + 1) * at);
        let (by_class, later_classes) = self.by_class.split_at_mut(self.classes * at);
        (
            Self { frames: at, by_state, by_class, ..self },
            Self {
                frames: self.frames - at,
                by_state: later_states,
                by_class: later_classes,
                ..self
            },
        )
    }
}

/// Writes `weight · (softmax − posterior)` for the classes of an emission table, or
/// `−weight · posterior` if the scores are log-probabilities. The blank's posterior is one minus the others.
///
/// It overwrites and never subtracts, so a narrow output is rounded once. Workers split the frames.
#[derive(Debug)]
pub struct Gradient<'a> {
    output: FloatsMut<'a, 2>,
    classes: Option<&'a [u32]>,
    blank: usize,
    emissions: &'a [f32],
    posteriors: &'a mut [f32],
    sums: Option<&'a [f32]>,
    weight: f32,
}

impl<'a> Gradient<'a> {
    /// `classes` is as it was for [`Emissions`](super::Emissions), `blank` is a row of that table, and
    /// `sums` are those of [`LogSoftmax`](super::LogSoftmax). The posteriors, by class, are used up.
    ///
    /// # Errors
    /// If a class or the blank is out of range, `sums` lacks one entry per frame, or a table is too short.
    #[inline]
    pub fn new(
        output: FloatsMut<'a, 2>,
        classes: Option<&'a [u32]>,
        blank: usize,
        emissions: &'a [f32],
        posteriors: &'a mut [f32],
        sums: Option<&'a [f32]>,
        weight: f32,
    ) -> Result<Self, ArgumentError> {
        let [frames, all] = output.shape();
        let rows = classes.map_or(all, <[u32]>::len);
        check_below("classes", classes.unwrap_or_default(), all)?;
        ArgumentError::check(blank < rows, "blank", blank, "a row of the emissions")?;
        ArgumentError::check_length("emissions", emissions.len(), emissions_len(frames, rows))?;
        ArgumentError::check_length("posteriors", posteriors.len(), posteriors_len(frames, rows))?;
        ArgumentError::check_shape("sums", [sums.map_or(frames, <[f32]>::len)], [frames])?;
        Ok(Self { output, classes, blank, emissions, posteriors, sums, weight })
    }

    /// Does `worker`'s share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let frames = share(self, level, worker);
        dispatch!(level, |isa| self.run_frames(isa, frames));
    }

    #[inline(always)]
    fn rows(&self) -> usize {
        self.classes.map_or(self.output.shape()[1], <[u32]>::len)
    }

    #[inline(always)]
    fn run_frames<I: Isa>(&mut self, isa: I, frames: Range<usize>) {
        let rows = self.rows();
        for start in frames.clone().step_by(I::LANES) {
            let strip = start..frames.end.min(start + I::LANES);
            let emissions = &self.emissions[2 * rows * start..][..2 * rows * I::LANES];
            let values = &mut self.posteriors[rows * start..][..rows * I::LANES];
            let inverse_sums = match self.sums {
                Some(sums) => isa.splat(1.0) / isa.load_or(&sums[strip.clone()], 1.0),
                None => isa.zero(),
            };
            let (mut even, mut odd) = (isa.zero(), isa.zero());
            for posterior in values.chunks_exact(I::LANES) {
                (even, odd) = (odd, even + isa.load(posterior));
            }
            // The last frame's posteriors are complete, so their sum is the strip's rounding drift.
            let drift = isa.splat(isa.to_array(even + odd)[strip.len() - 1]);
            // A masked blank's posterior is zero, and not the rounding error of the others' sum.
            let unmasked = Scaled::load(isa, &emissions[2 * self.blank * I::LANES..])
                .exponent
                .gt(isa.splat_int(ALIVE));
            let blank = &mut values[self.blank * I::LANES..];
            isa.store(
                blank,
                isa.load(blank) + unmasked.keep((drift - (even + odd)).max(isa.zero())),
            );
            let correction = isa.splat(1.0) / drift;
            for (value, emission) in
                values.chunks_exact_mut(I::LANES).zip(emissions.chunks_exact(2 * I::LANES))
            {
                let gradient = Scaled::load(isa, emission).to_float(isa, LEAST_EXPONENT)
                    * inverse_sums
                    - isa.load(value) * correction;
                isa.store(value, flushed(isa, gradient) * isa.splat(self.weight));
            }
            let output = self.output.reborrow().slice(0, strip);
            with_element!(output.element_type(), |T| match self.classes {
                None if output.has_dense_rows() => transpose_rows(isa, values, output.typed::<T>()),
                classes => scatter_rows(isa, values, classes, output.typed::<T>()),
            });
        }
    }
}

impl Split for Gradient<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.output.shape()[0], level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let rows = self.rows();
        let (output, later_output) = self.output.split_at(0, at);
        let (emissions, later_emissions) = self.emissions.split_at(2 * rows * at);
        let (posteriors, later_posteriors) = self.posteriors.split_at_mut(rows * at);
        let (sums, later_sums) = self.sums.map(|sums| sums.split_at(at)).unzip();
        (
            Self { output, emissions, posteriors, sums, ..self },
            Self {
                output: later_output,
                emissions: later_emissions,
                posteriors: later_posteriors,
                sums: later_sums,
                ..self
            },
        )
    }
}

/// Writes a vector of frames for every class.
#[inline(always)]
fn transpose_rows<I: Isa, T: Element>(isa: I, values: &[f32], mut output: ViewMut<T, 2>) {
    let ([frames, classes], frame_stride) = (output.shape(), output.strides()[0]);
    for start in (0..classes).step_by(I::LANES) {
        // The last square overlaps the one before it, if there is one.
        let start = start.min(classes.saturating_sub(I::LANES));
        let (to, len) = (output.as_mut_ptr().wrapping_add(start), classes.min(I::LANES));
        let (from, stride) =
            (values[start * I::LANES..][..len * I::LANES].as_ptr(), I::LANES as isize);
        // SAFETY: `from` has `len` vectors. The rows are dense, the frames are the view's, and the
        // elements end within a row.
        unsafe {
            if frames.min(classes) >= I::LANES {
                let square = squares::read_square(isa, from, stride);
                for frame in 0..I::LANES {
                    isa.write(to.add(frame * frame_stride), square[frame]);
                }
            } else {
                let mut square = [isa.zero(); MAX_LANES];
                squares::read_partial_square(isa, (from, stride), [len, I::LANES], &mut square);
                squares::write_lines(isa, (to, frame_stride as isize), &square[..frames], len);
            }
        }
    }
}

/// Writes a vector of frames for each of `classes`.
#[inline(always)]
fn scatter_rows<I: Isa, T: Element>(
    isa: I,
    values: &mut [f32],
    classes: Option<&[u32]>,
    mut output: ViewMut<T, 2>,
) {
    let ([frames, _], [frame_stride, class_stride]) = (output.shape(), output.strides());
    if size_of::<T>() < size_of::<f32>() {
        for row in values.chunks_exact_mut(I::LANES) {
            let wide = isa.load(row);
            // SAFETY: the row has room for a vector of any element.
            unsafe { isa.write(row.as_mut_ptr().cast::<T>(), wide) };
        }
    }
    // Frame by frame, so that the writes stay within a few pages and fetch the next frame's.
    for frame in 0..frames.min(I::LANES) {
        let to = output.as_mut_ptr().wrapping_add(frame * frame_stride);
        for (index, row) in values.chunks_exact(I::LANES).enumerate() {
            let element = to.wrapping_add(
                classes.map_or(index, |classes| classes[index] as usize) * class_stride,
            );
            isa.prefetch(element.wrapping_add(frame_stride));
            // SAFETY: the frame is one of the view's, the constructor checked the class, and the
            // row begins with a vector of elements.
            unsafe { *element = row.as_ptr().cast::<T>().add(frame).read() };
        }
    }
}
