//! The register tiles of [`Direct`](super::Direct) and [`Depthwise`](super::Depthwise), whose
//! vectors run along the columns.
//!
//! With `LANEWISE`, each column has its own source element, next to the previous column's.

use core::mem::MaybeUninit;

use super::contraction::{Contraction, DEPTH_BLOCK, PANEL_GRAIN, Patch};
use crate::Worker;
use crate::product::tiles::TILE_ROWS;
use crate::product::{Left, Right, accumulate};
use crate::simd::prelude::*;

/// The terms of one turn of the inner loop. On a core that another thread shares, every instruction
/// besides the loads and multiply-adds shows in the time.
const UNROLL: usize = 4;
const HALF_ROWS: usize = TILE_ROWS / 2;

/// # Safety
/// The columns of the sums must be dense. With `LANEWISE`, the columns, rounded up to
/// `PANEL_GRAIN`, must be readable from each element of the source on.
pub(super) unsafe fn run<const LANEWISE: bool>(
    operands: &Contraction<'_>,
    level: Level,
    worker: Worker,
) {
    operands.for_each_patch(operands.rows, worker, &|patch| {
        // SAFETY: the patch lies within the operands, and the caller vouches for the rest.
        dispatch!(level, |isa| unsafe { sweep::<_, LANEWISE>(isa, operands, patch) })
    });
}

/// Covers the columns with the widest bands that fit.
///
/// # Safety
/// As for `run`, and `patch` must be one of `operands`.
#[inline(always)]
unsafe fn sweep<I: Isa, const LANEWISE: bool>(
    isa: I,
    operands: &Contraction<'_>,
    patch: &Patch<'_>,
) {
    let (mut column, width) = (0, operands.panel_width);
    let mut gathered = Gathered([MaybeUninit::uninit(); _]);
    while column < operands.columns {
        let columns = (operands.columns - column).min(width - column % width);
        let mut band = Band {
            patch: Patch {
                source: patch.source.wrapping_add(usize::from(LANEWISE) * column),
                panels: patch.panels.wrapping_add(operands.in_panels(column)),
                sums: patch.sums.wrapping_add(column),
                bias: patch.bias.get(column..).unwrap_or_default(),
                ..*patch
            },
            columns,
            term_step: operands.term_step,
            next_panel: (column + width < operands.columns)
                .then(|| patch.panels.wrapping_add(operands.in_panels(column + width))),
        };
        for_each_tile!(I, channels, |ROWS, VECTORS| {
            if columns > (VECTORS - 1) * I::LANES {
                // SAFETY: the band's last vector begins within the columns, so it ends within the
                // panel and within the padding that the caller vouches for.
                column += unsafe { band.cover::<I, VECTORS, LANEWISE>(isa, &mut gathered) };
                continue;
            }
        });
    }
}

/// The step between terms that a band of `VECTORS` expects of its panel.
const fn term_step<I: Isa, const VECTORS: usize>() -> usize {
    if VECTORS * I::LANES > PANEL_GRAIN { VECTORS * I::LANES } else { PANEL_GRAIN }
}

/// Room for the terms of a panel that has another step. It lies on the stack, so it is small.
#[repr(C, align(64))]
struct Gathered([MaybeUninit<f32>; Self::LEN]);

impl Gathered {
    const LEN: usize = DEPTH_BLOCK * PANEL_GRAIN;
}

/// A few vectors of the columns of a patch.
struct Band<'a> {
    patch: Patch<'a>,
    /// The columns left in this panel.
    columns: usize,
    term_step: usize,
    next_panel: Option<*const f32>,
}

