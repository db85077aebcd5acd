//! Carries a row across a block, a strip of frames at a time. The six lattice vertices share this body.

use super::recursion::{ADVANCE, Frame, POSTERIOR};
use super::scaled::{Scaled, ZERO};
use super::{
    Block, Total, choices_len, column_len, emissions_len, padded, posteriors_len, row_len,
    table_len,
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
    block: Block<'a>,
    emissions: &'a [f32],
    row: &'a mut [f32],
    column: Option<&'a mut [f32]>,
    temp: &'a mut [f32],
}

/// Where a gradient vertex adds each label's posterior.
#[derive(Debug)]
pub struct Posteriors<'a> {
    rows: &'a [u32],
    count: usize,
    sums: &'a mut [f32],
    total: Total,
}

impl<'a> Posteriors<'a> {
    /// Label `j` of the target goes to row `rows[j]` of `sums`, which has `count` rows and starts as
    /// zeros. To add up by class, `rows` is the labels; by state, it counts from zero.
    #[inline]
    pub fn new(total: Total, rows: &'a [u32], count: usize, sums: &'a mut [f32]) -> Self {
        Self { rows, count, sums, total }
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
                ArgumentError::check(
                    posteriors.count > 0,
                    "count",
                    posteriors.count,
                    "at least one row",
                )?;
                ArgumentError::check_length(
                    "sums",
                    posteriors.sums.len(),
                    posteriors_len(frames, posteriors.count),
                )?;
                self.block.check_own("rows", posteriors.rows, posteriors.count)
            }
        }
    }

    /// # Safety
    /// `extra` must have passed [`Self::check`] for `BEST`, and be the variant that `MODE` names.
    #[inline(always)]
    pub(super) unsafe fn run<I: Isa, const BACKWARD: bool, const BEST: bool, const MODE: u8>(
        &mut self,
        isa: I,
        extra: &mut Extra,
    ) {
        let (block, lanes) = (self.block, I::LANES);
        let vectors = block.vectors(lanes);
        let (tables, strip) = self.temp.split_at_mut(3 * vectors * lanes);
        let (skips, sources) = tables.split_at_mut(vectors * lanes);
        let (sources, targets) =
            bytemuck::must_cast_slice_mut::<f32, u32>(sources).split_at_mut(vectors * lanes);
        stripe_labels(block, lanes, skips, sources);
        let (table, inverse_total) = match extra {
            Extra::Nothing => (core::ptr::null_mut(), ZERO),
            Extra::Record(table) => (table.as_mut_ptr().cast::<u8>(), ZERO),
            Extra::Posterior(table, posteriors) => {
                stripe(block, lanes, posteriors.rows, targets);
                (table.as_ptr().cast_mut().cast(), posteriors.total.inverse())
            }
        };
        let last_label = block.blank_word(lanes, block.width - 1) + 2 * lanes;
        let first_spare =
            (block.width < vectors * lanes).then(|| block.blank_word(lanes, block.width));

        let strips = block.frames.div_ceil(lanes);
        for step in 0..strips {
            let start = lanes * if BACKWARD { strips - 1 - step } else { step };
            let count = lanes.min(block.frames - start);
            let emissions =
                &self.emissions[2 * block.classes * start..][..2 * block.classes * lanes];
            let blanks = &emissions[2 * block.blank * lanes..][..2 * lanes];
            // SAFETY: the sources are the block's checked labels, or zero.
            unsafe { gather(isa, emissions, sources, strip) };
            for step in 0..count {
                let lane = if BACKWARD { count - 1 - step } else { step };
                let mut incoming = ZERO;
                let mut boundary = self
                    .column
                    .as_deref_mut()
                    .map(|column| &mut column.as_chunks_mut::<2>().0[start + lane]);
                match (&mut boundary, first_spare) {
                    // The carry enters as the blank of the first spare lane, whose label stays zero.
                    (Some(boundary), Some(word)) if BACKWARD => {
                        [self.row[word], self.row[word + lanes]] = **boundary
                    }
                    (Some(boundary), _) if BACKWARD => incoming = **boundary,
                    (Some(boundary), _) => {
                        incoming = core::mem::replace(
                            boundary,
                            [self.row[last_label], self.row[last_label + lanes]],
                        )
                    }
                    (None, _) => {}
                }
                let frame = Frame {
                    vectors,
                    row: self.row.as_mut_ptr(),
                    skips: skips.as_ptr(),
                    emissions: strip.as_mut_ptr().wrapping_add(2 * lane * lanes),
                    table: if MODE == ADVANCE {
                        table
                    } else {
                        table.wrapping_add((start + lane) * vectors * Frame::<I>::table_bytes(BEST))
                    },
                    blank_emission: Scaled::splat(isa, [blanks[lane], blanks[lanes + lane]]),
                    inverse_total: Scaled::splat(isa, inverse_total),
                };
                // SAFETY: the constructor checked the row and the temporary words, and `check` the
                // table, for the most lanes of any level. A shared table is only read.
                unsafe {
                    if BACKWARD {
                        let carry = frame.backward::<BEST, MODE>(isa, Scaled::splat(isa, incoming));
                        if let Some(boundary) = boundary {
                            *boundary = carry.first();
                        }
                    } else {
                        frame.forward::<BEST, MODE>(isa, Scaled::splat(isa, incoming));
                    }
                }
            }
            for states in self.row[..4 * vectors * lanes].chunks_exact_mut(2 * lanes) {
                Scaled::load(isa, states).normalised(isa).store(isa, states);
            }
            if MODE == POSTERIOR
                && let Extra::Posterior(_, Posteriors { count, sums, .. }) = extra
            {
                // SAFETY: the targets are the rows that `check` checked, or zero.
                unsafe {
                    scatter(isa, strip, targets, &mut sums[*count * start..][..*count * lanes])
                };
            }
        }
    }
}

