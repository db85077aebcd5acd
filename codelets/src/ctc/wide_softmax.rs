//! The softmax of long rows of `f32`, in one loop that keeps memory and arithmetic busy together.
//!
//! Each pass finds the peak of one frame, exponentiates the frame before it, and writes the one
//! before that. Only the first waits for memory; the others find their rows in the cache.

use core::ops::Range;

use super::log_softmax::address;
use super::terms::{Sum, softmax_terms};
use crate::simd::prelude::*;
use crate::{View, ViewMut};

/// Below this, the ends of a row cost more than the loop saves.
pub(super) const LEAST_WIDE_CLASSES: usize = 256;

/// The words of a cache line and of a page.
const LINE: usize = 16;
const PAGE: usize = 1024;
/// A long row is fetched in parts side by side, since one page at a time keeps too few reads in flight.
const STREAMS: usize = 4;

/// Where `weight` times the softmax goes.
pub(super) struct WideOutput<'a> {
    pub(super) rows: ViewMut<'a, f32, 2>,
    pub(super) weight: f32,
    /// Whether the stores bypass the cache.
    pub(super) streams: bool,
}

/// Frames with dense rows of at least [`LEAST_WIDE_CLASSES`].
pub(super) struct WideSoftmax<'a> {
    pub(super) scores: View<'a, f32, 2>,
    pub(super) peaks: &'a mut [f32],
    pub(super) sums: &'a mut [f32],
    pub(super) terms: &'a mut [f32],
    pub(super) output: Option<WideOutput<'a>>,
}

/// The largest of some scores.
#[derive(Clone, Copy)]
struct Peak<I: Isa> {
    largest: I::Float,
    is_valid: I::Mask,
}

impl<I: Isa> Peak<I> {
    #[inline(always)]
    fn new(isa: I) -> Self {
        let largest = isa.splat(f32::NEG_INFINITY);
        Self { largest, is_valid: largest.eq(largest) }
    }

    #[inline(always)]
    fn add(&mut self, isa: I, scores: I::Float) {
        self.largest = scores.max(self.largest);
        self.is_valid = self.is_valid & scores.lt(isa.splat(f32::INFINITY));
    }

    /// Adds the rest of a row, which has at least one vector, from `start` on.
    #[inline(always)]
    fn finish(mut self, isa: I, row: &[f32], start: usize) -> f32 {
        for scores in row[start..].chunks_exact(I::LANES) {
            self.add(isa, isa.load(scores));
        }
        self.add(isa, isa.load(&row[row.len() - I::LANES..]));
        if self.is_valid.all() { self.largest.reduce_max() } else { f32::NAN }
    }
}

/// A row that is being written, from its first whole vector on.
struct Outgoing<'a> {
    row: &'a mut [f32],
    head: usize,
    factor: f32,
    streams: bool,
}

impl<'a> Outgoing<'a> {
    /// Writes the elements before the first aligned vector.
    #[inline(always)]
    fn begin<I: Isa>(
        isa: I,
        output: &'a mut WideOutput,
        frame: usize,
        sum: f32,
        terms: &[f32],
    ) -> Self {
        let row = output.rows.reborrow().index_axis::<1>(0, frame).into_slice().unwrap_or_default();
        let (head, factor) =
            ((row.as_ptr().addr() / 4).wrapping_neg() % I::LANES, output.weight / sum);
        isa.store_partial(&mut row[..head], isa.load(terms) * isa.splat(factor));
        Self { row, head, factor, streams: output.streams }
    }

    /// # Safety
    /// `start` must be a multiple of the lanes, and the row and `terms` must have a vector that far
    /// past the head. A fence must follow.
    #[inline(always)]
    unsafe fn write<I: Isa>(&mut self, isa: I, terms: *const f32, start: usize) {
        // SAFETY: the caller vouches for the vector, which the head has aligned.
        unsafe {
            let value = isa.read(terms.add(self.head + start)) * isa.splat(self.factor);
            let to = self.row.as_mut_ptr().add(self.head + start);
            if self.streams { isa.stream_f32(to, value) } else { isa.write(to, value) }
        }
    }

    /// Writes the rest, from `start` past the head on. A fence must follow.
    #[inline(always)]
    fn finish<I: Isa>(mut self, isa: I, terms: &[f32], mut start: usize) {
        let terms = &terms[..self.row.len()];
        while self.head + start + I::LANES <= terms.len() {
            // SAFETY: the condition leaves room for a vector, and `start` counts whole ones.
            unsafe { self.write(isa, terms.as_ptr(), start) };
            start += I::LANES;
        }
        let rest = self.head + start..;
        isa.store_partial(
            &mut self.row[rest.clone()],
            isa.load_partial(&terms[rest]) * isa.splat(self.factor),
        );
    }
}

