//! The layer object, padding modes and transposed convolution.

use tilekit::conv::{
    self, Activation, Axis, Layer, LayerParams, Layout, PaddingMode, Params, Pass, Plan,
};
use tilekit::{Options, Scratch, View, ViewMut};
use tilekit_tests::allocator::measure;
use tilekit_tests::runs::serially;

use crate::{exact_plan, row, single};

const MODES: [PaddingMode; 3] =
    [PaddingMode::Reflect, PaddingMode::Replicate, PaddingMode::Circular];

fn first() -> LayerParams {
    LayerParams::new(Layout::ChannelsFirst)
}

fn output(layer: &Layer, input: View<f32, 3>) -> tilekit::Result<Vec<f32>> {
    let shape = layer.output_dims(input.shape())?;
    let mut output = vec![f32::NAN; shape.iter().product()];
    let view = ViewMut::new(&mut output, shape)?;
    serially(layer.scratch_bytes(input.shape())?, |context| layer.run(input, view, context))?;
    Ok(output)
}

#[test]
fn padding_holds_copies_and_their_gradients_add_up() {
    let padded = [
        [3f32, 2.0, 1.0, 2.0, 3.0, 2.0, 1.0],
        [1.0, 1.0, 1.0, 2.0, 3.0, 3.0, 3.0],
        [2.0, 3.0, 1.0, 2.0, 3.0, 1.0, 2.0],
    ];
    let folded = [[68f32, 42.0, 17.0], [7.0, 8.0, 112.0], [36.0, 73.0, 18.0]];
    for (mode, (padded, folded)) in MODES.into_iter().zip(padded.into_iter().zip(folded)) {
        let (params, options) =
            (single(Axis::new(3, 1).padding(2, 2).padding_mode(mode)), Options::new());
        assert_eq!(
            conv::forward(&params, row(&[1.0, 2.0, 3.0]), row(&[1.0]), None, &options),
            Ok(padded.to_vec())
        );
        let gradient = row(&[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0]);
        assert_eq!(
            conv::input_grad(&params, gradient, row(&[1.0]), None, &options),
            Ok(folded.to_vec())
        );
    }
}

#[test]
fn every_pass_pads_the_corners_of_a_volume() {
    for mode in MODES {
        for pass in [Pass::Forward, Pass::InputGrad, Pass::WeightGrad] {
            let axes = [(3, 1), (4, 2), (5, 1)].map(|(len, stride)| {
                Axis::new(len, 3).stride(stride).padding(2, 1).padding_mode(mode)
            });
            let params = Params::new(Layout::ChannelsLast, 2, 3, 5, &axes).pass(pass).bias(true);
            exact_plan(&params, &Options::new());
            exact_plan(
                &params,
                &Options::new().constrain("block.width", 1).constrain("parallel.field", 2),
            );
        }
    }
}

