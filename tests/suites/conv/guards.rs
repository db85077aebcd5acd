//! Every buffer against a guard page, for every tail length.

use tilekit::codelets::Worker;
use tilekit::codelets::conv::{Depthwise, Direct, Rearrange, Reduce, Spatial, Start};
use tilekit::conv::{Axis, Layout, Params, Pass, Plan};
use tilekit::{Context, Element, Level, Options, View, ViewMut, bf16, f16};
use tilekit_tests::conv::{call, reference};
use tilekit_tests::guard::{ENDS, End, Guarded};

/// One past two of the widest vectors.
const TAILS: usize = 33;

fn ones<T: Element>(shape: &[usize], end: End) -> Guarded<T> {
    Guarded::filled(shape.iter().product(), T::narrow(1.0), end)
}

fn levels_and_ends() -> impl Iterator<Item = (Level, End)> {
    Level::available().flat_map(|level| ENDS.map(|end| (level, end)))
}

/// With ones everywhere and no padding, the forward pass and the weight gradient count their terms.
fn run_guarded<T: Element>(params: &Params, options: &Options, end: End) {
    let plan = Plan::new(params, options).unwrap();
    let mut shapes = reference::roles(params.pass).map(|role| reference::shapes(params)[role]);
    if params.layout == Layout::ChannelsLast {
        shapes.iter_mut().for_each(|shape| shape.swap(1, 2));
    }
    let [first, second, mut result] = shapes.map(|shape| ones::<T>(&shape, end));
    let channels =
        if params.pass == Pass::InputGrad { params.in_channels } else { params.out_channels };
    let (mut bias, mut scratch) =
        (ones::<T>(&[channels], end), Guarded::filled(plan.scratch_bytes(), 0xFF, end));
    let operands = [View::new(&first, shapes[0]), View::new(&second, shapes[1])]
        .map(|view| view.unwrap().into());
    let (bias, view) = (&mut bias[..], ViewMut::new(&mut result, shapes[2]).unwrap());
    call(&plan, operands, Some(bias.into()), view.into(), &mut Context::new(&mut scratch)).unwrap();
    assert!(result.iter().all(|value| value.widen() >= 2.0), "{plan}");
}

#[test]
fn every_pass_stays_within_its_buffers() {
    for (level, end) in levels_and_ends() {
        for tail in 1..=TAILS {
            for (index, pass) in
                [Pass::Forward, Pass::InputGrad, Pass::WeightGrad].into_iter().enumerate()
            {
                for layout in [Layout::ChannelsFirst, Layout::ChannelsLast] {
                    let (method, kernel, groups) = [
                        ("direct", 2, 1),
                        ("pointwise", 1, 1),
                        ("depthwise", 2, tail),
                        ("spatial", 2, 1),
                    ][(tail + index) % if pass == Pass::WeightGrad { 3 } else { 4 }];
                    let params =
                        Params::new(layout, 2, tail, tail, &[Axis::new(TAILS + 2 - tail, kernel)]);
                    let params = params.groups(groups).pass(pass).bias(true);
                    let options = Options::new().level(level).constrain("method", method);
                    run_guarded::<f32>(&params, &options, end);
                    run_guarded::<f16>(&params, &options, end);
                }
            }
        }
    }
}

#[test]
fn the_products_and_the_reduction_stay_within_their_buffers() {
    for (level, end) in levels_and_ends() {
        for columns in 1..=2 * TAILS {
            let (rows, lanes) = (columns % 13 + 1, columns.next_multiple_of(16));
            let (source, panels) =
                ([1, 1, 1, 1, rows, 1, 1, 1, 2, lanes], [1, 1, 1, 1, 1, 2, lanes]);
            let [wide, narrow, packed, bias] =
                [&source[..], &source[..9], &panels, &[columns]].map(|shape| ones(shape, end));
            let (wide, panels) =
                (View::new(&wide, source).unwrap(), View::new(&packed, panels).unwrap());
            let narrow = View::new(&narrow, wide.index_axis::<9>(9, 0).shape()).unwrap();
            let (mut sums, shape) = (ones(&[rows, columns], end), [1, 1, 1, 1, rows, columns]);
            for start in [Start::Bias(View::from(&bias[..]).insert_axes(0)), Start::Sums] {
                Direct::new(narrow, panels, start, ViewMut::new(&mut sums, shape).unwrap())
                    .unwrap()
                    .run(level, Worker::WHOLE);
                Depthwise::new(wide, panels, start, ViewMut::new(&mut sums, shape).unwrap())
                    .unwrap()
                    .run(level, Worker::WHOLE);
            }
            let mut total = ones(&[columns], end);
            Reduce::new(View::new(&sums, [rows, columns]).unwrap(), &mut total)
                .unwrap()
                .run(level, Worker::WHOLE);
            assert!(total.iter().all(|&sum| sum == (7 * rows + 1) as f32));
        }
    }
}

