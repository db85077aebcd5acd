//! The sum of a frame's exponentials, which CTC loss and decoding share.
#![allow(dead_code)]

use crate::simd::prelude::*;

/// Classes this far below a frame's best count as zero. Their probability is under 2e-22, and
/// scaling them could make subnormals.
pub(crate) const SOFTMAX_FLOOR: f32 = -50.0;

/// A sum of vectors with Kahan's compensation. In a plain sum, a confident class would swallow the
/// thousands of small ones in its lane.
#[derive(Clone, Copy)]
pub(crate) struct Sum<I: Isa> {
    total: I::Float,
    excess: I::Float,
}

impl<I: Isa> Sum<I> {
    #[inline(always)]
    pub(crate) fn new(isa: I) -> Self {
        Self { total: isa.zero(), excess: isa.zero() }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, value: I::Float) {
        let value = value - self.excess;
        let total = self.total + value;
        (self.excess, self.total) = ((total - self.total) - value, total);
    }

    /// The whole parts of the lanes add up exactly, so the result is rounded about once.
    #[inline(always)]
    pub(crate) fn reduce(self, isa: I) -> f32 {
        let whole = (self.total + isa.splat(math::ROUNDER)) - isa.splat(math::ROUNDER);
        whole.reduce_sum() + ((self.total - whole) - self.excess).reduce_sum()
    }
}

/// The largest of `scores`, and the logarithm of the sum of `exp(score − largest)`.
///
/// The largest is NaN if a score is NaN or +∞, and −∞ if all are; the logarithm then means nothing.
#[inline(always)]
pub(crate) fn log_sum_exp<I: Isa>(isa: I, scores: &[f32]) -> (f32, f32) {
    let (whole, tail) = scores.split_at(scores.len() / I::LANES * I::LANES);
    let tail = isa.load_or(tail, f32::NEG_INFINITY);
    let (mut peak, mut valid) = (tail, tail.lt(isa.splat(f32::INFINITY)));
    for vector in whole.chunks_exact(I::LANES) {
        let vector = isa.load(vector);
        (peak, valid) = (vector.max(peak), valid & vector.lt(isa.splat(f32::INFINITY)));
    }
    let peak = if valid.all() { peak.reduce_max() } else { f32::NAN };
    let mut sum = Sum::new(isa);
    sum.add(math::exp_above(isa, tail - isa.splat(peak), SOFTMAX_FLOOR));
    for vector in whole.chunks_exact(I::LANES) {
        sum.add(math::exp_above(isa, isa.load(vector) - isa.splat(peak), SOFTMAX_FLOOR));
    }
    (peak, math::ln(isa, isa.splat(sum.reduce(isa))).first())
}
