//! The vertex that factors a tall block of columns.

use super::col::col;
use super::core::factor_tile;
use super::eliminate::eliminate;
use super::strips::{MAX_DEPTH, Region, STRIP, StripsMut};
use super::swap_rows::swap_rows;
use super::update::update;
use crate::{ArgumentError, Level, Worker};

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
pub struct Panel<'a> {
    columns: StripsMut<'a>,
    first: usize,
    pivots: &'a mut [u32],
    pivoting: Pivoting,
}

impl<'a> Panel<'a> {
    /// Step `k` swaps row `first + k` with row `pivots[k]`.
    ///
    /// # Errors
    /// If there are too many columns, `first` is past the rows, or there is not one pivot per step.
    #[inline]
    pub fn new(
        columns: StripsMut<'a>,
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
        if self.pivoting == Pivoting::None {
            (self.first as u32..).zip(&mut *self.pivots).for_each(|(row, pivot)| *pivot = row);
        }
        // SAFETY: the vertex borrows the columns exclusively, and `new` checked them.
        unsafe { factor(level, self.columns.0, self.first, self.pivots, self.pivoting) }
    }
}

/// # Safety
/// The arguments must meet what [`Panel::new`] checks, `columns` must be writable, and without
/// pivoting each pivot must be its own row.
unsafe fn factor(
    level: Level,
    columns: Region,
    first: usize,
    pivots: &mut [u32],
    pivoting: Pivoting,
) -> Option<usize> {
    if pivots.is_empty() {
        return None;
    }
    if columns.strips() == 1 {
        // SAFETY: the caller's promise.
        return unsafe { factor_strip(level, columns, first, pivots, pivoting) };
    }
    let half = columns.strips() / 2 * STRIP;
    let (left, right) =
        (columns.slice_columns(0..half), columns.slice_columns(half..columns.columns()));
    let (early, late) = pivots.split_at_mut(half.min(pivots.len()));
    // SAFETY: the halves are disjoint, each has one pivot per step, `left` has whole strips, and
    // factoring gives pivots within the rows.
    unsafe {
        let zero = factor(level, left, first, early, pivoting);
        if let (Some(steps), Pivoting::None) = (zero, pivoting) {
            update(level, left, first, &early[..steps], right);
            return zero;
        }
        update(level, left, first, early, right);
        let later = factor(level, right, first + early.len(), late, pivoting);
        if pivoting == Pivoting::Partial {
            swap_rows(level, left, first + early.len(), late, false);
        }
        zero.or(later.map(|step| half + step))
    }
}

/// # Safety
/// As for [`factor`], on one strip with at least one step.
unsafe fn factor_strip(
    level: Level,
    strip: Region,
    first: usize,
    pivots: &mut [u32],
    pivoting: Pivoting,
) -> Option<usize> {
    let (end, rows) = (first + pivots.len(), strip.rows());
    // SAFETY: the parts lie within the caller's strip, and the core and the rest are disjoint.
    unsafe {
        if pivoting == Pivoting::Partial {
            return match strip.slice_rows(first..rows) {
                short if short.rows() <= STRIP => factor_tile(level, short, Some((first, pivots))),
                tall => eliminate(level, tall, first, pivots),
            };
        }
        let zero = factor_tile(level, strip.slice_rows(first..end), None);
        let upper = strip.slice_rows(first..zero.map_or(end, |steps| first + steps));
        col(level, upper, strip.slice_rows(end..rows));
        zero
    }
}
