//! Chooses the method, the block size and the tiles of a factorization.

use std::fmt;

use tilekit_codelets::lu::{Lanes, MAX_DEPTH, STRIP, StripLayout};

use super::{Params, Pivoting};
use crate::estimate::{BARRIER_NANOS, WAKE_NANOS};
use crate::fields::write_fields;
use crate::schedule::{Program, ScratchSize};
use crate::{ArgumentError, Estimate, Level, Options, PhaseCost, Result};

const FIELDS: [&str; 5] = ["method", "block", "padded", "parallel.batch", "parallel.columns"];
/// The most tiles of one compute set.
pub(super) const MAX_TILES: usize = 1 << 16;
/// The columns of a tile that make reading the whole panel for it cheap.
const TILE_COLUMNS: usize = 256;
/// The time of one vector multiply-add at the rate that Block sustains.
pub(super) const VECTOR_NANOS: f64 = 0.18;
/// The time of copying one element into strips or out.
pub(super) const COPY_NANOS: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Method {
    /// One matrix per SIMD lane.
    Lanes,
    /// One matrix at a time, by panels of `block` columns.
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Step {
    Matrices(Method),
    Start,
    Update,
    Finish,
    Report,
    Split,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Matrices(Method::Lanes) => "factor one matrix per lane",
            Self::Matrices(Method::Blocked) => "factor whole matrices",
            Self::Start => "pack, and factor the first panel",
            Self::Update => "update the trailing columns, and factor the next panel",
            Self::Finish => "swap the rows of L, and unpack",
            Self::Report => "write the status",
            Self::Split => "separate L from U, if asked",
        })
    }
}

/// How to factor a batch of matrices of one shape, in any layout and from any element type.
///
/// These fields can be [pinned](Options::constrain):
///
/// | Field | Meaning |
/// |---|---|
/// | `method` | `lanes`, one small matrix per SIMD lane, or `blocked` |
/// | `block` | The columns of a panel: a multiple of 16, up to 256 |
/// | `padded` | Whether the working copy may be up to 1 MiB larger than the matrix, which is faster |
/// | `parallel.batch` | The tiles that share the batch, each taking whole matrices |
/// | `parallel.columns` | The tiles that share the columns right of a panel |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plan {
    pub(super) params: Params,
    pub(super) level: Level,
    pub(super) method: Method,
    pub(super) block: usize,
    padded: bool,
    pub(super) layout: StripLayout,
    pub(super) batch_tiles: usize,
    pub(super) column_tiles: usize,
    pub(super) slots: usize,
    pub(super) program: Program<Step>,
}

