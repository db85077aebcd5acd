//! Depthwise convolution that loads each position once for several taps.

use core::ops::Range;

use super::contraction::{Start, check_dense_rows, check_panels};
use super::sink::{Sink, bias_vector, fuses_into};
use super::slide::{Padded, Slide, splits_by_units};
use super::walk::{Walk, unrolled};
use crate::simd::prelude::*;
use crate::{ArgumentError, View, ViewMut, Worker};

/// The most terms of a sum of [`Sliding`], which adds them all in registers.
pub const SLIDING_TERMS: usize = 160;
/// The neighbours along the width that make a register tile.
pub const SLIDING_WIDTH: usize = 8;
/// The rows that are done together, while the source that they share is in the first-level cache.
const HEIGHT: usize = 4;
/// The most taps that share their loads.
const RUN_TAPS: usize = 4;

/// The sums of [`Depthwise`](super::Depthwise), for a source that has no padding of its own.
///
/// `sums[m, b, j, c] = start + Σ source[b, slide(j, t), i, c] · panels[m, c / W, i, t, c % W]`,
/// over the input channels `i` and the taps `t`. The result `j` and the tap each stand for three axes.
/// Workers share boxes of a few rows and positions.
#[derive(Debug)]
pub struct Sliding<'a> {
    operands: Operands<'a>,
    units: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Operands<'a> {
    source: Padded<'a>,
    panels: View<'a, f32, 7>,
    sink: Sink<'a>,
}

/// Taps of one row of the kernel, each of which reads what the one before reads for the next result.
#[derive(Clone, Copy, Default)]
struct Run {
    taps: u32,
    /// Where the first tap reads, from where the result begins.
    reach: [i32; 3],
    in_source: isize,
    in_panel: usize,
}

impl<'a> Sliding<'a> {
    /// Takes `source` as `[b, depth, height, width, i, c]`, `panels` as `[m, ⌈c / W⌉, i, t, t, t, W]`
    /// and `sums` as `[m, b, j, j, j, c]`. The source may have more columns, which have no effect.
    ///
    /// # Errors
    /// If the shapes disagree, a last axis has gaps, `W` is not a multiple of
    /// [`PANEL_GRAIN`](super::PANEL_GRAIN), a sum has more than 160 terms, or the results or the
    /// dilated taps along an axis are past `i32`.
    pub fn new(
        source: View<'a, f32, 6>,
        slides: [Slide; 3],
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        check_dense_rows("sums", sums.has_dense_rows())?;
        let [repeats, batch, results @ .., columns] = sums.shape();
        let [ins, taps @ ..] = check_panels(panels, repeats, columns)?;
        let [_, depth, height, width, _, lanes] = source.shape();
        let expected = [batch, depth, height, width, ins, lanes.max(columns)];
        ArgumentError::check_shape("source", source.shape(), expected)?;
        let mut terms = ins.max(1);
        for axis in 0..3 {
            let span = taps[axis].saturating_sub(1).saturating_mul(slides[axis].dilation as usize);
            ArgumentError::check_limit("the dilated taps", span, i32::MAX as usize)?;
            terms = terms.saturating_mul(taps[axis].max(1));
        }
        ArgumentError::check_limit("the terms of a sum", terms, SLIDING_TERMS)?;
        let source = Padded::new(source, slides, results)?;
        let operands = Operands { source, panels, sink: Sink::new(start, sums)? };
        let units = if operands.sink.is_empty() { 0 } else { operands.grid().iter().product() };
        Ok(Self { operands, units: 0..units })
    }

    fuses_into!(operands, sink);

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let (operands, units) = (&self.operands, self.own_units(worker));
        if units.is_empty() {
            return;
        }
        let mut table = [Run::default(); SLIDING_TERMS];
        let (runs, tap_step) = operands.tabulate(&mut table);
        // SAFETY: the units are this vertex's own, and the runs those of its operands.
        dispatch!(level, |isa| unsafe { operands.sweep(isa, units, runs, tap_step) })
    }
}

splits_by_units!(Sliding);

