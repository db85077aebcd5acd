//! Every operation of every back end against scalar arithmetic.

use std::vec::Vec;

use half::{bf16, f16};

use super::prelude::*;

const EXP_ERROR: f64 = 2e-7;
const LN_ERROR: f64 = 2.5e-7;

macro_rules! on_every_level {
    (|$isa:ident| $body:expr) => {
        for level in Level::available() {
            dispatch!(level, |$isa| $body);
        }
    };
}

const A: [f32; 16] =
    [3.0, -1.0, 4.0, 1.25, -5.0, 9.0, 2.0, 6.0, 5.0, -3.0, 5.75, 8.0, -9.0, 7.0, 11.0, 0.0];
const B: [f32; 16] =
    [2.0, 7.0, 4.0, -8.0, 2.0, 8.0, 1.0, 16.0, -2.0, 8.0, 4.0, 8.0, -9.0, 0.5, 4.0, 5.0];

#[track_caller]
fn expect<I: Isa>(isa: I, found: I::Float, lane: impl Fn(usize) -> f32) {
    assert_eq!(isa.to_array(found)[..I::LANES], (0..I::LANES).map(lane).collect::<Vec<_>>());
}

#[test]
fn arithmetic_matches_scalars() {
    fn check<I: Isa>(isa: I) {
        let (a, b, n) = (isa.load(&A), isa.load(&B), I::LANES);
        expect(isa, (a + b) * a - a / b, |i| (A[i] + B[i]) * A[i] - A[i] / B[i]);
        expect(isa, a.mul_add(b, a.neg_mul_add(a, b)), |i| A[i] * B[i] + B[i] - A[i] * A[i]);
        expect(isa, a.min(b) - a.max(b).abs(), |i| A[i].min(B[i]) - A[i].max(B[i]).abs());
        expect(isa, isa.splat(f32::NAN).max(a) + isa.splat(f32::NAN).min(b), |i| A[i] + B[i]);
        expect(isa, (a.lt(b) | a.eq(b)).select(a, a.ge(b).keep(b)), |i| A[i].min(B[i]));
        assert_eq!(a.le(b).bits(), (0..n).map(|i| u32::from(A[i] <= B[i]) << i).sum());
        assert!(isa.splat(f32::NAN).nan_lanes().all() && !a.nan_lanes().any() && !a.lt(b).all());
        assert_eq!((a.first(), a.reduce_sum()), (A[0], A[..n].iter().sum()));
        assert_eq!(a.reduce_max(), A[..n].iter().copied().fold(f32::MIN, f32::max));
        assert_eq!(a.reduce_min(), A[..n].iter().copied().fold(f32::MAX, f32::min));

        let (p, q) = (a.round_to_int(), b.round_to_int());
        let ints = |i: usize| (A[i].round_ties_even() as i32, B[i].round_ties_even() as i32);
        expect(isa, (((p * q + p.shl(3) - q.shr(1)) ^ (p & q)) | p.min(q)).to_float(), |i| {
            let (p, q) = ints(i);
            (((p * q + (p << 3) - (q >> 1)) ^ (p & q)) | p.min(q)) as f32
        });
        expect(isa, (p.gt(q) | p.eq(q)).select_int(p.max(q), isa.splat_int(-7)).to_float(), |i| {
            let (p, q) = ints(i);
            if p >= q { p as f32 } else { -7.0 }
        });
    }
    on_every_level!(|isa| check(isa));
}