impl Plan {
    /// Plans the factorization.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        let threads = options.check(&FIELDS)?;
        let Params { batch, rows, columns, .. } = *params;
        let (roomy, compact) =
            (StripLayout::new(rows, columns)?, StripLayout::compact(rows, columns)?);
        ArgumentError::check_limit(
            "batch",
            batch,
            isize::MAX as usize / size_of::<f32>() / (rows * columns).max(4),
        )?;
        let (block, padded) = (pinned_block(options)?, options.pinned_flag("padded")?);
        let batch_tiles = options.pinned_count("parallel.batch", 1..=batch.clamp(1, MAX_TILES))?;
        let column_tiles = options
            .pinned_count("parallel.columns", 1..=columns.div_ceil(STRIP).clamp(1, MAX_TILES))?;
        let blocked_only = block.is_some() || padded.is_some() || column_tiles > Some(1);
        let small = rows.max(columns) <= Lanes::MAX_EXTENT;
        let methods = match options
            .pinned_choice("method", &[("lanes", Method::Lanes), ("blocked", Method::Blocked)])?
        {
            Some(Method::Lanes) if !small => {
                return Err(options.refuse(
                    "method",
                    format!("blocked, past {} rows or columns", Lanes::MAX_EXTENT),
                ));
            }
            Some(Method::Lanes) if blocked_only => {
                return Err(options.refuse(
                    "method",
                    "blocked, when block, padded or parallel.columns is pinned",
                ));
            }
            Some(method) => [Some(method), None],
            None => [Some(Method::Blocked), (small && !blocked_only).then_some(Method::Lanes)],
        };
        let (mut best, mut least) = (None::<(f64, Self)>, usize::MAX);
        for method in methods.into_iter().flatten() {
            for (slots, across_batch) in
                (1..=threads).flat_map(|slots| [(slots, true), (slots, false)])
            {
                let sharing = if across_batch { 1 } else { slots };
                for padded in [true, false]
                    .into_iter()
                    .filter(|&choice| padded.is_none_or(|pinned| pinned == choice))
                {
                    let blocked = method == Method::Blocked;
                    // Pinned column tiles need columns on the right of the first panel.
                    let widest = if column_tiles > Some(1) {
                        (columns / 2).next_multiple_of(STRIP)
                    } else {
                        MAX_DEPTH
                    };
                    let block = block.unwrap_or_else(|| default_block(params, sharing).min(widest));
                    let parts =
                        if slots > 1 && across_batch { batch.clamp(1, 8 * slots) } else { 1 };
                    let mut plan = Self {
                        params: *params,
                        level: options.level,
                        method,
                        block,
                        padded,
                        layout: if padded { roomy } else { compact },
                        batch_tiles: batch_tiles.unwrap_or(parts),
                        column_tiles: column_tiles.unwrap_or(if blocked {
                            default_tiles(columns, block, sharing)
                        } else {
                            1
                        }),
                        slots,
                        program: Program::new(),
                    };
                    plan.slots = slots.min(if plan.shares_matrices() {
                        plan.column_tiles + 1
                    } else {
                        plan.batch_tiles
                    });
                    let (nanos, bytes) = (plan.nanos().iter().sum::<f64>(), plan.scratch_bytes());
                    least = least.min(bytes);
                    // Without a limit, one working copy per thread is within the batch's own size.
                    if options.check_memory(bytes).is_ok()
                        && best.as_ref().is_none_or(|(best, _)| nanos < *best)
                    {
                        best = Some((nanos, plan));
                    }
                }
            }
        }
        options.check_memory(least)?;
        let (_, mut plan) = best.expect("the smallest plan fits");
        plan.program = plan.build_program();
        Ok(plan)
    }

    /// What the plan is for.
    pub fn params(&self) -> &Params {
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

    /// The scratch that a run needs: about one matrix in `f32`, per thread if threads share the batch.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        self.scratch().total()
    }

    /// The expected time and the memory, itemised.
    pub fn estimate(&self) -> Estimate {
        let [panels, updates, copies, sync] = self.nanos();
        let phases = vec![
            PhaseCost::from_nanos("copies", 0.0, copies, 0.0),
            PhaseCost::from_nanos("panels", panels, 0.0, 0.0),
            PhaseCost::from_nanos("updates", updates, 0.0, sync),
        ];
        let copies = self.scratch().bytes();
        Estimate {
            phases,
            memory: vec![("working copies", copies), ("alignment", self.scratch_bytes() - copies)],
        }
    }

    /// The compute sets, for printing.
    pub fn program(&self) -> impl fmt::Display {
        &self.program
    }

    /// Whether the tiles share each matrix, instead of taking whole ones.
    #[inline]
    pub(super) fn shares_matrices(&self) -> bool {
        self.batch_tiles == 1 && self.has_updates()
    }

    #[inline]
    pub(super) fn has_updates(&self) -> bool {
        self.method == Method::Blocked && self.params.rows > 0 && self.params.columns > self.block
    }

    /// The panels that have columns on their right.
    pub(super) fn updates(&self) -> usize {
        self.params
            .steps()
            .div_ceil(self.block)
            .min(self.params.columns.saturating_sub(1) / self.block)
    }

    /// The `f32` elements of one working copy.
    #[inline]
    pub(super) fn copy_elements(&self) -> usize {
        match self.method {
            _ if self.params.batch == 0 => 0,
            Method::Lanes => Lanes::scratch_len(self.params.rows, self.params.columns),
            Method::Blocked => self.layout.memory_len(),
        }
    }

    #[inline]
    pub(super) fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(self.copy_elements())
    }

    #[inline]
    fn scratch(&self) -> ScratchSize {
        ScratchSize::default()
            .with_slots(if self.shares_matrices() { 1 } else { self.slots }, self.slot_size())
    }

    /// The compute sets of one matrix with updates: the step, its tiles and its repetitions.
    pub(super) fn sets(&self) -> [(Step, usize, usize); 5] {
        let tiles = self.column_tiles + 1;
        [
            (Step::Start, tiles, 1),
            (Step::Update, tiles, self.updates()),
            (Step::Finish, tiles, 1),
            (Step::Report, 1, 1),
            (Step::Split, tiles, 1),
        ]
    }

    fn build_program(&self) -> Program<Step> {
        let mut program = Program::new();
        if self.shares_matrices() {
            program.repeat(self.params.batch, |program| {
                for (step, tiles, count) in self.sets() {
                    program.repeat(count, |program| _ = program.set(step, tiles));
                }
            });
        } else {
            program.set(Step::Matrices(self.method), self.batch_tiles);
        }
        program
    }

    /// The wall time of the panels, the updates, the copies and the waiting.
    fn nanos(&self) -> [f64; 4] {
        let Params { batch, rows, columns, pivoting, .. } = self.params;
        let [m, n, k, lanes] =
            [rows, columns, self.params.steps(), self.level.lanes()].map(|count| count as f64);
        let products = m * n * k - (m + n) * k * k / 2.0 + k * k * k / 3.0;
        let (pivoted, slots) = (f64::from(pivoting == Pivoting::Partial), self.slots as f64);
        let wake = if self.slots > 1 { WAKE_NANOS } else { 0.0 };
        let per_slot = |items: usize| {
            items.div_ceil(self.batch_tiles) as f64 * self.batch_tiles.div_ceil(self.slots) as f64
        };
        if self.method == Method::Lanes {
            let groups = per_slot(batch.div_ceil(self.level.lanes()));
            let swaps = pivoted * k * n * (m / 2.0).min(lanes);
            let each = 60.0 + 15.0 * k + 2.0 * VECTOR_NANOS * (products + 1.5 * swaps);
            return [groups * each, 0.0, groups * m * n * lanes * 2.0 * COPY_NANOS, wake];
        }
        let cells = k * (m - k / 2.0);
        let strips = 100.0 + k * (20.0 + 15.0 * pivoted) + cells * 40.0 * VECTOR_NANOS / lanes;
        let within = (cells * self.block as f64 / 2.0).min(products);
        let (panels, updates) =
            (strips + within * VECTOR_NANOS / lanes, (products - within) * VECTOR_NANOS / lanes);
        let slowdown = if self.padded { 1.0 } else { 1.1 };
        let copies = m * n * 2.0 * COPY_NANOS * slowdown;
        if !self.shares_matrices() {
            let [panels, updates, copies] =
                [panels, updates, copies].map(|each| each * per_slot(batch));
            return [panels, updates, copies, wake];
        }
        // The panels run one after another; the other threads' updates hide behind them.
        let updates = ((panels + updates) / slots - panels).max(updates / slots / slots);
        let barriers =
            if self.slots > 1 { (self.updates() + 4) as f64 * BARRIER_NANOS } else { 0.0 };
        // Threads claim tiles in no fixed order, so trailing columns move between their caches.
        let moved =
            if self.slots > 1 { self.updates() as f64 * m * n / 4.0 * COPY_NANOS } else { 0.0 };
        // Until the others wake, one thread works alone with the narrow panels meant for several.
        let (batch, wake) = (batch as f64, 2.0 * wake);
        [panels * batch, updates * batch, (copies / slots + moved) * batch, wake + barriers * batch]
    }
}

