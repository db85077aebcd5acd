//! Carries a row across a block, a strip of frames at a time. The six lattice vertices share this body.

use super::recursion::{ADVANCE, Frame, POSTERIOR, RECORD};
use super::scaled::{Scaled, ZERO};
use super::strip::Strip;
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
    block: Block<'a>,
    emissions: &'a [f32],
    row: &'a mut [f32],
    column: Option<&'a mut [f32]>,
    temp: &'a mut [f32],
}

/// Where a gradient vertex adds the posteriors. The sums start as zeros.
///
/// They are the labels' at every frame, and the blanks' at the last frame of each strip. There the
/// sums add up to one but for the recursions' rounding, which [`Gradient`](super::Gradient) divides
/// out. On periodic input that rounding would otherwise grow in proportion to the frames.
#[derive(Debug)]
pub struct Posteriors<'a> {
    total: Total,
    sums: &'a mut [f32],
    by_state: bool,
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
    fn rows(&self, block: Block) -> (usize, usize) {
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
        // SAFETY: the caller's promise.
        dispatch!(level, |isa| unsafe { self.run_strips(isa, direction, best, extra) })
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn run_strips<I: Isa>(
        &mut self,
        isa: I,
        direction: Direction,
        best: bool,
        extra: &mut Extra,
    ) {
        let (block, lanes) = (self.block, I::LANES);
        let vectors = block.vectors(lanes);
        let (tables, strip) = self.temp.split_at_mut(3 * vectors * lanes);
        let (skips, sources) = tables.split_at_mut(vectors * lanes);
        let (sources, targets) =
            bytemuck::must_cast_slice_mut::<f32, u32>(sources).split_at_mut(vectors * lanes);
        stripe_labels(isa, block, skips, sources);
        let (mode, table, inverse_total) = match extra {
            Extra::Nothing => (ADVANCE, core::ptr::null_mut(), ZERO),
            Extra::Record(table) => (RECORD, table.as_mut_ptr().cast::<u8>(), ZERO),
            Extra::Posterior(table, posteriors) => {
                if posteriors.by_state {
                    stripe_pairs(block, lanes, targets);
                } else {
                    targets.copy_from_slice(sources);
                }
                (POSTERIOR, table.as_ptr().cast_mut().cast(), posteriors.total.inverse())
            }
        };
        let (backward, keeps_blanks) = (direction == Direction::Backward, mode != ADVANCE && !best);
        let frame_bytes = vectors * Frame::<I>::table_bytes(best);
        let advance = Strip::advancer::<I>(direction, best, mode);
        let last_label = block.blank_word(lanes, block.width - 1) + 2 * lanes;
        let first_spare =
            (block.width < vectors * lanes).then(|| block.blank_word(lanes, block.width));
        let row = &mut self.row[..4 * vectors * lanes];

        let strips = block.frames.div_ceil(lanes);
        for step in 0..strips {
            let start = lanes * if backward { strips - 1 - step } else { step };
            let count = lanes.min(block.frames - start);
            let emissions =
                &self.emissions[2 * block.classes * start..][..2 * block.classes * lanes];
            let blank_entries =
                table.wrapping_add((block.frames + start / lanes) * frame_bytes).cast();
            let mut blank_posterior = 0.0;
            if backward && keeps_blanks {
                if let Some(word) = first_spare {
                    [row[word], row[word + lanes]] = ZERO;
                }
                // SAFETY: after its frames, the table has a row for each strip of any level.
                blank_posterior = unsafe {
                    blanks_at_edge::<I, true>(isa, row, mode, blank_entries, inverse_total)
                };
            }
            // SAFETY: the sources are the block's checked labels, or zero.
            unsafe { gather(isa, emissions, sources, strip) };
            let column = self.column.as_deref_mut();
            let mut frames = Strip {
                count,
                row,
                column: column.map(|column| &mut column.as_chunks_mut().0[start..][..count]),
                skips,
                blanks: &emissions[2 * block.blank * lanes..][..2 * lanes],
                labels: strip,
                table: table.wrapping_add(start * frame_bytes),
                inverse_total,
                last_label,
                first_spare,
            };
            // SAFETY: the constructor checked the row and the temporary words, and `check` the
            // table, for the most lanes of any level. A shared table is only read.
            unsafe { advance(&mut frames, isa) };
            for states in row.chunks_exact_mut(2 * lanes) {
                Scaled::load(isa, states).normalised(isa).store(isa, states);
            }
            if !backward && keeps_blanks {
                // SAFETY: after its frames, the table has a row for each strip of any level.
                blank_posterior = unsafe {
                    blanks_at_edge::<I, false>(isa, row, mode, blank_entries, inverse_total)
                };
            }
            if let Extra::Posterior(_, posteriors) = extra {
                let (rows, blank) = posteriors.rows(block);
                let sums = &mut posteriors.sums[rows * start..][..rows * lanes];
                // SAFETY: the targets are the block's checked labels or its pairs, or zero.
                unsafe { scatter(isa, strip, targets, sums) };
                let blanks = &mut sums[blank * lanes..];
                let is_last = isa.lane_numbers().eq(isa.splat_int(count as i32 - 1));
                isa.store(blanks, isa.load(blanks) + is_last.keep(isa.splat(blank_posterior)));
            }
        }
    }
}

