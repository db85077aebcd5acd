//! The vertex that moves a block below the diagonal from U into L.

use super::STRIP;
use super::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, ViewMut, Worker};

/// Moves a block of packed factors that lies below the diagonal into `lower`, and leaves zeros in
/// `upper` and in any further columns of `lower`. Workers share the rows.
#[derive(Debug)]
pub struct BlockSplitOf<'a, T: Real> {
    upper: ViewMut<'a, T, 2>,
    lower: ViewMut<'a, T, 2>,
}

impl<'a, T: Real> BlockSplitOf<'a, T> {
    /// Checks the two blocks.
    ///
    /// # Errors
    /// If the rows differ, or `lower` has fewer columns.
    #[inline]
    pub fn new(upper: ViewMut<'a, T, 2>, lower: ViewMut<'a, T, 2>) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("lower", [lower.shape()[0]], [upper.shape()[0]])?;
        ArgumentError::check_limit("upper", upper.shape()[1], lower.shape()[1])?;
        Ok(Self { upper, lower })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        let upper = self.upper.reborrow().slice(0, share.clone());
        let (lower, beyond) = self.lower.reborrow().slice(0, share).split_at(1, upper.shape()[1]);
        clear(beyond);
        if upper.is_empty() {
            return;
        }
        T::run_copy(level, T::input(upper.as_view()), lower);
        clear(upper);
    }
}

impl<T: Real> Split for BlockSplitOf<'_, T> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.upper.shape()[0], STRIP)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (upper, later_upper) = self.upper.split_at(0, at);
        let (lower, later_lower) = self.lower.split_at(0, at);
        (Self { upper, lower }, Self { upper: later_upper, lower: later_lower })
    }
}

/// Fills a matrix with zeros, in the order of its memory.
fn clear<T: Real>(matrix: ViewMut<T, 2>) {
    if matrix.is_empty() {
        return;
    }
    let mut lines =
        if matrix.strides()[0] < matrix.strides()[1] { matrix.permute([1, 0]) } else { matrix };
    let [count, len] = lines.shape();
    for line in 0..count {
        if lines.has_dense_rows() {
            lines.row_mut(line).fill(T::ZERO);
        } else {
            (0..len).for_each(|at| lines[[line, at]] = T::ZERO);
        }
    }
}
