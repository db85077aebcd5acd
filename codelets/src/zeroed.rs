//! Lets `tilekit` ask the system for zeroed numbers, whose pages are mapped only when touched.
//!
//! `half` can say as much of its types, but only through a derive macro that is slow to build.
//! `num_traits::Zero` cannot: it promises nothing about the bits.

use bytemuck::{TransparentWrapper, Zeroable};
use half::{bf16, f16};

/// # Safety
/// All bits zero must be a value of the type.
#[doc(hidden)]
pub unsafe trait Number: Copy {}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        // SAFETY: it is the number zero.
        unsafe impl Number for $type {}
    )*};
}

numbers!(f32 f64 f16 bf16 u8 u32 i32 i64);

#[doc(hidden)]
#[repr(transparent)]
pub struct Zeroed<T>(T);

// SAFETY: `Number` promises it.
unsafe impl<T: Number> Zeroable for Zeroed<T> {}
// SAFETY: it is transparent, and adds no invariant.
unsafe impl<T> TransparentWrapper<T> for Zeroed<T> {}
