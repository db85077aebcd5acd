//! Sums of equal terms, whose rounding errors all have one sign, however a plan cuts them.

use tilekit::conv::{self, Activation, Axis, LayerParams, Layout, PaddingMode, Params, Pass, Plan};
use tilekit::{ElementType, Error, Level, Options, View, ViewMut};
use tilekit_tests::conv::Layer;
use tilekit_tests::runs::serially;

use crate::{exact_plan, single};

/// The largest error on operands of 1 and `factor`, as a share of the largest result.
#[track_caller]
fn check(params: &Params, options: &Options, factor: f32) {
    let (plan, layer) =
        (Plan::new(params, options).unwrap(), Layer::dense(params, ElementType::F32));
    let [first, second, _] = layer.lens();
    check_plan(&plan, &layer.holding(&vec![1.0; first], &vec![factor; second], &[]), factor);
}

#[track_caller]
fn check_plan(plan: &Plan, layer: &Layer, factor: f32) {
    let (found, expected) = (
        serially(plan.scratch_bytes(), |context| layer.after(plan, context)).values(),
        layer.expected(),
    );
    let largest = expected.iter().fold(0.0, |most, value| value.abs().max(most));
    for (found, expected) in found.iter().zip(&expected) {
        assert!(
            (found - expected).abs() <= 2e-5 * largest,
            "{found} is not {expected} for {factor}: {plan}"
        );
    }
}

fn least_limit(params: &Params) -> Options {
    match Plan::new(params, &Options::new().memory_limit(0)) {
        Err(Error::MemoryLimit { least, .. }) => Options::new().memory_limit(least),
        other => panic!("no plan runs without scratch: {other:?}"),
    }
}

#[test]
fn many_channels_keep_the_bound_in_slices_and_in_partial_sums() {
    let channels = 25_088;
    for (pass, ins, outs) in [(Pass::Forward, channels, 2), (Pass::InputGrad, 2, channels)] {
        let params =
            Params::new(Layout::ChannelsFirst, 1, ins, outs, &[Axis::new(1, 1)]).pass(pass);
        let pinned = ["serial.in_channels", "parallel.in_channels"]
            .map(|field| Options::new().constrain(field, channels));
        for options in [Options::new(), least_limit(&params)].iter().chain(&pinned) {
            check(&params, options, 0.007);
        }
    }
}

#[test]
fn a_million_taps_keep_the_bound() {
    let params = single(Axis::new(1_000_000, 1_000_000));
    for method in ["direct", "spatial"] {
        check(&params, &Options::new().constrain("method", method), 0.007);
    }
}

#[test]
fn a_weight_gradient_keeps_the_bound_in_one_block_and_in_many() {
    let len = 1_000_000;
    check(
        &single(Axis::new(len, 1)).pass(Pass::WeightGrad),
        &Options::new().constrain("block.width", len),
        0.007,
    );
    for (field, value) in [("block.width", 1), ("parallel.field", 20_000)] {
        check(
            &single(Axis::new(20_000, 1)).pass(Pass::WeightGrad),
            &Options::new().constrain(field, value),
            0.007,
        );
    }
}

#[test]
fn the_gradients_of_many_copies_keep_the_bound() {
    let axis = Axis::new(300, 1).padding(30_000, 0).padding_mode(PaddingMode::Replicate);
    check(&single(axis).pass(Pass::InputGrad), &Options::new(), 0.007);
}

#[test]
fn the_winograd_methods_keep_the_bound() {
    for (channels, factor) in [(96, 0.1), (288, 0.007), (512, 0.007), (576, 0.3), (2048, 0.013)] {
        for method in ["winograd4", "winograd2"] {
            let params = Params::new(
                Layout::ChannelsLast,
                1,
                channels,
                1,
                &[Axis::new(8, 3).padding(1, 1); 2],
            );
            check(&params.winograd(true), &Options::new().constrain("method", method), factor);
        }
    }
}

