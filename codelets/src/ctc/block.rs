//! A block of the lattice, and the layout of its rows and columns.
//!
//! Pairs are striped: with `V` vectors to a row, pair `p` of the block is lane `p / V` of vector
//! `p % V`. A pair's neighbour is then the same lane of the next vector, and a frame needs one lane shift.

use core::ops::Range;

use super::scaled::ZERO;
use super::{MAX_CLASSES, MAX_FRAMES, MAX_LABELS, check_below, padded};
use crate::{ArgumentError, Level};

/// The way that a recursion runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// α: from the first frame and pair to the last.
    Forward,
    /// β: from the last frame and pair to the first.
    Backward,
}

/// The words of the states of `pairs` pairs at one frame.
#[inline]
pub fn row_len(pairs: usize) -> usize {
    padded(pairs).saturating_mul(4)
}

/// The words of the boundary between two blocks over `frames` frames.
#[inline]
pub fn column_len(frames: usize) -> usize {
    frames.saturating_mul(2)
}

/// The words of a block's stored α or β.
#[inline]
pub fn table_len(frames: usize, pairs: usize) -> usize {
    // The labels at each frame, and the blanks once for each strip of four or more frames.
    padded(pairs).saturating_mul(frames.saturating_add(frames.div_ceil(4))).saturating_mul(2)
}

/// The words of a block's best-path choices, at two bits a pair.
#[inline]
pub fn choices_len(frames: usize, pairs: usize) -> usize {
    (padded(pairs) / 16).saturating_mul(frames)
}

/// Sets a column to probability zero, as it enters the first block of a sweep.
#[inline]
pub fn clear_column(column: &mut [f32]) {
    column.as_chunks_mut().0.fill(ZERO);
}

/// A range of one target's pairs, over a run of frames.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub(super) frames: usize,
    pub(super) labels: &'a [u32],
    pub(super) first: usize,
    pub(super) width: usize,
    pub(super) classes: usize,
    pub(super) blank: usize,
}

impl<'a> Block<'a> {
    /// The block of `pairs` within the whole target `labels`. The labels and `blank` are rows of an
    /// emission table of `classes` rows.
    ///
    /// # Errors
    /// If `pairs` is empty or ends after the final blank, a label of the block or the blank is not
    /// below `classes`, or a size is past its limit.
    #[inline]
    pub fn new(
        frames: usize,
        labels: &'a [u32],
        pairs: Range<usize>,
        classes: usize,
        blank: usize,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("frames", frames, MAX_FRAMES)?;
        ArgumentError::check_limit("labels", labels.len(), MAX_LABELS)?;
        ArgumentError::check_limit("classes", classes, MAX_CLASSES)?;
        ArgumentError::check_limit("pairs", pairs.end, labels.len() + 1)?;
        ArgumentError::check(!pairs.is_empty(), "pairs", pairs.start, "a start before the end")?;
        ArgumentError::check_blank(blank, classes)?;
        check_below("labels", &labels[pairs.start..pairs.end.min(labels.len())], classes)
            .map_err(|error| error.at_position(pairs.start + error.position.unwrap_or(0)))?;
        Ok(Self { frames, labels, first: pairs.start, width: pairs.len(), classes, blank })
    }

    /// Sets `row` to the states before the first frame or, backward, after the last one.
    ///
    /// # Errors
    /// If `row` is shorter than [`row_len`].
    pub fn start_row(
        &self,
        level: Level,
        direction: Direction,
        row: &mut [f32],
    ) -> Result<(), ArgumentError> {
        self.clear_row(level, row)?;
        let pair = if direction == Direction::Forward { 0 } else { self.labels.len() };
        if self.contains(pair) {
            row[self.blank_word(level.lanes(), pair - self.first) + level.lanes()] =
                f32::from_bits(0);
        }
        Ok(())
    }

    /// Sets `row` to probability zero, which is all that a block outside the band of live states needs.
    ///
    /// # Errors
    /// If `row` is shorter than [`row_len`].
    pub fn clear_row(&self, level: Level, row: &mut [f32]) -> Result<(), ArgumentError> {
        ArgumentError::check_length("row", row.len(), row_len(self.width))?;
        for (index, vector) in
            row[..row_len(self.width)].chunks_exact_mut(level.lanes()).enumerate()
        {
            vector.fill(ZERO[index % 2]);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn contains(&self, pair: usize) -> bool {
        (self.first..self.first + self.width).contains(&pair)
    }

    #[inline(always)]
    pub(super) fn vectors(&self, lanes: usize) -> usize {
        self.width.div_ceil(lanes)
    }

    /// Where a row keeps the blank mantissa of the block's pair `offset`. The blank exponent, label
    /// mantissa and label exponent follow at intervals of `lanes`.
    #[inline(always)]
    pub(super) fn blank_word(&self, lanes: usize, offset: usize) -> usize {
        let vectors = self.vectors(lanes);
        offset % vectors * 4 * lanes + offset / vectors
    }

    /// Whether a path may go from the label before `pair` straight to its label.
    #[inline(always)]
    pub(super) fn may_skip_into(&self, pair: usize) -> bool {
        pair > 0 && pair < self.labels.len() && self.labels[pair] != self.labels[pair - 1]
    }
}
