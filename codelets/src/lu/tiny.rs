//! Elimination without a loop or a branch, on matrices that fit the registers.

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
