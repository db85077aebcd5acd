//! Admits extensions to the candidates.

use core::ops::Range;

use crate::beam::data::candidates::Candidates;
use crate::beam::data::lanes::{NEVER, WORD, for_vectors};
use crate::beam::data::prefixes::check_links;
use crate::simd::prelude::*;
use crate::{ArgumentError, Worker};

/// Appends the extensions by one class that score above `threshold` to the candidates, in the order
/// of their beams. It leaves out those that [`Merge`](crate::beam::Merge) took, and sets their keys to −∞.
///
/// Each append depends on the one before, so the first worker does everything.
#[derive(Debug)]
pub struct SelectExtend<'a> {
    pub(crate) class: u32,
    pub(crate) threshold: f32,
    pub(crate) keys: &'a mut [f32],
    pub(crate) lasts: &'a [u32],
    pub(crate) parents: &'a [u32],
    pub(crate) candidates: Candidates<'a>,
    pub(crate) count: usize,
}

impl<'a> SelectExtend<'a> {
    /// `keys` comes from [`GenerateExtend`](crate::beam::GenerateExtend), and `count` candidates are there
    /// already.
    ///
    /// # Errors
    /// If the arrays are not padded alike, a parent is no beam, or the candidates lack room for
    /// every key.
    pub fn new(
        class: u32,
        threshold: f32,
        keys: &'a mut [f32],
        lasts: &'a [u32],
        parents: &'a [u32],
        candidates: Candidates<'a>,
        count: usize,
    ) -> Result<Self, ArgumentError> {
        check_links(keys.len(), lasts, parents)?;
        let room = candidates.checked_len()?;
        ArgumentError::check_length("candidates", room, count.saturating_add(keys.len()))?;
        Ok(Self { class, threshold, keys, lasts, parents, candidates, count })
    }

    /// Does one worker's share, and gives the count of candidates after it. What lies past them is
    /// overwritten.
    pub fn run(&mut self, level: Level, worker: Worker) -> usize {
        if worker.index() > 0 {
            return self.count;
        }
        let beams = 0..self.keys.len();
        dispatch!(level, |isa| {
            self.mask_merged(isa, beams.end);
            self.append(isa, beams)
        })
    }

    /// Masks the extensions that spell one of the first `len` beams.
    #[inline(always)]
    pub(crate) fn mask_merged<I: Isa>(&mut self, isa: I, len: usize) {
        // One word of bits serves several vectors, so that few loops end unpredictably.
        let mut start = 0;
        while start < len {
            let mut children = 0u64;
            for_vectors!(at in start..len.min(start + WORD), I, {
                let ends_alike = isa.load_int(&self.lasts[at..]).eq(isa.splat_int(self.class as i32));
                let has_parent = isa.load_int(&self.parents[at..]).gt(isa.splat_int(-1));
                children |= u64::from((ends_alike & has_parent).bits()) << (at - start);
            });
            while children != 0 {
                self.keys[self.parents[start + children.trailing_zeros() as usize] as usize] =
                    NEVER;
                children &= children - 1;
            }
            start += WORD;
        }
    }

    #[inline(always)]
    pub(crate) fn append<I: Isa>(&mut self, isa: I, beams: Range<usize>) -> usize {
        let mut count = self.count;
        for_vectors!(at in beams, I, {
            let keys = isa.load(&self.keys[at..]);
            let bits = keys.gt(isa.splat(self.threshold)).bits();
            let lanes = isa.compress(isa.lane_numbers().cast_float(), bits).to_bits();
            isa.store(&mut self.candidates.keys[count..], isa.compress(keys, bits));
            isa.store_int(&mut self.candidates.beams[count..], lanes + isa.splat_int(at as i32));
            isa.store_int(&mut self.candidates.classes[count..], isa.splat_int(self.class as i32));
            count += bits.count_ones() as usize;
        });
        count
    }
}
