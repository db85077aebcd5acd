//! The transform of the input.

use core::marker::PhantomData;
use core::ops::Range;

use super::lines::{Line, MAX_POINTS, Square, of_input, read, write};
use super::{WinogradTile, with_points};
use crate::conv::PANEL_GRAIN;
use crate::conv::contraction::check_dense_rows;
use crate::conv::slide::{Padded, Slide, splits_by_units};
use crate::conv::walk::Walk;
use crate::simd::prelude::*;
use crate::{ArgumentError, View, ViewMut, Worker};

/// Turns each tile of a source into points. Workers share the tiles.
#[derive(Debug)]
pub struct WinogradInput<'a> {
    operands: Operands<'a>,
    units: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Operands<'a> {
    source: Padded<'a>,
    tiles: [WinogradTile; 2],
    points: *mut f32,
    /// The tiles along the batch and the field.
    grid: [usize; 4],
    strides: [usize; 7],
    borrow: PhantomData<&'a mut f32>,
}

// SAFETY: the pointer stands for exclusive access to the points of the vertex's own tiles.
unsafe impl Send for WinogradInput<'_> {}
// SAFETY: nothing is reachable through a shared reference.
unsafe impl Sync for WinogradInput<'_> {}

impl<'a> WinogradInput<'a> {
    /// Takes `source` as `[batch, depth, height, width, group, channel]`, the tiles along the height
    /// and the width, and `points` as `[group, point, batch, three axes of tiles, channel]`. The
    /// channels of `points` are rounded up to [`PANEL_GRAIN`], and those past the source's hold anything.
    ///
    /// # Errors
    /// If the shapes disagree, the channels have gaps, or the tiles along an axis are past `i32`.
    pub fn new(
        source: View<'a, f32, 6>,
        slides: [Slide; 3],
        tiles: [WinogradTile; 2],
        mut points: ViewMut<'a, f32, 7>,
    ) -> Result<Self, ArgumentError> {
        let ([batch, .., groups, channels], [.., depth, height, width, _]) =
            (source.shape(), points.shape());
        let count = tiles[0].points() * tiles[1].points();
        let lanes = channels.div_ceil(PANEL_GRAIN).saturating_mul(PANEL_GRAIN);
        let expected = [groups, count, batch, depth, height, width, lanes];
        ArgumentError::check_shape("points", points.shape(), expected)?;
        check_dense_rows("points", points.has_dense_rows())?;
        let (source, grid) =
            (Padded::new(source, slides, [depth, height, width])?, [batch, depth, height, width]);
        let units = if points.is_empty() { 0 } else { grid.iter().product() };
        let (strides, points) = (points.strides(), points.as_mut_ptr());
        let operands = Operands { source, tiles, points, grid, strides, borrow: PhantomData };
        Ok(Self { operands, units: 0..units })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let (operands, units) = (&self.operands, self.own_units(worker));
        if !units.is_empty() {
            // SAFETY: the tiles are this vertex's own.
            dispatch!(level, |isa| unsafe { operands.sweep(isa, units) })
        }
    }
}

splits_by_units!(WinogradInput);

impl Operands<'_> {
    /// Bit `i` tells whether the source has position `i` of a tile that begins at `start`.
    #[inline(always)]
    fn present(&self, axis: usize, start: i64) -> u32 {
        let has = |at: usize| {
            self.source.has(axis, start + at as i64 * self.source.slides[axis].dilation)
        };
        let points = self.tiles[axis - 1].points();
        if start >= 0 && has(points - 1) {
            return (1 << points) - 1;
        }
        let mut bits = 0;
        for at in 0..points {
            bits |= u32::from(has(at)) << at;
        }
        bits
    }

    /// # Safety
    /// `units` must be tiles whose points the caller may write.
    #[inline(always)]
    unsafe fn sweep<I: Isa>(&self, isa: I, units: Range<usize>) {
        let (source, to, [down, across]) = (&self.source, self.strides, self.tiles);
        let ([along_z, along_y, along_x], [.., groups, channels]) = (source.slides, source.shape);
        let (row_step, step) =
            (source.distance(1, along_y.dilation), source.distance(2, along_x.dilation));
        let whole_row = (1 << across.points()) - 1;
        let (mut walk, mut square) = (Walk::over(self.grid, units.start), Square::ZERO);
        let square = square.0.as_mut_ptr();
        for _ in units {
            let [item, z, y, x] = walk.index;
            let corner = [along_z.start(z), along_y.start(y), along_x.start(x)];
            let rows = if source.has(0, corner[0]) { self.present(1, corner[1]) } else { 0 };
            let columns = self.present(2, corner[2]);
            let from = source.start.wrapping_offset(source.offset(item, corner));
            let tile = item * to[2] + z * to[3] + y * to[4] + x * to[5];
            for group in 0..groups {
                for vector in 0..channels.div_ceil(I::LANES) {
                    let channel = vector * I::LANES;
                    let lanes = (channels - channel).min(I::LANES);
                    let from =
                        from.wrapping_offset((group as isize).wrapping_mul(source.strides[4]));
                    // SAFETY: only positions that the source has are read. The vector begins within
                    // the channels, so it ends within the padded ones of this tile's points.
                    unsafe {
                        let points = self.points.add(tile + group * to[0] + channel);
                        let (first, first_step) = match down {
                            WinogradTile::One => (points, to[1]),
                            _ => (square, Square::COLUMN),
                        };
                        with_points!(across, |POINTS| for row in 0..down.points() {
                            let from = from
                                .wrapping_offset((row as isize).wrapping_mul(row_step))
                                .wrapping_add(channel);
                            let present = if rows >> row & 1 == 1 { columns } else { 0 };
                            let line = match present == whole_row && lanes == I::LANES {
                                true => read::<I, POINTS>(isa, from, step),
                                false => read_some::<I, POINTS>(isa, from, step, present, lanes),
                            };
                            let line = of_input::<I, POINTS>(isa, line);
                            write::<I, POINTS>(isa, first.add(row * Square::ROW), first_step, line);
                        });
                        with_points!(down, |POINTS| if POINTS > 1 {
                            for column in 0..across.points() {
                                let from = square.add(column * Square::COLUMN);
                                let line = read::<I, POINTS>(isa, from, Square::ROW as isize);
                                let line = of_input::<I, POINTS>(isa, line);
                                write::<I, POINTS>(
                                    isa,
                                    points.add(column * to[1]),
                                    across.points() * to[1],
                                    line,
                                );
                            }
                        });
                    }
                }
            }
            walk.advance();
        }
    }
}

/// A line with zeros in place of the positions whose bit `present` lacks.
///
/// # Safety
/// `lanes` elements must be readable at each of the others.
#[inline(always)]
unsafe fn read_some<I: Isa, const COUNT: usize>(
    isa: I,
    from: *const f32,
    step: isize,
    present: u32,
    lanes: usize,
) -> Line<I> {
    let mut line = [isa.zero(); MAX_POINTS];
    for at in 0..COUNT {
        if present >> at & 1 == 1 {
            let from = from.wrapping_offset((at as isize).wrapping_mul(step));
            // SAFETY: the caller's promise.
            line[at] = unsafe {
                if lanes == I::LANES { isa.read(from) } else { isa.read_partial(from, lanes) }
            };
        }
    }
    line
}