#[test]
fn the_winograd_methods_keep_the_bound_around_one_pixel() {
    let cases: [(&[usize], usize); 7] = [
        (&[3, 3], 64),
        (&[3, 3], 128),
        (&[3, 3], 288),
        (&[3, 3], 1000),
        (&[3, 7], 90),
        (&[2, 3, 3], 144),
        (&[3], 2000),
    ];
    for (kernel, channels) in cases {
        let axes: Vec<_> = kernel.iter().map(|&k| Axis::new(4, k).padding(k / 2, k / 2)).collect();
        for (pass, ins, outs) in [(Pass::Forward, channels, 1), (Pass::InputGrad, 1, channels)] {
            let params = Params::new(Layout::ChannelsLast, 1, ins, outs, &axes);
            let params = params.pass(pass).winograd(true);
            for (method, factor) in [("winograd4", 0.007), ("winograd4", 0.3), ("winograd2", 0.1)] {
                let plan = Plan::new(&params, &Options::new().constrain("method", method)).unwrap();
                let layer = Layer::dense(&params, ElementType::F32);
                let [first, second, _] = layer.lens();
                let mut pixel = vec![0.0; first];
                pixel[first - channels..].fill(1.0);
                check_plan(&plan, &layer.holding(&pixel, &vec![factor; second], &[]), factor);
            }
        }
    }
}

#[test]
fn a_winograd_sum_in_parts_gets_its_bias_residual_and_activation_once() {
    // Early channels sum to less than zero, which an early activation would lose.
    let (channels, outs, shape) = (300, 20, [1, 3, 3, 300]);
    let weights: Vec<f32> =
        (0..outs * 9 * channels).map(|i| if i % channels < 150 { -0.5 } else { 1.0 }).collect();
    let mut pixel = vec![0f32; 9 * channels];
    pixel[4 * channels..][..channels].fill(1.0);
    let bias: Vec<f32> = (0..outs).map(|out| -10.0 * out as f32).collect();
    let (residual, dims) = (vec![7f32; 9 * outs], [1, 3, 3, outs]);
    let params = LayerParams::new(Layout::ChannelsLast)
        .padding(&[1; 2], &[1; 2])
        .activation(Activation::RELU);
    for level in Level::available() {
        let options = Options::new().level(level).constrain("method", "winograd4");
        let weights = View::new(&weights, [outs, 3, 3, channels]).unwrap();
        let layer = conv::Layer::new(&params, weights, conv::bias(&bias), &options).unwrap();
        let mut found = vec![f32::NAN; residual.len()];
        let (input, added) =
            (View::new(&pixel, shape).unwrap(), View::new(&residual, dims).unwrap());
        let output = ViewMut::new(&mut found, dims).unwrap();
        serially(layer.scratch_bytes(shape).unwrap(), |context| {
            layer.run_with_residual(input, added, output, context)
        })
        .unwrap();
        for (found, bias) in found.iter().zip(bias.iter().cycle()) {
            let expected = (75.0 + 7.0 + bias).max(0.0);
            assert!(
                (found - expected).abs() <= 2e-5 * 82.0,
                "{found} is not {expected} at {level}"
            );
        }
    }
}

#[test]
fn a_short_sum_keeps_the_bound_without_scratch_to_carry_it() {
    let slices = |len| {
        let params = Params::new(Layout::ChannelsFirst, 1, len, 2, &[Axis::new(1, 1)]);
        (params, Options::new().constrain("serial.in_channels", len))
    };
    let blocks = |len| {
        (
            single(Axis::new(len, 1)).pass(Pass::WeightGrad),
            Options::new().constrain("block.width", 1),
        )
    };
    for [few, (params, options)] in [[slices(8), slices(512)], [blocks(8), blocks(512)]] {
        let bytes = exact_plan(&few.0, &few.1).scratch_bytes();
        assert_eq!(exact_plan(&params, &options).scratch_bytes(), bytes);
        for factor in [0.007, 0.1, 0.0123] {
            check(&params, &options, factor);
        }
    }
}

#[test]
fn weights_that_are_gathered_in_rounds_keep_the_bound() {
    // The taps of a phase lie unevenly in the packed weights, and four make the longest plain sum.
    let params = Params::new(Layout::ChannelsFirst, 1, 64, 4608, &[Axis::new(5, 3).stride(2); 2]);
    let options = Options::new().constrain("method", "direct").constrain("serial.in_channels", 1);
    for factor in [0.007, 0.1, 0.0123] {
        check(&params.clone().pass(Pass::InputGrad), &options, factor);
    }
}
