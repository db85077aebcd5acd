//! Vector `exp` and `ln`.

use core::f32::consts::LOG2_E;

use super::isa::{FloatLanes, IntLanes, Isa};
use super::portable::Portable;
use super::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

/// ln 2 in two parts. The first has nine bits, so its products with small integers are exact.
pub(crate) const LN_2_HIGH: f32 = 355.0 / 512.0;
pub(crate) const LN_2_LOW: f32 = -2.121_944_4e-4;

/// Adding this rounds a float below 2²² to an integer, which is then the sum's low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// [`exp`] is zero below this, so that it never makes a subnormal.
pub(crate) const EXP_FLOOR: f32 = -86.5;

/// The polynomial for `exp` within ln 2 / 2 of zero, highest power first.
pub(crate) const EXP_SERIES: [f32; 7] =
    [0.001_381_316, 0.008_369_41, 0.041_668_456, 0.166_665_15, 0.499_999_94, 1.0, 1.0];

/// `exp(x)` for `|x| ≤ ln 2 / 2`.
#[inline(always)]
pub(crate) fn exp_reduced<I: Isa>(isa: I, x: I::Float) -> I::Float {
    let mut sum = isa.splat(EXP_SERIES[0]);
    for &coefficient in &EXP_SERIES[1..] {
        sum = sum.mul_add(x, isa.splat(coefficient));
    }
    sum
}

/// `exp(x)` for `x ≤ 88`, within 2e-7 relative. Zero below [`EXP_FLOOR`], for −∞ and for NaN.
#[inline(always)]
pub(crate) fn exp<I: Isa>(isa: I, x: I::Float) -> I::Float {
    let in_range = x.ge(isa.splat(EXP_FLOOR));
    let rounded = x.mul_add(isa.splat(LOG2_E), isa.splat(ROUNDER));
    let power = rounded - isa.splat(ROUNDER);
    let rest = power.neg_mul_add(isa.splat(LN_2_LOW), power.neg_mul_add(isa.splat(LN_2_HIGH), x));
    in_range.keep((exp_reduced(isa, rest).to_bits() + rounded.to_bits().shl(23)).cast_float())
}

/// [`exp`] of one number, without a branch and with the same bits on every level. It saturates at 88.
#[inline]
pub(crate) fn exp_scalar(x: f32) -> f32 {
    let isa = Portable::<1>;
    exp(isa, isa.splat(88.0).min(isa.splat(x))).first()
}

/// `ln(x)` for positive, finite, normal `x`, within 2.5e-7 relative.
#[inline(always)]
pub(crate) fn ln<I: Isa>(isa: I, x: I::Float) -> I::Float {
    // x = 2^power · mantissa, with the mantissa between √½ and √2.
    let power = (x.to_bits() - isa.splat(core::f32::consts::FRAC_1_SQRT_2).to_bits()).shr(23);
    let excess = (x.to_bits() - power.shl(23)).cast_float() - isa.splat(1.0);
    // ln(1 + e) = 2 atanh(s) for s = e / (2 + e), and 2s = e − e·s keeps the leading term exact.
    let s = excess / (excess + isa.splat(2.0));
    let square = s * s;
    let mut series = isa.splat(2.0 / 9.0);
    for coefficient in [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0] {
        series = series.mul_add(square, isa.splat(coefficient));
    }
    let ln_mantissa = s.neg_mul_add(series.neg_mul_add(square, excess), excess);
    let power = power.to_float();
    power.mul_add(isa.splat(LN_2_HIGH), power.mul_add(isa.splat(LN_2_LOW), ln_mantissa))
}
