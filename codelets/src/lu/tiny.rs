//! Elimination and substitution without a loop or a branch, on matrices that fit the registers.

use super::Pivoting;
use super::prelude::*;

/// Up to this many rows and columns, a matrix is padded with zeros to a square of vectors.
pub(super) const TINY: usize = 4;

/// Takes `steps` steps in each lane. Returns each step's pivot row, and the first step with a zero
/// pivot or else `steps`. The rows of padding stay zero or become NaN, and so are never chosen.
#[inline(always)]
pub(super) fn eliminate_tiny<I: Simd, const ORDER: usize>(
    isa: I,
    matrix: &mut [[I::Float; ORDER]; ORDER],
    steps: usize,
    pivoting: Pivoting,
) -> ([I::Int; ORDER], I::Int) {
    const { assert!(ORDER <= TINY) };
    let (mut chosen, mut zero) = ([isa.splat_int(0); ORDER], isa.splat_int(steps as i32));
    macro_rules! step {
        ($($step:literal)*) => {$(if $step < ORDER && $step < steps {
            let step = $step % ORDER;
            let this = isa.splat_int(step as i32);
            let mut rows = this;
            if pivoting == Pivoting::Partial {
                let mut largest = matrix[step][step].abs().max(isa.zero());
                for row in step + 1..ORDER {
                    let magnitude = matrix[row][step].abs();
                    rows = largest.lt(magnitude).select_int(isa.splat_int(row as i32), rows);
                    largest = magnitude.max(largest);
                }
                for row in step + 1..ORDER {
                    let lanes = rows.eq(isa.splat_int(row as i32));
                    for column in 0..ORDER {
                        let (upper, lower) = (matrix[step][column], matrix[row][column]);
                        (matrix[step][column], matrix[row][column]) = (lanes.select(lower, upper), lanes.select(upper, lower));
                    }
                }
            }
            chosen[step] = rows;
            zero = matrix[step][step].eq(isa.zero()).select_int(zero.min(this), zero);
            let idle = if pivoting == Pivoting::Partial { matrix[step][step].eq(isa.zero()) } else { zero.gt(this).not() };
            let pivot = idle.select(isa.splat(Scalar::ONE), matrix[step][step]);
            for row in step + 1..ORDER {
                matrix[row][step] = matrix[row][step] / pivot;
                let multiplier = idle.not().keep(matrix[row][step]);
                for column in step + 1..ORDER {
                    matrix[row][column] = multiplier.neg_mul_add(matrix[step][column], matrix[row][column]);
                }
            }
        })*};
    }
    step!(0 1 2 3);
    (chosen, zero)
}

/// Swaps the rows of one right-hand side in each lane, and solves with both triangles of the first
/// `order` rows and columns of `factors`.
#[inline(always)]
pub(super) fn substitute_tiny<I: Simd>(
    isa: I,
    factors: &[I::Real],
    order: usize,
    chosen: &[[u32; MAX_LANES]],
    side: &mut [I::Float; TINY],
) {
    let factors = &factors[..TINY * TINY * I::LANES];
    let at = |row: usize, column: usize| &factors[(row * TINY + column) * I::LANES..];
    for step in 0..TINY - 1 {
        let rows = isa.load_int(&chosen[step]);
        for row in 0..TINY {
            if step < row && row < order {
                let lanes = rows.eq(isa.splat_int(row as i32));
                (side[step], side[row]) =
                    (lanes.select(side[row], side[step]), lanes.select(side[step], side[row]));
            }
        }
    }
    for row in 1..TINY {
        for step in 0..TINY {
            if step < row && row < order {
                side[row] = isa.load(at(row, step)).neg_mul_add(side[step], side[row]);
            }
        }
    }
    for row in (0..TINY).rev() {
        for step in (0..TINY).rev() {
            if row < step && step < order {
                side[row] = isa.load(at(row, step)).neg_mul_add(side[step], side[row]);
            }
        }
        if row < order {
            side[row] = side[row] / isa.load(at(row, row));
        }
    }
}
