//! Every buffer against a guard page, for every tail length.

use tilekit::codelets::Worker;
use tilekit::codelets::lu::{Pack, Panel, StripLayout, StripsMut, Unpack};
use tilekit::lu::{Outputs, Params, Pivoting, Plan, SolveParams, SolvePlan, Status};
use tilekit::{Context, Level, Options, View, ViewMut, f16};
use tilekit_tests::guard::{ENDS, End, Guarded};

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
    for (options, (len, end, row_major)) in
        super::every_method().flat_map(|options| tails().map(move |tail| (options.clone(), tail)))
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

#[test]
fn solves_stay_within_their_buffers() {
    for (level, (order, end, row_major)) in
        Level::available().flat_map(|level| tails().map(move |tail| (level, tail)))
    {
        for (columns, field, value) in [(2, "method", "vectors"), (36 - order, "block", "16")] {
            let params = SolveParams::new(1, order, columns).transposed(order % 2 == 0);
            let plan =
                SolvePlan::new(&params, &Options::new().level(level).constrain(field, value))
                    .unwrap();
            let (square, shape) = ([1, order, order], [1, order, columns]);
            let factors = Guarded::new(&dominant(square, strides(square, true)), end);
            let (pivots, mut sides) = (
                Guarded::filled(order, order as u32 - 1, end),
                Guarded::filled(order * columns, 1.0, end),
            );
            let mut scratch = Guarded::filled(plan.scratch_bytes(), 0xFF, end);
            let view = ViewMut::strided(&mut sides, shape, strides(shape, row_major)).unwrap();
            plan.run(
                View::strided(&factors, square, strides(square, row_major)).unwrap(),
                &pivots,
                view,
                &mut Context::new(&mut scratch),
            )
            .unwrap();
            assert!(sides.iter().all(|value| value.abs() < 1.0));
        }
    }
}
