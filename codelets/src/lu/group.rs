//! Elimination on a group of small matrices that lie one per lane.

use core::ops::Range;

use super::Pivoting;
use super::prelude::*;
use super::tiny::{TINY, eliminate_tiny};
use crate::{Item, View, ViewMut};

/// The most rows or columns of a group.
pub(super) const MAX_EXTENT: usize = 48;

/// The columns and rows of a register tile: twelve sums, for seven loads a step.
const PANEL: usize = 4;
const TILE_ROWS: usize = 3;

/// Matrices that will soon be needed.
#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    start: *const u8,
    item_bytes: usize,
    /// What each step of an elimination fetches of a group's matrices.
    step_bytes: usize,
}

/// The matrices of a batch from `item` on. Those that lie far apart are not fetched.
#[inline(always)]
pub(super) fn upcoming<I: Simd, T: Item>(batch: View<T, 3>, item: usize) -> Upcoming {
    let ((start, size), [_, rows, columns], stride) =
        (batch.bytes(), batch.shape(), batch.strides()[0]);
    let item_bytes = stride.wrapping_mul(size);
    let step_bytes = item_bytes.wrapping_mul(I::LANES).div_ceil(rows.min(columns));
    Upcoming { start, item_bytes, step_bytes }.at(item).when(stride <= 2 * rows * columns)
}

impl Upcoming {
    #[inline(always)]
    pub(super) fn at(self, item: usize) -> Self {
        Self { start: self.start.wrapping_add(item.wrapping_mul(self.item_bytes)), ..self }
    }

    #[inline(always)]
    pub(super) fn when(self, is_wanted: bool) -> Self {
        Self { step_bytes: if is_wanted { self.step_bytes } else { 0 }, ..self }
    }

    #[inline(always)]
    pub(super) fn fetch<I: Simd>(self, isa: I, step: usize) {
        for line in 0..self.step_bytes.div_ceil(64) {
            isa.prefetch(self.start.wrapping_add(step * self.step_bytes + line * 64));
        }
    }
}

/// Each step's pivot row in each lane.
pub(super) type Chosen = [[u32; MAX_LANES]; MAX_EXTENT];

/// The vectors from one row to the next. With a multiple of sixteen, a column would crowd into a few
/// sets of the cache.
fn pitch(columns: usize) -> usize {
    let columns = columns.max(TINY);
    if columns.is_multiple_of(16) { columns.saturating_add(2) } else { columns }
}

/// The elements that a group of this shape takes, at any level.
pub(super) fn group_len<T: Real>(rows: usize, columns: usize) -> usize {
    rows.max(TINY).saturating_mul(pitch(columns)).saturating_mul(T::STRIP)
}

/// A matrix of vectors. Invariant: its memory holds its rows, and at least [`TINY`] of them.
pub(super) struct Group<'a, I: Simd> {
    pub(super) isa: I,
    pub(super) memory: &'a mut [I::Real],
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The elements from one row to the next.
    pub(super) pitch: usize,
}

/// A group or its transpose, for loops that check no index. It is valid while the group is borrowed.
#[derive(Clone, Copy)]
struct Cells<I: Simd> {
    isa: I,
    start: *mut I::Real,
    rows: usize,
    columns: usize,
    strides: [usize; 2],
}

impl<'a, I: Simd> Group<'a, I> {
    /// A group in `memory`, which it clears if there is padding.
    #[inline(always)]
    pub(super) fn new(isa: I, memory: &'a mut [I::Real], rows: usize, columns: usize) -> Self {
        if rows.max(columns) <= TINY {
            memory.fill(Scalar::ZERO);
        }
        let pitch = pitch(columns) * I::LANES;
        Self { isa, memory: &mut memory[..rows.max(TINY) * pitch], rows, columns, pitch }
    }

