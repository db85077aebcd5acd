//! The blocked product behind [`Direct`](super::Direct) and [`Depthwise`](super::Depthwise).

use core::array;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::walk::{Loop, Walk, merged};
use crate::product::accumulate;
use crate::simd::prelude::*;
use crate::{ArgumentError, View, ViewMut, Worker};

/// A panel's width is a multiple of this many columns, which every level's vectors divide.
pub const PANEL_GRAIN: usize = MAX_LANES;

/// The rows of a register tile. Each needs an address register, which rules out more.
const TILE_ROWS: usize = 6;
/// The terms summed in registers at a time: that much of a panel stays in the first-level cache.
const DEPTH_BLOCK: usize = 288;
/// The terms of one turn of the inner loop. On a core that another thread shares, every instruction
/// besides the loads and multiply-adds shows in the time.
const UNROLL: usize = 4;
/// The rows that pass over such a piece of a panel.
const ROW_BLOCK: usize = 36 * TILE_ROWS;

/// What the products are added to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Start<'a> {
    /// Zero. The old sums are not read.
    Zero,
    /// One value for each `[repeat, column]`, with dense rows. The old sums are not read.
    Bias(View<'a, f32, 2>),
    /// The old sums.
    Sums,
}

/// Checked operands. Invariant: each offset that the loops reach names an element of its view.
#[derive(Debug)]
pub(super) struct Contraction<'a> {
    source: *const f32,
    panels: *const f32,
    sums: *mut f32,
    start: Start<'a>,
    repeats: usize,
    /// In the source, the panels and the sums.
    repeat_strides: [usize; 3],
    /// Through the source and the sums.
    rows: [Loop; 4],
    /// Through the source and the panels.
    depth: [Loop; 4],
    columns: usize,
    panel_width: usize,
    panel_stride: usize,
    /// The one distance between neighbouring terms in a panel, or zero if it varies.
    term_step: usize,
    borrow: PhantomData<&'a mut f32>,
}

// SAFETY: the pointers stand for two shared views and one exclusive view of `f32`.
unsafe impl Send for Contraction<'_> {}
// SAFETY: nothing is reachable through a shared reference.
unsafe impl Sync for Contraction<'_> {}

pub(super) fn check_dense_rows(name: &'static str, dense: bool) -> Result<(), ArgumentError> {
    let expected = "neighbours along the last axis";
    if dense { Ok(()) } else { Err(ArgumentError::mismatch(name, "gaps", expected)) }
}

fn count(loops: &[Loop]) -> usize {
    loops.iter().fold(1, |count, level| count.saturating_mul(level.len))
}

impl<'a> Contraction<'a> {
    pub fn new(
        source: View<'a, f32, 9>,
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        mut sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        let [repeats, r0, r1, r2, r3, columns] = sums.shape();
        let [_, _, d0, d1, d2, d3, width] = panels.shape();
        let whole_vectors = width > 0 && width % PANEL_GRAIN == 0;
        ArgumentError::check(whole_vectors, "panels", width, "a width that is a multiple of 16")?;
        let panel_shape = [repeats, columns.div_ceil(width), d0, d1, d2, d3, width];
        ArgumentError::check_shape("panels", panels.shape(), panel_shape)?;
        let source_shape = [repeats, r0, r1, r2, r3, d0, d1, d2, d3];
        ArgumentError::check_shape("source", source.shape(), source_shape)?;
        check_dense_rows("panels", panels.has_dense_rows())?;
        check_dense_rows("sums", sums.has_dense_rows())?;
        if let Start::Bias(bias) = start {
            ArgumentError::check_shape("start", bias.shape(), [repeats, columns])?;
            check_dense_rows("start", bias.has_dense_rows())?;
        }
        // An empty view's strides are unchecked.
        let from = if source.is_empty() { [0; 9] } else { source.strides() };
        let by = if panels.is_empty() { [0; 7] } else { panels.strides() };
        let to = sums.strides();
        let [.., outer, inner] =
            merged::<4>(array::from_fn(|i| Loop::new(panel_shape[2 + i], [by[2 + i]; 2])));
        let term_step = if inner.len == 1 { width } else { inner.steps[0] as usize };
        Ok(Self {
            source: source.as_ptr(),
            panels: panels.as_ptr(),
            sums: sums.as_mut_ptr(),
            start,
            repeats: if sums.is_empty() { 0 } else { repeats },
            repeat_strides: [from[0], by[0], to[0]],
            rows: array::from_fn(|i| Loop::new(source_shape[1 + i], [from[1 + i], to[1 + i]])),
            depth: array::from_fn(|i| Loop::new(source_shape[5 + i], [from[5 + i], by[2 + i]])),
            columns,
            panel_width: width,
            panel_stride: by[1],
            term_step: if outer.len == 1 { term_step } else { 0 },
            borrow: PhantomData,
        })
    }

