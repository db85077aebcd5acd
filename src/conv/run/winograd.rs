//! A block of a Winograd method, and the packing of its weights.

use tilekit_codelets::Worker;
use tilekit_codelets::conv::{
    Activation, Addend, DEPTH_BLOCK, Direct, PANEL_GRAIN, Rearrange, Slide, Start, WinogradInput,
    WinogradOutput, WinogradTile,
};

use super::epilogue::Fusion;
use super::panels::{PANEL, pack};
use super::result::Filter;
use super::stage::Stage;
use super::tile::{Tile, stepped};
use crate::arrays::array_of;
use crate::conv::plan::axes::{COLUMN, MIDDLE};
use crate::conv::plan::buffers::Room;
use crate::conv::plan::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use crate::conv::plan::geometry::{Phase, Progression};
use crate::conv::plan::lowering::Lowering;
use crate::conv::plan::problem::{Subproblem, digits, largest_box};
use crate::conv::plan::tiling::{Points, Tiling};
use crate::plan::sizes::{part, product, round_up};
use crate::schedule::TileResult;
use crate::{Floats, View, ViewMut};

/// The place of the input channels among the axes of the packed weights.
const INS: usize = 5;
/// The first axis of the terms in the source of a product.
const TERMS: usize = 5;

/// The most terms of a chain in a register, and of a part whose products are transformed together.
///
/// The rounding errors of equal terms have one sign, and the output's transform enlarges them along
/// each axis. So the larger the tile, the fewer additions may come before it.
fn summation(tiles: [WinogradTile; 2]) -> (usize, usize) {
    match tiles {
        [WinogradTile::Four, WinogradTile::Four] => (24, DEPTH_BLOCK / 2),
        _ => (DEPTH_BLOCK / 3, 4 * DEPTH_BLOCK),
    }
}

/// Packs each tap of `weights` into the point of `panels` where the weights' transform expects it.
pub(crate) fn pack_taps(
    lowering: &Lowering,
    weights: Floats<'_, 6>,
    panels: ViewMut<'_, f32, 7>,
    run: &mut dyn FnMut(Rearrange, f64) -> TileResult,
) -> TileResult {
    let ([_, down, across], flips) = (lowering.tilings, lowering.weight_flips());
    let mut panels = panels.split_axis::<8>(0, [weights.shape()[0], lowering.points()]);
    let taps = [down.tile.taps(), across.tile.taps()];
    for tap in (0..product(&taps)).map(|number| digits(number, taps)) {
        let (mut from, point) = (weights, tap[0] * across.tile.points() + tap[1]);
        for (axis, first, step) in [(1, tap[0], taps[0]), (2, tap[1], taps[1])] {
            let len = from.shape()[MIDDLE + axis];
            let own = Progression { first, step, count: (len - first).div_ceil(step) }.span(0);
            let stored = if flips.middle[axis] { len - own.end..len - own.start } else { own };
            from = from.slice(MIDDLE + axis, stored).step_by(MIDDLE + axis, step);
        }
        // The last piece may lack this tap.
        let (to, rest) =
            panels.reborrow().index_axis(1, point).split_at(INS - 1, from.shape()[INS - 2]);
        if !rest.is_empty() {
            let zeros = View::strided(&[0f32], rest.shape(), [0; 7])?;
            run(
                Rearrange::new(zeros.into(), rest.into(), [false; 7])?,
                zeros.len() as f64 * ELEMENT_NANOS,
            )?;
        }
        pack(from, flips, to, run)?;
    }
    Ok(())
}

