//! The vertex that solves for a few right-hand sides, straight from the caller's factors.

use core::ops::{ControlFlow, Range};

use super::Triangle;
use super::one_side::{BLOCK, substitute_one};
use super::poll::{Poll, UNWATCHED};
use super::prelude::*;
use super::thin::{STREAMS, subtract_products};
use crate::{ArgumentError, View, ViewMut, Worker};

const SHORT_ORDER: usize = 400;

/// Replaces `side` with `T⁻¹ · side`, for a triangle `T` of `factors`. It reads each element once,
/// so for a few right-hand sides it beats packing the factors for [`Row`](super::RowOf).
///
/// Each element needs the ones before, so worker 0 does it all.
#[derive(Debug)]
pub struct SubstituteOf<'a, T: Real> {
    factors: View<'a, T, 2>,
    triangle: Triangle,
    /// One dense row for each right-hand side.
    sides: ViewMut<'a, T, 2>,
}

impl<'a, T: Real> SubstituteOf<'a, T> {
    /// Checks the triangle against the right-hand side.
    ///
    /// # Errors
    /// Unless `factors` is square and has a row for each element of `side`.
    #[inline]
    pub fn new(
        factors: View<'a, T, 2>,
        triangle: Triangle,
        side: &'a mut [T],
    ) -> Result<Self, ArgumentError> {
        Self::several(factors, triangle, ViewMut::<T, 1>::from(side).insert_axes(0))
    }

    /// The same for each row of `sides`.
    ///
    /// # Errors
    /// As for [`new`](Self::new), or if those rows are not dense.
    #[inline]
    pub fn several(
        factors: View<'a, T, 2>,
        triangle: Triangle,
        sides: ViewMut<'a, T, 2>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("factors", factors.shape(), [sides.shape()[1]; 2])?;
        ArgumentError::check(
            sides.has_dense_rows(),
            "sides",
            sides.strides()[1],
            "a last stride of one",
        )?;
        Ok(Self { factors, triangle, sides })
    }

    /// Does one worker's share.
    #[inline]
    pub fn run(&mut self, level: Level, worker: Worker) {
        if worker.index() == 0 {
            _ = self.run_polled(level, UNWATCHED);
        }
    }

    /// Does all the work. On a large matrix it calls `poll` now and then, which may stop it.
    #[doc(hidden)]
    #[inline]
    pub fn run_polled(
        &mut self,
        level: Level,
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        T::run_substitute(level, self, poll)
    }
}

pub(super) fn substitute<T: Width>(
    level: Level,
    vertex: &mut SubstituteOf<T>,
    poll: Poll,
) -> ControlFlow<()> {
    if vertex.sides.is_empty() {
        return ControlFlow::Continue(());
    }
    let ([count, order], [down, across]) = (vertex.sides.shape(), vertex.factors.strides());
    // Longer vectors pay only once reading the factors takes longer than the chain of steps.
    let narrow =
        if order <= SHORT_ORDER && T::lanes(level) > BLOCK { level.halved() } else { level };
    if count == 1 && (down == 1 || across == 1) && T::lanes(narrow) <= BLOCK {
        return dispatch_width!(T, narrow, |isa| one(isa, vertex, poll));
    }
    dispatch_width!(T, level, |isa| blocks(isa, vertex, poll))
}

#[inline(always)]
fn one<I: Simd>(isa: I, vertex: &mut SubstituteOf<I::Real>, poll: Poll) -> ControlFlow<()> {
    if const { I::LANES > BLOCK } {
        unreachable!("a block is whole vectors");
    }
    substitute_one(isa, vertex.factors, vertex.triangle, vertex.sides.row_mut(0), poll)
}

/// Piece `turn` of `range` in the triangle's direction, with all that comes before it and after it.
#[inline(always)]
fn piece(range: Range<usize>, len: usize, turn: usize, triangle: Triangle) -> [Range<usize>; 3] {
    let index = if triangle.is_lower() { turn } else { range.len().div_ceil(len) - 1 - turn };
    let own = range.start + index * len..range.end.min(range.start + (index + 1) * len);
    let (above, below) = (range.start..own.start, own.end..range.end);
    if triangle.is_lower() { [above, own, below] } else { [below, own, above] }
}

