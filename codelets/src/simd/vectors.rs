//! The arithmetic that vectors of `f32` and of `f64` share.

use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use super::scalar::Scalar;

/// The most lanes of any back end.
pub(crate) const MAX_LANES: usize = 16;

/// A back end at one width. A value of this type is the proof that the CPU has its instructions.
pub(crate) trait Vectors: Copy + Send + Sync + 'static {
    /// The lanes of a vector.
    const LANES: usize;
    /// The vector registers, which size a register tile.
    const REGISTERS: usize;

    type Real: Scalar;
    type Float: RealLanes<Real = Self::Real, Int = Self::Int, Mask = Self::Mask>;
    type Int: BitLanes<Float = Self::Float, Mask = Self::Mask>;
    type Mask: MaskLanes<Float = Self::Float, Int = Self::Int>;

    /// Calls `body` out of line, with the target features on. Use `outline!`.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, value: Self::Real) -> Self::Float;

    /// 0, 1, 2, …
    fn lane_numbers(self) -> Self::Int;

    /// Hints that `address` will be read soon. It need not be valid.
    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}

    /// Hints that it will be used later, so that the first-level cache need not hold it.
    #[inline(always)]
    #[cfg_attr(not(feature = "conv"), allow(dead_code, reason = "only convolution looks that far"))]
    fn prefetch_far<T>(self, _address: *const T) {}

    /// Transposes the square that the first `LANES` of `rows` form.
    #[inline(always)]
    fn transpose(self, rows: &mut [Self::Float]) {
        transpose_by_zips(self, rows);
    }

    #[inline(always)]
    fn zero(self) -> Self::Float {
        self.splat(Scalar::ZERO)
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> Self::Int {
        self.splat(Scalar::with_bits(i64::from(value) as u64)).to_bits()
    }

    /// True in the lanes below `count`.
    #[inline(always)]
    fn first_lanes(self, count: usize) -> Self::Mask {
        self.lane_numbers().lt(self.splat_int(count.min(Self::LANES) as i32))
    }
}

/// Zips the upper half of the rows with the lower, once for each bit of a lane's number.
#[inline(always)]
pub(super) fn transpose_by_zips<I: Vectors>(isa: I, rows: &mut [I::Float]) {
    let (rows, half) = (&mut rows[..I::LANES], I::LANES / 2);
    let mut zipped = [isa.zero(); MAX_LANES];
    for _ in 0..I::LANES.ilog2() {
        for row in 0..half {
            (zipped[2 * row], zipped[2 * row + 1]) = rows[row].zip(rows[row + half]);
        }
        rows.copy_from_slice(&zipped[..I::LANES]);
    }
}

/// A vector of floats. Comparisons are false where either side is NaN.
pub(crate) trait RealLanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Real: Scalar;
    type Int: BitLanes<Float = Self, Mask = Self::Mask>;
    type Mask: MaskLanes<Float = Self, Int = Self::Int>;

    /// `self · factor + addend`, fused except on the portable back ends.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `addend − self · factor`, likewise.
    fn neg_mul_add(self, factor: Self, addend: Self) -> Self;
    /// Gives `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn to_bits(self) -> Self::Int;
    fn first(self) -> Self::Real;
    fn reduce_sum(self) -> Self::Real;
    /// The result depends on the back end if a lane is NaN.
    fn reduce_max(self) -> Self::Real;
    /// The result depends on the back end if a lane is NaN.
    fn reduce_min(self) -> Self::Real;
    /// Lane `i` is `self[indices[i] mod LANES]`.
    fn permute(self, indices: Self::Int) -> Self;
    /// Interleaves: `self[0], other[0], self[1], …` over two vectors.
    fn zip(self, other: Self) -> (Self, Self);

    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    #[inline(always)]
    fn nan_lanes(self) -> Self::Mask {
        self.eq(self).not()
    }
}

/// A vector of signed integers that are as wide as the floats. Addition wraps.
pub(crate) trait BitLanes:
    Copy + Add<Output = Self> + BitAnd<Output = Self> + BitXor<Output = Self>
{
    type Float: RealLanes<Int = Self, Mask = Self::Mask>;
    type Mask: MaskLanes<Float = Self::Float, Int = Self>;

    fn lt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    /// The same bits as floats.
    fn cast_float(self) -> Self::Float;

    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.lt(other).select_int(self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.lt(other).select_int(other, self)
    }
}

/// A vector of truth values.
pub(crate) trait MaskLanes: Copy + BitAnd<Output = Self> + BitOr<Output = Self> {
    type Float: RealLanes<Int = Self::Int, Mask = Self>;
    type Int: BitLanes<Float = Self::Float, Mask = Self>;

    fn select(self, if_true: Self::Float, if_false: Self::Float) -> Self::Float;
    /// `value` in the true lanes and zero in the others.
    fn keep(self, value: Self::Float) -> Self::Float;
    fn not(self) -> Self;
    /// Bit `i` is lane `i`.
    fn bits(self) -> u32;

    #[inline(always)]
    fn select_int(self, if_true: Self::Int, if_false: Self::Int) -> Self::Int {
        self.select(if_true.cast_float(), if_false.cast_float()).to_bits()
    }

    #[inline(always)]
    fn any(self) -> bool {
        self.bits() != 0
    }

    #[inline(always)]
    fn all(self) -> bool {
        !self.not().any()
    }
}
