//! Moves a block's labels, emissions and posteriors into and out of its striped order.

use super::Block;
use crate::simd::prelude::*;

/// Puts each of the block's labels, and whether a path may skip into it, in striped order.
///
/// Spare lanes get row zero: no path reaches them and then finishes, so their emissions do not matter
/// and their posteriors are zero.
#[inline(always)]
pub(super) fn stripe_labels<I: Isa>(isa: I, block: Block, skips: &mut [f32], sources: &mut [u32]) {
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
pub(super) fn stripe_pairs(block: Block, lanes: usize, striped: &mut [u32]) {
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
pub(super) unsafe fn gather<I: Isa>(isa: I, emissions: &[f32], sources: &[u32], strip: &mut [f32]) {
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
pub(super) unsafe fn scatter<I: Isa>(isa: I, strip: &[f32], targets: &[u32], sums: &mut [f32]) {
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
