//! The vertex that solves with a diagonal block from the left.

use super::MAX_DEPTH;
use super::prelude::*;
use super::product::{Columns, Rows, product};
use super::strips::{StripsMutOf, StripsOf, Widened, group_strips};
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// The part of a square that is solved with. The rest is never used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// What lies below the diagonal, with ones on it: L.
    UnitLower,
    /// The diagonal and what lies above: U.
    Upper,
    /// The diagonal and what lies below: the transpose of U.
    Lower,
    /// What lies above the diagonal, with ones on it: the transpose of L.
    UnitUpper,
}

impl Triangle {
    /// Whether it lies below the diagonal, and so is solved from the first row on.
    #[inline]
    pub fn is_lower(self) -> bool {
        matches!(self, Self::UnitLower | Self::Lower)
    }

    #[inline]
    pub(super) fn is_unit(self) -> bool {
        matches!(self, Self::UnitLower | Self::UnitUpper)
    }
}

/// Replaces `right` with `T⁻¹ · right`, for a triangle `T` of `core`. Workers share the columns.
#[derive(Debug)]
pub struct RowOf<'a, T: Real> {
    core: StripsOf<'a, T>,
    triangle: Triangle,
    right: StripsMutOf<'a, T>,
}

impl<'a, T: Real> RowOf<'a, T> {
    /// Checks the triangle against the right-hand sides.
    ///
    /// # Errors
    /// Unless `core` is square, has the rows of `right`, has at most [`MAX_DEPTH`] of them, and
    /// ends in a whole strip.
    #[inline]
    pub fn new(
        core: StripsOf<'a, T>,
        triangle: Triangle,
        right: StripsMutOf<'a, T>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("core", core.shape(), [right.rows(); 2])?;
        ArgumentError::check_limit("core", core.rows(), MAX_DEPTH)?;
        core.check_wide("core")?;
        Ok(Self { core, triangle, right })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        T::run_row(level, self.core, self.triangle, self.right.reborrow().slice_columns(share));
    }
}

impl<T: Real> Split for RowOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.right.columns(), T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (right, later_right) = self.right.split_columns(at);
        (Self { right, ..self }, Self { right: later_right, ..self })
    }
}

/// Panics unless the operands meet what [`RowOf::new`] checks.
#[inline]
pub(super) fn row<T: Width>(
    level: Level,
    core: StripsOf<T>,
    triangle: Triangle,
    right: StripsMutOf<T>,
) {
    let (wide, narrow) = right.split_narrow();
    dispatch_width!(T, level, |isa| solve(isa, core, triangle, wide));
    if let Some(narrow) = narrow {
        ragged(level, core, triangle, narrow);
    }
}

/// Takes a narrow strip through a copy that has the full pitch.
#[inline(never)]
fn ragged<T: Width>(level: Level, core: StripsOf<T>, triangle: Triangle, narrow: StripsMutOf<T>) {
    let mut copy = Widened::<MAX_DEPTH>::new();
    row(level, core, triangle, copy.fill(narrow.as_strips()));
    copy.drain(narrow);
}

/// Gives each shape of tile in turn all the columns that it can take.
#[inline(always)]
fn solve<I: Simd>(
    isa: I,
    core: StripsOf<I::Real>,
    triangle: Triangle,
    mut right: StripsMutOf<I::Real>,
) {
    let mut done = 0;
    for_each_tile!(I, solve, |ROWS, VECTORS| {
        let own = done..right.grouped_columns(group_strips::<I, VECTORS>());
        done = own.end;
        groups::<I, ROWS, VECTORS>(isa, core, triangle, right.reborrow().slice_columns(own));
    });
    debug_assert_eq!(done, right.columns());
}

/// Solves for the whole groups of strips that a row of `VECTORS` vectors spans.
#[inline(always)]
fn groups<I: Simd, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    core: StripsOf<I::Real>,
    triangle: Triangle,
    right: StripsMutOf<I::Real>,
) {
    assert!(I::STRIP.is_multiple_of(ROWS));
    let (order, strips) = (right.rows(), group_strips::<I, VECTORS>());
    assert!(core.shape() == [order; 2] && !core.is_narrow() && !right.is_narrow());
    let (grouped, core) = (order / ROWS * ROWS, Rows::of(core, 0));
    for group in 0..right.strips() / strips {
        let (right, mut solved) = (Columns::of::<I>(right.as_strips(), group * strips), 0);
        while solved < order {
            let row = if triangle.is_lower() { solved } else { order - 1 - solved };
            // SAFETY: the shapes fit and every strip has the full pitch, as asserted, and `right` is
            // borrowed exclusively. The rows lie within the order, at a multiple of their number.
            solved += unsafe {
                if row < grouped {
                    rows::<I, ROWS, VECTORS>(isa, core, order, triangle, right, row / ROWS * ROWS)
                } else {
                    rows::<I, 1, VECTORS>(isa, core, order, triangle, right, row)
                }
            };
        }
    }
}

/// Solves `ROWS` rows from `first` on, given all that come before them in the triangle's direction.
/// Returns their number.
///
/// # Safety
/// `core` must be a readable square and `right` writable, both of `order` rows, and the columns
/// `first..first + ROWS` must lie within one strip of `core`.
#[inline(always)]
unsafe fn rows<I: Simd, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    core: Rows<I::Real>,
    order: usize,
    triangle: Triangle,
    right: Columns<I::Real>,
    first: usize,
) -> usize {
    let solved = if triangle.is_lower() { 0..first } else { first + ROWS..order };
    let (core, own, unit) = (core.below(first), right.below(first), triangle.is_unit());
    // SAFETY: every row and column lies below `order`.
    unsafe {
        let known = product::<I, ROWS, VECTORS>(isa, core, right, solved);
        if triangle.is_lower() {
            solve_corner::<I, ROWS, VECTORS, false>(isa, core.at(first), unit, own, known);
        } else {
            solve_corner::<I, ROWS, VECTORS, true>(isa, core.at(first), unit, own, known);
        }
    }
    ROWS
}

/// Subtracts `values` from `ROWS` rows, and solves them with their small triangle.
///
/// # Safety
/// `corner` must be a readable square within one strip, and `right` as many writable rows.
#[inline(always)]
unsafe fn solve_corner<I: Simd, const ROWS: usize, const VECTORS: usize, const UPPER: bool>(
    isa: I,
    corner: *const I::Real,
    unit: bool,
    right: Columns<I::Real>,
    mut values: [[I::Float; VECTORS]; ROWS],
) {
    for turn in 0..ROWS {
        let row = if UPPER { ROWS - 1 - turn } else { turn };
        for vector in 0..VECTORS {
            // SAFETY: every row and column lies below `ROWS`.
            unsafe {
                let at = right.at(row, vector);
                let mut value = isa.read(at) - values[row][vector];
                for earlier in 0..turn {
                    let other = if UPPER { ROWS - 1 - earlier } else { earlier };
                    let factor = isa.splat(*corner.add(row * I::STRIP + other));
                    value = factor.neg_mul_add(values[other][vector], value);
                }
                if !unit {
                    value = value / isa.splat(*corner.add(row * I::STRIP + row));
                }
                values[row][vector] = value;
                isa.write(at, value);
            }
        }
    }
}
