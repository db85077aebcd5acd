//! Every buffer against a guard page, for every tail length.

use tilekit::codelets::Worker;
use tilekit::codelets::lu::{Pack, Panel, StripLayout, StripsMut, Unpack};
use tilekit::lu::{
    FusedPlan, Outputs, OutputsOf, Params, Pivoting, Plan, PlanOf, SolveParams, SolvePlanOf,
    SolveStatus, Status,
};
use tilekit::{Context, Level, Options, View, ViewMut, f16};
use tilekit_tests::guard::{ENDS, End, Guarded};
use tilekit_tests::lu::precision::Precision;

/// Matrices whose pivots are all on the diagonal and far from zero.
fn dominant([batch, rows, columns]: [usize; 3], [_, down, across]: [usize; 3]) -> Vec<f32> {
    let mut values = vec![0.25; batch * rows * columns];
    for (item, step) in
        (0..batch).flat_map(|item| (0..rows.min(columns)).map(move |step| (item, step)))
    {
        values[item * rows * columns + step * (down + across)] = 32.0;
    }
    values
}

fn strides([_, rows, columns]: [usize; 3], row_major: bool) -> [usize; 3] {
    if row_major { [rows * columns, columns, 1] } else { [rows * columns, 1, rows] }
}

/// Each tail, at each end and in both orders.
fn tails() -> impl Iterator<Item = (usize, End, bool)> {
    (1..=35)
        .flat_map(|len| ENDS.into_iter().flat_map(move |end| [(len, end, true), (len, end, false)]))
}

#[test]
fn factorizations_stay_within_their_buffers() {
    for (options, (len, end, row_major)) in super::with_methods(&["lanes", "blocked"])
        .flat_map(|options| tails().map(move |tail| (options.clone(), tail)))
    {
        let pivoting = if row_major == (len % 2 == 0) { Pivoting::Partial } else { Pivoting::None };
        let params = Params::new(len % 18 + 1, len, 36 - len).pivoting(pivoting).growth(true);
        let (plan, shape, square) =
            (Plan::new(&params, &options).unwrap(), params.shape(), [params.batch, len, len]);
        let values = dominant(shape, strides(shape, row_major));
        let input = Guarded::new(
            &values.iter().map(|&value| f16::from_f32(value)).collect::<Vec<_>>(),
            end,
        );
        let (mut factors, mut lower) =
            (Guarded::new(&values, end), Guarded::filled(params.batch * len * len, 0.0, end));
        let (mut pivots, mut statuses) = (
            Guarded::filled(params.batch * params.steps(), 0, end),
            Guarded::filled(params.batch, Status::default(), end),
        );
        let mut scratch = Guarded::filled(plan.scratch_bytes(), 0xFF, end);
        for input in [None, Some(View::strided(&input, shape, strides(shape, row_major)).unwrap())]
        {
            let outputs = Outputs::new(
                ViewMut::strided(&mut factors, shape, strides(shape, row_major)).unwrap(),
                &mut pivots,
                &mut statuses,
            )
            .lower(ViewMut::new(&mut lower, square).unwrap());
            match input {
                Some(input) => plan.run(input, outputs, &mut Context::new(&mut scratch)).unwrap(),
                None => plan.run_in_place(outputs, &mut Context::new(&mut scratch)).unwrap(),
            }
            assert!(statuses.iter().all(|status| status.is_ok() && status.growth() == Some(1.0)));
        }
    }
}

#[test]
fn strips_are_never_overrun() {
    for (level, (len, end, padded)) in
        Level::available().flat_map(|level| tails().map(move |tail| (level, tail)))
    {
        for (shape, pivoting) in [[len, 35], [35, len]]
            .into_iter()
            .flat_map(|shape| [(shape, Pivoting::Partial), (shape, Pivoting::None)])
        {
            let layout = if padded {
                StripLayout::new(shape[0], shape[1])
            } else {
                StripLayout::compact(shape[0], shape[1])
            }
            .unwrap();
            let (mut matrix, mut pivots) = (
                Guarded::new(&dominant([1, shape[0], shape[1]], [0, shape[1], 1]), end),
                Guarded::filled(len, 0, end),
            );
            let mut memory = Guarded::filled(layout.memory_len(), f32::NAN, end);
            let mut strips = StripsMut::new(&mut memory, layout).unwrap();
            Pack::new(View::new(&matrix, shape).unwrap().into(), strips.reborrow())
                .unwrap()
                .run(level, Worker::WHOLE);
            assert_eq!(
                Panel::new(strips.reborrow(), 0, &mut pivots, pivoting)
                    .unwrap()
                    .run(level, Worker::WHOLE),
                None
            );
            assert_eq!(
                Unpack::new(strips.as_strips(), ViewMut::new(&mut matrix, shape).unwrap())
                    .unwrap()
                    .run(level, Worker::WHOLE),
                32.0
            );
        }
    }
}

