//! The vertex that factors a tall block of columns.

use core::ops::ControlFlow::{self, Continue};

use super::MAX_DEPTH;
use super::col::col;
use super::core::factor_square;
use super::eliminate::eliminate;
use super::poll::{Poll, ROWS_PER_POLL, UNWATCHED};
use super::prelude::*;
use super::square::Swaps;
use super::strips::StripsMutOf;
use super::swap_rows::swap_rows;
use super::update::update;
use crate::{ArgumentError, Worker};

/// How each step's pivot is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Pivoting {
    /// The first largest magnitude of the column, as in LAPACK. A zero pivot does not stop it.
    #[default]
    Partial,
    /// The diagonal element. The factorization stops at a zero pivot.
    None,
}

/// Factors up to [`MAX_DEPTH`] columns from row `first` down, by halving them recursively.
///
/// Each step needs the one before, so worker 0 does it all.
#[derive(Debug)]
pub struct PanelOf<'a, T: Real> {
    columns: StripsMutOf<'a, T>,
    first: usize,
    pivots: &'a mut [u32],
    pivoting: Pivoting,
}

impl<'a, T: Real> PanelOf<'a, T> {
    /// Step `k` swaps row `first + k` with row `pivots[k]`.
    ///
    /// # Errors
    /// If there are too many columns, `first` is past the rows, or there is not one pivot per step.
    #[inline]
    pub fn new(
        columns: StripsMutOf<'a, T>,
        first: usize,
        pivots: &'a mut [u32],
        pivoting: Pivoting,
    ) -> Result<Self, ArgumentError> {
        let [rows, width] = columns.shape();
        ArgumentError::check_limit("columns", width, MAX_DEPTH)?;
        ArgumentError::check_limit("first", first, rows)?;
        ArgumentError::check_shape("pivots", [pivots.len()], [width.min(rows - first)])?;
        Ok(Self { columns, first, pivots, pivoting })
    }

    /// Does one worker's share, and returns the first step with a zero pivot. Without pivoting,
    /// exactly the steps before it have been applied.
    pub fn run(&mut self, level: Level, worker: Worker) -> Option<usize> {
        if worker.index() > 0 {
            return None;
        }
        self.run_polled(level, UNWATCHED).continue_value().flatten()
    }

    /// Does all the work. On very many rows it calls `poll` now and then, which may stop it.
    #[doc(hidden)]
    pub fn run_polled(
        &mut self,
        level: Level,
        poll: &dyn Fn() -> ControlFlow<()>,
    ) -> ControlFlow<(), Option<usize>> {
        T::run_panel(level, self, poll)
    }
}

pub(super) fn panel<T: Width>(
    level: Level,
    PanelOf { columns, first, pivots, pivoting }: &mut PanelOf<T>,
    poll: Poll,
) -> ControlFlow<(), Option<usize>> {
    if *pivoting == Pivoting::None {
        (*first as u32..).zip(&mut **pivots).for_each(|(row, pivot)| *pivot = row);
    }
    Recursion { level, pivoting: *pivoting, poll }.factor(columns.reborrow(), *first, pivots)
}

/// What stays the same while a panel is halved.
struct Recursion<'a> {
    level: Level,
    pivoting: Pivoting,
    poll: Poll<'a>,
}

impl Recursion<'_> {
    /// Gives the first step with a zero pivot. Without pivoting, each pivot is its own row already.
    fn factor<T: Width>(
        &self,
        columns: StripsMutOf<T>,
        first: usize,
        pivots: &mut [u32],
    ) -> ControlFlow<(), Option<usize>> {
        if pivots.is_empty() {
            return Continue(None);
        }
        if columns.strips() == 1 {
            return self.factor_strip(columns, first, pivots);
        }
        let (level, half) = (self.level, columns.strips() / 2 * T::STRIP);
        let (mut left, mut right) = columns.split_columns(half);
        let (early, late) = pivots.split_at_mut(half.min(pivots.len()));

        let zero = self.factor(left.reborrow(), first, early)?;
        let stop = zero.filter(|_| self.pivoting == Pivoting::None);
        let taken = &early[..stop.unwrap_or(early.len())];
        update(level, left.as_strips(), first, taken, right.reborrow(), self.poll)?;
        if stop.is_some() {
            return Continue(zero);
        }
        let later = self.factor(right, first + early.len(), late)?;
        if self.pivoting == Pivoting::Partial {
            swap_rows(level, left, first + early.len(), late, false);
        }
        Continue(zero.or(later.map(|step| half + step)))
    }

    fn factor_strip<T: Width>(
        &self,
        strip: StripsMutOf<T>,
        first: usize,
        pivots: &mut [u32],
    ) -> ControlFlow<(), Option<usize>> {
        let (level, (_, strip)) = (self.level, strip.split_rows(first));
        if self.pivoting == Pivoting::Partial {
            return match strip.rows() <= T::STRIP {
                true => Continue(factor_square(level, strip, Some(Swaps { first, pivots }))),
                false => eliminate(level, strip, Swaps { first, pivots }, self.poll),
            };
        }
        let (mut core, mut below) = strip.split_rows(pivots.len());
        let zero = factor_square(level, core.reborrow(), None);
        let upper = core.as_strips().slice_rows(0..zero.unwrap_or(pivots.len()));
        while below.rows() > ROWS_PER_POLL {
            let (band, rest) = below.split_rows(ROWS_PER_POLL);
            col(level, upper, band);
            (self.poll)()?;
            below = rest;
        }
        col(level, upper, below);
        Continue(zero)
    }
}
