//! `4 · N` lanes from `wide`, in whatever the compile target offers: SSE2, wasm SIMD or scalars.

use bytemuck::cast;
use half::f16;
use wide::{CmpEq, CmpGt, CmpLe, CmpLt, f32x4, i32x4};

use super::element::Element;
use super::isa::{FloatLanes, IntLanes, Isa, LANE_NUMBERS, padded};
use super::memory::Memory;
use super::vectors::{BitLanes, MAX_LANES, MaskLanes, RealLanes, Vectors, transpose_by_zips};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Portable<const N: usize>;
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Float<const N: usize>([f32x4; N]);
#[derive(Clone, Copy)]
pub(crate) struct Int<const N: usize>([i32x4; N]);
#[derive(Clone, Copy)]
pub(crate) struct Mask<const N: usize>([f32x4; N]);

portable_operators!(Float: Add add, Sub sub, Mul mul, Div div);
portable_operators!(Int: Add add, Sub sub, Mul mul, BitAnd bitand, BitOr bitor, BitXor bitxor);
portable_operators!(Mask: BitAnd bitand, BitOr bitor);

impl<const N: usize> Vectors for Portable<N> {
    const LANES: usize = 4 * N;
    // Sixteen lanes stand in for AVX-512, so they take its register tiles too.
    const REGISTERS: usize = if N == 1 { 16 } else { 32 };
    type Real = f32;
    type Float = Float<N>;
    type Int = Int<N>;
    type Mask = Mask<N>;

    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    methods! {
        fn splat(self, value: f32) -> Float<N> { Float([f32x4::splat(value); N]) }
        fn lane_numbers(self) -> Int<N> { self.load_int(&LANE_NUMBERS) }
        fn transpose(self, rows: &mut [Float<N>]) { transpose_by_zips(self, rows) }
    }
}

impl<const N: usize> Isa for Portable<N> {
    has_doubles!();

    methods! {
        unsafe fn read_f32(self, from: *const f32) -> Float<N> { from.cast::<Float<N>>().read_unaligned() }
        unsafe fn write_f32(self, to: *mut f32, value: Float<N>) { to.cast::<Float<N>>().write_unaligned(value) }
        unsafe fn read_f16(self, from: *const f16) -> Float<N> { widen_f16(self.read_u16(from.cast())) }
        unsafe fn write_f16(self, to: *mut f16, value: Float<N>) { narrow_f16(value, core::slice::from_raw_parts_mut(to, 4 * N)) }
        unsafe fn read_u16(self, from: *const u16) -> Int<N> {
            Int(quarters!(|q| i32x4::new(from.cast::<[u16; 4]>().add(q).read().map(i32::from))))
        }
        unsafe fn read_f32_partial(self, from: *const f32, count: usize) -> Float<N> { self.to_vector(padded(from, count)) }
        unsafe fn read_f16_partial(self, from: *const f16, count: usize) -> Float<N> { widen_f16(self.read_u16_partial(from.cast(), count)) }
        unsafe fn read_u16_partial(self, from: *const u16, count: usize) -> Int<N> { self.read_u16(padded(from, count).as_ptr()) }
        unsafe fn write_u16(self, to: *mut u16, value: Int<N>) {
            for q in 0..N {
                to.cast::<[u16; 4]>().add(q).write(value.0[q].to_array().map(|lane| lane as u16));
            }
        }
    }
}

#[inline]
fn widen_f16<const N: usize>(bits: Int<N>) -> Float<N> {
    let int = |value| Portable::<N>.splat_int(value);
    let magnitude = bits & int(0x7FFF);
    let normal =
        magnitude.shl(13) + magnitude.lt(int(0x7C00)).select_int(int(112 << 23), int(224 << 23));
    let subnormal = magnitude.to_float() * int((127 - 24) << 23).cast_float();
    (magnitude.lt(int(0x0400)).select_int(subnormal.to_bits(), normal) | (bits ^ magnitude).shl(16))
        .cast_float()
}

#[inline(never)]
fn narrow_f16<const N: usize>(value: Float<N>, to: &mut [f16]) {
    for (element, lane) in to.iter_mut().zip(value.lanes()) {
        *element = f16::narrow(lane);
    }
}

