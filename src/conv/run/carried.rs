//! A block whose sums have several parts, which are added in `f64`: the pieces of a long sum, and
//! the gradients of the copies that padding made of an input.

use std::ops::Range;

use super::epilogue::Fusion;
use super::panels::sums_view;
use super::result::Filter;
use super::stage::Laps;
use super::tile::Tile;
use crate::arrays::{array_of, ranges_of};
use crate::conv::plan::buffers::{Room, padded_shape, sums_len};
use crate::conv::plan::problem::{Subproblem, digits};
use crate::plan::sizes::product;
use crate::schedule::TileResult;

/// Adds `recent` to the start of `total`.
pub(super) fn carry(recent: &[f32], total: &mut [f64]) {
    for (total, &recent) in total.iter_mut().zip(recent) {
        *total += f64::from(recent);
    }
}

/// Adds the start of `total` to `recent`, and rounds once.
pub(super) fn settle(total: &[f64], recent: &mut [f32]) {
    for (&total, recent) in total.iter().zip(recent) {
        *recent = (total + f64::from(*recent)) as f32;
    }
}

impl Tile<'_> {
    /// The positions of `block` along an axis and of their copies, counted from the padding's start.
    fn with_copies(&self, block: &Subproblem, axis: usize) -> [Range<usize>; 3] {
        self.lowering.problem.axes[axis].with_copies(&block.positions[axis + 1])
    }

    pub(super) fn needs_carrying(&self, block: &Subproblem) -> bool {
        let has_copies =
            |axis| self.with_copies(block, axis)[1..].iter().any(|copies| !copies.is_empty());
        self.lowering.problem.is_long(block)
            || (self.lowering.problem.folds() && (0..3).any(has_copies))
    }

    /// Computes the block into `sums`, in the form of [`sums_view`].
    #[inline(never)]
    pub(super) fn carried_sums(
        &mut self,
        block: &Subproblem,
        filter: &Filter<'_>,
        (sums, total): (&mut [f32], &mut [f64]),
        room: &mut Room<'_>,
    ) -> TileResult {
        let (axes, unfolded) = (&self.lowering.problem.axes, self.lowering.unfolded());
        let mut tile = Tile {
            lowering: &unfolded,
            region: block.clone(),
            laps: Laps::start(None),
            ahead: Default::default(),
            ..*self
        };
        let ranges = self.lowering.in_result(block);
        let ([_, _, field @ .., row], len) = (padded_shape(&ranges), sums_len(&ranges));
        let mut filter = filter.clone();
        total[..len].fill(0.0);
        for copy in (0..27).map(|number| digits(number, [3; 3])) {
            let along = |i: usize| self.with_copies(block, i - 1)[copy[i - 1]].clone();
            let positions =
                ranges_of(|i| if i == 0 { block.positions[0].clone() } else { along(i) });
            let copies = Subproblem { positions, ..block.clone() };
            // No part is larger than the block, so each has all of its batch.
            for part in copies.blocks(block.position_lens(), [1; 4]) {
                for terms in unfolded.problem.short_sums(&part) {
                    let own = unfolded.in_result(&terms);
                    tile.sums(&terms, &filter, (sums_view(sums, &own)?, Fusion::NONE), room)?;
                    filter.bias = None;
                    let [repeats, batch, depth, height, width, _] = padded_shape(&own);
                    let rows = [repeats * batch, depth, height, width];
                    for (number, recent) in sums.chunks_exact(row).take(product(&rows)).enumerate()
                    {
                        let [sheet, place @ ..] = digits(number, rows);
                        let [z, y, x] = array_of(|i| {
                            axes[i].original(terms.positions[i + 1].start + place[i])
                                - block.positions[i + 1].start
                        });
                        carry(
                            recent,
                            &mut total
                                [(((sheet * field[0] + z) * field[1] + y) * field[2] + x) * row..],
                        );
                    }
                    tile.finish_block(&terms)?;
                }
            }
        }
        sums[..len].fill(0.0);
        settle(total, &mut sums[..len]);
        Ok(())
    }
}
