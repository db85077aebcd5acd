//! The residual ratios that LAPACK's tests take, on matrices that are graded, badly scaled or nearly singular.

use tilekit::lu::{self, LuOf, Pivoting, SolveParams};
use tilekit::{Level, Options, View, ViewMut};
use tilekit_tests::cases::Rng;
use tilekit_tests::lu::inputs::{conditioned, normal};
use tilekit_tests::lu::precision::Precision;
use tilekit_tests::lu::reference::Matrix;

const MOST_RATIO: f64 = 30.0;

/// Checks the factors, solves in both directions, the inverse and the estimate on these levels.
pub fn check_matrix<T: Precision>(name: &str, matrix: &Matrix, levels: &[Level]) {
    let (matrix, order) = (matrix.rounded::<T>(), matrix.shape[0]);
    let (values, truth) = (matrix.floats::<T>(), matrix.rcond());
    let (view, solution) =
        (View::new(&values, [order; 2]).unwrap(), normal(&mut Rng::with_seed(1), [order, 3]));
    for &level in levels {
        let (options, mut ratios) = (Options::new().level(level), Vec::new());
        let lu = LuOf::<T>::new(T::input(view), Pivoting::Partial, &options).unwrap();
        ratios.push(matrix.residual::<T>(&lu.factors().into(), lu.pivots(), order));
        for transposed in [false, true] {
            let left = if transposed { matrix.transposed() } else { matrix.clone() };
            let (sides, params) = (
                left.times(&solution).rounded::<T>(),
                SolveParams::new(1, order, 3).transposed(transposed),
            );
            for method in
                ["vectors", "blocked", "lanes"].into_iter().take(if order <= 48 { 3 } else { 2 })
            {
                let (mut found, options) =
                    (sides.floats::<T>(), options.clone().constrain("method", method));
                let target = ViewMut::new(&mut found, [1, order, 3]).unwrap();
                assert!(
                    lu::solve_systems(&params, T::input(view.insert_axes(0)), target, &options)
                        .unwrap()[0]
                        .is_ok(),
                    "{name}"
                );
                ratios.push(
                    left.solve_residual::<T>(
                        &View::new(&found, [order, 3]).unwrap().into(),
                        &sides,
                    ),
                );
            }
            let mut found = sides.values.clone();
            let (wide, target) = (
                View::new(&matrix.values, [1, order, order]).unwrap(),
                ViewMut::new(&mut found, [1, order, 3]).unwrap(),
            );
            lu::solve_mixed(&params, wide, target, &options).unwrap();
            ratios.push(
                left.solve_residual::<f64>(&Matrix { shape: [order, 3], values: found }, &sides),
            );
        }
        let inverse = Matrix::from(View::new(&lu.inverse().unwrap(), [order; 2]).unwrap());
        let scale = order as f64 * matrix.norm() * inverse.norm() * T::ROUNDING;
        ratios.extend(
            [matrix.times(&inverse), inverse.times(&matrix)]
                .map(|product| product.minus(&Matrix::identity(order)).norm() / scale),
        );
        let estimates = [
            lu.rcond().unwrap(),
            lu::rcond_batch::<T>(
                T::input(view.insert_axes(0).broadcast([2, order, order])),
                &options,
            )
            .unwrap()[1],
        ];
        println!(
            "{name}, order {order}, {level}: {:.2?}; rcond {truth:.2e}, estimated {:.2}×",
            ratios,
            estimates[0] / truth
        );
        assert!(
            ratios.iter().all(|&ratio| ratio < MOST_RATIO),
            "{name}, order {order}, {level}: {ratios:?}"
        );
        assert!(
            estimates.iter().all(|estimate| (0.1..10.0).contains(&(estimate / truth))),
            "{name}, order {order}: {estimates:?} for {truth}"
        );
    }
}

fn check_families<T: Precision>() {
    let (mut rng, levels) = (Rng::with_seed(5), Vec::from_iter(Level::available()));
    for order in [1, 3, 10, 37, 70] {
        let grade = |at: usize| T::ROUNDING.powf(at as f64 / order as f64);
        let (plain, nearly) = (conditioned(&mut rng, order, 2.0), 0.01 / T::ROUNDING);
        let scaled = |scale: &dyn Fn(usize, usize) -> f64| {
            Matrix::from_fn([order; 2], |row, column| plain[[row, column]] * scale(row, column))
        };
        for (name, matrix) in [
            ("random", normal(&mut rng, [order; 2])),
            ("graded rows", scaled(&|row, _| grade(row))),
            ("graded columns", scaled(&|_, column| grade(column))),
            (
                "graded both ways",
                scaled(&|row, column| (grade(order - row) * grade(column)).sqrt()),
            ),
            ("near underflow", scaled(&|_, _| T::LEAST / T::ROUNDING / T::ROUNDING * 100.0)),
            ("near overflow", scaled(&|_, _| T::MOST * T::ROUNDING)),
            ("ill-conditioned", conditioned(&mut rng, order, nearly.sqrt())),
            ("nearly singular", conditioned(&mut rng, order, nearly)),
        ] {
            check_matrix::<T>(name, &matrix, &levels);
        }
    }
}

#[test]
fn in_f32() {
    check_families::<f32>();
}

#[test]
fn in_f64() {
    check_families::<f64>();
}
