//! Each vertex alone, on any shape, layout and number of workers, with data that makes it exact.

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::lu::*;
use tilekit::lu::Params;
use tilekit::{ElementType, Level, View, ViewMut};

use super::factor::{Results, check_factors, item};
use super::inputs::{self, integers, unimodular};
use super::reference::Matrix;
use super::solve::exact_factors;
use crate::cases::{self, Rng};
use crate::tensor::{Tensor, arbitrary_strides};

/// A matrix in strips, in memory of exactly the layout's size.
struct Packed {
    memory: Vec<f32>,
    layout: StripLayout,
}

impl Packed {
    fn blank([rows, columns]: [usize; 2], padded: bool) -> Self {
        let layout = if padded {
            StripLayout::new(rows, columns)
        } else {
            StripLayout::compact(rows, columns)
        }
        .unwrap();
        Self { memory: vec![f32::NAN; layout.memory_len()], layout }
    }

    fn new(matrix: &Matrix, padded: bool) -> Self {
        let (mut packed, values) = (Self::blank(matrix.shape, padded), matrix.floats());
        Pack::new(View::new(&values, matrix.shape).unwrap().into(), packed.write())
            .unwrap()
            .run(Level::portable(), Worker::WHOLE);
        packed
    }

    fn read(&self) -> Strips<'_> {
        Strips::new(&self.memory, self.layout).unwrap()
    }

    fn write(&mut self) -> StripsMut<'_> {
        StripsMut::new(&mut self.memory, self.layout).unwrap()
    }

    fn matrix(&self) -> Matrix {
        let shape = self.layout.shape();
        let mut values = vec![f32::NAN; shape[0] * shape[1]];
        Unpack::new(self.read(), ViewMut::new(&mut values, shape).unwrap())
            .unwrap()
            .run(Level::portable(), Worker::WHOLE);
        View::new(&values, shape).unwrap().into()
    }
}

struct Case {
    level: Level,
    workers: Vec<Worker>,
    rng: Rng,
    shape: [usize; 2],
    padded: bool,
    pivoting: Pivoting,
}

/// One vertex, against the reference.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let checks =
        [copies, swap_rows, block, row, core_and_col, panel_and_update, lanes, splits, growth];
    let check = *u.choose(&checks)?;
    let (level, mut rng) = (cases::level(u)?, cases::rng(u)?);
    let mut workers: Vec<_> = Worker::all(u.int_in_range(1..=5)?).collect();
    rng.shuffle(&mut workers);
    let [rows, columns] = *u.choose(&[[20, 20], [60, 60], [300, 20], [20, 150]])?;
    let shape = [u.int_in_range(0..=rows)?, u.int_in_range(0..=columns)?];
    let pivoting = *u.choose(&[Pivoting::Partial, Pivoting::None])?;
    check(Case { level, workers, rng, shape, padded: u.arbitrary()?, pivoting }, u)
}

/// Any layout, even one where neither rows nor columns are dense.
fn blank<const N: usize>(
    u: &mut Unstructured,
    element_type: ElementType,
    shape: [usize; N],
) -> Result<Tensor<N>> {
    Ok(Tensor::poisoned(element_type, shape, arbitrary_strides(u, shape, false)?))
}

fn copies(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (mut values, element_type) =
        (cases::normal(&mut rng, shape[0] * shape[1]), cases::element_type(u)?);
    cases::plant_special_values(u, &mut values, 1)?;
    let (input, mut output) =
        (blank(u, element_type, shape)?.holding(&values), blank(u, ElementType::F32, shape)?);
    let mut packed = Packed::blank(shape, padded);
    let largest = |values: Vec<f64>| {
        values
            .into_iter()
            .map(f64::abs)
            .fold(0.0, |a, b| std::cmp::max_by(a, b, f64::total_cmp))
            .to_string()
    };
    let mut pack = Pack::new(input.view(), packed.write()).unwrap();
    assert_eq!(
        largest(workers.iter().map(|&worker| pack.run(level, worker).into()).collect()),
        largest(input.values())
    );
    let mut unpack = Unpack::new(packed.read(), output.view_mut().downcast().unwrap()).unwrap();
    assert_eq!(
        largest(workers.iter().map(|&worker| unpack.run(level, worker).into()).collect()),
        largest(input.values())
    );
    assert!(
        input
            .values()
            .into_iter()
            .zip(output.values())
            .all(|(a, b)| a == b || a.is_nan() && b.is_nan())
    );
    Ok(())
}

