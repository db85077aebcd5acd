//! What each step of the program does.

mod copies;
mod gradient;
mod operands;
pub(super) mod panels;
mod result;
mod stage;
mod staging;
mod tile;

use copies::copy;
pub use operands::{bias, bias_mut};
use panels::{dense, pack};
use result::Packed;
use stage::{Laps, StageTimes, add_stage_times};
use tile::Tile;
use tilekit_codelets::conv::{Rearrange, Reduce};
use tilekit_codelets::{AnyFloat, Worker};

use super::Plan;
use super::plan::axes::{Axes, MIDDLE};
use super::plan::buffers::Buffers;
use super::plan::cost::ELEMENT_NANOS;
use super::plan::lowering::{Lowering, Place};
use super::plan::problem::Subproblem;
use super::plan::program::Action;
use crate::arrays::whole;
use crate::plan::sizes::product;
use crate::schedule::{Set, Shared, Task, TileResult};
use crate::{ArgumentError, Context, Floats, FloatsMut, Result, View};

/// The operand that meets the source.
#[derive(Clone, Copy)]
pub(crate) enum Factor<'a> {
    /// The weights or the result's gradient, with the [`Axes`] of a product.
    Plain(Floats<'a, 6>),
    Packed(View<'a, f32, 7>),
}

/// Checked operands, with their axes in the order that tiles use.
struct Operands<'a> {
    pub source: Floats<'a, 6>,
    pub factor: Factor<'a>,
    pub bias: Option<Floats<'a, 2>>,
    pub output: FloatsMut<'a, 6>,
    pub bias_output: Option<FloatsMut<'a, 2>>,
}

/// The state of a run between its compute sets.
struct Run<'a, 's> {
    lowering: &'a Lowering,
    buffers: &'a Buffers,
    operands: Operands<'s>,
    weights: &'a mut [f32],
    bias: &'a mut [f32],
    partials: &'a mut [f32],
    total: &'a mut [f32],
    /// The number of the current slice.
    slice: usize,
    /// Those of the repeated tiles, and of the last slice's, if the run is profiled.
    times: Option<[StageTimes; 2]>,
}

fn run(plan: &Plan, operands: Operands<'_>, context: &mut Context<'_>) -> Result<()> {
    let Plan { lowering, buffers, program, .. } = plan;
    let (mut arena, mut runner) = context.open(plan.scratch_bytes())?;
    if lowering.problem.is_void() {
        return Ok(());
    }
    let mut run = Run {
        lowering,
        buffers,
        operands,
        weights: arena.take(product(&buffers.weights)),
        bias: arena.take(product(&buffers.bias)),
        partials: arena.take(product(&buffers.partials_shape())),
        total: arena.take(product(&buffers.total_shape())),
        slice: 0,
        times: runner.profile.is_some().then(Default::default),
    };
    let slots = arena.slots(plan.threads(), buffers.slot_size());
    runner.run(&program.0, slots, &mut |step, set| run.step(step.action, set))?;
    if let (Some(profile), Some(times)) = (runner.profile, &run.times) {
        add_stage_times(profile, times);
    }
    Ok(())
}

/// The vertex that adds each of the first `count` arrays of `len` elements to the first.
fn reduction(arrays: &mut [f32], count: usize, len: usize) -> Result<Reduce<'_>, ArgumentError> {
    let (first, others) = arrays[..count * len].split_at_mut(len);
    Reduce::new(View::new(others, [count - 1, len])?, first)
}

impl Run<'_, '_> {
    fn step(&mut self, action: Action, set: &mut Set) -> TileResult {
        let (lowering, level) = (self.lowering, self.lowering.level);
        let (slice, len) = (lowering.slice(self.slice), product(&self.buffers.sums.into_array()));
        let nanos = len as f64 * ELEMENT_NANOS;
        match action {
            Action::Pack => self.pack(&slice, set)?,
            Action::WidenBias => {
                let bias = self.operands.bias.expect("the plan has a bias");
                copy(level, bias, dense(self.bias, bias.shape())?.into(), [false; 2])?;
            }
            Action::Tiles { last } => self.tiles(&slice, last, set)?,
            Action::Reduce => {
                let count = lowering.cuts(&slice).partials();
                set.split(reduction(self.partials, count, len)?, level, count as f64 * nanos)?;
            }
            Action::AddInPlace if self.slice == 0 => {
                let vertex = Rearrange::new(
                    self.partials[..len].as_ref().into(),
                    self.total.into(),
                    [false],
                )?;
                set.split(vertex, level, nanos)?;
            }
            Action::AddInPlace => set.split(
                Reduce::new(View::new(&self.partials[..len], [1, len])?, self.total)?,
                level,
                nanos,
            )?,
            Action::Update | Action::CastTotal => {
                let (sums, own) = if action == Action::Update {
                    (&mut *self.partials, slice)
                } else {
                    (&mut *self.total, lowering.problem.whole())
                };
                let ranges = lowering.written(&own);
                let sums = dense(sums, self.buffers.sums.into_array())?
                    .into_view()
                    .region(whole(ranges.lens().into_array()));
                let output = self.operands.output.reborrow().region(ranges.into_array());
                set.split(Rearrange::new(sums.into(), output, [false; 6])?, level, nanos)?;
            }
            Action::Advance => self.slice += 1,
            Action::FinishBias => {
                let [copies, shape @ ..] = self.buffers.bias;
                reduction(self.bias, copies, product(&shape))?.run(level, Worker::WHOLE);
                let output = self.operands.bias_output.as_mut().expect("the plan has a bias");
                copy(
                    level,
                    dense(self.bias, shape)?.into_view().into(),
                    output.reborrow(),
                    [false; 2],
                )?;
            }
        }
        Ok(())
    }

