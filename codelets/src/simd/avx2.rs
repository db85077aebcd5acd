//! Eight lanes: AVX2 with FMA and F16C.

use core::arch::x86_64::*;

use half::f16;

use super::isa::{FloatLanes, IntLanes, Isa, LANE_NUMBERS};
use super::memory::Memory;
use super::vectors::{BitLanes, MaskLanes, RealLanes, Vectors};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Avx2(());
#[derive(Clone, Copy)]
pub(crate) struct Float(__m256);
#[derive(Clone, Copy)]
pub(crate) struct Int(__m256i);
#[derive(Clone, Copy)]
pub(crate) struct Mask(__m256);

/// For each byte, the positions of its set bits.
static SET_LANES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut found) = (byte, 0);
        while rest != 0 {
            table[byte][found] = usize::trailing_zeros(rest) as u8;
            (rest, found) = (rest & (rest - 1), found + 1);
        }
        byte += 1;
    }
    table
};

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        super::cpuid::has_avx2().then_some(Self(()))
    }

    /// Every feature of this back end is among those that the other was detected with.
    #[inline(always)]
    pub(super) fn implied_by(_: super::avx512::Avx512) -> Self {
        Self(())
    }

    intrinsics! {
        // There is no masked load of 16-bit lanes: load the pairs, then blend in the last element.
        unsafe fn read_halves(self, from: *const u16, count: usize) -> __m128i {
            let Some(last) = count.checked_sub(1) else { return _mm_setzero_si128() };
            let pairs = _mm_maskload_epi32(from.cast(), _mm256_castsi256_si128(_mm256_castps_si256(self.first_lanes(count / 2).0)));
            let is_last = _mm_cmpeq_epi16(_mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7), _mm_set1_epi16(last as i16));
            _mm_blendv_epi8(pairs, _mm_set1_epi16(*from.add(last) as i16), is_last)
        }
    }
}

intrinsics! {
    /// Transposes the square of the lower halves, and that of the upper.
    ///
    /// # Safety
    /// The CPU must have AVX.
    unsafe fn transpose_halves([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
        let (low_ab, high_ab, low_cd, high_cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), _mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
        [
            _mm256_shuffle_ps::<0x44>(low_ab, low_cd),
            _mm256_shuffle_ps::<0xEE>(low_ab, low_cd),
            _mm256_shuffle_ps::<0x44>(high_ab, high_cd),
            _mm256_shuffle_ps::<0xEE>(high_ab, high_cd),
        ]
    }
}

impl Vectors for Avx2 {
    const LANES: usize = 8;
    const REGISTERS: usize = 16;
    type Real = f32;
    type Float = Float;
    type Int = Int;
    type Mask = Mask;

    enter_with!("avx2,fma,f16c,bmi1,bmi2,popcnt");

    intrinsics! {
        fn splat(self, value: f32) -> Float { Float(_mm256_set1_ps(value)) }
        fn lane_numbers(self) -> Int { self.load_int(&LANE_NUMBERS) }
        fn transpose(self, rows: &mut [Float]) {
            let rows = &mut rows[..8];
            let upper = transpose_halves([rows[0].0, rows[1].0, rows[2].0, rows[3].0]);
            let lower = transpose_halves([rows[4].0, rows[5].0, rows[6].0, rows[7].0]);
            for row in 0..4 {
                rows[row] = Float(_mm256_permute2f128_ps::<0x20>(upper[row], lower[row]));
                rows[row + 4] = Float(_mm256_permute2f128_ps::<0x31>(upper[row], lower[row]));
            }
        }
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

impl Isa for Avx2 {
    has_doubles!();

    intrinsics! {
        unsafe fn read_f32(self, from: *const f32) -> Float { Float(_mm256_loadu_ps(from)) }
        unsafe fn write_f32(self, to: *mut f32, value: Float) { _mm256_storeu_ps(to, value.0) }
        unsafe fn read_f16(self, from: *const f16) -> Float { Float(_mm256_cvtph_ps(_mm_loadu_si128(from.cast()))) }
        unsafe fn write_f16(self, to: *mut f16, value: Float) { _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value.0)) }
        unsafe fn read_u16(self, from: *const u16) -> Int { Int(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))) }
        unsafe fn write_u16(self, to: *mut u16, value: Int) {
            _mm_storeu_si128(to.cast(), _mm_packus_epi32(_mm256_castsi256_si128(value.0), _mm256_extracti128_si256::<1>(value.0)))
        }
        unsafe fn read_f32_partial(self, from: *const f32, count: usize) -> Float {
            Float(_mm256_maskload_ps(from, _mm256_castps_si256(self.first_lanes(count).0)))
        }
        unsafe fn read_f16_partial(self, from: *const f16, count: usize) -> Float { Float(_mm256_cvtph_ps(self.read_halves(from.cast(), count))) }
        unsafe fn read_u16_partial(self, from: *const u16, count: usize) -> Int { Int(_mm256_cvtepu16_epi32(self.read_halves(from, count))) }
        unsafe fn stream_f32(self, to: *mut f32, value: Float) { _mm256_stream_ps(to, value.0) }
        fn stream_fence(self) { _mm_sfence() }
        fn compress(self, value: Float, bits: u32) -> Float {
            value.permute(Int(_mm256_cvtepu8_epi32(_mm_loadl_epi64(SET_LANES[bits as usize & 0xFF].as_ptr().cast()))))
        }
    }
}