impl<const N: usize> Float<N> {
    #[inline]
    fn lanes(self) -> [f32; MAX_LANES] {
        Portable::<N>.to_array(self)
    }

    /// Lane `i` is lane `source(i)` of `self` followed by `other`.
    #[inline]
    fn pick(self, other: Self, source: impl Fn(usize) -> usize) -> Self {
        let both = [self.lanes(), other.lanes()];
        let lane = |i| both[source(i) / (4 * N)][source(i) % (4 * N)];
        Self(quarters!(|q| f32x4::new([
            lane(4 * q),
            lane(4 * q + 1),
            lane(4 * q + 2),
            lane(4 * q + 3)
        ])))
    }

    #[inline]
    fn reduce(self, combine: impl Fn(f32, f32) -> f32) -> f32 {
        let mut lanes = self.lanes();
        let mut width = 2 * N;
        while width > 0 {
            for lane in 0..width {
                lanes[lane] = combine(lanes[lane], lanes[lane + width]);
            }
            width /= 2;
        }
        lanes[0]
    }
}

impl<const N: usize> RealLanes for Float<N> {
    type Real = f32;
    type Int = Int<N>;
    type Mask = Mask<N>;

    quarterwise! {
        max -> Float |a, b| a.cmp_gt(b).blend(a, b);
        lt -> Mask |a, b| a.cmp_lt(b);
        eq -> Mask |a, b| a.cmp_eq(b);
    }

    methods! {
        fn mul_add(self, factor: Self, addend: Self) -> Self { self * factor + addend }
        fn neg_mul_add(self, factor: Self, addend: Self) -> Self { addend - self * factor }
        fn abs(self) -> Self { Self(quarters!(|q| self.0[q].abs())) }
        fn to_bits(self) -> Int<N> { Int(quarters!(|q| cast(self.0[q]))) }
        fn first(self) -> f32 { self.0[0].to_array()[0] }
        fn reduce_sum(self) -> f32 { self.reduce(|a, b| a + b) }
        fn reduce_max(self) -> f32 { self.reduce(|a, b| if a > b { a } else { b }) }
        fn reduce_min(self) -> f32 { self.reduce(|a, b| if a < b { a } else { b }) }
        fn permute(self, indices: Int<N>) -> Self {
            let indices = indices.cast_float().lanes();
            self.pick(self, |i| indices[i].to_bits() as usize % (4 * N))
        }
        fn zip(self, other: Self) -> (Self, Self) {
            (self.pick(other, |i| i / 2 + i % 2 * 4 * N), self.pick(other, |i| 2 * N + i / 2 + i % 2 * 4 * N))
        }
    }
}

impl<const N: usize> FloatLanes for Float<N> {
    quarterwise! {
        min -> Float |a, b| a.cmp_lt(b).blend(a, b);
        le -> Mask |a, b| a.cmp_le(b);
    }

    methods! {
        fn round_to_int(self) -> Int<N> { Int(quarters!(|q| self.0[q].fast_round_int())) }
        fn shift_up(self, below: Self) -> Self { below.pick(self, |i| i + 4 * N - 1) }
        fn shift_down(self, above: Self) -> Self { self.pick(above, |i| i + 1) }
    }
}

impl<const N: usize> BitLanes for Int<N> {
    type Float = Float<N>;
    type Mask = Mask<N>;

    quarterwise! {
        min -> Int |a, b| a.min(b);
        max -> Int |a, b| a.max(b);
        lt -> Mask |a, b| cast(a.cmp_lt(b));
        eq -> Mask |a, b| cast(a.cmp_eq(b));
    }

    methods! {
        fn cast_float(self) -> Float<N> { Float(quarters!(|q| cast(self.0[q]))) }
    }
}

impl<const N: usize> IntLanes for Int<N> {
    methods! {
        fn shl(self, bits: i32) -> Self { Self(quarters!(|q| self.0[q] << bits)) }
        fn shr(self, bits: i32) -> Self { Self(quarters!(|q| self.0[q] >> bits)) }
        fn to_float(self) -> Float<N> { Float(quarters!(|q| self.0[q].round_float())) }
    }
}

portable_masks!(4);
