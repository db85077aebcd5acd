//! Any kernel, as runs of taps that are added to a register tile of neighbouring results.

use core::hint::select_unpredictable;
use core::mem::MaybeUninit;

use super::{Operands, PADDING, SEVEN, SLIDING_TERMS, Sheet, Way};
use crate::conv::slide::Slide;
use crate::conv::walk::{Walk, unrolled};
use crate::simd::prelude::*;

/// The most taps that share their loads. Beside eight sums, more would not fit 16 registers.
const RUN_TAPS: usize = 5;

/// Taps of one row of the kernel, each of which reads what the one before reads for the next result.
#[derive(Clone, Copy)]
pub(super) struct Run {
    taps: u32,
    /// Where the first tap reads, from where the result begins.
    reach: [i32; 3],
    in_source: isize,
    in_panel: usize,
}

/// The runs that cover a kernel.
pub(super) struct Runs<'a> {
    all: &'a [Run],
    /// The distance between a run's taps in a panel.
    tap_step: usize,
}

impl<'a> Runs<'a> {
    pub fn new(
        Operands { source, panels, way, .. }: &Operands<'_>,
        table: &'a mut [MaybeUninit<Run>; SLIDING_TERMS],
    ) -> Self {
        let ([_, _, ins, depth, height, width, _], by) = (panels.shape(), panels.strides());
        let (slides, mut count) = (source.slides, 0);
        let Slide { stride, dilation, .. } = slides[2];
        let apart = if stride % dilation == 0 { (stride / dilation) as usize } else { width };
        let most = if *way == Way::Sevens { SEVEN } else { RUN_TAPS };
        let mut lines = Walk::over([ins.max(1), depth.max(1), height.max(1)], 0);
        for _ in 0..ins * depth * height {
            let [channel, z, y] = lines.index;
            for mut x in 0..apart.min(width) {
                let mut left = (width - x).div_ceil(apart);
                while left > 0 {
                    let taps = left.div_ceil(left.div_ceil(most));
                    let reach =
                        [(0, z), (1, y), (2, x)].map(|(i, tap)| tap as i64 * slides[i].dilation);
                    let plane = (channel as isize).wrapping_mul(source.strides[4]);
                    table[count].write(Run {
                        taps: taps as u32,
                        reach: reach.map(|reach| reach as i32),
                        in_source: source.offset(0, reach).wrapping_add(plane),
                        in_panel: channel * by[2] + z * by[3] + y * by[4] + x * by[5],
                    });
                    (count, x, left) = (count + 1, x + taps * apart, left - taps);
                }
            }
            lines.advance();
        }
        // SAFETY: that many have been written.
        let all = unsafe { table[..count].assume_init_ref() };
        Self { all, tap_step: apart.wrapping_mul(by[5]) }
    }
}

/// Neighbouring results' positions in one row of the source, from `x` on. Invariant: if `x` is below
/// `width`, `lanes` elements are readable at `from`.
#[derive(Clone, Copy)]
struct Line {
    from: *const f32,
    step: isize,
    x: i64,
    stride: i64,
    width: u64,
    lanes: usize,
}

/// The edges that a [`Line`] has to mind: none, the ends of its row, or those and the last of its lanes.
const NO_EDGES: u8 = 0;
const ENDS: u8 = 1;
const ENDS_AND_LANES: u8 = 2;

impl Line {
    /// # Safety
    /// `EDGES` must name all edges that it meets.
    #[inline(always)]
    unsafe fn next<I: Isa, const EDGES: u8>(&mut self, isa: I) -> I::Float {
        // A branch here would make LLVM load all positions first, and spill.
        let is_inside = EDGES == NO_EDGES || (self.x as u64) < self.width;
        let from = select_unpredictable(is_inside, self.from, PADDING.as_ptr());
        (self.from, self.x) = (self.from.wrapping_offset(self.step), self.x + self.stride);
        // SAFETY: the invariant, and the caller's promise.
        unsafe {
            if EDGES == ENDS_AND_LANES {
                isa.read_partial(from, self.lanes)
            } else {
                isa.read(from)
            }
        }
    }
}

type Sums<I, const WIDTH: usize> = [[<I as Vectors>::Float; 1]; WIDTH];

