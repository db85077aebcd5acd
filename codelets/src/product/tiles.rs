//! The shape of every register tile, for each instruction set.
//!
//! A tile needs a register for each sum, one for each vector of a term, and one for the broadcast
//! scalar. With two multiply-adds a cycle and four cycles of latency, it takes eight sums to keep
//! a core busy.
#![cfg_attr(
    not(all(feature = "lu", feature = "conv")),
    allow(dead_code, reason = "each operation uses only its own tiles")
)]

use crate::simd::prelude::Vectors;

/// The shape of a register tile: `rows` broadcast scalars times `vectors` vectors.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    pub rows: usize,
    pub vectors: usize,
}

/// The tiles of each kernel, in the order that it tries them.
pub(crate) struct Tiles {
    /// LU's update of a trailing block. The vectors make a whole number of strips.
    pub update: &'static [Tile],
    /// LU's triangular solve. The rows divide a strip, so that their small triangle lies in one.
    pub solve: &'static [Tile],
    /// Convolution with output channels or groups in the lanes, and positions as the rows.
    pub channels: &'static [Tile],
    /// Convolution with positions in the lanes, and output channels as the rows.
    pub positions: &'static [Tile],
}

/// The rows of the widest `Tiles::channels` tile. Each row needs an address register, so no tile has
/// more than eight.
pub const TILE_ROWS: usize = 6;

macro_rules! tiles {
    ($($rows:tt x $vectors:literal),*) => { &[$(Tile { rows: $rows, vectors: $vectors }),*] };
}

impl Tiles {
    pub(crate) const fn of<I: Vectors>() -> Self {
        let positions = tiles![3 x 4, 2 x 6, 1 x 8];
        // Counted in `f32`, so that both widths get the same tiles.
        match (I::LANES * size_of::<I::Real>() / 4, I::REGISTERS) {
            // AVX-512. The widest tiles take the fewest loads for their multiply-adds.
            (16, _) => Self {
                update: tiles![6 x 4, 8 x 2, 8 x 1],
                solve: tiles![4 x 4, 4 x 2, 4 x 1],
                channels: tiles![TILE_ROWS x 4, 8 x 3, 8 x 2, 8 x 1],
                positions,
            },
            // AVX2.
            (8, _) => Self {
                update: tiles![6 x 2],
                solve: tiles![4 x 2],
                channels: tiles![3 x 3, TILE_ROWS x 2, 8 x 1],
                positions,
            },
            // NEON.
            (_, 32..) => Self {
                update: tiles![6 x 4],
                solve: tiles![4 x 4],
                channels: tiles![TILE_ROWS x 4, TILE_ROWS x 2, TILE_ROWS x 1],
                positions,
            },
            // The portable back end.
            _ => Self {
                update: tiles![2 x 4],
                solve: tiles![4 x 4],
                channels: tiles![TILE_ROWS x 2, TILE_ROWS x 1],
                positions,
            },
        }
    }
}

impl Tile {
    /// Where it is in `list`, or the list's length.
    pub(crate) const fn position_in(self, list: &[Self]) -> usize {
        let mut at = 0;
        while at < list.len() && (list[at].rows != self.rows || list[at].vectors != self.vectors) {
            at += 1;
        }
        at
    }

    /// Whether `all` has each of `list`, in the same order.
    pub(crate) const fn are_in_order(list: &[Self], all: &[Self]) -> bool {
        let (mut index, mut least) = (0, 0);
        while index < list.len() {
            let at = list[index].position_in(all);
            if at < least || at == all.len() {
                return false;
            }
            (index, least) = (index + 1, at + 1);
        }
        true
    }
}

/// Evaluates `$body` for each of a kernel's tiles, with its shape as the constants `$ROWS` and `$VECTORS`.
///
/// A constant argument cannot depend on a type parameter. So this spells out every shape of the
/// table, and the compiler drops those that `$I` lacks.
macro_rules! for_each_tile {
    ($I:ty, $kernel:ident, |$ROWS:ident, $VECTORS:ident| $body:expr) => {
        for_each_tile!(@ $I, $kernel, $ROWS, $VECTORS, $body;
            3 x 4, 2 x 6, 1 x 8, 6 x 4, 4 x 4, 2 x 4, 8 x 3, 3 x 3, 8 x 2, 6 x 2, 4 x 2, 8 x 1, 6 x 1, 4 x 1)
    };
    (@ $I:ty, $kernel:ident, $ROWS:ident, $VECTORS:ident, $body:expr; $($rows:literal x $vectors:literal),*) => {{
        use $crate::product::tiles::{Tile, Tiles};
        const {
            let all = [$(Tile { rows: $rows, vectors: $vectors }),*];
            assert!(Tile::are_in_order(Tiles::of::<$I>().$kernel, &all), "a shape is not spelled out");
        }
        $(if const {
            let own = Tiles::of::<$I>().$kernel;
            Tile { rows: $rows, vectors: $vectors }.position_in(own) < own.len()
        } {
            #[allow(dead_code, reason = "some kernels have one count of rows")]
            const $ROWS: usize = $rows;
            const $VECTORS: usize = $vectors;
            $body;
        })*
    }};
}
