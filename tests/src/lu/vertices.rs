//! Each vertex alone, on any shape, layout and number of workers, with data that makes it exact.

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::lu::*;
use tilekit::lu::Params;
use tilekit::{Level, View, ViewMut};

use super::factor::{Results, check_factors};
use super::inputs::{self, integers, unimodular};
use super::precision::{Array, Input, Precision, in_either_type};
use super::reference::Matrix;
use super::solve::exact_factors;
use super::unpacked_vertices::{norm, residual, small, solve_lanes, substitute, sweep};
use crate::cases::{self, Rng};

/// A matrix in strips, in memory of exactly the layout's size.
struct Packed<T> {
    memory: Vec<T>,
    layout: StripLayout,
}

impl<T: Precision> Packed<T> {
    fn blank([rows, columns]: [usize; 2], padded: bool) -> Self {
        let layout = if padded {
            StripLayout::of::<T>(rows, columns)
        } else {
            StripLayout::compact_of::<T>(rows, columns)
        }
        .unwrap();
        Self { memory: vec![T::round(f64::NAN); layout.memory_len()], layout }
    }

    fn new(matrix: &Matrix, padded: bool) -> Self {
        let (mut packed, values) = (Self::blank(matrix.shape, padded), matrix.floats());
        PackOf::new(T::input(View::new(&values, matrix.shape).unwrap()), packed.write())
            .unwrap()
            .run(Level::portable(), Worker::WHOLE);
        packed
    }

    fn read(&self) -> StripsOf<'_, T> {
        StripsOf::new(&self.memory, self.layout).unwrap()
    }

    fn write(&mut self) -> StripsMutOf<'_, T> {
        StripsMutOf::new(&mut self.memory, self.layout).unwrap()
    }

    fn matrix(&self) -> Matrix {
        let shape = self.layout.shape();
        let mut values = vec![T::round(f64::NAN); shape[0] * shape[1]];
        UnpackOf::new(self.read(), ViewMut::new(&mut values, shape).unwrap())
            .unwrap()
            .run(Level::portable(), Worker::WHOLE);
        View::new(&values, shape).unwrap().into()
    }
}

pub(super) struct Case {
    pub level: Level,
    pub workers: Vec<Worker>,
    pub rng: Rng,
    pub shape: [usize; 2],
    pub padded: bool,
    pub pivoting: Pivoting,
}

in_either_type! {
    /// One vertex, against the reference.
    check_in
}

fn check_in<T: Precision>(u: &mut Unstructured) -> Result<()> {
    let checks = [
        copies::<T>,
        swap_rows::<T>,
        block::<T>,
        row::<T>,
        core_and_col::<T>,
        panel_and_update::<T>,
        lanes::<T>,
        splits::<T>,
        growth::<T>,
        substitute::<T>,
        small::<T>,
        solve_lanes::<T>,
        sweep::<T>,
        residual::<T>,
        norm::<T>,
    ];
    let check = *u.choose(&checks)?;
    let (level, mut rng) = (cases::level(u)?, cases::rng(u)?);
    let mut workers: Vec<_> = Worker::all(u.int_in_range(1..=5)?).collect();
    rng.shuffle(&mut workers);
    let [rows, columns] = *u.choose(&[[20, 20], [60, 60], [300, 20], [20, 150]])?;
    let shape = [u.int_in_range(0..=rows)?, u.int_in_range(0..=columns)?];
    let pivoting = *u.choose(&[Pivoting::Partial, Pivoting::None])?;
    check(Case { level, workers, rng, shape, padded: u.arbitrary()?, pivoting }, u)
}

fn copies<T: Precision>(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let mut values = cases::normal(&mut rng, shape[0] * shape[1]);
    cases::plant_special_values(u, &mut values, 1)?;
    let input = Input::<T, 2>::new(u, shape, |_| Ok(values.into_iter().map(f64::from).collect()))?;
    let mut output = Array::<T, 2>::blank(u, shape)?;
    let mut packed = Packed::<T>::blank(shape, padded);
    let largest = |values: Vec<f64>| {
        values
            .into_iter()
            .map(f64::abs)
            .fold(0.0, |a, b| std::cmp::max_by(a, b, f64::total_cmp))
            .to_string()
    };
    let mut pack = PackOf::new(input.view(), packed.write()).unwrap();
    assert_eq!(
        largest(workers.iter().map(|&worker| pack.run(level, worker).into()).collect()),
        largest(input.array.values())
    );
    let mut unpack = UnpackOf::new(packed.read(), output.view_mut()).unwrap();
    assert_eq!(
        largest(workers.iter().map(|&worker| unpack.run(level, worker).into()).collect()),
        largest(input.array.values())
    );
    assert!(
        input
            .array
            .values()
            .into_iter()
            .zip(output.values())
            .all(|(a, b)| a == b || a.is_nan() && b.is_nan())
    );
    Ok(())
}