impl Sheet<'_> {
    /// # Safety
    /// The sheet must be valid, and `runs` those of its operands. `WIDTH` is `SEVEN` only in that way.
    #[inline(always)]
    pub(super) unsafe fn add_runs<I: Isa, const WIDTH: usize>(
        &self,
        isa: I,
        runs: &Runs<'_>,
        start: I::Float,
    ) {
        outline!(isa, {
            let (source, sink) = (&self.operands.source, &self.operands.sink);
            let ([_, along_y, along_x], to) = (source.slides, sink.strides);
            let mut offsets = [0; WIDTH];
            for r in 0..WIDTH {
                offsets[r] = r.wrapping_mul(to[4]) as isize;
            }
            let mut left = 0;
            while left < self.width {
                let count = WIDTH.min(self.width - left);
                for y in 0..self.height {
                    let shift = [y as i64 * along_y.stride, left as i64 * along_x.stride];
                    // SAFETY: the caller's promise, and these are sums of the sheet.
                    unsafe {
                        let sums = self.tile::<I, WIDTH>(isa, shift, runs, start);
                        let store = self.store.advanced(y * to[3] + left * to[4]);
                        store.put(isa, sums, offsets, count, sink.shape[5] - self.column);
                    }
                }
                left += WIDTH;
            }
        })
    }

    /// The sums whose first position lies `down` and `across` from the sheet's corner.
    ///
    /// # Safety
    /// As for `add_runs`.
    #[inline(always)]
    unsafe fn tile<I: Isa, const WIDTH: usize>(
        &self,
        isa: I,
        [down, across]: [i64; 2],
        runs: &Runs<'_>,
        start: I::Float,
    ) -> Sums<I, WIDTH> {
        let (source, mut sums) = (&self.operands.source, [[start]; WIDTH]);
        let (stride, lanes) =
            (source.slides[2].stride, I::LANES.min(source.shape[5] - self.column));
        let (step, width) = (source.distance(2, stride), source.shape[3] as u64);
        let from = self.from.wrapping_offset(source.offset(0, [0, down, across]));
        let [z, y, x] = [self.corner[0], self.corner[1] + down, self.corner[2] + across];
        for run in runs.all {
            let panel = self.panel.wrapping_add(run.in_panel);
            if !(source.has(0, z + i64::from(run.reach[0]))
                & source.has(1, y + i64::from(run.reach[1])))
            {
                // A row of padding adds nothing, but for NaN from a weight that is not finite.
                let mut nothing = isa.zero();
                for tap in 0..run.taps as usize {
                    // SAFETY: the run has this tap.
                    let factor = unsafe { isa.read(panel.add(tap * runs.tap_step)) };
                    nothing = isa.zero().mul_add(factor, nothing);
                }
                for r in 0..WIDTH {
                    sums[r][0] = sums[r][0] + nothing;
                }
                continue;
            }
            let (from, x) = (from.wrapping_offset(run.in_source), x + i64::from(run.reach[2]));
            let last = x + (WIDTH as i64 - 2 + i64::from(run.taps)) * stride;
            let line = Line { from, step, x, stride, width, lanes };
            macro_rules! add {
                ($edges:ident) => {
                    match run.taps {
                        5 => add!($edges, 5),
                        _ if const { WIDTH == SEVEN } => add!($edges, SEVEN),
                        4 => add!($edges, 4),
                        3 => add!($edges, 3),
                        2 => add!($edges, 2),
                        _ => add!($edges, 1),
                    }
                };
                ($edges:ident, $taps:tt) => {
                    add_run::<I, WIDTH, $taps, $edges>(isa, &mut sums, line, panel, runs.tap_step)
                };
            }
            // SAFETY: the run has these taps, and a line that begins and ends inside lies inside.
            unsafe {
                if lanes == I::LANES && x >= 0 && (last as u64) < width {
                    add!(NO_EDGES)
                } else if const { I::LANES == MAX_LANES } {
                    // Many layers leave such a vector partly empty, and its mask costs nothing.
                    add!(ENDS_AND_LANES)
                } else if lanes == I::LANES {
                    add!(ENDS)
                } else {
                    let mut line = line;
                    for tap in 0..run.taps as usize {
                        let panel = panel.add(tap * runs.tap_step);
                        add_run::<I, WIDTH, 1, ENDS_AND_LANES>(isa, &mut sums, line, panel, 0);
                        (line.from, line.x) = (line.from.wrapping_offset(step), line.x + stride);
                    }
                }
            }
        }
        sums
    }
}

/// # Safety
/// A vector must be readable at each of `TAPS` steps from `panel`. `EDGES` must name all edges that
/// the line meets.
#[inline(always)]
unsafe fn add_run<I: Isa, const WIDTH: usize, const TAPS: usize, const EDGES: u8>(
    isa: I,
    sums: &mut Sums<I, WIDTH>,
    mut line: Line,
    panel: *const f32,
    tap_step: usize,
) {
    let mut factors = [isa.zero(); TAPS];
    for tap in 0..TAPS {
        // SAFETY: the caller's promise.
        factors[tap] = unsafe { isa.read(panel.add(tap * tap_step)) };
    }
    unrolled!(position in [0 1 2 3 4 5 6 7 8 9 10 11 12] {
        if position + 1 < WIDTH + TAPS {
            // SAFETY: the caller's promise.
            let value = unsafe { line.next::<I, EDGES>(isa) };
            for tap in 0..TAPS {
                if let Some([sum]) = sums.get_mut(position.wrapping_sub(tap)) {
                    *sum = value.mul_add(factors[tap], *sum);
                }
            }
        }
    });
}
