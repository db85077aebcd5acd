//! Chooses the block size and the tiles of a solve.

use std::fmt;

use tilekit_codelets::lu::{STRIP, StripLayout};

use super::plan::{COPY_NANOS, MAX_TILES, VECTOR_NANOS, pinned_block};
use super::{MAX_EXTENT, SolveParams};
use crate::estimate::WAKE_NANOS;
use crate::fields::write_fields;
use crate::schedule::{Program, ScratchSize};
use crate::{ArgumentError, Estimate, Level, Options, PhaseCost, Result};

const FIELDS: [&str; 4] = ["method", "block", "parallel.batch", "parallel.columns"];
/// The right-hand sides of a tile and the block, from the fastest for many to the smallest.
const CHOICES: [(usize, Option<usize>); 4] =
    [(512, Some(128)), (64, Some(64)), (STRIP, Some(STRIP)), (512, None)];

/// How to solve with a batch of packed factors, in any layout.
///
/// These fields can be [pinned](Options::constrain):
///
/// | Field | Meaning |
/// |---|---|
/// | `method` | `vectors`, one right-hand side at a time, or `blocked` |
/// | `block` | The steps applied at once: a multiple of 16, up to 256 |
/// | `parallel.batch` | The parts that the batch is cut into |
/// | `parallel.columns` | The parts that the right-hand sides are cut into |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SolvePlan {
    pub(super) params: SolveParams,
    pub(super) level: Level,
    /// Without a block, the right-hand sides are solved one at a time.
    pub(super) block: Option<usize>,
    pub(super) batch_tiles: usize,
    pub(super) column_tiles: usize,
    pub(super) slots: usize,
    /// A tile's right-hand sides, and the part of the factors that is packed at once.
    pub(super) layouts: [StripLayout; 2],
    pub(super) program: Program<&'static str>,
}

