//! Carries a row across a block, a strip of frames at a time. The six lattice vertices share this body.

use super::frames::StripFrames;
use super::recursion::{Mode, RowStep};
use super::scaled::{Scaled, ZERO, normalise};
use super::stripes::{gather, scatter, stripe_labels, stripe_pairs};
use super::sweep::{Extra, Posteriors, Sweep};
use super::{Block, Direction};
use crate::simd::prelude::*;

/// One sweep, with its temporary words laid out for one instruction set.
pub(super) struct Pass<'a, I: Isa> {
    isa: I,
    block: Block<'a>,
    direction: Direction,
    best: bool,
    mode: Mode,
    emissions: &'a [f32],
    row: &'a mut [f32],
    column: Option<&'a mut [[f32; 2]]>,
    /// For each pair in striped order: whether a path may skip into it, its row of the emissions,
    /// and its row of the posteriors.
    skips: &'a [f32],
    sources: &'a [u32],
    targets: &'a [u32],
    /// The labels' emissions over the current strip, and then their posteriors.
    labels: &'a mut [f32],
    table: *mut u8,
    /// The bytes that one frame takes in the table.
    frame_bytes: usize,
    inverse_total: [f32; 2],
    /// Where the row keeps the last pair's label, and the blank of the first lane past the pairs.
    last_label: usize,
    first_spare: Option<usize>,
}

impl<'a, I: Isa> Pass<'a, I> {
    #[inline(always)]
    pub(super) fn new(
        isa: I,
        sweep: &'a mut Sweep,
        direction: Direction,
        best: bool,
        extra: &mut Extra,
    ) -> Self {
        let (block, lanes) = (sweep.block, I::LANES);
        let vectors = block.vectors(lanes);
        let (stripes, labels) = sweep.temp.split_at_mut(3 * vectors * lanes);
        let (skips, rows) = stripes.split_at_mut(vectors * lanes);
        let (sources, targets) =
            bytemuck::must_cast_slice_mut::<f32, u32>(rows).split_at_mut(vectors * lanes);
        stripe_labels(isa, block, skips, sources);
        let (mode, table, inverse_total) = match extra {
            Extra::Nothing => (Mode::Advance, core::ptr::null_mut(), ZERO),
            Extra::Record(table) => (Mode::Record, table.as_mut_ptr().cast::<u8>(), ZERO),
            Extra::Posterior(table, posteriors) => {
                if posteriors.by_state {
                    stripe_pairs(block, lanes, targets);
                } else {
                    targets.copy_from_slice(sources);
                }
                (Mode::Posterior, table.as_ptr().cast_mut().cast(), posteriors.total.inverse())
            }
        };
        Self {
            isa,
            block,
            direction,
            best,
            mode,
            emissions: sweep.emissions,
            row: &mut sweep.row[..4 * vectors * lanes],
            column: sweep.column.as_deref_mut().map(|column| column.as_chunks_mut().0),
            skips,
            sources,
            targets,
            labels,
            table,
            frame_bytes: vectors * RowStep::<I>::table_bytes(best),
            inverse_total,
            last_label: block.blank_word(lanes, block.width - 1) + 2 * lanes,
            first_spare: (block.width < vectors * lanes)
                .then(|| block.blank_word(lanes, block.width)),
        }
    }

    /// # Safety
    /// `extra` must be the one that the pass was made with, and have passed [`Sweep::check`].
    #[inline(always)]
    pub(super) unsafe fn run(&mut self, extra: &mut Extra) {
        let (backward, strips) =
            (self.direction == Direction::Backward, self.block.frames.div_ceil(I::LANES));
        let keeps_blanks = self.mode != Mode::Advance && !self.best;
        for step in 0..strips {
            let start = I::LANES * if backward { strips - 1 - step } else { step };
            let (count, mut blank_posterior) = (I::LANES.min(self.block.frames - start), 0.0);
            // SAFETY: the table was checked, and the strip is one of the block's.
            unsafe {
                if backward && keeps_blanks {
                    blank_posterior = self.blanks_at_edge::<true>(start);
                }
                self.advance(start, count);
                if !backward && keeps_blanks {
                    blank_posterior = self.blanks_at_edge::<false>(start);
                }
            }
            if let Extra::Posterior(_, posteriors) = extra {
                self.add_posteriors(posteriors, start, count, blank_posterior);
            }
        }
    }

