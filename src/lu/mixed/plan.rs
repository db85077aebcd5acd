//! The plan of a solve in mixed precision, and what it tells about itself.

use std::fmt;

use tilekit_codelets::lu::STRIP;

use crate::lu::planner::check_batch;
use crate::lu::{MAX_EXTENT, Params, PlanOf, SolveParams, SolvePlanOf};
use crate::plan::{Cost, Pins, inherent_methods, wake_nanos, write_fields};
use crate::schedule::{MAX_SLOTS, Program, ScratchSize};
use crate::{ArgumentError, Error, Estimate, Level, Options, Planned, Result};

/// The most right-hand sides that are refined together.
pub(super) const MOST_SIDES: usize = 64;

/// How to solve `f64` systems with `f32` factors, which take half the time to find.
///
/// Each solution is corrected with its residual in `f64`, until it is as good as one from `f64`
/// factors. Where that fails, the matrix is factored again in `f64`. The scratch has room for that:
/// about two matrices in `f64`, which a run touches only if it falls back.
///
/// The field `parallel.rows`, the tiles that share a residual, can be [pinned](Options::constrain).
/// [`solve_mixed`](crate::lu::solve_mixed) also rounds and factors the matrices.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MixedPlan {
    pub(super) params: SolveParams,
    pub(super) correction: SolvePlanOf<f32>,
    pub(super) fallback_factor: PlanOf<f64>,
    pub(super) fallback_solve: SolvePlanOf<f64>,
    pub(super) row_tiles: usize,
    pub(super) row_slots: usize,
    pub(super) residual: Program<&'static str>,
    pub(super) program: Program<&'static str>,
}

impl MixedPlan {
    /// Plans the solve.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &SolveParams, options: &Options) -> Result<Self> {
        let (threads, SolveParams { batch, order, columns, .. }) =
            (options.checked_threads()?, *params);
        ArgumentError::check_limit("order", order, MAX_EXTENT)?;
        ArgumentError::check_limit("columns", columns, MAX_EXTENT)?;
        check_batch(
            batch,
            order.saturating_mul(order.max(columns)).max(2).saturating_mul(size_of::<f64>()),
        )?;
        let most_tiles = order.div_ceil(STRIP).clamp(1, MAX_SLOTS);
        let pinned = Pins::read(options, |pins| pins.count("parallel.rows", 1..=most_tiles))?;
        let sides = columns.div_ceil(columns.div_ceil(MOST_SIDES).max(1));
        let is_long = residual_nanos(order, sides) > 4.0 * wake_nanos(threads);
        let row_tiles = pinned.unwrap_or(if is_long { threads.min(most_tiles) } else { 1 });
        let (inner, some) = (
            Options::new().level(options.level).threads(threads),
            SolveParams { batch: 1, columns: sides, ..*params },
        );
        let plan = |is_least: bool| -> Result<Self> {
            let (mut residual, mut program) = (Program::new(), Program::new());
            residual.set("subtract the matrix times the solutions", row_tiles);
            program.repeat(batch, &|program| _ = program.set("refine, or fall back to f64", 1));
            Ok(Self {
                params: *params,
                correction: least_if(is_least, &inner, |options| SolvePlanOf::new(&some, options))?,
                fallback_factor: least_if(is_least, &inner, |options| {
                    PlanOf::new(&Params::new(1, order, order), options)
                })?,
                fallback_solve: least_if(is_least, &inner, |options| {
                    SolvePlanOf::new(&some, options)
                })?,
                row_tiles,
                row_slots: row_tiles.min(threads),
                residual,
                program,
            })
        };
        let fastest = plan(false)?;
        let plan = if options.check_memory(fastest.scratch_bytes()).is_ok() {
            fastest
        } else {
            plan(true)?
        };
        options.check_memory(plan.scratch_bytes()).map(|()| plan)
    }

    /// What the plan is for.
    pub fn params(&self) -> &SolveParams {
        &self.params
    }

    /// The right-hand sides that are refined together.
    pub(super) fn sides(&self) -> usize {
        self.correction.params().columns
    }

    /// The scratch of the plans that a run goes through, one at a time.
    pub(super) fn inner_bytes(&self) -> usize {
        self.correction
            .scratch_bytes()
            .max(self.fallback_factor.scratch_bytes())
            .max(self.fallback_solve.scratch_bytes())
    }

    /// The solutions, residuals, bounds and corrections; then the factors and pivots of a fallback,
    /// and the inner plans' scratch.
    fn scratch_sizes(&self) -> [ScratchSize; 2] {
        let (order, none) = (self.params.order, ScratchSize::default());
        let len = order.saturating_mul(self.sides());
        [
            none.with_slots(3, none.with::<f64>(len)).with::<f32>(len),
            none.with::<f64>(order.saturating_mul(order))
                .with::<u32>(order)
                .with::<u8>(self.inner_bytes()),
        ]
    }
}

/// The fastest plan or, if it `is_least`, the one with the least scratch.
fn least_if<P>(
    is_least: bool,
    options: &Options,
    plan: impl Fn(&Options) -> Result<P>,
) -> Result<P> {
    if !is_least {
        return plan(options);
    }
    match plan(&options.clone().memory_limit(0)) {
        Err(Error::MemoryLimit { least, .. }) => plan(&options.clone().memory_limit(least)),
        result => result,
    }
}

/// Reading the matrix once, or the multiply-adds.
fn residual_nanos(order: usize, sides: usize) -> f64 {
    order as f64 * order as f64 * (0.03 * sides as f64).max(0.2)
}

inherent_methods!(MixedPlan);

impl Planned for MixedPlan {
    fn level(&self) -> Level {
        self.correction.level()
    }

    fn threads(&self) -> usize {
        self.row_slots
            .max(self.correction.threads())
            .max(self.fallback_factor.threads())
            .max(self.fallback_solve.threads())
    }

    fn scratch_bytes(&self) -> usize {
        let [vectors, fallback] = self.scratch_sizes();
        vectors.with_slots(1, fallback).total()
    }

    /// It is for a run that takes two corrections and does not fall back.
    fn estimate(&self) -> Estimate {
        let SolveParams { batch, order, columns, .. } = self.params;
        let rounds = batch as f64 * columns.div_ceil(self.sides().max(1)) as f64;
        let residual = Cost::compute(residual_nanos(order, self.sides()) / self.row_slots as f64)
            + Cost::sync(wake_nanos(self.row_slots));
        let solve = Cost::compute(self.correction.estimate().time().as_nanos() as f64);
        let [vectors, fallback] = self.scratch_sizes().map(ScratchSize::bytes);
        Estimate::new(
            &[
                (residual * (4.0 * rounds)).named("residuals"),
                (solve * (3.0 * rounds)).named("substitution"),
            ],
            vec![
                ("vectors", vectors),
                ("factors and working copies", fallback),
                ("alignment", self.scratch_bytes() - vectors - fallback),
            ],
        )
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        &self.program
    }
}

impl fmt::Display for MixedPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SolveParams { batch, order, columns, transposed } = self.params;
        let transposed = if transposed { ", transposed" } else { "" };
        write!(f, "LU solve: {batch} × {order} × {columns}, mixed precision{transposed}")?;
        write_fields(f, &[("parallel.rows", &self.row_tiles)], self)
    }
}