impl SolvePlan {
    /// Plans the solve.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &SolveParams, options: &Options) -> Result<Self> {
        let threads = options.check(&FIELDS)?;
        let SolveParams { batch, order, columns, .. } = *params;
        ArgumentError::check_limit("order", order, MAX_EXTENT)?;
        StripLayout::new(order, order)?;
        StripLayout::new(order, columns)?;
        ArgumentError::check_limit(
            "batch",
            batch,
            isize::MAX as usize / size_of::<f32>() / (order * order.max(columns)).max(1),
        )?;
        let (block, strips) = (pinned_block(options)?, columns.div_ceil(STRIP).max(1));
        let batch_tiles =
            options.pinned_count("parallel.batch", 1..=batch.clamp(1, MAX_TILES / 8))?;
        let column_tiles = options.pinned_count("parallel.columns", 1..=strips.min(MAX_TILES))?;
        let vectors = options.pinned_choice("method", &[("vectors", true), ("blocked", false)])?;
        if vectors == Some(true) && block.is_some() {
            return Err(options.refuse("method", "blocked, when block is pinned"));
        }
        let vectors = vectors.or(block.map(|_| false));
        let candidate =
            |slots: usize, width: usize, default_block: Option<usize>| -> Result<Self> {
                let batch_tiles =
                    batch_tiles.unwrap_or(if slots > 1 { batch.clamp(1, 4 * slots) } else { 1 });
                let balanced =
                    columns.div_ceil(width).max(1).next_multiple_of(slots.div_ceil(batch_tiles));
                let column_tiles = column_tiles.unwrap_or(balanced.min(strips).min(MAX_TILES));
                let block = block.or(default_block);
                let sides =
                    StripLayout::new(order, columns.min(strips.div_ceil(column_tiles) * STRIP))?;
                let depth = block.unwrap_or(0);
                let packed = StripLayout::new(order.min(2 * depth), order.min(depth))?;
                let slots = slots.min(batch_tiles * column_tiles);
                let (level, layouts, program) = (options.level, [sides, packed], Program::new());
                Ok(Self {
                    params: *params,
                    level,
                    block,
                    batch_tiles,
                    column_tiles,
                    slots,
                    layouts,
                    program,
                })
            };
        let (mut best, mut least) = (None::<(f64, Self)>, usize::MAX);
        for slots in 1..=threads {
            for (width, block) in CHOICES {
                if vectors.is_some_and(|vectors| vectors != block.is_none()) {
                    continue;
                }
                let plan = candidate(slots, width, block)?;
                let (nanos, bytes) = (plan.nanos().iter().sum::<f64>(), plan.scratch_bytes());
                least = least.min(bytes);
                if options.check_memory(bytes).is_ok()
                    && best.as_ref().is_none_or(|(best, _)| nanos < *best)
                {
                    best = Some((nanos, plan));
                }
            }
        }
        options.check_memory(least)?;
        let (_, mut plan) = best.expect("the smallest plan fits");
        plan.program
            .set("swap rows, and solve with both triangles", plan.batch_tiles * plan.column_tiles);
        Ok(plan)
    }

    /// What the plan is for.
    pub fn params(&self) -> &SolveParams {
        &self.params
    }

    /// The instruction set that the plan runs on.
    pub fn level(&self) -> Level {
        self.level
    }

    /// The most threads that a run uses.
    pub fn threads(&self) -> usize {
        self.slots
    }

    /// The scratch that a run needs.
    pub fn scratch_bytes(&self) -> usize {
        ScratchSize::default().with_slots(self.slots, self.slot_size()).total()
    }

    /// The expected time and the memory, itemised.
    pub fn estimate(&self) -> Estimate {
        let [compute, exchange, sync] = self.nanos();
        let copies = self.slots * self.slot_size().bytes();
        Estimate {
            phases: vec![PhaseCost::from_nanos("substitution", compute, exchange, sync)],
            memory: vec![("working copies", copies), ("alignment", self.scratch_bytes() - copies)],
        }
    }

    /// The compute sets, for printing.
    pub fn program(&self) -> impl fmt::Display {
        &self.program
    }

    /// The elements of a tile's right-hand sides, and of its packed factors.
    pub(super) fn buffers(&self) -> [usize; 2] {
        if self.block.is_some() { self.layouts.map(room) } else { [self.params.order, 0] }
    }

    pub(super) fn slot_size(&self) -> ScratchSize {
        self.buffers().into_iter().fold(ScratchSize::default(), ScratchSize::with::<f32>)
    }

    fn nanos(&self) -> [f64; 3] {
        let [order, width] = self.layouts[0].shape().map(|extent| extent as f64);
        let rounds = (self.batch_tiles * self.column_tiles).div_ceil(self.slots) as f64;
        let solves = rounds * self.params.batch.div_ceil(self.batch_tiles) as f64;
        let wake = if self.slots > 1 { WAKE_NANOS } else { 0.0 };
        let Some(block) = self.block else {
            return [
                solves * width * order * 20.0,
                solves * width * order * order * COPY_NANOS,
                wake,
            ];
        };
        let shallow = 1.0 + 4.0 / block as f64;
        let products =
            order * order * width.max(STRIP as f64) * shallow / self.level.lanes() as f64;
        [
            solves * (300.0 + products * VECTOR_NANOS),
            solves * order * (order + 2.0 * width) * COPY_NANOS,
            wake,
        ]
    }
}

/// The elements that hold any part of a matrix in a layout of the part's own, however that is padded.
fn room(layout: StripLayout) -> usize {
    let [rows, columns] = layout.shape();
    if rows == 0 { 0 } else { (rows + STRIP) * columns.next_multiple_of(STRIP) }
}

impl fmt::Display for SolvePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SolveParams { batch, order, columns, transposed } = self.params;
        let transposed = if transposed { ", transposed" } else { "" };
        write!(f, "LU solve: {batch} × {order} × {columns}{transposed}")?;
        let mut fields: Vec<(_, &dyn fmt::Display)> = match &self.block {
            Some(block) => vec![("method", &"blocked"), ("block", block)],
            None => vec![("method", &"vectors")],
        };
        fields.push(("parallel.batch", &self.batch_tiles));
        fields.push(("parallel.columns", &self.column_tiles));
        write_fields(f, &fields, self.level(), self.threads(), self.scratch_bytes())
    }
}