fn swap_rows<T: Precision>(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (matrix, first) = (integers(&mut rng, shape), u.int_in_range(0..=shape[0])?);
    let pivots: Vec<u32> =
        (0..u.int_in_range(0..=shape[0] - first)?).map(|_| rng.u32(0..shape[0] as u32)).collect();
    let mut packed = Packed::<T>::new(&matrix, padded);
    let mut vertex = SwapRowsOf::new(packed.write(), first, &pivots).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(packed.matrix(), matrix.swapped(first, &pivots));
    SwapRowsOf::new(packed.write(), first, &pivots).unwrap().reversed().run(level, Worker::WHOLE);
    assert_eq!(packed.matrix(), matrix);
    assert!(SwapRowsOf::new(packed.write(), 0, &[shape[0] as u32]).is_err());
    Ok(())
}

fn block<T: Precision>(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    // Only a tall and deep product has several bands of rows.
    let depths =
        if shape[0] > 200 { 129..=MAX_DEPTH } else { 0..=*u.choose(&[40, 40, 40, MAX_DEPTH])? };
    let depth = u.int_in_range(depths)?;
    let [left, top, target] =
        [[shape[0], depth], [depth, shape[1]], shape].map(|shape| integers(&mut rng, shape));
    let (packed_left, packed_top, mut packed) = (
        Packed::<T>::new(&left, true),
        Packed::<T>::new(&top, u.arbitrary()?),
        Packed::<T>::new(&target, padded),
    );
    let mut vertex = BlockOf::new(packed_left.read(), packed_top.read(), packed.write()).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(packed.matrix(), target.minus(&left.times(&top)));
    let unpadded = Packed::<T>::new(&left, false);
    assert_eq!(
        BlockOf::new(unpadded.read(), packed_top.read(), packed.write()).is_ok(),
        depth.is_multiple_of(T::STRIP)
    );
    Ok(())
}

/// A triangle, whole-number factors that hold it, and the matrix that it stands for.
pub(super) fn any_triangle(
    u: &mut Unstructured,
    rng: &mut Rng,
    order: usize,
) -> Result<(Triangle, Matrix, Matrix)> {
    let factors = exact_factors(rng, order);
    let (lower, upper) = factors.split(order);
    Ok(match u.int_in_range(0..=3)? {
        0 => (Triangle::UnitLower, factors, lower),
        1 => (Triangle::Upper, factors, upper),
        2 => (Triangle::Lower, factors.transposed(), upper.transposed()),
        _ => (Triangle::UnitUpper, factors.transposed(), lower.transposed()),
    })
}

fn row<T: Precision>(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let order = shape[0].min(MAX_DEPTH);
    let ((triangle, core, applied), solution) =
        (any_triangle(u, &mut rng, order)?, integers(&mut rng, [order, shape[1]]));
    let (core, mut right) =
        (Packed::<T>::new(&core, true), Packed::<T>::new(&applied.times(&solution), padded));
    let mut vertex = RowOf::new(core.read(), triangle, right.write()).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(right.matrix(), solution);
    Ok(())
}

fn core_and_col<T: Precision>(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let shape = [shape[0], shape[1] % (T::STRIP + 1)];
    let matrix = unimodular(&mut rng, shape, u.int_in_range(0..=STRIP)?);
    let (expected, pivots, zero) = matrix.factor(0, Pivoting::None);
    let mut packed = Packed::<T>::new(&matrix, padded);
    let (mut core, below) = packed.write().split_rows(pivots.len());
    let mut vertex = CoreOf::new(core.reborrow()).unwrap();
    assert_eq!(
        workers.iter().filter_map(|&worker| vertex.run(level, worker)).collect::<Vec<_>>(),
        Vec::from_iter(zero)
    );
    let mut vertex =
        ColOf::new(core.as_strips().region(0..zero.unwrap_or(pivots.len()), 0..shape[1]), below)
            .unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(packed.matrix(), expected);
    Ok(())
}