fn swap_rows(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (matrix, first) = (integers(&mut rng, shape), u.int_in_range(0..=shape[0])?);
    let pivots: Vec<u32> =
        (0..u.int_in_range(0..=shape[0] - first)?).map(|_| rng.u32(0..shape[0] as u32)).collect();
    let mut packed = Packed::new(&matrix, padded);
    let mut vertex = SwapRows::new(packed.write(), first, &pivots).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(packed.matrix(), matrix.swapped(first, &pivots));
    SwapRows::new(packed.write(), first, &pivots).unwrap().reversed().run(level, Worker::WHOLE);
    assert_eq!(packed.matrix(), matrix);
    assert!(SwapRows::new(packed.write(), 0, &[shape[0] as u32]).is_err());
    Ok(())
}

fn block(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    // Only a tall and deep product has several bands of rows.
    let depths =
        if shape[0] > 200 { 129..=MAX_DEPTH } else { 0..=*u.choose(&[40, 40, 40, MAX_DEPTH])? };
    let depth = u.int_in_range(depths)?;
    let [left, top, target] =
        [[shape[0], depth], [depth, shape[1]], shape].map(|shape| integers(&mut rng, shape));
    let (packed_left, packed_top, mut packed) =
        (Packed::new(&left, true), Packed::new(&top, u.arbitrary()?), Packed::new(&target, padded));
    let mut vertex = Block::new(packed_left.read(), packed_top.read(), packed.write()).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(packed.matrix(), target.minus(&left.times(&top)));
    let unpadded = Packed::new(&left, false);
    assert_eq!(
        Block::new(unpadded.read(), packed_top.read(), packed.write()).is_ok(),
        depth.is_multiple_of(STRIP)
    );
    Ok(())
}

fn row(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let order = shape[0].min(MAX_DEPTH);
    let (factors, solution) =
        (exact_factors(&mut rng, order), integers(&mut rng, [order, shape[1]]));
    let (lower, upper) = factors.split(order);
    let (triangle, core, applied) = match u.int_in_range(0..=3)? {
        0 => (Triangle::UnitLower, factors, lower),
        1 => (Triangle::Upper, factors, upper),
        2 => (Triangle::Lower, factors.transposed(), upper.transposed()),
        _ => (Triangle::UnitUpper, factors.transposed(), lower.transposed()),
    };
    if shape[1] > 0 {
        let first = |matrix: &Matrix| Matrix::from_fn([order, 1], |row, _| matrix[[row, 0]]);
        let (core, mut side) = (
            blank(u, ElementType::F32, core.shape)?.holding(&core.floats()),
            applied.times(&first(&solution)).floats(),
        );
        let mut vertex =
            Substitute::new(core.view().downcast().unwrap(), triangle, &mut side).unwrap();
        workers.iter().for_each(|&worker| vertex.run(level, worker));
        assert_eq!(side, first(&solution).floats());
    }
    let (core, mut right) =
        (Packed::new(&core, true), Packed::new(&applied.times(&solution), padded));
    let mut vertex = Row::new(core.read(), triangle, right.write()).unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(right.matrix(), solution);
    Ok(())
}

fn core_and_col(
    Case { level, workers, mut rng, shape, padded, .. }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let shape = [shape[0], shape[1] % (STRIP + 1)];
    let matrix = unimodular(&mut rng, shape, u.int_in_range(0..=STRIP)?);
    let (expected, pivots, zero) = matrix.factor(0, Pivoting::None);
    let mut packed = Packed::new(&matrix, padded);
    let (mut core, below) = packed.write().split_rows(pivots.len());
    let mut vertex = Core::new(core.reborrow()).unwrap();
    assert_eq!(
        workers.iter().filter_map(|&worker| vertex.run(level, worker)).collect::<Vec<_>>(),
        Vec::from_iter(zero)
    );
    let mut vertex =
        Col::new(core.as_strips().region(0..zero.unwrap_or(pivots.len()), 0..shape[1]), below)
            .unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    assert_eq!(packed.matrix(), expected);
    Ok(())
}

