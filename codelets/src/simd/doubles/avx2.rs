//! Four lanes of `f64`: AVX2 with FMA.

use core::arch::x86_64::*;

use super::{Doubles, Transfers};
use crate::simd::avx2::Avx2;
use crate::simd::memory::Memory;
use crate::simd::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

#[derive(Clone, Copy)]
pub(crate) struct Float(__m256d);
#[derive(Clone, Copy)]
pub(crate) struct Int(__m256i);
#[derive(Clone, Copy)]
pub(crate) struct Mask(__m256d);

impl Vectors for Doubles<Avx2> {
    type Float = Float;
    type Int = Int;
    type Mask = Mask;

    same_as_singles!(Avx2);

    intrinsics! {
        fn splat(self, value: f64) -> Float { Float(_mm256_set1_pd(value)) }
        fn transpose(self, rows: &mut [Float]) {
            let rows = &mut rows[..4];
            let upper = [_mm256_unpacklo_pd(rows[0].0, rows[1].0), _mm256_unpackhi_pd(rows[0].0, rows[1].0)];
            let lower = [_mm256_unpacklo_pd(rows[2].0, rows[3].0), _mm256_unpackhi_pd(rows[2].0, rows[3].0)];
            for row in 0..2 {
                rows[row] = Float(_mm256_permute2f128_pd::<0x20>(upper[row], lower[row]));
                rows[row + 2] = Float(_mm256_permute2f128_pd::<0x31>(upper[row], lower[row]));
            }
        }
    }
}

impl Transfers for Doubles<Avx2> {
    intrinsics! {
        unsafe fn read_f64(self, from: *const f64) -> Float { Float(_mm256_loadu_pd(from)) }
        unsafe fn write_f64(self, to: *mut f64, value: Float) { _mm256_storeu_pd(to, value.0) }
        unsafe fn read_u32(self, from: *const u32) -> Float { Int(_mm256_cvtepu32_epi64(_mm_loadu_si128(from.cast()))).cast_float() }
        unsafe fn write_u32(self, to: *mut u32, value: Float) {
            let low_words = _mm256_permutevar8x32_epi32(value.to_bits().0, _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6));
            _mm_storeu_si128(to.cast(), _mm256_castsi256_si128(low_words))
        }
        unsafe fn read_f64_partial(self, from: *const f64, count: usize) -> Float {
            Float(_mm256_maskload_pd(from, _mm256_castpd_si256(self.first_lanes(count).0)))
        }
        unsafe fn read_u32_partial(self, from: *const u32, count: usize) -> Float {
            let wanted = _mm_cmplt_epi32(_mm_setr_epi32(0, 1, 2, 3), _mm_set1_epi32(count as i32));
            Int(_mm256_cvtepu32_epi64(_mm_maskload_epi32(from.cast(), wanted))).cast_float()
        }
    }
}

operators!(Float: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);
operators!(Int: Add add _mm256_add_epi64, BitAnd bitand _mm256_and_si256, BitXor bitxor _mm256_xor_si256);
operators!(Mask: BitAnd bitand _mm256_and_pd, BitOr bitor _mm256_or_pd);

macro_rules! reduce {
    ($vector:expr, $combine:ident) => {{
        let two = $combine(_mm256_castpd256_pd128($vector), _mm256_extractf128_pd::<1>($vector));
        _mm_cvtsd_f64($combine(two, _mm_unpackhi_pd(two, two)))
    }};
}

impl RealLanes for Float {
    type Real = f64;
    type Int = Int;
    type Mask = Mask;

    intrinsics! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fmadd_pd(self.0, factor.0, addend.0)) }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fnmadd_pd(self.0, factor.0, addend.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_pd(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_pd(_mm256_set1_pd(-0.0), self.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0)) }
        fn to_bits(self) -> Int { Int(_mm256_castpd_si256(self.0)) }
        fn first(self) -> f64 { _mm256_cvtsd_f64(self.0) }
        fn reduce_sum(self) -> f64 { reduce!(self.0, _mm_add_pd) }
        fn reduce_max(self) -> f64 { reduce!(self.0, _mm_max_pd) }
        fn reduce_min(self) -> f64 { reduce!(self.0, _mm_min_pd) }
        // Only 32-bit lanes can be permuted by a vector, so each index becomes those of its two halves.
        fn permute(self, indices: Int) -> Self {
            let halves = _mm256_or_si256(_mm256_shuffle_epi32::<0xA0>(_mm256_add_epi32(indices.0, indices.0)), _mm256_set1_epi64x(1 << 32));
            Self(_mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(self.0), halves)))
        }
        fn zip(self, other: Self) -> (Self, Self) {
            let (low, high) = (_mm256_unpacklo_pd(self.0, other.0), _mm256_unpackhi_pd(self.0, other.0));
            (Self(_mm256_permute2f128_pd::<0x20>(low, high)), Self(_mm256_permute2f128_pd::<0x31>(low, high)))
        }
    }
}

impl BitLanes for Int {
    type Float = Float;
    type Mask = Mask;

    intrinsics! {
        fn lt(self, other: Self) -> Mask { Mask(_mm256_castsi256_pd(_mm256_cmpgt_epi64(other.0, self.0))) }
        fn eq(self, other: Self) -> Mask { Mask(_mm256_castsi256_pd(_mm256_cmpeq_epi64(self.0, other.0))) }
        fn cast_float(self) -> Float { Float(_mm256_castsi256_pd(self.0)) }
    }
}

impl MaskLanes for Mask {
    type Float = Float;
    type Int = Int;

    intrinsics! {
        fn select(self, if_true: Float, if_false: Float) -> Float { Float(_mm256_blendv_pd(if_false.0, if_true.0, self.0)) }
        fn keep(self, value: Float) -> Float { Float(_mm256_and_pd(self.0, value.0)) }
        fn not(self) -> Self { Self(_mm256_xor_pd(self.0, _mm256_castsi256_pd(_mm256_set1_epi64x(-1)))) }
        fn bits(self) -> u32 { _mm256_movemask_pd(self.0) as u32 }
    }
}
