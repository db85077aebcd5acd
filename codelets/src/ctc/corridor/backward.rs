//! The way back through the corridor: β with the posteriors, or the best path.
//!
//! Between two strips both α and β are known, so β's window keeps only the vectors whose paths matter.

use core::ops::Range;

use super::{Corridor, clear, exponents, piece_len, record_len, words};
use crate::ctc::Total;
use crate::ctc::frames::StripFrames;
use crate::ctc::recursion::{Mode, RowStep};
use crate::ctc::scaled::{Scaled, ZERO, normalise};
use crate::ctc::stripes::scatter;
use crate::simd::prelude::*;

/// α after a strip's last frame.
struct Edge<'a> {
    window: Range<usize>,
    row: &'a [f32],
}

impl Edge<'_> {
    /// The blanks or the labels of any vector.
    #[inline(always)]
    fn states<I: Isa>(&self, isa: I, vector: usize, labels: bool) -> Scaled<I> {
        if !self.window.contains(&vector) {
            return Scaled::splat(isa, ZERO);
        }
        let first = (4 * (vector - self.window.start) + 2 * usize::from(labels)) * I::LANES;
        Scaled::load(isa, &self.row[first..])
    }

    /// Whether all paths that cross the edge into one vector of `beta` are negligible.
    #[inline(always)]
    fn is_negligible<I: Isa>(&self, isa: I, beta: &[f32], vector: usize, total: Total) -> bool {
        let labels = self.states(isa, vector, true);
        let previous = labels.shift_up(self.states(isa, vector.wrapping_sub(1), true));
        let alpha =
            self.states(isa, vector, false).exponent.max(labels.exponent).max(previous.exponent);
        (alpha + exponents(isa, beta, vector)).lt(isa.splat_int(total.negligible_exponent())).all()
    }
}

impl Corridor<'_> {
    #[inline(always)]
    pub(super) fn form_posteriors<I: Isa>(
        &mut self,
        isa: I,
        frames: usize,
        emissions: &[f32],
        total: Total,
        sums: &mut [f32],
    ) -> Option<()> {
        let (block, inverse_total) = (self.pairs.block, total.inverse());
        for step in (0..frames.div_ceil(I::LANES)).rev() {
            let strip = self.pairs.strip::<I>(emissions, frames, step * I::LANES);
            let sums = &mut sums[block.classes * step * I::LANES..][..block.classes * I::LANES];
            self.frame -= strip.frames;
            let recorded = self.window_of(self.frame / I::LANES);
            let record = self.table.pop(recorded.len() * record_len(I::LANES, false))?;
            let (table, row) = record.split_at(recorded.len() * 2 * I::LANES * I::LANES);
            let (edge, mut live) = (Edge { window: recorded.clone(), row }, self.window.clone());
            while live.len() > 1 && edge.is_negligible(isa, self.beta, live.start, total) {
                live.start += 1;
            }
            while live.len() > 1 && edge.is_negligible(isa, self.beta, live.end - 1, total) {
                live.end -= 1;
            }
            let window =
                live.start.saturating_sub(1).max(recorded.start)..live.end.min(recorded.end);
            if window.is_empty() {
                return None;
            }
            if window.start < live.start {
                clear(isa, &mut self.beta[words::<I>(window.start..live.start)]);
            }

            let (mut column, mut blank_posterior) = ([ZERO; MAX_LANES], isa.zero());
            for vector in window.start..live.end.min(window.end + 1) {
                let states = &self.beta[words::<I>(vector..vector + 1)];
                let blanks = Scaled::load(isa, states);
                let either =
                    blanks.combine(isa, false, Scaled::load(isa, &states[2 * I::LANES..])).0;
                let alpha = edge.states(isa, vector, false);
                blank_posterior = blank_posterior
                    + either.product_to_float(isa, alpha, Scaled::splat(isa, inverse_total));
                if vector == window.end {
                    // A path at full speed leaves α's window in the step that crosses the edge.
                    let may_skip = block.may_skip_into(vector * I::LANES);
                    column[strip.frames - 1] = if may_skip { either } else { blanks }.first();
                }
            }
            let blanks = &mut sums[block.blank * I::LANES..];
            blanks[strip.frames - 1] += blank_posterior.reduce_sum();

            let (needs_column, entry_bytes) = (
                window.len() > piece_len::<I>() || live.end > window.end,
                RowStep::<I>::table_bytes(false),
            );
            for index in (0..window.len().div_ceil(piece_len::<I>())).rev() {
                let first = window.start + index * piece_len::<I>();
                let piece = first..window.end.min(first + piece_len::<I>());
                let targets = &self.pairs.sources[piece.start * I::LANES..piece.end * I::LANES];
                let mut frames = self.pairs.frames(isa, strip, piece, self.beta);
                frames.column = needs_column.then_some(&mut column);
                let skipped = (first - recorded.start) * entry_bytes;
                frames.table = table.as_ptr().cast::<u8>().cast_mut().wrapping_add(skipped);
                (frames.frame_bytes, frames.inverse_total) =
                    (recorded.len() * entry_bytes, inverse_total);
                // SAFETY: the row and the emissions are cut to the piece, which lies within the window
                // of the record. That is only read. The targets are the block's checked labels, or zero.
                unsafe {
                    StripFrames::advancer_in_order::<I>(false, Mode::Posterior)(&mut frames, isa);
                    scatter(isa, frames.labels, targets, sums);
                }
                normalise(isa, frames.row);
            }
            self.cells += (window.len() * I::LANES * strip.frames) as u64;
            self.window = window;
        }
        Some(())
    }

    /// Follows the recorded choices back over the frames of `path`.
    pub(super) fn follow(&mut self, path: &mut [u32]) -> Option<()> {
        let (lanes, block) = (self.level.lanes(), self.pairs.block);
        for strip in path.chunks_mut(lanes).rev() {
            self.frame -= strip.len();
            let window = self.window_of(self.frame / lanes);
            let choices: &[u8] =
                bytemuck::must_cast_slice(self.table.pop(window.len() * record_len(lanes, true))?);
            let pairs = window.start * lanes..window.end * lanes;
            for (frame, row) in strip.iter_mut().enumerate().rev() {
                let pair = self.cursor.pair();
                pairs.contains(&pair).then_some(())?;
                // Each vector has its blanks' bits and then its labels'. The lanes are a power of two.
                let bit = 2 * (frame * pairs.len() + pair - pairs.start) - (pair & (lanes - 1));
                let moved = |bit: usize| choices[bit / 8] >> (bit % 8) & 1 == 1;
                *row = self.cursor.row(block);
                self.cursor.step_back(block, moved(bit), moved(bit + lanes));
            }
        }
        Some(())
    }
}
