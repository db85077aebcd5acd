//! Chooses the method, the block size and the tiles of a factorization or a solve.

use tilekit_codelets::lu::{Lanes, MAX_DEPTH, STRIP, StripLayout};

use super::plan::Method;
use super::{MAX_EXTENT, Params, Plan, SolveParams, SolvePlan};
use crate::plan::{Pins, choose_fastest, total_nanos};
use crate::schedule::Program;
use crate::{ArgumentError, Options, Result};

/// The most tiles of one compute set.
const MAX_TILES: usize = 1 << 16;
/// The columns of a tile that make reading the whole panel for it cheap.
const TILE_COLUMNS: usize = 256;
/// The right-hand sides of a solve's tile and its block, from the fastest for many to the smallest.
const SOLVE_CHOICES: [(usize, Option<usize>); 4] =
    [(512, Some(128)), (64, Some(64)), (STRIP, Some(STRIP)), (512, None)];

/// The fields of a factorization that the caller pinned.
struct Pinned {
    method: Option<Method>,
    block: Option<usize>,
    padded: Option<bool>,
    batch_tiles: Option<usize>,
    column_tiles: Option<usize>,
}

impl Pinned {
    fn new(&Params { batch, rows, columns, .. }: &Params, pins: &mut Pins) -> Result<Self> {
        let strips = columns.div_ceil(STRIP);
        let mut pinned = Self {
            block: pinned_block(pins)?,
            padded: pins.flag("padded")?,
            batch_tiles: pins.count("parallel.batch", 1..=batch.clamp(1, MAX_TILES))?,
            column_tiles: pins.count("parallel.columns", 1..=strips.clamp(1, MAX_TILES))?,
            method: pins
                .choice("method", &[("lanes", Method::Lanes), ("blocked", Method::Blocked)])?,
        };
        if pinned.splits_columns() && pinned.block >= Some(columns) {
            return Err(pins.refuse("parallel.columns", "1, since the block holds every column"));
        }
        let is_large = rows.max(columns) > Lanes::MAX_EXTENT;
        let is_blocked =
            pinned.block.is_some() || pinned.padded.is_some() || pinned.splits_columns();
        match pinned.method {
            Some(Method::Lanes) if is_large => {
                let expected = format!("blocked, past {} rows or columns", Lanes::MAX_EXTENT);
                return Err(pins.refuse("method", &expected));
            }
            Some(Method::Lanes) if is_blocked => {
                let expected = "blocked, when block, padded or parallel.columns is pinned";
                return Err(pins.refuse("method", expected));
            }
            _ if is_large || is_blocked => pinned.method = Some(Method::Blocked),
            _ => {}
        }
        Ok(pinned)
    }

    fn splits_columns(&self) -> bool {
        self.column_tiles > Some(1)
    }

    /// `plan` with the block and the tiles for `slots` threads that share the batch, or each matrix.
    fn split(&self, plan: &Plan, slots: usize, across_batch: bool) -> Plan {
        let Params { batch, columns, .. } = plan.params;
        let sharing = if across_batch { 1 } else { slots };
        // Pinned column tiles need columns on the right of the first panel.
        let widest =
            if self.splits_columns() { (columns / 2).next_multiple_of(STRIP) } else { MAX_DEPTH };
        let block = self.block.unwrap_or(default_block(&plan.params, sharing).min(widest));
        let batch_tiles = if slots > 1 && across_batch { batch.clamp(1, 8 * slots) } else { 1 };
        let column_tiles = match plan.method {
            Method::Lanes => 1,
            Method::Blocked => default_tiles(columns, block, sharing),
        };
        let mut plan = Plan {
            block,
            batch_tiles: self.batch_tiles.unwrap_or(batch_tiles),
            column_tiles: self.column_tiles.unwrap_or(column_tiles),
            program: Program::new(),
            ..*plan
        };
        let tiles = if plan.shares_matrices() { plan.column_tiles + 1 } else { plan.batch_tiles };
        plan.slots = slots.min(tiles);
        plan
    }
}

