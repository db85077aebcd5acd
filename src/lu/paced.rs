//! Runs the vertices that go over a whole matrix, in a way that lets a monitor stop them.

use tilekit_codelets::Worker;
use tilekit_codelets::lu::{Pack, Strips, StripsMut, Unpack};

use super::Status;
use super::cost::ELEMENT_NANOS;
use super::factors::growth;
use crate::schedule::{Pace, TileResult};
use crate::{Floats, Level, View, ViewMut};

/// The larger of two magnitudes, or NaN if either is. Their bits put NaN last.
pub(super) fn larger(first: f32, second: f32) -> f32 {
    f32::from_bits(first.to_bits().max(second.to_bits()))
}

/// Copies a matrix into strips, and gives its largest magnitude.
#[inline]
pub(super) fn pack(
    level: Level,
    matrix: Floats<2>,
    mut strips: StripsMut,
    pace: &Pace,
) -> TileResult<f32> {
    let ([rows, columns], mut largest) = (matrix.shape(), 0.0);
    pace.in_pieces(rows, columns as f64 * ELEMENT_NANOS, &mut |band| {
        let (_, rest) = strips.reborrow().split_rows(band.start);
        let (own, _) = rest.split_rows(band.len());
        largest = larger(largest, Pack::new(matrix.slice(0, band), own)?.run(level, Worker::WHOLE));
        Ok(())
    })?;
    Ok(largest)
}

/// Copies strips into a matrix, and gives their largest magnitude.
#[inline]
pub(super) fn unpack(
    level: Level,
    strips: Strips,
    mut matrix: ViewMut<f32, 2>,
    pace: &Pace,
) -> TileResult<f32> {
    let ([rows, columns], mut largest) = (matrix.shape(), 0.0);
    pace.in_pieces(rows, columns as f64 * ELEMENT_NANOS, &mut |band| {
        let (from, to) =
            (strips.region(band.clone(), 0..columns), matrix.reborrow().slice(0, band));
        largest = larger(largest, Unpack::new(from, to)?.run(level, Worker::WHOLE));
        Ok(())
    })?;
    Ok(largest)
}

pub(super) fn measure_growth(
    level: Level,
    factors: View<f32, 2>,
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
