//! The vertex that solves with a diagonal block from the left.

use super::block::product;
use super::strips::{MAX_DEPTH, Region, STRIP, Strips, StripsMut, Widened, group_strips};
use crate::simd::prelude::*;
use crate::{ArgumentError, Worker};

/// Rows solved together. It divides [`STRIP`], so that their small triangle lies in one strip.
const GROUP: usize = 4;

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
pub struct Row<'a> {
    core: Strips<'a>,
    triangle: Triangle,
    right: StripsMut<'a>,
}

impl<'a> Row<'a> {
    /// Checks the triangle against the right-hand sides.
    ///
    /// # Errors
    /// Unless `core` is square, has the rows of `right`, has at most [`MAX_DEPTH`] of them, and
    /// ends in a whole strip.
    #[inline]
    pub fn new(
        core: Strips<'a>,
        triangle: Triangle,
        right: StripsMut<'a>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("core", core.shape(), [right.0.rows(); 2])?;
        ArgumentError::check_limit("core", core.0.rows(), MAX_DEPTH)?;
        core.0.check_wide("core")?;
        Ok(Self { core, triangle, right })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let right = self.right.0.slice_columns(worker.share(self.right.0.columns(), STRIP));
        // SAFETY: the vertex borrows both, and `new` checked them.
        unsafe { row(level, self.core.0, self.triangle, right) }
    }
}

/// # Safety
/// The regions must meet what [`Row::new`] checks, and `right` must be writable.
#[inline]
pub(super) unsafe fn row(level: Level, core: Region, triangle: Triangle, right: Region) {
    let (wide, narrow) = right.split_narrow();
    // SAFETY: the caller's promise, and `wide` has the full pitch.
    dispatch!(level, |isa| unsafe { solve(isa, core, triangle, wide) });
    if let Some(narrow) = narrow {
        // SAFETY: the caller's promise.
        unsafe { ragged(level, core, triangle, narrow) }
    }
}

/// # Safety
/// As for [`row`], on one strip.
#[inline(never)]
unsafe fn ragged(level: Level, core: Region, triangle: Triangle, narrow: Region) {
    let mut copy = Widened::new();
    // SAFETY: the copy has the shape of the caller's strip.
    unsafe {
        row(level, core, triangle, copy.fill(narrow));
        copy.drain(narrow);
    }
}

/// # Safety
/// As for [`row`], with no narrow strip.
#[inline(always)]
unsafe fn solve<I: Isa>(isa: I, core: Region, triangle: Triangle, mut right: Region) {
    // SAFETY: the caller's promise, and each part has whole groups.
    unsafe {
        if const { I::LANES == STRIP } {
            // The sums of one strip are too few to hide a multiply-add's latency.
            let (grouped, rest) = right.split_groups(4);
            groups::<I, 4>(isa, core, triangle, grouped);
            let (grouped, rest) = rest.split_groups(2);
            groups::<I, 2>(isa, core, triangle, grouped);
            right = rest;
        }
        with_vectors!(I, |VECTORS| groups::<I, VECTORS>(isa, core, triangle, right));
    }
}

/// # Safety
/// As for [`solve`], and `VECTORS` vectors must make one row of a group of strips, of which `right`
/// has a whole number.
#[inline(always)]
unsafe fn groups<I: Isa, const VECTORS: usize>(
    isa: I,
    core: Region,
    triangle: Triangle,
    right: Region,
) {
    let (order, core) = (core.rows(), (core.line(0, 0).cast_const(), core.stride()));
    let (grouped, strips) = (order / GROUP * GROUP, group_strips::<I, VECTORS>());
    for group in 0..right.strips() / strips {
        let (right, mut solved) = ((right.line(group * strips, 0), right.gap::<I>()), 0);
        while solved < order {
            let row = if triangle.is_lower() { solved } else { order - 1 - solved };
            let first = row / GROUP * GROUP;
            // SAFETY: the rows lie within the order, at a multiple of their number.
            solved += unsafe {
                if row < grouped {
                    rows::<I, GROUP, VECTORS>(isa, core, order, triangle, right, first)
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
/// `core` must be a readable square and `right` a writable group of strips, both of `order` rows, and the
/// columns `first..first + ROWS` must lie within one strip of `core`.
#[inline(always)]
unsafe fn rows<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    (core, stride): (*const f32, usize),
    order: usize,
    triangle: Triangle,
    (right, gap): (*mut f32, usize),
    first: usize,
) -> usize {
    let solved = if triangle.is_lower() { 0..first } else { first + ROWS..order };
    // SAFETY: every row and column lies below `order`.
    unsafe {
        let core = core.add(first * STRIP);
        let known = product::<I, ROWS, VECTORS>(isa, (core, stride), (right, gap), solved);
        let corner = core.add(first / STRIP * stride + first % STRIP);
        let (right, unit) = ((right.add(first * STRIP), gap), triangle.is_unit());
        if triangle.is_lower() {
            solve_corner::<I, ROWS, VECTORS, false>(isa, corner, unit, right, known);
        } else {
            solve_corner::<I, ROWS, VECTORS, true>(isa, corner, unit, right, known);
        }
    }
    ROWS
}

/// Subtracts `values` from `ROWS` rows, and solves them with their small triangle.
///
/// # Safety
/// `corner` must be a readable square within one strip, and `right` as many writable rows.
#[inline(always)]
unsafe fn solve_corner<I: Isa, const ROWS: usize, const VECTORS: usize, const UPPER: bool>(
    isa: I,
    corner: *const f32,
    unit: bool,
    (right, gap): (*mut f32, usize),
    mut values: [[I::Float; VECTORS]; ROWS],
) {
    for turn in 0..ROWS {
        let row = if UPPER { ROWS - 1 - turn } else { turn };
        for vector in 0..VECTORS {
            // SAFETY: every row and column lies below `ROWS`.
            unsafe {
                let at = right.add(row * STRIP + vector * gap);
                let mut value = isa.read(at) - values[row][vector];
                for earlier in 0..turn {
                    let other = if UPPER { ROWS - 1 - earlier } else { earlier };
                    let factor = isa.splat(*corner.add(row * STRIP + other));
                    value = factor.neg_mul_add(values[other][vector], value);
                }
                if !unit {
                    value = value / isa.splat(*corner.add(row * STRIP + row));
                }
                values[row][vector] = value;
                isa.write(at, value);
            }
        }
    }
}
