//! The register-tiled matrix product that LU and convolution share.
//!
//! # Contract
//!
//! A *register tile* is `ROWS` rows of `VECTORS` vectors of sums, which stay in registers while
//! [`accumulate`] adds one outer product for each of `depth` terms:
//!
//! ```text
//! sums[r][v] += left(r, k) · right(k, v)      for k in 0..depth
//! ```
//!
//! - **Operands.** [`Left`] gives one scalar for each row and term, which is broadcast. [`Right`]
//!   gives `VECTORS` vectors for each term. Both have the lanes' type and any alignment, and are only read. The
//!   product packs nothing: LU's strips and convolution's panels already have these forms.
//! - **Order.** Terms are added in the order of `k`, with one multiply-add each. So the bits of a
//!   sum do not depend on the tile's shape, and a caller may cut rows and columns freely.
//! - **Start and end.** The caller sets the sums beforehand and stores them afterwards. Old output
//!   that the caller does not load cannot affect the result, even if it is NaN.
//! - **Edges.** Every tile is whole. For fewer rows, a caller takes a lower tile or repeats a row's
//!   pointer. For fewer columns, it pads `right` to whole vectors and stores only some lanes.
//!
//! [`tiles`] has the shapes that each instruction set uses.

#[macro_use]
pub(crate) mod tiles;

use crate::simd::prelude::*;

/// The factor whose elements are broadcast: `left(r, k)` is `rows[r][k · term_step]`.
#[derive(Clone, Copy)]
pub(crate) struct Left<const ROWS: usize, T = f32> {
    pub rows: [*const T; ROWS],
    pub term_step: usize,
}

/// The factor that is read as vectors: `right(k, v)` begins at `start[k · term_step + v · vector_step]`.
#[derive(Clone, Copy)]
pub(crate) struct Right<T = f32> {
    pub start: *const T,
    pub term_step: usize,
    pub vector_step: usize,
}

/// Adds `depth` outer products to `sums`.
///
/// # Safety
/// `left(r, k)` and `right(k, v)` must be readable, for every `k < depth`, `r < ROWS` and `v < VECTORS`.
#[inline(always)]
pub(crate) unsafe fn accumulate<I: Memory, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    sums: &mut [[I::Float; VECTORS]; ROWS],
    depth: usize,
    left: Left<ROWS, I::Real>,
    right: Right<I::Real>,
) {
    for k in 0..depth {
        let mut columns = [isa.zero(); VECTORS];
        for v in 0..VECTORS {
            // SAFETY: the caller vouches for this vector.
            columns[v] =
                unsafe { isa.read(right.start.add(k * right.term_step + v * right.vector_step)) };
        }
        for r in 0..ROWS {
            // SAFETY: the caller vouches for this element.
            let factor = isa.splat(unsafe { *left.rows[r].add(k * left.term_step) });
            for v in 0..VECTORS {
                sums[r][v] = factor.mul_add(columns[v], sums[r][v]);
            }
        }
    }
}
