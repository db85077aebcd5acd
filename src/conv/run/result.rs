//! A tile of the forward pass or the input gradient, whose blocks are stored one by one.

use std::ops::Range;

use tilekit_codelets::conv::Start;

use super::copies::{copy, zero};
use super::panels::{PANEL, dense, sums_view};
use super::stage::Stage;
use super::tile::{Tile, result_steps, stepped};
use crate::conv::plan::axes::{Axes, COLUMN, MIDDLE, REPEAT};
use crate::conv::plan::buffers::{Slot, spatial_shape};
use crate::conv::plan::geometry::Phase;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::Subproblem;
use crate::schedule::TileResult;
use crate::{ArgumentError, ElementType, FloatsMut, View};

/// Packed weights, and where in the whole weights they begin.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub panels: View<'a, f32, 7>,
    pub origin: Axes<usize>,
}

/// The weights and bias of one tile, from a panel's edge on.
struct Filter<'a> {
    weights: Packed<'a>,
    bias: Option<View<'a, f32, 2>>,
    /// The columns that belong to the tile. Those before them are computed and dropped.
    kept: Range<usize>,
}

impl Filter<'_> {
    fn start(&self) -> Start<'_> {
        self.bias.map_or(Start::Zero, Start::Bias)
    }
}

impl Tile<'_> {
    /// Computes the tile's part of the result into `target`. `bias` is `[repeat, column]`, whole.
    pub fn result(
        &mut self,
        Packed { panels, origin }: Packed<'_>,
        bias: Option<View<'_, f32, 2>>,
        mut target: FloatsMut<'_, 6>,
        slot: &mut [f32],
    ) -> TileResult {
        let (lowering, width) = (self.lowering, self.lowering.panel_width);
        let (wanted, tile) =
            (lowering.in_result(&self.region), lowering.panel_aligned(&self.region));
        let Axes { repeat: repeats, column: columns, .. } = lowering.in_result(&tile);
        let first = (columns.start - origin.column) / width;
        let panels =
            panels.slice(REPEAT, repeats.start - origin.repeat..repeats.end - origin.repeat);
        let filter = Filter {
            weights: Packed {
                panels: panels.slice(PANEL, first..first + columns.len().div_ceil(width)),
                origin,
            },
            kept: wanted.column.start - columns.start..columns.len(),
            bias: bias.map(|bias| bias.region([repeats, columns])),
        };
        let Slot { window: staged, sums: buffer, .. } = self.sizes.split(slot);
        self.clean_lanes(&tile, staged);
        for block in tile.blocks(lowering.partition.block()) {
            let mut target = target.reborrow();
            for axis in 0..4 {
                let (range, from) = (&block.positions[axis], wanted.middle[axis].start);
                target = target.slice(MIDDLE + axis, range.start - from..range.end - from);
            }
            if lowering.method() == Method::Spatial {
                self.block_by_phase(&block, &filter, target, staged, buffer)?;
            } else {
                self.block(&block, &filter, target, staged, buffer)?;
            }
            self.finish_block(&block)?;
        }
        Ok(())
    }

    /// The phases fill one array of sums, which is the target itself if the vertex can write there.
    fn block(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        mut target: FloatsMut<'_, 6>,
        staged: &mut [f32],
        buffer: &mut [f32],
    ) -> TileResult {
        let (lowering, ranges) = (self.lowering, self.lowering.in_result(block));
        let in_place = filter.kept.start == 0
            && target.has_dense_rows()
            && target.element_type() == ElementType::F32;
        let mut sums = if in_place {
            target.reborrow().downcast().expect("the type was checked")
        } else {
            sums_view(buffer, &ranges)?
        };
        self.fill_gaps(block, sums.reborrow().into(), filter.bias)?;
        let shared = self.stage_hull(block, staged)?;
        for phases in lowering.problem.phases(block) {
            let sums = stepped!(
                sums.reborrow(),
                MIDDLE,
                result_steps(block, &phases),
                ranges.starts().middle
            );
            let panels = self.taps(block, &phases, filter.weights);
            self.convolve((block, &phases), (staged, shared), panels, filter.start(), sums)?;
        }
        if !in_place {
            let sums = sums_view(buffer, &ranges)?.into_view().slice(COLUMN, filter.kept.clone());
            copy(lowering.level, sums.into(), target, [false; 6])?;
        }
        self.laps.end(Stage::TransformPost);
        Ok(())
    }

    /// The spatial method's lanes must be neighbours, so each phase has sums of its own.
    fn block_by_phase(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        mut target: FloatsMut<'_, 6>,
        staged: &mut [f32],
        buffer: &mut [f32],
    ) -> TileResult {
        let (lowering, ranges) = (self.lowering, self.lowering.in_result(block));
        let bias = filter.bias.map(|bias| bias.slice(1, filter.kept.clone()));
        self.fill_gaps(block, target.reborrow(), bias)?;
        let shared = self.stage_hull(block, staged)?;
        for phases in lowering.problem.phases(block) {
            let target = stepped!(
                target.reborrow(),
                MIDDLE,
                result_steps(block, &phases),
                ranges.starts().middle
            );
            let shape = Axes { column: filter.kept.end, ..Axes::from(target.shape()) };
            let [.., width] = shape.middle;
            let mut sums = dense(buffer, spatial_shape(shape))?.permute([0, 1, 2, 3, 5, 4]);
            let (panels, start) = (self.taps(block, &phases, filter.weights), filter.start());
            self.convolve((block, &phases), (staged, shared), panels, start, sums.reborrow())?;
            let sums =
                sums.into_view().slice(COLUMN - 1, 0..width).slice(COLUMN, filter.kept.clone());
            copy(lowering.level, sums.into(), target, [false; 6])?;
            self.laps.end(Stage::TransformPost);
        }
        Ok(())
    }

    /// The weights of one phase.
    fn taps<'a>(
        &self,
        block: &Subproblem,
        phases: &[Phase; 3],
        weights: Packed<'a>,
    ) -> View<'a, f32, 7> {
        stepped!(
            weights.panels,
            MIDDLE + 1,
            self.lowering.problem.tap_steps(block, phases),
            weights.origin.middle
        )
    }

    /// If some positions have no products, gives all of them the bias or zero first.
    fn fill_gaps(
        &self,
        block: &Subproblem,
        sums: FloatsMut<'_, 6>,
        bias: Option<View<'_, f32, 2>>,
    ) -> Result<(), ArgumentError> {
        match bias {
            _ if self.lowering.problem.phases_cover(block) => Ok(()),
            Some(bias) => copy(
                self.lowering.level,
                bias.insert_axes(1).broadcast(sums.shape()).into(),
                sums,
                [false; 6],
            ),
            None => zero(self.lowering.level, sums),
        }
    }
}
