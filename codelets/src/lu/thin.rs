//! The product of a matrix, read where it lies, with a few vectors.
//!
//! Each element of the matrix is used only once for each vector, so packing it would cost more than
//! it saves. The SIMD lanes run along whichever axis of the matrix is dense.

use super::prelude::*;
use crate::{View, ViewMut};

/// The columns that are walked down side by side. More would be too many streams to prefetch.
pub(super) const STREAMS: usize = 16;

/// Subtracts `matrix` times each row of `vectors` from that row of `target`. With `MAGNITUDES`, the
/// elements of the matrix count without their signs.
pub(super) fn subtract_products<I: Simd, const MAGNITUDES: bool>(
    isa: I,
    matrix: View<I::Real, 2>,
    vectors: View<I::Real, 2>,
    mut target: ViewMut<I::Real, 2>,
) {
    let ([rows, depth], count) = (matrix.shape(), vectors.shape()[0]);
    assert!(vectors.shape()[1] == depth && target.shape() == [count, rows]);
    if matrix.is_empty() || count == 0 {
        return;
    }
    let operands = Operands {
        matrix: Lines { start: matrix.as_ptr().cast_mut(), strides: matrix.strides() },
        vectors: Lines { start: vectors.as_ptr().cast_mut(), strides: vectors.strides() },
        target: Lines { start: target.as_mut_ptr(), strides: target.strides() },
    };
    if matrix.strides()[0] == 1 && target.has_dense_rows() {
        // SAFETY: the operands have these sizes and dense axes, and the target is borrowed exclusively.
        outline!(isa, unsafe { by_columns::<I, MAGNITUDES>(isa, operands, [rows, depth, count]) })
    } else if matrix.has_dense_rows() && vectors.has_dense_rows() {
        // SAFETY: likewise.
        outline!(isa, unsafe { by_rows::<I, MAGNITUDES>(isa, operands, [rows, depth, count]) })
    } else {
        by_elements(matrix, vectors, target, MAGNITUDES);
    }
}

#[derive(Clone, Copy)]
struct Lines<T> {
    start: *mut T,
    strides: [usize; 2],
}

impl<T: Copy> Lines<T> {
    /// Wrapping, since the stride of an axis of extent one is not checked.
    #[inline(always)]
    fn at(self, line: usize, index: usize) -> *mut T {
        self.start
            .wrapping_add(line.wrapping_mul(self.strides[0]))
            .wrapping_add(index.wrapping_mul(self.strides[1]))
    }

    #[inline(always)]
    fn from(self, line: usize, index: usize) -> Self {
        Self { start: self.at(line, index), strides: self.strides }
    }
}

/// `[rows, depth]`, `[count, depth]` and `[count, rows]`. Only the target is written.
#[derive(Clone, Copy)]
struct Operands<T> {
    matrix: Lines<T>,
    vectors: Lines<T>,
    target: Lines<T>,
}

impl<T: Copy> Operands<T> {
    #[inline(always)]
    fn from(self, row: usize, term: usize, vector: usize) -> Self {
        Self {
            matrix: self.matrix.from(row, term),
            vectors: self.vectors.from(vector, term),
            target: self.target.from(vector, row),
        }
    }
}

#[inline(always)]
fn unsigned<I: Simd, const MAGNITUDES: bool>(value: I::Float) -> I::Float {
    if MAGNITUDES { value.abs() } else { value }
}

