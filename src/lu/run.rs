//! Runs a factorization.

use std::sync::Mutex;

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{Lanes, Pack, Panel, StripsMut, Unpack};

use super::blocked::Blocked;
use super::factors::{measure_growth, split_rows, steps_taken};
use super::outputs::SharedOutputs;
use super::plan::Method;
use super::{Outputs, Plan, Status};
use crate::error::CHECKED;
use crate::sizes::part;
use crate::{ArgumentError, Context, Floats, Result};

impl Plan {
    /// Factors `input`, `[batch, rows, columns]`.
    ///
    /// A zero pivot, NaN or overflow is no error: it shows in that matrix's status.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's, or the scratch is too short.
    pub fn run<'a>(
        &self,
        input: impl Into<Floats<'a, 3>>,
        outputs: Outputs,
        context: &mut Context,
    ) -> Result<()> {
        self.run_erased(input.into(), outputs, context)
    }

    fn run_erased(&self, input: Floats<3>, outputs: Outputs, context: &mut Context) -> Result<()> {
        ArgumentError::check_shape("input", input.shape(), self.params.shape())?;
        self.factor(Some(input), outputs, context)
    }

    /// Factors the matrices that the outputs' factors hold.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_in_place(&self, outputs: Outputs, context: &mut Context) -> Result<()> {
        self.factor(None, outputs, context)
    }

    #[inline(always)]
    fn factor(
        &self,
        input: Option<Floats<3>>,
        mut outputs: Outputs,
        context: &mut Context,
    ) -> Result<()> {
        outputs.check(&self.params)?;
        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        if self.batch_tiles == 1 && !self.has_updates() {
            // One tile needs no loans, which would be a tenth of a small matrix's time.
            let all = Mutex::new((&mut outputs, arena.take(self.copy_elements())));
            return runner.run(&self.program, 1, &|_, _| {
                let (outputs, copy) = &mut *all.lock().expect("the one tile runs once");
                self.factor_whole(input, outputs, copy);
            });
        }
        let shared = SharedOutputs::new(input, outputs);
        if self.shares_matrices() {
            let blocked = Blocked::new(self, &shared, arena.take(self.copy_elements()));
            return runner.run(&self.program, self.slots, &|&step, task| {
                blocked.run(step, task.iteration, task.tile)
            });
        }
        let slots = arena.slots(self.slots, self.slot_size());
        let grain = if self.method == Method::Lanes { self.level.lanes() } else { 1 };
        runner.run(&self.program, self.slots, &|_, task| {
            let items = part(&(0..self.params.batch), task.tile, task.tiles, grain);
            let mut slot = slots.claim(task.slot);
            shared.lend(items, self.params.steps(), |input, mut outputs| {
                let copy = slot.arena().take(self.copy_elements());
                if self.has_updates() {
                    Blocked::new(self, &SharedOutputs::new(input, outputs), copy).run_all();
                } else {
                    self.factor_whole(input, &mut outputs, copy);
                }
            });
        })
    }

    /// Factors matrices that are each one panel, or one lane.
    fn factor_whole(&self, input: Option<Floats<3>>, outputs: &mut Outputs, copy: &mut [f32]) {
        let Outputs { factors, lower, pivots, statuses } = outputs;
        let (level, pivoting, steps) = (self.level, self.params.pivoting, self.params.steps());
        if factors.is_empty() {
            statuses.fill(Status::default());
        } else if self.method == Method::Lanes {
            let lanes = Lanes::new(input, factors.reborrow(), pivots, statuses, pivoting, copy);
            lanes.expect(CHECKED).run(level, Worker::WHOLE);
        } else {
            for (item, status) in statuses.iter_mut().enumerate() {
                let mut strips = StripsMut::new(copy, self.layout).expect(CHECKED);
                let matrix = input.unwrap_or(factors.as_view().into()).index_axis(0, item);
                let largest =
                    Pack::new(matrix, strips.reborrow()).expect(CHECKED).run(level, Worker::WHOLE);
                let panel = Panel::new(
                    strips.reborrow(),
                    0,
                    &mut pivots[item * steps..][..steps],
                    pivoting,
                );
                let zero = panel.expect(CHECKED).run(level, Worker::WHOLE);
                let unpack =
                    Unpack::new(strips.as_strips(), factors.reborrow().index_axis(0, item));
                *status = Status::new(
                    zero,
                    pivoting,
                    largest,
                    unpack.expect(CHECKED).run(level, Worker::WHOLE),
                );
            }
        }
        if self.params.growth || lower.is_some() {
            for (item, status) in statuses.iter_mut().enumerate() {
                let packed = factors.reborrow().index_axis(0, item);
                if self.params.growth {
                    measure_growth(level, packed.as_view(), status);
                }
                if let Some(lower) = lower {
                    split_rows(
                        level,
                        0,
                        steps_taken(status, steps),
                        packed,
                        lower.reborrow().index_axis(0, item),
                    );
                }
            }
        }
    }
}
