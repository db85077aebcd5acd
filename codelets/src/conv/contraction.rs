//! The operands and the blocking that the three product vertices share.

use core::array;
use core::mem::MaybeUninit;
use core::ops::Range;

use super::ahead::Ahead;
use super::sink::{Sink, Store};
use super::walk::{Loop, Walk, merged};
use crate::product::tiles::TILE_ROWS;
use crate::simd::prelude::MAX_LANES;
use crate::split::{Border, Division};
use crate::{ArgumentError, View, ViewMut, Worker};

/// A panel's width is a multiple of this many columns, which every level's vectors divide.
pub const PANEL_GRAIN: usize = MAX_LANES;

/// The terms summed in registers at a time: that much of a panel stays in the first-level cache.
pub const DEPTH_BLOCK: usize = 288;
/// The rows that pass over such a piece of a panel.
pub const ROW_BLOCK: usize = 36 * TILE_ROWS;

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
    pub sink: Sink<'a>,
    /// The repeats and the rows to do: all of them, unless it is a part. No two parts share a sum.
    repeats: Range<usize>,
    row_range: Range<usize>,
    repeat_strides: RepeatStrides,
    /// Through the source and the sums.
    pub rows: [Loop; 4],
    /// Through the source and the panels.
    depth: [Loop; 4],
    pub columns: usize,
    pub panel_width: usize,
    pub panel_stride: usize,
    /// The one distance between neighbouring terms in a panel, or zero if it varies.
    pub term_step: usize,
    /// The most terms that `Direct` adds one after another in a register. It is not zero.
    pub chain: usize,
    pub ahead: [Ahead; 2],
}

/// The distance from one repeat to the next.
#[derive(Clone, Copy, Debug)]
struct RepeatStrides {
    source: usize,
    panels: usize,
    sums: usize,
}

/// The axes that workers share.
const REPEATS: usize = 0;
const ROWS: usize = 1;

// SAFETY: the pointers stand for two shared views of `f32`, and for exclusive access to the sums of
// its repeats and rows.
unsafe impl Send for Contraction<'_> {}
// SAFETY: nothing is reachable through a shared reference.
unsafe impl Sync for Contraction<'_> {}

pub(super) fn check_dense_rows(name: &'static str, dense: bool) -> Result<(), ArgumentError> {
    let expected = "a stride of one along the axis of the lanes";
    if dense { Ok(()) } else { Err(ArgumentError::mismatch(name, "gaps", expected)) }
}

pub(super) fn check_whole_vectors(name: &'static str, len: usize) -> Result<(), ArgumentError> {
    ArgumentError::check(
        len.is_multiple_of(PANEL_GRAIN),
        name,
        len,
        "a width that is a multiple of 16",
    )
}

/// Gives the extents of the terms.
pub(super) fn check_panels(
    panels: View<'_, f32, 7>,
    repeats: usize,
    columns: usize,
) -> Result<[usize; 4], ArgumentError> {
    let [_, _, d0, d1, d2, d3, width] = panels.shape();
    ArgumentError::check(width > 0, "panels", width, "a width of at least 16")?;
    check_whole_vectors("panels", width)?;
    let expected = [repeats, columns.div_ceil(width), d0, d1, d2, d3, width];
    ArgumentError::check_shape("panels", panels.shape(), expected)?;
    check_dense_rows("panels", panels.has_dense_rows())?;
    Ok([d0, d1, d2, d3])
}

fn count(loops: &[Loop]) -> usize {
    loops.iter().fold(1, |count, level| count.saturating_mul(level.len))
}