/// # Safety
/// The operands must have these sizes, and the matrix's columns and the target's rows must be dense.
#[inline(always)]
unsafe fn by_columns<I: Simd, const MAGNITUDES: bool>(
    isa: I,
    operands: Operands<I::Real>,
    [rows, depth, count]: [usize; 3],
) {
    let height = if I::REGISTERS >= 32 { 4 } else { 2 } * I::LANES;
    for part in 0..depth.div_ceil(STREAMS) {
        let (term, mut row) = (part * STREAMS, 0);
        let depth = STREAMS.min(depth - term);
        // SAFETY: each tile lies within the rows, the terms and the vectors.
        unsafe {
            macro_rules! shallow {
                ($($depth:literal)*) => {$(if !MAGNITUDES && depth == $depth {
                    row = rows / I::LANES * I::LANES;
                    for vector in 0..count {
                        whole_column::<I, $depth>(isa, operands.from(0, term, vector), row);
                    }
                })*};
            }
            shallow!(1 2 4 8);
            while rows - row >= height {
                in_runs!(0..count, [4 1], |vector, RUN| {
                    let tile = operands.from(row, term, vector);
                    if const { I::REGISTERS >= 32 } {
                        column_tile::<I, MAGNITUDES, RUN, 4>(isa, tile, depth, I::LANES, vector == 0);
                    } else {
                        column_tile::<I, MAGNITUDES, RUN, 2>(isa, tile, depth, I::LANES, vector == 0);
                    }
                });
                row += height;
            }
            while row < rows {
                let len = I::LANES.min(rows - row);
                in_runs!(0..count, [4 1], |vector, RUN| {
                    column_tile::<I, MAGNITUDES, RUN, 1>(isa, operands.from(row, term, vector), depth, len, false)
                });
                row += len;
            }
        }
    }
}

/// Takes one vector through `rows` rows, a multiple of the lanes. With so few terms, setting up a tile
/// would take longer than its sums. It rounds as a tile does.
///
/// # Safety
/// As for [`by_columns`], with those sizes.
#[inline(always)]
unsafe fn whole_column<I: Simd, const DEPTH: usize>(
    isa: I,
    Operands { matrix, vectors, target }: Operands<I::Real>,
    rows: usize,
) {
    let mut factors = [isa.zero(); DEPTH];
    // SAFETY: the caller vouches for the terms and the rows.
    unsafe {
        for term in 0..DEPTH {
            factors[term] = isa.splat(*vectors.at(0, term));
        }
        for vector in 0..rows / I::LANES {
            let (row, mut sum) = (vector * I::LANES, isa.zero());
            for term in 0..DEPTH {
                sum = factors[term].mul_add(isa.read(matrix.at(0, term).add(row)), sum);
            }
            let to = target.start.add(row);
            // The next target's rows, which come from further than the matrix's.
            isa.prefetch(to.wrapping_add(target.strides[0]));
            isa.write(to, isa.read(to) - sum);
        }
    }
}

/// Takes `RUN` vectors through `HEIGHT` SIMD vectors of rows, or through `len` rows if that is one.
///
/// # Safety
/// As for [`by_columns`], with the sizes of the tile.
#[inline(always)]
unsafe fn column_tile<I: Simd, const MAGNITUDES: bool, const RUN: usize, const HEIGHT: usize>(
    isa: I,
    Operands { matrix, vectors, target }: Operands<I::Real>,
    depth: usize,
    len: usize,
    fetches: bool,
) {
    let mut sums = [[isa.zero(); HEIGHT]; RUN];
    // SAFETY: the caller vouches for the tile.
    unsafe {
        for term in 0..depth {
            let (from, mut column) = (matrix.at(0, term), [isa.zero(); HEIGHT]);
            for at in 0..HEIGHT {
                let value = if HEIGHT == 1 {
                    isa.read_partial(from, len)
                } else {
                    isa.read(from.add(at * I::LANES))
                };
                column[at] = unsigned::<I, MAGNITUDES>(value);
            }
            if fetches {
                for line in 0..(HEIGHT * I::LANES).div_ceil(I::STRIP) {
                    isa.prefetch(from.wrapping_add((4 + line) * I::STRIP));
                }
            }
            for vector in 0..RUN {
                let factor = isa.splat(*vectors.at(vector, term));
                for at in 0..HEIGHT {
                    sums[vector][at] = factor.mul_add(column[at], sums[vector][at]);
                }
            }
        }
        for vector in 0..RUN {
            for at in 0..HEIGHT {
                let to = target.at(vector, 0).add(at * I::LANES);
                if HEIGHT > 1 && (at * I::LANES).is_multiple_of(I::STRIP) {
                    isa.prefetch(to.wrapping_add(4 * I::STRIP));
                }
                if HEIGHT == 1 && len < I::LANES {
                    isa.write_partial(to, isa.read_partial(to, len) - sums[vector][at], len);
                } else {
                    isa.write(to, isa.read(to) - sums[vector][at]);
                }
            }
        }
    }
}

