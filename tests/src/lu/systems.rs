//! Whole jobs from matrices to answers, on any values and layouts: solves, inverses and estimates.

use arbitrary::{Result, Unstructured};
use tilekit::lu::{self, FusedPlan, SolveParams, SolveStatus};
use tilekit::{Options, View};

use super::inputs;
use super::precision::{Array, Precision, in_either_type};
use super::reference::Matrix;
use crate::{cases, runs};

in_either_type! {
    /// A status that is ok means a finite solution with a small residual, and any other is deserved.
    check_in
}

fn check_in<T: Precision>(u: &mut Unstructured) -> Result<()> {
    let [batch, order, columns] =
        *u.choose(&[[35, 6, 6], [18, 17, 3], [2, 52, 3], [1, 20, 70], [17, 3, 100]])?;
    let (batch, order) = (u.int_in_range(0..=batch)?, u.int_in_range(0..=order)?);
    let (job, options) = (
        u.int_in_range(0..=5)?,
        Options::new().level(cases::level(u)?).threads(u.int_in_range(1..=2)?),
    );
    let params = match job {
        0 => SolveParams::new(batch, order, order),
        _ => {
            SolveParams::new(batch, order, u.int_in_range(0..=columns)?).transposed(u.arbitrary()?)
        }
    };
    let (shape, mut rng) = ([batch, order, params.columns], cases::rng(u)?);
    let mut sides = inputs::normal(&mut rng, [batch * order, params.columns]).values;
    if job == 0 {
        sides = Matrix::identity(order).values.repeat(batch);
    } else if !sides.is_empty() && u.ratio(1, 6)? {
        *rng.choice(&mut sides).unwrap() = *u.choose(&[f64::NAN, f64::INFINITY, T::MOST, 0.0])?;
    }
    let sides = Array::<T, 3>::blank(u, shape)?.holding(&sides);
    let (mut solutions, (matrices, _)) =
        (sides.clone(), inputs::batch::<T>(u, [batch, order, order])?);
    let statuses = match job {
        0 => {
            solutions = solutions.holding(&vec![f64::NAN; batch * order * order]);
            lu::invert_batch(matrices.view(), solutions.view_mut(), &options).unwrap()
        }
        1 => {
            return check_rconds(
                &matrices.array,
                lu::rcond_batch::<T>(matrices.view(), &options).unwrap(),
            );
        }
        2 if order <= 48 => {
            let plan = FusedPlan::<T>::new(
                &params,
                &options.constrain("parallel.batch", batch.clamp(1, 3)),
            )
            .unwrap();
            let mut statuses = vec![SolveStatus::Overflowed; batch];
            runs::shuffled(plan.scratch_bytes(), 2, 7, |context| {
                plan.run(matrices.view(), solutions.view_mut(), &mut statuses, context)
            })
            .unwrap();
            statuses
        }
        3 | 4 => {
            return check_mixed(u, &params, &matrices.array.values(), &sides.values(), &options);
        }
        _ => lu::solve_systems(&params, matrices.view(), solutions.view_mut(), &options).unwrap(),
    };
    check_solutions(&params, &matrices.array, &sides, &solutions, &statuses);
    Ok(())
}

/// Whether rounding is all that can go wrong with these values.
fn is_tame<T: Precision>(matrix: &Matrix) -> bool {
    matrix.values.iter().all(|value| {
        *value == 0.0 || (T::LEAST.powf(0.6)..T::MOST.powf(0.6)).contains(&value.abs())
    })
}

fn check_solutions<T: Precision>(
    params: &SolveParams,
    matrices: &Array<T, 3>,
    sides: &Array<T, 3>,
    solutions: &Array<T, 3>,
    statuses: &[SolveStatus],
) {
    assert!(solutions.has_clean_gaps() && statuses.len() == params.batch);
    for (item, &status) in statuses.iter().enumerate().filter(|_| params.columns > 0) {
        let (matrix, sides, solution) =
            (matrices.item(item), sides.item(item), solutions.item(item));
        let matrix = if params.transposed { matrix.transposed() } else { matrix };
        assert_eq!(status.is_ok(), solution.is_finite(), "item {item}: {status}");
        // Factors that overflow may hide a right-hand side that is not finite.
        if status != SolveStatus::Overflowed || is_tame::<T>(&matrix) || !matrix.is_finite() {
            let is_finite = matrix.is_finite() && sides.is_finite();
            assert_eq!(status == SolveStatus::NotFinite, !is_finite, "item {item}: {status}");
        }
        if is_tame::<T>(&matrix) && is_tame::<T>(&sides) {
            let ratio = matrix.solve_residual::<T>(&solution, &sides);
            // Only a matrix that is as good as singular may fail.
            assert!(
                if status.is_ok() { ratio < 30.0 } else { !is_regular::<T>(&matrix) },
                "item {item}: {status}, {ratio}"
            );
        }
    }
}

fn is_regular<T: Precision>(matrix: &Matrix) -> bool {
    let inverse = matrix.inverse();
    inverse.is_finite() && matrix.norm() * inverse.norm() * T::ROUNDING < 1e-3
}

fn check_rconds<T: Precision>(matrices: &Array<T, 3>, rconds: Vec<f64>) -> Result<()> {
    for (item, rcond) in rconds.into_iter().enumerate() {
        let matrix = matrices.item(item);
        assert!((0.0..=1.0).contains(&rcond) && (matrix.is_finite() || rcond == 0.0));
        if matrix.shape[0] > 0 && is_tame::<T>(&matrix) && is_regular::<T>(&matrix) {
            // The estimate is a bound on one side. On the other, a fuzzer can find a matrix that fools it.
            let ratio = rcond / matrix.rcond();
            assert!(
                (0.9..1.1 * matrix.shape[0] as f64).contains(&ratio),
                "item {item}: {rcond} is {ratio} times the truth"
            );
        }
    }
    Ok(())
}

fn check_mixed(
    u: &mut Unstructured,
    params: &SolveParams,
    matrices: &[f64],
    sides: &[f64],
    options: &Options,
) -> Result<()> {
    let SolveParams { batch, order, columns, .. } = *params;
    let matrices = Array::blank(u, [batch, order, order])?.holding(matrices);
    let sides = Array::blank(u, [batch, order, columns])?.holding(sides);
    let mut solutions = sides.clone();
    let view: View<f64, 3> = matrices.view();
    let outcomes = lu::solve_mixed(params, view, solutions.view_mut(), options).unwrap();
    check_solutions(
        params,
        &matrices,
        &sides,
        &solutions,
        &Vec::from_iter(outcomes.iter().map(|outcome| outcome.status)),
    );
    Ok(())
}
