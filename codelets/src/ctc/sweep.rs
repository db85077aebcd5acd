//! The checked operands that the six lattice vertices share.

use super::pass::Pass;
use super::{
    Block, Direction, Total, choices_len, column_len, emissions_len, padded, posteriors_len,
    row_len, table_len,
};
use crate::ArgumentError;
use crate::simd::prelude::*;

/// The temporary words of a [`Sweep`] over `pairs` pairs.
#[inline]
pub fn sweep_len(pairs: usize) -> usize {
    padded(pairs).saturating_mul(2 * MAX_LANES + 3)
}

/// What every lattice vertex needs: a block, its emissions, and its boundary values.
#[derive(Debug)]
pub struct Sweep<'a> {
    pub(super) block: Block<'a>,
    pub(super) emissions: &'a [f32],
    pub(super) row: &'a mut [f32],
    pub(super) column: Option<&'a mut [f32]>,
    pub(super) temp: &'a mut [f32],
}

/// Where a gradient vertex adds the posteriors. The sums start as zeros.
///
/// They are the labels' at every frame, and the blanks' at the last frame of each strip. There the
/// sums add up to one but for the recursions' rounding, which [`Gradient`](super::Gradient) divides
/// out. On periodic input that rounding would otherwise grow in proportion to the frames.
#[derive(Debug)]
pub struct Posteriors<'a> {
    pub(super) total: Total,
    pub(super) sums: &'a mut [f32],
    pub(super) by_state: bool,
}

impl<'a> Posteriors<'a> {
    /// `sums` has a row for each row of the emissions.
    #[inline]
    pub fn by_class(total: Total, sums: &'a mut [f32]) -> Self {
        Self { total, sums, by_state: false }
    }

    /// `sums` has a row for each pair of the target. The last is that of the blanks.
    #[inline]
    pub fn by_state(total: Total, sums: &'a mut [f32]) -> Self {
        Self { total, sums, by_state: true }
    }

    /// The count of rows, and the blanks' row.
    #[inline]
    pub(super) fn rows(&self, block: Block) -> (usize, usize) {
        if self.by_state {
            (block.labels.len() + 1, block.labels.len())
        } else {
            (block.classes, block.blank)
        }
    }
}

/// What a sweep does besides advancing.
#[derive(Debug)]
pub(super) enum Extra<'a> {
    Nothing,
    Record(&'a mut [f32]),
    Posterior(&'a [f32], Posteriors<'a>),
}

impl<'a> Sweep<'a> {
    /// `row` holds the states before the block's frames, in the sweep's direction, and gets those
    /// after them. `column` holds what the previous block of pairs passed on, and gets what this one
    /// passes on; a block of the whole target needs none.
    ///
    /// # Errors
    /// If a buffer is shorter than its `*_len` function says, or a part of a target has no column.
    #[inline]
    pub fn new(
        block: Block<'a>,
        emissions: &'a [f32],
        row: &'a mut [f32],
        column: Option<&'a mut [f32]>,
        temp: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_length(
            "emissions",
            emissions.len(),
            emissions_len(block.frames, block.classes),
        )?;
        ArgumentError::check_length("row", row.len(), row_len(block.width))?;
        if column.is_some() || block.width <= block.labels.len() {
            ArgumentError::check_length(
                "column",
                column.as_ref().map_or(0, |column| column.len()),
                column_len(block.frames),
            )?;
        }
        ArgumentError::check_length("temp", temp.len(), sweep_len(block.width))?;
        Ok(Self { block, emissions, row, column, temp })
    }

    /// The checks that [`Self::run`] relies on.
    #[inline]
    pub(super) fn check(&self, best: bool, extra: &Extra) -> Result<(), ArgumentError> {
        let Block { frames, width, .. } = self.block;
        match extra {
            Extra::Nothing => Ok(()),
            Extra::Record(choices) if best => {
                ArgumentError::check_length("choices", choices.len(), choices_len(frames, width))
            }
            Extra::Record(table) => {
                ArgumentError::check_length("table", table.len(), table_len(frames, width))
            }
            Extra::Posterior(table, posteriors) => {
                ArgumentError::check_length("table", table.len(), table_len(frames, width))?;
                let needed = posteriors_len(frames, posteriors.rows(self.block).0);
                ArgumentError::check_length("sums", posteriors.sums.len(), needed)
            }
        }
    }

    /// # Safety
    /// `extra` must have passed [`Self::check`] for `best`, and hold no posteriors if `best`.
    pub(super) unsafe fn run(
        &mut self,
        level: Level,
        direction: Direction,
        best: bool,
        extra: &mut Extra,
    ) {
        dispatch!(level, |isa| {
            let mut pass = Pass::new(isa, self, direction, best, extra);
            // SAFETY: the constructor checked the sweep, and the caller `extra`.
            unsafe { pass.run(extra) }
        })
    }
}