/// Records the blanks at a strip's last frame or, given the other recursion's, adds up their posteriors.
///
/// # Safety
/// `entries` must have two vectors for every four of `row`. Only `RECORD` writes them.
#[inline(always)]
unsafe fn blanks_at_edge<I: Isa, const BACKWARD: bool>(
    isa: I,
    row: &[f32],
    mode: u8,
    entries: *mut f32,
    inverse_total: [f32; 2],
) -> f32 {
    let mut sum = isa.zero();
    for (vector, states) in row.chunks_exact(4 * I::LANES).enumerate() {
        let mut blanks = Scaled::load(isa, states);
        if BACKWARD {
            blanks = blanks.combine::<false>(isa, Scaled::load(isa, &states[2 * I::LANES..])).0;
        }
        // SAFETY: the caller vouches for the entry.
        unsafe {
            let entry = entries.add(2 * vector * I::LANES);
            if mode == POSTERIOR {
                sum = sum
                    + blanks.product_to_float(
                        isa,
                        Scaled::read(isa, entry),
                        Scaled::splat(isa, inverse_total),
                    );
            } else {
                blanks.write(isa, entry);
            }
        }
    }
    sum.reduce_sum()
}

/// Puts each of the block's labels, and whether a path may skip into it, in striped order.
///
/// Spare lanes get row zero: no path reaches them and then finishes, so their emissions do not matter
/// and their posteriors are zero.
#[inline(always)]
fn stripe_labels<I: Isa>(isa: I, block: Block, skips: &mut [f32], sources: &mut [u32]) {
    let vectors = block.vectors(I::LANES);
    for vector in 0..vectors {
        isa.store(&mut skips[vector * I::LANES..], isa.zero());
        isa.store_int(&mut sources[vector * I::LANES..], isa.splat_int(0));
    }
    let (mut vector, mut lane) = (0, 0);
    for pair in block.first..block.labels.len().min(block.first + block.width) {
        let (place, sign) = (vector * I::LANES + lane, u32::from(block.may_skip_into(pair)) << 31);
        (sources[place], skips[place]) = (block.labels[pair], f32::from_bits(sign));
        (vector, lane) = if vector + 1 == vectors { (0, lane + 1) } else { (vector + 1, lane) };
    }
}

/// Puts the number of each of the block's labels in striped order, and zero in the spare lanes.
#[inline(never)]
fn stripe_pairs(block: Block, lanes: usize, striped: &mut [u32]) {
    let (vectors, end) = (block.vectors(lanes), block.labels.len().min(block.first + block.width));
    for (vector, rows) in striped.chunks_exact_mut(lanes).enumerate() {
        for (lane, row) in rows.iter_mut().enumerate() {
            let pair = block.first + lane * vectors + vector;
            *row = if pair < end { pair as u32 } else { 0 };
        }
    }
}

/// Where a row of `vectors` vectors begins.
#[inline(always)]
fn row_start<I: Isa>(row: &u32, vectors: usize) -> usize {
    // Volatile, or the compiler computes the addresses in vectors and spends shuffles to get them out.
    // SAFETY: it is a reference.
    unsafe { core::ptr::read_volatile(row) as usize * vectors * I::LANES }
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
            for half in 0..2 {
                let (from, mut square) =
                    (emissions.as_ptr().wrapping_add(half * I::LANES), [isa.zero(); MAX_LANES]);
                for lane in 0..I::LANES {
                    // SAFETY: the caller vouches for the row, which has two vectors.
                    square[lane] = unsafe { isa.read(from.add(row_start::<I>(&sources[lane], 2))) };
                }
                isa.transpose(&mut square);
                let frames = &mut frames[half * I::LANES * I::LANES..][..I::LANES * I::LANES];
                for frame in 0..I::LANES {
                    isa.store(&mut frames[frame * I::LANES..], square[frame]);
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
            // SAFETY: `frames` starts with a vector for each lane.
            let square = unsafe { squares::read_square(isa, frames.as_ptr(), I::LANES as isize) };
            for lane in 0..I::LANES {
                // SAFETY: the caller vouches for the row, which has one vector.
                unsafe {
                    let row = sums.as_mut_ptr().add(row_start::<I>(&targets[lane], 1));
                    isa.write(row, isa.read(row) + square[lane]);
                }
            }
        }
    });
}
