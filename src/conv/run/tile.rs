//! The work of one tile: for each of its blocks, transform-pre, convolve and transform-post.

use std::ops::Range;

use tilekit_codelets::conv::{Ahead, Depthwise, Direct, PANEL_GRAIN, Spatial, Start};

use super::epilogue::Fusion;
use super::stage::{Laps, Stage};
use crate::arrays::ranges_of;
use crate::conv::plan::axes::COLUMN;
use crate::conv::plan::buffers::SlotSizes;
use crate::conv::plan::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use crate::conv::plan::geometry::{Phase, Progression};
use crate::conv::plan::lowering::Lowering;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::Subproblem;
use crate::conv::plan::window::{Window, padded};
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
    /// The weights that the next slice will pack.
    pub next_weights: Option<Floats<'a, 6>>,
    /// What is left to fetch during this block.
    pub ahead: [Ahead; 2],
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

/// See [`Tile::pieces`].
pub(super) struct Pieces {
    rest: Option<[Phase; 3]>,
    /// The results of the rest that read no padding.
    inside: [Range<usize>; 3],
}

impl Iterator for Pieces {
    type Item = [Phase; 3];

    fn next(&mut self) -> Option<[Phase; 3]> {
        let mut piece = self.rest.take()?;
        for (axis, inside) in self.inside.iter_mut().enumerate() {
            let (phase, count, mut rest) = (piece[axis], piece[axis].results.count, piece);
            if inside.start == inside.end {
                break;
            }
            let (border, kept) = match inside.start {
                0 if inside.end >= count => continue,
                0 => (inside.end..count, inside.clone()),
                start => (0..start, start..count),
            };
            (piece[axis], rest[axis]) = (phase.part(border), phase.part(kept));
            (*inside, self.rest) = (0..inside.len(), Some(rest));
            break;
        }
        Some(piece)
    }
}

impl<'a> Tile<'a> {
    /// Notes the copies of one block, which the vertices' estimates leave out.
    pub fn finish_block(&self, block: &Subproblem) -> TileResult {
        let results = product(&self.lowering.in_result(block).lens().into_array());
        self.pace.spend((self.sizes.window as f64 + results as f64) * ELEMENT_NANOS + BLOCK_NANOS)
    }

    /// Dirty lanes past the last group or position would change no result, but subnormal ones
    /// cost time.
    pub fn clean_lanes(&self, tile: &Subproblem, window: &mut [f32]) {
        let ragged = !tile.groups.len().is_multiple_of(self.lowering.level.lanes());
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

    /// The source that `phases` read, without the zeros of its padding and with the lanes last, and
    /// where they begin in it. It is the caller's own memory if that suits.
    pub fn unpadded<'s>(
        &self,
        block: &Subproblem,
        phases: &[Phase; 3],
        staged: &'s mut [f32],
    ) -> Result<(View<'s, f32, 6>, [i64; 3]), ArgumentError>
    where
        'a: 's,
    {
        let (lowering, window) = (self.lowering, Window::unpadded(self.lowering, block, phases));
        let origins = [0, 1, 2].map(|axis| phases[axis].origin - window.phases[axis].origin);
        let is_depthwise = lowering.method() == Method::Depthwise;
        let order = if is_depthwise { [0, 1, 2, 3, 5, 4] } else { [0, 1, 2, 3, 4, 5] };
        if let Some(source) =
            self.part_of_source(block, &window).map(|source| source.permute(order))
            && source.has_dense_rows()
        {
            return Ok((source, origins));
        }
        window.stage(lowering, block, self.source, staged)?;
        let mut shape = window.shape;
        shape[4] = if is_depthwise { padded(shape[4]) } else { shape[4] };
        Ok((View::strided(staged, shape, window.strides)?.permute(order), origins))
    }

    /// A dense `window` within the caller's source, if that is of `f32` and has all of it in order.
    fn part_of_source(&self, block: &Subproblem, window: &Window) -> Option<View<'a, f32, 6>> {
        let (source, mut ranges) =
            (self.source.downcast::<f32>()?, ranges_of(|_| block.positions[0].clone()));
        for (axis, relation) in self.lowering.problem.axes.iter().enumerate() {
            let (origin, len) = (window.phases[axis].origin, window.spans[axis].len);
            if relation.flip_source || len == 0 || relation.source.among(origin, 1, len).len() < len
            {
                return None;
            }
            ranges[axis + 1] = origin as usize..origin as usize + len;
        }
        (ranges[4], ranges[5]) = (block.groups.clone(), block.ins.clone());
        Some(source.region(ranges))
    }

    /// The window of `phases` within the caller's source, if a product can read it there, and the
    /// source from the window on.
    fn window_in_place(
        &self,
        block: &Subproblem,
        phases: &[Phase; 3],
    ) -> Option<(Window, &'a [f32])> {
        let (lowering, groups) = (self.lowering, &block.groups);
        let lacks_lanes = lowering.method() == Method::Depthwise
            && groups.start + padded(groups.len()) > lowering.problem.groups;
        if lacks_lanes || !lowering.has_lanes_in_place() {
            return None;
        }
        let all = self.source.downcast::<f32>()?.as_slice()?;
        let window = Window::within(self.source.strides(), block, phases);
        let start = self.part_of_source(block, &window)?.as_ptr().addr() - all.as_ptr().addr();
        Some((window, &all[start / size_of::<f32>()..]))
    }