/// With dense rows, each block first takes all that is solved. With dense columns, it then gives to
/// all that is pending. Either way, the factors are read in long runs.
#[inline(always)]
fn blocks<I: Simd>(isa: I, vertex: &mut SubstituteOf<I::Real>, poll: Poll) -> ControlFlow<()> {
    const ROWS_PER_POLL: usize = 256;
    let (order, triangle, takes) =
        (vertex.factors.shape()[0], vertex.triangle, vertex.factors.strides()[0] != 1);
    for turn in 0..order.div_ceil(STREAMS) {
        if (turn + 1).is_multiple_of(ROWS_PER_POLL / STREAMS) {
            poll()?;
        }
        let [solved, block, pending] = piece(0..order, STREAMS, turn, triangle);
        if takes {
            apply(isa, vertex, solved, block.clone());
        }
        for turn in 0..block.len().div_ceil(I::LANES) {
            let [_, own, later] = piece(block.clone(), I::LANES, turn, triangle);
            let corner = vertex.factors.region([own.clone(), own.clone()]);
            solve_corner(isa, corner, triangle, vertex.sides.reborrow().slice(1, own.clone()));
            apply(isa, vertex, own, later);
        }
        if !takes {
            apply(isa, vertex, block, pending);
        }
    }
    ControlFlow::Continue(())
}

/// Subtracts the share of the solved `steps` from other `rows`.
#[inline(always)]
fn apply<I: Simd>(
    isa: I,
    vertex: &mut SubstituteOf<I::Real>,
    steps: Range<usize>,
    rows: Range<usize>,
) {
    if steps.is_empty() || rows.is_empty() {
        return;
    }
    let (matrix, cut) =
        (vertex.factors.region([rows.clone(), steps.clone()]), steps.start.max(rows.start));
    let (early, late) = vertex.sides.reborrow().split_at(1, cut);
    let (solved, target) = match steps.start < rows.start {
        true => (early.slice(1, steps), late.slice(1, 0..rows.len())),
        false => (late.slice(1, 0..steps.len()), early.slice(1, rows)),
    };
    subtract_products::<I, false>(isa, matrix, solved.into_view(), target);
}

/// Solves with a triangle of up to one vector's rows.
#[inline(always)]
fn solve_corner<I: Simd>(
    isa: I,
    corner: View<I::Real, 2>,
    triangle: Triangle,
    mut sides: ViewMut<I::Real, 2>,
) {
    let ([count, order], [down, across]) = (sides.shape(), corner.strides());
    assert!(order <= I::LANES && corner.shape() == [order; 2]);
    let mut columns = [isa.zero(); MAX_LANES];
    if down == 1 {
        for column in 0..order {
            // SAFETY: the column is dense, and has `order` rows.
            columns[column] =
                unsafe { isa.read_partial(corner.as_ptr().add(column * across), order) };
        }
    } else if across == 1 {
        // SAFETY: the rows are dense, and have `order` columns.
        unsafe {
            squares::read_partial_square(
                isa,
                (corner.as_ptr(), down as isize),
                [order; 2],
                &mut columns,
            )
        };
    } else {
        for column in 0..order {
            columns[column] = isa.to_vector(strided_column(corner, column));
        }
    }
    in_runs!(0..count, [4 1], |first, RUN| {
        let (mut values, mut solved, mut next) = ([isa.zero(); RUN], [isa.zero(); RUN], [isa.zero(); RUN]);
        let (mut step, stride) = if triangle.is_lower() { (0, 1) } else { (order - 1, -1) };
        let mut lane = isa.splat_int(step as i32);
        for side in 0..RUN {
            values[side] = isa.load_partial(sides.row_mut(first + side));
            next[side] = values[side].permute(lane);
        }
        for _ in 0..order {
            let (column, next_lane) = (columns[step % MAX_LANES], lane + isa.splat_int(stride));
            let (pivot, below) = (column.permute(lane), column.permute(next_lane));
            for side in 0..RUN {
                let value = if triangle.is_unit() { next[side] } else { next[side] / pivot };
                solved[side] = isa.lane_numbers().eq(lane).select(value, solved[side]);
                // The next element is spread over the lanes a step early, so that its step need not wait for that.
                next[side] = value.neg_mul_add(below, values[side].permute(next_lane));
                // The other triangle reaches only lanes that are solved, and no longer read.
                values[side] = value.neg_mul_add(column, values[side]);
            }
            (step, lane) = (step.wrapping_add_signed(stride as isize), next_lane);
        }
        for side in 0..RUN {
            match sides.row_mut(first + side) {
                whole if order == I::LANES => isa.store(whole, solved[side]),
                part => isa.store_partial(part, solved[side]),
            }
        }
    });
}

#[inline(never)]
fn strided_column<T: Real>(corner: View<T, 2>, column: usize) -> [T; MAX_LANES] {
    core::array::from_fn(
        |row| if row < corner.shape()[0] { corner[[row, column]] } else { T::ZERO },
    )
}
