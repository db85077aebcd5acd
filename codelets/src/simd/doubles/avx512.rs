//! Eight lanes of `f64`: AVX-512.

use core::arch::x86_64::*;

use super::{Doubles, Transfers};
use crate::simd::avx512::Avx512;
use crate::simd::memory::Memory;
use crate::simd::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

#[derive(Clone, Copy)]
pub(crate) struct Float(__m512d);
#[derive(Clone, Copy)]
pub(crate) struct Int(__m512i);
#[derive(Clone, Copy)]
pub(crate) struct Mask(__mmask8);

impl Vectors for Doubles<Avx512> {
    type Float = Float;
    type Int = Int;
    type Mask = Mask;

    same_as_singles!(Avx512);

    intrinsics! {
        fn splat(self, value: f64) -> Float { Float(_mm512_set1_pd(value)) }
        fn first_lanes(self, count: usize) -> Mask { Mask(((1u32 << count.min(8)) - 1) as u8) }
    }
}

impl Transfers for Doubles<Avx512> {
    intrinsics! {
        unsafe fn read_f64(self, from: *const f64) -> Float { Float(_mm512_loadu_pd(from)) }
        unsafe fn write_f64(self, to: *mut f64, value: Float) { _mm512_storeu_pd(to, value.0) }
        unsafe fn read_u32(self, from: *const u32) -> Float { Int(_mm512_cvtepu32_epi64(_mm256_loadu_si256(from.cast()))).cast_float() }
        unsafe fn write_u32(self, to: *mut u32, value: Float) { _mm256_storeu_si256(to.cast(), _mm512_cvtepi64_epi32(value.to_bits().0)) }
        unsafe fn read_f64_partial(self, from: *const f64, count: usize) -> Float { Float(_mm512_maskz_loadu_pd(self.first_lanes(count).0, from)) }
        unsafe fn read_u32_partial(self, from: *const u32, count: usize) -> Float {
            Int(_mm512_cvtepu32_epi64(_mm256_maskz_loadu_epi32(self.first_lanes(count).0, from.cast()))).cast_float()
        }
        unsafe fn write_f64_partial(self, to: *mut f64, value: Float, count: usize) { _mm512_mask_storeu_pd(to, self.first_lanes(count).0, value.0) }
    }
}

operators!(Float: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);
operators!(Int: Add add _mm512_add_epi64, BitAnd bitand _mm512_and_si512, BitXor bitxor _mm512_xor_si512);
operators!(Mask: BitAnd bitand u8::bitand, BitOr bitor u8::bitor);

impl RealLanes for Float {
    type Real = f64;
    type Int = Int;
    type Mask = Mask;

    intrinsics! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fmadd_pd(self.0, factor.0, addend.0)) }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fnmadd_pd(self.0, factor.0, addend.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_pd(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_pd(self.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0)) }
        fn to_bits(self) -> Int { Int(_mm512_castpd_si512(self.0)) }
        fn first(self) -> f64 { _mm512_cvtsd_f64(self.0) }
        fn reduce_sum(self) -> f64 { _mm512_reduce_add_pd(self.0) }
        fn reduce_max(self) -> f64 { _mm512_reduce_max_pd(self.0) }
        fn reduce_min(self) -> f64 { _mm512_reduce_min_pd(self.0) }
        fn permute(self, indices: Int) -> Self { Self(_mm512_permutexvar_pd(indices.0, self.0)) }
        fn zip(self, other: Self) -> (Self, Self) {
            let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
            let high = _mm512_add_epi64(low, _mm512_set1_epi64(4));
            (Self(_mm512_permutex2var_pd(self.0, low, other.0)), Self(_mm512_permutex2var_pd(self.0, high, other.0)))
        }
    }
}

impl BitLanes for Int {
    type Float = Float;
    type Mask = Mask;

    intrinsics! {
        fn min(self, other: Self) -> Self { Self(_mm512_min_epi64(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_epi64(self.0, other.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm512_cmplt_epi64_mask(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(_mm512_cmpeq_epi64_mask(self.0, other.0)) }
        fn cast_float(self) -> Float { Float(_mm512_castsi512_pd(self.0)) }
    }
}

impl MaskLanes for Mask {
    type Float = Float;
    type Int = Int;

    intrinsics! {
        fn select(self, if_true: Float, if_false: Float) -> Float { Float(_mm512_mask_blend_pd(self.0, if_false.0, if_true.0)) }
        fn keep(self, value: Float) -> Float { Float(_mm512_maskz_mov_pd(self.0, value.0)) }
        fn not(self) -> Self { Self(!self.0) }
        fn bits(self) -> u32 { u32::from(self.0) }
    }
}
