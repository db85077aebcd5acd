//! What each step of the program does.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tilekit_codelets::AnyFloat;

use super::buffers::Buffers;
use super::copies::{add, copy};
use super::lowering::Lowering;
use super::panels::{pack, panel_shape};
use super::partition::Field;
use super::plan::Plan;
use super::problem::{Region, digits};
use super::program::{Action, add_stage_times};
use super::stage::{Laps, StageTimes};
use super::tile::{Packed, Tile};
use crate::arrays::{array_of, lens, ranges_of, whole};
use crate::error::CHECKED;
use crate::schedule::{Shared, Slots, Task};
use crate::sizes::part;
use crate::{ArgumentError, Context, Floats, FloatsMut, Result, View};

/// The operand that meets the source.
#[derive(Clone, Copy)]
pub(super) enum Factor<'a> {
    /// The weights or the result's gradient, as `[repeat, four axes, column]`.
    Plain(Floats<'a, 6>),
    Packed(View<'a, f32, 7>),
}

/// Checked operands, with their axes in the order that tiles use.
pub(super) struct Operands<'a> {
    pub source: Floats<'a, 6>,
    pub factor: Factor<'a>,
    pub bias: Option<Floats<'a, 2>>,
    pub output: FloatsMut<'a, 6>,
    pub bias_output: Option<FloatsMut<'a, 2>>,
}

struct Run<'a> {
    lowering: &'a Lowering,
    buffers: &'a Buffers,
    source: Floats<'a, 6>,
    factor: Factor<'a>,
    given_bias: Option<Floats<'a, 2>>,
    output: Shared<'a, AnyFloat, 6>,
    bias_output: Option<Shared<'a, AnyFloat, 2>>,
    weights: Shared<'a, f32, 7>,
    bias: Shared<'a, f32, 3>,
    partials: Shared<'a, f32, 7>,
    total: Shared<'a, f32, 7>,
    slots: Slots<'a>,
    /// The current slice. The barrier after each compute set orders its uses.
    counter: AtomicUsize,
    times: Option<[StageTimes; 2]>,
}

pub(super) fn run(plan: &Plan, operands: Operands<'_>, context: &mut Context<'_>) -> Result<()> {
    let Plan { lowering, buffers, program, .. } = plan;
    let (mut arena, mut runner) = context.open(plan.scratch_bytes())?;
    if lowering.problem.is_void() {
        return Ok(());
    }
    let slots = lowering.partition[Field::Threads];
    let run = Run {
        lowering,
        buffers,
        source: operands.source,
        factor: operands.factor,
        given_bias: operands.bias,
        output: Shared::new(operands.output),
        bias_output: operands.bias_output.map(Shared::new),
        weights: Shared::new(arena.view(buffers.weights)),
        bias: Shared::new(arena.view(buffers.bias)),
        partials: Shared::new(arena.view(buffers.partials)),
        total: Shared::new(arena.view(buffers.total)),
        slots: arena.slots(slots, buffers.slot_size()),
        counter: AtomicUsize::new(0),
        times: runner.profile.is_some().then(Default::default),
    };
    runner.run(program, slots, &|step, task| run.step(step.action, task).expect(CHECKED))?;
    if let (Some(profile), Some(times)) = (runner.profile, &run.times) {
        add_stage_times(profile, times);
    }
    Ok(())
}

/// A task's part of `shape`, cut along its outermost axis that has several indices. In a dense
/// array that part has no gaps.
fn share(shape: [usize; 6], task: Task) -> [Range<usize>; 6] {
    let (mut ranges, axis) = (whole(shape), shape.iter().position(|&len| len > 1).unwrap_or(0));
    ranges[axis] = part(&ranges[axis], task.tile, task.tiles, 1);
    ranges
}

fn of_partial(partial: usize, [a, b, c, d, e, f]: [Range<usize>; 6]) -> [Range<usize>; 7] {
    [partial..partial + 1, a, b, c, d, e, f]
}

