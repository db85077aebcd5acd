//! The vertex that factors one small matrix where it lies, without strips.

use super::copy::{copy_input, reduce, widest};
use super::prelude::*;
use super::square::{Line, Swaps};
use super::steps::{Order, take_steps};
use super::tiny::{TINY, eliminate_tiny};
use super::width::typed;
use super::{Pivoting, Status};
use crate::{ArgumentError, View, ViewMut, Worker};

const MAX_EXTENT: usize = 16;

/// A matrix, column by column. The lanes past its rows are zero.
type Columns<T> = [Line<T, MAX_EXTENT>; MAX_EXTENT];

/// Factors one small matrix of any layout.
///
/// Each step needs the one before, so worker 0 does it all.
#[derive(Debug)]
pub struct Small<'a, T: Real> {
    input: Option<View<'a, T::Input, 2>>,
    factors: ViewMut<'a, T, 2>,
    pivots: &'a mut [u32],
    pivoting: Pivoting,
    scratch: &'a mut [T],
}

impl<'a, T: Real> Small<'a, T> {
    /// The most rows or columns.
    pub const MAX_EXTENT: usize = MAX_EXTENT;
    /// The elements of scratch.
    pub const SCRATCH_LEN: usize = MAX_EXTENT * MAX_EXTENT;

    /// Factors `input` into `factors`, or without it `factors` in place.
    ///
    /// # Errors
    /// If the shapes differ, the matrix is too large, there is not one pivot per step, or the
    /// scratch is too short.
    #[inline]
    pub fn new(
        input: Option<View<'a, T::Input, 2>>,
        factors: ViewMut<'a, T, 2>,
        pivots: &'a mut [u32],
        pivoting: Pivoting,
        scratch: &'a mut [T],
    ) -> Result<Self, ArgumentError> {
        let [rows, columns] = factors.shape();
        ArgumentError::check_limit("factors", rows.max(columns), MAX_EXTENT)?;
        if let Some(input) = input {
            ArgumentError::check_shape("input", input.shape(), [rows, columns])?;
        }
        ArgumentError::check_shape("pivots", [pivots.len()], [rows.min(columns)])?;
        ArgumentError::check_length("scratch", scratch.len(), Self::SCRATCH_LEN)?;
        Ok(Self { input, factors, pivots, pivoting, scratch })
    }

    /// Does one worker's share. Worker 0 returns the matrix's status.
    #[inline]
    pub fn run(&mut self, level: Level, worker: Worker) -> Option<Status> {
        (worker.index() == 0).then(|| T::run_small(level, self))
    }
}

pub(super) fn small<T: Width>(level: Level, vertex: &mut Small<T>) -> Status {
    if vertex.pivots.is_empty() {
        return Status::default();
    }
    if let Some(halves) = vertex.input.filter(|&input| typed::<T, T, 2>(input).is_none()) {
        copy_input(level, halves, vertex.factors.reborrow());
    }
    let [rows, columns] = vertex.factors.shape();
    // Shorter vectors have shorter latencies.
    let level = if 2 * rows.max(columns) <= T::lanes(level) { level.halved() } else { level };
    if rows.max(columns) <= TINY {
        dispatch_width!(T, level, |isa| match rows.max(columns) {
            TINY => in_registers::<_, TINY>(isa, vertex),
            _ => in_registers::<_, { TINY - 1 }>(isa, vertex),
        })
    } else {
        dispatch_width!(T, level, |isa| any_height(isa, level, vertex))
    }
}

/// The input, or the factors if they stand in for it or hold it widened.
#[inline(always)]
fn source<'a, T: Real>(vertex: &'a Small<T>) -> View<'a, T, 2> {
    vertex.input.and_then(typed::<T, T, 2>).unwrap_or(vertex.factors.as_view())
}

