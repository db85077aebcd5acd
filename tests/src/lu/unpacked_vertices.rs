//! The vertices that work on matrices where they lie, without strips.

use arbitrary::{Result, Unstructured};
use tilekit::ViewMut;
use tilekit::codelets::lu::*;
use tilekit::lu::{Params, SolveParams};

use super::factor::check_factors;
use super::inputs::{self, integers};
use super::precision::{Array, Input, Precision};
use super::reference::Matrix;
use super::solve::Exact;
use super::vertices::{Case, any_triangle};

pub(super) fn substitute<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (order, count) = (shape[0].min(100), shape[1] % 10);
    let ((triangle, core, applied), solution) =
        (any_triangle(u, &mut rng, order)?, integers(&mut rng, [order, count]));
    let (core, mut sides) = (
        Array::<T, 2>::blank(u, core.shape)?.holding(&core.values),
        applied.times(&solution).transposed().floats(),
    );
    let mut vertex = match count {
        1 => SubstituteOf::new(core.view(), triangle, &mut sides),
        _ => SubstituteOf::several(
            core.view(),
            triangle,
            ViewMut::new(&mut sides, [count, order]).unwrap(),
        ),
    }
    .unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(sides, solution.transposed().floats());
    Ok(())
}

pub(super) fn small<T: Precision>(
    Case { level, workers, shape, pivoting, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let most = *u.choose(&[4, Small::<T>::MAX_EXTENT])?;
    let [rows, columns] = shape.map(|extent| extent % (most + 1));
    let params = Params::new(1, rows, columns).pivoting(pivoting);
    let (mut factors, mut pivots) =
        (Array::<T, 3>::blank(u, params.shape())?, vec![u32::MAX; params.steps()]);
    let ((input, are_exact), mut scratch) =
        (inputs::batch::<T>(u, params.shape())?, vec![T::round(f64::NAN); Small::<T>::SCRATCH_LEN]);
    let (from, to) = (input.view().index_axis(0, 0), factors.view_mut().index_axis(0, 0));
    let mut vertex = Small::new(Some(from), to, &mut pivots, pivoting, &mut scratch).unwrap();
    let [status] =
        Vec::from_iter(workers.iter().filter_map(|&worker| vertex.run(level, worker)))[..]
    else {
        panic!("one worker gives the status")
    };
    check_factors::<T>(
        &params,
        &input.array.item(0),
        are_exact[0],
        &factors.item(0),
        &pivots,
        status,
    );
    assert!(factors.has_clean_gaps());
    Ok(())
}

pub(super) fn solve_lanes<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let [order, columns] =
        [shape[0] % (SolveLanes::<T>::MAX_ORDER + 1), shape[1] % *u.choose(&[4, 150])?];
    let batch = u.int_in_range(0..=(4000 / (order * (order + columns) + 1)).min(40))?;
    let params = SolveParams::new(batch, order, columns).transposed(u.arbitrary()?);
    let Exact { factors, mut pivots, sides, solutions } = Exact::new(&mut rng, &params);
    let factors = Array::<T, 3>::blank(u, [batch, order, order])?.holding(&factors);
    let (mut sides, mut statuses) = (
        Array::<T, 3>::blank(u, [batch, order, columns])?.holding(&sides),
        vec![SolveStatus::NotFinite; batch],
    );
    let mut scratch = vec![T::round(f64::NAN); SolveLanes::<T>::scratch_len(order, columns)];
    let systems = Systems::Factors { factors: factors.view(), pivots: &pivots };
    let mut vertex = SolveLanes::new(systems, sides.view_mut(), &mut statuses, &mut scratch)
        .unwrap()
        .transposed(params.transposed);
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert!(
        statuses.iter().all(SolveStatus::is_ok)
            && (0..batch).all(|item| sides.item(item) == solutions[item])
    );
    if let Some(pivot) = rng.choice(&mut pivots) {
        *pivot = order as u32;
        let systems = Systems::Factors { factors: factors.view(), pivots: &pivots };
        assert!(SolveLanes::new(systems, sides.view_mut(), &mut statuses, &mut scratch).is_err());
    }
    Ok(())
}

pub(super) fn sweep<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    // Only many rows make several bands.
    let rows = shape[0] * if shape[1] < 6 { 8 } else { 1 };
    let finished = u.int_in_range(0..=shape[1].min(40))?;
    let pending = (shape[1] - finished).min(11);
    let (given, upper) =
        (integers(&mut rng, [rows, finished + pending]), integers(&mut rng, [finished, pending]));
    let lower = Matrix::from_fn([rows, finished], |row, column| {
        given[[row, column]] / if column + 1 == finished { -2.0 } else { 1.0 }
    });
    let product = lower.times(&upper);
    let expected = Matrix::from_fn(given.shape, |row, column| match column.checked_sub(finished) {
        Some(later) => given[[row, column]] - product[[row, later]],
        None => lower[[row, column]],
    });
    let mut columns = Array::<T, 2>::poisoned(given.shape, [1, rows + u.int_in_range(1..=3)?])
        .holding(&given.values);
    let upper = Array::<T, 2>::blank(u, upper.shape)?.holding(&upper.values);
    let mut vertex = Sweep::new(columns.view_mut(), upper.view(), T::round(-2.0)).unwrap();
    let best =
        workers.iter().fold(Candidate::NONE, |best, &worker| best.or(vertex.run(level, worker)));
    assert!(columns.values() == expected.values && columns.has_clean_gaps());
    let magnitudes = (0..rows * pending.min(1)).map(|row| expected[[row, finished]].abs());
    let largest = magnitudes.clone().fold(0.0, f64::max);
    assert_eq!(best.magnitude.into(), largest);
    assert!(
        largest == 0.0
            || magnitudes.clone().position(|magnitude| magnitude == largest) == Some(best.row)
    );
    Ok(())
}

pub(super) fn residual<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let count = u.int_in_range(0..=9)?;
    let [matrix, solutions, sides] =
        [shape, [shape[1], count], [shape[0], count]].map(|shape| integers(&mut rng, shape));
    let mut array = |of: &Matrix| Ok(Array::<T, 2>::blank(u, of.shape)?.holding(&of.values));
    let (left, right, mut target) = (array(&matrix)?, array(&solutions)?, array(&sides)?);
    let mut vertex = Residual::new(left.view(), right.view(), target.view_mut()).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert!(
        target.values() == sides.minus(&matrix.times(&solutions)).values && target.has_clean_gaps()
    );
    Ok(())
}

pub(super) fn norm<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    // Only many columns make several bands.
    let shape = [shape[0], shape[1] * if shape[0] < 6 { 8 } else { 1 }];
    let mut matrix = integers(&mut rng, shape);
    let mut expected = matrix.norm();
    if let Some(value) = rng.choice(&mut matrix.values).filter(|_| rng.u8(0..4) == 0) {
        (*value, expected) = (-f64::NAN, f64::NAN);
    }
    let input = Input::<T, 2>::new(u, shape, |_| Ok(matrix.values))?;
    let mut vertex = Norm::<T>::new(input.view());
    let found =
        workers.iter().map(|&worker| vertex.run(level, worker)).max_by(f64::total_cmp).unwrap();
    assert_eq!(found.to_string(), expected.to_string());
    Ok(())
}
