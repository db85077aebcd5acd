//! The types that LU computes in, and the table through which their kernels are reached.

use ::core::fmt::Debug;
use ::core::ops::{ControlFlow, Range};

use super::poll::Poll;
use super::*;
use crate::simd::scalar::{Format, Scalar};
use crate::{AnyFloat, ElementType, Item, Level, View, ViewMut};

/// Defines [`Real`] with a hidden method for each kernel.
///
/// A generic method is compiled in the crate that calls it, under that crate's profile. The methods
/// of an implementation are not generic, so a kernel that is reached through one compiles once, here.
macro_rules! real {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $kernel:path;)*) => {
        /// A type that LU computes in: `f32`, or with the feature of that name `f64`. It is sealed.
        pub trait Real: Scalar {
            /// The elements of a matrix that is to be factored. For `f32` it is [`AnyFloat`], so
            /// that `f16` and `bf16` are taken too. For `f64` it is `f64`.
            type Input: Item + Sync + Debug;

            /// The columns of a strip, whose rows are 64 bytes long.
            const STRIP: usize = 64 / size_of::<Self>();

            /// The lanes of a vector of this type.
            #[inline]
            fn lanes(level: Level) -> usize {
                level.lanes() * size_of::<f32>() / size_of::<Self>()
            }

            /// A view of this type as an input.
            fn input<const N: usize>(view: View<'_, Self, N>) -> View<'_, Self::Input, N>;

            #[doc(hidden)]
            fn format_of<const N: usize>(input: &View<Self::Input, N>) -> Format;

            $(
                #[doc(hidden)]
                fn $name($($argument: $type),*) $(-> $result)?;
            )*
        }

        macro_rules! kernels {
            () => {$(
                #[inline(never)]
                fn $name($($argument: $type),*) $(-> $result)? {
                    $kernel($($argument),*)
                }
            )*};
        }
    };
}

real! {
    fn run_block(level: Level, left: StripsOf<Self>, top: StripsOf<Self>, target: StripsMutOf<Self>) = block::block;
    fn run_col(level: Level, core: StripsOf<Self>, below: StripsMutOf<Self>) = col::col;
    fn run_copy(level: Level, from: View<Self::Input, 2>, to: ViewMut<Self, 2>) -> Self = copy::copy_input;
    fn run_core(level: Level, block: StripsMutOf<Self>) -> Option<usize> = super::core::core;
    fn run_growth(level: Level, factors: View<Self, 2>, steps: Range<usize>) -> f64 = growth::growth;
    fn run_lanes(level: Level, vertex: &mut LanesOf<Self>, items: Range<usize>) = lanes::lanes;
    fn run_largest(level: Level, values: &[Self]) -> Self = copy::largest;
    fn run_norm(level: Level, matrix: View<Self::Input, 2>) -> f64 = norm::norm::<Self>;
    fn run_pack(level: Level, matrix: View<Self::Input, 2>, strips: StripsMutOf<Self>) -> Self = pack::pack;
    fn run_panel(level: Level, vertex: &mut PanelOf<Self>, poll: Poll) -> ControlFlow<(), Option<usize>> = panel::panel;
    fn run_residual(level: Level, vertex: &mut Residual<Self>, rows: Range<usize>) = residual::residual;
    fn run_row(level: Level, core: StripsOf<Self>, triangle: Triangle, right: StripsMutOf<Self>) = row::row;
    fn run_small(level: Level, vertex: &mut Small<Self>) -> Status = small::small;
    fn run_solve_lanes(level: Level, vertex: &mut SolveLanes<Self>, items: Range<usize>) = solve_lanes::solve_lanes;
    fn run_substitute(level: Level, vertex: &mut SubstituteOf<Self>, poll: Poll) -> ControlFlow<()> = substitute::substitute;
    fn run_swap_rows(level: Level, matrix: StripsMutOf<Self>, first: usize, pivots: &[u32], undo: bool) = swap_rows::swap_rows;
    fn run_sweep(level: Level, vertex: &mut Sweep<Self>, rows: Range<usize>) -> Candidate<Self> = sweep::sweep;
    fn run_unpack(level: Level, strips: StripsOf<Self>, matrix: ViewMut<Self, 2>) -> Self = unpack::unpack;
    fn run_update(level: Level, panel: StripsOf<Self>, first: usize, pivots: &[u32], target: StripsMutOf<Self>, poll: Poll) -> ControlFlow<()> = update::update;
}

impl Real for f32 {
    type Input = AnyFloat;

    #[inline(always)]
    fn input<const N: usize>(view: View<'_, f32, N>) -> View<'_, AnyFloat, N> {
        view.into()
    }

    #[inline(always)]
    fn format_of<const N: usize>(input: &View<AnyFloat, N>) -> Format {
        match input.element_type() {
            ElementType::F32 => Format::F32,
            ElementType::F16 => Format::F16,
            ElementType::Bf16 => Format::Bf16,
        }
    }

    kernels!();
}

#[cfg(feature = "f64")]
impl Real for f64 {
    type Input = f64;

    #[inline(always)]
    fn input<const N: usize>(view: View<'_, f64, N>) -> View<'_, f64, N> {
        view
    }

    #[inline(always)]
    fn format_of<const N: usize>(_: &View<f64, N>) -> Format {
        Format::F64
    }

    kernels!();
}

/// The words of `f32` scratch that hold `len` elements of `T`, however the words are aligned.
pub(super) fn words<T>(len: usize) -> usize {
    let each = size_of::<T>() / size_of::<f32>();
    len.saturating_mul(each).saturating_add(each - 1)
}
