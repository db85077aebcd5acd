//! What each step of the program does.
//!
//! A run must fit a stack of 64 KiB, a third of which a product takes. So what is not on the way to
//! the product is kept out of line, where its frame does not add to the others.

mod ahead;
mod carried;
mod copies;
mod epilogue;
mod gradient;
mod operands;
pub(super) mod panels;
mod result;
mod stage;
mod staging;
mod tile;
mod winograd;

use carried::{carry, settle};
use copies::add;
pub(super) use copies::copy;
pub(super) use epilogue::{Added, Epilogue};
pub use operands::{bias, bias_mut};
use panels::{dense, pack_weights};
use result::Packed;
use stage::{Laps, StageTimes, add_stage_times};
use tile::Tile;
use tilekit_codelets::conv::{Activate, Activation, Rearrange, Reduce};
use tilekit_codelets::{AnyFloat, Worker};

use super::Plan;
use super::plan::axes::{Axes, MIDDLE};
use super::plan::buffers::{Buffers, MAX_ADDITIONS, Slot};
use super::plan::cost::ELEMENT_NANOS;
use super::plan::lowering::{Lowering, Place};
use super::plan::problem::Subproblem;
use super::plan::program::Action;
use crate::arrays::whole;
use crate::plan::sizes::product;
use crate::schedule::{Set, Shared, Task, TileResult};
use crate::{ArgumentError, Context, Floats, FloatsMut, Level, Result, View, ViewMut};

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
    pub epilogue: Epilogue<'a, 6>,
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
    /// What the running total has passed on.
    carried: &'a mut [f64],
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
        carried: arena.take(buffers.carried),
        slice: 0,
        times: runner.profile.is_some().then(Default::default),
    };
    let slots = arena.slots(plan.threads(), buffers.slot.size());
    runner.run(&program.0, slots, &mut |step, set| run.step(step.action, set))?;
    if let (Some(profile), Some(times)) = (runner.profile, &run.times) {
        add_stage_times(profile, times);
    }
    Ok(())
}

/// The vertex that adds each of the first `count` arrays of `len` elements to the first. While they
/// are many, it first adds their later half to their earlier one.
fn reduction(
    level: Level,
    arrays: &mut [f32],
    mut count: usize,
    len: usize,
) -> Result<Reduce<'_>, ArgumentError> {
    while count > MAX_ADDITIONS {
        let (earlier, later) = arrays[..count * len].split_at_mut(count.div_ceil(2) * len);
        add(level, later, &mut earlier[..later.len()])?;
        count = count.div_ceil(2);
    }
    let (first, others) = arrays[..count * len].split_at_mut(len);
    Reduce::new(View::new(others, [count - 1, len])?, first)
}

/// A bias that the vertices can read as it is.
fn usable<'a>(bias: Option<Floats<'a, 2>>) -> Option<View<'a, f32, 2>> {
    bias?.downcast().filter(View::has_dense_rows)
}

impl Run<'_, '_> {
    /// Each arm stands out of line, so that the deep calls of the tiles carry no other's stack frame.
    fn step(&mut self, action: Action, set: &mut Set) -> TileResult {
        let slice = self.lowering.slice(self.slice);
        match action {
            Action::Pack => self.pack(&slice, set),
            Action::Tiles { last } => self.tiles(&slice, last, set),
            _ => self.between_tiles(action, slice, set),
        }
    }

