//! The addition of partial sums.

use super::contraction::{PANEL_GRAIN, check_dense_rows};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, View, Worker};

/// The elements of the total that stay in the first-level cache while every row passes.
const BLOCK: usize = 2048;

/// Adds the rows of `partials` to `total`, first row first. Workers share the columns.
#[derive(Debug)]
pub struct Reduce<'a> {
    partials: View<'a, f32, 2>,
    total: &'a mut [f32],
}

impl<'a> Reduce<'a> {
    /// Takes any number of rows, each as long as `total`.
    ///
    /// # Errors
    /// If the rows have another length, or gaps.
    pub fn new(partials: View<'a, f32, 2>, total: &'a mut [f32]) -> Result<Self, ArgumentError> {
        let shape = partials.shape();
        ArgumentError::check_shape("partials", shape, [shape[0], total.len()])?;
        check_dense_rows("partials", partials.has_dense_rows())?;
        Ok(Self { partials, total })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        for start in share.clone().step_by(BLOCK) {
            let block = start..share.end.min(start + BLOCK);
            for row in 0..self.partials.shape()[0] {
                let partial = &self.partials.row(row)[block.clone()];
                let total = &mut self.total[block.clone()];
                dispatch!(level, |isa| add(isa, partial, total));
            }
        }
    }
}

impl Split for Reduce<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.total.len(), PANEL_GRAIN)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (partials, later_partials) = self.partials.split_at(1, at);
        let (total, later_total) = self.total.split_at_mut(at);
        (Self { partials, total }, Self { partials: later_partials, total: later_total })
    }
}

#[inline(always)]
fn add<I: Isa>(isa: I, partial: &[f32], total: &mut [f32]) {
    let (mut partial, mut total) =
        (partial.chunks_exact(I::LANES), total.chunks_exact_mut(I::LANES));
    for (partial, total) in (&mut partial).zip(&mut total) {
        isa.store(total, isa.load(total) + isa.load(partial));
    }
    let (partial, total) = (partial.remainder(), total.into_remainder());
    isa.store_partial(total, isa.load_partial(total) + isa.load_partial(partial));
}