#[test]
fn the_spatial_product_stays_within_its_buffers() {
    for (level, end) in levels_and_ends() {
        for (rows, columns) in
            (1..=9).flat_map(|rows| [1, 2, 3, 4, 16, 17].map(|columns| (rows, columns)))
        {
            let (source, panels) = (
                [1, 1, 1, rows, 1, 1, 1, 2, 16],
                [1, usize::div_ceil(columns, 16), 1, 1, 1, 2, 16],
            );
            let shape = [1, 1, 1, rows, columns, 16];
            let [window, packed, mut sums] =
                [&source[..], &panels, &shape].map(|shape| ones(shape, end));
            let source = View::new(&window, source).unwrap().permute([0, 1, 2, 3, 8, 4, 5, 6, 7]);
            let view = ViewMut::new(&mut sums, shape).unwrap().permute([0, 1, 2, 3, 5, 4]);
            Spatial::new(source, View::new(&packed, panels).unwrap(), Start::Sums, view)
                .unwrap()
                .run(level, Worker::WHOLE);
            assert!(sums.iter().all(|&sum| sum == 3.0));
        }
    }
}

fn rearrange_guarded<S: Element, T: Element>(level: Level, end: End) {
    for (rows, columns) in (1..=TAILS).flat_map(|len| [(len, len), (len, 19), (19, len)]) {
        let (from, mut to) = (ones::<S>(&[rows, columns], end), ones::<T>(&[rows, columns], end));
        for strides in [[columns, 1], [1, rows], [1, 0]] {
            to.fill(T::narrow(0.0));
            let source = View::strided(&from, [rows, columns], strides).unwrap();
            let target = ViewMut::new(&mut to, [rows, columns]).unwrap();
            Rearrange::new(source.into(), target.into(), [rows % 2 == 0, false])
                .unwrap()
                .run(level, Worker::WHOLE);
            assert!(to.iter().all(|value| value.widen() == 1.0));
        }
    }
}

#[test]
fn a_rearrangement_stays_within_its_buffers() {
    for (level, end) in levels_and_ends() {
        rearrange_guarded::<f32, f32>(level, end);
        rearrange_guarded::<f16, f32>(level, end);
        rearrange_guarded::<f32, f16>(level, end);
        rearrange_guarded::<bf16, f32>(level, end);
        rearrange_guarded::<f32, bf16>(level, end);
    }
}

#[test]
fn a_vertex_refuses_operands_that_would_take_it_out_of_bounds() {
    let (values, mut sums) = ([0f32; 64], [0f32; 64]);
    let mut refusal = |source: [usize; 10],
                       panels: [usize; 7],
                       [panel_step, sum_step]: [usize; 2],
                       bias: usize| {
        let source = View::strided(&values, source, [1; 10]).unwrap();
        let panels = View::strided(&values, panels, [panel_step; 7]).unwrap();
        let start = Start::Bias(View::from(&values[..bias]).insert_axes(0));
        let sums = ViewMut::strided(&mut sums, [1, 1, 1, 1, 1, 17], [sum_step; 6]).unwrap();
        Depthwise::new(source, panels, start, sums).err().map(|error| error.argument)
    };
    let (source, panels) = ([1, 1, 1, 1, 1, 1, 1, 1, 2, 32], [1, 2, 1, 1, 1, 2, 16]);
    assert_eq!(refusal(source, panels, [1, 1], 17), None);
    assert_eq!(refusal([1, 1, 1, 1, 1, 1, 1, 1, 2, 17], panels, [1, 1], 17), Some("source"));
    assert_eq!(refusal([1, 1, 1, 1, 1, 1, 1, 1, 1, 32], panels, [1, 1], 17), Some("source"));
    assert_eq!(refusal(source, [1, 1, 1, 1, 1, 2, 16], [1, 1], 17), Some("panels"));
    assert_eq!(refusal(source, [1, 1, 1, 1, 1, 2, 17], [1, 1], 17), Some("panels"));
    assert_eq!(refusal(source, panels, [0, 1], 17), Some("panels"));
    assert_eq!(refusal(source, panels, [1, 2], 17), Some("sums"));
    assert_eq!(refusal(source, panels, [1, 1], 16), Some("start"));
    for (lanes, source_step, sum_step, refused) in
        [(16, 1, 1, false), (17, 1, 1, true), (16, 0, 1, true), (16, 1, 2, true)]
    {
        let source =
            View::strided(&values, [1, 1, 1, 1, lanes, 1, 1, 1, 1], [source_step; 9]).unwrap();
        let panels = View::new(&values[..16], [1, 1, 1, 1, 1, 1, 16]).unwrap();
        let sums = ViewMut::strided(&mut sums, [1, 1, 1, 1, lanes, 1], [sum_step; 6]).unwrap();
        assert_eq!(Spatial::new(source, panels, Start::Zero, sums).is_err(), refused);
    }
    assert!(Reduce::new(View::new(&values, [2, 32]).unwrap(), &mut sums).is_err());
    let (from, mut halves) = (tilekit::Floats::from(&values[..]), [f16::ZERO; 4]);
    assert!(Rearrange::new(from, halves.as_mut_slice().into(), [false]).is_err());
    let from = tilekit::Floats::from(&[bf16::ZERO; 4][..]);
    assert!(Rearrange::new(from, halves.as_mut_slice().into(), [false]).is_err());
}
