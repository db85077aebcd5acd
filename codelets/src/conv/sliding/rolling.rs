//! Kernels of up to 3×3 taps, whose weights stay in registers while the sums roll along a row.
//!
//! Each column of the source is loaded once. It finishes one sum, and adds to those that follow.

use super::{PADDING, Sheet};
use crate::conv::Activation;
use crate::conv::sink::Store;
use crate::simd::prelude::*;

/// Defines `rolls` and `Sheet::roll` from one list of `(height, width, stride)`.
macro_rules! shapes {
    ($(($height:literal, $width:literal, $stride:literal)),*) => {
        /// Whether [`Sliding`](super::Sliding) keeps such a kernel in registers. The stride and the
        /// dilation are those along the width.
        pub fn rolls(ins: usize, taps: [usize; 3], stride: usize, dilation: usize) -> bool {
            [ins, taps[0], dilation] == [1; 3]
                && matches!((taps[1], taps[2], stride), $(($height, $width, $stride))|*)
        }

        impl Sheet<'_> {
            /// Stores the sums within `bounds`, and adds nothing to them.
            ///
            /// # Safety
            /// The sheet must be valid, have a whole vector of columns, and a kernel that [`rolls`].
            #[inline(always)]
            pub(super) unsafe fn roll<I: Isa>(&self, isa: I, start: I::Float, bounds: [f32; 2]) {
                let [.., height, width, _] = self.operands.panels.shape();
                // SAFETY: the caller's promise, and the constants are the kernel's.
                unsafe {
                    match (height, width, self.operands.source.slides[2].stride) {
                        $(($height, $width, $stride) => {
                            self.roll_as::<I, $height, $width, $stride>(isa, start, bounds)
                        })*
                        _ => unreachable!("the kernel rolls"),
                    }
                }
            }
        }
    };
}

// Three taps a side, and the phases of their input gradient at a stride of two.
shapes!((3, 3, 1), (3, 3, 2), (1, 3, 1), (2, 2, 1), (2, 1, 1), (1, 2, 1), (1, 1, 1));

/// The rows of the source that one row of results reads, at position `x`. A row of padding stands
/// still. Invariant: if `x` is below `width`, a vector is readable at each of `rows`.
struct Column<const HEIGHT: usize> {
    rows: [*const f32; HEIGHT],
    steps: [isize; HEIGHT],
    x: i64,
    width: u64,
}

impl<const HEIGHT: usize> Column<HEIGHT> {
    #[inline(always)]
    fn next<I: Isa>(&mut self, isa: I) -> [I::Float; HEIGHT] {
        let mut values = [isa.zero(); HEIGHT];
        if (self.x as u64) < self.width {
            for row in 0..HEIGHT {
                // SAFETY: the invariant.
                values[row] = unsafe { isa.read(self.rows[row]) };
            }
        }
        for row in 0..HEIGHT {
            self.rows[row] = self.rows[row].wrapping_offset(self.steps[row]);
        }
        self.x += 1;
        values
    }
}

/// What a row of a sheet asks for of the unit below it, since the hardware cannot foresee the order of
/// sheets. They share each row of that unit as if it were dense, so that it is asked for in order.
struct Below<const STRIDE: usize> {
    /// In the rows that no earlier result reads.
    source: [*const f32; STRIDE],
    sums: *const f32,
}

impl<const STRIDE: usize> Below<STRIDE> {
    #[inline(always)]
    fn new(sheet: &Sheet<'_>, y: usize, kernel_height: usize) -> Self {
        let (padded, y) = (&sheet.operands.source, y + sheet.height);
        let (share, mut source) = (sheet.column.wrapping_mul(sheet.width), [sheet.from; STRIDE]);
        for row in 0..STRIDE {
            let down = y as i64 * padded.slides[1].stride + (kernel_height + row - STRIDE) as i64;
            let start = sheet.from.wrapping_offset(padded.distance(1, down));
            source[row] = start.wrapping_sub(sheet.column).wrapping_add(share.wrapping_mul(STRIDE));
        }
        let start = sheet.store.sums.wrapping_add(y.wrapping_mul(sheet.operands.sink.strides[3]));
        Self { source, sums: start.wrapping_sub(sheet.column).wrapping_add(share) }
    }

    /// Asks for as much as one result takes.
    #[inline(always)]
    fn fetch<I: Isa>(&mut self, isa: I) {
        for row in &mut self.source {
            for _ in 0..STRIDE {
                isa.prefetch_far(*row);
                *row = row.wrapping_add(I::LANES);
            }
        }
        isa.prefetch_far(self.sums);
        self.sums = self.sums.wrapping_add(I::LANES);
    }
}

impl Sheet<'_> {
    /// # Safety
    /// As for `roll`, and the constants must be the kernel's.
    #[inline(always)]
    unsafe fn roll_as<I: Isa, const HEIGHT: usize, const WIDTH: usize, const STRIDE: usize>(
        &self,
        isa: I,
        start: I::Float,
        [low, high]: [f32; 2],
    ) {
        outline!(isa, {
            let (source, by) = (&self.operands.source, self.operands.panels.strides());
            let (to, along_y) = (self.operands.sink.strides, source.slides[1]);
            // Spelled out, so that the inner loop has no branch for it.
            let store =
                Store { addend: None, activation: Activation::Clamp { low, high }, ..self.store };
            let mut weights = [[isa.zero(); HEIGHT]; WIDTH];
            for tap in 0..WIDTH {
                for row in 0..HEIGHT {
                    // SAFETY: the kernel has this tap.
                    weights[tap][row] =
                        unsafe { isa.read(self.panel.add(row * by[4] + tap * by[5])) };
                }
            }
            let ([z, top, x], streams) = (self.corner, self.operands.streams);
            let width = if source.has(0, z) { source.shape[3] as u64 } else { 0 };
            for y in 0..self.height {
                let mut column =
                    Column { rows: [PADDING.as_ptr(); HEIGHT], steps: [0; HEIGHT], x, width };
                for row in 0..HEIGHT {
                    let down = y as i64 * along_y.stride + row as i64 * along_y.dilation;
                    if source.has(1, top + down) {
                        column.rows[row] = self.from.wrapping_offset(source.distance(1, down));
                        column.steps[row] = source.strides[3];
                    }
                }
                // The latest sum that has got as far as each tap.
                let mut sums = [start; WIDTH];
                macro_rules! add_columns {
                    ($places:expr) => {
                        for place in $places {
                            let values = column.next(isa);
                            for tap in (0..WIDTH).rev() {
                                if tap % STRIDE == place % STRIDE {
                                    sums[tap] = if tap == 0 { start } else { sums[tap - 1] };
                                    for row in 0..HEIGHT {
                                        sums[tap] =
                                            values[row].mul_add(weights[tap][row], sums[tap]);
                                    }
                                }
                            }
                        }
                    };
                }
                let mut below = Below::<STRIDE>::new(self, y, HEIGHT);
                add_columns!(0..WIDTH - STRIDE);
                for at in 0..self.width {
                    let offset = (y * to[3] + at * to[4]) as isize;
                    if streams {
                        below.fetch(isa);
                    }
                    add_columns!(WIDTH - STRIDE..WIDTH);
                    // SAFETY: this is a whole vector of the sheet's sums.
                    unsafe { store.put(isa, [[sums[WIDTH - 1]]], [offset], 1, I::LANES) };
                }
            }
        })
    }
}