impl<'a> Contraction<'a> {
    pub fn new(
        source: View<'a, f32, 9>,
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        let [repeats, r0, r1, r2, r3, columns] = sums.shape();
        let [d0, d1, d2, d3] = check_panels(panels, repeats, columns)?;
        let panel_shape @ [.., width] = panels.shape();
        let source_shape = [repeats, r0, r1, r2, r3, d0, d1, d2, d3];
        ArgumentError::check_shape("source", source.shape(), source_shape)?;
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
            repeats: 0..if sums.is_empty() { 0 } else { repeats },
            row_range: 0..usize::MAX,
            repeat_strides: RepeatStrides { source: from[0], panels: by[0], sums: to[0] },
            rows: array::from_fn(|i| Loop::new(source_shape[1 + i], [from[1 + i], to[1 + i]])),
            depth: array::from_fn(|i| Loop::new(source_shape[5 + i], [from[5 + i], by[2 + i]])),
            columns,
            panel_width: width,
            panel_stride: by[1],
            term_step: if outer.len == 1 { term_step } else { 0 },
            chain: DEPTH_BLOCK,
            ahead: Default::default(),
            sink: Sink::new(start, sums)?,
        })
    }

    /// Its own of the rows that `loops` reach, which are the same for all parts of a vertex.
    fn own_rows(&self, loops: &[Loop; 4]) -> Range<usize> {
        self.row_range.start..self.row_range.end.min(count(loops))
    }

    pub fn division(&self, rows: &[Loop; 4]) -> Division {
        match (self.repeats.len(), self.own_rows(rows).len()) {
            (repeats, rows) if repeats > rows / TILE_ROWS => {
                Division::new(repeats, 1).along(REPEATS)
            }
            (_, rows) => Division::new(rows, TILE_ROWS).along(ROWS),
        }
    }

    pub fn cut(self, Border { axis, at, .. }: Border) -> (Self, Self) {
        let mut first = Self {
            repeats: self.repeats.clone(),
            row_range: self.row_range.clone(),
            ahead: self.ahead.clone(),
            ..self
        };
        let mut later = self;
        let (before, after) = match axis {
            REPEATS => (&mut first.repeats, &mut later.repeats),
            _ => (&mut first.row_range, &mut later.row_range),
        };
        after.start = after.end.min(after.start.saturating_add(at));
        before.end = after.start;
        (first, later)
    }

    /// Calls `sweep` for every patch of `worker`'s share of `rows`, the patches of terms in order.
    pub fn for_each_patch(
        &self,
        rows: [Loop; 4],
        worker: Worker,
        sweep: &mut dyn FnMut(&Patch<'_>),
    ) {
        let (terms, row_loops, division) = (count(&self.depth), rows, self.division(&rows));
        let (mut own, share) =
            ([self.repeats.clone(), self.own_rows(&rows)], division.share(worker));
        let first = own[division.axis].start;
        own[division.axis] = first + share.start..first + share.end;
        let [repeats, rows] = own;
        if repeats.is_empty() || rows.is_empty() {
            return;
        }
        let row_loops = merged(row_loops);
        let (mut row_table, mut depth_table) =
            ([MaybeUninit::uninit(); ROW_BLOCK], [MaybeUninit::uninit(); DEPTH_BLOCK]);
        let mut depth_walk =
            Walk::at(if terms > 0 { merged(self.depth) } else { [Loop::ONCE; 4] }, 0);
        let (strides, store) = (self.repeat_strides, self.sink.store);
        let passes = terms.div_ceil(DEPTH_BLOCK).max(1);
        for pass in Worker::all(passes) {
            let first_term = depth_walk.offsets[1];
            let depth = depth_walk.tabulate(&mut depth_table[..pass.share(terms, 1).len()]);
            let is_first = pass.index() == 0;
            let store = if is_first { store } else { store.resumed() }
                .ending_with(store.activation, pass.index() + 1 == passes);
            let mut row_walk = Walk::at(row_loops, rows.start);
            for first in rows.clone().step_by(ROW_BLOCK) {
                let next_term =
                    if first + ROW_BLOCK < rows.end { first_term } else { depth_walk.offsets[1] };
                let rows = row_walk.tabulate(&mut row_table[..ROW_BLOCK.min(rows.end - first)]);
                for repeat in repeats.clone() {
                    let panels = |repeat: usize| self.panels.wrapping_add(repeat * strides.panels);
                    sweep(&Patch {
                        source: self.source.wrapping_add(repeat * strides.source),
                        panels: panels(repeat),
                        next: match repeat + 1 < repeats.end {
                            true => panels(repeat + 1).wrapping_offset(first_term),
                            false => panels(repeats.start).wrapping_offset(next_term),
                        },
                        store: store.advanced(repeat * strides.sums),
                        bias: if is_first { self.sink.bias(repeat) } else { &[] },
                        rows,
                        depth,
                    });
                }
            }
        }
    }

    /// About how many register tiles it takes, if they have so many columns.
    pub fn tiles(&self, columns: usize) -> usize {
        let (rows, passes) =
            (self.own_rows(&self.rows).len(), count(&self.depth).div_ceil(DEPTH_BLOCK));
        let each_pass =
            self.repeats.len() * (rows / (TILE_ROWS + 2)).max(1) * self.columns.div_ceil(columns);
        each_pass.saturating_mul(passes)
    }

    /// The offset of a column within the panels.
    #[inline(always)]
    pub fn in_panels(&self, column: usize) -> usize {
        column / self.panel_width * self.panel_stride + column % self.panel_width
    }
}

/// Some rows and terms of one repeat, with the pointers at its first column.
#[derive(Clone, Copy)]
pub(super) struct Patch<'a> {
    pub source: *const f32,
    pub panels: *const f32,
    /// The first term that the next patch reads of the panels.
    pub next: *const f32,
    pub store: Store,
    /// Empty unless the sums start from it.
    pub bias: &'a [f32],
    /// Offsets in the source and the sums.
    pub rows: &'a [[isize; 2]],
    /// Offsets in the source and the panels, at most `DEPTH_BLOCK`.
    pub depth: &'a [[isize; 2]],
}

impl Patch<'_> {
    /// Where each of a tile's rows begins in the source. Rows past the end repeat the last one.
    #[inline(always)]
    pub fn starts<const ROWS: usize>(&self, rows: &[[isize; 2]]) -> [*const f32; ROWS] {
        let mut starts = [self.source; ROWS];
        for r in 0..ROWS {
            starts[r] = self.source.wrapping_offset(rows[r.min(rows.len() - 1)][0]);
        }
        starts
    }
}
