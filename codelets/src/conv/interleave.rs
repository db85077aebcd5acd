//! Transposes between a few long rows and many short ones that lie together, as small groups of
//! channels do.

use super::walk::Loop;
use crate::simd::prelude::*;

/// Three loops of a copy of `f32`. It is valid if they reach only readable and writable elements.
#[derive(Clone, Copy)]
pub(super) struct Interleave {
    outer: Loop,
    /// Of two, four or eight elements.
    short: Loop,
    /// Of at least a vector.
    long: Loop,
    /// Whether the short rows are the destination's.
    zips: bool,
}

impl Interleave {
    /// Takes the loops of a transposition: the source is dense along `across`, the destination along `down`.
    pub fn new(outer: Loop, across: Loop, down: Loop, lanes: usize) -> Option<Self> {
        let zips = down.len < across.len;
        let (short, long) = if zips { (down, across) } else { (across, down) };
        let is_packed = long.steps[usize::from(zips)] == short.len as isize;
        let fits = matches!(short.len, 2 | 4 | 8) && short.len < lanes && long.len >= lanes;
        (is_packed && fits).then_some(Self { outer, short, long, zips })
    }

    /// # Safety
    /// The loops must be valid from these pointers, and have been made for the level's lanes.
    pub unsafe fn copy(&self, level: Level, from: *const f32, to: *mut f32) {
        // SAFETY: the caller's promise.
        dispatch!(level, |isa| unsafe {
            match self.short.len {
                2 => self.shuffle::<_, 2>(isa, from, to),
                4 => self.shuffle::<_, 4>(isa, from, to),
                _ => self.shuffle::<_, 8>(isa, from, to),
            }
        })
    }

    /// # Safety
    /// As for `copy`, and the short loop must have `SHORT` elements.
    #[inline(always)]
    unsafe fn shuffle<I: Isa, const SHORT: usize>(&self, isa: I, from: *const f32, to: *mut f32) {
        if const { SHORT >= I::LANES } {
            return;
        }
        let Self { outer, short, long, zips } = *self;
        // A round of zips rotates the bits of an element's place in the vectors by one.
        let (rounds, [from_step, to_step]) = match zips {
            true => (SHORT.ilog2(), [short.steps[0], I::LANES as isize]),
            false => (I::LANES.ilog2(), [I::LANES as isize, short.steps[1]]),
        };
        for plane in 0..outer.len as isize {
            for vector in 0..long.len.div_ceil(I::LANES) {
                // The last vector overlaps the one before it.
                let at = (vector * I::LANES).min(long.len - I::LANES) as isize;
                let mut vectors = [isa.zero(); SHORT];
                // SAFETY: the short loop at a vector's worth of the long one lies within the loops.
                unsafe {
                    let from = from.offset(plane * outer.steps[0] + at * long.steps[0]);
                    let to = to.offset(plane * outer.steps[1] + at * long.steps[1]);
                    for row in 0..SHORT {
                        vectors[row] = isa.read(from.offset(row as isize * from_step));
                    }
                    for _ in 0..rounds {
                        let old = vectors;
                        for row in 0..SHORT / 2 {
                            (vectors[2 * row], vectors[2 * row + 1]) =
                                old[row].zip(old[row + SHORT / 2]);
                        }
                    }
                    for row in 0..SHORT {
                        isa.write(to.offset(row as isize * to_step), vectors[row]);
                    }
                }
            }
        }
    }
}