impl Run<'_> {
    fn step(&self, action: Action, task: Task) -> Result<(), ArgumentError> {
        let (lowering, index) = (self.lowering, self.counter.load(Relaxed));
        let slice = lowering.slice(index);
        let [_, sums_shape @ ..] = self.buffers.partials;
        let own = share(sums_shape, task);
        match action {
            Action::Pack => self.pack(&slice, task)?,
            Action::WidenBias => {
                let bias = self.given_bias.expect("the plan has a bias");
                let mut widened = self.bias.write(whole(self.buffers.bias));
                copy(lowering.level, bias.insert_axes(0), widened.view().into(), [false; 3])?;
            }
            Action::Tiles { last } => self.tile(&slice, last, task)?,
            Action::Reduce => {
                let mut first = self.partials.write(of_partial(0, own.clone()));
                for partial in 1..lowering.cuts(&slice).counts[0] {
                    let terms = self.partials.read(of_partial(partial, own.clone()));
                    add(lowering.level, terms.slice(), first.slice())?;
                }
            }
            Action::AddInPlace => {
                let terms = self.partials.read(of_partial(0, own.clone()));
                let mut total = self.total.write(of_partial(0, own));
                if index == 0 {
                    total.slice().copy_from_slice(terms.slice());
                } else {
                    add(lowering.level, terms.slice(), total.slice())?;
                }
            }
            Action::Update => self.cast(&self.partials, &slice, task)?,
            Action::CastTotal => self.cast(&self.total, &lowering.problem.whole(), task)?,
            Action::Advance => self.counter.store(index + 1, Relaxed),
            Action::FinishBias => self.finish_bias()?,
        }
        Ok(())
    }

    fn pack(&self, slice: &Region, task: Task) -> Result<(), ArgumentError> {
        let Factor::Plain(weights) = self.factor else { unreachable!("the plan packs weights") };
        let (lowering, width) = (self.lowering, self.lowering.panel_width);
        let ranges = lowering.in_weights(&lowering.panel_aligned(slice));
        let mut own = whole(panel_shape(&ranges, width));
        let axis = usize::from(own[1].len() > own[0].len());
        own[axis] = part(&own[axis], task.tile, task.tiles, 1);
        let all = ranges[5].len();
        let columns = all.min(own[1].start * width)..all.min(own[1].end * width);
        let weights = weights.region(ranges).slice(0, own[0].clone()).slice(5, columns);
        pack(lowering, weights, lowering.weight_flips(), self.weights.write(own).view())
    }

    fn tile(&self, slice: &Region, last: bool, task: Task) -> Result<(), ArgumentError> {
        let lowering = self.lowering;
        let cuts = lowering.cuts(slice);
        let index = digits(task.tile, cuts.counts);
        let region = lowering.tile(slice, &cuts, index);
        let ranges = lowering.written(&region);
        let (mut direct, mut partial);
        let target: FloatsMut<'_, 6> = if self.buffers.partials[0] == 0 {
            direct = self.output.write(ranges.clone());
            direct.view()
        } else {
            let origin = lowering.written(slice);
            let within =
                ranges_of(|i| ranges[i].start - origin[i].start..ranges[i].end - origin[i].start);
            partial = self.partials.write(of_partial(index[0], within));
            partial.view().index_axis(0, 0).into()
        };
        let mut slot = self.slots.claim(task.slot);
        let memory = slot.arena().take(self.buffers.slot.len());
        let laps = Laps::start(self.times.as_ref().map(|times| &times[usize::from(last)]));
        let mut tile =
            Tile { lowering, sizes: &self.buffers.slot, region, source: self.source, laps };
        let has_bias = lowering.problem.bias && slice.ins.start == 0;
        let packed = self.weights.read(whole(self.buffers.weights));
        let weights = match self.factor {
            Factor::Plain(gradient) if lowering.problem.writes_weights() => {
                let [repeats, .., columns] = ranges;
                let own = [index[0]..index[0] + 1, repeats, columns];
                let mut bias = (has_bias && index[2..6] == [0; 4]).then(|| self.bias.write(own));
                let bias =
                    bias.as_mut().map(|bias| bias.view().index_axis::<2>(0, 0).insert_axes(1));
                return tile.weight_gradient(gradient, target, bias, memory);
            }
            Factor::Plain(_) => {
                let ranges = lowering.in_weights(&lowering.panel_aligned(slice));
                Packed { panels: packed.view(), origin: array_of(|axis| ranges[axis].start) }
            }
            Factor::Packed(panels) => Packed { panels, origin: [0; 6] },
        };
        let bias = (has_bias && index[0] == 0).then(|| self.bias.read(whole(self.buffers.bias)));
        tile.result(weights, bias.as_ref().map(|bias| bias.view().index_axis(0, 0)), target, memory)
    }

    fn cast(&self, sums: &Shared<f32, 7>, slice: &Region, task: Task) -> Result<(), ArgumentError> {
        let all = self.lowering.written(slice);
        let own = share(lens(&all), task);
        let ranges = ranges_of(|i| all[i].start + own[i].start..all[i].start + own[i].end);
        let sums = sums.read(of_partial(0, own));
        let sums = sums.view().index_axis::<6>(0, 0);
        copy(self.lowering.level, sums.into(), self.output.write(ranges).view(), [false; 6])
    }

    fn finish_bias(&self) -> Result<(), ArgumentError> {
        let mut first = self.bias.write_along(0, 0..1);
        for partial in 1..self.buffers.bias[0] {
            add(
                self.lowering.level,
                self.bias.read_along(0, partial..partial + 1).slice(),
                first.slice(),
            )?;
        }
        let output = self.bias_output.as_ref().expect("the plan has a bias");
        let sums = first.view().into_view().index_axis::<2>(0, 0);
        copy(
            self.lowering.level,
            sums.into(),
            output.write(whole(output.shape())).view(),
            [false; 2],
        )
    }
}
