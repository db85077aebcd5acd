//! Substitution on a group of small systems that lie one per lane.

use super::copy::widest;
use super::group::{Chosen, Group, Upcoming};
use super::prelude::*;
use super::tiny::{TINY, substitute_tiny};

/// The lanes with a zero on the diagonal, and those with NaN or an infinity there.
#[inline(always)]
pub(super) fn diagonal_faults<I: Simd>(factors: &Group<I>) -> (I::Mask, I::Mask) {
    let isa = factors.isa;
    let (mut has_zero, mut largest) = (isa.first_lanes(0), isa.splat_int(0));
    for step in 0..factors.rows {
        let pivot = isa.load(&factors.memory[step * (factors.pitch + I::LANES)..]);
        (has_zero, largest) = (has_zero | pivot.eq(isa.zero()), widest::<I>(largest, pivot));
    }
    (has_zero, largest.cast_float().lt(isa.splat(Scalar::INFINITE)).not())
}

/// Fills the group with the columns from `first` on of the identity times `scale`.
pub(super) fn load_identity<I: Simd>(group: &mut Group<I>, first: usize, scale: I::Float) {
    let Group { isa, rows, columns, pitch, ref mut memory } = *group;
    outline!(isa, {
        memory.fill(Scalar::ZERO);
        for row in first..rows.min(first + columns) {
            isa.store(&mut memory[row * pitch + (row - first) * I::LANES..], scale);
        }
    })
}

/// Sets every element to NaN in some lanes.
pub(super) fn spoil<I: Simd>(group: &mut Group<I>, lanes: I::Mask) {
    let isa = group.isa;
    outline!(isa, {
        for element in group.memory.chunks_exact_mut(I::LANES) {
            isa.store(element, lanes.select(isa.splat(Scalar::NOT_A_NUMBER), isa.load(element)));
        }
    })
}

/// Each lane's largest sum of a column's magnitudes, or NaN.
#[inline(always)]
pub(super) fn column_sums<I: Simd>(group: &Group<I>) -> I::Float {
    let (isa, mut largest) = (group.isa, group.isa.splat_int(0));
    for column in 0..group.columns {
        let mut sum = isa.zero();
        for row in 0..group.rows {
            sum = sum + isa.load(&group.memory[row * group.pitch + column * I::LANES..]).abs();
        }
        largest = widest::<I>(largest, sum);
    }
    largest.cast_float()
}

/// Swaps the rows of the sides, and solves with the factors of a tiny group.
#[inline(always)]
pub(super) fn substitute_in_registers<I: Simd>(
    factors: &Group<I>,
    chosen: &Chosen,
    sides: &mut Group<I>,
) {
    let (isa, pitch) = (factors.isa, sides.pitch);
    for column in 0..sides.columns {
        let (memory, mut side) = (&mut sides.memory[column * I::LANES..], [isa.zero(); TINY]);
        for row in 0..TINY {
            side[row] = isa.load(&memory[row * pitch..]);
        }
        substitute_tiny(isa, factors.memory, factors.rows, chosen, &mut side);
        for row in 0..TINY {
            isa.store(&mut memory[row * pitch..], side[row]);
        }
    }
}

/// Solves with both triangles of the factors, or of their transpose, and meanwhile fetches `next`.
pub(super) fn substitute_group<I: Simd>(
    factors: &Group<I>,
    transposed: bool,
    sides: &mut Group<I>,
    next: Upcoming,
) {
    outline!(factors.isa, {
        let (isa, order, next) = (factors.isa, factors.rows, next);
        assert!(order > 0 && factors.columns == order && sides.rows == order);
        assert!(sides.columns * I::LANES <= sides.pitch);
        let (pitch, lanes, side_pitch) =
            (factors.pitch as isize, I::LANES as isize, sides.pitch as isize);
        let [down, across] = if transposed { [lanes, pitch] } else { [pitch, lanes] };
        let (start, columns, last) = (factors.memory.as_ptr(), sides.columns, order as isize - 1);
        let sides = sides.memory.as_mut_ptr();
        for turn in 0..2 {
            // Seen from its last element backwards, an upper triangle is a lower one.
            let (sign, skipped) = if turn == 0 { (1, 0) } else { (-1, last) };
            let triangle = Lower {
                start: start.wrapping_offset(skipped * (down + across)),
                strides: [sign * down, sign * across],
                order,
                is_unit: (turn == 0) != transposed,
            };
            let top = sides.wrapping_offset(skipped * side_pitch);
            // SAFETY: both groups hold their rows and columns, whose counts fit as asserted.
            in_runs!(0..columns, [4 1], |first, RUN| unsafe {
                let sides = (top.add(first * I::LANES), sign * side_pitch);
                triangle.solve::<I, RUN>(isa, sides, next.when(turn == 0 && first == 0))
            });
        }
    })
}

/// The lower triangle of a square of vectors.
#[derive(Clone, Copy)]
struct Lower<T> {
    start: *const T,
    strides: [isize; 2],
    order: usize,
    is_unit: bool,
}

impl<T: Real> Lower<T> {
    /// # Safety
    /// The triangle must be readable, and as many rows of `RUN` vectors writable, `pitch` apart from `top` on.
    #[inline(always)]
    unsafe fn solve<I: Simd<Real = T>, const RUN: usize>(
        self,
        isa: I,
        (top, pitch): (*mut T, isize),
        next: Upcoming,
    ) {
        for row in 0..self.order {
            next.fetch(isa, row);
            // SAFETY: every row and column lies below the order.
            unsafe {
                let (own, mut values) = (top.offset(row as isize * pitch), [isa.zero(); RUN]);
                let (mut factor, mut solved) =
                    (self.start.offset(row as isize * self.strides[0]), top);
                for column in 0..RUN {
                    values[column] = isa.read(own.add(column * I::LANES));
                }
                for _ in 0..row {
                    for column in 0..RUN {
                        let known = isa.read(solved.add(column * I::LANES));
                        values[column] = isa.read(factor).neg_mul_add(known, values[column]);
                    }
                    (factor, solved) = (factor.offset(self.strides[1]), solved.offset(pitch));
                }
                for column in 0..RUN {
                    let value = if self.is_unit {
                        values[column]
                    } else {
                        values[column] / isa.read(factor)
                    };
                    isa.write(own.add(column * I::LANES), value);
                }
            }
        }
    }
}
