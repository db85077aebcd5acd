//! SwapRows, Row and Block, fused on one set of columns.

use super::block::block;
use super::row::{Triangle, row};
use super::strips::{MAX_DEPTH, Region, STRIP, Strips, StripsMut};
use super::swap_rows::{check_pivots, swap_rows};
use crate::{ArgumentError, Level, Worker};

/// Applies a factored [`Panel`](super::Panel) to columns on its right: [`SwapRows`](super::SwapRows),
/// [`Row`](super::Row), then [`Block`](super::Block). Workers share the columns.
#[derive(Debug)]
pub struct Update<'a> {
    panel: Strips<'a>,
    first: usize,
    pivots: &'a [u32],
    target: StripsMut<'a>,
}

impl<'a> Update<'a> {
    /// The panel's diagonal begins in row `first`, and one step is applied per pivot.
    ///
    /// # Errors
    /// If the rows differ, a pivot lies outside them, there are more pivots than the panel's
    /// columns or [`MAX_DEPTH`], or the panel ends in an unpadded strip.
    #[inline]
    pub fn new(
        panel: Strips<'a>,
        first: usize,
        pivots: &'a [u32],
        target: StripsMut<'a>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("target", [target.0.rows()], [panel.0.rows()])?;
        ArgumentError::check_limit("pivots", pivots.len(), panel.0.columns().min(MAX_DEPTH))?;
        check_pivots(panel.0.rows(), first, pivots)?;
        panel.0.check_wide("panel")?;
        Ok(Self { panel, first, pivots, target })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let target = self.target.0.slice_columns(worker.share(self.target.0.columns(), STRIP));
        // SAFETY: the vertex borrows both, and `new` checked them.
        unsafe { update(level, self.panel.0, self.first, self.pivots, target) }
    }
}

/// # Safety
/// The arguments must meet what [`Update::new`] checks, and `target` must be writable.
pub(super) unsafe fn update(
    level: Level,
    panel: Region,
    first: usize,
    pivots: &[u32],
    target: Region,
) {
    let panel = panel.slice_columns(0..pivots.len());
    let (core, below) = (first..first + pivots.len(), first + pivots.len()..panel.rows());
    let top = target.slice_rows(core.clone());
    // SAFETY: the parts have the shapes that each vertex needs, and the written ones are disjoint.
    unsafe {
        swap_rows(level, target, first, pivots, false);
        row(level, panel.slice_rows(core), Triangle::UnitLower, top);
        block(level, panel.slice_rows(below.clone()), top, target.slice_rows(below));
    }
}