operators!(Float: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);
operators!(Int: Add add _mm256_add_epi32, Sub sub _mm256_sub_epi32, Mul mul _mm256_mullo_epi32);
operators!(Int: BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256, BitXor bitxor _mm256_xor_si256);
operators!(Mask: BitAnd bitand _mm256_and_ps, BitOr bitor _mm256_or_ps);

macro_rules! reduce {
    ($vector:expr, $combine:ident) => {{
        let four = $combine(_mm256_castps256_ps128($vector), _mm256_extractf128_ps::<1>($vector));
        let two = $combine(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32($combine(two, _mm_movehdup_ps(two)))
    }};
}

impl RealLanes for Float {
    type Real = f32;
    type Int = Int;
    type Mask = Mask;

    intrinsics! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)) }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fnmadd_ps(self.0, factor.0, addend.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(self.0, other.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0)) }
        fn eq(self, other: Self) -> Mask { Mask(_mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0)) }
        fn to_bits(self) -> Int { Int(_mm256_castps_si256(self.0)) }
        fn first(self) -> f32 { _mm256_cvtss_f32(self.0) }
        fn reduce_sum(self) -> f32 { reduce!(self.0, _mm_add_ps) }
        fn reduce_max(self) -> f32 { reduce!(self.0, _mm_max_ps) }
        fn reduce_min(self) -> f32 { reduce!(self.0, _mm_min_ps) }
        fn permute(self, indices: Int) -> Self { Self(_mm256_permutevar8x32_ps(self.0, indices.0)) }
        fn zip(self, other: Self) -> (Self, Self) {
            let (low, high) = (_mm256_unpacklo_ps(self.0, other.0), _mm256_unpackhi_ps(self.0, other.0));
            (Self(_mm256_permute2f128_ps::<0x20>(low, high)), Self(_mm256_permute2f128_ps::<0x31>(low, high)))
        }
    }
}

impl FloatLanes for Float {
    intrinsics! {
        fn min(self, other: Self) -> Self { Self(_mm256_min_ps(self.0, other.0)) }
        fn le(self, other: Self) -> Mask { Mask(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0)) }
        fn round_to_int(self) -> Int { Int(_mm256_cvtps_epi32(self.0)) }
        fn shift_up(self, below: Self) -> Self {
            Self(_mm256_permutevar8x32_ps(_mm256_blend_ps::<0x80>(self.0, below.0), _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6)))
        }
        fn shift_down(self, above: Self) -> Self {
            Self(_mm256_permutevar8x32_ps(_mm256_blend_ps::<0x01>(self.0, above.0), _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 0)))
        }
    }
}

impl BitLanes for Int {
    type Float = Float;
    type Mask = Mask;

    intrinsics! {
        fn min(self, other: Self) -> Self { Self(_mm256_min_epi32(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_epi32(self.0, other.0)) }
        fn lt(self, other: Self) -> Mask { Mask(_mm256_castsi256_ps(_mm256_cmpgt_epi32(other.0, self.0))) }
        fn eq(self, other: Self) -> Mask { Mask(_mm256_castsi256_ps(_mm256_cmpeq_epi32(self.0, other.0))) }
        fn cast_float(self) -> Float { Float(_mm256_castsi256_ps(self.0)) }
    }
}

impl IntLanes for Int {
    intrinsics! {
        fn shl(self, bits: i32) -> Self { Self(_mm256_sll_epi32(self.0, _mm_cvtsi32_si128(bits))) }
        fn shr(self, bits: i32) -> Self { Self(_mm256_sra_epi32(self.0, _mm_cvtsi32_si128(bits))) }
        fn to_float(self) -> Float { Float(_mm256_cvtepi32_ps(self.0)) }
    }
}

impl MaskLanes for Mask {
    type Float = Float;
    type Int = Int;

    intrinsics! {
        fn select(self, if_true: Float, if_false: Float) -> Float { Float(_mm256_blendv_ps(if_false.0, if_true.0, self.0)) }
        fn keep(self, value: Float) -> Float { Float(_mm256_and_ps(self.0, value.0)) }
        fn not(self) -> Self { Self(_mm256_xor_ps(self.0, _mm256_castsi256_ps(_mm256_set1_epi32(-1)))) }
        fn bits(self) -> u32 { _mm256_movemask_ps(self.0) as u32 }
    }
}