/// Puts the block's part of `rows` in striped order. Spare lanes get row zero: no path reaches them
/// and then finishes, so their emissions do not matter and their posteriors are zero.
fn stripe(block: Block, lanes: usize, rows: &[u32], striped: &mut [u32]) {
    let own = &rows[block.first..rows.len().min(block.first + block.width)];
    striped.fill(0);
    for (lane, rows) in own.chunks(block.vectors(lanes)).enumerate() {
        for (vector, &row) in rows.iter().enumerate() {
            striped[vector * lanes + lane] = row;
        }
    }
}

fn stripe_labels(block: Block, lanes: usize, skips: &mut [f32], sources: &mut [u32]) {
    stripe(block, lanes, block.labels, sources);
    let vectors = block.vectors(lanes);
    for (vector, skips) in skips.chunks_exact_mut(lanes).enumerate() {
        for (lane, skip) in skips.iter_mut().enumerate() {
            *skip =
                if block.may_skip_into(block.first + lane * vectors + vector) { -1.0 } else { 0.0 };
        }
    }
}

/// Turns the strip's rows by class into vectors of pairs by frame.
///
/// # Safety
/// Each of `sources` must be a row of `emissions`.
unsafe fn gather<I: Isa>(isa: I, emissions: &[f32], sources: &[u32], strip: &mut [f32]) {
    outline!(isa, {
        for (sources, frames) in
            sources.chunks_exact(I::LANES).zip(strip.chunks_exact_mut(2 * I::LANES * I::LANES))
        {
            for half in [0, I::LANES] {
                let mut square = [isa.zero(); MAX_LANES];
                for lane in 0..I::LANES {
                    // SAFETY: the caller vouches for the row, which has two vectors.
                    square[lane] = unsafe {
                        isa.read(
                            emissions.as_ptr().add(sources[lane] as usize * 2 * I::LANES + half),
                        )
                    };
                }
                isa.transpose(&mut square);
                for frame in 0..I::LANES {
                    isa.store(&mut frames[2 * frame * I::LANES + half..], square[frame]);
                }
            }
        }
    });
}

/// Adds the posteriors that the frames left in the strip to their rows of `sums`.
///
/// # Safety
/// Each of `targets` must be a row of `sums`.
unsafe fn scatter<I: Isa>(isa: I, strip: &[f32], targets: &[u32], sums: &mut [f32]) {
    outline!(isa, {
        for (targets, frames) in
            targets.chunks_exact(I::LANES).zip(strip.chunks_exact(2 * I::LANES * I::LANES))
        {
            let mut square = [isa.zero(); MAX_LANES];
            for frame in 0..I::LANES {
                square[frame] = isa.load(&frames[2 * frame * I::LANES..]);
            }
            isa.transpose(&mut square);
            for lane in 0..I::LANES {
                // SAFETY: the caller vouches for the row, which has one vector.
                unsafe {
                    let row = sums.as_mut_ptr().add(targets[lane] as usize * I::LANES);
                    isa.write(row, isa.read(row) + square[lane]);
                }
            }
        }
    });
}
