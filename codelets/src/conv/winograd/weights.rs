//! The transform of the weights.

use super::lines::{of_taps, read, write};
use super::{WinogradTile, with_points};
use crate::conv::PANEL_GRAIN;
use crate::conv::contraction::{check_dense_rows, check_whole_vectors};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, ViewMut, Worker};

/// Turns taps into points, in place. Tap `(i, j)` lies where point `(i, j)` will, and what the other
/// points hold has no effect. Workers share the last axis.
#[derive(Debug)]
pub struct WinogradWeights<'a> {
    weights: ViewMut<'a, f32, 3>,
    tiles: [WinogradTile; 2],
}

impl<'a> WinogradWeights<'a> {
    /// Takes `weights` as `[group, point, any]`, and the tiles along the height and the width.
    ///
    /// # Errors
    /// If the points are not those of the tiles, or the last axis has gaps or is not a multiple of
    /// [`PANEL_GRAIN`].
    pub fn new(
        weights: ViewMut<'a, f32, 3>,
        tiles: [WinogradTile; 2],
    ) -> Result<Self, ArgumentError> {
        let [groups, _, len] = weights.shape();
        let points = tiles[0].points() * tiles[1].points();
        ArgumentError::check_shape("weights", weights.shape(), [groups, points, len])?;
        check_whole_vectors("weights", len)?;
        check_dense_rows("weights", weights.has_dense_rows())?;
        Ok(Self { weights, tiles })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        for group in 0..if share.is_empty() { 0 } else { self.weights.shape()[0] } {
            let own = self.weights.reborrow().slice(2, share.clone()).index_axis(0, group);
            // SAFETY: `new` checked the points, and a share is a whole number of dense vectors.
            dispatch!(level, |isa| unsafe { transform(isa, own, self.tiles) });
        }
    }
}

impl Split for WinogradWeights<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.weights.shape()[2], PANEL_GRAIN)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (weights, later) = self.weights.split_at(2, at);
        (Self { weights, ..self }, Self { weights: later, ..self })
    }
}

/// # Safety
/// `weights` must have a dense row of whole vectors for each point of `tiles`.
#[inline(always)]
unsafe fn transform<I: Isa>(
    isa: I,
    mut weights: ViewMut<'_, f32, 2>,
    [down, across]: [WinogradTile; 2],
) {
    /// The elements of each point that stay in the first-level cache between the two passes.
    const STRETCH: usize = 128;
    let (start, len, column) = (weights.as_mut_ptr(), weights.shape()[1], weights.strides()[0]);
    let row = column.wrapping_mul(across.points());
    for first in (0..len).step_by(STRETCH) {
        for (tile, step, lines, line_step) in
            [(across, column, down.taps(), row), (down, row, across.points(), column)]
        {
            for line in 0..if tile == WinogradTile::One { 0 } else { lines } {
                for vector in 0..STRETCH.min(len - first) / I::LANES {
                    // SAFETY: the line's taps and points are rows of `weights`.
                    unsafe {
                        let at = start.add(line * line_step + first + vector * I::LANES);
                        let taps = read::<I, 3>(isa, at, step as isize);
                        with_points!(tile, |POINTS| write::<I, POINTS>(
                            isa,
                            at,
                            step,
                            of_taps::<I, POINTS>(isa, taps)
                        ));
                    }
                }
            }
        }
    }
}
