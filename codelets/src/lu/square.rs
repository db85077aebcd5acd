//! As many rows of a strip as it has columns, transposed so that vectors run down the columns, and the elimination
//! step on them that Core, Col and Panel share.

use super::copy::transpose;
use super::prelude::*;

/// A row of a strip or, once transposed, a column of a square.
pub(super) type Line<T, const STRIP: usize> = [T; STRIP];

/// Room for one square.
#[repr(align(64))]
pub(super) struct Square<T, const STRIP: usize>(pub [Line<T, STRIP>; STRIP]);

impl<T: Real, const STRIP: usize> Square<T, STRIP> {
    pub(super) const ZERO: Self = Self([[T::ZERO; STRIP]; STRIP]);
}

/// Where elimination with pivoting reports its choices.
pub(super) struct Swaps<'a> {
    /// The number of the first row.
    pub first: usize,
    pub pivots: &'a mut [u32],
}

/// The rows of a strip, a square at a time. Each square takes `pitch` lines.
pub(super) struct Squares<'a, T, const STRIP: usize> {
    pub whole: &'a mut [Line<T, STRIP>],
    /// A padded copy of the rows in `rest`, which fill no square.
    pub tail: &'a mut [Line<T, STRIP>],
    rest: &'a mut [T],
    pitch: usize,
}

impl<'a, T: Real, const STRIP: usize> Squares<'a, T, STRIP> {
    #[inline(always)]
    pub(super) fn new(
        strip: &'a mut [T],
        rows: usize,
        pitch: usize,
        tail: &'a mut Square<T, STRIP>,
    ) -> Self {
        let (whole, rest) = strip.split_at_mut(rows / STRIP * STRIP * pitch);
        tail.0.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
        Self { whole: whole.as_chunks_mut().0, tail: &mut tail.0[..pitch], rest, pitch }
    }

    #[inline(always)]
    pub(super) fn get(&mut self, index: usize) -> &mut [Line<T, STRIP>] {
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
pub(super) fn flip<I: Simd, const STRIP: usize>(
    isa: I,
    square: &mut [Line<I::Real, STRIP>],
    count: usize,
    len: usize,
) {
    outline!(isa, {
        let Some(whole) = square.first_chunk_mut::<STRIP>() else {
            let (mut copy, square) = (Square::<_, STRIP>::ZERO, square.as_flattened_mut());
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
pub(super) fn cross<I: Simd, const STRIP: usize>(
    isa: I,
    from: &[Line<I::Real, STRIP>; STRIP],
    to: &mut [Line<I::Real, STRIP>; STRIP],
) {
    for row in 0..STRIP / I::LANES {
        for column in 0..STRIP / I::LANES {
            store(isa, to, column, row, load_transposed(isa, from, row, column));
        }
    }
}

/// `row` and `column` count in vectors.
#[inline(always)]
fn load_transposed<I: Simd, const STRIP: usize>(
    isa: I,
    square: &[Line<I::Real, STRIP>; STRIP],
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
fn store<I: Simd, const STRIP: usize>(
    isa: I,
    square: &mut [Line<I::Real, STRIP>; STRIP],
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
pub(super) fn apply_step<I: Simd, const STRIP: usize, const VECTORS: usize>(
    isa: I,
    columns: &mut [Line<I::Real, STRIP>],
    pivot: I::Float,
    upper: &[I::Real],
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
pub(super) fn subtract_multiple<I: Simd, const STRIP: usize, const VECTORS: usize>(
    isa: I,
    column: &mut Line<I::Real, STRIP>,
    multipliers: [I::Float; VECTORS],
    factor: I::Real,
) -> [I::Float; VECTORS] {
    let (factor, mut values) = (isa.splat(factor), multipliers);
    for vector in 0..VECTORS {
        let at = &mut column[vector * I::LANES..];
        values[vector] = multipliers[vector].neg_mul_add(factor, isa.load(at));
        isa.store(at, values[vector]);
    }
    values
}
