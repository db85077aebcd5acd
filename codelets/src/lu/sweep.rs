//! The vertex that takes the rows of a tall matrix from one pivot to the next.

use core::ops::Range;

use super::prelude::*;
use super::thin::subtract_products;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, ViewMut, Worker};

/// The bytes of each column that go through all three stages while they are in the cache.
const BAND_BYTES: usize = 2048;

/// The first row whose magnitude is the largest in its column. NaN counts as zero.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate<T> {
    /// The magnitude. If it is zero, the row means nothing.
    pub magnitude: T,
    /// The row.
    pub row: usize,
}

impl<T: Real> Candidate<T> {
    /// What a search of no rows finds.
    pub const NONE: Self = Self { magnitude: T::ZERO, row: 0 };

    /// The candidate of both sets of rows together.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let is_earlier_tie = other.magnitude == self.magnitude && other.row < self.row;
        if other.magnitude > self.magnitude || is_earlier_tie { other } else { self }
    }
}

/// One pass down a tall matrix whose columns are dense. Workers share the rows.
///
/// It divides the last of some *finished* columns by its pivot, subtracts their product with `upper`
/// from the *pending* columns on their right, and searches the first of those for the next pivot.
#[derive(Debug)]
pub struct Sweep<'a, T: Real> {
    columns: ViewMut<'a, T, 2>,
    upper: View<'a, T, 2>,
    pivot: T,
    /// The number of the first row: zero, unless it is a part.
    first: usize,
}

impl<'a, T: Real> Sweep<'a, T> {
    /// `upper` is `[finished, pending]`, and `columns` is `[rows, finished + pending]`. Either count may be zero.
    ///
    /// # Errors
    /// If the shapes do not fit, or the columns are not dense.
    #[inline]
    pub fn new(
        columns: ViewMut<'a, T, 2>,
        upper: View<'a, T, 2>,
        pivot: T,
    ) -> Result<Self, ArgumentError> {
        let ([finished, pending], rows) = (upper.shape(), columns.shape()[0]);
        ArgumentError::check_shape(
            "columns",
            columns.shape(),
            [rows, finished.saturating_add(pending)],
        )?;
        let is_dense = columns.as_view().permute([1, 0]).has_dense_rows();
        ArgumentError::check(is_dense, "columns", columns.strides()[0], "a first stride of one")?;
        Ok(Self { columns, upper, pivot, first: 0 })
    }

    /// Does one worker's share, and returns its candidate for the next pivot.
    pub fn run(&mut self, level: Level, worker: Worker) -> Candidate<T> {
        let share = share(self, level, worker);
        T::run_sweep(level, self, share)
    }
}

impl<T: Real> Split for Sweep<'_, T> {
    runs_without_scratch!(Candidate<T>);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.columns.shape()[0], T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (columns, later_columns) = self.columns.split_at(0, at);
        (Self { columns, ..self }, Self { columns: later_columns, first: self.first + at, ..self })
    }
}

pub(super) fn sweep<T: Width>(
    level: Level,
    vertex: &mut Sweep<T>,
    rows: Range<usize>,
) -> Candidate<T> {
    dispatch_width!(T, level, |isa| bands(isa, vertex, rows))
}

#[inline(always)]
fn bands<I: Simd>(isa: I, vertex: &mut Sweep<I::Real>, rows: Range<usize>) -> Candidate<I::Real> {
    let (finished, mut best, mut top) = (vertex.upper.shape()[0], Candidate::NONE, rows.start);
    while top < rows.end {
        // A short first band brings the others to the start of a cache line.
        let past_line = vertex.columns.as_view().as_ptr().wrapping_add(top).addr() % 64;
        let bytes = if past_line == 0 { BAND_BYTES } else { 64 - past_line };
        let band = top..rows.end.min(top + bytes.div_ceil(size_of::<I::Real>()));
        let lines = vertex.columns.reborrow().slice(0, band.clone()).permute([1, 0]);
        let (mut lower, mut pending) = lines.split_at(0, finished);
        if finished > 0 {
            divide(isa, lower.row_mut(finished - 1), vertex.pivot);
        }
        let (matrix, vectors) = (lower.into_view().permute([1, 0]), vertex.upper.permute([1, 0]));
        subtract_products::<I, false>(isa, matrix, vectors, pending.reborrow());
        if !pending.is_empty() {
            let column = pending.into_view().row(0);
            let magnitude = largest(isa, column);
            if magnitude > best.magnitude {
                best = Candidate {
                    magnitude,
                    row: vertex.first + top + position(isa, column, magnitude),
                };
            }
        }
        top = band.end;
    }
    best
}

#[inline(always)]
fn divide<I: Simd>(isa: I, column: &mut [I::Real], pivot: I::Real) {
    let (whole, rest) = column.split_at_mut(column.len() / I::LANES * I::LANES);
    for values in whole.chunks_exact_mut(I::LANES) {
        isa.store(values, isa.load(values) / isa.splat(pivot));
    }
    for value in rest {
        *value = *value / pivot;
    }
}

#[inline(always)]
fn largest<I: Simd>(isa: I, mut column: &[I::Real]) -> I::Real {
    let mut largest = [isa.zero(); 4];
    while column.len() >= 4 * I::LANES {
        for chain in 0..4 {
            largest[chain] = isa.load(&column[chain * I::LANES..]).abs().max(largest[chain]);
        }
        column = &column[4 * I::LANES..];
    }
    for values in column.chunks(I::LANES) {
        largest[0] = isa.load_partial(values).abs().max(largest[0]);
    }
    largest[0].max(largest[1]).max(largest[2].max(largest[3])).reduce_max()
}

/// The first element of a magnitude that the column holds.
#[inline(always)]
fn position<I: Simd>(isa: I, column: &[I::Real], magnitude: I::Real) -> usize {
    for vector in 0..column.len().div_ceil(I::LANES) {
        let lanes =
            isa.load_partial(&column[vector * I::LANES..]).abs().eq(isa.splat(magnitude)).bits();
        if lanes != 0 {
            return vector * I::LANES + lanes.trailing_zeros() as usize;
        }
    }
    0
}