fn panel_and_update<T: Precision>(
    Case { level, workers, mut rng, shape, padded, pivoting }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (first, width) =
        (u.int_in_range(0..=shape[0].min(20))?, shape[1].min(u.int_in_range(1..=5)? * T::STRIP));
    let lower = unimodular(&mut rng, [shape[0] - first, shape[1]], u.int_in_range(0..=shape[1])?);
    let matrix = Matrix::from_fn(shape, |row, column| {
        row.checked_sub(first).map_or(7.0, |row| lower[[row, column]])
    });
    let (_, expected_pivots, zero) =
        Matrix::from_fn([shape[0], width], |row, column| matrix[[row, column]])
            .factor(first, pivoting);
    let steps = zero.filter(|_| pivoting == Pivoting::None).unwrap_or(expected_pivots.len());
    let mut expected = matrix.swapped(first, &expected_pivots);
    (0..steps).for_each(|step| expected.eliminate(first + step, step));

    let (mut packed, mut pivots) =
        (Packed::<T>::new(&matrix, padded), vec![u32::MAX; expected_pivots.len()]);
    let (mut panel, right) = packed.write().split_columns(width);
    let mut vertex = PanelOf::new(panel.reborrow(), first, &mut pivots, pivoting).unwrap();
    assert_eq!(
        workers.iter().filter_map(|&worker| vertex.run(level, worker)).collect::<Vec<_>>(),
        Vec::from_iter(zero)
    );
    if width < shape[1] {
        let mut vertex = UpdateOf::new(panel.as_strips(), first, &pivots[..steps], right).unwrap();
        workers.iter().for_each(|&worker| vertex.run(level, worker));
    }
    assert_eq!((packed.matrix(), pivots), (expected, expected_pivots));
    Ok(())
}

fn lanes<T: Precision>(
    Case { level, workers, shape, pivoting, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let [rows, columns] = shape.map(|extent| extent % (Lanes::MAX_EXTENT + 1));
    let params =
        Params::new(u.int_in_range(0..=(4000 / (rows * columns + 1)).min(40))?, rows, columns)
            .pivoting(pivoting);
    let factors = Array::<T, 3>::blank(u, params.shape())?;
    let (input, are_exact) = inputs::batch::<T>(u, params.shape())?;
    let Results { mut factors, mut pivots, mut statuses, .. } =
        Results::new(&params, factors, None);
    let (mut scratch, output) =
        (vec![T::round(f64::NAN); LanesOf::<T>::scratch_len(rows, columns)], factors.view_mut());
    let mut vertex = LanesOf::new(
        Some(input.view()),
        output,
        &mut pivots,
        &mut statuses,
        pivoting,
        &mut scratch,
    )
    .unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    for (index, exact) in are_exact.into_iter().enumerate() {
        let pivots = &pivots[index * params.steps()..][..params.steps()];
        check_factors::<T>(
            &params,
            &input.array.item(index),
            exact,
            &factors.item(index),
            pivots,
            statuses[index],
        );
    }
    Ok(())
}

fn splits<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (matrix, diagonal) = (integers(&mut rng, shape), u.arbitrary::<bool>()?);
    let wide = [shape[0], shape[usize::from(!diagonal)] + u.int_in_range(0..=3)?];
    let (mut upper, mut lower) =
        (Array::<T, _>::blank(u, shape)?.holding(&matrix.values), Array::<T, _>::blank(u, wide)?);
    let views = (upper.view_mut(), lower.view_mut());
    if diagonal {
        let mut vertex = CoreSplitOf::new(views.0, views.1).unwrap();
        workers.iter().for_each(|&worker| vertex.run(level, worker));
    } else {
        let mut vertex = BlockSplitOf::new(views.0, views.1).unwrap();
        workers.iter().for_each(|&worker| vertex.run(level, worker));
    }
    let moves = |row: usize, column: usize| column < shape[1] && (!diagonal || column < row);
    let stays =
        Matrix::from_fn(
            shape,
            |row, column| if moves(row, column) { 0.0 } else { matrix[[row, column]] },
        );
    let moved = Matrix::from_fn(wide, |row, column| {
        if moves(row, column) {
            matrix[[row, column]]
        } else {
            f64::from(diagonal && row == column)
        }
    });
    assert_eq!((upper.values(), lower.values()), (stays.values, moved.values));
    Ok(())
}

fn growth<T: Precision>(
    Case { level, workers, mut rng, shape, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let factors = Array::<T, _>::blank(u, shape)?.holding(&inputs::normal(&mut rng, shape).values);
    let (view, steps) = (factors.view(), u.int_in_range(0..=shape[0].min(shape[1]))?);
    let mut vertex = GrowthOf::new(view, steps).unwrap();
    let found = workers.iter().map(|&worker| vertex.run(level, worker)).fold(0.0, f64::max);
    assert_eq!(found, Matrix::from(view).largest_product(steps));
    Ok(())
}
