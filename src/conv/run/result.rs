//! A tile of the forward pass or the input gradient, whose blocks are stored one by one.

use std::ops::Range;

use tilekit_codelets::Worker;
use tilekit_codelets::conv::{Activate, Activation, Addend, Slide, Sliding, Start};

use super::copies::{add, copy, zero};
use super::epilogue::{Added, Epilogue, Fusion};
use super::panels::{PANEL, dense, sums_view};
use super::stage::Stage;
use super::tile::{Tile, result_steps, stepped};
use crate::arrays::array_of;
use crate::conv::params::Layout;
use crate::conv::plan::axes::{Axes, COLUMN, MIDDLE, REPEAT};
use crate::conv::plan::buffers::{Room, Slot, spatial_shape, sums_len};
use crate::conv::plan::cost::PRODUCT_NANOS;
use crate::conv::plan::geometry::Phase;
use crate::conv::plan::partition::Method;
use crate::conv::plan::problem::Subproblem;
use crate::conv::plan::window::Window;
use crate::plan::sizes::product;
use crate::schedule::TileResult;
use crate::{ArgumentError, ElementType, FloatsMut, View, ViewMut};

/// Packed weights, and where in the whole weights they begin.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    pub panels: View<'a, f32, 7>,
    pub origin: Axes<usize>,
}

/// The weights and bias of one tile, from a panel's edge on.
#[derive(Clone)]
pub(super) struct Filter<'a> {
    pub panels: View<'a, f32, 7>,
    /// Where the panels' terms begin in the whole weights.
    pub origin: Axes<usize>,
    pub bias: Option<View<'a, f32, 2>>,
    /// The columns that belong to the tile. Those before them are computed and dropped.
    kept: Range<usize>,
}

impl Filter<'_> {
    fn start(&self) -> Start<'_> {
        self.bias.map_or(Start::Zero, Start::Bias)
    }
}

/// The part of a block's sums that `phases` write.
#[inline(never)]
fn of_phases<'s, 'f>(
    block: &Subproblem,
    phases: &[Phase; 3],
    sums: &'s mut ViewMut<'_, f32, 6>,
    fusion: &Fusion<'f>,
) -> (ViewMut<'s, f32, 6>, Fusion<'f>) {
    let (steps, origins) =
        (result_steps(block, phases), array_of(|axis| block.positions[axis].start));
    (stepped!(sums.reborrow(), MIDDLE, steps, origins), fusion.stepped(steps, origins))
}