#[test]
fn shuffles_move_the_right_lanes() {
    fn check<I: Isa>(isa: I) {
        let (a, b, n) = (isa.load(&A), isa.load(&B), I::LANES);
        let both = |i: usize| if i < n { A[i] } else { B[i - n] };
        expect(isa, b.shift_up(a), |i| both(i + n - 1));
        expect(isa, a.shift_down(b), |i| both(i + 1));
        expect(isa, a.zip(b).0, |i| both(i / 2 + i % 2 * n));
        expect(isa, a.zip(b).1, |i| both((i + n) / 2 + i % 2 * n));
        expect(isa, a.permute(isa.lane_numbers() * isa.splat_int(7)), |i| A[i * 7 % n]);
        for bits in (0..1u32 << n).step_by(if n > 8 { 37 } else { 1 }) {
            let kept: Vec<f32> = (0..n).filter(|i| bits >> i & 1 == 1).map(|i| A[i]).collect();
            assert_eq!(isa.to_array(isa.compress(a, bits))[..kept.len()], kept);
        }
        let offsets: [u32; 16] = core::array::from_fn(|i| (i as u32 * 5 + 3) % 16);
        // SAFETY: there are sixteen offsets, each within `A`.
        expect(isa, unsafe { isa.gather(A.as_ptr(), offsets.as_ptr()) }, |i| {
            A[offsets[i] as usize]
        });
        let mut rows: Vec<_> = (0..n).map(|row| a + isa.splat(100.0 * row as f32)).collect();
        isa.transpose(&mut rows);
        for row in 0..n {
            expect(isa, rows[row], |i| A[row] + 100.0 * i as f32);
        }
    }
    on_every_level!(|isa| check(isa));
}

#[test]
fn partial_vectors_touch_only_their_elements() {
    fn check<I: Isa, T: Element>(isa: I) {
        for count in 0..=I::LANES {
            expect(isa, isa.load_partial(&A.map(T::narrow)[..count]), |i| {
                if i < count { A[i] } else { 0.0 }
            });
            expect(isa, isa.load_or(&A.map(T::narrow)[..count], 77.0), |i| {
                if i < count { A[i] } else { 77.0 }
            });
            let mut to = B.map(T::narrow);
            isa.store_partial(&mut to[..count], isa.load(&A));
            expect(isa, isa.load(&to), |i| if i < count { A[i] } else { B[i] });
        }
        for len in 0..50 {
            let from: Vec<f32> = (0..len).map(|i| i as f32).collect();
            let mut to = [T::narrow(-1.0); 50];
            isa.convert(&from, &mut to);
            assert!((0..50).all(|i| to[i].widen() == if i < len { i as f32 } else { -1.0 }));
        }
    }
    on_every_level!(|isa| (check::<_, f32>(isa), check::<_, f16>(isa), check::<_, bf16>(isa)));
}

#[cfg(feature = "f64")]
#[test]
fn vectors_of_f64_match_scalars() {
    fn check<I: Memory<Real = f64>>(isa: I) {
        // Far more digits than `f32` has, in products that are still exact.
        let (x, y, n) =
            (A.map(|a| f64::from(a) * (1.0 + 0.5f64.powi(35))), B.map(f64::from), I::LANES);
        let expect = |found: I::Float, lane: &dyn Fn(usize) -> f64| {
            assert_eq!(isa.to_array(found)[..n], (0..n).map(lane).collect::<Vec<_>>());
        };
        let (a, b, both) =
            (isa.load(&x), isa.load(&y), |i: usize| if i < n { x[i] } else { y[i - n] });
        expect((a + b) * b - a / b, &|i| (x[i] + y[i]) * y[i] - x[i] / y[i]);
        expect(a.mul_add(b, b.neg_mul_add(b, a)), &|i| x[i] * y[i] + x[i] - y[i] * y[i]);
        expect(isa.splat(f64::NAN).max(a).max(b).abs(), &|i| x[i].max(y[i]).abs());
        expect((a.lt(b) | a.eq(b)).select(a, (a.gt(b) & b.eq(b)).keep(b)), &|i| x[i].min(y[i]));
        assert_eq!(a.lt(b).not().bits(), (0..n).map(|i| u32::from(x[i] >= y[i]) << i).sum());
        assert!(isa.splat(f64::NAN).nan_lanes().all() && !a.nan_lanes().any());
        assert_eq!((a.first(), a.reduce_sum()), (x[0], x[..n].iter().sum()));
        assert_eq!(a.reduce_max(), x[..n].iter().copied().fold(f64::MIN, f64::max));
        assert_eq!(a.reduce_min(), x[..n].iter().copied().fold(f64::MAX, f64::min));
        expect(a.abs().to_bits().max(b.to_bits()).cast_float(), &|i| x[i].abs().max(y[i]));
        expect((a.to_bits() ^ (a.to_bits() & isa.splat_int(-1))).cast_float(), &|_| 0.0);
        expect(isa.lane_numbers().eq(isa.splat_int(1)).keep(a), &|i| x[i] * f64::from(i == 1));

        expect(a.zip(b).0, &|i| both(i / 2 + i % 2 * n));
        expect(a.zip(b).1, &|i| both((i + n) / 2 + i % 2 * n));
        let (indices, mut stored): ([u32; 16], _) =
            (core::array::from_fn(|i| 3 * i as u32), [0u32; 16]);
        let moved = isa.load_int(&indices) + isa.splat_int(1);
        expect(a.permute(moved), &|i| x[(3 * i + 1) % n]);
        isa.store_int(&mut stored, moved);
        assert!((0..16).all(|i| stored[i] == if i < n { indices[i] + 1 } else { 0 }));
        let mut rows: Vec<_> = (0..n).map(|row| a + isa.splat(100.0 * row as f64)).collect();
        isa.transpose(&mut rows);
        for row in 0..n {
            expect(rows[row], &|i| x[row] + 100.0 * i as f64);
        }
        for count in 0..=n {
            expect(isa.load_or(&x[..count], 77.0), &|i| if i < count { x[i] } else { 77.0 });
            let mut to = y;
            isa.store_partial(&mut to[..count], a);
            assert!((0..16).all(|i| to[i] == if i < count { x[i] } else { y[i] }));
        }
    }
    on_every_level!(|isa| check(isa.doubles()));
}

