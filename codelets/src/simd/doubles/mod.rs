//! Each instruction set with vectors of `f64`, which have half as many lanes.

use super::isa::{copy_few, padded};
use super::memory::Memory;
use super::scalar::{Format, Storage};
use super::vectors::{MAX_LANES, Vectors};

/// Defines the methods of [`Vectors`] that do not depend on the width.
macro_rules! same_as_singles {
    ($singles:ty) => {
        const LANES: usize = <$singles>::LANES / 2;
        const REGISTERS: usize = <$singles>::REGISTERS;
        type Real = f64;

        #[inline(always)]
        fn enter<R>(self, body: impl FnOnce() -> R) -> R {
            self.0.enter(body)
        }

        #[inline(always)]
        fn prefetch<T>(self, address: *const T) {
            self.0.prefetch(address);
        }

        #[inline(always)]
        fn lane_numbers(self) -> Self::Int {
            self.load_int(&crate::simd::isa::LANE_NUMBERS)
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;

/// Holds the token of the back end for `f32`, which proves that the CPU has the instructions.
#[derive(Clone, Copy)]
pub(crate) struct Doubles<I>(pub(super) I);

/// What a back end must supply for [`Memory`]. Each method's caller vouches for its elements: `count`
/// of them, which is at most `LANES`, or else `LANES`.
pub(crate) trait Transfers: Vectors<Real = f64> {
    unsafe fn read_f64(self, from: *const f64) -> Self::Float;
    unsafe fn write_f64(self, to: *mut f64, value: Self::Float);
    /// Zero-extends into the lanes' bits.
    unsafe fn read_u32(self, from: *const u32) -> Self::Float;
    /// Keeps the low bits of each lane.
    unsafe fn write_u32(self, to: *mut u32, value: Self::Float);

    #[inline(always)]
    unsafe fn read_f64_partial(self, from: *const f64, count: usize) -> Self::Float {
        // SAFETY: the caller vouches for `count` elements, and the copy holds a whole vector.
        unsafe { self.read_f64(padded(from, count).as_ptr()) }
    }

    #[inline(always)]
    unsafe fn read_u32_partial(self, from: *const u32, count: usize) -> Self::Float {
        // SAFETY: the caller vouches for `count` elements, and the copy holds a whole vector.
        unsafe { self.read_u32(padded(from, count).as_ptr()) }
    }

    #[inline(always)]
    unsafe fn write_f64_partial(self, to: *mut f64, value: Self::Float, count: usize) {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `count` elements, and the array holds a whole vector.
        unsafe {
            self.write_f64(lanes.as_mut_ptr(), value);
            copy_few(lanes.as_ptr(), to, count.min(Self::LANES));
        }
    }
}

/// Whether `T` is an index. Panics unless it is that or `f64`, which is known when compiling.
#[inline(always)]
fn is_index<T: Storage>() -> bool {
    assert!(matches!(T::LANE_FORMAT, Format::F64 | Format::Index), "these vectors hold f64");
    T::LANE_FORMAT == Format::Index
}

impl<I> Memory for Doubles<I>
where
    Self: Transfers,
{
    #[inline(always)]
    unsafe fn read<T: Storage>(self, from: *const T) -> Self::Float {
        // SAFETY: the caller vouches for the elements, and the sealed format names their type.
        unsafe {
            if is_index::<T>() { self.read_u32(from.cast()) } else { self.read_f64(from.cast()) }
        }
    }

    #[inline(always)]
    unsafe fn read_partial<T: Storage>(self, from: *const T, count: usize) -> Self::Float {
        // SAFETY: the caller vouches for the elements, and the sealed format names their type.
        unsafe {
            match is_index::<T>() {
                true => self.read_u32_partial(from.cast(), count),
                false => self.read_f64_partial(from.cast(), count),
            }
        }
    }

    #[inline(always)]
    unsafe fn write<T: Storage>(self, to: *mut T, value: Self::Float) {
        // SAFETY: the caller vouches for the elements, and the sealed format names their type.
        unsafe {
            if is_index::<T>() {
                self.write_u32(to.cast(), value)
            } else {
                self.write_f64(to.cast(), value)
            }
        }
    }

    #[inline(always)]
    unsafe fn write_partial<T: Storage>(self, to: *mut T, value: Self::Float, count: usize) {
        // SAFETY: the caller vouches for `count` elements, and the array holds a whole vector.
        unsafe {
            if is_index::<T>() {
                let mut lanes = [0; MAX_LANES];
                self.write_u32(lanes.as_mut_ptr(), value);
                copy_few(lanes.as_ptr(), to.cast(), count);
            } else {
                self.write_f64_partial(to.cast(), value, count);
            }
        }
    }
}