impl Tile<'_> {
    /// Computes the results of `phases`, which are all that `sums` has.
    pub(super) fn winograd(
        &mut self,
        (block, phases): (&Subproblem, &[Phase; 3]),
        filter: &Filter<'_>,
        (mut sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
        room: &mut Room<'_>,
    ) -> TileResult {
        let (lowering, level, tilings) =
            (self.lowering, self.lowering.level, &self.lowering.tilings);
        let (source, origins) = self.unpadded(block, phases, room.window)?;
        let (tiles, first) = (lowering.tiles(), filter.origin.middle[3]);
        let panels = filter.panels.slice(INS, block.ins.start - first..block.ins.end - first);
        let (chain, part_len) = summation(tiles);
        let spacings = array_of(|axis| tilings[axis].spacing.min(phases[axis].results.count));
        for residue in (0..product(&spacings)).map(|number| digits::<3>(number, spacings)) {
            let own: [Progression; 3] = array_of(|axis| {
                let (first, step) = (residue[axis], tilings[axis].spacing);
                Progression {
                    first,
                    step,
                    count: (phases[axis].results.count - first).div_ceil(step),
                }
            });
            let shapes = Points::new(lowering, block, array_of(|axis| own[axis].count));
            let slide = |axis: usize| {
                let tiling = &tilings[axis];
                Slide::new(
                    origins[axis] + residue[axis] as i64,
                    tiling.source_step(),
                    tiling.spacing,
                )
            };
            let points =
                ViewMut::strided(room.factor, shapes.input, Points::strides(shapes.input))?;
            let nanos = points.len() as f64 * ELEMENT_NANOS;
            let slides = [slide(0)?, slide(1)?, slide(2)?];
            self.pace.run(
                WinogradInput::new(source, slides, tiles, points)?,
                level,
                nanos,
                &mut [],
            )?;
            self.laps.end(Stage::TransformPre);

            let points = unfolded(room.factor, &shapes, tilings, block.ins.len())?;
            let terms: [usize; 4] = array_of(|axis| points.shape()[TERMS + axis]);
            let most = largest_box(terms, part_len);
            let counts: [usize; 4] = array_of(|axis| terms[axis].div_ceil(most[axis]).max(1));
            let parts = product(&counts);
            let (all, strip) = (block.outs.len(), shapes.products[6]);
            for start in (0..all).step_by(strip) {
                let (columns, mut shape) = (start..all.min(start + strip), shapes.products);
                shape[6] = round_up(columns.len(), PANEL_GRAIN);
                let strides @ [_, steps @ ..] = Points::strides(shape);
                let [groups, count, batch, depth, height, width, _] = shape;
                // Whole vectors are stored faster, and the panels have zeros for them.
                let lanes = round_up(columns.len(), level.lanes());
                let panels = panels.slice(
                    PANEL,
                    start / lowering.panel_width..columns.end.div_ceil(lowering.panel_width),
                );
                let results = [Progression::all(&(0..batch)), own[0], own[1], own[2]];
                let mut sums = stepped!(sums.reborrow(), MIDDLE, results, [0; 4])
                    .slice(COLUMN, columns.clone());
                let Fusion { mut addend, activation } =
                    fusion.stepped(results, [0; 4]).columns(columns.clone());
                let share = columns.len() as f64 / (all * product(&spacings) * parts) as f64;
                let mut start =
                    filter.bias.map_or(Start::Zero, |bias| Start::Bias(bias.slice(1, columns)));
                for number in 0..parts {
                    let (mut points, mut panels) = (points, panels);
                    for (axis, index) in digits(number, counts).into_iter().enumerate() {
                        if counts[axis] > 1 {
                            let own = part(&(0..terms[axis]), index, counts[axis], 1);
                            points = points.slice(TERMS + axis, own.clone());
                            panels = panels.slice(PANEL + 1 + axis, own);
                        }
                    }
                    let products = ViewMut::strided(
                        room.products,
                        [groups * count, batch, depth, height, width, lanes],
                        steps,
                    )?;
                    let nanos = (points.len() * lanes) as f64 * PRODUCT_NANOS;
                    let vertex = Direct::new(points, panels, Start::Zero, products)?
                        .in_chains_of(chain)
                        .fetching(self.portion_ahead(share));
                    self.pace.run(vertex, level, nanos, &mut [])?;
                    self.laps.end(Stage::Convolve);

                    let products = View::strided(room.products, shape, strides)?;
                    let vertex = WinogradOutput::new(products, tiles, start, sums.reborrow())?;
                    let ending =
                        if number + 1 == parts { activation } else { Activation::Identity };
                    vertex.fused(addend, ending)?.run(level, Worker::WHOLE);
                    (start, addend) = (Start::Zero, Addend::Sums);
                    self.laps.end(Stage::TransformPost);
                }
            }
        }
        Ok(())
    }
}

/// The transformed input as the source of a product: `[group and point, batch, tiles…, pieces…, channel]`.
fn unfolded<'a>(
    points: &'a [f32],
    shapes: &Points,
    tilings: &[Tiling; 3],
    ins: usize,
) -> TileResult<View<'a, f32, 9>> {
    let ([groups, count, batch, tiles @ .., _], by) =
        (shapes.products, Points::strides(shapes.input));
    let (mut shape, mut strides) =
        ([groups * count, batch, 0, 0, 0, 0, 0, 0, ins], [by[1], by[2], 0, 0, 0, 0, 0, 0, 1]);
    for (axis, tiling) in tilings.iter().enumerate() {
        (shape[2 + axis], strides[2 + axis]) = (tiles[axis], tiling.tile_step * by[3 + axis]);
        (shape[5 + axis], strides[5 + axis]) =
            (tiling.pieces, tiling.piece_step.saturating_mul(by[3 + axis]));
    }
    Ok(View::strided(points, shape, strides)?)
}
