//! The types that tensors are stored in.

use core::fmt;

use half::{bf16, f16};

/// A storage type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
}

impl ElementType {
    /// The bytes of one element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    /// The Rust type's name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

mod sealed {
    pub trait Sealed: crate::simd::scalar::Storage {}
}

/// A storage type: `f32`, [`f16`](struct@f16) or [`bf16`]. Arithmetic is always `f32` or wider.
pub trait Element:
    sealed::Sealed + Copy + Default + fmt::Debug + PartialEq + Send + Sync + 'static
{
    /// This type as a value.
    const TYPE: ElementType;
    /// The same number as an `f32`.
    fn widen(self) -> f32;
    /// The nearest value, ties to even.
    fn narrow(value: f32) -> Self;
}

macro_rules! element {
    ($type:ty, $tag:ident, $widen:expr, $narrow:expr) => {
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const TYPE: ElementType = ElementType::$tag;
            #[inline(always)]
            fn widen(self) -> f32 {
                $widen(self)
            }
            #[inline(always)]
            fn narrow(value: f32) -> Self {
                $narrow(value)
            }
        }
    };
}

element!(f32, F32, core::convert::identity, core::convert::identity);
element!(f16, F16, f16::to_f32_const, f16::from_f32_const);
element!(bf16, Bf16, bf16::to_f32, bf16::from_f32);
