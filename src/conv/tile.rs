//! The work of one tile: for each of its blocks, transform-pre, convolve and transform-post.

use std::array;
use std::ops::Range;

use tilekit_codelets::conv::{Depthwise, Direct, Reduce, Spatial, Start};
use tilekit_codelets::{ArgumentError, ElementType, Floats, FloatsMut, View, ViewMut, Worker};

use super::buffers::{SlotSizes, spatial_shape, sums_len, sums_view};
use super::geometry::{Phase, Progression};
use super::lowering::Lowering;
use super::panels::{dense, pack, panel_shape};
use super::partition::Method;
use super::problem::Region;
use super::stage::{Laps, Stage};
use super::window::Window;

/// Packed weights, and where in the whole weights they begin.
#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    pub panels: View<'a, f32, 7>,
    pub origin: [usize; 6],
}

pub(super) struct Tile<'a> {
    pub lowering: &'a Lowering,
    pub sizes: &'a SlotSizes,
    pub region: Region,
    /// The whole source, as `[batch, field…, group, channel]`.
    pub source: Floats<'a, 6>,
    pub laps: Laps<'a>,
}

/// The part of a view that one phase touches along four axes from `first` on.
macro_rules! stepped {
    ($view:expr, $first:expr, $steps:expr, $origins:expr) => {{
        let mut view = $view;
        for (axis, (steps, origin)) in $steps.into_iter().zip($origins).enumerate() {
            view = view.slice($first + axis, steps.span(origin)).step_by($first + axis, steps.step);
        }
        view
    }};
}

/// Where the four middle axes of `ranges` begin.
fn origins(ranges: &[Range<usize>; 6]) -> [usize; 4] {
    array::from_fn(|axis| ranges[axis + 1].start)
}

fn result_steps(block: &Region, [d, h, w]: &[Phase; 3]) -> [Progression; 4] {
    [Progression::all(&block.positions[0]), d.results, h.results, w.results]
}

