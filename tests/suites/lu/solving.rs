//! Statuses, inverses, estimates and `f64`, on cases whose answers are known.

use tilekit::codelets::lu::{StripLayout, StripsMutOf};
use tilekit::lu::{
    self, FusedPlan, LuError, LuOf, Params, Pivoting, Plan, SolveParams, SolvePlan, SolveStatus,
};
use tilekit::{Context, Error, Level, Options, View, ViewMut};
use tilekit_tests::cases::Rng;
use tilekit_tests::lu::inputs::{normal, unimodular};
use tilekit_tests::lu::reference::Matrix;

use super::every_solve;

fn factor<const N: usize>(rows: [[f64; N]; N]) -> LuOf<f64> {
    LuOf::new(View::new(rows.as_flattened(), [N; 2]).unwrap(), Pivoting::Partial, &Options::new())
        .unwrap()
}

#[test]
fn each_system_gets_its_own_status() {
    use SolveStatus::*;
    let matrices = [
        [2.0, 1.0, 4.0, 4.0],
        [1.0, 2.0, 2.0, 4.0],
        [1e-30, 0.0, 0.0, 1.0],
        [1.0, f32::NAN, 0.0, 1.0],
        [1.0, 3e38, 1.0, -3e38],
    ];
    for options in every_solve() {
        let mut sides = [[4.0, 12.0], [1.0, 1.0], [1e30, 1.0], [1.0, 1.0], [1.0, 1.0]];
        let (view, target) = (
            View::new(matrices.as_flattened(), [5, 2, 2]).unwrap(),
            ViewMut::new(sides.as_flattened_mut(), [5, 2, 1]).unwrap(),
        );
        let statuses =
            lu::solve_systems(&SolveParams::new(5, 2, 1), view, target, &options).unwrap();
        assert_eq!(statuses, [Ok, ZeroPivot, Overflowed, NotFinite, Overflowed]);
        assert!(
            sides[0] == [1.0, 2.0]
                && [1, 3, 4].into_iter().flat_map(|item| sides[item]).all(f32::is_nan)
        );
    }
}

#[test]
fn the_estimate_tells_that_no_digit_is_right() {
    let hilbert = Matrix::from_fn([8; 2], |row, column| 1.0 / (row + column + 1) as f64);
    let counting = Matrix::from_fn([3; 2], |row, column| (3 * row + column + 1) as f64);
    for options in every_solve() {
        let shape = |matrix: &Matrix| [1, matrix.shape[0], matrix.shape[0]];
        let single = |matrix: &Matrix| {
            lu::rcond_batch::<f32>(
                View::new(&matrix.floats::<f32>(), shape(matrix)).unwrap(),
                &options,
            )
            .unwrap()[0]
        };
        let double = |matrix: &Matrix| {
            lu::rcond_batch::<f64>(View::new(&matrix.values, shape(matrix)).unwrap(), &options)
                .unwrap()[0]
        };
        assert!(
            single(&hilbert).max(single(&counting)) < f32::EPSILON.into()
                && double(&counting) < f64::EPSILON
        );
        assert!((double(&hilbert) * 33_872_791_095.0 - 1.0).abs() < 1e-4);
        assert_eq!(
            (
                double(&Matrix::identity(0)),
                double(&Matrix::identity(5)),
                double(&Matrix::from_fn([2; 2], |_, _| 0.0))
            ),
            (1.0, 1.0, 0.0)
        );
    }
}