    /// With `LANEWISE`, each column has its own source element, next to the previous column's.
    ///
    /// # Safety
    /// With `LANEWISE`, the columns, rounded up to `PANEL_GRAIN`, must be readable from each
    /// element of the source on.
    pub unsafe fn run<const LANEWISE: bool>(&mut self, level: Level, worker: Worker) {
        if self.repeats == 0 {
            return;
        }
        let terms = count(&self.depth);
        let (mut repeats, mut rows) = (0..self.repeats, 0..count(&self.rows));
        if repeats.len() > rows.len() / TILE_ROWS {
            repeats = worker.share(repeats.len(), 1);
        } else {
            rows = worker.share(rows.len(), TILE_ROWS);
        }
        let (mut row_table, mut depth_table) = ([[0; 2]; ROW_BLOCK], [[0; 2]; DEPTH_BLOCK]);
        let mut depth_walk =
            Walk::at(if terms > 0 { merged(self.depth) } else { [Loop::ONCE; 4] }, 0);
        for pass in Worker::all(terms.div_ceil(DEPTH_BLOCK).max(1)) {
            let depth = &mut depth_table[..pass.share(terms, 1).len()];
            depth_walk.tabulate(depth);
            let start = if pass.index() == 0 { self.start } else { Start::Sums };
            let mut row_walk = Walk::at(merged(self.rows), rows.start);
            for first in rows.clone().step_by(ROW_BLOCK) {
                let rows = &mut row_table[..ROW_BLOCK.min(rows.end - first)];
                row_walk.tabulate(rows);
                for repeat in repeats.clone() {
                    // SAFETY: the tables and `repeat` come from the checked loops.
                    dispatch!(level, |isa| unsafe {
                        self.sweep::<_, LANEWISE>(isa, repeat, rows, depth, start)
                    });
                }
            }
        }
    }

    /// Covers the columns with the widest strips that fit.
    ///
    /// # Safety
    /// As for `run`; `repeat` and the tables must lie within the loops.
    #[inline(always)]
    unsafe fn sweep<I: Isa, const LANEWISE: bool>(
        &self,
        isa: I,
        repeat: usize,
        rows: &[[isize; 2]],
        depth: &[[isize; 2]],
        start: Start<'_>,
    ) {
        let [source, panels, sums] = self.repeat_strides;
        let mut column = 0;
        while column < self.columns {
            let (panel, lane) = (column / self.panel_width, column % self.panel_width);
            let columns = (self.columns - column).min(self.panel_width - lane);
            let mut strip = Strip {
                source: self.source.wrapping_add(repeat * source + usize::from(LANEWISE) * column),
                panel: self.panels.wrapping_add(repeat * panels + panel * self.panel_stride + lane),
                sums: self.sums.wrapping_add(repeat * sums + column),
                bias: match start {
                    Start::Bias(bias) => &bias.row(repeat)[column..],
                    _ => &[],
                },
                adds: matches!(start, Start::Sums),
                columns,
                term_step: self.term_step,
                depth,
            };
            // SAFETY: each strip's last vector begins within the columns, so it ends within the
            // panel and within the padding that the caller vouches for.
            column += unsafe {
                if I::REGISTERS >= 32 && columns > 3 * I::LANES {
                    strip.run::<I, 4, LANEWISE>(isa, rows)
                } else if columns > I::LANES {
                    strip.run::<I, 2, LANEWISE>(isa, rows)
                } else {
                    strip.run::<I, 1, LANEWISE>(isa, rows)
                }
            };
        }
    }
}

/// The step between terms that a strip of `VECTORS` expects of its panel.
const fn term_step<I: Isa, const VECTORS: usize>() -> usize {
    if VECTORS * I::LANES > PANEL_GRAIN { VECTORS * I::LANES } else { PANEL_GRAIN }
}

/// Room for a block of terms at that step.
#[repr(C, align(64))]
union Gathered<I: Isa, const VECTORS: usize> {
    wide: [[I::Float; VECTORS]; DEPTH_BLOCK],
    narrow: [[f32; PANEL_GRAIN]; DEPTH_BLOCK],
}

/// A few vectors of columns, for one block of terms.
struct Strip<'a> {
    source: *const f32,
    panel: *const f32,
    sums: *mut f32,
    bias: &'a [f32],
    adds: bool,
    /// The columns left in this panel.
    columns: usize,
    term_step: usize,
    depth: &'a [[isize; 2]],
}

