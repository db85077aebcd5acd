//! The vertex that measures pivot growth.

use super::copy::copy_outlined;
use super::strips::STRIP;
use crate::simd::prelude::*;
use crate::{ArgumentError, View, Worker};

/// Finds the largest `|L[i,k]| · |U[k,j]|` in the first `steps` steps of packed factors, L's
/// diagonal of ones included. Workers share the steps.
#[derive(Debug)]
pub struct Growth<'a> {
    factors: View<'a, f32, 2>,
    steps: usize,
}

impl<'a> Growth<'a> {
    /// Checks the factors and the count of steps.
    ///
    /// # Errors
    /// If there are more steps than rows or columns.
    #[inline]
    pub fn new(factors: View<'a, f32, 2>, steps: usize) -> Result<Self, ArgumentError> {
        let [rows, columns] = factors.shape();
        ArgumentError::check_limit("steps", steps, rows.min(columns))?;
        Ok(Self { factors, steps })
    }

    /// Returns the largest product of one worker's share. NaN is ignored.
    pub fn run(&mut self, level: Level, worker: Worker) -> f64 {
        let ([rows, columns], share) = (self.factors.shape(), worker.share(self.steps, STRIP));
        let mut largest = 0.0f64;
        for first in share.clone().step_by(STRIP) {
            let steps = first..share.end.min(first + STRIP);
            let lower = self.factors.region([first..rows, steps.clone()]);
            let upper = self.factors.region([steps, first..columns]).permute([1, 0]);
            let (lower, upper) = (column_maxima(level, lower, 1), column_maxima(level, upper, 0));
            for step in 0..STRIP {
                largest = largest.max(f64::from(lower[step].max(1.0)) * f64::from(upper[step]));
            }
        }
        largest
    }
}

/// The largest magnitude in each of up to sixteen columns, from `skip` rows below the diagonal.
#[inline(never)]
fn column_maxima(level: Level, part: View<f32, 2>, skip: usize) -> [f32; STRIP] {
    let ([rows, columns], strides) = (part.shape(), part.strides());
    let (mut tile, mut maxima) = ([0.0f32; STRIP * STRIP], [0.0; STRIP]);
    for top in (0..rows).step_by(STRIP) {
        let count = STRIP.min(rows - top);
        let from = (part.as_ptr().wrapping_add(top * strides[0]), strides);
        let to = (tile.as_mut_ptr(), [STRIP, 1]);
        // SAFETY: these rows lie within the view, and fit the tile.
        dispatch!(level, |isa| unsafe { copy_outlined(isa, from, to, [count, columns]) });
        let tile = &mut tile[..count * STRIP];
        if top == 0 {
            for (diagonal, row) in tile.chunks_exact_mut(STRIP).enumerate() {
                row[diagonal + 1 - skip..].fill(0.0);
            }
        }
        dispatch!(level, |isa| raise_maxima(isa, tile, &mut maxima));
    }
    maxima
}

#[inline(always)]
fn raise_maxima<I: Isa>(isa: I, rows: &[f32], maxima: &mut [f32; STRIP]) {
    for vector in 0..STRIP / I::LANES {
        let at = vector * I::LANES;
        let mut largest = isa.load(&maxima[at..]);
        for row in rows.chunks_exact(STRIP) {
            largest = isa.load(&row[at..]).abs().max(largest);
        }
        isa.store(&mut maxima[at..], largest);
    }
}