#[test]
fn a_transposed_plan_estimates_the_transpose() {
    let matrix = [1.0f32, 9.0, 9.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    for (options, (transposed, norm)) in every_solve()
        .flat_map(|options| [(options.clone(), (false, 10.0)), (options, (true, 19.0))])
    {
        let (plan, view) = (
            SolvePlan::new(&SolveParams::new(1, 3, 0).transposed(transposed), &options).unwrap(),
            View::new(&matrix, [1, 3, 3]).unwrap(),
        );
        let (mut norms, mut rconds) = ([0.0], [0.0]);
        plan.norms(view, &mut norms).unwrap();
        // An upper triangle is its own factorization.
        plan.rcond(view, &norms, &mut rconds, &mut plan.scratch().unwrap().context()).unwrap();
        assert!(
            norms == [norm] && (rconds[0] * norm * norm - 1.0).abs() < 1e-5,
            "{plan}: {rconds:?}"
        );
    }
}

#[test]
fn an_inverse_is_finite_or_an_error() {
    assert_eq!(factor([[2.0, 1.0], [4.0, 4.0]]).inverse().unwrap(), [1.0, -0.25, -1.0, 0.5]);
    assert!(matches!(
        factor([[1.0, 2.0], [2.0, 4.0]]).inverse(),
        Err(Error::Lu(LuError::Singular { pivot: 1, .. }))
    ));
    assert!(matches!(factor([[1e-310]]).inverse(), Err(Error::Lu(LuError::Overflowed { .. }))));
    assert!(matches!(
        factor([[1.0, f64::NAN], [0.0, 1.0]]).inverse(),
        Err(Error::Lu(LuError::NotFinite { .. }))
    ));
}

#[test]
fn determinants_and_growth_hold_over_the_range_of_f64() {
    let diagonal = |values: [f64; 4]| {
        factor::<4>(std::array::from_fn(|row| {
            std::array::from_fn(|column| f64::from(row == column) * values[row])
        }))
    };
    let (huge, tiny) = (2f64.powi(1000), f64::from_bits(1));
    assert_eq!(diagonal([huge, huge, -tiny, tiny]).determinant().unwrap().value, -2f64.powi(-148));
    let determinant = diagonal([huge; 4]).determinant().unwrap();
    assert!(
        determinant.value == f64::INFINITY
            && (determinant.log_abs - 4000.0 * 2f64.ln()).abs() < 1e-9
    );
    let lu = factor([[huge, huge], [-huge, huge]]);
    assert!(lu.status().is_ok() && lu.growth() == 2.0);
}

#[test]
fn tall_matrices_get_lapacks_pivots_on_any_number_of_threads() {
    let mut rng = Rng::with_seed(8);
    for matrix in [normal(&mut rng, [5000, 21]), unimodular(&mut rng, [3000, 40], 9)] {
        let ((expected, pivots, zero), view) =
            (matrix.factor(0, Pivoting::Partial), View::new(&matrix.values, matrix.shape).unwrap());
        for level in Level::available() {
            let [one, three] = [1, 3].map(|threads| {
                let options = Options::new()
                    .level(level)
                    .threads(threads)
                    .constrain("parallel.rows", threads);
                LuOf::<f64>::new(view, Pivoting::Partial, &options).unwrap()
            });
            assert!(
                one.pivots() == pivots
                    && one.status().zero_pivot() == zero
                    && expected.minus(&one.factors().into()).largest() < 1e-11
            );
            assert!(
                one.factors().as_slice() == three.factors().as_slice() && three.pivots() == pivots
            );
        }
    }
    let text =
        Plan::new(&Params::new(1, 100_000, 16), &Options::new().threads(2)).unwrap().to_string();
    assert!(text.contains("method = tall") && text.contains("threads: 2,"), "{text}");
}

#[test]
fn bad_arguments_are_named_before_anything_is_written() {
    let (params, options) = (SolveParams::new(1, 2, 1), Options::new());
    let (plan, fused) = (
        SolvePlan::new(&params, &options).unwrap(),
        FusedPlan::<f32>::new(&params, &options).unwrap(),
    );
    let (matrix, mut scratch) =
        (View::new(&[1.0f32, 0.0, 0.0, 1.0], [1, 2, 2]).unwrap(), vec![0; 1 << 16]);
    let (context, mut values, mut statuses) =
        (&mut Context::new(&mut scratch), [7.0; 4], [SolveStatus::Overflowed]);
    let mut all = ViewMut::new(&mut values, [1, 2, 2]).unwrap();
    let results = [
        (
            "statuses",
            plan.run_each(matrix, &[0, 1], all.reborrow().slice(2, 0..1), &mut [], context),
        ),
        (
            "pivots",
            plan.run_each(matrix, &[0, 0], all.reborrow().slice(2, 0..1), &mut statuses, context),
        ),
        (
            "scratch",
            plan.run_each(
                matrix,
                &[0, 1],
                all.reborrow().slice(2, 0..1),
                &mut statuses,
                &mut Context::new(&mut []),
            ),
        ),
        ("columns", plan.invert(matrix, &[0, 1], all.reborrow(), &mut statuses, context)),
        ("norms", plan.rcond(matrix, &[-1.0], &mut [0.0], context)),
        ("sides", fused.run(matrix, all.reborrow(), &mut statuses, context)),
        (
            "matrices",
            fused.run(matrix.slice(1, 0..1), all.reborrow().slice(2, 0..1), &mut statuses, context),
        ),
        ("order", FusedPlan::<f32>::new(&SolveParams::new(1, 49, 1), &options).map(drop)),
        (
            "layout",
            StripsMutOf::new(&mut [0f64; 64], StripLayout::new(2, 2).unwrap())
                .map(drop)
                .map_err(Error::from),
        ),
    ];
    for (name, result) in results {
        assert!(
            matches!(result, Err(Error::Argument(error)) if error.argument == name),
            "{name}: {result:?}"
        );
    }
    assert_eq!((values, statuses), ([7.0; 4], [SolveStatus::Overflowed]));
}