impl Band<'_> {
    /// Returns the columns that it covered.
    ///
    /// # Safety
    /// For every row and term, `VECTORS` vectors of the panel and as much of the source as
    /// `LANEWISE` calls for must be readable, and the columns of the sums writable.
    #[inline(always)]
    unsafe fn cover<I: Isa, const VECTORS: usize, const LANEWISE: bool>(
        &mut self,
        isa: I,
        gathered: &mut Gathered,
    ) -> usize {
        let (step, panels, mut terms) =
            (term_step::<I, VECTORS>(), self.patch.panels, self.patch.depth);
        // A band of more than `PANEL_GRAIN` columns gathers its terms in several rounds.
        let most = if self.term_step == step { DEPTH_BLOCK } else { Gathered::LEN / step };
        loop {
            (self.patch.depth, terms) = terms.split_at(terms.len().min(most));
            // SAFETY: the caller's promise, and terms that are to be gathered fit.
            let columns = unsafe { self.run::<I, VECTORS, LANEWISE>(isa, gathered) };
            if step == PANEL_GRAIN || terms.is_empty() {
                return columns;
            }
            self.patch = Patch { panels, bias: &[], adds: true, ..self.patch };
        }
    }

    /// # Safety
    /// As for `cover`, and unless the panel has the expected step, the terms must fit `gathered`.
    #[inline(always)]
    unsafe fn run<I: Isa, const VECTORS: usize, const LANEWISE: bool>(
        &mut self,
        isa: I,
        gathered: &mut Gathered,
    ) -> usize {
        let Patch { panels, depth, mut rows, .. } = self.patch;
        // The inner loop wants a constant step through the panel: gather one that has another.
        let step = term_step::<I, VECTORS>();
        if self.term_step == step {
            self.patch.panels = panels.wrapping_offset(depth.first().map_or(0, |term| term[1]));
        } else {
            let to = gathered.0.as_mut_ptr().cast::<f32>();
            for (term, &[_, from]) in depth.iter().enumerate() {
                for v in 0..VECTORS {
                    let lane = v * I::LANES;
                    // SAFETY: the caller vouches for the panel and for the room.
                    unsafe {
                        isa.write(
                            to.add(term * step + lane),
                            isa.read(panels.offset(from).add(lane)),
                        )
                    };
                }
            }
            self.patch.panels = to;
        }
        let mut bias = [isa.zero(); VECTORS];
        if !self.patch.bias.is_empty() {
            for v in 0..VECTORS {
                bias[v] = isa.load_partial(&self.patch.bias[v * I::LANES..]);
            }
        }
        // Each tile asks for its share of the next panel, and for sums: its own or, where tiles
        // are too short for that to help, the next band's.
        let mut coming = depth.chunks(depth.len().div_ceil((rows.len() / TILE_ROWS).max(1)).max(1));
        let ahead = (1 + usize::from(LANEWISE)) * VECTORS * I::LANES - 1;
        let columns = self.columns.min(VECTORS * I::LANES);
        let target = (self.patch.sums, self.patch.adds);
        // SAFETY: the caller vouches for every row.
        unsafe {
            while self.columns >= VECTORS * I::LANES
                && let Some((tile, rest)) = rows.split_first_chunk::<TILE_ROWS>()
            {
                if !LANEWISE && let (Some(panel), Some(terms)) = (self.next_panel, coming.next()) {
                    for term in terms {
                        isa.prefetch(panel.wrapping_offset(term[1]));
                    }
                }
                for row in tile {
                    isa.prefetch(self.patch.sums.wrapping_offset(row[1]).wrapping_add(ahead));
                }
                let sums =
                    self.products::<I, TILE_ROWS, VECTORS, LANEWISE, UNROLL>(isa, tile, bias);
                self.store(isa, tile, &sums);
                rows = rest;
            }
            for tile in rows.chunks(TILE_ROWS) {
                if tile.len() > HALF_ROWS {
                    let sums = self.products::<I, TILE_ROWS, VECTORS, LANEWISE, 1>(isa, tile, bias);
                    store_edge(isa, target, tile, sums.as_flattened(), columns);
                } else {
                    let sums = self.products::<I, HALF_ROWS, VECTORS, LANEWISE, 1>(isa, tile, bias);
                    store_edge(isa, target, tile, sums.as_flattened(), columns);
                }
            }
        }
        columns
    }

    /// A register tile, from a panel with the expected step.
    ///
    /// # Safety
    /// As for `run`.
    #[inline(always)]
    unsafe fn products<
        I: Isa,
        const ROWS: usize,
        const VECTORS: usize,
        const LANEWISE: bool,
        const TURN: usize,
    >(
        &self,
        isa: I,
        rows: &[[isize; 2]],
        bias: [I::Float; VECTORS],
    ) -> [[I::Float; VECTORS]; ROWS] {
        let (starts, mut sums) = (self.patch.starts(rows), [bias; ROWS]);
        let (mut terms, mut right) = (self.patch.depth, self.patch.panels);
        macro_rules! turns_of {
            ($count:expr) => {
                while let Some((turn, rest)) = terms.split_at_checked($count) {
                    for term in turn {
                        // SAFETY: the caller vouches for this term of each row.
                        unsafe {
                            add_term::<I, ROWS, VECTORS, LANEWISE>(
                                isa, &mut sums, starts, term[0], right,
                            )
                        };
                        right = right.wrapping_add(term_step::<I, VECTORS>());
                    }
                    terms = rest;
                }
            };
        }
        if TURN > 1 {
            turns_of!(TURN);
        }
        turns_of!(1);
        sums
    }

    /// # Safety
    /// `VECTORS` vectors of each of `rows` must be writable.
    #[inline(always)]
    unsafe fn store<I: Isa, const VECTORS: usize>(
        &self,
        isa: I,
        rows: &[[isize; 2]; TILE_ROWS],
        sums: &[[I::Float; VECTORS]; TILE_ROWS],
    ) {
        for r in 0..TILE_ROWS {
            for v in 0..VECTORS {
                // SAFETY: the caller vouches for these lanes.
                unsafe {
                    let (to, sum) =
                        (self.patch.sums.offset(rows[r][1]).add(v * I::LANES), sums[r][v]);
                    isa.write(to, if self.patch.adds { sum + isa.read(to) } else { sum });
                }
            }
        }
    }
}