    #[inline(never)]
    fn between_tiles(&mut self, action: Action, slice: Subproblem, set: &mut Set) -> TileResult {
        let (lowering, level) = (self.lowering, self.lowering.level);
        let len = product(&self.buffers.sums.into_array());
        let nanos = len as f64 * ELEMENT_NANOS;
        match action {
            Action::Pack | Action::Tiles { .. } => unreachable!("these are steps of their own"),
            Action::WidenBias if usable(self.operands.bias).is_some() => {}
            Action::WidenBias => {
                let bias = self.operands.bias.expect("the plan has a bias");
                copy(level, bias, dense(self.bias, bias.shape())?.into(), [false; 2])?;
            }
            Action::Reduce => {
                let count = lowering.cuts(&slice).partials();
                set.split(
                    reduction(level, self.partials, count, len)?,
                    level,
                    count as f64 * nanos,
                )?;
            }
            Action::AddInPlace
                if self.slice == 0
                    || (self.slice.is_multiple_of(MAX_ADDITIONS) && !self.carried.is_empty()) =>
            {
                if self.slice == 0 {
                    self.carried.fill(0.0);
                } else {
                    carry(self.total, self.carried);
                }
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
                    settle(self.carried, self.total);
                    (&mut *self.total, lowering.problem.whole())
                };
                let activation = self.operands.epilogue.activation;
                if activation != Activation::Identity {
                    set.split(Activate::new(&mut sums[..len], activation)?, level, nanos)?;
                }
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
                reduction(level, self.bias, copies, product(&shape))?.run(level, Worker::WHOLE);
                let output = self.operands.bias_output.as_mut().expect("the plan has a bias");
                // The broadcast method has the same sums in every column.
                let sums = dense(self.bias, shape)?.into_view().region(whole(output.shape()));
                copy(level, sums.into(), output.reborrow(), [false; 2])?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn pack(&mut self, slice: &Subproblem, set: &mut Set) -> TileResult {
        let Factor::Plain(weights) = self.operands.factor else {
            unreachable!("the plan packs weights")
        };
        let region = self.lowering.panel_aligned(slice);
        pack_weights(self.lowering, &region, weights, (self.weights, self.buffers.weights), set)
    }

    /// Each tile fuses several vertices on a box of its own, so it borrows that box.
    #[inline(never)]
    fn tiles(&mut self, slice: &Subproblem, last: bool, set: &mut Set) -> TileResult {
        let (lowering, buffers, cuts) = (self.lowering, self.buffers, self.lowering.cuts(slice));
        let Operands { source, factor, bias: given_bias, ref mut output, mut epilogue, .. } =
            self.operands;
        let (targets, origin): (FloatsMut<7>, _) = match buffers.partials {
            0 => (output.reborrow().insert_axes(0), [0; 6].into()),
            _ => {
                // A later step activates the total, and only then writes the output.
                epilogue.activation = Activation::Identity;
                if let Added::Output = epilogue.added {
                    epilogue.added = Added::Residual(output.as_view());
                }
                (
                    dense(self.partials, buffers.partials_shape())?.into(),
                    lowering.written(slice).starts(),
                )
            }
        };
        let (targets, times) = (Shared::<AnyFloat, 7>::new(targets), self.times.as_ref());
        let has_bias = lowering.problem.bias && slice.ins.start == 0;
        // Several tiles would each fetch all of them.
        let next_weights = match factor {
            Factor::Plain(weights)
                if !last
                    && self.slice + 1 < lowering.slices()
                    && cuts.tiles() == 1
                    && !lowering.problem.writes_weights() =>
            {
                Some(
                    weights
                        .region(lowering.in_weights(&lowering.slice(self.slice + 1)).into_array()),
                )
            }
            _ => None,
        };
        let each_tile = |set: &mut Set, work: &TileWork| {
            set.each(&|Task { tile, mut memory, pace }| {
                let place = cuts.place(tile);
                let region = lowering.tile(slice, &cuts, place);
                let own = lowering.written(&region).relative_to(origin);
                let mut target = targets.write(own.stacked(place.partial..place.partial + 1));
                let laps = Laps::start(times.map(|times| &times[usize::from(last)]));
                let tile = Tile {
                    lowering,
                    sizes: &buffers.slot,
                    region,
                    source,
                    next_weights,
                    ahead: Default::default(),
                    laps,
                    pace,
                };
                work(
                    tile,
                    place,
                    target.view().index_axis(0, 0),
                    &mut buffers.slot.split(&mut memory),
                )
            })
        };
        let bias = dense(self.bias, buffers.bias)?;
        let weights = match factor {
            Factor::Plain(gradient) if lowering.problem.writes_weights() => {
                return lending(bias, &mut |bias| {
                    each_tile(set, &|mut tile, Place { partial, kept }, target, memory| {
                        let Axes { repeat, column, .. } = lowering.in_weights(&tile.region);
                        let is_first = has_bias && kept.middle == [0; 4];
                        let mut bias =
                            is_first.then(|| bias.write([partial..partial + 1, repeat, column]));
                        let bias = bias
                            .as_mut()
                            .map(|bias| bias.view().index_axis::<2>(0, 0).insert_axes(MIDDLE));
                        tile.weight_gradient(gradient, target, bias, memory)
                    })
                });
            }
            Factor::Plain(_) => Packed {
                panels: dense(self.weights, buffers.weights)?.into_view(),
                origin: lowering.in_weights(&lowering.panel_aligned(slice)).starts(),
            },
            Factor::Packed(panels) => Packed { panels, origin: [0; 6].into() },
        };
        let bias = has_bias
            .then(|| usable(given_bias).unwrap_or_else(|| bias.into_view().index_axis(0, 0)));
        each_tile(set, &|mut tile, place, target, memory| {
            let is_first = place.partial == 0 && slice.ins.start == 0;
            let epilogue = match is_first {
                true => epilogue.region(lowering.in_result(&tile.region).into_array()),
                false => Epilogue::default(),
            };
            tile.result(weights, bias.filter(|_| is_first), (target, epilogue), memory)
        })
    }
}

/// Has tiles share the sums of the bias's gradient. The ledger is large, and other passes need none.
#[inline(never)]
fn lending(
    bias: ViewMut<'_, f32, 3>,
    work: &mut dyn FnMut(&Shared<'_, f32, 3>) -> TileResult,
) -> TileResult {
    work(&Shared::new(bias))
}

/// Takes a tile, its place, its box of the output or of a partial sum, and its slot.
type TileWork<'a> = dyn Fn(Tile, Place, FloatsMut<6>, &mut Slot) -> TileResult + Sync + 'a;
