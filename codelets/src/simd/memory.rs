//! Loads and stores of any element type, whole vectors and partial ones.

use super::element::{Element, ElementType};
use super::isa::{FloatLanes, IntLanes, Isa, MAX_LANES, MaskLanes, copy_few};

/// `read` and `write` take pointers; `load` and `store` take slices and panic on a short one.
pub(crate) trait Memory: Isa {
    /// # Safety
    /// `LANES` elements must be readable.
    #[inline(always)]
    unsafe fn read<T: Element>(self, from: *const T) -> Self::Float {
        // SAFETY: the caller vouches for the elements, and the sealed `T::TYPE` names their type.
        unsafe {
            match T::TYPE {
                ElementType::F32 => self.read_f32(from.cast()),
                ElementType::F16 => self.read_f16(from.cast()),
                ElementType::Bf16 => self.read_u16(from.cast()).shl(16).cast_float(),
            }
        }
    }

    /// The lanes from `count` on are zero.
    ///
    /// # Safety
    /// `count ≤ LANES` elements must be readable.
    #[inline(always)]
    unsafe fn read_partial<T: Element>(self, from: *const T, count: usize) -> Self::Float {
        // SAFETY: the caller vouches for the elements, and the sealed `T::TYPE` names their type.
        unsafe {
            match T::TYPE {
                ElementType::F32 => self.read_f32_partial(from.cast(), count),
                ElementType::F16 => self.read_f16_partial(from.cast(), count),
                ElementType::Bf16 => self.read_u16_partial(from.cast(), count).shl(16).cast_float(),
            }
        }
    }

    /// # Safety
    /// `LANES` elements must be writable.
    #[inline(always)]
    unsafe fn write<T: Element>(self, to: *mut T, value: Self::Float) {
        // SAFETY: the caller vouches for the elements, and the sealed `T::TYPE` names their type.
        unsafe {
            match T::TYPE {
                ElementType::F32 => self.write_f32(to.cast(), value),
                ElementType::F16 => self.write_f16(to.cast(), value),
                ElementType::Bf16 => self.write_u16(to.cast(), round_to_bf16(self, value)),
            }
        }
    }

    /// # Safety
    /// `count ≤ LANES` elements must be writable.
    #[inline(always)]
    unsafe fn write_partial<T: Element>(self, to: *mut T, value: Self::Float, count: usize) {
        // SAFETY: the caller vouches for `count` elements, and the array holds a whole vector.
        unsafe {
            if T::TYPE == ElementType::F32 {
                self.write_f32_partial(to.cast(), value, count);
            } else {
                let mut lanes = [T::default(); MAX_LANES];
                self.write(lanes.as_mut_ptr(), value);
                copy_few(lanes.as_ptr(), to, count);
            }
        }
    }

    /// The first `LANES` elements.
    #[inline(always)]
    fn load<T: Element>(self, from: &[T]) -> Self::Float {
        // SAFETY: slicing checked the length.
        unsafe { self.read(from[..Self::LANES].as_ptr()) }
    }

    /// Up to `LANES` elements, then zeros.
    #[inline(always)]
    fn load_partial<T: Element>(self, from: &[T]) -> Self::Float {
        // SAFETY: the count is within the slice and the vector.
        unsafe { self.read_partial(from.as_ptr(), from.len().min(Self::LANES)) }
    }

    /// Up to `LANES` elements, then `fill`.
    #[inline(always)]
    fn load_or<T: Element>(self, from: &[T], fill: f32) -> Self::Float {
        self.first_lanes(from.len()).select(self.load_partial(from), self.splat(fill))
    }

    /// Fills the first `LANES` elements.
    #[inline(always)]
    fn store<T: Element>(self, to: &mut [T], value: Self::Float) {
        // SAFETY: slicing checked the length.
        unsafe { self.write(to[..Self::LANES].as_mut_ptr(), value) }
    }

    /// Fills up to `LANES` elements.
    #[inline(always)]
    fn store_partial<T: Element>(self, to: &mut [T], value: Self::Float) {
        // SAFETY: the count is within the slice and the vector.
        unsafe { self.write_partial(to.as_mut_ptr(), value, to.len().min(Self::LANES)) }
    }

    /// The bits of the first `LANES` of any 32-bit elements.
    #[inline(always)]
    fn load_int<T: bytemuck::Pod>(self, from: &[T]) -> Self::Int {
        self.load::<f32>(bytemuck::must_cast_slice(from)).to_bits()
    }

    /// Fills the first `LANES` of any 32-bit elements.
    #[inline(always)]
    fn store_int<T: bytemuck::Pod>(self, to: &mut [T], value: Self::Int) {
        self.store::<f32>(bytemuck::must_cast_slice_mut(to), value.cast_float());
    }

    /// Copies `from` to the start of `to`, changing the element type.
    #[inline(always)]
    fn convert<S: Element, T: Element>(self, from: &[S], to: &mut [T]) {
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

impl<I: Isa> Memory for I {}

#[inline(always)]
fn round_to_bf16<I: Isa>(isa: I, value: I::Float) -> I::Int {
    let bits = value.to_bits();
    let rounded = bits + isa.splat_int(0x7FFF) + (bits.shr(16) & isa.splat_int(1));
    // Rounding could carry a NaN into infinity.
    let quiet = bits | isa.splat_int(0x0040_0000);
    value.nan_lanes().select_int(quiet, rounded).shr(16) & isa.splat_int(0xFFFF)
}
