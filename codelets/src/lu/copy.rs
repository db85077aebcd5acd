//! Copies between layouts, which widen and find the largest magnitude on the way.
//!
//! Magnitudes are compared as integers, which puts NaN above infinity and so never loses it.

use super::prelude::*;
use crate::{View, ViewMut};

/// The start of a matrix, and the elements from one row and from one column to the next.
type Strided<P> = (P, [usize; 2]);

#[inline(always)]
pub(super) fn widest<I: Simd>(largest: I::Int, value: I::Float) -> I::Int {
    largest.max(value.abs().to_bits())
}

/// The largest lane, or NaN if there is one.
#[inline(always)]
pub(super) fn reduce<I: Simd>(_: I, largest: I::Int) -> I::Real {
    let lanes = largest.cast_float();
    if lanes.nan_lanes().any() { Scalar::NOT_A_NUMBER } else { lanes.reduce_max() }
}

/// Copies a matrix into one of its shape, and returns lanes whose largest is its largest magnitude.
#[inline(always)]
pub(super) fn copy<I: Simd, S: Storage>(
    isa: I,
    from: View<S, 2>,
    mut to: ViewMut<I::Real, 2>,
) -> I::Int {
    let ([rows, columns], source, target) = (from.shape(), from.strides(), to.strides());
    assert!(to.shape() == [rows, columns]);
    if from.is_empty() {
        return isa.splat_int(0);
    }
    let (from, to) = (from.as_ptr(), to.as_mut_ptr());
    // The source's dense axis goes last.
    let (source, target, count, len) = match source {
        [_, 1] => (source, target, rows, columns),
        _ => ([source[1], source[0]], [target[1], target[0]], columns, rows),
    };
    // SAFETY: each arm names the elements of the two views, which do not overlap.
    unsafe {
        match (source, target) {
            ([source, 1], [target, 1]) => lines(isa, (from, source), (to, target), count, len),
            ([source, 1], [1, target]) => crossed(isa, (from, source), (to, target), count, len),
            _ => isa.splat(elements((from, source), (to, target), count, len)).to_bits(),
        }
    }
}

/// [`copy`], compiled once for all callers whose copies are not worth inlining. It returns the
/// largest magnitude, or NaN.
pub(super) fn copy_outlined<I: Simd, S: Storage>(
    isa: I,
    from: View<S, 2>,
    to: ViewMut<I::Real, 2>,
) -> I::Real {
    outline!(isa, reduce(isa, copy(isa, from, to)))
}

/// The same from an input of any element type.
pub(super) fn copy_input<T: Width>(level: Level, from: View<T::Input, 2>, to: ViewMut<T, 2>) -> T {
    with_input!(T, from, |typed| dispatch_width!(T, level, |isa| copy_outlined(isa, typed, to)))
}

/// What a copy of `values` would return.
pub(super) fn largest<T: Width>(level: Level, values: &[T]) -> T {
    dispatch_width!(T, level, |isa| largest_of(isa, values))
}

#[inline(always)]
fn largest_of<I: Simd>(isa: I, values: &[I::Real]) -> I::Real {
    let (mut even, mut odd) = (isa.splat_int(0), isa.splat_int(0));
    let mut vectors = values.chunks_exact(I::LANES);
    for vector in vectors.by_ref() {
        (even, odd) = (odd, widest::<I>(even, isa.load(vector)));
    }
    reduce(isa, widest::<I>(even.max(odd), isa.load_partial(vectors.remainder())))
}

/// Turns `count` lines of `len` elements, `from_pitch` apart, into `len` lines of `count`, `to_pitch` apart.
#[inline(always)]
pub(super) fn transpose<I: Simd>(
    isa: I,
    from: &[I::Real],
    [count, len]: [usize; 2],
    from_pitch: usize,
    to: &mut [I::Real],
    to_pitch: usize,
) {
    let reach = |lines: usize, pitch: usize, len: usize| {
        (lines - 1).saturating_mul(pitch).saturating_add(len)
    };
    if count > 0 && len > 0 {
        assert!(
            reach(count, from_pitch, len) <= from.len() && reach(len, to_pitch, count) <= to.len()
        );
        // SAFETY: the lines lie within the slices.
        unsafe {
            crossed(isa, (from.as_ptr(), from_pitch), (to.as_mut_ptr(), to_pitch), count, len)
        };
    }
}