    fn pack(&mut self, slice: &Subproblem, set: &mut Set) -> TileResult {
        let Factor::Plain(weights) = self.operands.factor else {
            unreachable!("the plan packs weights")
        };
        let lowering = self.lowering;
        let ranges = lowering.in_weights(&lowering.panel_aligned(slice));
        let panels = dense(self.weights, self.buffers.weights)?
            .region(whole(ranges.panel_shape(lowering.panel_width)));
        pack(
            weights.region(ranges.into_array()),
            lowering.weight_flips(),
            panels,
            &mut |vertex, nanos| set.split(vertex, lowering.level, nanos),
        )
    }

    /// Each tile fuses several vertices on a box of its own, so it borrows that box.
    fn tiles(&mut self, slice: &Subproblem, last: bool, set: &mut Set) -> TileResult {
        let (lowering, buffers, cuts) = (self.lowering, self.buffers, self.lowering.cuts(slice));
        let Operands { source, factor, ref mut output, .. } = self.operands;
        let (targets, origin): (FloatsMut<7>, _) = match buffers.partials {
            0 => (output.reborrow().insert_axes(0), [0; 6].into()),
            _ => (
                dense(self.partials, buffers.partials_shape())?.into(),
                lowering.written(slice).starts(),
            ),
        };
        let (targets, times) = (Shared::<AnyFloat, 7>::new(targets), self.times.as_ref());
        let has_bias = lowering.problem.bias && slice.ins.start == 0;
        let each_tile = |set: &mut Set, work: &TileWork| {
            set.each(&|Task { tile, mut memory, pace }| {
                let place = cuts.place(tile);
                let region = lowering.tile(slice, &cuts, place);
                let own = lowering.written(&region).relative_to(origin);
                let mut target = targets.write(own.stacked(place.partial..place.partial + 1));
                let laps = Laps::start(times.map(|times| &times[usize::from(last)]));
                let tile = Tile { lowering, sizes: &buffers.slot, region, source, laps, pace };
                work(tile, place, target.view().index_axis(0, 0), memory.take(buffers.slot.len()))
            })
        };
        let bias = dense(self.bias, buffers.bias)?;
        let weights = match factor {
            Factor::Plain(gradient) if lowering.problem.writes_weights() => {
                let bias = Shared::<f32, 3>::new(bias);
                return each_tile(set, &|mut tile, Place { partial, kept }, target, memory| {
                    let Axes { repeat, column, .. } = lowering.in_weights(&tile.region);
                    let is_first = has_bias && kept.middle == [0; 4];
                    let mut bias =
                        is_first.then(|| bias.write([partial..partial + 1, repeat, column]));
                    let bias = bias
                        .as_mut()
                        .map(|bias| bias.view().index_axis::<2>(0, 0).insert_axes(MIDDLE));
                    tile.weight_gradient(gradient, target, bias, memory)
                });
            }
            Factor::Plain(_) => Packed {
                panels: dense(self.weights, buffers.weights)?.into_view(),
                origin: lowering.in_weights(&lowering.panel_aligned(slice)).starts(),
            },
            Factor::Packed(panels) => Packed { panels, origin: [0; 6].into() },
        };
        let bias = has_bias.then(|| bias.into_view().index_axis(0, 0));
        each_tile(set, &|mut tile, place, target, memory| {
            tile.result(weights, bias.filter(|_| place.partial == 0), target, memory)
        })
    }
}

/// Takes a tile, its place, its box of the output or of a partial sum, and its slot.
type TileWork<'a> = dyn Fn(Tile, Place, FloatsMut<6>, &mut [f32]) -> TileResult + Sync + 'a;
