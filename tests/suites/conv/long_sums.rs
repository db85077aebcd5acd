//! Sums of equal terms, whose rounding errors all have one sign, however a plan cuts them.

use tilekit::conv::{Axis, Layout, PaddingMode, Params, Pass, Plan};
use tilekit::{ElementType, Error, Options};
use tilekit_tests::conv::Layer;
use tilekit_tests::runs::serially;

use crate::single;

/// The largest error on operands of 1 and `factor`, as a share of the largest result.
#[track_caller]
fn check(params: &Params, options: &Options, factor: f32) {
    let (plan, layer) =
        (Plan::new(params, options).unwrap(), Layer::dense(params, ElementType::F32));
    let [first, second, _] = layer.lens();
    let layer = layer.holding(&vec![1.0; first], &vec![factor; second], &[]);
    let (found, expected) = (
        serially(plan.scratch_bytes(), |context| layer.after(&plan, context)).values(),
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
fn weights_that_are_gathered_in_rounds_keep_the_bound() {
    // The taps of a phase lie unevenly in the packed weights, and four make the longest plain sum.
    let params = Params::new(Layout::ChannelsFirst, 1, 64, 4608, &[Axis::new(5, 3).stride(2); 2]);
    let options = Options::new().constrain("method", "direct").constrain("serial.in_channels", 1);
    for factor in [0.007, 0.1, 0.0123] {
        check(&params.clone().pass(Pass::InputGrad), &options, factor);
    }
}
