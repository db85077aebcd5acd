//! Chooses the method and the tiles of a solve.

use tilekit_codelets::lu::{STRIP, SolveLanes, StripLayout};

use super::planner::{MAX_TILES, check_batch, pinned_block};
use super::solve_plan::{SolveMethod, SolveTiling};
use super::typed::Width;
use super::{MAX_EXTENT, SolveParams};
use crate::plan::{Pins, choose_fastest, total_nanos};
use crate::schedule::Program;
use crate::{ArgumentError, Options, Result};

pub(super) const MAX_LANES_ORDER: usize = SolveLanes::<f32>::MAX_ORDER;

/// Each method, and the right-hand sides of one of its tiles, from the fastest for many to the smallest.
const CHOICES: [(SolveMethod, usize); 6] = [
    (SolveMethod::Blocked { block: 128 }, 512),
    (SolveMethod::Blocked { block: 64 }, 64),
    (SolveMethod::Blocked { block: STRIP }, STRIP),
    (SolveMethod::Vectors { at_once: STRIP }, 512),
    (SolveMethod::Vectors { at_once: 1 }, 512),
    (SolveMethod::Lanes, usize::MAX),
];

/// The fields that the caller pinned.
struct Pinned {
    method: Option<&'static str>,
    block: Option<usize>,
    batch_tiles: Option<usize>,
    column_tiles: Option<usize>,
}

impl Pinned {
    fn new(
        &SolveParams { batch, order, columns, .. }: &SolveParams,
        is_fused: bool,
        pins: &mut Pins,
    ) -> Result<Self> {
        let methods = [("vectors", "vectors"), ("blocked", "blocked"), ("lanes", "lanes")];
        let mut pinned = Self {
            method: pins.choice("method", &methods[if is_fused { 2 } else { 0 }..])?,
            block: if is_fused { None } else { pinned_block(pins)? },
            batch_tiles: pins.count("parallel.batch", 1..=batch.clamp(1, MAX_TILES / 8))?,
            column_tiles: pins
                .count("parallel.columns", 1..=columns.div_ceil(STRIP).clamp(1, MAX_TILES))?,
        };
        if pinned.block.is_some() && *pinned.method.get_or_insert("blocked") != "blocked" {
            return Err(pins.refuse("method", "blocked, when block is pinned"));
        }
        if is_fused {
            pinned.method = Some("lanes");
        }
        match pinned.method {
            Some("lanes") if order > MAX_LANES_ORDER => {
                Err(pins.refuse("method", "another, past order 48"))
            }
            Some("lanes") if pinned.column_tiles > Some(1) => {
                Err(pins.refuse("parallel.columns", "1, for the method lanes"))
            }
            _ => Ok(pinned),
        }
    }
}

/// The fastest solve that fits. A fused one starts from matrices instead of factors.
pub(super) fn choose(
    params: &SolveParams,
    width: Width,
    is_fused: bool,
    options: &Options,
) -> Result<SolveTiling> {
    let threads = options.checked_threads()?;
    let SolveParams { batch, order, columns, .. } = *params;
    ArgumentError::check_limit(
        "order",
        order,
        if is_fused { MAX_LANES_ORDER } else { MAX_EXTENT },
    )?;
    StripLayout::sized(width.bytes(), [order, order], true)?;
    StripLayout::sized(width.bytes(), [order, columns], true)?;
    check_batch(batch, (order * order.max(columns)).max(1) * width.bytes())?;
    let strips = columns.div_ceil(STRIP).max(1);
    let pinned = Pins::read(options, |pins| Pinned::new(params, is_fused, pins))?;
    let candidate = |slots: usize, method: SolveMethod, most_columns: usize| {
        let batch_tiles =
            pinned.batch_tiles.unwrap_or(if slots > 1 { batch.clamp(1, 4 * slots) } else { 1 });
        let balanced =
            columns.div_ceil(most_columns).max(1).next_multiple_of(slots.div_ceil(batch_tiles));
        let most_tiles = if method == SolveMethod::Lanes { 1 } else { strips.min(MAX_TILES) };
        let column_tiles = pinned.column_tiles.unwrap_or(balanced.min(most_tiles));
        let mut plan = SolveTiling {
            params: *params,
            width,
            level: options.level,
            is_fused,
            method: pinned.block.map_or(method, |block| SolveMethod::Blocked { block }),
            batch_tiles,
            column_tiles,
            tile_columns: columns.min(strips.div_ceil(column_tiles) * STRIP),
            slots: slots.min(batch_tiles * column_tiles),
            scratch_bytes: 0,
            program: Program::new(),
        };
        plan.scratch_bytes = plan.scratch_size().total();
        plan
    };
    let (fits_lanes, mut best) = (order <= MAX_LANES_ORDER && pinned.column_tiles <= Some(1), None);
    choose_fastest(options, &mut |choice| {
        for slots in 1..threads + 1 {
            for &(method, most_columns) in &CHOICES {
                if pinned.method.is_some_and(|name| name != method.name())
                    || (method == SolveMethod::Lanes && !fits_lanes)
                {
                    continue;
                }
                let plan = candidate(slots, method, most_columns);
                if choice.improves(total_nanos(&plan.phases()), &|| plan.scratch_bytes) {
                    best = Some(plan);
                }
            }
        }
        Ok(())
    })?;
    let mut best = best.expect("a candidate was kept");
    let step = if is_fused {
        "factor and solve one system per lane"
    } else {
        "swap rows, and solve with both triangles"
    };
    best.program.set(step, best.batch_tiles * best.column_tiles);
    Ok(best)
}
