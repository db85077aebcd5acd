//! The three transforms along one axis, on one vector of channels.
//!
//! They evaluate and interpolate polynomials at the points. The weights are evaluated, and divided
//! by the product of the point's distances from the other finite ones. The input's coefficients at a
//! point are those of the polynomial whose roots are those others. Result `i` weighs each point by
//! its `i`-th power. Opposite points share their even and odd parts.

use crate::simd::prelude::*;

/// The most points along one axis.
pub(super) const MAX_POINTS: usize = 6;
/// The most results along one axis.
pub(super) const MAX_RESULTS: usize = 4;
/// The positive points of F(4, 3). Their powers and the products of those are exact in `f32`.
const NEAR: f32 = 0.625;
const FAR: f32 = 1.5;

pub(super) type Line<I> = [<I as Vectors>::Float; MAX_POINTS];

/// Room for a tile between its two passes, as `[row][column][lane]`.
#[repr(C, align(64))]
pub(super) struct Square(pub [f32; MAX_POINTS * Square::ROW]);

impl Square {
    pub const COLUMN: usize = MAX_LANES;
    pub const ROW: usize = MAX_POINTS * Self::COLUMN;
    pub const ZERO: Self = Self([0.0; _]);
}

/// # Safety
/// `COUNT` vectors, `step` apart, must be readable.
#[inline(always)]
pub(super) unsafe fn read<I: Isa, const COUNT: usize>(
    isa: I,
    from: *const f32,
    step: isize,
) -> Line<I> {
    let mut line = [isa.zero(); MAX_POINTS];
    for at in 0..COUNT {
        // SAFETY: the caller's promise.
        line[at] = unsafe { isa.read(from.offset(at as isize * step)) };
    }
    line
}

/// # Safety
/// `COUNT` vectors, `step` apart, must be writable.
#[inline(always)]
pub(super) unsafe fn write<I: Isa, const COUNT: usize>(
    isa: I,
    to: *mut f32,
    step: usize,
    line: Line<I>,
) {
    for at in 0..COUNT {
        // SAFETY: the caller's promise.
        unsafe { isa.write(to.add(at * step), line[at]) };
    }
}

#[inline(always)]
pub(super) fn of_input<I: Isa, const POINTS: usize>(isa: I, d: Line<I>) -> Line<I> {
    match POINTS {
        6 => {
            let (near, far) = (isa.splat(NEAR), isa.splat(FAR));
            let (near_square, far_square) = (isa.splat(NEAR * NEAR), isa.splat(FAR * FAR));
            let (near_even, near_odd) =
                (far_square.neg_mul_add(d[2], d[4]), far_square.neg_mul_add(d[1], d[3]));
            let (far_even, far_odd) =
                (near_square.neg_mul_add(d[2], d[4]), near_square.neg_mul_add(d[1], d[3]));
            [
                near_square.neg_mul_add(far_square.neg_mul_add(d[0], d[2]), near_even),
                near.mul_add(near_odd, near_even),
                near.neg_mul_add(near_odd, near_even),
                far.mul_add(far_odd, far_even),
                far.neg_mul_add(far_odd, far_even),
                near_square.neg_mul_add(near_odd, far_square.neg_mul_add(d[3], d[5])),
            ]
        }
        4 => [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1], d[4], d[5]],
        _ => d,
    }
}

#[inline(always)]
pub(super) fn of_taps<I: Isa, const POINTS: usize>(isa: I, g: Line<I>) -> Line<I> {
    match POINTS {
        6 => {
            let (at_near, opposite_near) = opposite_points(isa, g, NEAR, FAR);
            let (at_far, opposite_far) = opposite_points(isa, g, FAR, NEAR);
            let at_zero = g[0] * isa.splat(1.0 / (NEAR * NEAR * FAR * FAR));
            [at_zero, at_near, opposite_near, at_far, opposite_far, g[2]]
        }
        4 => {
            let (even, half) = (g[0] + g[2], isa.splat(0.5));
            [g[0], (even + g[1]) * half, (even - g[1]) * half, g[2], g[4], g[5]]
        }
        _ => g,
    }
}

#[inline(always)]
fn opposite_points<I: Isa>(isa: I, g: Line<I>, point: f32, other: f32) -> (I::Float, I::Float) {
    let scale = isa.splat(0.5 / (point * point * (point * point - other * other)));
    let (even, point) = (isa.splat(point * point).mul_add(g[2], g[0]), isa.splat(point));
    (point.mul_add(g[1], even) * scale, point.neg_mul_add(g[1], even) * scale)
}

/// The results come first in the line.
#[inline(always)]
pub(super) fn to_results<I: Isa, const POINTS: usize>(isa: I, m: Line<I>) -> Line<I> {
    match POINTS {
        6 => {
            let (near_even, near_odd, far_even, far_odd) =
                (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
            let cubes = isa.splat(FAR * FAR * FAR).mul_add(far_odd, m[5]);
            [
                m[0] + near_even + far_even,
                isa.splat(NEAR).mul_add(near_odd, isa.splat(FAR) * far_odd),
                isa.splat(NEAR * NEAR).mul_add(near_even, isa.splat(FAR * FAR) * far_even),
                isa.splat(NEAR * NEAR * NEAR).mul_add(near_odd, cubes),
                m[4],
                m[5],
            ]
        }
        4 => [m[0] + m[1] + m[2], m[1] - m[2] + m[3], m[2], m[3], m[4], m[5]],
        _ => m,
    }
}