impl Tile<'_> {
    /// Dirty lanes past the last group or position would change no result, but subnormal ones
    /// cost time.
    fn clean_lanes(&self, window: &mut [f32]) {
        let ragged = !self.region.groups.len().is_multiple_of(self.lowering.panel_width);
        let method = self.lowering.method();
        if method == Method::Spatial || (method == Method::Depthwise && ragged) {
            window.fill(0.0);
        }
    }

    fn stage(
        &self,
        block: &Region,
        phases: &[Phase; 3],
        staged: &mut [f32],
    ) -> Result<Window, ArgumentError> {
        let window = Window::new(self.lowering, block, phases);
        window.stage(self.lowering, block, self.source, staged)?;
        Ok(window)
    }

    /// Stages what one phase reads, unless a `shared` window has it, and adds its products with `panels` into `sums`.
    fn convolve(
        &mut self,
        (block, phases): (&Region, &[Phase; 3]),
        (staged, shared): (&mut [f32], Option<Window>),
        panels: View<'_, f32, 7>,
        start: Start<'_>,
        sums: ViewMut<'_, f32, 6>,
    ) -> Result<(), ArgumentError> {
        let Lowering { problem, level, .. } = self.lowering;
        let method = self.lowering.method();
        let window = match self.source.downcast::<f32>() {
            Some(source) if method == Method::Pointwise => {
                let Region { positions: [a, b, c, d], groups, ins, .. } = block.clone();
                source.region([a, b, c, d, groups, ins]).permute([4, 0, 1, 2, 3, 5]).insert_axes(6)
            }
            _ => {
                let window = shared.map_or_else(|| self.stage(block, phases, staged), Ok)?;
                window.unfolded(staged, phases, method, block.outs.len())?
            }
        };
        self.laps.end(Stage::TransformPre);
        let [a, b, c, d] = problem.filter_order(5, [6, 7, 8]);
        let window = window.permute(if problem.writes_weights() {
            [0, a, b, c, d, 1, 2, 3, 4, 9]
        } else {
            [0, 1, 2, 3, 4, a, b, c, d, 9]
        });
        match method {
            Method::Direct | Method::Pointwise => {
                Direct::new(window.index_axis(9, 0), panels, start, sums)?
                    .run(*level, Worker::WHOLE)
            }
            Method::Depthwise => {
                Depthwise::new(window, panels, start, sums)?.run(*level, Worker::WHOLE)
            }
            Method::Spatial => Spatial::new(window.index_axis(9, 0), panels, start, sums)?
                .run(*level, Worker::WHOLE),
        }
        self.laps.end(Stage::Convolve);
        Ok(())
    }

    /// Computes the tile's part of the result into `target`. `bias` is `[repeat, column]`, whole.
    pub fn result(
        &mut self,
        weights: Packed<'_>,
        bias: Option<View<'_, f32, 2>>,
        mut target: FloatsMut<'_, 6>,
        slot: &mut [f32],
    ) -> Result<(), ArgumentError> {
        let lowering = self.lowering;
        let [staged, _, buffer, _] = self.sizes.split(slot);
        let wanted = lowering.in_result(&self.region);
        self.region = lowering.panel_aligned(&self.region);
        let (tile, width) = (self.region.clone(), lowering.panel_width);
        let [repeats, .., columns] = lowering.in_result(&tile);
        let skipped = wanted[5].start - columns.start;
        let bias = bias.map(|bias| bias.region([repeats.clone(), columns.clone()]));
        let first = (columns.start - weights.origin[5]) / width;
        let origin = weights.origin[0];
        let panels = weights.panels.slice(0, repeats.start - origin..repeats.end - origin);
        let panels = panels.slice(1, first..first + columns.len().div_ceil(width));
        let [_, packed_from @ .., _] = weights.origin;
        self.clean_lanes(staged);
        let start = bias.map_or(Start::Zero, Start::Bias);
        for block in tile.blocks(lowering.partition.block()) {
            let ranges = lowering.in_result(&block);
            let mut target = target.reborrow();
            for axis in 1..5 {
                let from = wanted[axis].start;
                target = target.slice(axis, ranges[axis].start - from..ranges[axis].end - from);
            }
            let (covered, kept) = (lowering.problem.phases_cover(&block), skipped..columns.len());
            let shared = lowering
                .problem
                .hull(&block)
                .map(|hull| self.stage(&block, &hull, staged))
                .transpose()?;
            let phases = lowering.problem.phases(&block).map(|phases| {
                let taps = lowering.problem.tap_steps(&block, &phases);
                (phases, stepped!(panels, 2, taps, packed_from), result_steps(&block, &phases))
            });
            if lowering.method() == Method::Spatial {
                // Lanes must be neighbours, so each phase has sums of its own.
                if !covered {
                    self.fill(target.reborrow(), bias.map(|bias| bias.slice(1, kept.clone())))?;
                }
                for (phases, panels, steps) in phases {
                    let target = stepped!(target.reborrow(), 1, steps, origins(&ranges));
                    let mut shape = target.shape();
                    shape[5] = columns.len();
                    let mut sums = dense(buffer, spatial_shape(shape))?.permute([0, 1, 2, 3, 5, 4]);
                    self.convolve(
                        (&block, &phases),
                        (staged, shared),
                        panels,
                        start,
                        sums.reborrow(),
                    )?;
                    let sums = sums.into_view().slice(4, 0..shape[4]).slice(5, kept.clone());
                    lowering.copy(sums.into(), target, [false; 6])?;
                    self.laps.end(Stage::TransformPost);
                }
                continue;
            }
            let in_place = skipped == 0
                && target.has_dense_rows()
                && target.element_type() == ElementType::F32;
            let mut sums = if in_place {
                target.reborrow().downcast().expect("the type was checked")
            } else {
                sums_view(buffer, &ranges)?
            };
            if !covered {
                self.fill(sums.reborrow().into(), bias)?;
            }
            for (phases, panels, steps) in phases {
                let sums = stepped!(sums.reborrow(), 1, steps, origins(&ranges));
                self.convolve((&block, &phases), (staged, shared), panels, start, sums)?;
            }
            if !in_place {
                let sums = sums_view(buffer, &ranges)?.into_view().slice(5, kept);
                lowering.copy(sums.into(), target, [false; 6])?;
            }
            self.laps.end(Stage::TransformPost);
        }
        Ok(())
    }

    /// Gives every position the value of one that has no products.
    fn fill(
        &self,
        sums: FloatsMut<'_, 6>,
        bias: Option<View<'_, f32, 2>>,
    ) -> Result<(), ArgumentError> {
        let Some(bias) = bias else { return self.lowering.zero(sums) };
        self.lowering.copy(bias.insert_axes(1).broadcast(sums.shape()).into(), sums, [false; 6])
    }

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
        self.clean_lanes(staged);
        for (number, block) in tile.blocks(lowering.partition.block()).enumerate() {
            if number > 0 && number.is_multiple_of(self.sizes.carry_period) {
                add(lowering, recent, &mut earlier[..recent.len()])?;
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
            add(lowering, &earlier[..recent.len()], recent)?;
        }
        let (bias_sums, sums) = recent.split_at_mut(bias_len);
        lowering.copy(
            sums_view(sums, &ranges)?.into_view().into(),
            target,
            lowering.weight_flips(),
        )?;
        if let Some(target) = bias_target {
            let sums = sums_view(bias_sums, &bias_ranges)?.into_view();
            lowering.copy(sums.into(), target.into(), [false; 6])?;
        }
        self.laps.end(Stage::TransformPost);
        Ok(())
    }
}

pub(super) fn add(
    lowering: &Lowering,
    terms: &[f32],
    total: &mut [f32],
) -> Result<(), ArgumentError> {
    Reduce::new(View::from(terms).insert_axes(0), total)?.run(lowering.level, Worker::WHOLE);
    Ok(())
}
