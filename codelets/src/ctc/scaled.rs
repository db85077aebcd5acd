//! Probabilities as an `f32` mantissa and an `i32` exponent.
//!
//! On long or confidently wrong input, states that matter lie thousands of bits below a frame's
//! largest, so every state has an exponent of its own. Mantissas are never below one, which rules out
//! subnormals. Zero is any number near 2^[`FLOOR`]: exponents saturate there, which can only add an
//! amount that is negligible beside a total above 2^[`TRUSTED`].

use crate::simd::prelude::*;

/// The least exponent. Two of them, less that of the largest total, still add up within an `i32`.
pub(super) const FLOOR: i32 = -(1 << 30) + (1 << 25);
/// A state below this is zero. It allows for a zero's growth over 3^`MAX_FRAMES` paths.
pub(super) const ALIVE: i32 = FLOOR + (1 << 27);
/// A total below this may owe something to the floor.
pub(super) const TRUSTED: i32 = FLOOR + (1 << 28);

/// The words of one zero.
pub(super) const ZERO: [f32; 2] = [1.0, f32::from_bits(FLOOR as u32)];

const BIAS: i32 = 127;

/// A vector of probabilities. In memory it is the mantissas, then the exponents.
#[derive(Clone, Copy)]
pub(super) struct Scaled<I: Isa> {
    pub(super) mantissa: I::Float,
    pub(super) exponent: I::Int,
}

/// 2^(`biased` − 127) for `biased ≤ 254`, and zero below the normal range.
#[inline(always)]
fn power_of_two<I: Isa>(isa: I, biased: I::Int) -> I::Float {
    biased.max(isa.splat_int(0)).shl(23).cast_float()
}

impl<I: Isa> Scaled<I> {
    #[inline(always)]
    pub(super) fn splat(isa: I, [mantissa, exponent]: [f32; 2]) -> Self {
        Self { mantissa: isa.splat(mantissa), exponent: isa.splat(exponent).to_bits() }
    }

    /// # Safety
    /// Two vectors must be readable.
    #[inline(always)]
    pub(super) unsafe fn read(isa: I, from: *const f32) -> Self {
        // SAFETY: the caller vouches for both vectors.
        unsafe {
            Self { mantissa: isa.read(from), exponent: isa.read(from.add(I::LANES)).to_bits() }
        }
    }

    /// # Safety
    /// Two vectors must be writable.
    #[inline(always)]
    pub(super) unsafe fn write(self, isa: I, to: *mut f32) {
        // SAFETY: the caller vouches for both vectors.
        unsafe {
            isa.write(to, self.mantissa);
            isa.write(to.add(I::LANES), self.exponent.cast_float());
        }
    }

    #[inline(always)]
    pub(super) fn load(isa: I, from: &[f32]) -> Self {
        Self { mantissa: isa.load(from), exponent: isa.load_int(&from[I::LANES..]) }
    }

    #[inline(always)]
    pub(super) fn store(self, isa: I, to: &mut [f32]) {
        isa.store(to, self.mantissa);
        isa.store_int(&mut to[I::LANES..], self.exponent);
    }

    /// The sum or, if `best`, the larger of the two. The bits are the lanes where `other` is larger, if `best`.
    #[inline(always)]
    pub(super) fn combine(self, isa: I, best: bool, other: Self) -> (Self, u32) {
        let exponent = self.exponent.max(other.exponent);
        let unit = exponent - isa.splat_int(BIAS);
        let (own_scale, other_scale) =
            (power_of_two(isa, self.exponent - unit), power_of_two(isa, other.exponent - unit));
        let own = self.mantissa * own_scale;
        if best {
            let other = other.mantissa * other_scale;
            (Self { mantissa: own.max(other), exponent }, own.lt(other).bits())
        } else {
            (Self { mantissa: other.mantissa.mul_add(other_scale, own), exponent }, 0)
        }
    }

    #[inline(always)]
    pub(super) fn times(self, isa: I, other: Self) -> Self {
        Self {
            mantissa: self.mantissa * other.mantissa,
            exponent: (self.exponent + other.exponent).max(isa.splat_int(FLOOR)),
        }
    }

    /// The same numbers with mantissas below two. A frame grows one at most 8.5-fold, so the product
    /// of two stays finite if this is done every 16 frames.
    #[inline(always)]
    pub(super) fn normalised(self, isa: I) -> Self {
        let excess = self.mantissa.to_bits().shr(23) - isa.splat_int(BIAS);
        Self {
            mantissa: (self.mantissa.to_bits() - excess.shl(23)).cast_float(),
            exponent: self.exponent + excess,
        }
    }

    /// `self · other · factor` as plain floats.
    #[inline(always)]
    pub(super) fn product_to_float(self, isa: I, other: Self, factor: Self) -> I::Float {
        let biased = self.exponent + other.exponent + (factor.exponent + isa.splat_int(BIAS));
        self.mantissa * other.mantissa * factor.mantissa * power_of_two(isa, biased)
    }

    /// Plain floats, with zero where the exponent is below `least`.
    #[inline(always)]
    pub(super) fn to_float(self, isa: I, least: i32) -> I::Float {
        self.exponent
            .gt(isa.splat_int(least - 1))
            .keep(power_of_two(isa, self.exponent + isa.splat_int(BIAS)))
            * self.mantissa
    }

    #[inline(always)]
    pub(super) fn select(mask: I::Mask, if_true: Self, if_false: Self) -> Self {
        Self {
            mantissa: mask.select(if_true.mantissa, if_false.mantissa),
            exponent: mask.select_int(if_true.exponent, if_false.exponent),
        }
    }

    #[inline(always)]
    pub(super) fn shift_up(self, below: Self) -> Self {
        let exponent = self.exponent.cast_float().shift_up(below.exponent.cast_float()).to_bits();
        Self { mantissa: self.mantissa.shift_up(below.mantissa), exponent }
    }

    #[inline(always)]
    pub(super) fn shift_down(self, above: Self) -> Self {
        let exponent = self.exponent.cast_float().shift_down(above.exponent.cast_float()).to_bits();
        Self { mantissa: self.mantissa.shift_down(above.mantissa), exponent }
    }

    /// The words of the first lane.
    #[inline(always)]
    pub(super) fn first(self) -> [f32; 2] {
        [self.mantissa.first(), self.exponent.cast_float().first()]
    }
}

/// Brings the mantissas of a row below two.
#[inline(always)]
pub(super) fn normalise<I: Isa>(isa: I, row: &mut [f32]) {
    for states in row.chunks_exact_mut(2 * I::LANES) {
        Scaled::load(isa, states).normalised(isa).store(isa, states);
    }
}
