//! The vertices of blocked LU factorization.
//!
//! [`Pack`] copies a matrix of any layout and element type into [`Strips`], the other vertices
//! work there, and [`Unpack`] copies the factors out. Small matrices skip all that: [`Small`]
//! factors one in registers, and [`Lanes`] one per SIMD lane.
//!
//! Each vertex is generic over a [`Real`] type. Where its name ends in `Of`, the name without that
//! ending stands for `f32`.
//!
//! ```
//! use tilekit_codelets::lu::{Pack, Panel, Pivoting, StripLayout, StripsMut, Unpack};
//! use tilekit_codelets::{Level, View, ViewMut, Worker};
//!
//! let (level, whole) = (Level::detect(), Worker::WHOLE);
//! let (mut matrix, mut pivots) = ([2.0f32, 1.0, 4.0, 8.0], [0; 2]);
//! let layout = StripLayout::new(2, 2)?;
//! let mut memory = vec![0.0; layout.memory_len()];
//! let mut strips = StripsMut::new(&mut memory, layout)?;
//! Pack::new(View::new(&matrix, [2, 2])?.into(), strips.reborrow())?.run(level, whole);
//! Panel::new(strips.reborrow(), 0, &mut pivots, Pivoting::Partial)?.run(level, whole);
//! Unpack::new(strips.as_strips(), ViewMut::new(&mut matrix, [2, 2])?)?.run(level, whole);
//! assert_eq!((matrix, pivots), ([4.0, 8.0, 0.5, -3.0], [1, 1]));
//! # Ok::<(), tilekit_codelets::ArgumentError>(())
//! ```

/// Calls `$body` on `$range` in runs of `$RUN` indices from `$first` on, the longest that fit.
macro_rules! in_runs {
    ($range:expr, [$($len:literal)*], |$first:ident, $RUN:ident| $body:expr) => {{
        let (mut $first, end) = ($range.start, $range.end);
        $(while end - $first >= $len {
            const $RUN: usize = $len;
            $body;
            $first += $len;
        })*
    }};
}

#[macro_use]
mod width;

mod block;
mod block_split;
mod col;
mod copy;
mod core;
mod core_split;
mod eliminate;
mod group;
mod growth;
mod interleave;
mod lanes;
mod norm;
mod one_side;
mod pack;
mod panel;
mod poll;
mod product;
mod real;
mod residual;
mod row;
mod shuffle;
mod singles;
mod small;
mod solve_group;
mod solve_lanes;
mod solve_status;
mod square;
mod status;
mod steps;
mod strip_layout;
mod strips;
mod substitute;
mod swap_rows;
mod sweep;
mod thin;
mod tiny;
mod unpack;
mod update;

/// What a kernel needs in scope.
mod prelude {
    pub(super) use super::real::Real;
    pub(super) use super::width::{Simd, Width};
    pub(super) use crate::simd::prelude::*;
    pub(super) use crate::simd::scalar::Scalar;
}

pub use self::core::CoreOf;
pub use block::BlockOf;
pub use block_split::BlockSplitOf;
pub use col::ColOf;
pub use core_split::CoreSplitOf;
pub use growth::GrowthOf;
pub use lanes::LanesOf;
pub use norm::Norm;
#[doc(hidden)]
pub use norm::Probe;
pub use pack::PackOf;
pub use panel::{PanelOf, Pivoting};
pub use real::Real;
pub use residual::Residual;
pub use row::{RowOf, Triangle};
pub use singles::*;
pub use small::Small;
#[doc(hidden)]
pub use solve_lanes::Goal;
pub use solve_lanes::{SolveLanes, Systems};
pub use solve_status::SolveStatus;
pub use status::Status;
pub use strip_layout::{MAX_DEPTH, MAX_EXTENT, STRIP, StripLayout};
pub use strips::{StripsMutOf, StripsOf};
pub use substitute::SubstituteOf;
pub use swap_rows::SwapRowsOf;
#[doc(hidden)]
pub use swap_rows::check_swaps;
pub use sweep::{Candidate, Sweep};
pub use unpack::UnpackOf;
pub use update::UpdateOf;
