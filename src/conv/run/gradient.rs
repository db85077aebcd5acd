//! A tile of the weight gradient, whose blocks add up.

use tilekit_codelets::Worker;
use tilekit_codelets::conv::{Direct, Start};

use super::carried::{carry, settle};
use super::copies::copy;
use super::epilogue::Fusion;
use super::panels::{dense, pack, sums_view};
use super::stage::Stage;
use super::tile::{Tile, result_steps, stepped};
use crate::conv::plan::axes::{Axes, MIDDLE};
use crate::conv::plan::buffers::{MAX_ADDITIONS, Room, Slot, additions, sums_len};
use crate::schedule::TileResult;
use crate::{Floats, FloatsMut, View, ViewMut};

impl Tile<'_> {
    /// Computes the tile's part of the weights' gradient into `target`, and of the bias's into
    /// `bias_target`. `gradient` is the result's, whole.
    pub fn weight_gradient(
        &mut self,
        gradient: Floats<'_, 6>,
        target: FloatsMut<'_, 6>,
        bias_target: Option<ViewMut<'_, f32, 6>>,
        slot: &mut Slot<'_>,
    ) -> TileResult {
        let (lowering, tile) = (self.lowering, self.region.clone());
        let Slot {
            room: Room { window: staged, factor: packed, .. },
            sums: recent,
            carried: earlier,
            ..
        } = slot;
        let ranges = lowering.in_weights(&tile);
        let bias_ranges = Axes { middle: [const { 0..1 }; 4], ..ranges.clone() };
        let bias_len = sums_len(&bias_ranges);
        let recent = &mut recent[..bias_len + sums_len(&ranges)];
        recent.fill(0.0);
        earlier.fill(0.0);
        self.clean_lanes(&tile, staged);
        let mut added = 0;
        let mut blocks = tile.blocks(lowering.block, [1; 4]).peekable();
        while let Some(block) = blocks.next() {
            self.look_ahead(
                blocks
                    .peek()
                    .map(|next| (next, gradient.region(lowering.in_result(next).into_array()))),
            );
            if added >= MAX_ADDITIONS && !earlier.is_empty() {
                carry(recent, earlier);
                recent.fill(0.0);
                added = 0;
            }
            added += additions(lowering, &block);
            let (bias_sums, sums) = recent.split_at_mut(bias_len);
            let in_result = lowering.in_result(&block);
            let mut panels = dense(packed, in_result.panel_shape(lowering.panel_width))?;
            let own = gradient.region(in_result.clone().into_array());
            pack(own, [false; 6].into(), panels.reborrow(), &mut |vertex, nanos| {
                self.pace.run(vertex, lowering.level, nanos, &mut [])
            })?;
            let panels = panels.into_view();
            for phase in lowering.problem.phases(&block) {
                for phases in self.pieces(&block, &phase) {
                    let panels = stepped!(
                        panels,
                        MIDDLE + 1,
                        result_steps(&block, &phases),
                        in_result.starts().middle
                    );
                    let sums = sums_view(sums, &ranges)?;
                    let sums = stepped!(
                        sums,
                        MIDDLE,
                        lowering.problem.tap_steps(&block, &phases),
                        ranges.starts().middle
                    );
                    self.convolve(
                        (&block, &phases),
                        (staged, None),
                        panels,
                        Start::Sums,
                        (sums, Fusion::NONE),
                    )?;
                }
            }
            if bias_target.is_some() {
                // The bias is a weight whose input is always one.
                let [repeats, _, batch, depth, height, width, _] = panels.shape();
                let ones = View::strided(
                    &[1.0],
                    [repeats, 1, 1, 1, 1, batch, depth, height, width],
                    [0; 9],
                )?;
                Direct::new(ones, panels, Start::Sums, sums_view(bias_sums, &bias_ranges)?)?
                    .run(lowering.level, Worker::WHOLE);
            }
            self.laps.end(Stage::Convolve);
            self.finish_block(&block)?;
        }
        settle(earlier, recent);
        let (bias_sums, sums) = recent.split_at_mut(bias_len);
        copy(
            lowering.level,
            sums_view(sums, &ranges)?.into_view().into(),
            target,
            lowering.weight_flips().into_array(),
        )?;
        if let Some(target) = bias_target {
            let sums = sums_view(bias_sums, &bias_ranges)?.into_view();
            copy(lowering.level, sums.into(), target.into(), [false; 6])?;
        }
        self.laps.end(Stage::TransformPost);
        Ok(())
    }
}