fn panel_and_update(
    Case { level, workers, mut rng, shape, padded, pivoting }: Case,
    u: &mut Unstructured,
) -> Result<()> {
    let (first, width) =
        (u.int_in_range(0..=shape[0].min(20))?, shape[1].min(u.int_in_range(1..=5)? * STRIP));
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
        (Packed::new(&matrix, padded), vec![u32::MAX; expected_pivots.len()]);
    let (mut panel, right) = packed.write().split_columns(width);
    let mut vertex = Panel::new(panel.reborrow(), first, &mut pivots, pivoting).unwrap();
    assert_eq!(
        workers.iter().filter_map(|&worker| vertex.run(level, worker)).collect::<Vec<_>>(),
        Vec::from_iter(zero)
    );
    if width < shape[1] {
        let mut vertex = Update::new(panel.as_strips(), first, &pivots[..steps], right).unwrap();
        workers.iter().for_each(|&worker| vertex.run(level, worker));
    }
    assert_eq!((packed.matrix(), pivots), (expected, expected_pivots));
    Ok(())
}

fn lanes(Case { level, workers, shape, pivoting, .. }: Case, u: &mut Unstructured) -> Result<()> {
    let [rows, columns] = shape.map(|extent| extent % (Lanes::MAX_EXTENT + 1));
    let params =
        Params::new(u.int_in_range(0..=(4000 / (rows * columns + 1)).min(40))?, rows, columns)
            .pivoting(pivoting);
    let element_type = cases::element_type(u)?;
    let (input, factors) =
        (blank(u, element_type, params.shape())?, blank(u, ElementType::F32, params.shape())?);
    let matrices: Vec<_> =
        (0..params.batch).map(|_| inputs::any(u, [rows, columns])).collect::<Result<_>>()?;
    let input =
        input.holding(&matrices.iter().flat_map(|(values, _)| values.clone()).collect::<Vec<_>>());
    let Results { mut factors, mut pivots, mut statuses, .. } =
        Results::new(&params, factors, None);
    let (mut scratch, output) =
        (vec![f32::NAN; Lanes::scratch_len(rows, columns)], factors.view_mut().downcast().unwrap());
    let mut vertex =
        Lanes::new(Some(input.view()), output, &mut pivots, &mut statuses, pivoting, &mut scratch)
            .unwrap();
    workers.iter().for_each(|&worker| vertex.run(level, worker));
    for (index, &(_, exact)) in matrices.iter().enumerate() {
        let pivots = &pivots[index * params.steps()..][..params.steps()];
        check_factors(
            &params,
            &item(&input, index),
            exact,
            &item(&factors, index),
            pivots,
            statuses[index],
        );
    }
    Ok(())
}

fn splits(Case { level, workers, mut rng, shape, .. }: Case, u: &mut Unstructured) -> Result<()> {
    let (matrix, diagonal) = (integers(&mut rng, shape), u.arbitrary::<bool>()?);
    let wide = [shape[0], shape[usize::from(!diagonal)] + u.int_in_range(0..=3)?];
    let (mut upper, mut lower) = (
        blank(u, ElementType::F32, shape)?.holding(&matrix.floats()),
        blank(u, ElementType::F32, wide)?,
    );
    let views = (upper.view_mut().downcast().unwrap(), lower.view_mut().downcast().unwrap());
    if diagonal {
        let mut vertex = CoreSplit::new(views.0, views.1).unwrap();
        workers.iter().for_each(|&worker| vertex.run(level, worker));
    } else {
        let mut vertex = BlockSplit::new(views.0, views.1).unwrap();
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

fn growth(Case { level, workers, mut rng, shape, .. }: Case, u: &mut Unstructured) -> Result<()> {
    let factors =
        blank(u, ElementType::F32, shape)?.holding(&cases::normal(&mut rng, shape[0] * shape[1]));
    let (view, steps) =
        (factors.view().downcast().unwrap(), u.int_in_range(0..=shape[0].min(shape[1]))?);
    let mut vertex = Growth::new(view, steps).unwrap();
    let found = workers.iter().map(|&worker| vertex.run(level, worker)).fold(0.0, f64::max);
    assert_eq!(found, Matrix::from(view).largest_product(steps));
    Ok(())
}