    /// `phases`, with the results that read padding apart if the plan [peels](Lowering::peels).
    pub fn pieces(&self, block: &Subproblem, phases: &[Phase; 3]) -> Pieces {
        let mut pieces = Pieces { rest: Some(*phases), inside: [const { 0..usize::MAX }; 3] };
        if self.lowering.peels(block) {
            pieces.inside =
                ranges_of(|axis| phases[axis].inside(&self.lowering.problem.axes[axis].source));
        }
        pieces
    }

    /// Stages the window that all the phases of `block` share, if they do.
    pub fn stage_hull(
        &self,
        block: &Subproblem,
        staged: &mut [f32],
    ) -> Result<Option<Window>, ArgumentError> {
        self.lowering.problem.hull(block).map(|hull| self.stage(block, &hull, staged)).transpose()
    }

    /// The source of the product of one phase, as `[repeat, rows…, terms…, lane]`. It is staged,
    /// unless a `shared` window has it or it can be read in place.
    #[inline(never)]
    fn unfolded<'s>(
        &self,
        (block, phases): (&Subproblem, &[Phase; 3]),
        (staged, shared): (&'s mut [f32], Option<&Window>),
    ) -> Result<View<'s, f32, 10>, ArgumentError>
    where
        'a: 's,
    {
        let (problem, method) = (&self.lowering.problem, self.lowering.method());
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
                let (window, staged) = match shared {
                    Some(window) => (*window, &*staged),
                    None => match self.window_in_place(block, phases) {
                        Some(in_place) => in_place,
                        None => (self.stage(block, phases, staged)?, &*staged),
                    },
                };
                window.unfolded(staged, phases, method, block.outs.len())?
            }
        };
        // The rows of the product come before its terms.
        let (positions, filter) = ([1, 2, 3, 4], problem.filter_order(5, [6, 7, 8]));
        let (rows, terms) =
            if problem.writes_weights() { (filter, positions) } else { (positions, filter) };
        let mut order = [0, 0, 0, 0, 0, 0, 0, 0, 0, LANES];
        order[1..LANES].copy_from_slice([rows, terms].as_flattened());
        Ok(window.permute(order))
    }

    /// Adds the products of one phase with `panels` into `sums`.
    pub fn convolve(
        &mut self,
        (block, phases): (&Subproblem, &[Phase; 3]),
        staging: (&mut [f32], Option<&Window>),
        panels: View<'_, f32, 7>,
        start: Start<'_>,
        (sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
    ) -> TileResult {
        let (window, level) = (self.unfolded((block, phases), staging)?, self.lowering.level);
        self.laps.end(Stage::TransformPre);
        let columns = sums.shape()[COLUMN].max(PANEL_GRAIN);
        let nanos = product(&window.shape()[..LANES]) as f64 * columns as f64 * PRODUCT_NANOS;
        let results = phases.iter().fold(1.0, |count, phase| count * phase.results.count as f64);
        let ahead = self.portion_ahead(results / product(&block.position_lens()[1..]) as f64);
        let mut vertex =
            Product::new(self.lowering.method(), window, panels, start, (sums, fusion), ahead);
        let vertex = vertex.as_mut().map_err(|error| *error)?;
        self.pace.in_shares(nanos, &mut |worker| {
            match vertex {
                Product::Direct(vertex) => vertex.run(level, worker),
                Product::Depthwise(vertex) => vertex.run(level, worker),
                Product::Spatial(vertex) => vertex.run(level, worker),
            }
            Ok(())
        })?;
        self.laps.end(Stage::Convolve);
        Ok(())
    }
}

/// The vertex of a method.
enum Product<'a> {
    Direct(Direct<'a>),
    Depthwise(Depthwise<'a>),
    Spatial(Spatial<'a>),
}

impl<'a> Product<'a> {
    #[inline(never)]
    fn new(
        method: Method,
        window: View<'a, f32, 10>,
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        (sums, Fusion { addend, activation }): (ViewMut<'a, f32, 6>, Fusion<'a>),
        ahead: [Ahead; 2],
    ) -> Result<Self, ArgumentError> {
        let source = window.index_axis(LANES, 0);
        Ok(match method {
            Method::Depthwise => Self::Depthwise(
                Depthwise::new(window, panels, start, sums)?
                    .fetching(ahead)
                    .fused(addend, activation)?,
            ),
            Method::Spatial => Self::Spatial(Spatial::new(source, panels, start, sums)?),
            _ => Self::Direct(
                Direct::new(source, panels, start, sums)?
                    .fetching(ahead)
                    .fused(addend, activation)?,
            ),
        })
    }
}
