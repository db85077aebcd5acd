//! How a Winograd method covers each spatial axis with tiles.

use tilekit_codelets::conv::WinogradTile;

use super::buffers::LONG_SUM;
use super::lowering::Lowering;
use super::problem::{Problem, Subproblem};
use super::window::{padded, pitch};
use crate::arrays::array_of;
use crate::plan::sizes::product;

/// A block holds whole tiles of every residue of the dilation, so that must be small.
const MAX_DILATION: usize = 32;
/// The columns whose products are turned into results together, while they are in the cache.
const STRIP: usize = 64;

/// One axis. Its kernel is cut into *pieces* of a tile's taps, whose products add up at each point.
/// Along an axis without a transform, each tap is a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tiling {
    pub tile: WinogradTile,
    pub pieces: usize,
    /// The distance between a tile's results. Each residue of it is a convolution of its own.
    pub spacing: usize,
    /// The transformed input tiles from one piece to the next, and from one tile of results to the next.
    pub piece_step: usize,
    pub tile_step: usize,
}

impl Tiling {
    /// Transforms a height of three taps, and a width of three or more.
    pub fn of(problem: &Problem, tile: WinogradTile) -> [Self; 3] {
        array_of(|axis| {
            let (taps, dilation) =
                (problem.axes[axis].taps.len, problem.axes[axis].steps().dilation);
            let suits = [false, taps == 3, taps >= 3][axis] && dilation <= MAX_DILATION;
            if !suits || tile == WinogradTile::One {
                return Self {
                    tile: WinogradTile::One,
                    pieces: taps,
                    spacing: 1,
                    piece_step: dilation,
                    tile_step: 1,
                };
            }
            // Pieces begin between the tiles, so then a tile is transformed at every position.
            let (pieces, piece_step) = (taps.div_ceil(tile.taps()), tile.taps());
            let tile_step = if pieces > 1 { tile.results() } else { 1 };
            Self { tile, pieces, spacing: dilation, piece_step, tile_step }
        })
    }

    /// What a Winograd method needs and `problem` lacks, if anything.
    pub fn obstacle(problem: &Problem) -> Option<&'static str> {
        if problem.writes_weights() {
            Some("a pass other than the weight gradient")
        } else if !problem.allows_winograd {
            Some("parameters that allow Winograd")
        } else if !problem.axes.iter().all(|axis| axis.is_plain()) {
            Some("a stride of one, an input without dilation and a kernel without truncation")
        } else if Self::of(problem, WinogradTile::Two)
            .iter()
            .all(|axis| axis.tile == WinogradTile::One)
        {
            Some("a kernel 3 high, or at least 3 wide, with a dilation of at most 32")
        } else if !(1..=LONG_SUM).contains(&problem.whole().terms()) {
            Some("sums of 1 to 18432 terms")
        } else {
            None
        }
    }

    /// Blocks and tiles of a plan are cut at multiples of this.
    pub fn grain(&self) -> usize {
        self.tile.results() * self.spacing
    }

    /// The distance in the source between transformed tiles.
    pub fn source_step(&self) -> usize {
        self.grain() / self.tile_step
    }
}

/// The arrays of one residue of a block, as `[group, point, batch, tiles…, channel]`.
pub(crate) struct Points {
    pub input: [usize; 7],
    /// Those of one strip of the columns.
    pub products: [usize; 7],
}

impl Points {
    /// `results` counts the results along each axis.
    pub fn new(lowering: &Lowering, block: &Subproblem, results: [usize; 3]) -> Self {
        let tilings = &lowering.tilings;
        let tiles: [usize; 3] =
            array_of(|axis| results[axis].div_ceil(tilings[axis].tile.results()));
        let read: [usize; 3] = array_of(|axis| {
            let Tiling { pieces, piece_step, tile_step, .. } = tilings[axis];
            tiles[axis].saturating_sub(1) * tile_step + (pieces - 1) * piece_step + 1
        });
        let (groups, batch) = (block.groups.len(), block.positions[0].len());
        let shape = |[depth, height, width]: [usize; 3], channels| {
            [groups, lowering.points(), batch, depth, height, width, padded(channels)]
        };
        let strip = STRIP / lowering.panel_width * lowering.panel_width;
        Self {
            input: shape(read, block.ins.len()),
            products: shape(tiles, block.outs.len().min(strip)),
        }
    }

    /// Those of the residue with the most results.
    pub fn largest(lowering: &Lowering, block: &Subproblem) -> Self {
        let results =
            |axis: usize| block.positions[axis + 1].len().div_ceil(lowering.tilings[axis].spacing);
        Self::new(lowering, block, array_of(results))
    }

    /// The points of a tile lie together, and a product's rows are spread over a cache's sets.
    pub fn strides(shape: [usize; 7]) -> [usize; 7] {
        let mut strides = [1usize; 7];
        let mut dense = shape[6];
        for axis in [1, 0, 5, 4, 3, 2] {
            strides[axis] = if axis == 5 { pitch(dense) } else { dense };
            dense = strides[axis].saturating_mul(shape[axis]);
        }
        strides
    }

    pub fn len(shape: [usize; 7]) -> usize {
        product(&[shape[2], Self::strides(shape)[2]])
    }
}
