//! Moves very short items, which lie one after another, into lanes and out, by whole vectors.
//!
//! A transposition would cost as much for three elements as for sixteen, and need masked stores.

use super::prelude::*;

/// Past this many elements, a transposition takes fewer operations.
const MAX_LEN: usize = 6;

/// A permutation of the elements of `len` vectors.
pub(super) struct Shuffle {
    pub len: usize,
    /// For each element of the result, its place in the source.
    sources: [[u32; MAX_LANES]; MAX_LEN],
}

impl Shuffle {
    /// For items of `len` elements, if they are that short: from memory's order to one item per lane, and back.
    #[inline(never)]
    pub(super) fn both_ways(len: usize, lanes: usize) -> Option<[Self; 2]> {
        if len >= lanes || len > MAX_LEN {
            return None;
        }
        let [mut inward, mut outward] = [(); 2].map(|()| Self { len, sources: [[0; _]; _] });
        for lane in 0..lanes {
            for element in 0..len {
                let at = lane * len + element;
                inward.sources[element][lane] = at as u32;
                outward.sources[at / lanes][at % lanes] = (element * lanes + lane) as u32;
            }
        }
        Some([inward, outward])
    }

    /// Vector `index` of the result.
    ///
    /// # Safety
    /// For each of the `len` source vectors, `address` must give a readable one.
    #[inline(always)]
    pub(super) unsafe fn vector<I: Simd, S: Storage>(
        &self,
        isa: I,
        index: usize,
        address: impl Fn(usize) -> *const S,
    ) -> I::Float {
        let sources = isa.load_int(&self.sources[index]);
        // SAFETY: the caller vouches for the vectors.
        let (mut result, mut rest) = (unsafe { isa.read(address(0)) }.permute(sources), sources);
        for vector in 1..MAX_LEN {
            if vector < self.len {
                rest = rest + isa.splat_int(-(I::LANES as i32));
                // SAFETY: likewise.
                let moved = unsafe { isa.read(address(vector)) }.permute(sources);
                result = rest.lt(isa.splat_int(0)).select(result, moved);
            }
        }
        result
    }
}
