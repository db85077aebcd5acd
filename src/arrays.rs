//! Builds small arrays of plain values.
//!
//! The standard library's `map` and `from_fn` expand into eight functions for each closure, to drop
//! elements on a panic. Over this crate, that is an eighth of the build.

use std::ops::Range;

/// Like `array::from_fn`. There is at least one element.
#[inline]
pub(crate) fn array_of<T: Copy, const N: usize>(element: impl Fn(usize) -> T) -> [T; N] {
    let mut array = [element(0); N];
    for index in 1..N {
        array[index] = element(index);
    }
    array
}

/// The same for ranges, which are not `Copy`.
#[inline]
pub(crate) fn ranges_of<const N: usize>(
    range: impl Fn(usize) -> Range<usize>,
) -> [Range<usize>; N] {
    let mut ranges = [const { 0..0 }; N];
    for index in 0..N {
        ranges[index] = range(index);
    }
    ranges
}

/// The ranges that cover `shape`.
pub(crate) fn whole<const N: usize>(shape: [usize; N]) -> [Range<usize>; N] {
    ranges_of(|axis| 0..shape[axis])
}

/// The shape that `ranges` cover.
pub(crate) fn lens<const N: usize>(ranges: &[Range<usize>; N]) -> [usize; N] {
    array_of(|axis| ranges[axis].len())
}

/// Counts as a cost model takes them.
pub(crate) fn reals<const N: usize>(counts: [usize; N]) -> [f64; N] {
    array_of(|index| counts[index] as f64)
}
