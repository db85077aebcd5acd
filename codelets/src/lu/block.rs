//! The vertex that updates a trailing block.

use core::ops::Range;

use super::strips::{MAX_DEPTH, Region, STRIP, Strips, StripsMut, Widened, group_strips};
use crate::product::accumulate;
use crate::simd::prelude::*;
use crate::{ArgumentError, Worker};

/// The elements of the left factor that stay in the second-level cache while the strips pass by.
const RESIDENT: usize = 48 * 1024;

/// Subtracts `left · top` from `target`. Workers share its longer side.
#[derive(Debug)]
pub struct Block<'a> {
    left: Strips<'a>,
    top: Strips<'a>,
    target: StripsMut<'a>,
}

impl<'a> Block<'a> {
    /// Checks the operands of the product.
    ///
    /// # Errors
    /// If the shapes do not fit, `left` has more than [`MAX_DEPTH`] columns, or it ends in an
    /// unpadded strip.
    #[inline]
    pub fn new(
        left: Strips<'a>,
        top: Strips<'a>,
        target: StripsMut<'a>,
    ) -> Result<Self, ArgumentError> {
        let ([rows, columns], depth) = (target.shape(), left.0.columns());
        ArgumentError::check_shape("left", left.shape(), [rows, depth])?;
        ArgumentError::check_shape("top", top.shape(), [depth, columns])?;
        ArgumentError::check_limit("left", depth, MAX_DEPTH)?;
        left.0.check_wide("left")?;
        Ok(Self { left, top, target })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let (mut left, mut top, mut target) = (self.left.0, self.top.0, self.target.0);
        if target.rows() > target.columns() {
            let share = worker.share(target.rows(), STRIP);
            (left, target) = (left.slice_rows(share.clone()), target.slice_rows(share));
        } else {
            let share = worker.share(target.columns(), STRIP);
            (top, target) = (top.slice_columns(share.clone()), target.slice_columns(share));
        }
        // SAFETY: the vertex borrows all three, and `new` checked them.
        unsafe { block(level, left, top, target) }
    }
}

/// # Safety
/// The regions must meet what [`Block::new`] checks, and `target` must be writable.
#[inline]
pub(super) unsafe fn block(level: Level, left: Region, top: Region, target: Region) {
    if target.is_empty() || left.is_empty() {
        return;
    }
    if top.is_narrow() || target.is_narrow() {
        // SAFETY: the caller's promise.
        return unsafe { ragged(level, left, top, target) };
    }
    // SAFETY: the caller's promise, and every strip has the full pitch.
    dispatch!(level, |isa| unsafe { wide(isa, left, top, target) })
}

/// # Safety
/// As for [`block`].
#[inline(never)]
unsafe fn ragged(level: Level, left: Region, top: Region, target: Region) {
    let (cut, columns) = ((target.strips() - 1) * STRIP, target.columns());
    let (mut top_copy, mut target_copy) = (Widened::new(), Widened::new());
    // SAFETY: the parts and their copies have the shapes of the caller's regions, cut alike.
    unsafe {
        block(level, left, top.slice_columns(0..cut), target.slice_columns(0..cut));
        let top = top_copy.fill(top.slice_columns(cut..columns));
        for start in (0..target.rows()).step_by(MAX_DEPTH) {
            let rows = start..target.rows().min(start + MAX_DEPTH);
            let part = target.slice_columns(cut..columns).slice_rows(rows.clone());
            block(level, left.slice_rows(rows), top, target_copy.fill(part));
            target_copy.drain(part);
        }
    }
}

/// # Safety
/// As for [`block`], with no narrow strip.
#[inline(always)]
unsafe fn wide<I: Isa>(isa: I, left: Region, top: Region, target: Region) {
    // SAFETY: the caller's promise.
    unsafe {
        if const { I::LANES == 16 } {
            // The widest tiles first: they take the fewest loads for their multiply-adds.
            let (fours, top) = top.split_groups(4);
            let (of_fours, target) = target.split_groups(4);
            bands::<I, 6, 4>(isa, left, fours, of_fours);
            let [(two, one), (of_two, of_one)] = [top.split_groups(2), target.split_groups(2)];
            bands::<I, 8, 2>(isa, left, two, of_two);
            bands::<I, 8, 1>(isa, left, one, of_one);
        } else if const { I::LANES == 8 } {
            bands::<I, 6, 2>(isa, left, top, target);
        } else if const { I::REGISTERS >= 32 } {
            bands::<I, 6, 4>(isa, left, top, target);
        } else {
            bands::<I, 2, 4>(isa, left, top, target);
        }
    }
}

