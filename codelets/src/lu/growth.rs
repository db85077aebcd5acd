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
            let [lower, upper] = [(lower, 1), (upper, 0)]
                .map(|(part, skip)| dispatch!(level, |isa| column_maxima(isa, part, skip)));
            for step in 0..STRIP {
                largest = largest.max(f64::from(lower[step].max(1.0)) * f64::from(upper[step]));
            }
        }
        largest
    }
}

/// The largest magnitude in each of up to sixteen columns, from `skip` rows below the diagonal.
#[inline(always)]
fn column_maxima<I: Isa>(isa: I, part: View<f32, 2>, skip: usize) -> [f32; STRIP] {
    let ([rows, columns], strides) = (part.shape(), part.strides());
    let (mut tile, mut maxima) = ([0.0f32; STRIP * STRIP], [0.0; STRIP]);
    for index in 0..rows.div_ceil(STRIP) {
        let (top, count) = (index * STRIP, STRIP.min(rows - index * STRIP));
        // SAFETY: these rows lie within the view, and fit the tile.
        unsafe {
            let from = (part.as_ptr().add(top * strides[0]), strides);
            copy_outlined(isa, from, (tile.as_mut_ptr(), [STRIP, 1]), [count, columns]);
        }
        if index == 0 {
            (0..STRIP).for_each(|row| tile[row * STRIP..][row + 1 - skip..STRIP].fill(0.0));
        }
        for vector in 0..STRIP / I::LANES {
            let (at, mut largest) = (vector * I::LANES, isa.zero());
            // Rows past `count` still hold the tile before, which changes no maximum.
            for row in 0..STRIP {
                largest = isa.load(&tile[row * STRIP + at..]).abs().max(largest);
            }
            largest = largest.max(isa.load(&maxima[at..]));
            isa.store(&mut maxima[at..], largest);
        }
    }
    maxima
}
