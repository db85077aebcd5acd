//! Known pitfalls, extreme parameters and refused calls.

use tilekit::conv::{self, Axis, Layout, Params, Pass, Plan};
use tilekit::{Context, ElementType, Error, Options, View, ViewMut};
use tilekit_tests::allocator::with_cap;
use tilekit_tests::conv::Layer;
use tilekit_tests::runs::serially;

use crate::{exact_plan, row, single};

const PASSES: [Pass; 3] = [Pass::Forward, Pass::InputGrad, Pass::WeightGrad];

#[test]
fn a_strides_remainder_does_not_shorten_the_input_gradient() {
    let (params, options) = (single(Axis::new(8, 3).stride(3)), Options::new());
    let (input, ones) = (row(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]), row(&[1.0; 2]));
    let gradient = conv::input_grad(&params, ones, row(&[1.0, 2.0, 3.0]), None, &options);
    assert_eq!(gradient, Ok(vec![1f32, 2.0, 3.0, 1.0, 2.0, 3.0, 0.0, 0.0]));
    assert_eq!(
        conv::weight_grad(&params, input, ones, &options),
        Ok((vec![5f32, 7.0, 9.0], vec![2.0]))
    );
}

#[test]
fn padding_wider_than_the_kernel_reads_no_stale_memory() {
    let params = single(Axis::new(2, 3).padding(3, 3));
    let plan = Plan::new(&params, &Options::new()).unwrap();
    let layer =
        Layer::dense(&params, ElementType::F32).holding(&[1.0, 2.0], &[1.0, 10.0, 100.0], &[]);
    let output = serially(plan.scratch_bytes(), |context| layer.after(&plan, context)).values();
    assert_eq!(output, [0.0, 100.0, 210.0, 21.0, 2.0, 0.0]);
}

#[test]
fn the_layout_is_the_stated_one_when_all_extents_are_equal() {
    let input = View::new(&[1f32, 2.0, 3.0, 4.0], [1, 2, 2]).unwrap();
    for (layout, shape, expected) in [
        (Layout::ChannelsFirst, [1, 2, 1], [31f32, 42.0]),
        (Layout::ChannelsLast, [1, 1, 2], [21.0, 43.0]),
    ] {
        let (params, weights) = (
            Params::new(layout, 1, 2, 1, &[Axis::new(2, 1)]),
            View::new(&[1f32, 10.0], shape).unwrap(),
        );
        assert_eq!(
            conv::forward(&params, input, weights, None, &Options::new()),
            Ok(expected.to_vec())
        );
    }
}

#[test]
fn transforms_apply_in_order() {
    // The input becomes [0 0 4 0 3 0 2 0] and the kernel [10 1]; the raw output is [0 4 40 3 30 2 20].
    let mut axis = Axis::new(4, 3).stride(2).padding(1, 2);
    let (input, kernel) = (&mut axis.input_transform, &mut axis.kernel_transform);
    (input.truncate, input.dilation, input.flip) = ([1, 0], 2, true);
    (kernel.truncate, kernel.flip) = ([0, 1], true);
    (axis.output_transform.truncate, axis.output_transform.padding) = ([2, 1], [1, 0]);
    let bias = Some([0.5f32][..].into());
    let output = conv::forward(
        &single(axis),
        row(&[1.0, 2.0, 3.0, 4.0]),
        row(&[1.0, 10.0, 100.0]),
        bias,
        &Options::new(),
    );
    assert_eq!(output, Ok(vec![0.5f32, 40.5, 30.5]));
}

#[test]
fn inserted_zeros_are_never_multiplied() {
    let params = single(Axis::new(4, 2).stride(2));
    let gradient = conv::input_grad(
        &params,
        row(&[1.0, 2.0]),
        row(&[f32::INFINITY, 3.0]),
        None,
        &Options::new(),
    );
    assert_eq!(gradient, Ok(vec![f32::INFINITY, 3.0, f32::INFINITY, 6.0]));
}

