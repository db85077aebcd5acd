//! The vertex that measures a matrix in the 1-norm.

use super::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{View, Worker};

/// Finds the largest sum of a column's magnitudes, adding in `f64`. Workers share the columns.
#[derive(Debug)]
pub struct Norm<'a, T: Real>(View<'a, T::Input, 2>);

impl<'a, T: Real> Norm<'a, T> {
    /// Takes a matrix of any shape and layout.
    #[inline]
    pub fn new(matrix: View<'a, T::Input, 2>) -> Self {
        Self(matrix)
    }

    /// Returns the largest sum of one worker's share, or NaN if it holds one.
    pub fn run(&mut self, level: Level, worker: Worker) -> f64 {
        T::run_norm(level, self.0.slice(1, share(self, level, worker)))
    }
}

impl<T: Real> Split for Norm<'_, T> {
    runs_without_scratch!(f64);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.0.shape()[1], T::STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (early, late) = self.0.split_at(1, at);
        (Self(early), Self(late))
    }
}

/// The loops are plain, for the compiler to vectorise: they widen each element to `f64`.
pub(super) fn norm<T: Width>(level: Level, matrix: View<T::Input, 2>) -> f64 {
    if matrix.is_empty() {
        return 0.0;
    }
    match super::width::typed::<T, T, 2>(matrix) {
        Some(matrix) if matrix.len() > 64 && matrix.has_dense_rows() => {
            dispatch!(level, |isa| by_rows(matrix))
        }
        Some(matrix) if matrix.len() > 64 && matrix.strides()[0] == 1 => {
            dispatch!(level, |isa| by_columns(matrix))
        }
        _ => with_input!(T, matrix, |typed| by_elements(typed)),
    }
}

/// The larger of two magnitudes, or NaN if either is.
#[inline(always)]
fn larger(first: f64, second: f64) -> f64 {
    f64::from_bits(first.abs().to_bits().max(second.abs().to_bits()))
}

#[inline(always)]
fn by_rows<T: Real>(matrix: View<T, 2>) -> f64 {
    const BAND: usize = 512;
    let ([rows, columns], mut largest) = (matrix.shape(), 0.0);
    for band in 0..columns.div_ceil(BAND) {
        let sums = &mut [0.0; BAND][..BAND.min(columns - band * BAND)];
        for row in 0..rows {
            let values = &matrix.row(row)[band * BAND..][..sums.len()];
            for column in 0..sums.len() {
                sums[column] += values[column].exact_f64().abs();
            }
        }
        largest = sums.iter().fold(largest, |largest, &sum| larger(largest, sum));
    }
    largest
}

#[inline(always)]
fn by_columns<T: Real>(matrix: View<T, 2>) -> f64 {
    const SUMS: usize = 16;
    let (columns, mut largest) = (matrix.permute([1, 0]), 0.0);
    for column in 0..columns.shape()[0] {
        let ((runs, rest), mut sums) = (columns.row(column).as_chunks::<SUMS>(), [0.0; SUMS]);
        for run in runs {
            for at in 0..SUMS {
                sums[at] += run[at].exact_f64().abs();
            }
        }
        let rest: f64 = rest.iter().map(|value| value.exact_f64().abs()).sum();
        largest = larger(largest, sums.iter().sum::<f64>() + rest);
    }
    largest
}

fn by_elements<S: Storage>(matrix: View<S, 2>) -> f64 {
    let [rows, columns] = matrix.shape();
    let sum = |column| (0..rows).map(|row| matrix[[row, column]].exact_f64().abs()).sum();
    (0..columns).map(sum).fold(0.0, larger)
}

/// How a condition estimate scales the vectors that it solves for.
///
/// With the root of the matrix's norm, neither the solutions nor the products on the way to them
/// leave the range of `T` just because the matrix is very large or very small.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Probe<T> {
    pub scale: T,
    norm: f64,
}

impl<T: Real> Probe<T> {
    #[inline]
    pub fn new(norm: f64) -> Self {
        Self { scale: T::nearest(libm::sqrt(norm)), norm }
    }

    /// The reciprocal condition number, from `scale` times the inverse's norm. Any trouble gives zero.
    #[inline]
    pub fn rcond(self, scaled_inverse_norm: f64) -> f64 {
        let rcond = self.scale.exact_f64() / self.norm / scaled_inverse_norm;
        if rcond.is_finite() { rcond.min(1.0) } else { 0.0 }
    }
}
