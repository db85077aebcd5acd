//! Winograd's minimal filtering, which gives a tile of results from fewer multiplications.
//!
//! The weights and each tile of the input are transformed into *points*. At each point, a
//! [`Direct`](super::Direct) product sums over the input channels, and a third transform turns the
//! points into results. Along two axes, point `(i, j)` has the number `i · columns + j`.

mod input;
mod lines;
mod output;
mod weights;

pub use input::WinogradInput;
pub use output::WinogradOutput;
pub use weights::WinogradWeights;

/// How many neighbouring results along one axis are computed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WinogradTile {
    /// No transform: one result, one tap and one point.
    One,
    /// F(2, 3), with the points 0, 1, −1 and ∞.
    Two,
    /// F(4, 3), with the points 0, ±5/8, ±3/2 and ∞. Its error is a quarter of that of 0, ±1, ±2 and ∞.
    Four,
}

impl WinogradTile {
    /// The results of a tile.
    #[inline]
    pub const fn results(self) -> usize {
        match self {
            Self::One => 1,
            Self::Two => 2,
            Self::Four => 4,
        }
    }

    /// The taps that are transformed together.
    #[inline]
    pub const fn taps(self) -> usize {
        if matches!(self, Self::One) { 1 } else { 3 }
    }

    /// The positions that a tile reads, and the points that they become.
    #[inline]
    pub const fn points(self) -> usize {
        self.results() + self.taps() - 1
    }
}

/// Evaluates `$body` with `$POINTS` bound to the points of `$tile`.
macro_rules! with_points {
    ($tile:expr, |$POINTS:ident| $body:expr) => {
        with_points!(@ $tile, $POINTS, $body, Four Two One)
    };
    (@ $tile:expr, $POINTS:ident, $body:expr, $($name:ident)*) => {
        match $tile {$(
            WinogradTile::$name => {
                const $POINTS: usize = WinogradTile::$name.points();
                $body
            }
        )*}
    };
}

use with_points;
