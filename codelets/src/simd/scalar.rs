//! The types of a lane, and those that lanes are read from.
//!
//! The traits cannot be named outside this crate, which seals the public traits that extend them.

use core::fmt::Debug;
use core::ops::{Add, Div, Mul, Neg, Sub};

use half::{bf16, f16};

/// How a lane is kept in memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    F32,
    F16,
    Bf16,
    F64,
    /// A `u32`, which fills the bits of a lane of either width.
    Index,
}

/// A type that vectors are read from and written to.
pub trait Storage: crate::Number + Default + Send + Sync + 'static {
    const LANE_FORMAT: Format;

    /// The same number.
    fn exact_f64(self) -> f64;
}

macro_rules! storage {
    ($type:ty, $format:ident, $widen:expr) => {
        impl Storage for $type {
            const LANE_FORMAT: Format = Format::$format;

            #[inline(always)]
            fn exact_f64(self) -> f64 {
                $widen(self).into()
            }
        }
    };
}

storage!(f32, F32, core::convert::identity);
storage!(f16, F16, f16::to_f32_const);
storage!(bf16, Bf16, bf16::to_f32);
#[cfg(feature = "f64")]
storage!(f64, F64, core::convert::identity);
storage!(u32, Index, core::convert::identity);

/// `f32` or `f64`.
pub trait Scalar:
    Storage
    + bytemuck::Pod
    + Debug
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const INFINITE: Self;
    const NOT_A_NUMBER: Self;

    /// The nearest value.
    fn nearest(value: f64) -> Self;
    /// The value with the low bits of `bits`.
    fn with_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn magnitude(self) -> Self;

    /// Whether it is neither infinite nor NaN.
    #[inline(always)]
    fn is_bounded(self) -> bool {
        self.magnitude() < Self::INFINITE
    }

    /// The larger of two magnitudes, or NaN if either is. Their bits put NaN last.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        Self::with_bits(self.bits().max(other.bits()))
    }
}

macro_rules! scalar {
    ($type:ident, $bits:ty) => {
        impl Scalar for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITE: Self = $type::INFINITY;
            const NOT_A_NUMBER: Self = $type::NAN;

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                $type::from_bits(bits as $bits)
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }
        }
    };
}

scalar!(f32, u32);
#[cfg(feature = "f64")]
scalar!(f64, u64);
