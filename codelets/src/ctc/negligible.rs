//! Finds the blocks that the second pass may skip, from α and β at their edges.

use super::scaled::ALIVE;
use super::{Block, Direction, Total, column_len, row_len};
use crate::{ArgumentError, Level};

fn exponent(word: f32) -> i32 {
    word.to_bits() as i32
}

impl Block<'_> {
    /// Whether all that enters the block is zero, so that a sweep would leave it so.
    #[doc(hidden)]
    pub fn is_dead(&self, level: Level, row: &[f32], column: &[f32]) -> bool {
        let (lanes, is_zero) = (level.lanes(), |&word: &f32| exponent(word) < ALIVE);
        let mut states = row.chunks_exact(2 * lanes).take(2 * self.vectors(lanes));
        states.all(|states| states[lanes..].iter().all(is_zero))
            && column.iter().skip(1).step_by(2).take(self.frames).all(is_zero)
    }

    /// Clears the `row` that a sweep in `direction` has left, if the paths through its states are
    /// negligible. The other recursion entered the block there, with `other_row` and `other_column`.
    ///
    /// # Errors
    /// If a row or the column is too short.
    #[doc(hidden)]
    pub fn clear_negligible(
        &self,
        level: Level,
        direction: Direction,
        row: &mut [f32],
        [other_row, other_column]: [&[f32]; 2],
        total: Total,
    ) -> Result<(), ArgumentError> {
        ArgumentError::check_length("row", row.len().min(other_row.len()), row_len(self.width))?;
        ArgumentError::check_length("column", other_column.len(), column_len(self.frames.max(1)))?;
        let (lanes, forward) = (level.lanes(), direction == Direction::Forward);
        // A step across the edge stays in its pair, or comes from the neighbour that is visited before it.
        let mut neighbour =
            exponent(other_column[if forward { 2 * self.frames.max(1) - 1 } else { 1 }]);
        for rank in 0..self.width {
            let offset = if forward { self.width - 1 - rank } else { rank };
            let word = self.blank_word(lanes, offset) + lanes;
            let larger = |row: &[f32]| exponent(row[word]).max(exponent(row[word + 2 * lanes]));
            let other = larger(other_row);
            if larger(row).saturating_add(other.max(neighbour)) >= total.negligible_exponent() {
                return Ok(());
            }
            neighbour = other;
        }
        self.clear_row(level, row)
    }
}
