//! Loads and stores of any element type, whole vectors and partial ones.

use super::isa::{IntLanes, Isa, copy_few};
use super::scalar::{Format, Scalar, Storage};
use super::vectors::{BitLanes, MAX_LANES, MaskLanes, RealLanes, Vectors};

/// `read` and `write` take pointers; `load` and `store` take slices and panic on a short one.
///
/// Vectors of `f32` take any element type, and vectors of `f64` only their own. Both take indices.
pub(crate) trait Memory: Vectors {
    /// # Safety
    /// `LANES` elements must be readable.
    unsafe fn read<T: Storage>(self, from: *const T) -> Self::Float;

    /// The lanes from `count` on are zero.
    ///
    /// # Safety
    /// `count ≤ LANES` elements must be readable.
    unsafe fn read_partial<T: Storage>(self, from: *const T, count: usize) -> Self::Float;

    /// # Safety
    /// `LANES` elements must be writable.
    unsafe fn write<T: Storage>(self, to: *mut T, value: Self::Float);

    /// # Safety
    /// `count ≤ LANES` elements must be writable.
    unsafe fn write_partial<T: Storage>(self, to: *mut T, value: Self::Float, count: usize);

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_array(self, value: Self::Float) -> [Self::Real; MAX_LANES] {
        let mut lanes = [Scalar::ZERO; MAX_LANES];
        // SAFETY: the array holds a whole vector.
        unsafe { self.write(lanes.as_mut_ptr(), value) };
        lanes
    }

    /// The first `LANES` of `lanes`.
    #[inline(always)]
    fn to_vector(self, lanes: [Self::Real; MAX_LANES]) -> Self::Float {
        // SAFETY: the array holds a whole vector.
        unsafe { self.read(lanes.as_ptr()) }
    }

    /// The first `LANES` elements.
    #[inline(always)]
    fn load<T: Storage>(self, from: &[T]) -> Self::Float {
        // SAFETY: slicing checked the length.
        unsafe { self.read(from[..Self::LANES].as_ptr()) }
    }

    /// Up to `LANES` elements, then zeros.
    #[inline(always)]
    fn load_partial<T: Storage>(self, from: &[T]) -> Self::Float {
        // SAFETY: the count is within the slice and the vector.
        unsafe { self.read_partial(from.as_ptr(), from.len().min(Self::LANES)) }
    }

    /// Up to `LANES` elements, then `fill`.
    #[inline(always)]
    fn load_or<T: Storage>(self, from: &[T], fill: Self::Real) -> Self::Float {
        self.first_lanes(from.len()).select(self.load_partial(from), self.splat(fill))
    }

    /// Fills the first `LANES` elements.
    #[inline(always)]
    fn store<T: Storage>(self, to: &mut [T], value: Self::Float) {
        // SAFETY: slicing checked the length.
        unsafe { self.write(to[..Self::LANES].as_mut_ptr(), value) }
    }

    /// Fills up to `LANES` elements.
    #[inline(always)]
    fn store_partial<T: Storage>(self, to: &mut [T], value: Self::Float) {
        // SAFETY: the count is within the slice and the vector.
        unsafe { self.write_partial(to.as_mut_ptr(), value, to.len().min(Self::LANES)) }
    }

    /// The bits of the first `LANES` of any 32-bit elements.
    #[inline(always)]
    fn load_int<T: bytemuck::Pod>(self, from: &[T]) -> Self::Int {
        self.load::<u32>(bytemuck::must_cast_slice(from)).to_bits()
    }

    /// Fills the first `LANES` of any 32-bit elements.
    #[inline(always)]
    fn store_int<T: bytemuck::Pod>(self, to: &mut [T], value: Self::Int) {
        self.store::<u32>(bytemuck::must_cast_slice_mut(to), value.cast_float());
    }

    /// Copies `from` to the start of `to`, changing the element type.
    #[inline(always)]
    fn convert<S: Storage, T: Storage>(self, from: &[S], to: &mut [T]) {
        let (len, to) = (from.len(), &mut to[..from.len()]);
        if len < Self::LANES {
            return self.store_partial(to, self.load_partial(from));
        }
        for vector in 0..(len - 1) / Self::LANES {
            let start = vector * Self::LANES;
            // SAFETY: the vector ends before `len`, the length of both slices.
            unsafe { self.write(to.as_mut_ptr().add(start), self.read(from.as_ptr().add(start))) };
        }
        // The last vector overlaps the one before it, which is cheaper than a partial one.
        self.store(&mut to[len - Self::LANES..], self.load(&from[len - Self::LANES..]));
    }
}

/// The format of `T`, which stops the build unless vectors of `f32` take it.
const fn narrow_format<T: Storage>() -> Format {
    assert!(!matches!(T::LANE_FORMAT, Format::F64), "these vectors hold f32");
    T::LANE_FORMAT
}

impl<I: Isa> Memory for I {
    #[inline(always)]
    unsafe fn read<T: Storage>(self, from: *const T) -> I::Float {
        // SAFETY: the caller vouches for the elements, and the sealed format names their type.
        unsafe {
            match const { narrow_format::<T>() } {
                Format::F16 => self.read_f16(from.cast()),
                Format::Bf16 => self.read_u16(from.cast()).shl(16).cast_float(),
                _ => self.read_f32(from.cast()),
            }
        }
    }

    #[inline(always)]
    unsafe fn read_partial<T: Storage>(self, from: *const T, count: usize) -> I::Float {
        // SAFETY: the caller vouches for the elements, and the sealed format names their type.
        unsafe {
            match const { narrow_format::<T>() } {
                Format::F16 => self.read_f16_partial(from.cast(), count),
                Format::Bf16 => self.read_u16_partial(from.cast(), count).shl(16).cast_float(),
                _ => self.read_f32_partial(from.cast(), count),
            }
        }
    }

    #[inline(always)]
    unsafe fn write<T: Storage>(self, to: *mut T, value: I::Float) {
        // SAFETY: the caller vouches for the elements, and the sealed format names their type.
        unsafe {
            match const { narrow_format::<T>() } {
                Format::F16 => self.write_f16(to.cast(), value),
                Format::Bf16 => self.write_u16(to.cast(), round_to_bf16(self, value)),
                _ => self.write_f32(to.cast(), value),
            }
        }
    }

    #[inline(always)]
    unsafe fn write_partial<T: Storage>(self, to: *mut T, value: I::Float, count: usize) {
        // SAFETY: the caller vouches for `count` elements, and the array holds a whole vector.
        unsafe {
            if const { size_of::<T>() == 4 } {
                self.write_f32_partial(to.cast(), value, count);
            } else {
                let mut lanes = [T::default(); MAX_LANES];
                self.write(lanes.as_mut_ptr(), value);
                copy_few(lanes.as_ptr(), to, count);
            }
        }
    }
}

#[inline(always)]
fn round_to_bf16<I: Isa>(isa: I, value: I::Float) -> I::Int {
    let bits = value.to_bits();
    let rounded = bits + isa.splat_int(0x7FFF) + (bits.shr(16) & isa.splat_int(1));
    // Rounding could carry a NaN into infinity.
    let quiet = bits | isa.splat_int(0x0040_0000);
    value.nan_lanes().select_int(quiet, rounded).shr(16) & isa.splat_int(0xFFFF)
}
