//! The register tiles of [`Direct`](super::Direct) and [`Depthwise`](super::Depthwise), whose
//! vectors run along the columns.
//!
//! With `LANEWISE`, each column has its own source element, next to the previous column's.

use core::hint::black_box;
use core::mem::MaybeUninit;

use super::ahead::Fetcher;
use super::contraction::{Contraction, DEPTH_BLOCK, PANEL_GRAIN, Patch};
use super::sink::bias_vector;
use crate::Worker;
use crate::product::tiles::{TILE_ROWS, Tiles};
use crate::product::{Left, Right, accumulate};
use crate::simd::prelude::*;

/// The terms of one turn of the inner loop. On a core that another thread shares, every instruction
/// besides the loads and multiply-adds shows in the time.
const UNROLL: usize = 4;

/// With more rows than this, waiting for the weights is a small part of a band's time.
const FEW_ROWS: usize = 128;

/// The rows of the tile that takes what those of so many `rows` leave over.
pub const fn short_rows(rows: usize) -> usize {
    if rows > 4 { 4 } else { rows - 1 }
}

/// The rows and the vectors of the register tile that [`Direct`](super::Direct) takes for `columns`.
pub fn register_tile(level: Level, columns: usize) -> [usize; 2] {
    fn of<I: Isa>(_: I, columns: usize) -> [usize; 2] {
        let tiles = const { Tiles::of::<I>().channels };
        let tile = tiles.iter().find(|tile| suits::<I>(tile.vectors, columns));
        tile.map_or([TILE_ROWS, 1], |tile| [tile.rows, tile.vectors])
    }
    dispatch!(level, |isa| of(isa, columns))
}

/// Whether a band of `vectors` should begin so many `columns`. Three vectors only finish them: they
/// would leave an odd one over.
#[inline(always)]
fn suits<I: Isa>(vectors: usize, columns: usize) -> bool {
    columns > (vectors - 1) * I::LANES && (vectors != 3 || columns <= 3 * I::LANES)
}

