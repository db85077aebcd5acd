//! Reads one frame: widens it, normalises it, and finds where pruning cuts it.

use super::lanes::{GRAIN, NEVER, for_vectors};
use super::limits::check_classes;
use super::pruning::Pruning;
use super::status::Status;
use super::top_classes::keep_top;
use crate::Input;
use crate::simd::prelude::*;
use crate::{ArgumentError, Floats};

/// One frame's scores, ready for the vertices.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The input, widened and padded.
    pub(crate) row: &'a [f32],
    pub(crate) classes: usize,
    pub(crate) blank: u32,
    /// The first class that has the largest input, `max`.
    pub(crate) best: u32,
    pub(crate) max: f32,
    /// The log-probability of the best class.
    pub(crate) top: f32,
    /// The score of the best class. A search sets it so that its beams stay near zero.
    pub(crate) shift: f32,
    /// Pruning keeps the inputs from this up.
    pub(crate) cut: f32,
}

/// What reading a frame needs to know.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub blank: u32,
    pub input: Input,
    pub least_log_prob: f32,
    pub top_classes: usize,
}

impl<'a> Frame<'a> {
    /// Reads `scores` into `buffer`, which must hold them padded to a multiple of [`GRAIN`].
    /// The inner error says why the frame cannot be decoded, and calls it frame 0.
    ///
    /// # Errors
    /// If the buffer is too short, the blank is no class, or the pruning is out of range.
    pub fn read(
        level: Level,
        scores: Floats<'_, 1>,
        blank: usize,
        input: Input,
        pruning: &Pruning,
        buffer: &'a mut [f32],
    ) -> Result<Result<Self, Status>, ArgumentError> {
        check_classes(scores.len(), blank)?;
        pruning.check()?;
        ArgumentError::check_length("buffer", buffer.len(), scores.len().next_multiple_of(GRAIN))?;
        let reader = Reader::new(blank, input, pruning);
        Ok(dispatch!(level, |isa| reader.read(isa, scores, 0, buffer)))
    }

    /// For an update that only drops beams.
    pub(crate) fn empty(blank: u32) -> Self {
        Self { row: &[], classes: 0, blank, best: blank, max: 0.0, top: 0.0, shift: 0.0, cut: 0.0 }
    }

    /// The log-probability of a class before pruning; −∞ past the last class.
    #[inline]
    pub fn log_prob(&self, class: u32) -> f32 {
        self.row.get(class as usize).map_or(NEVER, |input| (input - self.max) + self.top)
    }

    /// What a class adds to a beam's score, before pruning.
    #[inline(always)]
    pub(crate) fn score(&self, class: u32) -> f32 {
        (self.row[class as usize] - self.max) + self.shift
    }

    /// How far below the pruning cut a class is; not positive if it is kept.
    #[inline(always)]
    pub(crate) fn shortfall(&self, class: u32) -> f32 {
        self.cut - self.row[class as usize]
    }

    /// [`score`](Self::score) for a vector of inputs.
    #[inline(always)]
    pub(crate) fn scores<I: Isa>(&self, isa: I, inputs: I::Float) -> I::Float {
        (inputs - isa.splat(self.max)) + isa.splat(self.shift)
    }

    /// Whether pruning, even if eased by `reprieve`, leaves nothing but the blank.
    #[inline(always)]
    pub(crate) fn is_silent<I: Isa>(&self, isa: I, reprieve: f32) -> bool {
        let mut kept = 0;
        if self.best == self.blank {
            for inputs in self.row.chunks_exact(I::LANES) {
                kept += self.kept(isa, isa.load(inputs), isa.splat(reprieve)).bits().count_ones();
            }
        }
        kept == 1
    }

    /// The inputs that pruning keeps, if eased by `reprieves`.
    #[inline(always)]
    pub(crate) fn kept<I: Isa>(&self, isa: I, inputs: I::Float, reprieves: I::Float) -> I::Mask {
        (isa.splat(self.cut) - inputs).le(reprieves)
    }

    pub(crate) fn check_class(&self, class: u32) -> Result<(), ArgumentError> {
        let is_token = (class as usize) < self.classes && class != self.blank;
        ArgumentError::check(is_token, "class", class, "a class of the frame other than the blank")
    }
}

impl Reader {
    pub fn new(blank: usize, input: Input, pruning: &Pruning) -> Self {
        let least_log_prob = libm::logf(pruning.min_probability);
        Self { blank: blank as u32, input, least_log_prob, top_classes: pruning.top_classes }
    }