#[test]
fn padding_that_the_input_cannot_fill_is_refused() {
    let mut flipped = Axis::new(3, 1).padding_mode(PaddingMode::Circular);
    flipped.input_transform.flip = true;
    for (axis, message) in [
        (
            Axis::new(3, 1).padding(0, 3).padding_mode(MODES[0]),
            "reflect padding of 3 is past the 2 that an input of 3",
        ),
        (
            Axis::new(0, 1).padding(1, 0).padding_mode(MODES[1]),
            "replicate padding of 1 is past the 0",
        ),
        (
            Axis::new(3, 1).padding(4, 0).padding_mode(MODES[2]),
            "circular padding of 4 is past the 3",
        ),
        (flipped, "padding_mode, position 0: found circular"),
    ] {
        let error = Plan::new(&single(axis), &Options::new()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn output_padding_may_reach_the_dilation() {
    // PyTorch's conv_transpose1d([1, 2], [1, 10], dilation=3, padding=1, output_padding=2).
    let expected = Ok(vec![2f32, 0.0, 10.0, 20.0, 0.0]);
    let (input, weight, options) = (row(&[1.0, 2.0]), row(&[1.0, 10.0]), Options::new());
    let axis = Axis::new(2, 2).dilation(3).padding(1, 1);
    assert_eq!(
        conv::input_grad(&single(axis.transposed(2).unwrap()), input, weight, None, &options),
        expected
    );
    let params = first().dilation(&[3]).padding(&[1], &[1]).transposed(&[2]);
    assert_eq!(output(&Layer::new(&params, weight, None, &options).unwrap(), input), expected);
    assert_eq!(
        axis.transposed(3).unwrap_err().to_string(),
        "output_padding: 3 is past the limit of 2"
    );
    assert_eq!(
        axis.padding(3, 3).transposed(0).unwrap_err().to_string(),
        "padding: 6 is past the limit of 5"
    );
}

#[test]
fn activations_keep_nan() {
    let input = [f32::NAN, -8.0, 8.0];
    for (activation, expected) in [
        (Activation::RELU, [0.0, 8.0]),
        (Activation::RELU6, [0.0, 6.0]),
        (Activation::LeakyRelu { slope: 2.0 }, [-16.0, 8.0]),
    ] {
        for method in ["direct", "spatial", "depthwise"] {
            let options = Options::new().constrain("method", method);
            let layer =
                Layer::new(&first().activation(activation), row(&[1.0]), None, &options).unwrap();
            let found = output(&layer, row(&input)).unwrap();
            assert!(found[0].is_nan() && found[1..] == expected, "{found:?}");
        }
    }
}

/// 128 channels in 16 groups, whose fastest method changes with the length.
const GROUPED: [usize; 3] = [128, 8, 3];

#[test]
fn threads_share_a_layer_over_more_sizes_than_it_keeps() {
    let (ones, params) = (vec![1f32; 128 * 1000], first().groups(16).winograd(false).max_plans(2));
    let weight = View::new(&ones[..3072], GROUPED).unwrap();
    let layer = &Layer::new(&params, weight, None, &Options::new()).unwrap();
    std::thread::scope(|scope| {
        for lens in [[1000, 16, 3, 1000], [16, 40, 1000, 7]] {
            let ones = &ones;
            scope.spawn(move || {
                for len in lens {
                    let input = View::new(&ones[..128 * len], [1, 128, len]).unwrap();
                    assert_eq!(output(layer, input), Ok(vec![24.0; 128 * (len - 2)]));
                }
            });
        }
    });
    assert!(format!("{layer:?}").contains("plans: 2"));
}

#[test]
fn transformed_weights_serve_any_length_or_the_error_says_why() {
    let ones = vec![1f32; 3072];
    let plan = |len, options: &Options| {
        let params = Params::new(Layout::ChannelsFirst, 1, 128, 128, &[Axis::new(len, 3)]);
        Plan::new(&params.groups(16).reuse_weight(true), options).unwrap()
    };
    let run = |packing: &Options, running: &Options| {
        let weights =
            plan(1000, packing).transform_weight(View::new(&ones, GROUPED).unwrap()).unwrap();
        let (plan, mut output) = (plan(16, running), vec![0f32; 128 * 14]);
        let (input, view) = (
            View::new(&ones[..2048], [1, 128, 16]).unwrap(),
            ViewMut::new(&mut output, [1, 128, 14]).unwrap(),
        );
        serially(plan.scratch_bytes(), |context| plan.forward(input, &weights, None, view, context))
            .map(|()| output)
    };
    for options in tilekit::Level::available().map(|level| Options::new().level(level)) {
        assert_eq!(run(&options, &options), Ok(vec![24.0; 128 * 14]));
    }
    let [direct, depthwise] =
        ["direct", "depthwise"].map(|method| Options::new().constrain("method", method));
    let error = run(&direct, &depthwise).unwrap_err().to_string();
    assert_eq!(error, "the method of the transformed weight: found direct, expected depthwise");
}

#[test]
fn a_layer_uses_winograd_unless_forbidden_and_a_plan_only_if_allowed() {
    let (ones, shape) = (vec![1f32; 64 * 9 * 64], [1, 28, 28, 64]);
    for allowed in [true, false] {
        let params = LayerParams::new(Layout::ChannelsLast);
        let params = if allowed { params } else { params.winograd(false) };
        let layer =
            Layer::new(&params, View::new(&ones, [64, 3, 3, 64]).unwrap(), None, &Options::new());
        assert_eq!(
            layer.unwrap().plan(shape).unwrap().to_string().contains("method = winograd"),
            allowed
        );
    }
    let params = Params::new(Layout::ChannelsLast, 1, 64, 64, &[Axis::new(28, 3); 2]);
    assert!(Plan::new(&params, &Options::new()).unwrap().to_string().contains("method = direct"));
    let pinned = Options::new().constrain("method", "winograd4");
    assert!(
        Plan::new(&params, &pinned)
            .unwrap_err()
            .to_string()
            .contains("parameters that allow Winograd")
    );
    let gradient = params.winograd(true).pass(Pass::WeightGrad);
    let plan = Plan::new(&gradient, &Options::new()).unwrap();
    assert!(plan.to_string().contains("method = direct"));
}

#[test]
fn a_prepared_run_allocates_nothing() {
    let layer =
        Layer::new(&first(), row(&[1.0, 10.0]), conv::bias(&[0.5f32]), &Options::new()).unwrap();
    let (mut scratch, mut sums) =
        (Scratch::new(layer.scratch_bytes([1, 1, 3]).unwrap()).unwrap(), [100f32; 2]);
    let view = ViewMut::new(&mut sums, [1, 1, 2]).unwrap();
    let (result, usage) =
        measure(|| layer.accumulate(row(&[1.0, 2.0, 3.0]), view, &mut scratch.context()));
    assert_eq!((result, sums, usage.calls), (Ok(()), [121.5, 132.5], 0));
}

#[test]
fn a_layer_names_what_is_wrong_and_writes_nothing() {
    let (weight, options) = (row(&[1.0; 3]), Options::new());
    for (params, bias, message) in [
        (first().stride(&[1, 2]), None, "stride: found 2, expected a list of one number"),
        (first().padding(&[1], &[]), None, "padding: found 0"),
        (first().dilation(&[0]), None, "dilation, position 0: found 0"),
        (first().groups(2), None, "1 output channels do not divide into 2 groups"),
        (first().max_plans(0), None, "max_plans: found 0"),
        (
            first().activation(Activation::Clamp { low: 1.0, high: 0.0 }),
            None,
            "activation: found 0",
        ),
        (first().activation(Activation::LeakyRelu { slope: f32::NAN }), None, "a finite slope"),
        (first().transposed(&[1]), None, "output_padding, position 0: 1 is past the limit of 0"),
        (first().transposed(&[0]).padding_mode(MODES[0]), None, "found reflect"),
        (first(), conv::bias(&[1f32; 2]), "bias: axis 0 has extent 2, expected 1"),
    ] {
        let error = Layer::new(&params, weight, bias, &options).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let layer = Layer::new(&first(), weight, None, &options).unwrap();
    for (input, residual, bytes, message) in [
        ([1, 2, 4], 2, 9999, "input: axis 1 has extent 2, expected 1"),
        ([1, 1, 2], 2, 9999, "the kernel spans 3, but the padded input only 2"),
        ([1, 1, 5], 2, 9999, "output: axis 2 has extent 2, expected 3"),
        ([1, 1, 4], 3, 9999, "residual: axis 2 has extent 3, expected 2"),
        ([1, 1, 4], 2, 0, "scratch"),
    ] {
        let (input, mut sums) = (View::strided(&[1f32], input, [0; 3]).unwrap(), [7f32; 2]);
        let (residual, view) =
            (row(&[1.0; 3][..residual]), ViewMut::new(&mut sums, [1, 1, 2]).unwrap());
        let error =
            serially(bytes, |context| layer.run_with_residual(input, residual, view, context))
                .unwrap_err();
        assert!(error.to_string().contains(message) && sums == [7.0; 2], "{error}");
    }
    assert!(
        layer
            .output_dims([1, 1, 4, 1])
            .unwrap_err()
            .to_string()
            .contains("rank of the input: found 4")
    );
}
