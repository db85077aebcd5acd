//! Convolution with neighbouring positions in the vector lanes, for few output channels.

use super::contraction::{Contraction, PANEL_GRAIN, Patch, Start, check_dense_rows};
use super::walk::Loop;
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split};
use crate::{ArgumentError, View, ViewMut, Worker};

/// The sums of [`Direct`](super::Direct), with vectors along the last axis of the rows.
///
/// That fills the lanes where there are fewer columns than lanes, as in the last layer of a
/// generator or the input gradient of an image.
#[derive(Debug)]
pub struct Spatial<'a> {
    operands: Contraction<'a>,
    /// A part counts its rows in vectors of this many lanes, so it must run with no others.
    cut_lanes: Option<usize>,
}

impl<'a> Spatial<'a> {
    /// Takes the operands of [`Direct::new`](super::Direct::new), except that the columns of `sums`
    /// may have any stride. Instead, the last axis of the rows is dense in `source` and `sums`, and
    /// a multiple of [`PANEL_GRAIN`].
    ///
    /// # Errors
    /// If it is not, or as for [`Direct::new`](super::Direct::new).
    pub fn new(
        source: View<'a, f32, 9>,
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        let lanes = sums.shape()[4];
        let expected = "a last axis of rows that is a multiple of 16";
        ArgumentError::check(lanes.is_multiple_of(PANEL_GRAIN), "sums", lanes, expected)?;
        check_dense_rows("source", source.is_empty() || source.strides()[4] == 1)?;
        check_dense_rows("sums", sums.is_empty() || sums.strides()[4] == 1)?;
        Contraction::new(source, panels, start, sums)
            .map(|operands| Self { operands, cut_lanes: None })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let operands = &self.operands;
        operands.for_each_patch(self.vector_rows(level), worker, &mut |patch| {
            // SAFETY: `new` checked that each of these rows stands for a dense vector.
            dispatch!(level, |isa| unsafe { sweep(isa, operands, patch) })
        });
    }

    /// The rows at which a vector begins.
    fn vector_rows(&self, level: Level) -> [Loop; 4] {
        let (mut rows, lanes) = (self.operands.rows, level.lanes());
        assert!(self.cut_lanes.is_none_or(|own| own == lanes), "a part runs on its own level");
        rows[3] = Loop::new(rows[3].len / lanes, [lanes; 2]);
        rows
    }
}

impl Split for Spatial<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        self.operands.division(&self.vector_rows(level))
    }

    fn cut(self, border: Border) -> (Self, Self) {
        let (first, later) = self.operands.cut(border);
        let cut_lanes = Some(border.lanes);
        (Self { operands: first, cut_lanes }, Self { operands: later, cut_lanes })
    }
}

/// # Safety
/// `patch` must be one of `operands`, and each of its rows the first of a vector of dense ones.
#[inline(always)]
unsafe fn sweep<I: Isa>(isa: I, operands: &Contraction<'_>, patch: &Patch<'_>) {
    let (mut column, width) = (0, operands.panel_width);
    while column < operands.columns {
        let left = (operands.columns - column).min(width - column % width);
        for_each_tile!(I, positions, |COLUMNS, VECTORS| {
            // A single column makes the fewest multiply-adds of each load, so none is left over.
            if left == COLUMNS || left > COLUMNS + 1 {
                // SAFETY: these columns exist, and lie in one panel.
                column += unsafe { band::<I, VECTORS, COLUMNS>(isa, operands, patch, column) };
                continue;
            }
        });
    }
}

/// Covers `COLUMNS` columns from `column` on, and returns their number.
///
/// # Safety
/// As for `sweep`, and those columns must lie in one panel.
#[inline(always)]
unsafe fn band<I: Isa, const ROWS: usize, const COLUMNS: usize>(
    isa: I,
    operands: &Contraction<'_>,
    patch: &Patch<'_>,
    column: usize,
) -> usize {
    let panel = patch.panels.wrapping_add(operands.in_panels(column));
    let (adds, column_stride) = (patch.store.addend.is_some(), operands.sink.strides[5]);
    let mut bias = [isa.zero(); COLUMNS];
    for c in 0..COLUMNS {
        bias[c] = isa.splat(patch.bias.get(column + c).copied().unwrap_or(0.0));
    }
    for rows in patch.rows.chunks(ROWS) {
        let (starts, mut sums) = (patch.starts::<ROWS>(rows), [bias; ROWS]);
        // SAFETY: the offsets come from the patch's tables.
        unsafe {
            for &[in_source, in_panel] in patch.depth {
                let mut factors = [isa.zero(); COLUMNS];
                for c in 0..COLUMNS {
                    factors[c] = isa.splat(*panel.offset(in_panel).add(c));
                }
                for r in 0..ROWS {
                    let own = isa.read(starts[r].offset(in_source));
                    for c in 0..COLUMNS {
                        sums[r][c] = own.mul_add(factors[c], sums[r][c]);
                    }
                }
            }
            for r in 0..ROWS {
                let Some(&[_, row]) = rows.get(r) else { break };
                for c in 0..COLUMNS {
                    let to = patch.store.sums.offset(row).add((column + c) * column_stride);
                    isa.write(to, if adds { sums[r][c] + isa.read(to) } else { sums[r][c] });
                }
            }
        }
    }
    COLUMNS
}
