//! `2 · N` lanes of `f64` from `wide`, in whatever the compile target offers.

use bytemuck::cast;
use wide::{CmpEq, CmpGt, CmpLt, f64x2, i64x2};

use super::{Doubles, Transfers};
use crate::simd::memory::Memory;
use crate::simd::portable::Portable;
use crate::simd::vectors::{BitLanes, MAX_LANES, MaskLanes, RealLanes, Vectors, transpose_by_zips};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Float<const N: usize>([f64x2; N]);
#[derive(Clone, Copy)]
pub(crate) struct Int<const N: usize>([i64x2; N]);
#[derive(Clone, Copy)]
pub(crate) struct Mask<const N: usize>([f64x2; N]);

portable_operators!(Float: Add add, Sub sub, Mul mul, Div div);
portable_operators!(Int: Add add, BitAnd bitand, BitXor bitxor);
portable_operators!(Mask: BitAnd bitand, BitOr bitor);

impl<const N: usize> Vectors for Doubles<Portable<N>> {
    type Float = Float<N>;
    type Int = Int<N>;
    type Mask = Mask<N>;

    same_as_singles!(Portable<N>);

    methods! {
        fn splat(self, value: f64) -> Float<N> { Float([f64x2::splat(value); N]) }
        fn transpose(self, rows: &mut [Float<N>]) { transpose_by_zips(self, rows) }
    }
}

impl<const N: usize> Transfers for Doubles<Portable<N>> {
    methods! {
        unsafe fn read_f64(self, from: *const f64) -> Float<N> { from.cast::<Float<N>>().read_unaligned() }
        unsafe fn write_f64(self, to: *mut f64, value: Float<N>) { to.cast::<Float<N>>().write_unaligned(value) }
        unsafe fn read_u32(self, from: *const u32) -> Float<N> { Float::from_fn(|lane| f64::from_bits(from.add(lane).read().into())) }
        unsafe fn write_u32(self, to: *mut u32, value: Float<N>) {
            for lane in 0..2 * N {
                to.add(lane).write(value.lanes()[lane].to_bits() as u32);
            }
        }
    }
}

impl<const N: usize> Float<N> {
    #[inline]
    fn lanes(self) -> [f64; MAX_LANES] {
        Doubles(Portable::<N>).to_array(self)
    }

    #[inline]
    fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
        Self(quarters!(|q| f64x2::new([lane(2 * q), lane(2 * q + 1)])))
    }

    #[inline]
    fn reduce(self, combine: impl Fn(f64, f64) -> f64) -> f64 {
        self.lanes()[1..2 * N].iter().fold(self.first(), |result, &lane| combine(result, lane))
    }
}

impl<const N: usize> RealLanes for Float<N> {
    type Real = f64;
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
        fn first(self) -> f64 { self.0[0].to_array()[0] }
        fn reduce_sum(self) -> f64 { self.reduce(|a, b| a + b) }
        fn reduce_max(self) -> f64 { self.reduce(|a, b| if a > b { a } else { b }) }
        fn reduce_min(self) -> f64 { self.reduce(|a, b| if a < b { a } else { b }) }
        fn permute(self, indices: Int<N>) -> Self {
            let (lanes, indices) = (self.lanes(), indices.cast_float().lanes());
            Self::from_fn(|lane| lanes[indices[lane].to_bits() as usize % (2 * N)])
        }
        fn zip(self, other: Self) -> (Self, Self) {
            let both = [self.lanes(), other.lanes()];
            (Self::from_fn(|lane| both[lane % 2][lane / 2]), Self::from_fn(|lane| both[lane % 2][N + lane / 2]))
        }
    }
}

impl<const N: usize> BitLanes for Int<N> {
    type Float = Float<N>;
    type Mask = Mask<N>;

    quarterwise! {
        lt -> Mask |a, b| cast(b.cmp_gt(a));
        eq -> Mask |a, b| cast(a.cmp_eq(b));
    }

    methods! {
        fn cast_float(self) -> Float<N> { Float(quarters!(|q| cast(self.0[q]))) }
    }
}

portable_masks!(2);
