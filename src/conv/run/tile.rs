//! The work of one tile: for each of its blocks, transform-pre, convolve and transform-post.

use tilekit_codelets::conv::{Depthwise, Direct, PANEL_GRAIN, Spatial, Start};

use super::stage::{Laps, Stage};
use crate::conv::plan::axes::COLUMN;
use crate::conv::plan::buffers::SlotSizes;
use crate::conv::plan::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use crate::conv::plan::geometry::{Phase, Progression};
use crate::conv::plan::lowering::Lowering;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::Subproblem;
use crate::conv::plan::window::Window;
use crate::plan::sizes::product;
use crate::schedule::{Pace, TileResult};
use crate::{ArgumentError, Floats, View, ViewMut};

/// The place of the lanes among the axes of an unfolded window.
const LANES: usize = 9;
/// Setting up the views and vertices of a block.
const BLOCK_NANOS: f64 = 1000.0;

pub(super) struct Tile<'a> {
    pub lowering: &'a Lowering,
    pub sizes: &'a SlotSizes,
    pub region: Subproblem,
    /// The whole source, as `[batch, field…, group, channel]`.
    pub source: Floats<'a, 6>,
    pub laps: Laps<'a>,
    pub pace: &'a Pace<'a>,
}

/// The part of a view that one phase touches along four axes from `first` on.
macro_rules! stepped {
    ($view:expr, $first:expr, $steps:expr, $origins:expr) => {{
        let (mut view, steps, origins) = ($view, $steps, $origins);
        for axis in 0..4 {
            let (steps, origin) = (steps[axis], origins[axis]);
            view = view.slice($first + axis, steps.span(origin)).step_by($first + axis, steps.step);
        }
        view
    }};
}

pub(super) use stepped;

pub(super) fn result_steps(
    block: &Subproblem,
    [depth, height, width]: &[Phase; 3],
) -> [Progression; 4] {
    [Progression::all(&block.positions[0]), depth.results, height.results, width.results]
}

impl Tile<'_> {
    /// Notes the copies of one block, which the vertices' estimates leave out.
    pub fn finish_block(&self, block: &Subproblem) -> TileResult {
        let results = product(&self.lowering.in_result(block).lens().into_array());
        self.pace.spend((self.sizes.window as f64 + results as f64) * ELEMENT_NANOS + BLOCK_NANOS)
    }

    /// Dirty lanes past the last group or position would change no result, but subnormal ones
    /// cost time.
    pub fn clean_lanes(&self, tile: &Subproblem, window: &mut [f32]) {
        let ragged = !tile.groups.len().is_multiple_of(self.lowering.panel_width);
        let method = self.lowering.method();
        if method == Method::Spatial || (method == Method::Depthwise && ragged) {
            window.fill(0.0);
        }
    }

    fn stage(
        &self,
        block: &Subproblem,
        phases: &[Phase; 3],
        staged: &mut [f32],
    ) -> Result<Window, ArgumentError> {
        let window = Window::new(self.lowering, block, phases);
        window.stage(self.lowering, block, self.source, staged)?;
        Ok(window)
    }

    /// Stages the window that all the phases of `block` share, if they do.
    pub fn stage_hull(
        &self,
        block: &Subproblem,
        staged: &mut [f32],
    ) -> Result<Option<Window>, ArgumentError> {
        self.lowering.problem.hull(block).map(|hull| self.stage(block, &hull, staged)).transpose()
    }

    /// Stages what one phase reads, unless a `shared` window has it, and adds its products with
    /// `panels` into `sums`.
    pub fn convolve(
        &mut self,
        (block, phases): (&Subproblem, &[Phase; 3]),
        (staged, shared): (&mut [f32], Option<Window>),
        panels: View<'_, f32, 7>,
        start: Start<'_>,
        sums: ViewMut<'_, f32, 6>,
    ) -> TileResult {
        let Lowering { problem, level, .. } = self.lowering;
        let method = self.lowering.method();
        let window = match self.source.downcast::<f32>() {
            Some(source) if method == Method::Pointwise => {
                let Subproblem { positions: [batch, depth, height, width], groups, ins, .. } =
                    block.clone();
                source
                    .region([batch, depth, height, width, groups, ins])
                    .permute([4, 0, 1, 2, 3, 5])
                    .insert_axes(6)
            }
            _ => {
                let window = shared.map_or_else(|| self.stage(block, phases, staged), Ok)?;
                window.unfolded(staged, phases, method, block.outs.len())?
            }
        };
        self.laps.end(Stage::TransformPre);
        // The rows of the product come before its terms.
        let (positions, filter) = ([1, 2, 3, 4], problem.filter_order(5, [6, 7, 8]));
        let (rows, terms) =
            if problem.writes_weights() { (filter, positions) } else { (positions, filter) };
        let mut order = [0, 0, 0, 0, 0, 0, 0, 0, 0, LANES];
        order[1..LANES].copy_from_slice([rows, terms].as_flattened());
        let window = window.permute(order);
        let source = window.index_axis(LANES, 0);
        let columns = sums.shape()[COLUMN] as f64;
        let nanos = source.len() as f64 * columns.max(PANEL_GRAIN as f64) * PRODUCT_NANOS;
        let (pace, level) = (self.pace, *level);
        match method {
            Method::Direct | Method::Pointwise => {
                pace.run(Direct::new(source, panels, start, sums)?, level, nanos, &mut [])
            }
            Method::Depthwise => {
                pace.run(Depthwise::new(window, panels, start, sums)?, level, nanos, &mut [])
            }
            Method::Spatial => {
                pace.run(Spatial::new(source, panels, start, sums)?, level, nanos, &mut [])
            }
        }?;
        self.laps.end(Stage::Convolve);
        Ok(())
    }
}
