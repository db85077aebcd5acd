//! The vertex that separates L from U on the diagonal.

use super::STRIP;
use super::block_split::BlockSplitOf;
use super::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, ViewMut, Worker};

/// Splits rows of packed factors whose diagonal begins in their first column. It moves what lies
/// below the diagonal of `upper` into `lower`, and writes the rest of `lower`: ones on the diagonal
/// and zeros elsewhere. Workers share the rows.
#[derive(Debug)]
pub struct CoreSplitOf<'a, T: Real> {
    upper: ViewMut<'a, T, 2>,
    lower: ViewMut<'a, T, 2>,
    /// The column in which the first row meets the diagonal: zero, unless it is a part.
    diagonal: usize,
}

impl<'a, T: Real> CoreSplitOf<'a, T> {
    /// `upper` holds just the columns that have multipliers.
    ///
    /// # Errors
    /// If the rows differ, or `lower` has fewer columns than rows.
    #[inline]
    pub fn new(upper: ViewMut<'a, T, 2>, lower: ViewMut<'a, T, 2>) -> Result<Self, ArgumentError> {
        let [rows, columns] = lower.shape();
        ArgumentError::check_shape("upper", [upper.shape()[0]], [rows])?;
        ArgumentError::check_limit("lower", rows, columns)?;
        Ok(Self { upper, lower, diagonal: 0 })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let (steps, share) = (self.upper.shape()[1], share(self, level, worker));
        for top in share.clone().step_by(STRIP) {
            let (band, moved) = (top..share.end.min(top + STRIP), (self.diagonal + top).min(steps));
            let upper = self.upper.reborrow().region([band.clone(), 0..moved]);
            let lower = self.lower.reborrow().slice(0, band.clone());
            BlockSplitOf::new(upper, lower)
                .expect("`new` checked the shapes")
                .run(level, Worker::WHOLE);
            for row in band {
                let diagonal = self.diagonal + row;
                for column in moved..diagonal.min(steps) {
                    self.lower[[row, column]] = core::mem::take(&mut self.upper[[row, column]]);
                }
                self.lower[[row, diagonal]] = T::ONE;
            }
        }
    }
}

impl<T: Real> Split for CoreSplitOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.upper.shape()[0], STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (upper, later_upper) = self.upper.split_at(0, at);
        let (lower, later_lower) = self.lower.split_at(0, at);
        (
            Self { upper, lower, ..self },
            Self { upper: later_upper, lower: later_lower, diagonal: self.diagonal + at },
        )
    }
}