/// Writes or adds a tile that lacks some rows or columns. `sums` has the vectors of each row in turn.
///
/// # Safety
/// `columns` elements of each of `rows` must be writable.
unsafe fn store_edge<I: Isa>(
    isa: I,
    (start, adds): (*mut f32, bool),
    rows: &[[isize; 2]],
    sums: &[I::Float],
    columns: usize,
) {
    outline!(isa, {
        let vectors = columns.div_ceil(I::LANES);
        for v in 0..vectors {
            let lanes = (columns - v * I::LANES).min(I::LANES);
            for r in 0..rows.len() {
                let sum = sums[r * vectors + v];
                // SAFETY: the caller vouches for these lanes.
                unsafe {
                    let to = start.offset(rows[r][1]).add(v * I::LANES);
                    if lanes == I::LANES {
                        isa.write(to, if adds { sum + isa.read(to) } else { sum });
                    } else {
                        let sum = if adds { sum + isa.read_partial(to, lanes) } else { sum };
                        isa.write_partial(to, sum, lanes);
                    }
                }
            }
        }
    })
}

/// # Safety
/// `VECTORS` vectors must be readable at `right`, and at `offset` from each of `left` one element
/// or, with `LANEWISE`, as many vectors.
#[inline(always)]
unsafe fn add_term<I: Isa, const ROWS: usize, const VECTORS: usize, const LANEWISE: bool>(
    isa: I,
    sums: &mut [[I::Float; VECTORS]; ROWS],
    mut left: [*const f32; ROWS],
    offset: isize,
    right: *const f32,
) {
    for r in 0..ROWS {
        left[r] = left[r].wrapping_offset(offset);
    }
    // SAFETY: the caller vouches for these elements.
    unsafe {
        if !LANEWISE {
            let right = Right { start: right, term_step: 0, vector_step: I::LANES };
            return accumulate(isa, sums, 1, Left { rows: left, term_step: 0 }, right);
        }
        for v in 0..VECTORS {
            let factor = isa.read(right.add(v * I::LANES));
            for r in 0..ROWS {
                sums[r][v] = isa.read(left[r].add(v * I::LANES)).mul_add(factor, sums[r][v]);
            }
        }
    }
}
