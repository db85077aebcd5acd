//! Two lanes of `f64`: NEON.

use core::arch::aarch64::*;

use super::{Doubles, Transfers};
use crate::simd::memory::Memory;
use crate::simd::neon::Neon;
use crate::simd::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

#[derive(Clone, Copy)]
pub(crate) struct Float(float64x2_t);
#[derive(Clone, Copy)]
pub(crate) struct Int(int64x2_t);
#[derive(Clone, Copy)]
pub(crate) struct Mask(uint64x2_t);

impl Vectors for Doubles<Neon> {
    type Float = Float;
    type Int = Int;
    type Mask = Mask;

    same_as_singles!(Neon);

    intrinsics! {
        fn splat(self, value: f64) -> Float { Float(vdupq_n_f64(value)) }
    }
}

impl Transfers for Doubles<Neon> {
    intrinsics! {
        unsafe fn read_f64(self, from: *const f64) -> Float { Float(vld1q_f64(from)) }
        unsafe fn write_f64(self, to: *mut f64, value: Float) { vst1q_f64(to, value.0) }
        unsafe fn read_u32(self, from: *const u32) -> Float { Float(vreinterpretq_f64_u64(vmovl_u32(vld1_u32(from)))) }
        unsafe fn write_u32(self, to: *mut u32, value: Float) { vst1_u32(to, vmovn_u64(vreinterpretq_u64_f64(value.0))) }
    }
}

operators!(Float: Add add vaddq_f64, Sub sub vsubq_f64, Mul mul vmulq_f64, Div div vdivq_f64);
operators!(Int: Add add vaddq_s64, BitAnd bitand vandq_s64, BitXor bitxor veorq_s64);
operators!(Mask: BitAnd bitand vandq_u64, BitOr bitor vorrq_u64);

impl RealLanes for Float {
    type Real = f64;
    type Int = Int;
    type Mask = Mask;

    intrinsics! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmaq_f64(addend.0, self.0, factor.0)) }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmsq_f64(addend.0, self.0, factor.0)) }
        fn max(self, other: Self) -> Self { self.gt(other).select(self, other) }
        fn abs(self) -> Self { Self(vabsq_f64(self.0)) }
        fn lt(self, other: Self) -> Mask { Mask(vcltq_f64(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(vceqq_f64(self.0, other.0)) }
        fn to_bits(self) -> Int { Int(vreinterpretq_s64_f64(self.0)) }
        fn first(self) -> f64 { vgetq_lane_f64::<0>(self.0) }
        fn reduce_sum(self) -> f64 { vaddvq_f64(self.0) }
        fn reduce_max(self) -> f64 { vmaxvq_f64(self.0) }
        fn reduce_min(self) -> f64 { vminvq_f64(self.0) }
        fn permute(self, indices: Int) -> Self {
            Self(vbslq_f64(vtstq_s64(indices.0, vdupq_n_s64(1)), vdupq_laneq_f64::<1>(self.0), vdupq_laneq_f64::<0>(self.0)))
        }
        fn zip(self, other: Self) -> (Self, Self) { (Self(vzip1q_f64(self.0, other.0)), Self(vzip2q_f64(self.0, other.0))) }
    }
}

impl BitLanes for Int {
    type Float = Float;
    type Mask = Mask;

    intrinsics! {
        fn lt(self, other: Self) -> Mask { Mask(vcltq_s64(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(vceqq_s64(self.0, other.0)) }
        fn cast_float(self) -> Float { Float(vreinterpretq_f64_s64(self.0)) }
    }
}

impl MaskLanes for Mask {
    type Float = Float;
    type Int = Int;

    intrinsics! {
        fn select(self, if_true: Float, if_false: Float) -> Float { Float(vbslq_f64(self.0, if_true.0, if_false.0)) }
        fn keep(self, value: Float) -> Float { Float(vreinterpretq_f64_u64(vandq_u64(self.0, vreinterpretq_u64_f64(value.0)))) }
        fn not(self) -> Self { Self(veorq_u64(self.0, vdupq_n_u64(u64::MAX))) }
        fn bits(self) -> u32 { vaddvq_u64(vandq_u64(self.0, vld1q_u64([1, 2].as_ptr()))) as u32 }
    }
}