impl WideSoftmax<'_> {
    pub(super) fn run<I: Isa>(&mut self, isa: I, frames: Range<usize>) {
        outline!(isa, {
            let (scores, classes, last) = (self.scores, self.scores.shape()[1], frames.end - 1);
            let row = |frame: usize| {
                &scores.index_axis::<1>(0, frame.min(last)).as_slice().unwrap_or_default()
                    [..classes]
            };
            let terms = &mut self.terms[..classes.next_multiple_of(I::LANES)];
            // Whole groups of four vectors, with room after them for the head of an outgoing row.
            let grouped = (classes - I::LANES) / (4 * I::LANES) * (4 * I::LANES);
            let is_long = classes >= STREAMS * PAGE;
            self.peaks[frames.start] = Peak::new(isa).finish(isa, row(frames.start), 0);
            for frame in frames.clone() {
                let (own, next) = (row(frame), row(frame + 1));
                let later = address(scores.into(), frame + 2).0.cast::<f32>();
                let (peak, mut next_peak, mut sum) =
                    (isa.splat(self.peaks[frame]), Peak::new(isa), Sum::new(isa));
                let own_output = match &self.output {
                    Some(output) if !output.streams => {
                        Some(output.rows.as_view().index_axis::<1>(0, frame).as_ptr())
                    }
                    _ => None,
                };
                let keeps_terms = self.output.is_some();
                let mut outgoing = match &mut self.output {
                    Some(output) if frame > frames.start => {
                        Some(Outgoing::begin(isa, output, frame - 1, self.sums[frame - 1], terms))
                    }
                    _ => None,
                };
                for start in (0..grouped).step_by(4 * I::LANES) {
                    for line in (0..I::LANES / 4).map(|line| start / LINE + line) {
                        let in_parts = line % STREAMS * (grouped / STREAMS) + line / STREAMS * LINE;
                        fetch(
                            isa,
                            is_long,
                            later,
                            own_output,
                            if is_long { in_parts } else { line * LINE },
                        );
                    }
                    let (mut group, kept) = ([isa.zero(); 4], terms.as_mut_ptr());
                    // SAFETY: every row has a vector more than the groups, and the fence is below.
                    unsafe {
                        if let Some(outgoing) = &mut outgoing {
                            for part in 0..4 {
                                outgoing.write(isa, kept, start + part * I::LANES);
                            }
                        }
                        for part in 0..4 {
                            next_peak
                                .add(isa, isa.read(next.as_ptr().add(start + part * I::LANES)));
                            group[part] = isa.read(own.as_ptr().add(start + part * I::LANES));
                        }
                        group = softmax_terms(isa, group, peak);
                        for part in 0..if keeps_terms { 4 } else { 0 } {
                            isa.write(kept.add(start + part * I::LANES), group[part]);
                        }
                    }
                    sum.add((group[0] + group[1]) + (group[2] + group[3]));
                }
                if let Some(outgoing) = outgoing {
                    outgoing.finish(isa, terms, grouped);
                }
                for start in (grouped..classes).step_by(I::LANES) {
                    fetch(isa, is_long, later, own_output, start);
                    let scores =
                        isa.load_or(&own[start..classes.min(start + I::LANES)], f32::NEG_INFINITY);
                    let [term] = softmax_terms(isa, [scores], peak);
                    isa.store(&mut terms[start..], term);
                    sum.add(term);
                }
                self.sums[frame] = sum.reduce(isa);
                if frame < last {
                    self.peaks[frame + 1] = next_peak.finish(isa, next, grouped);
                }
            }
            if let Some(output) = &mut self.output {
                Outgoing::begin(isa, output, last, self.sums[last], terms).finish(isa, terms, 0);
                isa.stream_fence();
            }
        })
    }
}

/// Short rows gain from stopping at the second-level cache, and long ones lose.
#[inline(always)]
fn fetch<I: Isa>(
    isa: I,
    is_long: bool,
    scores: *const f32,
    output: Option<*const f32>,
    word: usize,
) {
    if is_long {
        isa.prefetch(scores.wrapping_add(word))
    } else {
        isa.prefetch_far(scores.wrapping_add(word))
    }
    if let Some(output) = output {
        isa.prefetch_far(output.wrapping_add(word));
    }
}