#[test]
fn every_small_strided_axis_is_exact_however_its_phases_differ() {
    for (input, kernel) in (1..=7).flat_map(|input| (1..=5).map(move |kernel| (input, kernel))) {
        for (stride, padding) in
            (2..=3).flat_map(|stride| (0..=2).map(move |padding| (stride, padding)))
        {
            if kernel <= input + 2 * padding {
                let axis = Axis::new(input, kernel).stride(stride).padding(padding, padding);
                exact_plan(&single(axis).pass(Pass::InputGrad), &Options::new());
            }
        }
    }
}

#[test]
fn huge_dilation_and_stride_cost_neither_time_nor_memory() {
    let far = 1 << 24;
    let options = Options::new().memory_limit(1 << 16);
    let params = single(Axis::new(3, 3).dilation(far).padding(far, far));
    let output =
        conv::forward(&params, row(&[1.0, 2.0, 3.0]), row(&[5.0, 10.0, 7.0]), None, &options);
    assert_eq!(output, Ok(vec![10f32, 20.0, 30.0]));
    let params = single(Axis::new(2, 2).stride(far).padding(far, far));
    let gradient =
        conv::input_grad(&params, row(&[1.0, 2.0, 3.0]), row(&[5.0, 7.0]), None, &options);
    assert_eq!(gradient, Ok(vec![10f32, 14.0]));
}

#[test]
fn empty_tensors_give_empty_sums() {
    for pass in PASSES {
        for (batch, ins, outs, input) in [(0, 2, 2, 5), (2, 0, 2, 5), (2, 2, 0, 5), (2, 2, 2, 0)] {
            let params = Params::new(
                Layout::ChannelsLast,
                batch,
                ins,
                outs,
                &[Axis::new(input, 2).padding(2, 1)],
            );
            exact_plan(&params.pass(pass).bias(true), &Options::new());
        }
    }
}

#[test]
fn a_long_sum_of_equal_terms_keeps_the_bound() {
    let len = 3_000_000;
    let terms = vec![0.1; len];
    let (weight, bias) = conv::weight_grad::<f32, 3>(
        &single(Axis::new(len, 1)),
        row(&terms),
        row(&terms),
        &Options::new(),
    )
    .unwrap();
    for (found, term) in [(weight[0], f64::from(0.1f32).powi(2)), (bias[0], 0.1f32.into())] {
        assert!((f64::from(found) / (term * len as f64) - 1.0).abs() < 1e-5, "{found}");
    }
}

