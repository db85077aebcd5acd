//! Runs the vertices that go over a whole matrix, in a way that lets a monitor stop them.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{PackOf, StripsMutOf, StripsOf, UnpackOf};

use super::cost::ELEMENT_NANOS;
use super::factors::growth;
use super::{Real, Status};
use crate::schedule::{Pace, TileResult};
use crate::{Level, View, ViewMut};

/// Copies a matrix into strips, and gives its largest magnitude.
#[inline]
pub(super) fn pack<T: Real>(
    level: Level,
    matrix: View<T::Input, 2>,
    mut strips: StripsMutOf<T>,
    pace: &Pace,
) -> TileResult<T> {
    let ([rows, columns], mut largest) = (matrix.shape(), T::ZERO);
    pace.in_pieces(rows, columns as f64 * ELEMENT_NANOS, &mut |band| {
        let (_, rest) = strips.reborrow().split_rows(band.start);
        let (own, _) = rest.split_rows(band.len());
        largest =
            largest.larger(PackOf::new(matrix.slice(0, band), own)?.run(level, Worker::WHOLE));
        Ok(())
    })?;
    Ok(largest)
}

/// Copies strips into a matrix, and gives their largest magnitude.
#[inline]
pub(super) fn unpack<T: Real>(
    level: Level,
    strips: StripsOf<T>,
    mut matrix: ViewMut<T, 2>,
    pace: &Pace,
) -> TileResult<T> {
    let ([rows, columns], mut largest) = (matrix.shape(), T::ZERO);
    pace.in_pieces(rows, columns as f64 * ELEMENT_NANOS, &mut |band| {
        let (from, to) =
            (strips.region(band.clone(), 0..columns), matrix.reborrow().slice(0, band));
        largest = largest.larger(UnpackOf::new(from, to)?.run(level, Worker::WHOLE));
        Ok(())
    })?;
    Ok(largest)
}

/// Copies between any layouts, and gives the largest magnitude.
pub(super) fn copy<T: Real>(
    level: Level,
    from: View<T::Input, 2>,
    mut to: ViewMut<T, 2>,
    pace: &Pace,
) -> TileResult<T> {
    let ([rows, columns], mut largest) = (from.shape(), T::ZERO);
    pace.in_pieces(rows, columns as f64 * ELEMENT_NANOS, &mut |band| {
        largest = largest.larger(T::run_copy(
            level,
            from.slice(0, band.clone()),
            to.reborrow().slice(0, band),
        ));
        Ok(())
    })?;
    Ok(largest)
}

/// The largest magnitude of a matrix with dense columns.
pub(super) fn measure<T: Real>(level: Level, matrix: View<T, 2>, pace: &Pace) -> TileResult<T> {
    let ([rows, columns], mut largest) = (matrix.shape(), T::ZERO);
    pace.in_pieces(rows, columns as f64 * ELEMENT_NANOS, &mut |band| {
        let lines = matrix.slice(0, band).permute([1, 0]);
        for column in 0..columns {
            largest = largest.larger(T::run_largest(level, lines.row(column)));
        }
        Ok(())
    })?;
    Ok(largest)
}

/// Sets every element to `other`, but those of the diagonal that begins in row `first` to `diagonal`.
pub(super) fn fill<T: Real>(
    mut matrix: ViewMut<T, 2>,
    first: usize,
    [diagonal, other]: [T; 2],
    pace: &Pace,
) -> TileResult {
    let ([rows, columns], [down, across]) = (matrix.shape(), matrix.strides());
    let mut lines = matrix.reborrow().permute(if down < across { [1, 0] } else { [0, 1] });
    let [count, len] = lines.shape();
    for line in 0..if len == 0 { 0 } else { count } {
        (0..len).for_each(|at| lines[[line, at]] = other);
        pace.spend(len as f64 * ELEMENT_NANOS)?;
    }
    (first..rows).zip(0..columns).for_each(|(row, column)| matrix[[row, column]] = diagonal);
    Ok(())
}

pub(super) fn measure_growth<T: Real>(
    level: Level,
    factors: View<T, 2>,
    status: &mut Status,
    pace: &Pace,
) -> TileResult {
    let (mut vertex, mut largest) = (growth(factors, status), 0f64);
    pace.in_shares(factors.len() as f64 * ELEMENT_NANOS, &mut |worker| {
        largest = largest.max(vertex.run(level, worker));
        Ok(())
    })?;
    status.set_growth(largest);
    Ok(())
}
