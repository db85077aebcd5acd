//! Turns up to one vector of frames into a vector for each class.

use crate::simd::prelude::*;
use crate::{Floats, View};

/// Puts the scores of each of `classes`, or of every class, in the first of its two vectors of
/// `table`. Lanes past the last frame repeat it.
///
/// # Safety
/// `scores` must have from one to `LANES` frames, and each of `classes` or else a class for each
/// two vectors of `table`.
pub(super) unsafe fn read_classes<I: Isa>(
    isa: I,
    scores: Floats<2>,
    classes: Option<&[u32]>,
    table: &mut [f32],
) {
    outline!(
        isa,
        with_element!(scores.element_type(), |T| match classes {
            None if scores.has_dense_rows() => transpose_scores(isa, scores.typed::<T>(), table),
            classes => gather_scores(isa, scores.typed::<T>(), classes, table),
        })
    )
}

/// The peaks of the frames that [`read_classes`] put in `table`. A score below `least` counts as NaN.
#[inline(always)]
pub(super) fn strip_peaks<I: Isa>(isa: I, table: &[f32], least: f32) -> I::Float {
    let lowest = isa.splat(f32::NEG_INFINITY);
    let (mut even, mut odd, mut valid) = (lowest, lowest, lowest.eq(lowest));
    for class in table.chunks_exact(2 * I::LANES) {
        let scores = isa.load(class);
        (even, odd, valid) = (odd, scores.max(even), valid & is_within(isa, scores, least));
    }
    valid.select(even.max(odd), isa.splat(f32::NAN))
}

#[inline(always)]
fn transpose_scores<I: Isa, T: Element>(isa: I, scores: View<T, 2>, table: &mut [f32]) {
    let [frames, classes] = scores.shape();
    let stride = scores.strides()[0] as isize;
    for start in (0..classes).step_by(I::LANES) {
        // The last square overlaps the one before it, if there is one.
        let start = start.min(classes.saturating_sub(I::LANES));
        let (from, rows) =
            (scores.as_ptr().wrapping_add(start), &mut table[2 * start * I::LANES..]);
        if frames.min(classes) >= I::LANES {
            // SAFETY: the rows are dense, and the square lies within the view.
            let square = unsafe { squares::read_square(isa, from, stride) };
            let rows = &mut rows[..2 * I::LANES * I::LANES];
            for lane in 0..I::LANES {
                isa.store(&mut rows[2 * lane * I::LANES..], square[lane]);
            }
        } else {
            let (mut square, len) = ([isa.zero(); MAX_LANES], classes.min(I::LANES));
            // SAFETY: the rows are dense, and the part of a square lies within the view.
            unsafe {
                squares::read_partial_square(isa, (from, stride), [frames, len], &mut square)
            };
            // Lanes past the last frame repeat it.
            let sources = isa.lane_numbers().min(isa.splat_int(frames as i32 - 1));
            for (row, scores) in rows.chunks_exact_mut(2 * I::LANES).zip(&square[..len]) {
                isa.store(row, scores.permute(sources));
            }
        }
    }
}

#[inline(always)]
fn gather_scores<I: Isa, T: Element>(
    isa: I,
    scores: View<T, 2>,
    classes: Option<&[u32]>,
    table: &mut [f32],
) {
    let ([frames, _], [frame_stride, class_stride]) = (scores.shape(), scores.strides());
    // Frame by frame, so that the reads stay within a few pages and fetch a later frame's.
    for lane in 0..I::LANES {
        let from = scores.as_ptr().wrapping_add(lane.min(frames - 1) * frame_stride);
        for (index, row) in table.chunks_exact_mut(2 * I::LANES).enumerate() {
            let score = from.wrapping_add(
                classes.map_or(index, |classes| classes[index] as usize) * class_stride,
            );
            isa.prefetch_far(score.wrapping_add(2 * frame_stride));
            // SAFETY: the frame is one of the view's, and so is the class. A row has room for a vector of any element.
            unsafe { row.as_mut_ptr().cast::<T>().add(lane).write(*score) };
        }
    }
    if size_of::<T>() < size_of::<f32>() {
        for row in table.chunks_exact_mut(2 * I::LANES) {
            // SAFETY: the loops above have filled the row's start with elements.
            let widened = unsafe { isa.read(row.as_ptr().cast::<T>()) };
            isa.store(row, widened);
        }
    }
}

/// The lanes that are at least `least`, and neither NaN nor +∞.
#[inline(always)]
pub(super) fn is_within<I: Isa>(isa: I, scores: I::Float, least: f32) -> I::Mask {
    scores.lt(isa.splat(f32::INFINITY)) & scores.ge(isa.splat(least))
}
