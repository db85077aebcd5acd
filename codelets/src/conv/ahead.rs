//! Memory that a product asks for bit by bit, so that the next one need not wait for it.

use core::ops::Range;

use super::plane::LINE;
use super::walk::{Loop, Walk, merged, sort_by_step};
use crate::Floats;
use crate::simd::prelude::*;

const LINE_BYTES: usize = LINE * size_of::<f32>();

/// Some of the cache lines of an array. It has only their addresses, and borrows nothing.
#[derive(Clone, Debug, Default)]
pub struct Ahead {
    address: usize,
    /// The lines of each run of neighbouring elements, and the loops over those runs, in bytes.
    run: usize,
    loops: [Loop; 3],
    /// The lines that are yet to be asked for, and those that there were at first.
    left: Range<usize>,
    total: usize,
}

impl Ahead {
    /// The lines of `array`, as far as four loops reach. It has none if no elements are neighbours.
    pub fn of(array: Floats<'_, 6>) -> Self {
        let (shape, strides, size) = (array.shape(), array.strides(), array.element_type().size());
        let mut loops = [Loop::ONCE; 6];
        for axis in (0..6).filter(|&axis| strides[axis] > 0 && !array.is_empty()) {
            loops[axis] = Loop::new(shape[axis], [strides[axis].wrapping_mul(size), 0]);
        }
        sort_by_step(&mut loops, 0);
        let [_, _, loops @ .., inner] = merged(loops);
        if inner.steps[0] != size as isize {
            return Self::default();
        }
        let (address, run) = (array.as_bytes_ptr().addr(), (inner.len * size).div_ceil(LINE_BYTES));
        let total = loops.iter().fold(run, |lines, level| lines.saturating_mul(level.len));
        Self { address, run, loops, left: 0..total, total }
    }

    /// Splits off the next `share` of all the lines.
    pub fn portion(&mut self, share: f64) -> Self {
        let start = self.left.start;
        self.left.start += self.left.len().min((self.total as f64 * share) as usize + 1);
        Self { left: start..self.left.start, ..self.clone() }
    }
}

/// Asks for the lines of an [`Ahead`] in even steps.
pub(super) struct Fetcher {
    address: usize,
    run: usize,
    runs: Walk<3>,
    /// The next line within the current run.
    line: usize,
    left: usize,
    each_step: usize,
}

impl Fetcher {
    /// Fewer lines at once would not repay the call, and more would stall the core.
    const LEAST: usize = 8;
    const MOST: usize = 96;

    pub fn new(ahead: &Ahead, steps: usize) -> Option<Self> {
        let Ahead { address, run, loops, ref left, .. } = *ahead;
        (!left.is_empty()).then(|| Self {
            address,
            run,
            runs: Walk::at(loops, left.start / run),
            line: left.start % run,
            left: left.len(),
            each_step: left.len().div_ceil(steps.max(1)).clamp(Self::LEAST, Self::MOST),
        })
    }

    #[inline(always)]
    pub fn step<I: Isa>(&mut self, isa: I) {
        if self.left > 0 {
            self.ask(isa);
        }
    }

    #[inline(never)]
    fn ask<I: Isa>(&mut self, isa: I) {
        let mut count = self.each_step.min(self.left);
        self.left -= count;
        while count > 0 {
            let (start, end) = (
                self.address.wrapping_add_signed(self.runs.offsets[0]),
                self.run.min(self.line + count),
            );
            for line in self.line..end {
                isa.prefetch_far(core::ptr::without_provenance::<u8>(
                    start.wrapping_add(line * LINE_BYTES),
                ));
            }
            (count, self.line) = (count - (end - self.line), end);
            if end == self.run {
                self.line = 0;
                self.runs.advance();
            }
        }
    }
}