    /// Carries the row across `count` frames from `start` on, and then normalises it.
    ///
    /// # Safety
    /// The table must have passed [`Sweep::check`], and the frames must be a strip of the block.
    #[inline(always)]
    unsafe fn advance(&mut self, start: usize, count: usize) {
        let (isa, Block { classes, blank, .. }) = (self.isa, self.block);
        let emissions = &self.emissions[2 * classes * start..][..2 * classes * I::LANES];
        // SAFETY: the sources are the block's checked labels, or zero.
        unsafe { gather(isa, emissions, self.sources, self.labels) };
        let mut frames = StripFrames {
            count,
            row: self.row,
            column: self.column.as_deref_mut().map(|column| &mut column[start..][..count]),
            skips: self.skips,
            blanks: &emissions[2 * blank * I::LANES..][..2 * I::LANES],
            labels: self.labels,
            table: self.table.wrapping_add(start * self.frame_bytes),
            frame_bytes: self.frame_bytes,
            inverse_total: self.inverse_total,
            last_label: self.last_label,
            first_spare: self.first_spare,
        };
        // SAFETY: the sweep's constructor checked the row and the temporary words, and the caller
        // the table, for the most lanes of any level. A shared table is only read.
        unsafe {
            StripFrames::advancer::<I>(self.direction, self.best, self.mode)(&mut frames, isa)
        };
        normalise(isa, self.row);
    }

    /// Records the blanks at the last frame of the strip that begins at `start` or, given the other
    /// recursion's, adds up their posteriors.
    ///
    /// # Safety
    /// There must be a table of states that has passed [`Sweep::check`], and such a strip.
    #[inline(always)]
    unsafe fn blanks_at_edge<const BACKWARD: bool>(&mut self, start: usize) -> f32 {
        let (isa, mut sum) = (self.isa, self.isa.zero());
        if BACKWARD && let Some(word) = self.first_spare {
            [self.row[word], self.row[word + I::LANES]] = ZERO;
        }
        let entries =
            self.table.wrapping_add((self.block.frames + start / I::LANES) * self.frame_bytes);
        let inverse_total = Scaled::splat(isa, self.inverse_total);
        for (vector, states) in self.row.chunks_exact(4 * I::LANES).enumerate() {
            let mut blanks = Scaled::load(isa, states);
            if BACKWARD {
                blanks = blanks.combine(isa, false, Scaled::load(isa, &states[2 * I::LANES..])).0;
            }
            // SAFETY: after its frames, the table has a row for each strip of any level. A shared
            // table is only read.
            unsafe {
                let entry = entries.cast::<f32>().add(2 * vector * I::LANES);
                if self.mode == Mode::Posterior {
                    sum =
                        sum + blanks.product_to_float(isa, Scaled::read(isa, entry), inverse_total);
                } else {
                    blanks.write(isa, entry);
                }
            }
        }
        sum.reduce_sum()
    }

    /// Adds the posteriors that a strip left to their rows, and the blanks' at its last frame.
    #[inline(always)]
    fn add_posteriors(
        &self,
        posteriors: &mut Posteriors,
        start: usize,
        count: usize,
        blank_posterior: f32,
    ) {
        let (isa, (rows, blank)) = (self.isa, posteriors.rows(self.block));
        let sums = &mut posteriors.sums[rows * start..][..rows * I::LANES];
        // SAFETY: the targets are the block's checked labels or its pairs, or zero.
        unsafe { scatter(isa, self.labels, self.targets, sums) };
        let blanks = &mut sums[blank * I::LANES..];
        let is_last = isa.lane_numbers().eq(isa.splat_int(count as i32 - 1));
        isa.store(blanks, isa.load(blanks) + is_last.keep(isa.splat(blank_posterior)));
    }
}