/// Every lane holds the same matrix, since vectors can swap rows without a branch.
#[inline(always)]
fn in_registers<I: Simd, const ORDER: usize>(isa: I, vertex: &mut Small<I::Real>) -> Status {
    let (from, steps, mut matrix) =
        (source(vertex), vertex.pivots.len(), [[isa.zero(); ORDER]; ORDER]);
    let ([rows, columns], mut given, mut factored) =
        (from.shape(), isa.splat_int(0), isa.splat_int(0));
    for row in 0..ORDER {
        for column in 0..ORDER {
            if row < rows && column < columns {
                matrix[row][column] = isa.splat(from[[row, column]]);
                given = widest::<I>(given, matrix[row][column]);
            }
        }
    }
    let (chosen, zero) = eliminate_tiny(isa, &mut matrix, steps, vertex.pivoting);
    let (mut factors, pivots) = (vertex.factors.reborrow(), &mut *vertex.pivots);
    let [rows, columns] = factors.shape();
    for row in 0..ORDER {
        if let Some(pivot) = pivots.get_mut(row) {
            *pivot = chosen[row].cast_float().first().bits() as u32;
        }
        for column in 0..ORDER {
            if row < rows && column < columns {
                factors[[row, column]] = matrix[row][column].first();
                factored = widest::<I>(factored, matrix[row][column]);
            }
        }
    }
    let zero = Some(zero.cast_float().first().bits() as usize).filter(|&step| step < steps);
    Status::new(zero, vertex.pivoting, given.cast_float().first(), factored.cast_float().first())
}

/// Takes the vectors of eight rows if they will do, and otherwise those of sixteen.
#[inline(always)]
fn any_height<I: Simd>(isa: I, level: Level, vertex: &mut Small<I::Real>) -> Status {
    let rows = vertex.factors.shape()[0];
    macro_rules! heights {
        ($($vectors:literal)*) => {$(
            if const { matches!($vectors * I::LANES, 8 | 16) } && rows <= $vectors * I::LANES {
                return by_columns::<I, $vectors>(isa, level, vertex);
            }
        )*};
    }
    heights!(1 2 4 8);
    unreachable!("sixteen rows are at most eight vectors")
}

#[inline(always)]
fn by_columns<I: Simd, const VECTORS: usize>(
    isa: I,
    level: Level,
    vertex: &mut Small<I::Real>,
) -> Status {
    let Small { input, ref mut factors, ref mut pivots, pivoting, ref mut scratch } = *vertex;
    let ([rows, width], lines) = (factors.shape(), scratch.as_chunks_mut().0);
    let columns: &mut Columns<I::Real> =
        lines.first_chunk_mut().expect("`new` checked the scratch");
    let from = input.and_then(typed::<I::Real, I::Real, 2>).unwrap_or(factors.as_view());
    let given = load::<I, VECTORS>(isa, level, from, columns);
    if pivoting == Pivoting::None {
        (0..).zip(&mut **pivots).for_each(|(row, pivot)| *pivot = row);
    }
    let swaps = (pivoting == Pivoting::Partial).then_some(Swaps { first: 0, pivots });
    let (order, zero) =
        take_steps::<I, MAX_EXTENT, VECTORS>(isa, &mut columns[..width], rows, swaps);
    let factored = store::<I, VECTORS>(isa, level, columns, order, factors.reborrow());
    Status::new(zero, pivoting, given, factored)
}

/// The part of `columns` that holds a matrix of this shape.
fn view_of<T: Real>(columns: &mut Columns<T>, [rows, width]: [usize; 2]) -> ViewMut<'_, T, 2> {
    let square =
        ViewMut::<T, 1>::from(columns.as_flattened_mut()).split_axis::<2>(0, [MAX_EXTENT; 2]);
    square.region([0..width, 0..rows]).permute([1, 0])
}

