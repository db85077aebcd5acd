//! The vertex that measures pivot growth.

use core::ops::Range;

use super::STRIP;
use super::copy::copy_outlined;
use super::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, ViewMut, Worker};

/// Finds the largest `|L[i,k]| · |U[k,j]|` in the first `steps` steps of packed factors, L's
/// diagonal of ones included. Workers share the steps.
#[derive(Debug)]
pub struct GrowthOf<'a, T: Real> {
    factors: View<'a, T, 2>,
    steps: usize,
}

impl<'a, T: Real> GrowthOf<'a, T> {
    /// Checks the factors and the count of steps.
    ///
    /// # Errors
    /// If there are more steps than rows or columns.
    #[inline]
    pub fn new(factors: View<'a, T, 2>, steps: usize) -> Result<Self, ArgumentError> {
        let [rows, columns] = factors.shape();
        ArgumentError::check_limit("steps", steps, rows.min(columns))?;
        Ok(Self { factors, steps })
    }

    /// Returns the largest product of one worker's share. NaN is ignored.
    pub fn run(&mut self, level: Level, worker: Worker) -> f64 {
        T::run_growth(level, self.factors, share(self, level, worker))
    }
}

impl<T: Real> Split for GrowthOf<'_, T> {
    runs_without_scratch!(f64);

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.steps, STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let [rows, columns] = self.factors.shape();
        (
            Self { steps: at, ..self },
            Self { factors: self.factors.region([at..rows, at..columns]), steps: self.steps - at },
        )
    }
}

pub(super) fn growth<T: Width>(level: Level, factors: View<T, 2>, share: Range<usize>) -> f64 {
    let ([rows, columns], mut largest) = (factors.shape(), 0.0f64);
    for first in share.clone().step_by(STRIP) {
        let steps = first..share.end.min(first + STRIP);
        let lower = factors.region([first..rows, steps.clone()]);
        let upper = factors.region([steps, first..columns]).permute([1, 0]);
        let (lower, upper) = (column_maxima(level, lower, 1), column_maxima(level, upper, 0));
        for step in 0..STRIP {
            largest = largest.max(lower[step].exact_f64().max(1.0) * upper[step].exact_f64());
        }
    }
    largest
}

/// The largest magnitude in each of up to sixteen columns, from `skip` rows below the diagonal.
#[inline(never)]
fn column_maxima<T: Width>(level: Level, part: View<T, 2>, skip: usize) -> [T; STRIP] {
    let [rows, columns] = part.shape();
    let (mut tile, mut maxima) = ([T::ZERO; STRIP * STRIP], [T::ZERO; STRIP]);
    for top in (0..rows).step_by(STRIP) {
        let count = STRIP.min(rows - top);
        let rows = ViewMut::<T, 1>::from(&mut tile[..]).split_axis::<2>(0, [STRIP; 2]);
        let (from, to) = (part.slice(0, top..top + count), rows.region([0..count, 0..columns]));
        dispatch_width!(T, level, |isa| copy_outlined(isa, from, to));
        let tile = &mut tile[..count * STRIP];
        if top == 0 {
            for (diagonal, row) in tile.chunks_exact_mut(STRIP).enumerate() {
                row[diagonal + 1 - skip..].fill(T::ZERO);
            }
        }
        dispatch_width!(T, level, |isa| raise_maxima(isa, tile, &mut maxima));
    }
    maxima
}

#[inline(always)]
fn raise_maxima<I: Simd>(isa: I, rows: &[I::Real], maxima: &mut [I::Real; STRIP]) {
    for vector in 0..STRIP / I::LANES {
        let at = vector * I::LANES;
        let mut largest = isa.load(&maxima[at..]);
        for row in rows.chunks_exact(STRIP) {
            largest = isa.load(&row[at..]).abs().max(largest);
        }
        isa.store(&mut maxima[at..], largest);
    }
}
