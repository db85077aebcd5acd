//! The terms of a softmax, and their sum.

use core::f32::consts::{LN_2, LOG2_E};

use crate::simd::prelude::*;

/// Classes this far below a frame's best count as zero. Their probability is under 2e-22, and
/// scaling them could make subnormals.
const SOFTMAX_FLOOR: f32 = -50.0;

/// `exp(score − peak)` for `N` vectors, step by step across them, since one alone is a chain of
/// forty cycles. The subtraction has already rounded, so ln 2 needs no second part.
#[inline(always)]
pub(super) fn softmax_terms<I: Isa, const N: usize>(
    isa: I,
    scores: [I::Float; N],
    peak: I::Float,
) -> [I::Float; N] {
    // The rounded sum's low bits are then the power's biased exponent.
    let rounder = isa.splat(math::ROUNDER + 127.0);
    let (mut rests, mut scales, mut terms) = (scores, scores, [isa.splat(math::EXP_SERIES[0]); N]);
    for part in 0..N {
        let difference = scores[part] - peak;
        let counts = difference.ge(isa.splat(SOFTMAX_FLOOR));
        let rounded = difference.mul_add(isa.splat(LOG2_E), rounder);
        rests[part] = counts.keep((rounded - rounder).neg_mul_add(isa.splat(LN_2), difference));
        scales[part] = counts.keep(rounded.to_bits().shl(23).cast_float());
    }
    for &coefficient in &math::EXP_SERIES[1..] {
        for part in 0..N {
            terms[part] = terms[part].mul_add(rests[part], isa.splat(coefficient));
        }
    }
    for part in 0..N {
        terms[part] = terms[part] * scales[part];
    }
    terms
}

/// Replaces four vectors of scores by their terms, and gives the sum of those.
#[inline(always)]
pub(super) fn exponentiate_quad<I: Isa>(isa: I, quad: &mut [f32], peak: I::Float) -> I::Float {
    let mut terms = [isa.zero(); 4];
    for part in 0..4 {
        terms[part] = isa.load(&quad[part * I::LANES..]);
    }
    terms = softmax_terms(isa, terms, peak);
    for part in 0..4 {
        isa.store(&mut quad[part * I::LANES..], terms[part]);
    }
    (terms[0] + terms[1]) + (terms[2] + terms[3])
}

/// A sum of vectors with Kahan's compensation. In a plain sum, a confident class would swallow the
/// thousands of small ones in its lane.
#[derive(Clone, Copy)]
pub(super) struct Sum<I: Isa> {
    total: I::Float,
    excess: I::Float,
}

impl<I: Isa> Sum<I> {
    #[inline(always)]
    pub(super) fn new(isa: I) -> Self {
        Self { total: isa.zero(), excess: isa.zero() }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, value: I::Float) {
        let value = value - self.excess;
        let total = self.total + value;
        (self.excess, self.total) = ((total - self.total) - value, total);
    }

    #[inline(always)]
    pub(super) fn lanes(self) -> I::Float {
        self.total - self.excess
    }

    /// The whole parts of the lanes add up exactly, so the result is rounded about once.
    #[inline(always)]
    pub(super) fn reduce(self, isa: I) -> f32 {
        let whole = (self.total + isa.splat(math::ROUNDER)) - isa.splat(math::ROUNDER);
        whole.reduce_sum() + ((self.total - whole) - self.excess).reduce_sum()
    }
}
