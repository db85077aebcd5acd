//! The vertex that updates a trailing block.

use super::MAX_DEPTH;
use super::prelude::*;
use super::product::{Columns, Rows, product};
use super::strips::{StripsMutOf, StripsOf, Widened, group_strips};
use crate::split::{Border, Division, Split};
use crate::{ArgumentError, Worker};

/// The axes that workers share.
const BY_ROWS: usize = 0;
const BY_COLUMNS: usize = 1;

/// The bytes of the left factor that stay in the second-level cache while the strips pass by.
const RESIDENT: usize = 192 * 1024;

/// Subtracts `left · top` from `target`. Workers share its longer side.
#[derive(Debug)]
pub struct BlockOf<'a, T: Real> {
    left: StripsOf<'a, T>,
    top: StripsOf<'a, T>,
    target: StripsMutOf<'a, T>,
}

impl<'a, T: Real> BlockOf<'a, T> {
    /// Checks the operands of the product.
    ///
    /// # Errors
    /// If the shapes do not fit, `left` has more than [`MAX_DEPTH`] columns, or it ends in an
    /// unpadded strip.
    #[inline]
    pub fn new(
        left: StripsOf<'a, T>,
        top: StripsOf<'a, T>,
        target: StripsMutOf<'a, T>,
    ) -> Result<Self, ArgumentError> {
        let ([rows, columns], depth) = (target.shape(), left.columns());
        ArgumentError::check_shape("left", left.shape(), [rows, depth])?;
        ArgumentError::check_shape("top", top.shape(), [depth, columns])?;
        ArgumentError::check_limit("left", depth, MAX_DEPTH)?;
        left.check_wide("left")?;
        Ok(Self { left, top, target })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let division = self.division(level, worker.count());
        let (left, top, target, share) =
            (self.left, self.top, self.target.reborrow(), division.share(worker));
        match division.axis {
            BY_ROWS => {
                T::run_block(level, left.slice_rows(share.clone()), top, target.slice_rows(share))
            }
            _ => T::run_block(
                level,
                left,
                top.slice_columns(share.clone()),
                target.slice_columns(share),
            ),
        }
    }
}

impl<T: Real> Split for BlockOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        let [rows, columns] = self.target.shape();
        Division::new(rows.max(columns), T::STRIP).along(if rows > columns {
            BY_ROWS
        } else {
            BY_COLUMNS
        })
    }

    fn cut(self, Border { axis, at, .. }: Border) -> (Self, Self) {
        let (left, top, [rows, columns]) = (self.left, self.top, self.target.shape());
        if axis == BY_ROWS {
            let (upper, lower) = self.target.split_rows(at);
            (
                Self { left: left.slice_rows(0..at), top, target: upper },
                Self { left: left.slice_rows(at..rows), top, target: lower },
            )
        } else {
            let (first, later) = self.target.split_columns(at);
            (
                Self { left, top: top.slice_columns(0..at), target: first },
                Self { left, top: top.slice_columns(at..columns), target: later },
            )
        }
    }
}

/// Panics unless the operands meet what [`BlockOf::new`] checks.
#[inline]
pub(super) fn block<T: Width>(
    level: Level,
    left: StripsOf<T>,
    top: StripsOf<T>,
    target: StripsMutOf<T>,
) {
    if target.is_empty() || left.is_empty() {
        return;
    }
    if top.is_narrow() || target.is_narrow() {
        return ragged(level, left, top, target);
    }
    dispatch_width!(T, level, |isa| wide(isa, left, top, target))
}

/// Takes the last strip through copies that have the full pitch.
#[inline(never)]
fn ragged<T: Width>(level: Level, left: StripsOf<T>, top: StripsOf<T>, target: StripsMutOf<T>) {
    const BAND: usize = 96;
    let (cut, [rows, columns]) = ((target.strips() - 1) * T::STRIP, target.shape());
    let (whole, mut last) = target.split_columns(cut);
    block(level, left, top.slice_columns(0..cut), whole);
    let (mut top_copy, mut target_copy) = (Widened::<MAX_DEPTH>::new(), Widened::<BAND>::new());
    let top = top_copy.fill(top.slice_columns(cut..columns));
    for start in (0..rows).step_by(BAND) {
        let rows = start..rows.min(start + BAND);
        let band = last.reborrow().slice_rows(rows.clone());
        block(level, left.slice_rows(rows), top.as_strips(), target_copy.fill(band.as_strips()));
        target_copy.drain(band);
    }
}

/// Gives each shape of tile in turn all the columns that it can take.
#[inline(always)]
fn wide<I: Simd>(
    isa: I,
    left: StripsOf<I::Real>,
    top: StripsOf<I::Real>,
    mut target: StripsMutOf<I::Real>,
) {
    let mut done = 0;
    for_each_tile!(I, update, |ROWS, VECTORS| {
        let own = done..target.grouped_columns(group_strips::<I, VECTORS>());
        done = own.end;
        bands::<I, ROWS, VECTORS>(
            isa,
            left,
            top.slice_columns(own.clone()),
            target.reborrow().slice_columns(own),
        );
    });
    debug_assert_eq!(done, target.columns());
}

/// Updates the whole groups of strips that a row of `VECTORS` vectors spans.
#[inline(always)]
fn bands<I: Simd, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: StripsOf<I::Real>,
    top: StripsOf<I::Real>,
    target: StripsMutOf<I::Real>,
) {
    let (depth, strips) = (left.columns(), group_strips::<I, VECTORS>());
    assert!(left.rows() == target.rows() && top.shape() == [depth, target.columns()]);
    assert!(depth <= MAX_DEPTH && !(left.is_narrow() || top.is_narrow() || target.is_narrow()));
    let band = RESIDENT / size_of::<I::Real>() / depth.next_power_of_two() / ROWS * ROWS;
    let mut start = 0;
    while start < target.rows() {
        let end = target.rows().min(start + band);
        for group in 0..target.strips() / strips {
            let (mut left, top) = (Rows::of(left, start), Columns::of::<I>(top, group * strips));
            let (mut target, mut rows) =
                (Columns::of::<I>(target.as_strips(), group * strips).below(start), end - start);
            macro_rules! tiles {
                ($($height:tt)*) => {$(
                    while $height <= ROWS && rows >= $height {
                        // SAFETY: the shapes fit and every strip has the full pitch, as asserted.
                        // The tile's rows lie within the band, and `target` is borrowed exclusively.
                        unsafe { tile::<I, $height, VECTORS>(isa, left, top, target, depth) };
                        (left, target, rows) = (left.below($height), target.below($height), rows - $height);
                    }
                )*};
            }
            tiles!(ROWS 4 2 1);
        }
        start = end;
    }
}

/// # Safety
/// As for [`product`], and `ROWS` rows of `target` must be writable.
#[inline(always)]
unsafe fn tile<I: Simd, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Rows<I::Real>,
    top: Columns<I::Real>,
    target: Columns<I::Real>,
    depth: usize,
) {
    for row in 0..ROWS {
        for strip in 0..group_strips::<I, VECTORS>() {
            isa.prefetch(target.at(row, strip));
        }
    }
    // SAFETY: the caller vouches for the operands and the tile.
    unsafe {
        let sums = product::<I, ROWS, VECTORS>(isa, left, top, 0..depth);
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let at = target.at(row, vector);
                isa.write(at, isa.read(at) - sums[row][vector]);
            }
        }
    }
}