impl Operands<'_> {
    fn grid(&self) -> [usize; 5] {
        let [repeats, batch, depth, height, width, _] = self.sink.shape;
        [repeats, batch, depth, height.div_ceil(HEIGHT), width.div_ceil(SLIDING_WIDTH)]
    }

    /// Gives the runs that cover the kernel, and the distance between a run's taps in a panel.
    fn tabulate<'t>(&self, table: &'t mut [Run; SLIDING_TERMS]) -> (&'t [Run], usize) {
        let ([_, _, ins, depth, height, width, _], by) =
            (self.panels.shape(), self.panels.strides());
        let (slides, mut count) = (self.source.slides, 0);
        let Slide { stride, dilation, .. } = slides[2];
        let apart = if stride % dilation == 0 { (stride / dilation) as usize } else { width };
        let mut lines = Walk::over([ins.max(1), depth.max(1), height.max(1)], 0);
        for _ in 0..ins * depth * height {
            let [channel, z, y] = lines.index;
            for mut x in 0..apart.min(width) {
                let mut left = (width - x).div_ceil(apart);
                while left > 0 {
                    let taps = left.div_ceil(left.div_ceil(RUN_TAPS));
                    let reach =
                        [(0, z), (1, y), (2, x)].map(|(i, tap)| tap as i64 * slides[i].dilation);
                    let plane = (channel as isize).wrapping_mul(self.source.strides[4]);
                    table[count] = Run {
                        taps: taps as u32,
                        reach: reach.map(|reach| reach as i32),
                        in_source: self.source.offset(0, reach).wrapping_add(plane),
                        in_panel: channel * by[2] + z * by[3] + y * by[4] + x * by[5],
                    };
                    (count, x, left) = (count + 1, x + taps * apart, left - taps);
                }
            }
            lines.advance();
        }
        (&table[..count], apart.wrapping_mul(by[5]))
    }

    /// # Safety
    /// `units` must be sums that the caller may write, and the rest come from `tabulate`.
    #[inline(always)]
    unsafe fn sweep<I: Isa>(&self, isa: I, units: Range<usize>, runs: &[Run], tap_step: usize) {
        let (source, sink) = (&self.source, &self.sink);
        let ([.., height, width, columns], to) = (sink.shape, sink.strides);
        let (panel_width, by) = (self.panels.shape()[6], self.panels.strides());
        let mut offsets = [0; SLIDING_WIDTH];
        for r in 0..SLIDING_WIDTH {
            offsets[r] = r.wrapping_mul(to[4]) as isize;
        }
        let mut walk = Walk::over(self.grid(), units.start);
        for _ in units {
            let [repeat, item, z, top, left] = walk.index;
            let (top, left, bias) = (top * HEIGHT, left * SLIDING_WIDTH, sink.bias(repeat));
            let mut panel = self.panels.as_ptr().wrapping_add(repeat.wrapping_mul(by[0]));
            let (mut column, mut lane) = (0, 0);
            while column < columns {
                let start = bias_vector(isa, bias, column);
                for y in top..height.min(top + HEIGHT) {
                    let [along_z, along_y, along_x] = source.slides;
                    let corner = [along_z.start(z), along_y.start(y), along_x.start(left)];
                    let tile = Tile {
                        source,
                        corner,
                        from: source
                            .start
                            .wrapping_offset(source.offset(item, corner))
                            .wrapping_add(column),
                        panel: panel.wrapping_add(lane),
                        tap_step,
                        lanes: (source.shape[5] - column).min(I::LANES),
                    };
                    let first =
                        repeat * to[0] + item * to[1] + z * to[2] + y * to[3] + left * to[4];
                    let count = (width - left).min(SLIDING_WIDTH);
                    // SAFETY: the tile's lanes begin within the columns, so they end within the panel.
                    // What is stored lies within this unit.
                    unsafe {
                        let sums = tile.sums(isa, runs, start);
                        sink.store.advanced(first + column).put(
                            isa,
                            sums,
                            offsets,
                            count,
                            columns - column,
                        );
                    }
                }
                (column, lane) = (column + I::LANES, lane + I::LANES);
                if lane == panel_width {
                    (panel, lane) = (panel.wrapping_add(by[1]), 0);
                }
            }
            walk.advance();
        }
    }
}

/// One vector of columns at neighbouring positions. Invariant: `from` is at `corner`, `lanes`
/// elements are readable at each position that the source has, and a vector at each tap of `panel`.
struct Tile<'a> {
    source: &'a Padded<'a>,
    corner: [i64; 3],
    from: *const f32,
    panel: *const f32,
    tap_step: usize,
    lanes: usize,
}