/// Returns the largest magnitude, or NaN.
#[inline(always)]
fn load<I: Simd, const VECTORS: usize>(
    isa: I,
    level: Level,
    from: View<I::Real, 2>,
    columns: &mut Columns<I::Real>,
) -> I::Real {
    let ([rows, width], [down, across], mut largest) =
        (from.shape(), from.strides(), isa.splat_int(0));
    if down != 1 && across != 1 {
        *columns = [[Scalar::ZERO; _]; _];
        return Real::run_copy(level, Real::input(from), view_of(columns, [rows, width]));
    }
    for vector in 0..VECTORS {
        let top = (vector * I::LANES).min(rows);
        let (start, count) =
            (from.as_ptr().wrapping_add(top.wrapping_mul(down)), I::LANES.min(rows - top));
        if down == 1 {
            for column in 0..width {
                // SAFETY: the column is dense, and has these rows.
                let value = unsafe { isa.read_partial(start.wrapping_add(column * across), count) };
                isa.store(&mut columns[column][vector * I::LANES..], value);
                largest = widest::<I>(largest, value);
            }
            continue;
        }
        for block in 0..width.div_ceil(I::LANES) {
            let (first, mut square) = (block * I::LANES, [isa.zero(); MAX_LANES]);
            let (lines, len) =
                ((start.wrapping_add(first), down as isize), I::LANES.min(width - first));
            // SAFETY: the rows are dense, and the square is cut to the matrix.
            unsafe { squares::read_partial_square(isa, lines, [count, len], &mut square) };
            for column in 0..len {
                isa.store(&mut columns[first + column][vector * I::LANES..], square[column]);
                largest = widest::<I>(largest, square[column]);
            }
        }
    }
    reduce(isa, largest)
}

/// Writes the rows in their `order`, and returns the largest magnitude, or NaN.
#[inline(always)]
fn store<I: Simd, const VECTORS: usize>(
    isa: I,
    level: Level,
    columns: &mut Columns<I::Real>,
    order: Order,
    mut to: ViewMut<I::Real, 2>,
) -> I::Real {
    let ([rows, width], [down, across], start) = (to.shape(), to.strides(), to.as_mut_ptr());
    let (mut lanes, mut largest) = ([0u32; MAX_EXTENT], isa.splat_int(0));
    for row in 0..VECTORS * I::LANES {
        lanes[row] = order.lane(row) as u32;
    }
    for column in 0..width {
        let line = columns[column];
        for vector in 0..VECTORS {
            let (top, mut value) = (vector * I::LANES, isa.zero());
            let wanted = isa.load_int(&lanes[top..]);
            for other in 0..VECTORS {
                let moved = isa.load(&line[other * I::LANES..]).permute(wanted);
                let is_earlier = wanted.lt(isa.splat_int((other * I::LANES) as i32));
                value = if other == 0 { moved } else { is_earlier.select(value, moved) };
            }
            largest = widest::<I>(largest, value);
            if down != 1 {
                isa.store(&mut columns[column][top..], value);
            } else if top < rows {
                // SAFETY: the column is dense, and has these rows.
                unsafe {
                    isa.write_partial(
                        start.add(column * across + top),
                        value,
                        I::LANES.min(rows - top),
                    )
                };
            }
        }
    }
    if down != 1 && across == 1 {
        for vector in 0..rows.div_ceil(I::LANES) {
            for block in 0..width.div_ceil(I::LANES) {
                let (top, first, mut square) =
                    (vector * I::LANES, block * I::LANES, [isa.zero(); MAX_LANES]);
                for column in 0..I::LANES {
                    square[column] = isa.load(&columns[(first + column) % MAX_EXTENT][top..]);
                }
                isa.transpose(&mut square);
                let (lines, len) =
                    (&square[..I::LANES.min(rows - top)], I::LANES.min(width - first));
                // SAFETY: the rows are dense, and the square is cut to the matrix.
                unsafe {
                    squares::write_lines(
                        isa,
                        (start.add(top * down + first), down as isize),
                        lines,
                        len,
                    )
                };
            }
        }
    } else if down != 1 {
        Real::run_copy(level, Real::input(view_of(columns, [rows, width]).into_view()), to);
    }
    reduce(isa, largest)
}
