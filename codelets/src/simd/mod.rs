//! The instruction sets behind one trait. Intrinsics live only here.
//!
//! A kernel is an `#[inline(always)]` function generic over [`isa::Isa`], or over [`memory::Memory`]
//! if it serves `f64` too, and is entered through `dispatch!`.
//! Everything it calls must be inlined too: a closure or iterator adapter that stays
//! out of line loses the target features and runs thirty times slower.
#![cfg_attr(
    not(all(
        feature = "ctc",
        feature = "beam",
        feature = "lu",
        feature = "conv",
        feature = "encode"
    )),
    allow(
        dead_code,
        unused_imports,
        unused_macros,
        reason = "each operation uses only a part of this layer"
    )
)]

#[macro_use]
#[allow(unused_macros, reason = "a target without intrinsics has only the portable back end")]
mod define;
#[macro_use]
mod quarters;

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod cpuid;
#[cfg(feature = "f64")]
mod doubles;
pub(crate) mod element;
pub(crate) mod isa;
pub(crate) mod level;
pub(crate) mod math;
mod memory;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
pub(crate) mod scalar;
pub(crate) mod vectors;

/// What a kernel needs in scope.
pub(crate) mod prelude {
    pub(crate) use super::element::{Element, ElementType};
    pub(crate) use super::isa::{FloatLanes, IntLanes, Isa};
    pub(crate) use super::level::Level;
    pub(crate) use super::math;
    pub(crate) use super::memory::Memory;
    pub(crate) use super::rows::read_row;
    pub(crate) use super::scalar::Storage;
    pub(crate) use super::squares;
    pub(crate) use super::vectors::{BitLanes, MAX_LANES, MaskLanes, RealLanes, Vectors};
}

/// Evaluates `$body` with `$isa` bound to the level's back end, and its target features on.
macro_rules! dispatch {
    ($level:expr, |$isa:ident| $body:expr) => {
        match $level.back_end() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::level::BackEnd::Avx2($isa) => outline!($isa, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::level::BackEnd::Avx512($isa) => outline!($isa, $body),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            $crate::simd::level::BackEnd::Neon($isa) => outline!($isa, $body),
            $crate::simd::level::BackEnd::Portable($isa) => outline!($isa, $body),
            #[cfg(feature = "portable16")]
            $crate::simd::level::BackEnd::Portable16($isa) => outline!($isa, $body),
        }
    };
}

/// Evaluates `$body` in a function of its own that has the target features of `$isa`.
///
/// A plain generic function whose whole body is `outline!(isa, …)` compiles once per back end,
/// however many kernels call it.
macro_rules! outline {
    ($isa:expr, $body:expr) => {
        $crate::simd::vectors::Vectors::enter(
            $isa,
            #[inline(always)]
            || $body,
        )
    };
}

/// Evaluates `$body` with the type `$T` bound to the element type that `$tag` names.
macro_rules! with_element {
    ($tag:expr, |$T:ident| $body:expr) => {
        match $tag {
            $crate::ElementType::F32 => {
                type $T = f32;
                $body
            }
            $crate::ElementType::F16 => {
                type $T = $crate::f16;
                $body
            }
            $crate::ElementType::Bf16 => {
                type $T = $crate::bf16;
                $body
            }
        }
    };
}

mod rows;
pub(crate) mod squares;
#[cfg(test)]
mod tests;
