//! Prefetching that a product spreads over its own running time.

use core::array;
use core::cmp::Reverse;

use super::walk::{Loop, Walk, merged};
use crate::Floats;
use crate::simd::prelude::*;

const LINE_BYTES: usize = 64;
/// More requests at once than this would stall on the core's miss buffers.
const MAX_BURST: usize = 32;

/// The cache lines of a view that have yet to be asked for. Its addresses are never read.
#[derive(Debug)]
pub(super) struct Lookahead {
    base: usize,
    /// The dense runs, in bytes.
    runs: Walk<5>,
    run_bytes: usize,
    /// What is left of the current run.
    next: usize,
    end: usize,
    lines: usize,
    burst: usize,
}

impl Lookahead {
    pub fn idle() -> Self {
        let runs = Walk::at([Loop::ONCE; 5], 0);
        Self { base: 0, runs, run_bytes: 0, next: 0, end: 0, lines: 0, burst: 0 }
    }

    pub fn new(view: Floats<'_, 6>) -> Self {
        let (shape, strides, size) = (view.shape(), view.strides(), view.element_type().size());
        if view.is_empty() {
            return Self::idle();
        }
        let mut loops: [_; 6] =
            array::from_fn(|axis| Loop::new(shape[axis], [strides[axis].wrapping_mul(size), 0]));
        loops.sort_unstable_by_key(|level| Reverse(level.steps[0]));
        let [runs @ .., run] = merged(loops);
        if run.steps[0] != size as isize {
            return Self::idle();
        }
        let base = with_element!(view.element_type(), |T| view.typed::<T>().as_ptr().addr());
        let run_bytes = run.len * size;
        let lines = (view.len() / run.len).saturating_mul(run_bytes / LINE_BYTES + 1);
        let (next, end) = (base & !(LINE_BYTES - 1), base + run_bytes);
        Self { base, runs: Walk::at(runs, 0), run_bytes, next, end, lines, burst: 0 }
    }

    pub fn spread_over(&mut self, steps: usize) {
        self.burst = self.lines.div_ceil(steps.max(1)).min(MAX_BURST);
    }

    #[inline(always)]
    pub fn step<I: Isa>(&mut self, isa: I) {
        let (mut next, mut left) = (self.next, self.burst);
        while left > 0 {
            if next >= self.end {
                if !self.runs.advance() {
                    (self.burst, self.lines) = (0, 0);
                    return;
                }
                next = self.base.wrapping_add_signed(self.runs.offsets[0]);
                (next, self.end) = (next & !(LINE_BYTES - 1), next + self.run_bytes);
            }
            isa.prefetch(core::ptr::without_provenance::<u8>(next));
            (next, left) = (next.wrapping_add(LINE_BYTES), left - 1);
        }
        self.next = next;
    }
}
