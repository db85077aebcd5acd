//! The transform of the products into results.

use core::ops::Range;

use super::lines::{MAX_RESULTS, Square, read, to_results, write};
use super::{WinogradTile, with_points};
use crate::conv::PANEL_GRAIN;
use crate::conv::contraction::{Start, check_dense_rows};
use crate::conv::sink::{Sink, bias_vector, fuses_into};
use crate::conv::slide::splits_by_units;
use crate::conv::walk::Walk;
use crate::simd::prelude::*;
use crate::{ArgumentError, View, ViewMut, Worker};

/// Turns the products at the points of each tile into its results. Workers share the tiles.
#[derive(Debug)]
pub struct WinogradOutput<'a> {
    operands: Operands<'a>,
    units: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Operands<'a> {
    products: View<'a, f32, 7>,
    tiles: [WinogradTile; 2],
    sink: Sink<'a>,
}

impl<'a> WinogradOutput<'a> {
    /// Takes `products` as `[group, point, batch, three axes of tiles, column]`, the tiles along the
    /// height and the width, and `sums` as `[group, batch, depth, height, width, column]`. The last
    /// tiles may reach past the sums. The columns of `products` are rounded up to [`PANEL_GRAIN`], and
    /// what they hold past those of the sums has no effect.
    ///
    /// # Errors
    /// If the shapes disagree, or a last axis has gaps.
    pub fn new(
        products: View<'a, f32, 7>,
        tiles: [WinogradTile; 2],
        start: Start<'a>,
        sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        let ([groups, batch, depth, height, width, columns], [down, across]) =
            (sums.shape(), tiles);
        let (height, width) = (height.div_ceil(down.results()), width.div_ceil(across.results()));
        let lanes = columns.div_ceil(PANEL_GRAIN).saturating_mul(PANEL_GRAIN);
        let expected =
            [groups, down.points() * across.points(), batch, depth, height, width, lanes];
        ArgumentError::check_shape("products", products.shape(), expected)?;
        check_dense_rows("products", products.has_dense_rows())?;
        check_dense_rows("sums", sums.has_dense_rows())?;
        let units = if sums.is_empty() { 0 } else { batch * depth * height * width };
        Ok(Self {
            operands: Operands { products, tiles, sink: Sink::new(start, sums)? },
            units: 0..units,
        })
    }

    fuses_into!(operands, sink);

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let (operands, units) = (&self.operands, self.own_units(worker));
        if !units.is_empty() {
            // SAFETY: the tiles are this vertex's own.
            dispatch!(level, |isa| unsafe { operands.sweep(isa, units) })
        }
    }
}

splits_by_units!(WinogradOutput);

impl Operands<'_> {
    /// # Safety
    /// `units` must be tiles whose sums the caller may write.
    #[inline(always)]
    unsafe fn sweep<I: Isa>(&self, isa: I, units: Range<usize>) {
        let (sink, by, [down, across]) = (&self.sink, self.products.strides(), self.tiles);
        let ([groups, _, _, height, width, columns], to) = (sink.shape, sink.strides);
        let [_, _, grid @ .., _] = self.products.shape();
        let mut offsets = [0; MAX_RESULTS];
        for r in 0..MAX_RESULTS {
            offsets[r] = r.wrapping_mul(to[4]) as isize;
        }
        let (mut walk, mut square) = (Walk::over(grid, units.start), Square::ZERO);
        let square = square.0.as_mut_ptr();
        for _ in units {
            let [item, z, y, x] = walk.index;
            let (top, left) = (y * down.results(), x * across.results());
            let (rows, count) =
                ((height - top).min(down.results()), (width - left).min(across.results()));
            let tile = item * by[2] + z * by[3] + y * by[4] + x * by[5];
            let corner = item * to[1] + z * to[2] + top * to[3] + left * to[4];
            for group in 0..groups {
                let bias = sink.bias(group);
                for vector in 0..columns.div_ceil(I::LANES) {
                    let column = vector * I::LANES;
                    let start = bias_vector(isa, bias, column);
                    // SAFETY: the vector begins within the columns, so it ends within the padded ones
                    // of the products. Only the rows and positions that the sums have are stored.
                    unsafe {
                        let (mut from, mut step) =
                            (self.products.as_ptr().add(tile + group * by[0] + column), by[1]);
                        with_points!(down, |POINTS| if POINTS > 1 {
                            for line in 0..across.points() {
                                let row_step = (across.points() * step) as isize;
                                let points =
                                    read::<I, POINTS>(isa, from.add(line * step), row_step);
                                let results = to_results::<I, POINTS>(isa, points);
                                write::<I, MAX_RESULTS>(
                                    isa,
                                    square.add(line * Square::COLUMN),
                                    Square::ROW,
                                    results,
                                );
                            }
                            (from, step) = (square, Square::COLUMN);
                        });
                        for row in 0..rows {
                            let line = with_points!(across, |POINTS| {
                                let points = read::<I, POINTS>(
                                    isa,
                                    from.add(row * Square::ROW),
                                    step as isize,
                                );
                                to_results::<I, POINTS>(isa, points)
                            });
                            let mut results = [[start]; MAX_RESULTS];
                            for r in 0..MAX_RESULTS {
                                results[r][0] = line[r] + start;
                            }
                            let store =
                                sink.store.advanced(corner + group * to[0] + row * to[3] + column);
                            store.put(isa, results, offsets, count, columns - column);
                        }
                    }
                }
            }
            walk.advance();
        }
    }
}
