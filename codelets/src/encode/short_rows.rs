//! One-hot rows of a few classes, written in one pass by comparing whole vectors.
//!
//! A vector of classes stands for `window` vectors of output. Each of their lanes takes its row's
//! class, and is on if that equals its column.

use core::ops::Range;

use bytemuck::{Pod, cast_slice_mut};

use crate::simd::prelude::*;

/// Past this, a fill and one store for each row is faster.
const MAX_WINDOW: usize = 16;

#[repr(C, align(64))]
pub(super) struct ShortRows<T> {
    /// The row and the class of each element that one vector of classes stands for.
    rows: [u32; MAX_WINDOW * MAX_LANES],
    columns: [u32; MAX_WINDOW * MAX_LANES],
    level: Level,
    window: usize,
    values: [T; 2],
}

impl<T: Pod> ShortRows<T> {
    /// Gives nothing unless this way is the faster. The portable level has no quick permutation.
    pub(super) fn new(
        level: Level,
        first_class: u32,
        window: usize,
        values: [T; 2],
    ) -> Option<Self> {
        if !matches!(size_of::<T>(), 2 | 4) || window > MAX_WINDOW || level == Level::portable() {
            return None;
        }
        let (mut rows, mut columns, mut place) = ([0; _], [0; _], (0, 0));
        for element in 0..window * level.lanes() {
            (rows[element], columns[element]) = (place.0, first_class + place.1);
            place = if place.1 + 1 == window as u32 {
                (place.0 + 1, 0)
            } else {
                (place.0, place.1 + 1)
            };
        }
        Some(Self { level, window, rows, columns, values })
    }

    /// The rows of `output` to write. They start at a vector's alignment if an early row does.
    pub(super) fn whole_vectors(&self, output: &[T]) -> Range<usize> {
        let (lanes, rows) = (self.level.lanes(), output.len() / self.window);
        let address = |row: usize| output.as_ptr().addr() / size_of::<T>() + row * self.window;
        let start = (0..lanes.min(rows)).find(|&row| address(row) % lanes == 0).unwrap_or(0);
        start..rows - (rows - start) % lanes
    }

    /// Writes the rows of whole vectors of `classes`.
    pub(super) fn write(&self, classes: &[u32], output: &mut [T]) {
        if const { matches!(size_of::<T>(), 2 | 4) } {
            dispatch!(self.level, |isa| self.compare(isa, classes, output));
        }
    }

    #[inline(always)]
    fn compare<I: Isa>(&self, isa: I, classes: &[u32], output: &mut [T]) {
        let is_narrow = size_of::<T>() == 2;
        let [on, off] = self.values.map(|value| match is_narrow {
            true => bytemuck::cast::<T, u16>(value).into(),
            false => bytemuck::cast::<T, i32>(value),
        });
        let (off, change, len) =
            (isa.splat_int(off), isa.splat_int(on ^ off), self.window * I::LANES);
        let (rows, columns) = (&self.rows[..len], &self.columns[..len]);
        for (classes, output) in classes.chunks_exact(I::LANES).zip(output.chunks_exact_mut(len)) {
            let classes = isa.load_int(classes).cast_float();
            let places = rows.chunks_exact(I::LANES).zip(columns.chunks_exact(I::LANES));
            for ((rows, columns), to) in places.zip(output.chunks_exact_mut(I::LANES)) {
                let is_on = classes.permute(isa.load_int(rows)).to_bits().eq(isa.load_int(columns));
                let values = is_on.keep(change.cast_float()).to_bits() ^ off;
                if is_narrow {
                    // SAFETY: `to` has an element for each lane.
                    unsafe { isa.write_u16(cast_slice_mut(to).as_mut_ptr(), values) };
                } else {
                    isa.store_int::<u32>(cast_slice_mut(to), values);
                }
            }
        }
    }
}