impl Tile<'_> {
    /// Computes the tile's part of the result into `target`. `bias` is `[repeat, column]`, whole, and
    /// a residual has the shape of `target`.
    pub fn result(
        &mut self,
        Packed { panels, origin }: Packed<'_>,
        bias: Option<View<'_, f32, 2>>,
        (mut target, epilogue): (FloatsMut<'_, 6>, Epilogue<'_, 6>),
        slot: &mut Slot<'_>,
    ) -> TileResult {
        let (lowering, width, points) =
            (self.lowering, self.lowering.panel_width, self.lowering.points());
        let (wanted, tile) =
            (lowering.in_result(&self.region), lowering.panel_aligned(&self.region));
        let Axes { repeat: repeats, column: columns, .. } = lowering.in_result(&tile);
        let first = (columns.start - origin.column) / width;
        let own = (repeats.start - origin.repeat) * points..(repeats.end - origin.repeat) * points;
        let filter = Filter {
            panels: panels
                .slice(REPEAT, own)
                .slice(PANEL, first..first + columns.len().div_ceil(width)),
            origin,
            kept: wanted.column.start - columns.start..columns.len(),
            bias: bias.map(|bias| bias.region([repeats, columns])),
        };
        self.clean_lanes(&tile, slot.room.window);
        let within = |block: &Subproblem| {
            Axes { middle: block.positions.clone(), ..wanted.clone() }
                .relative_to(wanted.starts())
                .into_array()
        };
        let mut blocks = tile.blocks(lowering.block, lowering.grains()).peekable();
        while let Some(block) = blocks.next() {
            self.look_ahead(
                blocks.peek().map(|next| (next, target.as_view().region(within(next)))),
            );
            let own = within(&block);
            let target = target.reborrow().region(own.clone());
            self.block(&block, &filter, (target, epilogue.region(own)), slot)?;
            self.laps.end(Stage::TransformPost);
            self.finish_block(&block)?;
        }
        Ok(())
    }

    /// The vertex stores into the target itself if it can, and otherwise into the slot.
    fn block(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        (mut target, epilogue): (FloatsMut<'_, 6>, Epilogue<'_, 6>),
        Slot { room, sums: buffer, addend, carried }: &mut Slot<'_>,
    ) -> TileResult {
        let (lowering, level) = (self.lowering, self.lowering.level);
        let (is_carried, adds) =
            (self.needs_carrying(block), !matches!(epilogue.added, Added::Nothing));
        let is_plain = !adds && epilogue.activation == Activation::Identity;
        // Whether one vertex stores each sum once.
        let can_fuse = !is_carried && (is_plain || lowering.problem.phases_cover(block));
        let activating = Fusion { addend: Addend::Zero, activation: epilogue.activation };
        if lowering.method() == Method::Spatial {
            if can_fuse && !adds {
                return self.sums_by_phase(
                    block,
                    filter,
                    filter.kept.clone(),
                    (target, activating),
                    room,
                );
            }
        } else if can_fuse
            && filter.kept.start == 0
            && target.has_dense_rows()
            && target.element_type() == ElementType::F32
            && let Some(fusion) = epilogue.fusion(&target)
        {
            let sums = target.downcast().expect("the type was checked");
            return self.sums(block, filter, (sums, fusion), room);
        }

        let (ranges, is_fused) = (lowering.in_result(block), can_fuse && !adds);
        let buffer = &mut buffer[..sums_len(&ranges)];
        if is_carried {
            self.carried_sums(block, filter, (buffer, carried), room)?;
        } else {
            let fusion = if is_fused { activating } else { Fusion::NONE };
            self.sums(block, filter, (sums_view(buffer, &ranges)?, fusion), room)?;
        }
        if adds {
            let from = if let Added::Residual(residual) = epilogue.added {
                residual
            } else {
                target.as_view()
            };
            let to = sums_view(addend, &ranges)?.slice(COLUMN, filter.kept.clone());
            copy(level, from, to.into(), [false; 6])?;
            add(level, &addend[..buffer.len()], buffer)?;
        }
        if !is_fused {
            Activate::new(buffer, epilogue.activation)?.run(level, Worker::WHOLE);
        }
        let sums = sums_view(buffer, &ranges)?.into_view().slice(COLUMN, filter.kept.clone());
        Ok(copy(level, sums.into(), target.reborrow(), [false; 6])?)
    }

    /// Has the phases of `block` fill `sums`, whose columns are dense and begin at the panel's edge.
    pub(super) fn sums(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        (mut sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
        room: &mut Room<'_>,
    ) -> TileResult {
        let lowering = self.lowering;
        if lowering.method() == Method::Spatial {
            return self.sums_by_phase(
                block,
                filter,
                0..filter.kept.end,
                (sums.into(), fusion),
                room,
            );
        }
        self.fill_gaps(block, sums.reborrow().into(), filter.bias)?;
        if lowering.method().is_winograd() {
            self.winograd_sums(block, filter, (sums, fusion), room)
        } else if let Some(reach) = self.sliding_reach(block) {
            self.sliding_sums((block, &reach), filter, (sums, fusion), room)
        } else {
            self.direct_sums(block, filter, (sums, fusion), room)
        }
    }

    #[inline(never)]
    fn winograd_sums(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        (mut sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
        room: &mut Room<'_>,
    ) -> TileResult {
        for phases in self.lowering.problem.phases(block) {
            self.winograd(
                (block, &phases),
                filter,
                of_phases(block, &phases, &mut sums, &fusion),
                room,
            )?;
        }
        Ok(())
    }

    #[inline(never)]
    fn sliding_sums(
        &mut self,
        (block, reach): (&Subproblem, &[Phase; 3]),
        filter: &Filter<'_>,
        (mut sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
        room: &mut Room<'_>,
    ) -> TileResult {
        let (source, starts) = self.unpadded(block, reach, room.window)?;
        self.laps.end(Stage::TransformPre);
        for phases in self.lowering.problem.phases(block) {
            let origins =
                [0, 1, 2].map(|axis| starts[axis] + phases[axis].origin - reach[axis].origin);
            self.slide(
                (block, &phases),
                (source, origins),
                filter,
                of_phases(block, &phases, &mut sums, &fusion),
            )?;
        }
        Ok(())
    }

    #[inline(never)]
    fn direct_sums(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        (mut sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
        room: &mut Room<'_>,
    ) -> TileResult {
        let shared = self.stage_hull(block, room.window)?;
        for phases in &mut self.lowering.problem.phases(block) {
            let panels = self.taps(block, &phases, filter);
            for phases in &mut self.pieces(block, &phases) {
                let own = of_phases(block, &phases, &mut sums, &fusion);
                self.convolve(
                    (block, &phases),
                    (room.window, shared.as_ref()),
                    panels,
                    filter.start(),
                    own,
                )?;
            }
        }
        Ok(())
    }

    /// What the phases of `block` read together, if the sliding vertex suits it.
    #[inline(never)]
    fn sliding_reach(&self, block: &Subproblem) -> Option<[Phase; 3]> {
        let problem = &self.lowering.problem;
        if !self.lowering.may_slide(block) {
            return None;
        }
        let mut phases = problem.phases(block);
        let only = || phases.next().filter(|_| phases.next().is_none());
        problem.hull(block).or_else(only).filter(Window::is_dense)
    }

    fn slide(
        &mut self,
        (block, phases): (&Subproblem, &[Phase; 3]),
        (source, origins): (View<'_, f32, 6>, [i64; 3]),
        filter: &Filter<'_>,
        (sums, fusion): (ViewMut<'_, f32, 6>, Fusion<'_>),
    ) -> TileResult {
        let slide =
            |axis: usize| Slide::new(origins[axis], phases[axis].stride, phases[axis].dilation);
        let panels =
            self.taps(block, phases, filter).permute(match self.lowering.problem.filter_layout {
                Layout::ChannelsFirst => [0, 1, 2, 3, 4, 5, 6],
                Layout::ChannelsLast => [0, 1, 5, 2, 3, 4, 6],
            });
        let nanos = (sums.len() * product(&panels.shape()[2..6])) as f64 * PRODUCT_NANOS;
        let slides = [slide(0)?, slide(1)?, slide(2)?];
        let vertex = Sliding::new(source, slides, panels, filter.start(), sums)?
            .streaming(self.lowering.has_lanes_in_place() && self.lowering.outgrows_caches());
        self.pace.run(
            vertex.fused(fusion.addend, fusion.activation)?,
            self.lowering.level,
            nanos,
            &mut [],
        )?;
        self.laps.end(Stage::Convolve);
        Ok(())
    }

    /// The spatial method's lanes must be neighbours, so each phase has sums of its own. It stores
    /// the `kept` columns, and takes no addend.
    fn sums_by_phase(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        kept: Range<usize>,
        (mut target, fusion): (FloatsMut<'_, 6>, Fusion<'_>),
        room: &mut Room<'_>,
    ) -> TileResult {
        let (lowering, ranges) = (self.lowering, self.lowering.in_result(block));
        let bias = filter.bias.map(|bias| bias.slice(1, kept.clone()));
        self.fill_gaps(block, target.reborrow(), bias)?;
        let shared = self.stage_hull(block, room.window)?;
        for phases in lowering.problem.phases(block) {
            let target = stepped!(
                target.reborrow(),
                MIDDLE,
                result_steps(block, &phases),
                ranges.starts().middle
            );
            let shape = Axes { column: kept.end, ..Axes::from(target.shape()) };
            let ([.., width], shape) = (shape.middle, spatial_shape(shape));
            let (buffer, order) = (&mut room.products[..product(&shape)], [0, 1, 2, 3, 5, 4]);
            let (panels, sums) =
                (self.taps(block, &phases, filter), dense(buffer, shape)?.permute(order));
            self.convolve(
                (block, &phases),
                (room.window, shared.as_ref()),
                panels,
                filter.start(),
                (sums, Fusion::NONE),
            )?;
            Activate::new(buffer, fusion.activation)?.run(lowering.level, Worker::WHOLE);
            let sums = View::new(buffer, shape)?.permute(order);
            let sums = sums.slice(COLUMN - 1, 0..width).slice(COLUMN, kept.clone());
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
        filter: &Filter<'a>,
    ) -> View<'a, f32, 7> {
        let steps = self.lowering.problem.tap_steps(block, phases);
        stepped!(filter.panels, MIDDLE + 1, steps, filter.origin.middle)
    }

    /// If some positions have no products, gives all of them the bias or zero first.
    #[inline(never)]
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
