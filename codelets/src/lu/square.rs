//! Sixteen rows of a strip, transposed so that vectors run down the columns, and the elimination
//! step on them that Core, Col and Panel share.

use super::copy::transpose;
use super::strips::STRIP;
use crate::simd::prelude::*;

/// Sixteen elements: a row of a strip or, once transposed, a column of sixteen rows.
pub(super) type Line = [f32; STRIP];

/// Room for sixteen rows of a strip.
#[repr(align(64))]
pub(super) struct Square(pub [Line; STRIP]);

impl Square {
    pub(super) const ZERO: Self = Self([[0.0; STRIP]; STRIP]);
}

/// Where elimination with pivoting reports its choices.
pub(super) struct Swaps<'a> {
    /// The number of the first row.
    pub first: usize,
    pub pivots: &'a mut [u32],
}

/// The rows of a strip, sixteen at a time. Each such square takes `pitch` lines.
pub(super) struct Squares<'a> {
    pub whole: &'a mut [Line],
    /// A padded copy of the rows in `rest`, which fill no square.
    pub tail: &'a mut [Line],
    rest: &'a mut [f32],
    pitch: usize,
}

impl<'a> Squares<'a> {
    #[inline(always)]
    pub(super) fn new(
        strip: &'a mut [f32],
        rows: usize,
        pitch: usize,
        tail: &'a mut Square,
    ) -> Self {
        let (whole, rest) = strip.split_at_mut(rows / STRIP * STRIP * pitch);
        tail.0.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
        Self { whole: whole.as_chunks_mut().0, tail: &mut tail.0[..pitch], rest, pitch }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, index: usize) -> &mut [Line] {
        match self.whole.get_mut(index * self.pitch..(index + 1) * self.pitch) {
            Some(square) => square,
            None => self.tail,
        }
    }

    /// Copies the last rows back into the strip.
    #[inline(always)]
    pub(super) fn finish(self) {
        let len = self.rest.len();
        self.rest.copy_from_slice(&self.tail.as_flattened()[..len]);
    }
}

/// Transposes `count` lines of `len` elements in place.
pub(super) fn flip<I: Isa>(isa: I, square: &mut [Line], count: usize, len: usize) {
    outline!(isa, {
        let Some(whole) = square.first_chunk_mut::<STRIP>() else {
            let (mut copy, square) = (Square::ZERO, square.as_flattened_mut());
            copy.0.as_flattened_mut()[..square.len()].copy_from_slice(square);
            return transpose(isa, copy.0.as_flattened(), [count, len], len, square, count);
        };
        for row in 0..STRIP / I::LANES {
            for column in 0..=row {
                let rising = load_transposed(isa, whole, row, column);
                if column < row {
                    let falling = load_transposed(isa, whole, column, row);
                    store(isa, whole, row, column, falling);
                }
                store(isa, whole, column, row, rising);
            }
        }
    })
}

/// Transposes a whole square into another.
#[inline(always)]
pub(super) fn cross<I: Isa>(isa: I, from: &[Line; STRIP], to: &mut [Line; STRIP]) {
    for row in 0..STRIP / I::LANES {
        for column in 0..STRIP / I::LANES {
            store(isa, to, column, row, load_transposed(isa, from, row, column));
        }
    }
}

/// `row` and `column` count in vectors.
#[inline(always)]
fn load_transposed<I: Isa>(
    isa: I,
    square: &[Line; STRIP],
    row: usize,
    column: usize,
) -> [I::Float; MAX_LANES] {
    let mut vectors = [isa.zero(); MAX_LANES];
    for line in 0..I::LANES {
        vectors[line] = isa.load(&square[row * I::LANES + line][column * I::LANES..]);
    }
    isa.transpose(&mut vectors);
    vectors
}

#[inline(always)]
fn store<I: Isa>(
    isa: I,
    square: &mut [Line; STRIP],
    row: usize,
    column: usize,
    vectors: [I::Float; MAX_LANES],
) {
    for line in 0..I::LANES {
        isa.store(&mut square[row * I::LANES + line][column * I::LANES..], vectors[line]);
    }
}

/// Divides the first of `columns` by `pivot`, and subtracts its multiples from the others, each
/// times its element of `upper`. Rows outside `live` get zero multipliers. Returns the second column.
#[inline(always)]
pub(super) fn apply_step<I: Isa, const VECTORS: usize>(
    isa: I,
    columns: &mut [Line],
    pivot: I::Float,
    upper: &[f32],
    live: Option<[I::Mask; VECTORS]>,
) -> [I::Float; VECTORS] {
    let (mut multipliers, columns) = ([isa.zero(); VECTORS], &mut columns[..upper.len()]);
    for vector in 0..VECTORS {
        let at = &mut columns[0][vector * I::LANES..];
        // Division, unlike a reciprocal, is right for subnormal pivots and exact for equal rows.
        multipliers[vector] = isa.load(at) / pivot;
        if let Some(live) = live {
            multipliers[vector] = live[vector].keep(multipliers[vector]);
        }
        isa.store(at, multipliers[vector]);
    }
    if upper.len() == 1 {
        return [isa.zero(); VECTORS];
    }
    let second = subtract_multiple(isa, &mut columns[1], multipliers, upper[1]);
    for column in 2..upper.len() {
        subtract_multiple(isa, &mut columns[column], multipliers, upper[column]);
    }
    second
}

/// Subtracts `multipliers` times `factor` from a column, and returns the column.
#[inline(always)]
pub(super) fn subtract_multiple<I: Isa, const VECTORS: usize>(
    isa: I,
    column: &mut Line,
    multipliers: [I::Float; VECTORS],
    factor: f32,
) -> [I::Float; VECTORS] {
    let (factor, mut values) = (isa.splat(factor), multipliers);
    for vector in 0..VECTORS {
        let at = &mut column[vector * I::LANES..];
        values[vector] = multipliers[vector].neg_mul_add(factor, isa.load(at));
        isa.store(at, values[vector]);
    }
    values
}
