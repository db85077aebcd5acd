//! Substitution for a single right-hand side, where each element waits for the one before.
//!
//! Rows are taken in blocks. A block's elements are found one by one, each in all the lanes of a vector,
//! so that no step waits for a shuffle. The one short block goes where it leaves whole vectors to the rest.

use core::ops::ControlFlow;

use super::Triangle;
use super::poll::Poll;
use super::prelude::*;
use crate::View;

/// The rows of a block, and the most lanes that it suits.
pub(super) const BLOCK: usize = 8;
const BLOCKS_PER_POLL: usize = 32;

/// Up to [`BLOCK`] steps of a triangle, in the order that they are taken.
#[derive(Clone, Copy)]
struct Steps<T> {
    /// The first step's element of the diagonal, and of the right-hand side.
    corner: *const T,
    side: *mut T,
    /// One, or minus one in an upper triangle.
    sign: isize,
    down: isize,
    across: isize,
    len: usize,
}

/// Panics unless the factors have a dense axis, and a row and a column for each element of `side`.
#[inline(always)]
pub(super) fn substitute_one<I: Simd>(
    isa: I,
    factors: View<I::Real, 2>,
    triangle: Triangle,
    side: &mut [I::Real],
    poll: Poll,
) -> ControlFlow<()> {
    let (order, [down, across], is_lower) = (side.len(), factors.strides(), triangle.is_lower());
    assert!(BLOCK.is_multiple_of(I::LANES) && factors.shape() == [order; 2]);
    assert!(down == 1 || across == 1);
    let (start, side, gives) = (factors.as_ptr(), side.as_mut_ptr(), down == 1);
    let mut done = 0;
    while done < order {
        if (done / BLOCK + 1).is_multiple_of(BLOCKS_PER_POLL) {
            poll()?;
        }
        let left = order - done;
        let len = if gives { (left - 1) % BLOCK + 1 } else { left.min(BLOCK) };
        let (first, sign) = if is_lower { (done, 1) } else { (left - 1, -1) };
        let steps = Steps {
            corner: start.wrapping_add(first.wrapping_mul(down.wrapping_add(across))),
            side: side.wrapping_add(first),
            sign,
            down: (down as isize).wrapping_mul(sign),
            across: (across as isize).wrapping_mul(sign),
            len,
        };
        // SAFETY: the steps, the `done` before them and those after them make up the order, and the
        // choice of `len` leaves whole blocks on the side that is read by vectors.
        unsafe {
            if len == BLOCK {
                Steps { len: BLOCK, ..steps }.take(isa, triangle, gives, [done, left - len]);
            } else {
                steps.take(isa, triangle, gives, [done, left - len]);
            }
        }
        done += len;
    }
    ControlFlow::Continue(())
}

impl<T: Real> Steps<T> {
    /// With dense columns the steps then give to the `pending` rows. Otherwise they first take from the `solved`.
    ///
    /// # Safety
    /// The factors and the side must reach over those steps before and after these. The count on the side
    /// that is used must be a multiple of the lanes.
    #[inline(always)]
    unsafe fn take<I: Simd<Real = T>>(
        self,
        isa: I,
        triangle: Triangle,
        gives: bool,
        [solved, pending]: [usize; 2],
    ) {
        let Self { corner, side, sign, down, across, len } = self;
        let (mut values, lanes) = ([isa.zero(); BLOCK], I::LANES as isize);
        // A vector that goes backwards begins at its last step.
        let vector_at = |step: isize| if sign > 0 { step } else { 1 - lanes - step };
        // SAFETY: the caller vouches for every step from `-solved` to `len + pending`.
        unsafe {
            if !gives && solved > 0 {
                for vector in 0..(solved / I::LANES) as isize {
                    let at = vector_at(vector * lanes - solved as isize);
                    let known = isa.read(side.offset(at));
                    for row in 0..BLOCK {
                        if row < len {
                            let factors = isa.read(corner.offset(row as isize * down + at));
                            values[row] = factors.neg_mul_add(known, values[row]);
                        }
                    }
                }
                for row in 0..BLOCK {
                    if row < len {
                        values[row] =
                            isa.splat(*side.offset(row as isize * sign) + values[row].reduce_sum());
                    }
                }
            } else {
                for row in 0..BLOCK {
                    if row < len {
                        values[row] = isa.splat(*side.offset(row as isize * sign));
                    }
                }
            }
            macro_rules! steps {
                ($($step:literal)*) => {$(if $step < len {
                    let column = corner.offset($step * across);
                    if !triangle.is_unit() {
                        values[$step] = values[$step] / isa.splat(*column.offset($step * down));
                    }
                    *side.offset($step * sign) = values[$step].first();
                    for row in 0..BLOCK {
                        if $step < row && row < len {
                            let factor = isa.splat(*column.offset(row as isize * down));
                            values[row] = factor.neg_mul_add(values[$step], values[row]);
                        }
                    }
                })*};
            }
            steps!(0 1 2 3 4 5 6 7);
            for vector in 0..if gives { (pending / I::LANES) as isize } else { 0 } {
                let at = vector_at(len as isize + vector * lanes);
                // The first step, whose element is known the longest, starts the sum.
                let mut sum = isa.read(corner.offset(at)) * values[0];
                for step in 1..BLOCK {
                    if step < len {
                        let factors = isa.read(corner.offset(step as isize * across + at));
                        sum = factors.mul_add(values[step], sum);
                    }
                }
                isa.write(side.offset(at), isa.read(side.offset(at)) - sum);
            }
        }
    }
}
