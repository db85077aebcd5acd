//! SwapRows, Row and Block, fused on one set of columns.

use core::ops::ControlFlow;

use super::MAX_DEPTH;
use super::block::block;
use super::poll::{Poll, ROWS_PER_POLL, UNWATCHED};
use super::prelude::*;
use super::row::{Triangle, row};
use super::strips::{StripsMutOf, StripsOf};
use super::swap_rows::{check_pivots, swap_rows};
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Applies a factored [`Panel`](super::PanelOf) to columns on its right: [`SwapRows`](super::SwapRowsOf),
/// [`Row`](super::RowOf), then [`Block`](super::BlockOf). Workers share the columns.
#[derive(Debug)]
pub struct UpdateOf<'a, T: Real> {
    panel: StripsOf<'a, T>,
    first: usize,
    pivots: &'a [u32],
    target: StripsMutOf<'a, T>,
}

impl<'a, T: Real> UpdateOf<'a, T> {
    /// The panel's diagonal begins in row `first`, and one step is applied per pivot.
    ///
    /// # Errors
    /// If the rows differ, a pivot lies outside them, there are more pivots than the panel's
    /// columns or [`MAX_DEPTH`], or the panel ends in an unpadded strip.
    #[inline]
    pub fn new(
        panel: StripsOf<'a, T>,
        first: usize,
        pivots: &'a [u32],
        target: StripsMutOf<'a, T>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("target", [target.rows()], [panel.rows()])?;
        ArgumentError::check_limit("pivots", pivots.len(), panel.columns().min(MAX_DEPTH))?;
        check_pivots(panel.rows(), first, pivots)?;
        panel.check_wide("panel")?;
        Ok(Self { panel, first, pivots, target })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        _ = self.run_polled(level, worker, UNWATCHED);
    }

    /// Like [`run`](Self::run), but on very many rows it calls `poll` now and then, which may stop it.
    #[doc(hidden)]
    pub fn run_polled(
        &mut self,
        level: Level,
        worker: Worker,
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let share = share(self, level, worker);
        T::run_update(
            level,
            self.panel,
            self.first,
            self.pivots,
            self.target.reborrow().slice_columns(share),
            poll,
        )
    }
}

impl<T: Real> Split for UpdateOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.target.columns(), T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (target, later_target) = self.target.split_columns(at);
        (Self { target, ..self }, Self { target: later_target, ..self })
    }
}

/// Panics unless the arguments meet what [`UpdateOf::new`] checks.
pub(super) fn update<T: Width>(
    level: Level,
    panel: StripsOf<T>,
    first: usize,
    pivots: &[u32],
    mut target: StripsMutOf<T>,
    poll: Poll,
) -> ControlFlow<()> {
    swap_rows(level, target.reborrow(), first, pivots, false);
    let (rows, steps) = (panel.rows(), pivots.len());
    let (mut top, mut below) = target.slice_rows(first..rows).split_rows(steps);
    row(level, panel.region(first..first + steps, 0..steps), Triangle::UnitLower, top.reborrow());
    loop {
        let (start, count) = (rows - below.rows(), below.rows().min(ROWS_PER_POLL));
        let (band, rest) = below.split_rows(count);
        block(level, panel.region(start..start + count, 0..steps), top.as_strips(), band);
        if rest.rows() == 0 {
            return ControlFlow::Continue(());
        }
        poll()?;
        below = rest;
    }
}
