//! What a back end can do with `f32` beyond the arithmetic that both widths share.

use core::ops::{BitOr, Mul, Sub};

use half::f16;

use super::memory::Memory;
use super::vectors::{BitLanes, MAX_LANES, RealLanes, Vectors};

pub(super) const LANE_NUMBERS: [u32; MAX_LANES] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// A back end with vectors of `f32`.
pub(crate) trait Isa: Vectors<Real = f32, Float: FloatLanes, Int: IntLanes> {
    /// The same instruction set with vectors of `f64`.
    #[cfg(feature = "f64")]
    type Doubles: Memory<Real = f64>;

    #[cfg(feature = "f64")]
    fn doubles(self) -> Self::Doubles;

    /// # Safety
    /// `LANES` elements must be readable. Here and below, only the element's alignment is needed.
    unsafe fn read_f32(self, from: *const f32) -> Self::Float;
    /// # Safety
    /// `LANES` elements must be writable.
    unsafe fn write_f32(self, to: *mut f32, value: Self::Float);
    /// # Safety
    /// `LANES` elements must be readable.
    unsafe fn read_f16(self, from: *const f16) -> Self::Float;
    /// Rounds to nearest, ties to even.
    ///
    /// # Safety
    /// `LANES` elements must be writable.
    unsafe fn write_f16(self, to: *mut f16, value: Self::Float);
    /// Zero-extends.
    ///
    /// # Safety
    /// `LANES` elements must be readable.
    unsafe fn read_u16(self, from: *const u16) -> Self::Int;
    /// Narrows lanes that lie in `0..=0xFFFF`.
    ///
    /// # Safety
    /// `LANES` elements must be writable.
    unsafe fn write_u16(self, to: *mut u16, value: Self::Int);

    /// The lanes from `count` on are zero, here and in the other partial reads.
    ///
    /// # Safety
    /// `count ≤ LANES` elements must be readable.
    #[inline(always)]
    unsafe fn read_f32_partial(self, from: *const f32, count: usize) -> Self::Float {
        // SAFETY: the caller vouches for `count` elements, and the copy holds a whole vector.
        unsafe { self.read_f32(padded(from, count).as_ptr()) }
    }

    /// # Safety
    /// `count ≤ LANES` elements must be readable.
    #[inline(always)]
    unsafe fn read_f16_partial(self, from: *const f16, count: usize) -> Self::Float {
        // SAFETY: the caller vouches for `count` elements, and the copy holds a whole vector.
        unsafe { self.read_f16(padded(from, count).as_ptr()) }
    }

    /// # Safety
    /// `count ≤ LANES` elements must be readable.
    #[inline(always)]
    unsafe fn read_u16_partial(self, from: *const u16, count: usize) -> Self::Int {
        // SAFETY: the caller vouches for `count` elements, and the copy holds a whole vector.
        unsafe { self.read_u16(padded(from, count).as_ptr()) }
    }

    /// # Safety
    /// `count ≤ LANES` elements must be writable.
    #[inline(always)]
    unsafe fn write_f32_partial(self, to: *mut f32, value: Self::Float, count: usize) {
        // SAFETY: the caller vouches for `count` elements, and the array holds a whole vector.
        unsafe { copy_few(self.to_array(value).as_ptr(), to, count) }
    }

    /// A write that bypasses the cache. [`Isa::stream_fence`] must follow before the memory is
    /// touched again.
    ///
    /// # Safety
    /// `LANES` elements must be writable, and aligned to the vector's size.
    #[inline(always)]
    unsafe fn stream_f32(self, to: *mut f32, value: Self::Float) {
        // SAFETY: the caller vouches for the elements.
        unsafe { self.write_f32(to, value) }
    }

    #[inline(always)]
    fn stream_fence(self) {}

    /// Lane `i` is `base[offsets[i]]`. Scalar loads beat the gather instructions on most CPUs.
    ///
    /// # Safety
    /// `LANES` offsets, and the elements that they name, must be readable.
    #[inline(always)]
    unsafe fn gather(self, base: *const f32, offsets: *const u32) -> Self::Float {
        let mut lanes = [0.0; MAX_LANES];
        for lane in 0..Self::LANES {
            // SAFETY: the caller vouches for the offset and the element.
            lanes[lane] = unsafe { *base.add(*offsets.add(lane) as usize) };
        }
        self.to_vector(lanes)
    }

    /// Moves the lanes whose bit is set to the front, in order. The lanes after them hold anything.
    #[inline(always)]
    fn compress(self, value: Self::Float, bits: u32) -> Self::Float {
        let (mut lanes, mut kept) = (self.to_array(value), 0);
        for lane in 0..Self::LANES {
            lanes[kept] = lanes[lane];
            kept += (bits >> lane & 1) as usize;
        }
        self.to_vector(lanes)
    }
}

/// Copies `count ≤ MAX_LANES` elements in pieces of fixed size, which needs no call to `memcpy`.
///
/// # Safety
/// `count` elements must be readable at `from` and writable at `to`, and the two must not overlap.
#[inline]
pub(super) unsafe fn copy_few<T>(from: *const T, to: *mut T, count: usize) {
    macro_rules! piece {
        ($($size:literal)*) => {$(
            if count & $size != 0 {
                let start = count & !(2 * $size - 1);
                // SAFETY: the piece ends within the `count` elements that the caller vouches for.
                unsafe { core::ptr::copy_nonoverlapping(from.add(start), to.add(start), $size) };
            }
        )*};
    }
    piece!(16 8 4 2 1);
}

/// # Safety
/// `count ≤ MAX_LANES` elements must be readable.
#[inline]
pub(super) unsafe fn padded<T: Copy + Default>(from: *const T, count: usize) -> [T; MAX_LANES] {
    let mut lanes = [T::default(); MAX_LANES];
    // SAFETY: the caller vouches for the source, and the array is long enough.
    unsafe { copy_few(from, lanes.as_mut_ptr(), count) };
    lanes
}

/// A vector of `f32`.
pub(crate) trait FloatLanes: RealLanes {
    /// Gives `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    fn le(self, other: Self) -> Self::Mask;
    /// Rounds to nearest. The result for NaN or a lane outside `i32` depends on the back end.
    fn round_to_int(self) -> Self::Int;
    /// The last lane of `below`, then all of `self` but its last lane.
    fn shift_up(self, below: Self) -> Self;
    /// All of `self` but its first lane, then the first lane of `above`.
    fn shift_down(self, above: Self) -> Self;

    #[inline(always)]
    fn ge(self, other: Self) -> Self::Mask {
        other.le(self)
    }
}

/// A vector of `i32`. Arithmetic wraps.
pub(crate) trait IntLanes:
    BitLanes + Sub<Output = Self> + Mul<Output = Self> + BitOr<Output = Self>
{
    /// Shifts left by `bits < 32`.
    fn shl(self, bits: i32) -> Self;
    /// Shifts right by `bits < 32`, keeping the sign.
    fn shr(self, bits: i32) -> Self;
    /// The nearest floats.
    fn to_float(self) -> Self::Float;
}