    /// The matrices in the first `count` lanes, as `[count, rows, columns]`.
    #[inline]
    pub(super) fn matrices(&mut self, count: usize) -> ViewMut<'_, I::Real, 3> {
        let rows = ViewMut::<I::Real, 1>::from(&mut self.memory[..self.rows * self.pitch])
            .split_axis::<2>(0, [self.rows, self.pitch]);
        let lanes = rows.split_axis::<3>(1, [self.pitch / I::LANES, I::LANES]).permute([2, 0, 1]);
        lanes.region([0..count, 0..self.rows, 0..self.columns])
    }

    /// Factors each lane. Returns its first step with a zero pivot, or the number of steps. Each
    /// step prefetches its share of `upcoming`.
    ///
    /// Without pivoting, a group that is larger than [`TINY`] goes on past a zero pivot.
    pub(super) fn factor(
        &mut self,
        pivoting: Pivoting,
        chosen: &mut Chosen,
        upcoming: [Upcoming; 2],
    ) -> I::Int {
        outline!(
            self.isa,
            match self.is_tiny() {
                true => self.in_registers(pivoting, chosen),
                false => self.crout(pivoting, chosen, upcoming),
            }
        )
    }

    #[inline(always)]
    pub(super) fn is_tiny(&self) -> bool {
        self.rows.max(self.columns) <= TINY
    }

    #[inline(always)]
    fn in_registers(&mut self, pivoting: Pivoting, chosen: &mut Chosen) -> I::Int {
        let (isa, steps) = (self.isa, self.rows.min(self.columns));
        let (memory, mut matrix) =
            (&mut self.memory[..TINY * TINY * I::LANES], [[isa.zero(); TINY]; TINY]);
        for element in 0..TINY * TINY {
            matrix[element / TINY][element % TINY] = isa.load(&memory[element * I::LANES..]);
        }
        let (rows, zero) = eliminate_tiny(isa, &mut matrix, steps, pivoting);
        for row in 0..TINY {
            isa.store_int(&mut chosen[row], rows[row]);
            for column in 0..TINY {
                isa.store(&mut memory[(row * TINY + column) * I::LANES..], matrix[row][column]);
            }
        }
        zero
    }

    /// Swaps the rows as the steps of a factorization did or, with `undo`, last to first.
    ///
    /// # Safety
    /// For each row of the group, every lane of `chosen` must name that row or a later one.
    #[inline(always)]
    pub(super) unsafe fn swap_rows(&mut self, chosen: &Chosen, undo: bool) {
        let cells = self.cells();
        // The last row has none below it.
        for turn in 1..cells.rows {
            let step = if undo { cells.rows - 1 - turn } else { turn - 1 };
            let rows = cells.isa.load_int(&chosen[step]);
            // SAFETY: the step and the columns lie within the group, and the caller vouches for the rows.
            unsafe {
                in_runs!(0..cells.columns, [4 1], |first, RUN| cells.swap::<RUN>(step, rows, &chosen[step], first))
            };
        }
    }

    #[inline(always)]
    fn cells(&mut self) -> Cells<I> {
        let (start, strides) = (self.memory.as_mut_ptr(), [self.pitch, I::LANES]);
        Cells { isa: self.isa, start, rows: self.rows, columns: self.columns, strides }
    }

    /// Factors in Crout's order, a panel of [`PANEL`] steps at a time.
    #[inline(always)]
    fn crout(
        &mut self,
        pivoting: Pivoting,
        chosen: &mut Chosen,
        upcoming: [Upcoming; 2],
    ) -> I::Int {
        let (isa, steps) = (self.isa, self.rows.min(self.columns));
        let cells = self.cells();
        let (mut zero, mut first) = (isa.splat_int(steps as i32), 0);
        while first < steps {
            let end = steps.min(first + PANEL);
            // SAFETY: every index lies within the group, and so do the rows that `search` gives.
            unsafe {
                if first > 0 {
                    cells.catch_up(first..end, first, false);
                }
                for step in first..end {
                    upcoming[0].fetch(isa, step);
                    upcoming[1].fetch(isa, step);
                    let this = isa.splat_int(step as i32);
                    let rows =
                        if pivoting == Pivoting::Partial { cells.search(step) } else { this };
                    isa.store_int(&mut chosen[step], rows);
                    if pivoting == Pivoting::Partial {
                        in_runs!(0..cells.columns, [8 4 1], |first, RUN| cells.swap::<RUN>(step, rows, &chosen[step], first));
                    }
                    let pivot = isa.read(cells.at(step, step));
                    let vanishes = pivot.eq(isa.zero());
                    zero = vanishes.select_int(zero.min(this), zero);
                    cells.eliminate(step, end, vanishes.select(isa.splat(Scalar::ONE), pivot));
                }
                if end < cells.columns {
                    cells.transposed().catch_up(first..end, end, true);
                }
            }
            first = end;
        }
        zero
    }

    /// Takes only each lane's steps before `stop`. It rounds exactly as [`Self::crout`] does, so a
    /// matrix that stops changes no bit of its neighbours.
    pub(super) fn stop_at(&mut self, stop: I::Int) {
        let Self { isa, rows, columns, pitch, ref mut memory } = *self;
        let at = |row: usize, column: usize| row * pitch + column * I::LANES..;
        outline!(isa, {
            for step in 0..rows.min(columns) {
                let live = isa.splat_int(step as i32).lt(stop);
                let pivot = live.select(isa.load(&memory[at(step, step)]), isa.splat(Scalar::ONE));
                for row in step + 1..rows {
                    let multiplier = isa.load(&memory[at(row, step)]) / pivot;
                    isa.store(&mut memory[at(row, step)], multiplier);
                    for column in step + 1..columns {
                        let (old, upper) = (
                            isa.load(&memory[at(row, column)]),
                            isa.load(&memory[at(step, column)]),
                        );
                        isa.store(
                            &mut memory[at(row, column)],
                            live.select(multiplier.neg_mul_add(upper, old), old),
                        );
                    }
                }
            }
        })
    }
}

