//! The vertices of blocked LU factorization.
//!
//! [`Pack`] copies a matrix of any layout and element type into [`Strips`], the other vertices
//! work there, and [`Unpack`] copies the factors out. Small matrices skip all that: [`Lanes`]
//! factors one per SIMD lane.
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

/// Evaluates `$body` with the constant `$VECTORS` bound to the vectors in one row of a strip.
macro_rules! with_vectors {
    ($I:ty, |$VECTORS:ident| $body:expr) => {
        if const { <$I>::LANES == 4 } {
            const $VECTORS: usize = 4;
            $body
        } else if const { <$I>::LANES == 8 } {
            const $VECTORS: usize = 2;
            $body
        } else {
            const { assert!(matches!(<$I>::LANES, 4 | 8 | 16)) };
            const $VECTORS: usize = 1;
            $body
        }
    };
}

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
mod pack;
mod panel;
mod poll;
mod product;
mod row;
mod square;
mod status;
mod strips;
mod substitute;
mod swap_rows;
mod unpack;
mod update;

pub use self::core::Core;
pub use block::Block;
pub use block_split::BlockSplit;
pub use col::Col;
pub use core_split::CoreSplit;
pub use growth::Growth;
pub use lanes::Lanes;
pub use pack::Pack;
pub use panel::{Panel, Pivoting};
pub use row::{Row, Triangle};
pub use status::Status;
pub use strips::{MAX_DEPTH, MAX_EXTENT, STRIP, StripLayout, Strips, StripsMut};
pub use substitute::Substitute;
pub use swap_rows::SwapRows;
pub use unpack::Unpack;
pub use update::Update;
