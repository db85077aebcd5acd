//! The work of one tile: for each of its blocks, transform-pre, convolve and transform-post.

use std::ops::Range;

use tilekit_codelets::conv::{Depthwise, Direct, Spatial, Start};
use tilekit_codelets::{ArgumentError, Floats, View, ViewMut, Worker};

use super::buffers::SlotSizes;
use super::geometry::{Phase, Progression};
use super::lowering::Lowering;
use super::partition::Method;
use super::problem::Region;
use super::stage::{Laps, Stage};
use super::window::Window;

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
        let (mut view, steps, origins) = ($view, $steps, $origins);
        for axis in 0..4 {
            let (steps, origin) = (steps[axis], origins[axis]);
            view = view.slice($first + axis, steps.span(origin)).step_by($first + axis, steps.step);
        }
        view
    }};
}

mod gradient;
mod result;

pub(super) use result::Packed;

/// Where the four middle axes of `ranges` begin.
fn origins(ranges: &[Range<usize>; 6]) -> [usize; 4] {
    [ranges[1].start, ranges[2].start, ranges[3].start, ranges[4].start]
}

fn result_steps(block: &Region, [d, h, w]: &[Phase; 3]) -> [Progression; 4] {
    [Progression::all(&block.positions[0]), d.results, h.results, w.results]
}

impl Tile<'_> {
    /// Dirty lanes past the last group or position would change no result, but subnormal ones
    /// cost time.
    fn clean_lanes(&self, tile: &Region, window: &mut [f32]) {
        let ragged = !tile.groups.len().is_multiple_of(self.lowering.panel_width);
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

    /// Stages the window that all the phases of `block` share, if they do.
    fn stage_hull(
        &self,
        block: &Region,
        staged: &mut [f32],
    ) -> Result<Option<Window>, ArgumentError> {
        self.lowering.problem.hull(block).map(|hull| self.stage(block, &hull, staged)).transpose()
    }

    /// Stages what one phase reads, unless a `shared` window has it, and adds its products with
    /// `panels` into `sums`.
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
}