fn guarded<T: Precision>(values: Vec<f32>, end: End) -> Guarded<T> {
    Guarded::new(&Vec::from_iter(values.into_iter().map(|value| T::round(value.into()))), end)
}

fn check_methods<T: Precision>() {
    for (level, (len, end, row_major)) in
        Level::available().flat_map(|level| tails().map(move |tail| (level, tail)))
    {
        for (method, shape) in [
            ("small", [1, len % 16 + 1, len * 7 % 16 + 1]),
            ("small", [2, len % 4 + 1, len / 4 % 4 + 1]),
            ("tall", [1, 35 + len, len]),
            ("lanes", [len % 18 + 1, len % 7 + 1, len % 5 + 1]),
            ("blocked", [1, len, 36 - len]),
        ] {
            let (params, strides) =
                (Params::new(shape[0], shape[1], shape[2]), strides(shape, row_major));
            let plan =
                PlanOf::<T>::new(&params, &Options::new().level(level).constrain("method", method))
                    .unwrap();
            let (mut factors, mut scratch) = (
                guarded::<T>(dominant(shape, strides), end),
                Guarded::filled(plan.scratch_bytes(), 0xFF, end),
            );
            let (mut pivots, mut statuses) = (
                Guarded::filled(shape[0] * params.steps(), 0, end),
                Guarded::filled(shape[0], Status::default(), end),
            );
            let outputs = OutputsOf::new(
                ViewMut::strided(&mut factors, shape, strides).unwrap(),
                &mut pivots,
                &mut statuses,
            );
            plan.run_in_place(outputs, &mut Context::new(&mut scratch)).unwrap();
            assert!(
                statuses.iter().all(Status::is_ok)
                    && pivots.last() == Some(&(params.steps() as u32 - 1))
            );
        }
    }
}

#[test]
fn every_method_stays_within_its_buffers_in_both_types() {
    check_methods::<f32>();
    check_methods::<f64>();
}

fn check_solves<T: Precision>() {
    for (level, (order, end, row_major)) in
        Level::available().flat_map(|level| tails().map(move |tail| (level, tail)))
    {
        for (batch, columns, field, value) in [
            (1, order % 6 + 1, "method", "vectors"),
            (1, 36 - order, "block", "16"),
            (if order < 19 { 16 } else { order - 18 }, order % 3 + 1, "method", "lanes"),
        ] {
            let (params, options) = (
                SolveParams::new(batch, order, columns).transposed(order % 2 == 0),
                Options::new().level(level),
            );
            let (plan, fused) = (
                SolvePlanOf::<T>::new(&params, &options.clone().constrain(field, value)).unwrap(),
                FusedPlan::<T>::new(&params, &options).unwrap(),
            );
            let (square, shape) = ([batch, order, order], [batch, order, columns]);
            let (factors, mut sides) = (
                guarded::<T>(dominant(square, strides(square, true)), end),
                guarded(vec![1.0; batch * order * columns], end),
            );
            let (pivots, mut statuses) = (
                Guarded::filled(batch * order, order as u32 - 1, end),
                Guarded::filled(batch, SolveStatus::NotFinite, end),
            );
            let (mut norms, mut rconds) =
                (Guarded::filled(batch, 0.0, end), Guarded::filled(batch, 0.0, end));
            let mut scratch = Guarded::filled(plan.scratch_bytes(), 0xFF, end);
            let (factors, context) = (
                View::strided(&factors, square, strides(square, row_major)).unwrap(),
                &mut Context::new(&mut scratch),
            );
            let mut view = ViewMut::strided(&mut sides, shape, strides(shape, row_major)).unwrap();
            plan.run(factors, &pivots, view.reborrow(), context).unwrap();
            plan.norms(T::input(factors), &mut norms).unwrap();
            plan.rcond(factors, &norms, &mut rconds, context).unwrap();
            if value == "lanes" {
                fused.run(T::input(factors), view, &mut statuses, context).unwrap();
                assert!(statuses.iter().all(SolveStatus::is_ok));
            }
            assert!(
                sides.iter().all(|&value| value.into().abs() < 1.0)
                    && rconds.iter().all(|&rcond| rcond > 0.0)
            );
        }
    }
}

#[test]
fn solves_stay_within_their_buffers() {
    check_solves::<f32>();
    check_solves::<f64>();
}