    #[inline(always)]
    pub fn read<'a, I: Isa>(
        &self,
        isa: I,
        scores: Floats<'_, 1>,
        frame: usize,
        buffer: &'a mut [f32],
    ) -> Result<Frame<'a>, Status> {
        let classes = scores.len();
        let row = &mut buffer[..classes.next_multiple_of(I::LANES)];
        let mut max = if scores.has_dense_rows() {
            with_element!(scores.element_type(), |T| {
                widen(isa, scores.typed::<T>().as_slice().unwrap_or_default(), row)
            })
        } else {
            widen_strided(scores, row)
        };
        if self.input == Input::Probs && max != f32::INFINITY {
            max = take_logarithms(isa, row, classes);
        }
        if !max.is_finite() {
            let failure = if max == NEVER {
                Status::Impossible { frame }
            } else {
                Status::NotFinite { frame }
            };
            return Err(failure);
        }
        let best = first_equal(isa, row, max);
        let top = match self.input {
            Input::Logits => -libm::log1pf(odds_against(isa, row, max, best)),
            Input::LogProbs | Input::Probs => max,
        };
        let mut cut = ((max - top) + self.least_log_prob).clamp(f32::MIN, max);
        if self.top_classes < classes {
            cut = outline!(isa, keep_top(isa, row, self.top_classes, cut, max));
        }
        Ok(Frame { row, classes, blank: self.blank, best, max, top, shift: top, cut })
    }
}

/// Fills `row`, and gives its largest value: +∞ if it holds NaN.
#[inline(always)]
fn widen<I: Isa, T: Element>(isa: I, scores: &[T], row: &mut [f32]) -> f32 {
    let whole = scores.len() - scores.len() % I::LANES;
    let mut most = isa.splat(NEVER);
    for (from, to) in scores.chunks_exact(I::LANES).zip(row.chunks_exact_mut(I::LANES)) {
        let inputs = isa.load(from);
        isa.store(to, inputs);
        most = inputs.min(isa.splat(f32::INFINITY)).max(most);
    }
    if whole < scores.len() {
        let inputs = isa.load_or(&scores[whole..], NEVER);
        isa.store(&mut row[whole..], inputs);
        most = inputs.min(isa.splat(f32::INFINITY)).max(most);
    }
    most.reduce_max()
}

/// Replaces a row of probabilities by their logarithms, and gives the largest: +∞ if one is negative.
fn take_logarithms<I: Isa>(isa: I, row: &mut [f32], classes: usize) -> f32 {
    outline!(isa, {
        row[classes..].fill(0.0);
        let mut most = isa.splat(NEVER);
        for values in row.chunks_exact_mut(I::LANES) {
            let probabilities = isa.load(values);
            let (normal, excess) = math::without_subnormals(isa, probabilities);
            let logs = excess
                .to_float()
                .neg_mul_add(isa.splat(core::f32::consts::LN_2), math::ln(isa, normal));
            let logs = probabilities.gt(isa.zero()).select(logs, isa.splat(NEVER));
            isa.store(values, logs);
            most = probabilities.lt(isa.zero()).select(isa.splat(f32::INFINITY), logs).max(most);
        }
        most.reduce_max()
    })
}

fn widen_strided(scores: Floats<'_, 1>, row: &mut [f32]) -> f32 {
    row[scores.len()..].fill(NEVER);
    let mut most = NEVER;
    for class in 0..scores.len() {
        row[class] = scores.get([class]);
        most = most.max(row[class].min(f32::INFINITY));
    }
    most
}

#[inline(always)]
fn first_equal<I: Isa>(isa: I, row: &[f32], value: f32) -> u32 {
    let none = isa.splat(row.len() as f32);
    let (mut classes, mut first) = (isa.lane_numbers().to_float(), none);
    for inputs in row.chunks_exact(I::LANES) {
        first = isa.load(inputs).eq(isa.splat(value)).select(classes, none).min(first);
        classes = classes + isa.splat(I::LANES as f32);
    }
    first.reduce_min() as u32
}

/// The probability of all other classes over that of the best. Leaving the best out of the sum
/// keeps the small losses of confident frames, which add up in a long utterance.
#[inline(always)]
fn odds_against<I: Isa>(isa: I, row: &[f32], max: f32, best: u32) -> f32 {
    // Short runs keep the rounding of a large vocabulary's sum small.
    const RUN: usize = 1024;
    let (mut classes, mut odds) = (isa.lane_numbers(), 0.0);
    for run in row.chunks(RUN) {
        let mut sum = isa.zero();
        for_vectors!(at in 0..run.len(), I, {
            let ratios = math::exp(isa, isa.load(&run[at..]) - isa.splat(max));
            sum = sum + classes.eq(isa.splat_int(best as i32)).select(isa.zero(), ratios);
            classes = classes + isa.splat_int(I::LANES as i32);
        });
        odds += f64::from(sum.reduce_sum());
    }
    odds as f32
}