#[test]
fn every_half_precision_value_converts_exactly() {
    fn check<I: Isa, T: Element>(isa: I, from_bits: fn(u16) -> T) {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        let values: &[T] = &(0..=u16::MAX).map(from_bits).collect::<Vec<_>>();
        let mut wide = std::vec![0.0f32; values.len()];
        isa.convert(values, &mut wide);
        assert!(values.iter().zip(&wide).all(|(value, &wide)| same(value.widen(), wide)));
        // Ties, and the values next to them, for both widths of mantissa.
        for nudge in [0, 0x0FFF, 0x1000, 0x1001, 0x7FFF, 0x8000, 0x8001] {
            let from: Vec<f32> =
                wide.iter().map(|value| f32::from_bits(value.to_bits() | nudge)).collect();
            let mut narrow = values.to_vec();
            isa.convert(&from, &mut narrow);
            assert!(
                from.iter()
                    .zip(&narrow)
                    .all(|(&from, narrow)| same(T::narrow(from).widen(), narrow.widen()))
            );
        }
    }
    on_every_level!(|isa| (check(isa, f16::from_bits), check(isa, bf16::from_bits)));
}

/// The worst relative errors of `exp` and `ln` over every `step`-th float of their ranges.
#[inline(always)]
fn worst_errors<I: Isa>(isa: I, step: usize) -> (f64, f64) {
    let (mut worst_exp, mut worst_ln) = (0.0f64, 0.0f64);
    let error = |found: f32, exact: f64| {
        (f64::from(found) - exact).abs() / exact.abs().max(f64::MIN_POSITIVE)
    };
    for x in (0..=u32::MAX).step_by(step).map(f32::from_bits).filter(|x| x.is_normal()) {
        if (math::EXP_FLOOR..=88.0).contains(&x) && x.abs() > 1e-12 {
            worst_exp =
                worst_exp.max(error(math::exp(isa, isa.splat(x)).first(), f64::from(x).exp()));
        }
        if x > 0.0 {
            worst_ln = worst_ln.max(error(math::ln(isa, isa.splat(x)).first(), f64::from(x).ln()));
        }
    }
    (worst_exp, worst_ln)
}

fn check_error_bounds(step: usize) {
    on_every_level!(|isa| {
        let (exp, ln) = worst_errors(isa, step);
        assert!(exp < EXP_ERROR && ln < LN_ERROR, "exp is off by {exp:e} and ln by {ln:e}");
    });
}

#[test]
fn exp_and_ln_keep_their_bounds() {
    check_error_bounds(4099);
    on_every_level!(|isa| {
        for (x, exact) in
            [(0.0, 1.0), (-87.0, 0.0), (f32::MIN, 0.0), (f32::NEG_INFINITY, 0.0), (f32::NAN, 0.0)]
        {
            expect(isa, math::exp(isa, isa.splat(x)), |_| exact);
        }
    });
}

#[test]
#[ignore = "tries every f32, which takes minutes"]
fn exhaustive_exp_and_ln_keep_their_bounds() {
    check_error_bounds(1);
}
