//! A tile of the weight gradient, whose blocks add up.

use tilekit_codelets::conv::{Direct, Start};
use tilekit_codelets::{ArgumentError, Floats, FloatsMut, View, ViewMut, Worker};

use super::{Tile, origins, result_steps};
use crate::conv::buffers::{sums_len, sums_view};
use crate::conv::copies::{add, copy};
use crate::conv::panels::{dense, pack, panel_shape};
use crate::conv::stage::Stage;

impl Tile<'_> {
    /// Computes the tile's part of the weights' gradient into `target`, and of the bias's into
    /// `bias_target`. `gradient` is the result's, whole.
    pub fn weight_gradient(
        &mut self,
        gradient: Floats<'_, 6>,
        target: FloatsMut<'_, 6>,
        bias_target: Option<ViewMut<'_, f32, 6>>,
        slot: &mut [f32],
    ) -> Result<(), ArgumentError> {
        let (lowering, tile) = (self.lowering, self.region.clone());
        let [staged, packed, recent, earlier] = self.sizes.split(slot);
        let ranges = lowering.in_weights(&tile);
        let bias_ranges = [ranges[0].clone(), 0..1, 0..1, 0..1, 0..1, ranges[5].clone()];
        let bias_len = sums_len(&bias_ranges);
        let recent = &mut recent[..bias_len + sums_len(&ranges)];
        recent.fill(0.0);
        earlier.fill(0.0);
        self.clean_lanes(&tile, staged);
        for (number, block) in tile.blocks(lowering.partition.block()).enumerate() {
            if number > 0 && number.is_multiple_of(self.sizes.carry_period) {
                add(lowering.level, recent, &mut earlier[..recent.len()])?;
                recent.fill(0.0);
            }
            let (bias_sums, sums) = recent.split_at_mut(bias_len);
            let in_result = lowering.in_result(&block);
            let mut panels = dense(packed, panel_shape(&in_result, lowering.panel_width))?;
            pack(lowering, gradient.region(in_result.clone()), [false; 6], panels.reborrow())?;
            let panels = panels.into_view();
            for phases in lowering.problem.phases(&block) {
                let panels =
                    stepped!(panels, 2, result_steps(&block, &phases), origins(&in_result));
                let sums = sums_view(sums, &ranges)?;
                let sums = stepped!(
                    sums,
                    1,
                    lowering.problem.tap_steps(&block, &phases),
                    origins(&ranges)
                );
                self.convolve((&block, &phases), (staged, None), panels, Start::Sums, sums)?;
            }
            if bias_target.is_some() {
                // The bias is a weight whose input is always one.
                let [repeats, _, a, b, c, d, _] = panels.shape();
                let ones = View::strided(&[1.0], [repeats, 1, 1, 1, 1, a, b, c, d], [0; 9])?;
                Direct::new(ones, panels, Start::Sums, sums_view(bias_sums, &bias_ranges)?)?
                    .run(lowering.level, Worker::WHOLE);
            }
            self.laps.end(Stage::Convolve);
        }
        if !earlier.is_empty() {
            add(lowering.level, &earlier[..recent.len()], recent)?;
        }
        let (bias_sums, sums) = recent.split_at_mut(bias_len);
        copy(
            lowering.level,
            sums_view(sums, &ranges)?.into_view().into(),
            target,
            lowering.weight_flips(),
        )?;
        if let Some(target) = bias_target {
            let sums = sums_view(bias_sums, &bias_ranges)?.into_view();
            copy(lowering.level, sums.into(), target.into(), [false; 6])?;
        }
        self.laps.end(Stage::TransformPost);
        Ok(())
    }
}
