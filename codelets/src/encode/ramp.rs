//! Computes blocks of a floating-point sequence so that each number is rounded only once.
//!
//! A fused multiply-add does that for an f32, while the count of steps is exact in one. Rounding
//! again to sixteen bits is wrong only from a tie, so a block that may hold one takes the slow way.
//!
//! There the numbers are held in an f64, then an f32, then perhaps an f16. Every step but the last
//! rounds *to odd*: an inexact result gets a lowest bit of one. It can then never pass for a tie, so
//! the last step rounds as if it saw the exact number.

use core::cell::Cell;

use crate::FloatsMut;
use crate::simd::prelude::*;

/// The most numbers in a block.
pub(super) const BLOCK: usize = 256;

/// Ties come in runs, so one is taken to stand for this many blocks.
const TIED_BLOCKS: usize = 3;

/// Up to this position, an f32 counts exactly through a whole block.
const MAX_COUNT: usize = (1 << 24) - 2 * BLOCK;

/// The bits of an f64's fraction that an f32 lacks.
const DROPPED: u64 = (1 << 29) - 1;

/// The narrowest type that holds every number of a sequence exactly.
#[derive(Clone, Copy, PartialEq)]
enum Exact {
    F32,
    F64,
    Neither,
}

pub(super) struct Ramp {
    start: f64,
    step: f64,
    exact: Exact,
    /// Before this position, the quick way is not tried.
    ties_until: Cell<usize>,
}

/// The value of the lowest set bit, or infinity for zero.
fn lowest_bit(value: f32) -> f64 {
    let wide = f64::from(value).abs();
    let significand = wide.to_bits() & ((1 << 52) - 1) | 1 << 52;
    if value == 0.0 {
        f64::INFINITY
    } else {
        wide / (significand >> significand.trailing_zeros()) as f64
    }
}

impl Ramp {
    /// A ramp for the positions below `len`, where a position times `step` is exact in an f64.
    pub fn new(start: f32, step: f32, len: usize) -> Self {
        let unit = lowest_bit(start).min(lowest_bit(step));
        let (start, step) = (f64::from(start), f64::from(step));
        // Every number and partial sum is a multiple of the unit, and no larger than this.
        let most = start.abs() + step.abs() * len as f64;
        let exact = match most / unit {
            units if units <= (1 << 24) as f64 && most <= f32::MAX.into() => Exact::F32,
            units if units <= (1u64 << 52) as f64 => Exact::F64,
            _ => Exact::Neither,
        };
        Self { start, step, exact, ties_until: Cell::new(0) }
    }

    /// Writes the numbers from `position` on, up to [`BLOCK`] of them.
    #[inline(never)]
    pub fn write<T: Element>(&self, level: Level, position: usize, block: &mut [T]) {
        if self.write_products(level, position, block) {
            return;
        }
        if let Some(singles) = FloatsMut::from(&mut *block).downcast::<f32>() {
            return self.write_wide(
                level,
                position,
                false,
                singles.into_slice().unwrap_or_default(),
            );
        }
        let wide = &mut [0.0; BLOCK][..block.len()];
        self.write_wide(level, position, true, wide);
        dispatch!(level, |isa| isa.convert(wide, block));
    }

    /// The quick way, in f32. Says whether it served.
    #[inline]
    fn write_products<T: Element>(&self, level: Level, position: usize, block: &mut [T]) -> bool {
        // Counting from a round position, the number there often still fits an f32.
        let first = if position <= MAX_COUNT { position } else { position % (1 << 20) };
        let base = self.start + (position - first) as f64 * self.step;
        let is_rebased = first < position;
        if is_rebased && (self.exact == Exact::Neither || f64::from(base as f32) != base) {
            return false;
        }
        let line = Line { base: base as f32, step: self.step as f32, first: first as i32 };
        let is_exact = self.exact == Exact::F32;
        if !is_exact && (!level.is_fused() || position < self.ties_until.get()) {
            return false;
        }
        let may_tie = dispatch!(level, |isa| line.write(isa, block)) && !is_exact;
        if may_tie {
            self.ties_until.set(position.saturating_add(TIED_BLOCKS * BLOCK));
        }
        !may_tie
    }

    /// With `narrows`, each f32 will be rounded again.
    #[inline(never)]
    fn write_wide(&self, level: Level, position: usize, narrows: bool, block: &mut [f32]) {
        dispatch!(level, |isa| self.write_wide_inline(position, narrows, block));
    }

    /// These loops are left to the compiler's vectoriser, since the back ends have no f64.
    #[inline(always)]
    fn write_wide_inline(&self, position: usize, narrows: bool, block: &mut [f32]) {
        const COUNTS: &[f64; BLOCK] = &{
            let (mut counts, mut count) = ([0.0; BLOCK], 0);
            while count < BLOCK {
                counts[count] = count as f64;
                count += 1;
            }
            counts
        };
        let (start, step, first) = (self.start, self.step, position as f64);
        let (base, len) = (start + first * step, block.len().min(BLOCK));
        let dropped = if narrows { DROPPED } else { 0 };
        if self.exact == Exact::Neither {
            for at in 0..len {
                block[at] = narrow(add_to_odd(start, (first + COUNTS[at]) * step), dropped);
            }
        } else if narrows {
            for at in 0..len {
                block[at] = narrow(base + COUNTS[at] * step, DROPPED);
            }
        } else {
            for at in 0..len {
                block[at] = (base + COUNTS[at] * step) as f32;
            }
        }
    }
}

/// The numbers `base + count · step`, for the counts from `first` on.
#[derive(Clone, Copy)]
struct Line {
    base: f32,
    step: f32,
    first: i32,
}

impl Line {
    /// Says whether a number may have been a tie for a narrow type.
    #[inline(always)]
    fn write<I: Isa, T: Element>(self, isa: I, block: &mut [T]) -> bool {
        // A tie is zero below the bit after the type's last, whether the type is normal there or not.
        let below_tie = isa.splat_int(if T::TYPE == ElementType::F16 { 0x0FFF } else { 0x7FFF });
        let (base, step) = (isa.splat(self.base), isa.splat(self.step));
        let (mut counts, mut least) = (isa.lane_numbers() + isa.splat_int(self.first), below_tie);
        let mut vectors = block.chunks_exact_mut(I::LANES);
        for vector in &mut vectors {
            let numbers = counts.to_float().mul_add(step, base);
            isa.store(vector, numbers);
            least = least.min(numbers.to_bits() & below_tie);
            counts = counts + isa.splat_int(I::LANES as i32);
        }
        let rest = vectors.into_remainder();
        if !rest.is_empty() {
            let numbers = counts.to_float().mul_add(step, base);
            isa.store_partial(rest, numbers);
            least = least.min(numbers.to_bits() & below_tie);
        }
        T::TYPE != ElementType::F32 && least.eq(isa.splat_int(0)).any()
    }
}

/// Rounds to odd if `dropped` is [`DROPPED`], and to nearest if it is zero. Numbers in the
/// subnormal range of an f32 are exact, as multiples of the start's or the step's lowest bit.
#[inline(always)]
fn narrow(value: f64, dropped: u64) -> f32 {
    let bits = value.to_bits();
    f64::from_bits((bits | ((bits & dropped) + dropped)) & !dropped) as f32
}

#[inline(always)]
fn add_to_odd(a: f64, b: f64) -> f64 {
    // Knuth's two-sum: `sum + error` is exactly `a + b`.
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let inexact = u64::from(error != 0.0);
    let overshot = (sum.to_bits() ^ error.to_bits()) >> 63 & inexact;
    f64::from_bits((sum.to_bits() - overshot) | inexact)
}