/// Neighbouring results' positions in one row of the source, from `x` on.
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
    /// The lanes must be readable at each position within the width, and `EDGES` name all edges that it meets.
    #[inline(always)]
    unsafe fn next<I: Isa, const EDGES: u8>(&mut self, isa: I) -> I::Float {
        static PADDING: [f32; MAX_LANES] = [0.0; _];
        let from = if EDGES == NO_EDGES || (self.x as u64) < self.width {
            self.from
        } else {
            PADDING.as_ptr()
        };
        (self.from, self.x) = (self.from.wrapping_offset(self.step), self.x + self.stride);
        // SAFETY: the caller's promise.
        unsafe {
            if EDGES == ENDS_AND_LANES {
                isa.read_partial(from, self.lanes)
            } else {
                isa.read(from)
            }
        }
    }
}

type Sums<I> = [[<I as Vectors>::Float; 1]; 8];

impl Tile<'_> {
    /// # Safety
    /// `runs` must be those of the tile's operands.
    #[inline(always)]
    unsafe fn sums<I: Isa>(&self, isa: I, runs: &[Run], start: I::Float) -> Sums<I> {
        let (source, mut sums) = (self.source, [[start]; SLIDING_WIDTH]);
        let stride = source.slides[2].stride;
        let step = source.distance(2, stride);
        for run in runs {
            let (x, width) = self.place(run);
            let last = x + (SLIDING_WIDTH as i64 - 2 + i64::from(run.taps)) * stride;
            let from = self.from.wrapping_offset(run.in_source);
            macro_rules! add {
                ($taps:literal, $edges:ident) => {{
                    let mut factors = [isa.zero(); $taps];
                    for tap in 0..$taps {
                        // SAFETY: the run has this tap.
                        factors[tap] = unsafe { isa.read(self.panel.add(run.in_panel + tap * self.tap_step)) };
                    }
                    let mut line = Line { from, step, x, stride, width, lanes: self.lanes };
                    // The latest positions, with the latest one last.
                    let mut values = [isa.zero(); RUN_TAPS];
                    for _ in 1..$taps {
                        // SAFETY: the line is within a row that the source has, or knows where that ends.
                        values = [values[1], values[2], values[3], unsafe { line.next::<I, $edges>(isa) }];
                    }
                    unrolled!(r in [0 1 2 3 4 5 6 7] {
                        // SAFETY: likewise.
                        values = [values[1], values[2], values[3], unsafe { line.next::<I, $edges>(isa) }];
                        for tap in 0..$taps {
                            sums[r][0] = values[RUN_TAPS - $taps + tap].mul_add(factors[tap], sums[r][0]);
                        }
                    });
                }};
            }
            macro_rules! add_any {
                ($edges:ident) => {
                    match run.taps {
                        3 => add!(3, $edges),
                        4 => add!(4, $edges),
                        2 => add!(2, $edges),
                        _ => add!(1, $edges),
                    }
                };
            }
            if width == 0 {
                // A row of padding adds nothing, but for NaN from a weight that is not finite.
                let mut nothing = isa.zero();
                for tap in 0..run.taps as usize {
                    // SAFETY: the run has this tap.
                    nothing = isa.zero().mul_add(
                        unsafe { isa.read(self.panel.add(run.in_panel + tap * self.tap_step)) },
                        nothing,
                    );
                }
                for r in 0..SLIDING_WIDTH {
                    sums[r][0] = sums[r][0] + nothing;
                }
            } else if self.lanes < I::LANES {
                add_any!(ENDS_AND_LANES);
            } else if x >= 0 && (last as u64) < width {
                add_any!(NO_EDGES);
            } else {
                add_any!(ENDS);
            }
        }
        sums
    }

    /// Where a run begins along the width, and the width of its row: zero if the source lacks that.
    #[inline(always)]
    fn place(&self, run: &Run) -> (i64, u64) {
        let ([z, y, x], [down_z, down_y, down_x]) = (self.corner, run.reach);
        let has_row =
            self.source.has(0, z + i64::from(down_z)) & self.source.has(1, y + i64::from(down_y));
        (x + i64::from(down_x), if has_row { self.source.shape[3] as u64 } else { 0 })
    }
}
