//! One frame of the α and β recursions over a block's row.
//!
//! With blank `b`, label `l` and their emissions `yb` and `y`, and ⊕ a sum or a maximum:
//!
//! ```text
//! forward   s = b[j] ⊕ l[j−1]    b[j] ← s·yb    l[j] ← (l[j] ⊕ (s if skip[j] else b[j]))·y[j]
//! backward  s = b[j] ⊕ l[j]      b[j] ← s·yb    l[j] ← (l[j] ⊕ carry[j+1])·y[j]
//!           carry[j] = s if skip[j] else b[j]
//! ```
//!
//! A label's posterior is its α after the emission times its β before it, so that is what tables hold.

use super::scaled::Scaled;
use crate::simd::prelude::*;

/// What a sweep does with each frame, besides advancing the row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Advance,
    /// Writes the labels' states to the table or, for best paths, the choices.
    Record,
    /// Reads the other recursion's table, and leaves the posteriors in place of the emissions.
    Posterior,
}

/// What one instance of the recursion computes. It is a type so that each is compiled apart.
pub(super) trait Job {
    /// Whether ⊕ is a maximum.
    const BEST: bool;
    const MODE: Mode;
    /// Whether neighbouring pairs lie in neighbouring vectors, or else in neighbouring lanes.
    const STRIPED: bool = true;
}

/// The same job on pairs in their own order. That costs a lane shift for each vector, but lets a
/// range of pairs change without moving them.
pub(super) struct InOrder<J>(J);

impl<J: Job> Job for InOrder<J> {
    const BEST: bool = J::BEST;
    const MODE: Mode = J::MODE;
    const STRIPED: bool = false;
}

macro_rules! jobs {
    ($($job:ident: $best:literal, $mode:ident;)*) => {$(
        pub(super) enum $job {}

        impl Job for $job {
            const BEST: bool = $best;
            const MODE: Mode = Mode::$mode;
        }
    )*};
}

jobs! {
    AdvanceSums: false, Advance;
    RecordSums: false, Record;
    FormPosteriors: false, Posterior;
    AdvanceBest: true, Advance;
    RecordChoices: true, Record;
}

/// One frame of a block. `vectors` is at least one; the sizes below are per vector of pairs.
pub(super) struct RowStep<I: Isa> {
    pub(super) vectors: usize,
    /// Four vectors: the blanks, then the labels.
    pub(super) row: *mut f32,
    /// One vector, negative where a path may skip the pair's blank.
    pub(super) skips: *const f32,
    /// A vector of mantissas and one of exponents, each `LANES` vectors after the one before.
    pub(super) emissions: *mut f32,
    /// Two vectors or, for best paths, `LANES / 4` bytes. Unused by [`Mode::Advance`].
    pub(super) table: *mut u8,
    pub(super) blank_emission: Scaled<I>,
    pub(super) inverse_total: Scaled<I>,
}

impl<I: Isa> RowStep<I> {
    /// The bytes that a vector of pairs takes in the table.
    #[inline(always)]
    pub(super) const fn table_bytes(best: bool) -> usize {
        if best { I::LANES / 4 } else { 8 * I::LANES }
    }

    /// `below` is the label state, at the previous frame, of the pair before the block.
    ///
    /// # Safety
    /// The pointers must be valid for the sizes that the fields state. Only [`Mode::Record`] writes the table.
    #[inline(always)]
    pub(super) unsafe fn forward<J: Job>(&self, isa: I, below: Scaled<I>) {
        // SAFETY: every vector's index is below `vectors`.
        unsafe {
            let mut previous = match J::STRIPED {
                true => self.states(isa, self.vectors - 1).1.shift_up(below),
                false => below,
            };
            for vector in 0..self.vectors {
                let (blank, label) = self.states(isa, vector);
                if !J::STRIPED {
                    previous = label.shift_up(previous);
                }
                let (entered, blank_choices) = blank.combine(isa, J::BEST, previous);
                let (stayed, label_choices) = label.combine(
                    isa,
                    J::BEST,
                    Scaled::select(self.skip(isa, vector), entered, blank),
                );
                let emitted = self.emit(isa, vector, entered, stayed);
                self.finish::<J>(isa, vector, emitted, [blank_choices, label_choices]);
                previous = label;
            }
        }
    }

