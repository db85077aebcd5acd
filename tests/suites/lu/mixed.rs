//! When mixed precision refines, and when it falls back.

use tilekit::lu::{self, Fallback, MixedPlan, Pivoting, Refinement, SolveParams, SolveStatus};
use tilekit::{Level, Options, View, ViewMut};
use tilekit_tests::cases::Rng;
use tilekit_tests::lu::inputs::{conditioned, integers, normal};
use tilekit_tests::lu::reference::Matrix;
use tilekit_tests::runs;

/// The outcome, and the largest error of the solutions beside the largest of them.
fn solve(matrix: &Matrix, solution: &Matrix, options: &Options) -> (Refinement, f64) {
    let ([order, columns], mut found) = (solution.shape, matrix.times(solution));
    let (view, sides) = (
        View::new(&matrix.values, [1, order, order]).unwrap(),
        ViewMut::new(&mut found.values, [1, order, columns]).unwrap(),
    );
    let outcomes =
        lu::solve_mixed(&SolveParams::new(1, order, columns), view, sides, options).unwrap();
    (outcomes[0], found.minus(solution).largest() / solution.largest())
}

fn scaled(matrix: &Matrix, scale: impl Fn(usize, usize) -> f64) -> Matrix {
    Matrix::from_fn(matrix.shape, |row, column| matrix[[row, column]] * scale(row, column))
}

#[test]
fn a_few_steps_reach_the_accuracy_of_f64() {
    let mut rng = Rng::with_seed(2);
    let (matrix, solution) = (conditioned(&mut rng, 90, 100.0), normal(&mut rng, [90, 70]));
    let scales = |level| [1.0, 1e-200, 1e200].map(|scale| (level, scale));
    for (level, scale) in Level::available().flat_map(scales) {
        let (outcome, error) =
            solve(&matrix, &scaled(&solution, |_, _| scale), &Options::new().level(level));
        assert!(
            outcome.fallback.is_none() && (1..=6).contains(&outcome.steps) && error < 1e-13,
            "{outcome}: {error:e}"
        );
    }
}

#[test]
fn sums_of_positive_terms_do_not_look_like_a_stall() {
    let mut rng = Rng::with_seed(3);
    let (matrix, ones) =
        (Matrix::from_fn([600; 2], |_, _| rng.f64()), Matrix::from_fn([600, 1], |_, _| 1.0));
    let (outcome, error) = solve(&matrix, &ones, &Options::new());
    assert!(outcome.fallback.is_none() && error < 1e-9, "{outcome}: {error:e}");
}

#[test]
fn one_huge_row_does_not_end_refinement_early() {
    let mut rng = Rng::with_seed(4);
    let mut matrix = conditioned(&mut rng, 40, 10.0);
    matrix[[0, 0]] = 2f64.powi(70);
    let (outcome, error) = solve(&matrix, &normal(&mut rng, [40, 1]), &Options::new());
    assert!(outcome.fallback.is_none() && error < 1e-13, "{outcome}: {error:e}");
}

#[test]
fn a_tiny_element_keeps_its_digits_beside_a_huge_one() {
    // Elimination alone finds the first element by cancelling 15 digits.
    let (matrix, mut found) = ([-2e7, 0.0, 4e9, -6e8], [0.4, -4.200000000000008e16]);
    let (view, sides) =
        (View::new(&matrix, [1, 2, 2]).unwrap(), ViewMut::new(&mut found, [1, 2, 1]).unwrap());
    lu::solve_mixed(&SolveParams::new(1, 2, 1), view, sides, &Options::new()).unwrap();
    assert!((found[0] / -2e-8 - 1.0).abs() < 1e-7, "{found:?}");
}

#[test]
fn it_falls_back_and_says_why() {
    let mut rng = Rng::with_seed(5);
    let (plain, solution) = (conditioned(&mut rng, 30, 10.0), normal(&mut rng, [30, 2]));
    for (matrix, fallback, most_error) in [
        (conditioned(&mut rng, 30, 1e11), Fallback::Stalled, 1e-3),
        (scaled(&plain, |_, _| 1e60), Fallback::OutOfRange, 1e-13),
        (scaled(&plain, |_, _| 1e-60), Fallback::OutOfRange, 1e-13),
    ] {
        let (outcome, error) = solve(&matrix, &solution, &Options::new());
        assert!(
            outcome.fallback == Some(fallback) && outcome.status.is_ok() && error < most_error,
            "{outcome}: {error:e}"
        );
    }
    let (outcome, _) =
        solve(&scaled(&plain, |row, _| f64::from(row > 0)), &solution, &Options::new());
    assert_eq!(
        (outcome.status, outcome.fallback),
        (SolveStatus::ZeroPivot, Some(Fallback::Stalled))
    );
}

#[test]
fn the_wrong_factors_and_any_threads_give_the_right_solution() {
    let (mut rng, params) = (Rng::with_seed(6), SolveParams::new(1, 50, 1));
    let (matrix, solution) = (integers(&mut rng, [50; 2]), integers(&mut rng, [50, 1]));
    let plan =
        MixedPlan::new(&params, &Options::new().threads(3).constrain("parallel.rows", 3)).unwrap();
    let mut stiff = matrix.clone();
    stiff[[7, 7]] = 1e25;
    for (other, falls_back) in
        [(matrix.clone(), false), (normal(&mut rng, [50; 2]), true), (stiff, true)]
    {
        let lu = lu::factor(
            View::new(&other.floats::<f32>(), [50; 2]).unwrap(),
            Pivoting::Partial,
            &Options::new(),
        )
        .unwrap();
        let (mut found, mut outcome) = (matrix.times(&solution), [Refinement::default()]);
        runs::shuffled(plan.scratch_bytes(), 3, 1, |context| {
            let (view, sides) = (
                View::new(&matrix.values, [1, 50, 50])?,
                ViewMut::new(&mut found.values, [1, 50, 1])?,
            );
            plan.run(view, lu.factors().insert_axes(0), lu.pivots(), sides, &mut outcome, context)
        })
        .unwrap();
        assert!(
            outcome[0].fallback.is_some() == falls_back && found.minus(&solution).largest() < 1e-11,
            "{}",
            outcome[0]
        );
    }
}