impl Strip<'_> {
    /// Returns the columns that it covered.
    ///
    /// # Safety
    /// For every row and term (at most `DEPTH_BLOCK`), `VECTORS` vectors of the panel and as much of the source as
    /// `LANEWISE` calls for must be readable, and the columns of the sums writable.
    #[inline(always)]
    unsafe fn run<I: Isa, const VECTORS: usize, const LANEWISE: bool>(
        &mut self,
        isa: I,
        mut rows: &[[isize; 2]],
    ) -> usize {
        // The inner loop wants a constant step through the panel: gather one that has another.
        let (step, mut gathered) =
            (term_step::<I, VECTORS>(), MaybeUninit::<Gathered<I, VECTORS>>::uninit());
        if self.term_step == step {
            self.panel = self.panel.wrapping_offset(self.depth.first().map_or(0, |term| term[1]));
        } else {
            let to = gathered.as_mut_ptr().cast::<f32>();
            for (term, &[_, from]) in self.depth.iter().enumerate() {
                for lane in (0..VECTORS).map(|v| v * I::LANES) {
                    // SAFETY: the caller vouches for the panel, and a block of terms fits the buffer.
                    unsafe {
                        isa.write(
                            to.add(term * step + lane),
                            isa.read(self.panel.offset(from).add(lane)),
                        )
                    };
                }
            }
            self.panel = to;
        }
        let mut bias = [isa.zero(); VECTORS];
        if !self.bias.is_empty() {
            for v in 0..VECTORS {
                bias[v] = isa.load_partial(&self.bias[v * I::LANES..]);
            }
        }
        // SAFETY: the caller vouches for every row.
        unsafe {
            if self.columns >= VECTORS * I::LANES {
                while let Some((tile, rest)) = rows.split_first_chunk::<TILE_ROWS>() {
                    let sums =
                        self.products::<I, TILE_ROWS, VECTORS, LANEWISE>(isa, tile, bias, UNROLL);
                    self.store(isa, tile, &sums, I::LANES);
                    rows = rest;
                }
            }
            let last = (self.columns - (VECTORS - 1) * I::LANES).min(I::LANES);
            for tile in rows.chunks(TILE_ROWS) {
                if tile.len() > TILE_ROWS / 2 {
                    let sums = self.products::<I, TILE_ROWS, VECTORS, LANEWISE>(isa, tile, bias, 1);
                    self.store(isa, tile, &sums, last);
                } else {
                    const HALF: usize = TILE_ROWS / 2;
                    let sums = self.products::<I, HALF, VECTORS, LANEWISE>(isa, tile, bias, 1);
                    self.store(isa, tile, &sums, last);
                }
            }
        }
        self.columns.min(VECTORS * I::LANES)
    }

    /// A register tile. Rows past the end of `rows` repeat the last one.
    ///
    /// # Safety
    /// As for `run`.
    #[inline(always)]
    unsafe fn products<I: Isa, const ROWS: usize, const VECTORS: usize, const LANEWISE: bool>(
        &self,
        isa: I,
        rows: &[[isize; 2]],
        bias: [I::Float; VECTORS],
        unroll: usize,
    ) -> [[I::Float; VECTORS]; ROWS] {
        let mut starts = [self.source; ROWS];
        for r in 0..ROWS {
            starts[r] = self.source.wrapping_offset(rows[r.min(rows.len() - 1)][0]);
        }
        let mut sums = [bias; ROWS];
        let (mut terms, mut right) = (self.depth, self.panel);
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
        turns_of!(unroll);
        turns_of!(1);
        sums
    }

    /// Writes a register tile, of whose last vector only `last` lanes count.
    ///
    /// # Safety
    /// Those lanes of each of `rows` must be writable.
    #[inline(always)]
    unsafe fn store<I: Isa, const ROWS: usize, const VECTORS: usize>(
        &self,
        isa: I,
        rows: &[[isize; 2]],
        sums: &[[I::Float; VECTORS]; ROWS],
        last: usize,
    ) {
        for r in 0..ROWS {
            let Some(&[_, row]) = rows.get(r) else { return };
            for v in 0..VECTORS {
                let sum = sums[r][v];
                // SAFETY: the caller vouches for these lanes.
                unsafe {
                    let to = self.sums.offset(row).add(v * I::LANES);
                    if v + 1 < VECTORS || last == I::LANES {
                        isa.write(to, if self.adds { sum + isa.read(to) } else { sum });
                    } else {
                        let sum = if self.adds { sum + isa.read_partial(to, last) } else { sum };
                        isa.write_partial(to, sum, last);
                    }
                }
            }
        }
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
            return accumulate(isa, sums, 1, (left, 0), (right, 0));
        }
        for v in 0..VECTORS {
            let factor = isa.read(right.add(v * I::LANES));
            for r in 0..ROWS {
                sums[r][v] = isa.read(left[r].add(v * I::LANES)).mul_add(factor, sums[r][v]);
            }
        }
    }
}