/// # Safety
/// The columns of the sums must be dense. With `LANEWISE`, the columns, rounded up to
/// `PANEL_GRAIN`, must be readable from each element of the source on.
pub(super) unsafe fn run<const LANEWISE: bool>(
    operands: &Contraction<'_>,
    level: Level,
    worker: Worker,
) {
    let tiles = operands.tiles(operands.panel_width);
    let fetchers =
        &mut [Fetcher::new(&operands.ahead[0], tiles), Fetcher::new(&operands.ahead[1], tiles)];
    operands.for_each_patch(operands.rows, worker, &mut |patch| {
        // SAFETY: the patch lies within the operands, and the caller vouches for the rest.
        dispatch!(level, |isa| unsafe { sweep::<_, LANEWISE>(isa, operands, patch, fetchers) })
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
    fetchers: &mut [Option<Fetcher>; 2],
) {
    let (mut column, mut panel, mut panel_start) = (0, patch.panels, 0);
    let first_term = patch.depth.first().map_or(0, |term| term[1]);
    let mut gathered = Gathered([MaybeUninit::uninit(); _]);
    while column < operands.columns {
        if column == panel_start + operands.panel_width {
            (panel, panel_start) = (panel.wrapping_add(operands.panel_stride), column);
        }
        let end = operands.columns.min(panel_start + operands.panel_width);
        let mut band = Band {
            patch: Patch {
                source: patch.source.wrapping_add(usize::from(LANEWISE) * column),
                panels: panel.wrapping_add(column - panel_start),
                store: patch.store.advanced(column),
                bias: patch.bias.get(column..).unwrap_or_default(),
                next: match end < operands.columns {
                    true => panel.wrapping_add(operands.panel_stride).wrapping_offset(first_term),
                    false => patch.next,
                },
                ..*patch
            },
            columns: end - column,
            term_step: operands.term_step,
            chain: operands.chain,
            fetchers,
        };
        for_each_tile!(I, channels, |ROWS, VECTORS| {
            // A lanewise product loads a vector for each multiply-add, so larger tiles save nothing.
            if const { !LANEWISE || VECTORS <= 2 } && suits::<I>(VECTORS, band.columns) {
                // SAFETY: the band's last vector begins within the columns, so it ends within the
                // panel and within the padding that the caller vouches for.
                column += unsafe {
                    if const { LANEWISE } {
                        band.cover::<I, TILE_ROWS, { TILE_ROWS / 2 }, VECTORS, true>(
                            isa,
                            &mut gathered,
                        )
                    } else {
                        band.cover::<I, ROWS, { short_rows(ROWS) }, VECTORS, false>(
                            isa,
                            &mut gathered,
                        )
                    }
                };
                continue;
            }
        });
    }
}

/// The step between terms that a band of `VECTORS` expects of its panel.
const fn term_step<I: Isa, const VECTORS: usize>() -> usize {
    (VECTORS * I::LANES).next_multiple_of(PANEL_GRAIN)
}

/// Room for the terms of a panel that has another step. It lies on the stack, so it is small.
#[repr(C, align(64))]
struct Gathered([MaybeUninit<f32>; Self::LEN]);

impl Gathered {
    const LEN: usize = DEPTH_BLOCK / 2 * PANEL_GRAIN;
}

/// A few vectors of the columns of a patch.
struct Band<'a> {
    patch: Patch<'a>,
    /// The columns left in this panel.
    columns: usize,
    term_step: usize,
    chain: usize,
    fetchers: &'a mut [Option<Fetcher>; 2],
}

/// The weights of the next band, which the inner loop asks for bit by bit. With few rows, they come
/// from far away and are used too briefly for the hardware to fetch them in time.
struct Coming {
    at: *const f32,
    /// The elements to move on by in each turn.
    step: usize,
}

impl Band<'_> {
    /// Returns the columns that it covered.
    ///
    /// # Safety
    /// For every row and term, `VECTORS` vectors of the panel and as much of the source as
    /// `LANEWISE` calls for must be readable, and the columns of the sums writable.
    #[inline(always)]
    unsafe fn cover<
        I: Isa,
        const ROWS: usize,
        const SHORT: usize,
        const VECTORS: usize,
        const LANEWISE: bool,
    >(
        &mut self,
        isa: I,
        gathered: &mut Gathered,
    ) -> usize {
        let (step, whole) = (term_step::<I, VECTORS>(), self.patch);
        self.columns = self.columns.min(VECTORS * I::LANES);
        let mut coming = Coming { at: whole.next, step: 0 };
        if !LANEWISE && whole.rows.len() <= FEW_ROWS {
            let share = (UNROLL * self.term_step).div_ceil(whole.rows.len().div_ceil(ROWS));
            coming.step = share.min(UNROLL * step / 2);
        }
        // Terms that do not fit at once are gathered in several rounds.
        let most = if self.term_step == step { DEPTH_BLOCK } else { Gathered::LEN / step };
        let mut terms = whole.depth;
        loop {
            (self.patch.depth, terms) = terms.split_at(terms.len().min(most));
            self.patch.store =
                self.patch.store.ending_with(whole.store.activation, terms.is_empty());
            // SAFETY: the caller's promise, and terms that are to be gathered fit.
            unsafe {
                self.patch.panels = self.evenly_spaced::<I, VECTORS>(isa, whole.panels, gathered);
                self.run::<I, ROWS, SHORT, VECTORS, LANEWISE>(isa, &mut coming);
            }
            if terms.is_empty() {
                return self.columns;
            }
            (self.patch.bias, self.patch.store) = (&[], self.patch.store.resumed());
        }
    }

    /// The first of the patch's terms in a panel with the step that the inner loop expects.
    ///
    /// # Safety
    /// As for `cover`, and unless `panel` has that step, the terms must fit `gathered`.
    #[inline(always)]
    unsafe fn evenly_spaced<I: Isa, const VECTORS: usize>(
        &self,
        isa: I,
        panel: *const f32,
        gathered: &mut Gathered,
    ) -> *const f32 {
        let (step, depth) = (term_step::<I, VECTORS>(), self.patch.depth);
        if self.term_step == step {
            return panel.wrapping_offset(depth.first().map_or(0, |term| term[1]));
        }
        let to = gathered.0.as_mut_ptr().cast::<f32>();
        for (term, &[_, from]) in depth.iter().enumerate() {
            for v in 0..VECTORS {
                let lane = v * I::LANES;
                // SAFETY: the caller vouches for the panel and for the room.
                unsafe {
                    isa.write(to.add(term * step + lane), isa.read(panel.offset(from).add(lane)))
                };
            }
        }
        to
    }

    /// # Safety
    /// As for `cover`, and the panel must have the expected step.
    #[inline(always)]
    unsafe fn run<
        I: Isa,
        const ROWS: usize,
        const SHORT: usize,
        const VECTORS: usize,
        const LANEWISE: bool,
    >(
        &mut self,
        isa: I,
        coming: &mut Coming,
    ) {
        let (mut rows, mut bias) = (self.patch.rows, [isa.zero(); VECTORS]);
        for v in 0..VECTORS {
            bias[v] = bias_vector(isa, self.patch.bias, v * I::LANES);
        }
        // SAFETY: the caller vouches for every row.
        unsafe {
            // Two short tiles waste less than a full one and a short one.
            while rows.len() > 2 * SHORT || rows.len() == ROWS {
                let Some((tile, rest)) = rows.split_at_checked(ROWS) else { break };
                for fetcher in self.fetchers.iter_mut().flatten() {
                    fetcher.step(isa);
                }
                self.tile::<I, ROWS, VECTORS, LANEWISE>(isa, tile, bias, coming);
                rows = rest;
            }
            while !rows.is_empty() {
                let (tile, rest) = rows.split_at(rows.len().min(SHORT));
                self.tile::<I, SHORT, VECTORS, LANEWISE>(isa, tile, bias, coming);
                rows = rest;
            }
        }
    }

    /// Computes and stores one to `ROWS` rows.
    ///
    /// # Safety
    /// As for `run`.
    #[inline(always)]
    unsafe fn tile<I: Isa, const ROWS: usize, const VECTORS: usize, const LANEWISE: bool>(
        &self,
        isa: I,
        rows: &[[isize; 2]],
        bias: [I::Float; VECTORS],
        coming: &mut Coming,
    ) {
        let (step, store) = (term_step::<I, VECTORS>(), &self.patch.store);
        // It asks for its own sums or, where tiles are too short for that to help, the next band's.
        let ahead = (1 + usize::from(LANEWISE)) * VECTORS * I::LANES - 1;
        for row in rows {
            isa.prefetch(store.sums.wrapping_offset(row[1]).wrapping_add(ahead));
        }
        let (starts, mut sums) = (self.patch.starts(rows), [bias; ROWS]);
        let (mut later, mut right) = (self.patch.depth, self.patch.panels);
        let mut terms: &[[isize; 2]];
        macro_rules! turns_of {
            ($count:expr) => {
                while let Some((turn, rest)) = terms.split_at_checked($count) {
                    // In one block with the terms, these would make LLVM load all terms first, and spill.
                    if !LANEWISE && $count == UNROLL && coming.step > 0 {
                        for line in 0..UNROLL * step / 2 / PANEL_GRAIN {
                            isa.prefetch(coming.at.wrapping_add(line * PANEL_GRAIN));
                        }
                        coming.at = coming.at.wrapping_add(coming.step);
                    }
                    for term in turn {
                        // SAFETY: the caller vouches for this term of each row.
                        unsafe { add_term::<I, ROWS, VECTORS, LANEWISE>(isa, &mut sums, starts, term[0], right) };
                        right = right.wrapping_add(step);
                    }
                    terms = rest;
                }
            };
        }
        // The sums of the chains so far. Their address is hidden, so that they take no registers.
        let (mut room, mut earlier) = (MaybeUninit::<[[I::Float; VECTORS]; ROWS]>::uninit(), false);
        let total = if LANEWISE { &mut room } else { black_box(&mut room) };
        loop {
            let chain = if LANEWISE { later.len() } else { later.len().min(self.chain) };
            (terms, later) = later.split_at(chain);
            if const { !LANEWISE || ROWS == TILE_ROWS } {
                turns_of!(UNROLL);
            }
            turns_of!(1);
            if earlier {
                // SAFETY: `earlier` is set only once the total has been written.
                let total = unsafe { total.assume_init_ref() };
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[r][v] = sums[r][v] + total[r][v];
                    }
                }
            }
            if later.is_empty() {
                break;
            }
            total.write(sums);
            (sums, earlier) = ([[isa.zero(); VECTORS]; ROWS], true);
        }
        let mut offsets = [0; ROWS];
        for r in 0..ROWS {
            offsets[r] = rows[r.min(rows.len() - 1)][1];
        }
        // SAFETY: the caller vouches for the columns of these rows.
        unsafe { store.put(isa, sums, offsets, rows.len(), self.columns) };
    }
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
