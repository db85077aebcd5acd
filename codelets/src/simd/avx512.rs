//! Sixteen lanes: AVX-512 F, DQ, BW and VL.

use core::arch::x86_64::*;

use half::f16;

use super::isa::{FloatLanes, IntLanes, Isa, LANE_NUMBERS};
use super::memory::Memory;
use super::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Avx512(());
#[derive(Clone, Copy)]
pub(crate) struct Float(__m512);
#[derive(Clone, Copy)]
pub(crate) struct Int(__m512i);
#[derive(Clone, Copy)]
pub(crate) struct Mask(__mmask16);

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        super::cpuid::has_avx512().then_some(Self(()))
    }
}

impl Vectors for Avx512 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Real = f32;
    type Float = Float;
    type Int = Int;
    type Mask = Mask;

    enter_with!("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,f16c,bmi1,bmi2,popcnt");

    intrinsics! {
        fn splat(self, value: f32) -> Float { Float(_mm512_set1_ps(value)) }
        fn lane_numbers(self) -> Int { self.load_int(&LANE_NUMBERS) }
        fn first_lanes(self, count: usize) -> Mask { Mask(((1u32 << count.min(16)) - 1) as u16) }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    #[inline(always)]
    fn prefetch_far<T>(self, address: *const T) {
        // SAFETY: as in `prefetch`.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}

impl Isa for Avx512 {
    has_doubles!();

    intrinsics! {
        unsafe fn read_f32(self, from: *const f32) -> Float { Float(_mm512_loadu_ps(from)) }
        unsafe fn write_f32(self, to: *mut f32, value: Float) { _mm512_storeu_ps(to, value.0) }
        unsafe fn read_f16(self, from: *const f16) -> Float { Float(_mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))) }
        unsafe fn write_f16(self, to: *mut f16, value: Float) { _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value.0)) }
        unsafe fn read_u16(self, from: *const u16) -> Int { Int(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))) }
        unsafe fn write_u16(self, to: *mut u16, value: Int) { _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(value.0)) }
        unsafe fn read_f32_partial(self, from: *const f32, count: usize) -> Float { Float(_mm512_maskz_loadu_ps(self.first_lanes(count).0, from)) }
        unsafe fn read_f16_partial(self, from: *const f16, count: usize) -> Float {
            Float(_mm512_cvtph_ps(_mm256_maskz_loadu_epi16(self.first_lanes(count).0, from.cast())))
        }
        unsafe fn read_u16_partial(self, from: *const u16, count: usize) -> Int {
            Int(_mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(self.first_lanes(count).0, from.cast())))
        }
        unsafe fn write_f32_partial(self, to: *mut f32, value: Float, count: usize) { _mm512_mask_storeu_ps(to, self.first_lanes(count).0, value.0) }
        unsafe fn stream_f32(self, to: *mut f32, value: Float) { _mm512_stream_ps(to, value.0) }
        fn compress(self, value: Float, bits: u32) -> Float { Float(_mm512_maskz_compress_ps(bits as u16, value.0)) }
        fn stream_fence(self) { _mm_sfence() }
    }
}

operators!(Float: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
operators!(Int: Add add _mm512_add_epi32, Sub sub _mm512_sub_epi32, Mul mul _mm512_mullo_epi32);
operators!(Int: BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512, BitXor bitxor _mm512_xor_si512);
operators!(Mask: BitAnd bitand u16::bitand, BitOr bitor u16::bitor);

impl RealLanes for Float {
    type Real = f32;
    type Int = Int;
    type Mask = Mask;

    intrinsics! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)) }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fnmadd_ps(self.0, factor.0, addend.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_ps(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_ps(self.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0)) }
        fn to_bits(self) -> Int { Int(_mm512_castps_si512(self.0)) }
        fn first(self) -> f32 { _mm512_cvtss_f32(self.0) }
        fn reduce_sum(self) -> f32 { _mm512_reduce_add_ps(self.0) }
        fn reduce_max(self) -> f32 { _mm512_reduce_max_ps(self.0) }
        fn reduce_min(self) -> f32 { _mm512_reduce_min_ps(self.0) }
        fn permute(self, indices: Int) -> Self { Self(_mm512_permutexvar_ps(indices.0, self.0)) }
        fn zip(self, other: Self) -> (Self, Self) {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            (Self(_mm512_permutex2var_ps(self.0, low, other.0)), Self(_mm512_permutex2var_ps(self.0, high, other.0)))
        }
    }
}

impl FloatLanes for Float {
    intrinsics! {
        fn min(self, other: Self) -> Self { Self(_mm512_min_ps(self.0, other.0)) }
        fn le(self, other: Self) -> Mask { Mask(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(self.0, other.0)) }
        fn round_to_int(self) -> Int { Int(_mm512_cvtps_epi32(self.0)) }
        fn shift_up(self, below: Self) -> Self { Int(_mm512_alignr_epi32::<15>(self.to_bits().0, below.to_bits().0)).cast_float() }
        fn shift_down(self, above: Self) -> Self { Int(_mm512_alignr_epi32::<1>(above.to_bits().0, self.to_bits().0)).cast_float() }
    }
}

impl BitLanes for Int {
    type Float = Float;
    type Mask = Mask;

    intrinsics! {
        fn min(self, other: Self) -> Self { Self(_mm512_min_epi32(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_epi32(self.0, other.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm512_cmplt_epi32_mask(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(_mm512_cmpeq_epi32_mask(self.0, other.0)) }
        fn cast_float(self) -> Float { Float(_mm512_castsi512_ps(self.0)) }
    }
}

impl IntLanes for Int {
    intrinsics! {
        fn shl(self, bits: i32) -> Self { Self(_mm512_sll_epi32(self.0, _mm_cvtsi32_si128(bits))) }
        fn shr(self, bits: i32) -> Self { Self(_mm512_sra_epi32(self.0, _mm_cvtsi32_si128(bits))) }
        fn to_float(self) -> Float { Float(_mm512_cvtepi32_ps(self.0)) }
    }
}

impl MaskLanes for Mask {
    type Float = Float;
    type Int = Int;

    intrinsics! {
        fn select(self, if_true: Float, if_false: Float) -> Float { Float(_mm512_mask_blend_ps(self.0, if_false.0, if_true.0)) }
        fn keep(self, value: Float) -> Float { Float(_mm512_maskz_mov_ps(self.0, value.0)) }
        fn not(self) -> Self { Self(!self.0) }
        fn bits(self) -> u32 { u32::from(self.0) }
    }
}
