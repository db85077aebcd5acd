//! PyTorch's and ONNX's results, on every level, in both layouts and both types.

use tilekit::conv::{Axis, Layout, Params, Pass, Plan};
use tilekit::{ElementType, Level, Options};
use tilekit_tests::conv::Layer;
use tilekit_tests::data::{self, Case};
use tilekit_tests::runs::serially;
use tilekit_tests::tensor::rounding_error;

fn params(case: &Case) -> Params {
    let list = |key: &str| serde_json::from_str::<Vec<usize>>(&case.metadata[key]).unwrap();
    let input = &case.arrays.get("input").unwrap_or_else(|| &case.arrays["grad_input"]).shape;
    let weight = &case.arrays["weight"].shape;
    let axis = |i: usize| {
        let axis = Axis::new(input[2 + i], weight[2 + i]).stride(list("stride")[i]);
        axis.dilation(list("dilation")[i])
            .padding(list("padding_lower")[i], list("padding_upper")[i])
    };
    let axes: Vec<_> = (0..input.len() - 2).map(axis).collect();
    let groups = case.metadata["groups"].parse().unwrap();
    Params::new(Layout::ChannelsFirst, input[0], input[1], weight[0], &axes).groups(groups)
}

fn check(name: &str, case: &Case, pass: Pass) {
    let (operands, results): (_, &[_]) = match pass {
        Pass::Forward => (["input", "weight"], &["output"]),
        Pass::InputGrad => (["grad_output", "weight"], &["grad_input"]),
        _ => (["input", "grad_output"], &["grad_weight", "grad_bias"]),
    };
    let bias = case.arrays.get("bias").filter(|_| pass != Pass::InputGrad);
    let mut params = params(case).pass(pass).bias(bias.is_some());
    let [first, second] = operands.map(|name| case.arrays[name].floats());
    for layout in [Layout::ChannelsFirst, Layout::ChannelsLast] {
        params.layout = layout;
        for element_type in [ElementType::F32, ElementType::F16] {
            let bias = bias.map(|bias| bias.floats()).unwrap_or_default();
            let layer = Layer::dense(&params, element_type).holding(&first, &second, &bias);
            for level in Level::available() {
                let plan = Plan::new(&params, &Options::new().level(level)).unwrap();
                let mut found =
                    serially(plan.scratch_bytes(), |context| layer.after(&plan, context))
                        .values()
                        .into_iter();
                for expected in results.iter().map(|&name| &case.arrays[name].values) {
                    let bound =
                        2e-5 * expected.iter().fold(0.0, |most, value| value.abs().max(most));
                    for &expected in expected {
                        let error = (found.next().unwrap() - expected).abs();
                        assert!(
                            error <= bound + rounding_error(element_type, expected),
                            "{name} in {element_type} is off by {error}: {plan}"
                        );
                    }
                }
                assert_eq!(found.next(), None);
            }
        }
    }
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn every_pass_matches_pytorch() {
    for file in data::files("conv", "safetensors") {
        for pass in [Pass::Forward, Pass::InputGrad, Pass::WeightGrad] {
            check(&file.display().to_string(), &Case::read(&file), pass);
        }
    }
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn conv_and_conv_transpose_match_onnx() {
    let mut checked = 0;
    for file in data::files("onnx", "safetensors")
        .iter()
        .filter(|file| file.file_name().unwrap().to_string_lossy().contains("conv"))
    {
        let case = Case::read(file);
        let pass = if case.metadata["op"] == "Conv" { Pass::Forward } else { Pass::InputGrad };
        check(&file.display().to_string(), &case, pass);
        checked += 1;
    }
    assert_eq!(checked, 17);
}