    /// `above` is the carry of the pair after the last lane. Gives the carry of the block's first pair.
    ///
    /// # Safety
    /// As for [`Self::forward`].
    #[inline(always)]
    pub(super) unsafe fn backward<J: Job>(&self, isa: I, above: Scaled<I>) -> Scaled<I> {
        // SAFETY: every vector's index is below `vectors`.
        unsafe {
            let mut carry = above;
            if J::STRIPED {
                let (blank, label) = self.states(isa, 0);
                let either = blank.combine(isa, J::BEST, label).0;
                carry = Scaled::select(self.skip(isa, 0), either, blank).shift_down(above);
            }
            for vector in (0..self.vectors).rev() {
                let (blank, label) = self.states(isa, vector);
                let (either, blank_choices) = blank.combine(isa, J::BEST, label);
                let own_carry = Scaled::select(self.skip(isa, vector), either, blank);
                if !J::STRIPED {
                    carry = own_carry.shift_down(carry);
                }
                let (onward, label_choices) = label.combine(isa, J::BEST, carry);
                self.emit(isa, vector, either, onward);
                self.finish::<J>(isa, vector, onward, [blank_choices, label_choices]);
                carry = own_carry;
            }
            carry
        }
    }

    #[inline(always)]
    unsafe fn states(&self, isa: I, vector: usize) -> (Scaled<I>, Scaled<I>) {
        // SAFETY: the row has four vectors for each vector of pairs.
        unsafe {
            (
                Scaled::read(isa, self.row.add(4 * vector * I::LANES)),
                Scaled::read(isa, self.row.add((4 * vector + 2) * I::LANES)),
            )
        }
    }

    #[inline(always)]
    unsafe fn skip(&self, isa: I, vector: usize) -> I::Mask {
        // SAFETY: there is one vector of skips for each vector of pairs.
        unsafe { isa.read(self.skips.add(vector * I::LANES)).to_bits().lt(isa.splat_int(0)) }
    }

    #[inline(always)]
    fn emission(&self, vector: usize) -> *mut f32 {
        self.emissions.wrapping_add(2 * vector * I::LANES * I::LANES)
    }

    /// Stores the new states, and gives the labels'.
    #[inline(always)]
    unsafe fn emit(&self, isa: I, vector: usize, blank: Scaled<I>, label: Scaled<I>) -> Scaled<I> {
        // SAFETY: the emissions and the row have room for this vector of pairs.
        unsafe {
            let mantissas = self.emission(vector);
            let exponent = isa.read(mantissas.add(I::LANES * I::LANES)).to_bits();
            let label = label.times(isa, Scaled { mantissa: isa.read(mantissas), exponent });
            blank.times(isa, self.blank_emission).write(isa, self.row.add(4 * vector * I::LANES));
            label.write(isa, self.row.add((4 * vector + 2) * I::LANES));
            label
        }
    }

    #[inline(always)]
    unsafe fn finish<J: Job>(
        &self,
        isa: I,
        vector: usize,
        label: Scaled<I>,
        [blanks, labels]: [u32; 2],
    ) {
        let entry = self.table.wrapping_add(vector * Self::table_bytes(J::BEST));
        // SAFETY: in these modes the table has an entry for this vector of pairs, and so do the emissions.
        unsafe {
            if J::MODE == Mode::Record && J::BEST {
                entry.copy_from_nonoverlapping(
                    (blanks | labels << I::LANES).to_le_bytes().as_ptr(),
                    Self::table_bytes(J::BEST),
                );
            } else if J::MODE == Mode::Record {
                label.write(isa, entry.cast());
            } else if J::MODE == Mode::Posterior {
                isa.write(
                    self.emission(vector),
                    label.product_to_float(
                        isa,
                        Scaled::read(isa, entry.cast()),
                        self.inverse_total,
                    ),
                );
            }
        }
    }
}
