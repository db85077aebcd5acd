//! The traits that kernels are written against.

use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use half::f16;

/// The most lanes of any back end.
pub(crate) const MAX_LANES: usize = 16;

/// A back end. A value of this type is the proof that the CPU has its instructions.
pub(crate) trait Isa: Copy + Send + Sync + 'static {
    /// The 32-bit lanes of a vector.
    const LANES: usize;
    /// The vector registers, which size a register tile.
    const REGISTERS: usize;

    type Float: FloatLanes<Int = Self::Int, Mask = Self::Mask>;
    type Int: IntLanes<Float = Self::Float, Mask = Self::Mask>;
    type Mask: MaskLanes<Float = Self::Float, Int = Self::Int>;

    /// Calls `body` out of line, with the target features on. Use `outline!`.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Float;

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

    /// Hints that `address` will be read soon. It need not be valid.
    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}

    /// Hints that it will be used later, so that the first-level cache need not hold it.
    #[inline(always)]
    fn prefetch_far<T>(self, _address: *const T) {}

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

    /// Transposes the square that the first `LANES` of `rows` form.
    #[inline(always)]
    fn transpose(self, rows: &mut [Self::Float]) {
        transpose_by_zips(self, rows);
    }

    #[inline(always)]
    fn zero(self) -> Self::Float {
        self.splat(0.0)
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> Self::Int {
        self.splat(f32::from_bits(value as u32)).to_bits()
    }

    /// 0, 1, 2, …
    #[inline(always)]
    fn lane_numbers(self) -> Self::Int {
        const NUMBERS: [i32; MAX_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        self.to_vector(bytemuck::cast(NUMBERS)).to_bits()
    }

    /// True in the lanes below `count`.
    #[inline(always)]
    fn first_lanes(self, count: usize) -> Self::Mask {
        self.lane_numbers().lt(self.splat_int(count.min(Self::LANES) as i32))
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_array(self, value: Self::Float) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the array holds a whole vector.
        unsafe { self.write_f32(lanes.as_mut_ptr(), value) };
        lanes
    }

    /// The first `LANES` of `lanes`.
    #[inline(always)]
    fn to_vector(self, lanes: [f32; MAX_LANES]) -> Self::Float {
        // SAFETY: the array holds a whole vector.
        unsafe { self.read_f32(lanes.as_ptr()) }
    }
}

/// Zips the upper half of the rows with the lower, once for each bit of a lane's number.
#[inline(always)]
pub(super) fn transpose_by_zips<I: Isa>(isa: I, rows: &mut [I::Float]) {
    let (rows, half) = (&mut rows[..I::LANES], I::LANES / 2);
    let mut zipped = [isa.zero(); MAX_LANES];
    for _ in 0..I::LANES.ilog2() {
        for row in 0..half {
            (zipped[2 * row], zipped[2 * row + 1]) = rows[row].zip(rows[row + half]);
        }
        rows.copy_from_slice(&zipped[..I::LANES]);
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

/// A vector of `f32`. Comparisons are false where either side is NaN.
pub(crate) trait FloatLanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Int: IntLanes<Float = Self, Mask = Self::Mask>;
    type Mask: MaskLanes<Float = Self, Int = Self::Int>;

    /// `self · factor + addend`, fused except on the portable back ends.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `addend − self · factor`, likewise.
    fn neg_mul_add(self, factor: Self, addend: Self) -> Self;
    /// Gives `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    /// Gives `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn to_bits(self) -> Self::Int;
    /// Rounds to nearest. The result for NaN or a lane outside `i32` depends on the back end.
    fn round_to_int(self) -> Self::Int;
    fn first(self) -> f32;
    fn reduce_sum(self) -> f32;
    /// The result depends on the back end if a lane is NaN.
    fn reduce_max(self) -> f32;
    /// The result depends on the back end if a lane is NaN.
    fn reduce_min(self) -> f32;
    /// Lane `i` is `self[indices[i] mod LANES]`.
    fn permute(self, indices: Self::Int) -> Self;
    /// The last lane of `below`, then all of `self` but its last lane.
    fn shift_up(self, below: Self) -> Self;
    /// All of `self` but its first lane, then the first lane of `above`.
    fn shift_down(self, above: Self) -> Self;
    /// Interleaves: `self[0], other[0], self[1], …` over two vectors.
    fn zip(self, other: Self) -> (Self, Self);

    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    #[inline(always)]
    fn ge(self, other: Self) -> Self::Mask {
        other.le(self)
    }

    #[inline(always)]
    fn nan_lanes(self) -> Self::Mask {
        self.eq(self).not()
    }
}

/// A vector of `i32`. Arithmetic wraps.
pub(crate) trait IntLanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    type Float: FloatLanes<Int = Self, Mask = Self::Mask>;
    type Mask: MaskLanes<Float = Self::Float, Int = Self>;

    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    /// Shifts left by `bits < 32`.
    fn shl(self, bits: i32) -> Self;
    /// Shifts right by `bits < 32`, keeping the sign.
    fn shr(self, bits: i32) -> Self;
    /// The same bits as floats.
    fn cast_float(self) -> Self::Float;
    /// The nearest floats.
    fn to_float(self) -> Self::Float;

    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }
}

/// A vector of truth values.
pub(crate) trait MaskLanes: Copy + BitAnd<Output = Self> + BitOr<Output = Self> {
    type Float: FloatLanes<Int = Self::Int, Mask = Self>;
    type Int: IntLanes<Float = Self::Float, Mask = Self>;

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