/// # Safety
/// The operands must have these sizes, and the rows of the matrix and of the vectors must be dense.
#[inline(always)]
unsafe fn by_rows<I: Simd, const MAGNITUDES: bool>(
    isa: I,
    operands: Operands<I::Real>,
    [rows, depth, count]: [usize; 3],
) {
    for band in 0..rows.div_ceil(4) {
        let (row, height, mut vector) = (4 * band, 4.min(rows - 4 * band), 0);
        // SAFETY: each tile lies within the rows and the vectors.
        unsafe {
            while const { I::REGISTERS >= 32 } && count - vector >= 4 {
                row_tile::<I, MAGNITUDES, 4>(isa, operands.from(row, 0, vector), height, depth);
                vector += 4;
            }
            while const { I::REGISTERS < 32 } && count - vector >= 2 {
                row_tile::<I, MAGNITUDES, 2>(isa, operands.from(row, 0, vector), height, depth);
                vector += 2;
            }
            for vector in vector..count {
                row_tile::<I, MAGNITUDES, 1>(isa, operands.from(row, 0, vector), height, depth);
            }
        }
    }
}

/// Takes `RUN` vectors through from one to four rows. The missing rows repeat the last.
///
/// # Safety
/// As for [`by_rows`], with the sizes of the tile.
#[inline(always)]
unsafe fn row_tile<I: Simd, const MAGNITUDES: bool, const RUN: usize>(
    isa: I,
    Operands { matrix, vectors, target }: Operands<I::Real>,
    height: usize,
    depth: usize,
) {
    let (mut sums, mut rows) = ([[isa.zero(); RUN]; 4], [matrix.start; 4]);
    for row in 0..4 {
        rows[row] = matrix.at(row.min(height - 1), 0);
    }
    macro_rules! add {
        ($term:expr, |$from:ident| $read:expr) => {{
            let mut factors = [isa.zero(); RUN];
            for vector in 0..RUN {
                let $from = vectors.at(vector, 0).add($term);
                factors[vector] = $read;
            }
            for row in 0..4 {
                let $from = rows[row].add($term);
                let value = unsigned::<I, MAGNITUDES>($read);
                for vector in 0..RUN {
                    sums[row][vector] = value.mul_add(factors[vector], sums[row][vector]);
                }
            }
        }};
    }
    // SAFETY: the caller vouches for the tile.
    unsafe {
        for part in 0..depth / I::LANES {
            add!(part * I::LANES, |from| isa.read(from));
        }
        if !depth.is_multiple_of(I::LANES) {
            add!(depth / I::LANES * I::LANES, |from| isa.read_partial(from, depth % I::LANES));
        }
        for row in 0..4 {
            for vector in 0..RUN {
                if row < height {
                    let to = target.at(vector, row);
                    *to = *to - sums[row][vector].reduce_sum();
                }
            }
        }
    }
}

#[inline(never)]
fn by_elements<T: Real>(
    matrix: View<T, 2>,
    vectors: View<T, 2>,
    mut target: ViewMut<T, 2>,
    magnitudes: bool,
) {
    let [rows, depth] = matrix.shape();
    for vector in 0..vectors.shape()[0] {
        for row in 0..rows {
            // In parts, so that a long sum is as accurate as those of the vector loops.
            for first in (0..depth).step_by(STREAMS) {
                let sum = (first..depth.min(first + STREAMS)).fold(T::ZERO, |sum, term| {
                    let value = matrix[[row, term]];
                    sum + if magnitudes { value.magnitude() } else { value }
                        * vectors[[vector, term]]
                });
                target[[vector, row]] = target[[vector, row]] - sum;
            }
        }
    }
}