pub(super) fn pinned_block(options: &Options) -> Result<Option<usize>> {
    match options.pinned_count("block", STRIP..=MAX_DEPTH) {
        Ok(block) if block.is_none_or(|block| block.is_multiple_of(STRIP)) => Ok(block),
        _ => Err(options.refuse("block", format!("a multiple of {STRIP}, up to {MAX_DEPTH}"))),
    }
}

/// Wide panels make the product efficient; narrow ones leave more for other threads to do meanwhile.
fn default_block(params: &Params, threads: usize) -> usize {
    let (block, least) = match threads {
        1 if params.columns <= MAX_DEPTH => return MAX_DEPTH,
        1 => (params.columns / 24, 128),
        _ => (params.columns / (8 * threads), 32),
    };
    block.next_multiple_of(STRIP).clamp(least, 192)
}

fn default_tiles(columns: usize, block: usize, threads: usize) -> usize {
    let trailing = columns.saturating_sub(block);
    let balanced = if threads > 1 { 4 * threads } else { 1 };
    trailing.div_ceil(TILE_COLUMNS).max(balanced).min(trailing.div_ceil(STRIP)).clamp(1, MAX_TILES)
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Params { batch, rows, columns, pivoting, growth } = self.params;
        let pivoting = if pivoting == Pivoting::None { "no" } else { "partial" };
        let growth = if growth { ", with growth" } else { "" };
        write!(f, "LU: {batch} × {rows} × {columns}, {pivoting} pivoting{growth}")?;
        let mut fields: Vec<(_, &dyn fmt::Display)> = match self.method {
            Method::Lanes => vec![("method", &"lanes")],
            Method::Blocked => {
                vec![("method", &"blocked"), ("block", &self.block), ("padded", &self.padded)]
            }
        };
        fields.push(("parallel.batch", &self.batch_tiles));
        fields.push(("parallel.columns", &self.column_tiles));
        write_fields(f, &fields, self.level(), self.threads(), self.scratch_bytes())
    }
}