/// # Safety
/// `count` dense lines of `len` elements must be readable at `from` and writable at `to`, without overlap.
#[inline(always)]
unsafe fn lines<I: Simd, S: Storage>(
    isa: I,
    (from, source): (*const S, usize),
    (to, target): (*mut I::Real, usize),
    count: usize,
    len: usize,
) -> I::Int {
    let mut largest = isa.splat_int(0);
    // SAFETY: every access lies within a line.
    unsafe {
        if len == I::STRIP {
            for line in 0..count {
                for vector in 0..I::STRIP / I::LANES {
                    let value = isa.read(from.add(line * source + vector * I::LANES));
                    isa.write(to.add(line * target + vector * I::LANES), value);
                    largest = widest::<I>(largest, value);
                }
            }
            return largest;
        }
        for line in 0..count {
            let (from, to) = (from.add(line * source), to.add(line * target));
            if len < I::LANES {
                let value = isa.read_partial(from, len);
                isa.write_partial(to, value, len);
                largest = widest::<I>(largest, value);
                continue;
            }
            for vector in 0..len.div_ceil(I::LANES) {
                let start = (vector * I::LANES).min(len - I::LANES);
                let value = isa.read(from.add(start));
                isa.write(to.add(start), value);
                largest = widest::<I>(largest, value);
            }
        }
    }
    largest
}

/// Turns `count` dense lines of `len` elements into `len` dense lines of `count`.
///
/// # Safety
/// Those lines must be readable at `from` and writable at `to`, without overlap.
unsafe fn crossed<I: Simd, S: Storage>(
    isa: I,
    (from, source): (*const S, usize),
    (to, target): (*mut I::Real, usize),
    count: usize,
    len: usize,
) -> I::Int {
    outline!(isa, {
        let mut largest = isa.splat_int(0);
        // The outer loop takes the longer side, so that few streams of memory are open at once.
        let (across, along) = (count.div_ceil(I::LANES), len.div_ceil(I::LANES));
        for outer in 0..across.max(along) {
            for inner in 0..across.min(along) {
                let (line, at) = if across > along { (outer, inner) } else { (inner, outer) };
                // A last square overlaps the one before it, which is cheaper than a partial one.
                let line = (line * I::LANES).min(count.saturating_sub(I::LANES));
                let at = (at * I::LANES).min(len.saturating_sub(I::LANES));
                // SAFETY: the square is cut to the lines and their length.
                unsafe {
                    let (from, to) = (from.add(line * source + at), to.add(at * target + line));
                    if count.min(len) < I::LANES {
                        let (count, len) = (count.min(I::LANES), len.min(I::LANES));
                        let (from, to) = ((from, source as isize), (to, target as isize));
                        let mut square = [isa.zero(); MAX_LANES];
                        squares::read_partial_square(isa, from, [count, len], &mut square);
                        squares::write_lines(isa, to, &square[..len], count);
                        for line in 0..I::LANES {
                            largest = widest::<I>(largest, square[line]);
                        }
                        continue;
                    }
                    let square = squares::read_square(isa, from, source as isize);
                    for line in 0..I::LANES {
                        isa.write(to.add(line * target), square[line]);
                        largest = widest::<I>(largest, square[line]);
                    }
                }
            }
        }
        largest
    })
}

/// # Safety
/// Those rows and columns must be readable at `from` and writable at `to`.
#[inline(never)]
unsafe fn elements<S: Storage, T: Real>(
    (from, source): Strided<*const S>,
    (to, target): Strided<*mut T>,
    rows: usize,
    columns: usize,
) -> T {
    let mut largest = T::ZERO;
    for row in 0..rows {
        for column in 0..columns {
            // SAFETY: the element lies within the shape.
            unsafe {
                let value =
                    T::nearest(from.add(row * source[0] + column * source[1]).read().exact_f64());
                to.add(row * target[0] + column * target[1]).write(value);
                largest = value.magnitude().larger(largest);
            }
        }
    }
    largest
}

/// The rows to copy of one strip before moving to the next: a few where the other matrix is
/// row-major, so that both are walked in order, and otherwise all.
#[inline(always)]
pub(super) fn band(strides: [usize; 2], rows: usize) -> usize {
    if strides[0] > strides[1] { 16 } else { rows.max(1) }
}