/// The fastest factorization that fits, without its program.
pub(super) fn choose(params: &Params, options: &Options) -> Result<Plan> {
    let threads = options.checked_threads()?;
    let Params { batch, rows, columns, .. } = *params;
    let (roomy, compact) = (StripLayout::new(rows, columns)?, StripLayout::compact(rows, columns)?);
    check_batch(batch, (rows * columns).max(4))?;
    let (pinned, mut best) = (Pins::read(options, |pins| Pinned::new(params, pins))?, None);
    choose_fastest(options, &mut |choice| {
        for &(method, padded) in
            &[(Method::Blocked, true), (Method::Blocked, false), (Method::Lanes, true)]
        {
            if pinned.method.unwrap_or(method) != method
                || pinned.padded.unwrap_or(padded) != padded
            {
                continue;
            }
            let unsplit = Plan {
                params: *params,
                level: options.level,
                method,
                block: MAX_DEPTH,
                padded,
                layout: if padded { roomy } else { compact },
                batch_tiles: 1,
                column_tiles: 1,
                slots: 1,
                program: Program::new(),
            };
            for slots in 1..threads + 1 {
                for &across_batch in &[true, false] {
                    let plan = pinned.split(&unsplit, slots, across_batch);
                    if choice.improves(total_nanos(&plan.phases()), &|| plan.scratch_bytes()) {
                        best = Some(plan);
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(best.expect("a candidate was kept"))
}

/// The fields of a solve that the caller pinned.
struct PinnedSolve {
    /// Whether the method is `vectors`.
    vectors: Option<bool>,
    block: Option<usize>,
    batch_tiles: Option<usize>,
    column_tiles: Option<usize>,
}

impl PinnedSolve {
    fn new(batch: usize, strips: usize, pins: &mut Pins) -> Result<Self> {
        let vectors = pins.choice("method", &[("vectors", true), ("blocked", false)])?;
        let block = pinned_block(pins)?;
        if vectors == Some(true) && block.is_some() {
            return Err(pins.refuse("method", "blocked, when block is pinned"));
        }
        Ok(Self {
            vectors: vectors.or(block.map(|_| false)),
            block,
            batch_tiles: pins.count("parallel.batch", 1..=batch.clamp(1, MAX_TILES / 8))?,
            column_tiles: pins.count("parallel.columns", 1..=strips.min(MAX_TILES))?,
        })
    }
}

/// The fastest solve that fits, without its program.
pub(super) fn choose_solve(params: &SolveParams, options: &Options) -> Result<SolvePlan> {
    let threads = options.checked_threads()?;
    let SolveParams { batch, order, columns, .. } = *params;
    ArgumentError::check_limit("order", order, MAX_EXTENT)?;
    StripLayout::new(order, order)?;
    StripLayout::new(order, columns)?;
    check_batch(batch, (order * order.max(columns)).max(1))?;
    let strips = columns.div_ceil(STRIP).max(1);
    let PinnedSolve { vectors, block, batch_tiles, column_tiles } =
        Pins::read(options, |pins| PinnedSolve::new(batch, strips, pins))?;
    let candidate = |slots: usize, width: usize, block: Option<usize>| -> Result<SolvePlan> {
        let batch_tiles =
            batch_tiles.unwrap_or(if slots > 1 { batch.clamp(1, 4 * slots) } else { 1 });
        let balanced = columns.div_ceil(width).max(1).next_multiple_of(slots.div_ceil(batch_tiles));
        let column_tiles = column_tiles.unwrap_or(balanced.min(strips).min(MAX_TILES));
        let sides = StripLayout::new(order, columns.min(strips.div_ceil(column_tiles) * STRIP))?;
        let depth = block.unwrap_or(0);
        let packed = StripLayout::new(order.min(2 * depth), order.min(depth))?;
        Ok(SolvePlan {
            params: *params,
            level: options.level,
            block,
            batch_tiles,
            column_tiles,
            slots: slots.min(batch_tiles * column_tiles),
            sides,
            packed,
            program: Program::new(),
        })
    };
    let mut best = None;
    choose_fastest(options, &mut |choice| {
        for slots in 1..threads + 1 {
            for &(width, default_block) in &SOLVE_CHOICES {
                if vectors == Some(default_block.is_some()) {
                    continue;
                }
                let plan = candidate(slots, width, block.or(default_block))?;
                if choice.improves(total_nanos(&plan.phases()), &|| plan.scratch_bytes()) {
                    best = Some(plan);
                }
            }
        }
        Ok(())
    })?;
    Ok(best.expect("a candidate was kept"))
}

fn check_batch(batch: usize, elements: usize) -> Result<(), ArgumentError> {
    ArgumentError::check_limit("batch", batch, isize::MAX as usize / size_of::<f32>() / elements)
}

fn pinned_block(pins: &mut Pins) -> Result<Option<usize>> {
    match pins.count("block", STRIP..=MAX_DEPTH) {
        Ok(block) if block.is_none_or(|block| block.is_multiple_of(STRIP)) => Ok(block),
        _ => Err(pins.refuse("block", &format!("a multiple of {STRIP}, up to {MAX_DEPTH}"))),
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