#[test]
fn invalid_parameters_name_the_axis_and_the_values() {
    let good = Axis::new(9, 3);
    let (mut cut_input, mut cut_output) = (good, good);
    (cut_input.input_transform.truncate, cut_output.output_transform.truncate) =
        ([6, 4], [usize::MAX, 1]);
    let on_second = |axis| Params::new(Layout::ChannelsFirst, 1, 4, 6, &[good, axis]);
    let huge = Axis::new(1 << 30, 1);
    for (params, message) in [
        (on_second(good.stride(0)), "stride, position 1: found 0"),
        (on_second(good.dilation(0)), "dilation, position 1: found 0"),
        (
            on_second(good.stride(1 << 25)),
            "stride, position 1: 33554432 is past the limit of 16777216",
        ),
        (on_second(Axis::new(9, 0)), "kernel, position 1: found 0"),
        (
            on_second(good.dilation(5)),
            "spatial axis 1: the kernel spans 11, but the padded input only 9",
        ),
        (on_second(good.padding(usize::MAX, 1)), "padded input, position 1"),
        (
            on_second(cut_input),
            "spatial axis 1: cannot truncate 6 and 4 from the input's extent of 9",
        ),
        (on_second(cut_output), "from the output's extent of 7"),
        (on_second(good).groups(4), "6 output channels do not divide into 4 groups"),
        (on_second(good).groups(0), "groups: found 0"),
        (on_second(good).pass(Pass::WeightGrad).reuse_weight(true), "reads no weights"),
        (Params::new(Layout::ChannelsLast, 1, 1, 1, &[good; 4]), "axes: found 4"),
        (Params::new(Layout::ChannelsLast, 0, 1, 1, &[huge; 3]), "the input's elements"),
    ] {
        let error =
            with_cap(1 << 16, || Plan::new(&params, &Options::new())).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_refused_call_writes_nothing() {
    let params = single(Axis::new(4, 2));
    let plan = |params: &Params| Plan::new(params, &Options::new()).unwrap();
    let (input, weights) = (row(&[1.0; 4]), row(&[1.0; 2]));
    let reusing = plan(&params.clone().reuse_weight(true));
    let other =
        plan(&single(Axis::new(4, 3)).reuse_weight(true)).transform_weight(row(&[1.0; 3])).unwrap();
    let refused = |plan: &Plan,
                   input,
                   weights: conv::Weight<3>,
                   bias: Option<&[f32]>,
                   short: usize,
                   message: &str| {
        let (mut scratch, mut output) = (vec![0; plan.scratch_bytes() - short], [7f32; 3]);
        let (bias, view) = (bias.map(Into::into), ViewMut::new(&mut output, [1, 1, 3]).unwrap());
        let error = plan.forward(
            row(&[1.0; 4][..input]),
            weights,
            bias,
            view,
            &mut Context::new(&mut scratch),
        );
        let error = error.unwrap_err().to_string();
        assert!(error.contains(message) && output == [7.0; 3], "{error}");
    };
    refused(&plan(&params), 3, weights.into(), None, 0, "input: axis 2 has extent 3, expected 4");
    refused(&plan(&params), 4, input.into(), None, 0, "weight: axis 2 has extent 4, expected 2");
    refused(&plan(&params), 4, weights.into(), None, 1, "scratch");
    refused(&plan(&params), 4, weights.into(), Some(&[1.0]), 0, "bias: found one");
    refused(&plan(&params), 4, (&other).into(), None, 0, "reuse_weight is not set");
    refused(&plan(&params.clone().bias(true)), 4, weights.into(), None, 0, "bias: found none");
    refused(
        &plan(&params.clone().bias(true)),
        4,
        weights.into(),
        Some(&[1.0; 2]),
        0,
        "bias: axis 0",
    );
    refused(
        &plan(&params.clone().pass(Pass::InputGrad)),
        4,
        weights.into(),
        None,
        0,
        "found input-grad",
    );
    refused(
        &plan(&single(Axis::new(4, 2).stride(2))),
        4,
        weights.into(),
        None,
        0,
        "output: axis 2",
    );
    refused(
        &plan(&Params::new(Layout::ChannelsFirst, 1, 1, 1, &[params.axes[0]; 2])),
        4,
        weights.into(),
        None,
        0,
        "four axes",
    );
    refused(&reusing, 4, weights.into(), None, 0, "reuse_weight is set");
    refused(&reusing, 4, (&other).into(), None, 0, "another kind of plan");
}

#[test]
fn a_one_call_form_reports_a_failed_allocation() {
    let params = single(Axis::new(1, 1).padding(0, 1 << 24));
    let result = with_cap(1 << 20, || {
        conv::forward::<f32, 3>(&params, row(&[1.0]), row(&[1.0]), None, &Options::new())
    });
    assert!(matches!(result, Err(Error::Allocation { .. })));
}

#[test]
fn one_call_refuses_what_it_cannot_honour() {
    let (params, one, options) = (single(Axis::new(1, 1)), row(&[2.0]), Options::new());
    let forward = |params: Params, bias| conv::forward::<f32, 3>(&params, one, one, bias, &options);
    assert_eq!(forward(params.clone().bias(true), Some([1f32][..].into())), Ok(vec![5.0]));
    for (params, message) in [
        (params.clone().bias(true), "bias: found none"),
        (params.clone().reuse_weight(true), "reuse_weight: found true"),
        (params.pass(Pass::InputGrad), "pass: found input-grad, expected forward"),
    ] {
        let error = forward(params, None).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
