use tilekit::lu::{self, Lu, LuError, Outputs, Params, Pivoting, Plan, SolveParams, Status};
use tilekit::{Context, Error, Options, View, ViewMut};

use super::every_method;

fn factor<const M: usize, const N: usize>(
    rows: [[f32; N]; M],
    pivoting: Pivoting,
    options: &Options,
) -> Lu {
    lu::factor(View::new(rows.as_flattened(), [M, N]).unwrap(), pivoting, options).unwrap()
}

fn packed(lu: &Lu) -> &[f32] {
    lu.factors().as_slice().unwrap()
}

fn solve(lu: &Lu) -> Result<Vec<f32>, Error> {
    let mut sides = vec![1.0; lu.pivots().len()];
    lu.solve(ViewMut::from(&mut sides[..]).insert_axes(1)).map(|()| sides)
}

#[test]
fn without_pivoting_rows_stay_in_place() {
    for options in every_method() {
        let lu = factor([[2.0, 1.0], [6.0, 8.0]], Pivoting::None, &options);
        assert_eq!((packed(&lu), lu.pivots()), (&[2.0, 1.0, 3.0, 5.0][..], &[0, 1][..]));
        assert_eq!(lu.split().unwrap(), (vec![1.0, 0.0, 3.0, 1.0], vec![2.0, 1.0, 0.0, 5.0]));
    }
}

#[test]
fn a_singular_matrix_has_complete_factors() {
    for options in every_method() {
        let lu = factor(
            [[2.0, 2.0, 1.0], [4.0, 4.0, 6.0], [1.0, 1.0, 3.0]],
            Pivoting::Partial,
            &options,
        );
        assert_eq!(packed(&lu), [4.0, 4.0, 6.0, 0.5, 0.0, -2.0, 0.25, 0.0, 1.5]);
        assert_eq!(
            (lu.status().zero_pivot(), lu.status().to_string()),
            (Some(1), "pivot 1 is zero".into())
        );
        let determinant = lu.determinant().unwrap();
        assert_eq!(
            (determinant.value, determinant.sign, determinant.log_abs),
            (0.0, 0.0, f64::NEG_INFINITY)
        );
    }
}

#[test]
fn equal_rows_give_an_exact_zero() {
    for options in every_method() {
        assert_eq!(
            factor([[41.0, 7.0], [41.0, 7.0]], Pivoting::Partial, &options).status().zero_pivot(),
            Some(1)
        );
    }
}

#[test]
fn nan_keeps_pivots_within_the_matrix_and_is_not_solved_with() {
    for options in every_method() {
        let lu = factor([[f32::NAN; 3]; 3], Pivoting::Partial, &options);
        assert_eq!(lu.pivots(), [0, 1, 2]);
        assert!(lu.status().not_finite() && !lu.status().overflowed());
        assert!(matches!(solve(&lu), Err(Error::Lu(LuError::NotFinite { pivot: 0, .. }))));
    }
}

#[test]
fn a_singular_solve_names_the_pivot() {
    let error =
        solve(&factor([[1.0, 2.0], [2.0, 4.0]], Pivoting::Partial, &Options::new())).unwrap_err();
    assert!(matches!(error, Error::Lu(LuError::Singular { item: 0, pivot: 1, .. })));
    assert_eq!(error.to_string(), "factors, item 0: pivot 1 is zero, so the matrix is singular");
}

#[test]
fn a_stopped_factorization_is_not_taken_for_a_singular_one() {
    for options in every_method() {
        let lu =
            factor([[1.0, 1.0, 1.0], [2.0, 2.0, 3.0], [3.0, 5.0, 3.0]], Pivoting::None, &options);
        assert_eq!(packed(&lu), [1.0, 1.0, 1.0, 2.0, 0.0, 1.0, 3.0, 2.0, 0.0]);
        assert_eq!(lu.status().to_string(), "pivot 1 is zero, and the factorization stopped there");
        assert!(matches!(lu.determinant(), Err(Error::Lu(LuError::Stopped { pivot: 1, .. }))));
    }
}

#[test]
fn tiny_and_huge_pivots_give_right_multipliers() {
    for (options, pivot) in every_method()
        .flat_map(|options| [f32::from_bits(4), 1e-39, 3e38].map(|pivot| (options.clone(), pivot)))
    {
        let lu = factor([[pivot, 1.0], [pivot / 2.0, 1.0]], Pivoting::Partial, &options);
        assert!((packed(&lu)[2] - 0.5).abs() < 1e-6 && lu.status().is_ok(), "{pivot:e}");
    }
}

#[test]
fn overflow_and_growth_show_that_pivoting_was_needed() {
    for options in every_method() {
        let lu = factor([[1e-30, 1e10], [1.0, 1.0]], Pivoting::None, &options);
        assert_eq!(
            (lu.status().to_string(), lu.growth()),
            ("the factors overflowed".into(), f32::INFINITY)
        );
        // U stays small here, and the damage is all in L.
        let tall = [[1e-8, 1.0], [0.0, 1.0], [1.0, 1.0]];
        assert!(factor(tall, Pivoting::None, &options).growth() > 9e7);
        assert_eq!(factor(tall, Pivoting::Partial, &options).growth(), 1.0);
    }
}

