use tilekit::lu::{self, Params, Pivoting, Plan};
use tilekit::{Level, Options, View, ViewMut};
use tilekit_tests::cases::{Rng, for_each_case, normal};
use tilekit_tests::lu::factor::Results;
use tilekit_tests::lu::precision::Array;
use tilekit_tests::lu::reference::Matrix;
use tilekit_tests::lu::{factor, inputs, planner, solve, systems, vertices};
use tilekit_tests::runs;

#[test]
fn vertices_match_the_reference() {
    for_each_case(2000, vertices::check);
}

#[test]
fn any_plan_factors_correctly_and_to_the_same_bits() {
    for_each_case(700, factor::check);
}

#[test]
fn any_plan_solves_correctly_and_to_the_same_bits() {
    for_each_case(300, solve::check);
}

#[test]
fn any_system_is_solved_or_gets_the_status_that_it_deserves() {
    for_each_case(500, systems::check);
}

#[test]
fn planners_keep_their_promises() {
    for_each_case(3000, planner::check);
}

#[test]
fn random_matrices_have_small_residuals_and_lapacks_row_order() {
    for (shape, seed) in [[120, 120], [33, 90], [90, 33]].into_iter().zip(1..) {
        let values = normal(&mut Rng::with_seed(seed), shape[0] * shape[1]);
        let view = View::new(&values, shape).unwrap();
        let (matrix, expected) =
            (Matrix::from(view), Matrix::from(view).factor(0, Pivoting::Partial).1);
        for level in Level::available() {
            let lu = lu::factor(view, Pivoting::Partial, &Options::new().level(level)).unwrap();
            assert_eq!(lu.pivots(), expected);
            assert!(
                matrix.residual::<f32>(&lu.factors().into(), lu.pivots(), expected.len()) < 1.0
            );
        }
    }
}

#[test]
fn default_plans_solve_large_systems_on_any_number_of_threads() {
    let (order, mut rng) = (700, Rng::with_seed(7));
    let (values, sides) = (normal(&mut rng, order * order), normal(&mut rng, order * 2));
    let (view, params) = (View::new(&values, [order; 2]).unwrap(), Params::new(1, order, order));
    let (matrix, expected) =
        (Matrix::from(view), Matrix::from(View::new(&sides, [order, 2]).unwrap()));
    for threads in [1, 3] {
        let options = Options::new().threads(threads);
        let (lu, mut solution) =
            (lu::factor(view, Pivoting::Partial, &options).unwrap(), sides.clone());
        lu.solve(ViewMut::new(&mut solution, [order, 2]).unwrap()).unwrap();
        let solution = Matrix::from(View::new(&solution, [order, 2]).unwrap());
        assert!(matrix.solve_residual::<f32>(&solution, &expected) < 30.0);

        let plan = Plan::new(&params, &options).unwrap();
        assert_eq!(plan.threads(), threads, "{plan}");
        let results =
            Results::new(&params, Array::dense(params.shape()).holding(&matrix.values), None);
        let results =
            runs::shuffled(plan.scratch_bytes(), 2, 5, |context| results.run(&plan, None, context));
        assert!(results.factors.item(0) == lu.factors().into());
    }
}

#[test]
fn very_tall_and_very_wide_matrices_need_no_padding() {
    for shape in [[9001, 19], [3, 40_001]] {
        let matrix = inputs::unimodular(&mut Rng::with_seed(3), shape, 2);
        let (values, (factors, pivots, _)) =
            (matrix.floats::<f32>(), matrix.factor(0, Pivoting::Partial));
        let options = Options::new().memory_limit(4 * values.len() + 256);
        let lu =
            lu::factor(View::new(&values, shape).unwrap(), Pivoting::Partial, &options).unwrap();
        assert!(Matrix::from(lu.factors()) == factors && lu.pivots() == pivots);
    }
}

#[test]
fn a_troubled_matrix_changes_no_bit_of_its_neighbours() {
    for (options, pivoting) in super::every_method()
        .flat_map(|options| [(options.clone(), Pivoting::Partial), (options, Pivoting::None)])
    {
        let params = Params::new(5, 11, 11).pivoting(pivoting);
        let run = |values: &[f32]| {
            lu::factor_batch(&params, View::new(values, params.shape()).unwrap(), &options).unwrap()
        };
        let mut values = normal(&mut Rng::with_seed(1), 5 * 121);
        let clean = run(&values);
        values[3 * 121..4 * 121].fill(0.0);
        values[4 * 121..].fill(f32::NAN);
        let troubled = run(&values);
        assert_eq!(troubled.factors[..3 * 121], clean.factors[..3 * 121]);
        assert_eq!(
            troubled.statuses.iter().map(|status| status.is_ok()).collect::<Vec<_>>(),
            [true, true, true, false, false]
        );
    }
}