/// # Safety
/// As for [`wide`], and `VECTORS` vectors must make one row of a group of strips, of which
/// `target` has a whole number.
#[inline(always)]
unsafe fn bands<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: Region,
    top: Region,
    target: Region,
) {
    let (depth, stride) = (left.columns(), left.stride());
    let band = RESIDENT / depth.next_power_of_two() / ROWS * ROWS;
    let mut start = 0;
    while start < target.rows() {
        let end = target.rows().min(start + band);
        for group in 0..target.strips() / group_strips::<I, VECTORS>() {
            let (strip, gap) = (group * group_strips::<I, VECTORS>(), target.gap::<I>());
            let (mut left, top) =
                (left.line(0, start), (top.line(strip, 0).cast_const(), top.gap::<I>()));
            let (mut target, mut rows) = (target.line(strip, start), end - start);
            macro_rules! tiles {
                ($($height:tt)*) => {$(
                    while $height <= ROWS && rows >= $height {
                        // SAFETY: the tile's rows lie within the band.
                        unsafe {
                            tile::<I, $height, VECTORS>(isa, (left, stride), top, (target, gap), depth);
                            (left, target) = (left.add($height * STRIP), target.add($height * STRIP));
                        }
                        rows -= $height;
                    }
                )*};
            }
            tiles!(ROWS 4 2 1);
        }
        start = end;
    }
}

/// # Safety
/// As for [`product`], and `ROWS` rows of `VECTORS` vectors, `gap` apart, must be writable at `target`.
#[inline(always)]
unsafe fn tile<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    left: (*const f32, usize),
    top: (*const f32, usize),
    (target, gap): (*mut f32, usize),
    depth: usize,
) {
    for row in 0..ROWS {
        for strip in 0..group_strips::<I, VECTORS>() {
            isa.prefetch(target.wrapping_add(row * STRIP + strip * gap));
        }
    }
    // SAFETY: the caller vouches for the operands and the tile.
    unsafe {
        let sums = product::<I, ROWS, VECTORS>(isa, left, top, 0..depth);
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let at = target.add(row * STRIP + vector * gap);
                isa.write(at, isa.read(at) - sums[row][vector]);
            }
        }
    }
}

/// The product of `ROWS` rows of a matrix, given by its first strip and its stride, with a group
/// of strips, given by its first row and the gap between its vectors.
///
/// # Safety
/// Those rows must be readable in the columns `steps`, and so must the rows `steps` of `top`.
#[inline(always)]
pub(super) unsafe fn product<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    (left, stride): (*const f32, usize),
    (top, gap): (*const f32, usize),
    steps: Range<usize>,
) -> [[I::Float; VECTORS]; ROWS] {
    let mut sums = [[isa.zero(); VECTORS]; ROWS];
    // Adds `$depth` steps from `$step` on, which lie within one strip of `left`.
    macro_rules! add {
        ($left:expr, $step:expr, $depth:expr) => {{
            let mut rows = [$left; ROWS];
            for row in 0..ROWS {
                rows[row] = rows[row].wrapping_add(row * STRIP);
            }
            // SAFETY: the steps are among those that the caller vouches for.
            unsafe {
                accumulate(isa, &mut sums, $depth, (rows, 1), (top.add($step * STRIP), STRIP, gap))
            };
        }};
    }
    let mut step = steps.start;
    while step < steps.end {
        let mut left = left.wrapping_add(step / STRIP * stride + step % STRIP);
        if ROWS >= 4 && step.is_multiple_of(STRIP) {
            while steps.end - step >= STRIP {
                for row in 0..ROWS {
                    isa.prefetch(left.wrapping_add(stride + row * STRIP));
                }
                for quarter in 0..4 {
                    add!(
                        left.wrapping_add(quarter * STRIP / 4),
                        (step + quarter * STRIP / 4),
                        STRIP / 4
                    );
                }
                (left, step) = (left.wrapping_add(stride), step + STRIP);
            }
        }
        let depth = (STRIP - step % STRIP).min(steps.end - step);
        add!(left, step, depth);
        step += depth;
    }
    sums
}
