//! Chooses the method, the block size and the tiles of a factorization.

use tilekit_codelets::lu::{Lanes, MAX_DEPTH, STRIP, Small, StripLayout};

use super::plan::{Method, Tiling};
use super::typed::Width;
use super::{Params, Pivoting};
use crate::plan::{Pins, choose_fastest, total_nanos};
use crate::schedule::{MAX_SLOTS, Program};
use crate::{ArgumentError, Options, Result};

const METHODS: [(&str, Method); 4] = [
    ("lanes", Method::Lanes),
    ("blocked", Method::Blocked),
    ("small", Method::Small),
    ("tall", Method::Tall),
];
/// The most tiles of one compute set.
pub(super) const MAX_TILES: usize = 1 << 16;
/// The columns of a tile that make reading the whole panel for it cheap.
const TILE_COLUMNS: usize = 256;

/// The fields of a factorization that the caller pinned.
struct Pinned {
    method: Option<Method>,
    block: Option<usize>,
    padded: Option<bool>,
    batch_tiles: Option<usize>,
    column_tiles: Option<usize>,
    row_tiles: Option<usize>,
}

/// What the method needs that these matrices lack, if anything.
fn lack(method: Method, &Params { rows, columns, pivoting, .. }: &Params) -> Option<&'static str> {
    match method {
        Method::Lanes if rows.max(columns) > Lanes::MAX_EXTENT => {
            Some("blocked, past 48 rows or columns")
        }
        Method::Small if rows.max(columns) > Small::<f32>::MAX_EXTENT => {
            Some("another, past 16 rows or columns")
        }
        Method::Tall
            if pivoting != Pivoting::Partial || !(1..=rows.min(MAX_DEPTH)).contains(&columns) =>
        {
            Some(
                "another, unless there is pivoting, and from 1 to 256 columns but no more than rows",
            )
        }
        _ => None,
    }
}

impl Pinned {
    fn new(params: &Params, pins: &mut Pins) -> Result<Self> {
        let Params { batch, rows, columns, .. } = *params;
        let strips = columns.div_ceil(STRIP);
        let mut pinned = Self {
            block: pinned_block(pins)?,
            padded: pins.flag("padded")?,
            batch_tiles: pins.count("parallel.batch", 1..=batch.clamp(1, MAX_TILES))?,
            column_tiles: pins.count("parallel.columns", 1..=strips.clamp(1, MAX_TILES))?,
            row_tiles: pins.count("parallel.rows", 1..=rows.div_ceil(STRIP).clamp(1, MAX_SLOTS))?,
            method: pins.choice("method", &METHODS)?,
        };
        if pinned.splits_columns() && pinned.block >= Some(columns) {
            return Err(pins.refuse("parallel.columns", "1, since the block holds every column"));
        }
        if let Some(expected) = pinned.method.and_then(|method| lack(method, params)) {
            return Err(pins.refuse("method", expected));
        }
        let is_blocked =
            pinned.block.is_some() || pinned.padded.is_some() || pinned.splits_columns();
        if is_blocked && *pinned.method.get_or_insert(Method::Blocked) != Method::Blocked {
            return Err(
                pins.refuse("method", "blocked, when block, padded or parallel.columns is pinned")
            );
        }
        if pinned.row_tiles.is_some()
            && (*pinned.method.get_or_insert(Method::Tall) != Method::Tall
                || lack(Method::Tall, params).is_some())
        {
            return Err(
                pins.refuse("parallel.rows", "no constraint, unless the method can be tall")
            );
        }
        Ok(pinned)
    }

    fn splits_columns(&self) -> bool {
        self.column_tiles > Some(1)
    }

    /// `plan` with the block and the tiles for `slots` threads that share the batch, or each matrix.
    fn split(&self, plan: &Tiling, slots: usize, across_batch: bool) -> Tiling {
        let Params { batch, rows, columns, .. } = plan.params;
        let sharing = if across_batch { 1 } else { slots };
        // Pinned column tiles need columns on the right of the first panel.
        let widest =
            if self.splits_columns() { (columns / 2).next_multiple_of(STRIP) } else { MAX_DEPTH };
        let block = self.block.unwrap_or(default_block(&plan.params, sharing).min(widest));
        let batch_tiles = if slots > 1 && across_batch { batch.clamp(1, 8 * slots) } else { 1 };
        let (column_tiles, row_tiles) = match plan.method {
            Method::Blocked => (default_tiles(columns, block, sharing), 1),
            Method::Tall => (1, sharing.min(rows.div_ceil(STRIP))),
            Method::Lanes | Method::Small => (1, 1),
        };
        let mut plan = Tiling {
            block,
            batch_tiles: self.batch_tiles.unwrap_or(batch_tiles),
            column_tiles: self.column_tiles.unwrap_or(column_tiles),
            row_tiles: self.row_tiles.unwrap_or(row_tiles),
            program: Program::new(),
            ..*plan
        };
        plan.slots =
            slots.min(if plan.shares_matrices() { plan.matrix_tiles() } else { plan.batch_tiles });
        plan.scratch_bytes = plan.scratch_size().total();
        plan
    }
}

/// The fastest factorization that fits.
pub(super) fn choose(params: &Params, width: Width, options: &Options) -> Result<Tiling> {
    let threads = options.checked_threads()?;
    let Params { batch, rows, columns, .. } = *params;
    let layout = |padded| StripLayout::sized(width.bytes(), [rows, columns], padded);
    let (roomy, compact) = (layout(true)?, layout(false)?);
    check_batch(batch, (rows * columns).max(4) * width.bytes())?;
    let (pinned, mut best) = (Pins::read(options, |pins| Pinned::new(params, pins))?, None);
    choose_fastest(options, &mut |choice| {
        for &(method, padded) in &[
            (Method::Blocked, true),
            (Method::Blocked, false),
            (Method::Lanes, true),
            (Method::Small, true),
            (Method::Tall, true),
        ] {
            if pinned.method.unwrap_or(method) != method
                || pinned.padded.unwrap_or(padded) != padded
                || lack(method, params).is_some()
            {
                continue;
            }
            let unsplit = Tiling {
                params: *params,
                width,
                level: options.level,
                method,
                block: MAX_DEPTH,
                padded,
                layout: if padded { roomy } else { compact },
                batch_tiles: 1,
                column_tiles: 1,
                row_tiles: 1,
                slots: 1,
                scratch_bytes: 0,
                program: Program::new(),
            };
            for slots in 1..threads + 1 {
                for &across_batch in &[true, false] {
                    let plan = pinned.split(&unsplit, slots, across_batch);
                    if choice.improves(total_nanos(&plan.phases()), &|| plan.scratch_bytes) {
                        best = Some(plan);
                    }
                }
            }
        }
        Ok(())
    })?;
    let best = best.expect("a candidate was kept");
    Ok(Tiling { program: best.lower(), ..best })
}

pub(super) fn check_batch(batch: usize, item_bytes: usize) -> Result<(), ArgumentError> {
    ArgumentError::check_limit("batch", batch, isize::MAX as usize / item_bytes)
}

pub(super) fn pinned_block(pins: &mut Pins) -> Result<Option<usize>> {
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