impl<I: Simd> Cells<I> {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut I::Real {
        self.start.wrapping_add(row * self.strides[0] + column * self.strides[1])
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            strides: [self.strides[1], self.strides[0]],
            ..self
        }
    }

    /// Takes `step` in the columns before `end`.
    ///
    /// # Safety
    /// The cells must be valid and not transposed, and have that step and those columns.
    #[inline(always)]
    unsafe fn eliminate(self, step: usize, end: usize, pivot: I::Float) {
        let (isa, later) = (self.isa, end - step - 1);
        let (mut upper, mut at) = ([isa.zero(); PANEL - 1], self.at(step, step));
        // SAFETY: every element lies below and beside the pivot, within those columns.
        unsafe {
            for column in 0..PANEL - 1 {
                upper[column] = isa.read(at.add(later.min(column + 1) * I::LANES));
            }
            for _ in step + 1..self.rows {
                at = at.add(self.strides[0]);
                let multiplier = isa.read(at) / pivot;
                isa.write(at, multiplier);
                for column in 0..PANEL - 1 {
                    if column < later {
                        let at = at.add((column + 1) * I::LANES);
                        isa.write(at, multiplier.neg_mul_add(upper[column], isa.read(at)));
                    }
                }
            }
        }
    }

    /// Applies the steps before `panel` to its columns, from row `top` down. With `within`, its own
    /// steps follow, without their divisions: in the transpose, that finishes rows of U.
    ///
    /// # Safety
    /// The cells must be valid and have those steps, from one to [`PANEL`] of them.
    unsafe fn catch_up(self, panel: Range<usize>, mut top: usize, within: bool) {
        let (isa, [down, across]) = (self.isa, self.strides);
        // SAFETY: every index lies within the group. Rows and columns past the end repeat the last.
        outline!(isa, unsafe {
            let mut columns = [0; PANEL];
            for c in 0..PANEL {
                columns[c] = (panel.start + c).min(panel.end - 1) * across;
            }
            while top < self.rows {
                let (mut values, mut rows) =
                    ([[isa.zero(); PANEL]; TILE_ROWS], [self.start; TILE_ROWS]);
                for r in 0..TILE_ROWS {
                    rows[r] = self.at((top + r).min(self.rows - 1), 0);
                    for c in 0..PANEL {
                        values[r][c] = isa.read(rows[r].add(columns[c]));
                    }
                }
                for step in 0..panel.start {
                    let mut lower = [isa.zero(); TILE_ROWS];
                    for r in 0..TILE_ROWS {
                        lower[r] = isa.read(rows[r].add(step * across));
                    }
                    for c in 0..PANEL {
                        let upper = isa.read(self.start.add(step * down + columns[c]));
                        for r in 0..TILE_ROWS {
                            values[r][c] = lower[r].neg_mul_add(upper, values[r][c]);
                        }
                    }
                }
                if within {
                    for step in 0..PANEL - 1 {
                        let row = self.at((panel.start + step).min(panel.end - 1), 0);
                        for c in step + 1..PANEL {
                            let upper = isa.read(row.add(columns[c]));
                            for r in 0..TILE_ROWS {
                                values[r][c] = values[r][step].neg_mul_add(upper, values[r][c]);
                            }
                        }
                    }
                }
                for r in 0..TILE_ROWS {
                    // Backwards, so that a true column overwrites its repeats.
                    for c in 0..PANEL {
                        isa.write(rows[r].add(columns[PANEL - 1 - c]), values[r][PANEL - 1 - c]);
                    }
                }
                top += TILE_ROWS;
            }
        })
    }

    /// Each lane's first row of largest magnitude in column `step`.
    ///
    /// # Safety
    /// The cells must be valid and have that step.
    #[inline(always)]
    unsafe fn search(self, step: usize) -> I::Int {
        let isa = self.isa;
        let (mut largest, mut row) = (isa.zero(), isa.splat_int(step as i32));
        let mut best = row;
        for index in step..self.rows {
            // SAFETY: the element lies within the group.
            let magnitude = unsafe { isa.read(self.at(index, step)) }.abs();
            best = largest.lt(magnitude).select_int(row, best);
            (largest, row) = (magnitude.max(largest), row + isa.splat_int(1));
        }
        best
    }

    /// Swaps row `step` with each lane's chosen row, in `RUN` columns from `first` on.
    ///
    /// # Safety
    /// The cells must be valid and have those rows and columns, and `chosen` must hold `rows`.
    #[inline(always)]
    unsafe fn swap<const RUN: usize>(
        self,
        step: usize,
        rows: I::Int,
        chosen: &[u32; MAX_LANES],
        first: usize,
    ) {
        let (isa, below) = (self.isa, self.rows - step - 1);
        // SAFETY: every index lies within the group.
        unsafe {
            let mut upper = [isa.zero(); RUN];
            for column in 0..RUN {
                upper[column] = isa.read(self.at(step, first + column));
            }
            let mut pending = isa.splat_int(-1);
            // Visit every row below, or every lane's choice if those are fewer.
            for turn in 0..below.min(I::LANES) {
                let row = if below <= I::LANES { step + 1 + turn } else { chosen[turn] as usize };
                let lanes =
                    rows.eq(isa.splat_int(row as i32)).select_int(pending, isa.splat_int(0));
                pending = pending ^ lanes;
                for column in 0..RUN {
                    let lower = isa.read(self.at(row, first + column));
                    // A selection here would become a masked store, which is slow on AMD's CPUs.
                    let change = (upper[column].to_bits() ^ lower.to_bits()) & lanes;
                    isa.write(
                        self.at(row, first + column),
                        (lower.to_bits() ^ change).cast_float(),
                    );
                    upper[column] = (upper[column].to_bits() ^ change).cast_float();
                }
            }
            for column in 0..RUN {
                isa.write(self.at(step, first + column), upper[column]);
            }
        }
    }
}
