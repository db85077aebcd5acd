//! The register-tiled matrix product that LU and convolution share.

use crate::simd::prelude::*;

/// Adds `depth` outer products to `sums`:
/// `sums[r][v] += left[r][k · left_step] · right[k · right_step + v · gap ..]`.
///
/// # Safety
/// Each of those elements must be readable, for every `k < depth`, `r < ROWS` and `v < VECTORS`.
#[inline(always)]
pub(crate) unsafe fn accumulate<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    sums: &mut [[I::Float; VECTORS]; ROWS],
    depth: usize,
    (left, left_step): ([*const f32; ROWS], usize),
    (right, right_step, gap): (*const f32, usize, usize),
) {
    for k in 0..depth {
        let mut columns = [isa.zero(); VECTORS];
        for v in 0..VECTORS {
            // SAFETY: the caller vouches for this vector.
            columns[v] = unsafe { isa.read(right.add(k * right_step + v * gap)) };
        }
        for r in 0..ROWS {
            // SAFETY: the caller vouches for this element.
            let factor = isa.splat(unsafe { *left[r].add(k * left_step) });
            for v in 0..VECTORS {
                sums[r][v] = factor.mul_add(columns[v], sums[r][v]);
            }
        }
    }
}
