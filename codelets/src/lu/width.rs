//! Lets one kernel body serve `f32` and `f64`.

use super::real::Real;
use crate::View;
use crate::simd::prelude::*;

/// A back end at either width.
pub(super) trait Simd: Memory<Real: Real> {
    const STRIP: usize = <Self::Real as Real>::STRIP;
}

impl<I: Memory<Real: Real>> Simd for I {}

/// Chooses a back end's vectors for this type.
pub(super) trait Width: Real {
    type On<I: Isa>: Simd<Real = Self>;

    fn on<I: Isa>(isa: I) -> Self::On<I>;
}

impl Width for f32 {
    type On<I: Isa> = I;

    #[inline(always)]
    fn on<I: Isa>(isa: I) -> I {
        isa
    }
}

#[cfg(feature = "f64")]
impl Width for f64 {
    type On<I: Isa> = I::Doubles;

    #[inline(always)]
    fn on<I: Isa>(isa: I) -> I::Doubles {
        isa.doubles()
    }
}

/// `dispatch!` with vectors of `$T`.
macro_rules! dispatch_width {
    ($T:ty, $level:expr, |$isa:ident| $body:expr) => {
        dispatch!($level, |singles| {
            let $isa = <$T as $crate::lu::width::Width>::on(singles);
            $body
        })
    };
}

/// Evaluates `$body` with constants for the columns of a strip, and the vectors in one of its rows.
macro_rules! with_strip {
    ($I:ty, |$STRIP:ident, $VECTORS:ident| $body:expr) => {
        with_strip!(@ $I, $STRIP, $VECTORS, $body; 16 1, 16 2, 16 4, 8 1, 8 2, 8 4)
    };
    (@ $I:ty, $STRIP:ident, $VECTORS:ident, $body:expr; $($strip:literal $vectors:literal),*) => {
        $(if const { <$I>::STRIP == $strip && <$I>::LANES * $vectors == $strip } {
            const $STRIP: usize = $strip;
            const $VECTORS: usize = $vectors;
            $body
        } else)* {
            unreachable!("a row of a strip is one, two or four vectors")
        }
    };
}

/// An input of `T` as a view of `S`, if its elements are of that type.
#[inline(always)]
pub(super) fn typed<T: Real, S: Storage, const N: usize>(
    input: View<'_, T::Input, N>,
) -> Option<View<'_, S, N>> {
    // SAFETY: no two types have the same format.
    (T::format_of(&input) == S::LANE_FORMAT).then(|| unsafe { input.cast() })
}

/// Evaluates `$body` with `$typed` bound to an input of `$T`, as a view of its elements' own type.
macro_rules! with_input {
    ($T:ty, $input:expr, |$typed:ident| $body:expr) => {{
        let (input, has_halves) = ($input, "only `f32` takes other types, and only these");
        if let Some($typed) = $crate::lu::width::typed::<$T, $T, _>(input) {
            $body
        } else if const { size_of::<$T>() > 4 } {
            unreachable!("{has_halves}")
        } else if let Some($typed) = $crate::lu::width::typed::<$T, $crate::f16, _>(input) {
            $body
        } else {
            let $typed = $crate::lu::width::typed::<$T, $crate::bf16, _>(input).expect(has_halves);
            $body
        }
    }};
}