#[test]
fn determinants_keep_their_sign_and_do_not_overflow() {
    let determinant =
        factor([[1.0, 2.0], [4.0, 4.0]], Pivoting::Partial, &Options::new()).determinant().unwrap();
    assert_eq!((determinant.value, determinant.sign, determinant.log_abs), (-4.0, -1.0, 4f64.ln()));
    assert_eq!(
        factor::<0, 0>([], Pivoting::Partial, &Options::new()).determinant().unwrap().value,
        1.0
    );
    for (large, expected) in
        [(40, f64::INFINITY), (22, 2f64.powi(480)), (20, 1.0), (18, 2f64.powi(-480)), (0, 0.0)]
    {
        let diagonal = |row| 2f32.powi(if row < large { 120 } else { -120 });
        let rows: [[f32; 40]; 40] = std::array::from_fn(|row| {
            std::array::from_fn(|column| f32::from(row == column) * diagonal(row))
        });
        let determinant = factor(rows, Pivoting::Partial, &Options::new()).determinant().unwrap();
        assert_eq!((determinant.value, determinant.sign), (expected, 1.0));
        assert!(
            (determinant.log_abs - (2.0 * large as f64 - 40.0) * 120.0 * 2f64.ln()).abs() < 1e-9
        );
    }
}

#[test]
fn bad_arguments_are_named_before_anything_is_written() {
    let plan = Plan::new(&Params::new(1, 2, 2), &Options::new()).unwrap();
    let names = ["input", "factors", "lower", "pivots", "statuses", "scratch"];
    for bad in names {
        let size = |name, good: usize| good - usize::from(name == bad);
        let (input, mut factors, mut lower) = ([1.0f32; 4], [7.0; 4], [7.0; 4]);
        let (mut pivots, mut statuses) =
            (vec![7; size("pivots", 2)], vec![Status::default(); size("statuses", 1)]);
        let view =
            |values, name| ViewMut::new(values, [1, 2, 2]).unwrap().slice(1, 0..size(name, 2));
        let outputs = Outputs::new(view(&mut factors, "factors"), &mut pivots, &mut statuses)
            .lower(view(&mut lower, "lower"));
        let input = View::new(&input, [1, 2, 2]).unwrap().slice(2, 0..size("input", 2));
        let result = plan.run(
            input,
            outputs,
            &mut Context::new(&mut vec![0; size("scratch", plan.scratch_bytes())]),
        );
        assert!(
            matches!(result, Err(Error::Argument(error)) if error.argument == bad),
            "{result:?}"
        );
        assert_eq!((factors, lower, pivots[0]), ([7.0; 4], [7.0; 4], 7));
    }
}

#[test]
fn solves_refuse_bad_pivots_and_shapes() {
    let (factors, mut sides) = ([1.0, 0.0, 0.0, 1.0], [1.0; 2]);
    for pivots in [[0, 2], [1, 0]] {
        let (factors, sides) =
            (View::new(&factors, [1, 2, 2]).unwrap(), ViewMut::new(&mut sides, [1, 2, 1]).unwrap());
        let error =
            lu::solve_batch(&SolveParams::new(1, 2, 1), factors, &pivots, sides, &Options::new())
                .unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with(&format!("pivots, item 0, position 1: found {}", pivots[1])),
            "{error}"
        );
    }
    let wide = factor([[1.0, 2.0]], Pivoting::Partial, &Options::new());
    assert!(matches!(
        (solve(&wide), wide.determinant()),
        (Err(Error::Argument(_)), Err(Error::Argument(_)))
    ));
}

#[test]
fn a_zero_pivot_does_not_hide_a_nan() {
    for options in every_method() {
        for bad in [f32::NAN, f32::INFINITY] {
            for (rows, step) in [([[0.0, 1.0], [0.0, bad]], 1), ([[0.0, bad], [0.0, 1.0]], 0)] {
                let error = factor(rows, Pivoting::Partial, &options).determinant().unwrap_err();
                assert!(
                    matches!(error, Error::Lu(LuError::NotFinite { pivot, .. }) if pivot == step),
                    "{rows:?}: {error}"
                );
            }
        }
    }
}

#[test]
fn column_tiles_need_columns_right_of_the_block() {
    let plan = |block| {
        let options = Options::new().constrain("block", block).constrain("parallel.columns", 4);
        Plan::new(&Params::new(1, 64, 64), &options)
    };
    assert_eq!(
        plan(64).unwrap_err().to_string(),
        "constraint parallel.columns=4: expected 1, since the block holds every column"
    );
    assert!(plan(16).unwrap().program().to_string().contains("next panel: 5 tiles"));
}
