//! Depthwise convolution that loads each position once for several taps.

mod rolling;
mod runs;

use core::mem::MaybeUninit;
use core::ops::Range;

pub use self::rolling::rolls;
use self::runs::Runs;
use super::contraction::{Start, check_dense_rows, check_panels};
use super::sink::{Sink, Store, bias_vector, fuses_into};
use super::slide::{Padded, Slide, splits_by_units};
use super::walk::Walk;
use crate::simd::prelude::*;
use crate::{ArgumentError, View, ViewMut, Worker};

/// The most terms of a sum of [`Sliding`], which adds them all in registers.
pub const SLIDING_TERMS: usize = 160;
/// The neighbours along the width that make a register tile.
pub const SLIDING_WIDTH: usize = 8;
const SEVEN: usize = 7;
/// The rows that are done together, while the source that they share is in the first-level cache.
const HEIGHT: usize = 4;
/// The positions of such a row, if the kernel is small enough to stay in registers.
const ROLLING_WIDTH: usize = 4 * SLIDING_WIDTH;

/// What a position in the padding holds.
static PADDING: [f32; MAX_LANES] = [0.0; _];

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
    way: Way,
    streams: bool,
}

/// How the taps are added.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    /// All weights stay in registers.
    Rolling,
    /// Seven sums take each row of the kernel as one run. No more fit beside seven taps, and with five
    /// they suit the usual widths better than eight.
    Sevens,
    Runs,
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
        let Slide { stride, dilation, .. } = slides[2];
        let way = if rolls(ins, taps, stride as usize, dilation as usize) {
            Way::Rolling
        } else if stride == dilation
            && (taps[2] == SEVEN || (taps[2] == 5 && results[2].is_multiple_of(SEVEN)))
        {
            Way::Sevens
        } else {
            Way::Runs
        };
        let operands =
            Operands { source, panels, sink: Sink::new(start, sums)?, way, streams: false };
        let units = if operands.sink.is_empty() { 0 } else { operands.grid().iter().product() };
        Ok(Self { operands, units: 0..units })
    }

    fuses_into!(operands, sink);

    /// Tells that the source and the sums are parts of arrays too large for any cache.
    #[doc(hidden)]
    pub fn streaming(mut self, streams: bool) -> Self {
        self.operands.streams = streams;
        self
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let (operands, units) = (&self.operands, self.own_units(worker));
        if units.is_empty() {
            return;
        }
        let mut table = [MaybeUninit::uninit(); SLIDING_TERMS];
        let runs = Runs::new(operands, &mut table);
        // SAFETY: the units are this vertex's own, and the runs those of its operands.
        dispatch!(level, |isa| unsafe { operands.sweep(isa, units, &runs) })
    }
}

splits_by_units!(Sliding);

impl Operands<'_> {
    /// The positions of a unit along the width.
    fn width(&self) -> usize {
        match self.way {
            Way::Rolling => ROLLING_WIDTH,
            Way::Sevens => SEVEN,
            Way::Runs => SLIDING_WIDTH,
        }
    }

    fn grid(&self) -> [usize; 5] {
        let [repeats, batch, depth, height, width, _] = self.sink.shape;
        [repeats, batch, depth, height.div_ceil(HEIGHT), width.div_ceil(self.width())]
    }

    /// # Safety
    /// `units` must be sums that the caller may write, and `runs` those of these operands.
    #[inline(always)]
    unsafe fn sweep<I: Isa>(&self, isa: I, units: Range<usize>, runs: &Runs<'_>) {
        let (source, sink) = (&self.source, &self.sink);
        let ([.., height, width, columns], to) = (sink.shape, sink.strides);
        let (panel_width, by) = (self.panels.shape()[6], self.panels.strides());
        let rolls = self.way == Way::Rolling && sink.store.addend.is_none();
        let bounds = sink.store.activation.bounds().filter(|_| rolls);
        let mut walk = Walk::over(self.grid(), units.start);
        for _ in units {
            let [repeat, item, z, top, left] = walk.index;
            let (top, left, bias) = (top * HEIGHT, left * self.width(), sink.bias(repeat));
            let [along_z, along_y, along_x] = source.slides;
            let corner = [along_z.start(z), along_y.start(top), along_x.start(left)];
            let from = source.start.wrapping_offset(source.offset(item, corner));
            let first = repeat * to[0] + item * to[1] + z * to[2] + top * to[3] + left * to[4];
            let mut panel = self.panels.as_ptr().wrapping_add(repeat.wrapping_mul(by[0]));
            let (mut column, mut lane) = (0, 0);
            while column < columns {
                let sheet = Sheet {
                    operands: self,
                    corner,
                    from: from.wrapping_add(column),
                    panel: panel.wrapping_add(lane),
                    store: sink.store.advanced(first + column),
                    height: HEIGHT.min(height - top),
                    width: self.width().min(width - left),
                    column,
                };
                let start = bias_vector(isa, bias, column);
                // SAFETY: the sheet's lanes begin within the columns, so they end within the panel.
                // Its sums lie within this unit.
                unsafe {
                    match bounds {
                        Some(bounds) if column + I::LANES <= columns => {
                            sheet.roll(isa, start, bounds)
                        }
                        _ if self.way == Way::Sevens => {
                            sheet.add_runs::<I, SEVEN>(isa, runs, start)
                        }
                        _ => sheet.add_runs::<I, SLIDING_WIDTH>(isa, runs, start),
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

/// One vector of the columns of a unit. It is valid if `from` is at `corner` and `column` of the
/// source, a vector is readable at each tap of `panel`, and its sums may be written through `store`.
struct Sheet<'a> {
    operands: &'a Operands<'a>,
    corner: [i64; 3],
    from: *const f32,
    panel: *const f32,
    store: Store,
    height: usize,
    width: usize,
    column: usize,
}
