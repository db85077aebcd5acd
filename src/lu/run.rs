//! Runs a factorization.

use tilekit_codelets::lu::{Lanes, Panel, StripsMut};

use super::blocked::Blocked;
use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::factors::separation;
use super::outputs::Matrix;
use super::paced::{measure_growth, pack, unpack};
use super::program::Step;
use super::{Outputs, Plan, Status};
use crate::schedule::{Pace, Set, Slots, Task, TileResult, finished};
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
        if self.shares_matrices() {
            let mut blocked = Blocked::new(self, arena.take(self.copy_elements()));
            return runner.run(&self.program, Slots::empty(self.slots), &mut |&step, set| {
                let each = if step == Step::Update { self.updates() } else { 1 };
                let item = set.iteration / each;
                let input = input.map(|input| input.index_axis(0, item));
                blocked.run(step, set.iteration % each, input, outputs.matrix(item), set)
            });
        }
        let slots = arena.slots(self.slots, self.slot_size());
        runner.run(&self.program, slots, &mut |&step, set| match step {
            Step::Lanes => self.factor_in_lanes(input, &mut outputs, set),
            Step::Extras if !self.params.growth && outputs.lower.is_none() => Ok(()),
            _ if set.tiles == 1 => self.run_matrices(step, input, &mut outputs, &mut set.task()),
            _ => set.deal(
                &mut outputs.reborrow().shares(set.tiles),
                &|(items, mut own), mut task| {
                    self.run_matrices(
                        step,
                        input.map(|input| input.slice(0, items)),
                        &mut own,
                        &mut task,
                    )
                },
            ),
        })
    }

    /// An upper estimate of the time that factoring one matrix takes.
    fn matrix_nanos(&self) -> f64 {
        let elements = (self.params.rows * self.params.columns) as f64;
        elements * (ELEMENT_NANOS + self.params.steps() as f64 * PRODUCT_NANOS)
    }

    fn factor_in_lanes(
        &self,
        input: Option<Floats<3>>,
        outputs: &mut Outputs,
        set: &mut Set,
    ) -> TileResult {
        let Outputs { factors, pivots, statuses, .. } = outputs.reborrow();
        let lanes = Lanes::without_scratch(input, factors, pivots, statuses, self.params.pivoting)?;
        if self.params.batch == 0 {
            return Ok(());
        }
        set.split(lanes, self.level, self.params.batch as f64 * self.matrix_nanos())
    }

    /// Does a step for each of some matrices, all on this thread.
    fn run_matrices(
        &self,
        step: Step,
        input: Option<Floats<3>>,
        outputs: &mut Outputs,
        task: &mut Task,
    ) -> TileResult {
        let (copy, pace) = (task.memory.take(self.copy_elements()), task.pace);
        for item in 0..outputs.statuses.len() {
            let input = input.map(|input| input.index_axis(0, item));
            if self.has_updates() {
                let mut blocked = Blocked::new(self, copy);
                for &(step, tiles, count) in &self.sets() {
                    for panel in 0..count {
                        blocked.run(
                            step,
                            panel,
                            input,
                            outputs.matrix(item),
                            &mut Set::alone(tiles, pace, &mut []),
                        )?;
                    }
                }
                continue;
            }
            let mut matrix = outputs.matrix(item);
            if step == Step::Matrices {
                self.factor_panel(input, &mut matrix, copy, pace)?;
            }
            let Matrix { factors, lower, status, .. } = matrix;
            if self.params.growth {
                measure_growth(self.level, factors.as_view(), status, pace)?;
            }
            if let Some(lower) = lower {
                let nanos = lower.len() as f64 * ELEMENT_NANOS;
                pace.run(separation(factors, lower, status), self.level, nanos, &mut [])?;
            }
        }
        Ok(())
    }

    /// Factors a matrix that is one panel.
    #[inline]
    fn factor_panel(
        &self,
        input: Option<Floats<2>>,
        matrix: &mut Matrix,
        copy: &mut [f32],
        pace: &Pace,
    ) -> TileResult {
        if matrix.factors.is_empty() {
            *matrix.status = Status::default();
            return Ok(());
        }
        let (level, pivoting, mut strips) =
            (self.level, self.params.pivoting, StripsMut::new(copy, self.layout)?);
        let given =
            pack(level, input.unwrap_or(matrix.factors.as_view().into()), strips.reborrow(), pace)?;
        let mut panel = Panel::new(strips.reborrow(), 0, matrix.pivots, pivoting)?;
        let zero = finished(panel.run_polled(level, &|| pace.flow()))?;
        pace.spend(self.matrix_nanos())?;
        let factored = unpack(level, strips.as_strips(), matrix.factors.reborrow(), pace)?;
        *matrix.status = Status::new(zero, pivoting, given, factored);
        Ok(())
    }
}
