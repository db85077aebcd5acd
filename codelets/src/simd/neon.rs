//! Four lanes: NEON, which is part of the compile target.

use core::arch::aarch64::*;
use core::mem::transmute;

use half::f16;

use super::isa::{FloatLanes, IntLanes, Isa, LANE_NUMBERS};
use super::memory::Memory;
use super::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Neon;
#[derive(Clone, Copy)]
pub(crate) struct Float(float32x4_t);
#[derive(Clone, Copy)]
pub(crate) struct Int(int32x4_t);
#[derive(Clone, Copy)]
pub(crate) struct Mask(uint32x4_t);

impl Vectors for Neon {
    const LANES: usize = 4;
    const REGISTERS: usize = 32;
    type Real = f32;
    type Float = Float;
    type Int = Int;
    type Mask = Mask;

    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn splat(self, value: f32) -> Float { Float(vdupq_n_f32(value)) }
        fn lane_numbers(self) -> Int { self.load_int(&LANE_NUMBERS) }
    }
}

impl Isa for Neon {
    has_doubles!();

    intrinsics! {
        unsafe fn read_f32(self, from: *const f32) -> Float { Float(vld1q_f32(from)) }
        unsafe fn write_f32(self, to: *mut f32, value: Float) { vst1q_f32(to, value.0) }
        // `vreinterpret_f16_*` would demand the `fp16` feature, which the conversions do not need.
        unsafe fn read_f16(self, from: *const f16) -> Float { Float(vcvt_f32_f16(transmute::<uint16x4_t, float16x4_t>(vld1_u16(from.cast())))) }
        unsafe fn write_f16(self, to: *mut f16, value: Float) { vst1_u16(to.cast(), transmute::<float16x4_t, uint16x4_t>(vcvt_f16_f32(value.0))) }
        unsafe fn read_u16(self, from: *const u16) -> Int { Int(vreinterpretq_s32_u32(vmovl_u16(vld1_u16(from)))) }
        unsafe fn write_u16(self, to: *mut u16, value: Int) { vst1_u16(to, vmovn_u32(vreinterpretq_u32_s32(value.0))) }
    }
}

operators!(Float: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);
operators!(Int: Add add vaddq_s32, Sub sub vsubq_s32, Mul mul vmulq_s32);
operators!(Int: BitAnd bitand vandq_s32, BitOr bitor vorrq_s32, BitXor bitxor veorq_s32);
operators!(Mask: BitAnd bitand vandq_u32, BitOr bitor vorrq_u32);

impl RealLanes for Float {
    type Real = f32;
    type Int = Int;
    type Mask = Mask;

    intrinsics! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmaq_f32(addend.0, self.0, factor.0)) }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmsq_f32(addend.0, self.0, factor.0)) }
        fn max(self, other: Self) -> Self { self.gt(other).select(self, other) }
        fn abs(self) -> Self { Self(vabsq_f32(self.0)) }
        fn lt(self, other: Self) -> Mask { Mask(vcltq_f32(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(vceqq_f32(self.0, other.0)) }
        fn to_bits(self) -> Int { Int(vreinterpretq_s32_f32(self.0)) }
        fn first(self) -> f32 { vgetq_lane_f32::<0>(self.0) }
        fn reduce_sum(self) -> f32 { vaddvq_f32(self.0) }
        fn reduce_max(self) -> f32 { vmaxvq_f32(self.0) }
        fn reduce_min(self) -> f32 { vminvq_f32(self.0) }
        fn permute(self, indices: Int) -> Self {
            let bytes = vmlaq_n_s32(vdupq_n_s32(0x0302_0100), vandq_s32(indices.0, vdupq_n_s32(3)), 0x0404_0404);
            Self(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(self.0), vreinterpretq_u8_s32(bytes))))
        }
        fn zip(self, other: Self) -> (Self, Self) { (Self(vzip1q_f32(self.0, other.0)), Self(vzip2q_f32(self.0, other.0))) }
    }
}

impl FloatLanes for Float {
    intrinsics! {
        fn min(self, other: Self) -> Self { self.lt(other).select(self, other) }
        fn le(self, other: Self) -> Mask { Mask(vcleq_f32(self.0, other.0)) }
        fn round_to_int(self) -> Int { Int(vcvtnq_s32_f32(self.0)) }
        fn shift_up(self, below: Self) -> Self { Self(vextq_f32::<3>(below.0, self.0)) }
        fn shift_down(self, above: Self) -> Self { Self(vextq_f32::<1>(self.0, above.0)) }
    }
}

impl BitLanes for Int {
    type Float = Float;
    type Mask = Mask;

    intrinsics! {
        fn min(self, other: Self) -> Self { Self(vminq_s32(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(vmaxq_s32(self.0, other.0)) }
        fn lt(self, other: Self) -> Mask { Mask(vcltq_s32(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(vceqq_s32(self.0, other.0)) }
        fn cast_float(self) -> Float { Float(vreinterpretq_f32_s32(self.0)) }
    }
}

impl IntLanes for Int {
    intrinsics! {
        fn shl(self, bits: i32) -> Self { Self(vshlq_s32(self.0, vdupq_n_s32(bits))) }
        fn shr(self, bits: i32) -> Self { Self(vshlq_s32(self.0, vdupq_n_s32(-bits))) }
        fn to_float(self) -> Float { Float(vcvtq_f32_s32(self.0)) }
    }
}

impl MaskLanes for Mask {
    type Float = Float;
    type Int = Int;

    intrinsics! {
        fn select(self, if_true: Float, if_false: Float) -> Float { Float(vbslq_f32(self.0, if_true.0, if_false.0)) }
        fn keep(self, value: Float) -> Float { Float(vreinterpretq_f32_u32(vandq_u32(self.0, vreinterpretq_u32_f32(value.0)))) }
        fn not(self) -> Self { Self(vmvnq_u32(self.0)) }
        fn bits(self) -> u32 { vaddvq_u32(vandq_u32(self.0, vld1q_u32([1, 2, 4, 8].as_ptr()))) }
        fn any(self) -> bool { vmaxvq_u32(self.0) != 0 }
    }
}
