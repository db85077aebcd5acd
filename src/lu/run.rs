//! Runs a factorization.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{LanesOf, PanelOf, Small, StripsMutOf};

use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::factors::separation;
use super::outputs::Matrix;
use super::paced::{measure_growth, pack, unpack};
use super::plan::{Method, Tiling};
use super::program::Step;
use super::stages::Stages;
use super::{OutputsOf, PlanOf, Real, Status};
use crate::schedule::{Pace, Set, Slots, Task, TileResult, finished};
use crate::{ArgumentError, Context, Result, View};

impl<T: Real> PlanOf<T> {
    /// Factors `input`, `[batch, rows, columns]`.
    ///
    /// A zero pivot, NaN or overflow is no error: it shows in that matrix's status.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's, or the scratch is too short.
    #[inline]
    pub fn run<'a>(
        &self,
        input: impl Into<View<'a, T::Input, 3>>,
        outputs: OutputsOf<T>,
        context: &mut Context,
    ) -> Result<()> {
        let input = input.into();
        ArgumentError::check_shape("input", input.shape(), self.params().shape())?;
        self.tiling.factor(Some(input), outputs, context)
    }

    /// Factors the matrices that the outputs' factors hold.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    #[inline]
    pub fn run_in_place(&self, outputs: OutputsOf<T>, context: &mut Context) -> Result<()> {
        self.tiling.factor(None, outputs, context)
    }
}

impl Tiling {
    /// One small matrix skips the scheduler, which would take longer than its arithmetic.
    #[inline(always)]
    fn factor<T: Real>(
        &self,
        input: Option<View<T::Input, 3>>,
        mut outputs: OutputsOf<T>,
        context: &mut Context,
    ) -> Result<()> {
        outputs.check(&self.params)?;
        let is_plain = self.params.batch == 1 && !self.params.growth && outputs.lower.is_none();
        if self.method == Method::Small && is_plain && context.allows_shortcut(self.scratch_bytes) {
            let (input, mut matrix) =
                (input.map(|input| input.index_axis(0, 0)), outputs.matrix(0));
            return context.shortcut(
                #[inline(always)]
                |mut task| {
                    self.factor_small(input, &mut matrix, task.memory.take(Small::<T>::SCRATCH_LEN))
                },
            );
        }
        self.schedule(input, outputs, context)
    }

    #[inline(never)]
    fn schedule<T: Real>(
        &self,
        input: Option<View<T::Input, 3>>,
        mut outputs: OutputsOf<T>,
        context: &mut Context,
    ) -> Result<()> {
        let (mut arena, mut runner) = context.open(self.scratch_bytes)?;
        if self.shares_matrices() {
            let (stages, copy) = (Stages::new(self), arena.take(self.copy_elements()));
            return runner.run(&self.program, Slots::empty(self.slots), &mut |&step, set| {
                let each =
                    if matches!(step, Step::Update | Step::Sweep) { self.updates() } else { 1 };
                let item = set.iteration / each;
                let input = input.map(|input| input.index_axis(0, item));
                stages.run((step, set.iteration % each), input, outputs.matrix(item), copy, set)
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

    fn factor_in_lanes<T: Real>(
        &self,
        input: Option<View<T::Input, 3>>,
        outputs: &mut OutputsOf<T>,
        set: &mut Set,
    ) -> TileResult {
        let OutputsOf { factors, pivots, statuses, .. } = outputs.reborrow();
        let lanes =
            LanesOf::without_scratch(input, factors, pivots, statuses, self.params.pivoting)?;
        if self.params.batch == 0 {
            return Ok(());
        }
        set.split(lanes, self.level, self.params.batch as f64 * self.matrix_nanos())
    }

    /// Does a step for each of some matrices, all on this thread.
    fn run_matrices<T: Real>(
        &self,
        step: Step,
        input: Option<View<T::Input, 3>>,
        outputs: &mut OutputsOf<T>,
        task: &mut Task,
    ) -> TileResult {
        let (copy, pace) = (task.memory.take(self.copy_elements()), task.pace);
        for item in 0..outputs.statuses.len() {
            let input = input.map(|input| input.index_axis(0, item));
            if self.has_stages() {
                let stages = Stages::new(self);
                for &(step, tiles, count) in &self.sets() {
                    for turn in 0..count {
                        let set = &mut Set::alone(tiles, pace, &mut []);
                        stages.run((step, turn), input, outputs.matrix(item), copy, set)?;
                    }
                }
                continue;
            }
            let mut matrix = outputs.matrix(item);
            if self.method == Method::Small {
                self.factor_small(input, &mut matrix, copy)?;
                pace.spend(self.matrix_nanos())?;
            } else if step == Step::Matrices {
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

    #[inline(always)]
    fn factor_small<T: Real>(
        &self,
        input: Option<View<T::Input, 2>>,
        matrix: &mut Matrix<T>,
        copy: &mut [T],
    ) -> TileResult {
        let mut vertex = Small::new(
            input,
            matrix.factors.reborrow(),
            matrix.pivots,
            self.params.pivoting,
            copy,
        )?;
        *matrix.status = vertex.run(self.level, Worker::WHOLE).expect("worker 0 gives the status");
        Ok(())
    }

    /// Factors a matrix that is one panel.
    #[inline]
    fn factor_panel<T: Real>(
        &self,
        input: Option<View<T::Input, 2>>,
        matrix: &mut Matrix<T>,
        copy: &mut [T],
        pace: &Pace,
    ) -> TileResult {
        if matrix.factors.is_empty() {
            *matrix.status = Status::default();
            return Ok(());
        }
        let (level, pivoting, mut strips) =
            (self.level, self.params.pivoting, StripsMutOf::new(copy, self.layout)?);
        let given = pack(
            level,
            input.unwrap_or(T::input(matrix.factors.as_view())),
            strips.reborrow(),
            pace,
        )?;
        let mut panel = PanelOf::new(strips.reborrow(), 0, matrix.pivots, pivoting)?;
        let zero = finished(panel.run_polled(level, &|| pace.flow()))?;
        pace.spend(self.matrix_nanos())?;
        let factored = unpack(level, strips.as_strips(), matrix.factors.reborrow(), pace)?;
        *matrix.status = Status::new(zero, pivoting, given, factored);
        Ok(())
    }
}
