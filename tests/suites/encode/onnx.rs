//! ONNX's own cases, each in every type that holds its numbers.

use tilekit::encode::{OneHotParams, OneHotPlan, OutOfRange, Scalar, Sequence, Value, iota};
use tilekit::{Context, Level, Options, ViewMut, bf16, f16};
use tilekit_tests::data::{Case, files};

fn numbers<T: Scalar>(case: &Case, name: &str) -> Vec<T> {
    case.arrays[name].floats().into_iter().map(|n| Value::from(n).to("number").unwrap()).collect()
}

fn check<T: Scalar>(case: &Case, options: &Options) {
    let expected = numbers::<T>(case, "output");
    if case.metadata["op"] == "Range" {
        let sequence =
            Sequence::new(numbers::<T>(case, "start")[0], numbers::<T>(case, "delta")[0]);
        return assert_eq!(iota::<T>(sequence, expected.len(), options).unwrap(), expected);
    }
    let (axis, classes) =
        (case.metadata["axis"].parse().unwrap(), numbers::<u32>(case, "depth")[0]);
    let params =
        OneHotParams::along_axis(&case.arrays["indices"].shape, axis, classes as usize, T::TYPE);
    let params = params.unwrap().out_of_range(OutOfRange::Wrap);
    let (indices, values) = (numbers::<i64>(case, "indices"), numbers::<T>(case, "values"));
    let mut output = vec![T::default(); expected.len()];
    let view = ViewMut::new(&mut output, params.output_shape()).unwrap();
    let plan = OneHotPlan::new(&params, options).unwrap();
    plan.run(&indices[..], values[1], values[0], view, &mut Context::new(&mut [])).unwrap();
    assert_eq!(output, expected);
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn one_hot_and_range() {
    let cases = files("onnx", "safetensors").into_iter().map(|file| Case::read(&file));
    let cases: Vec<_> =
        cases.filter(|case| matches!(&*case.metadata["op"], "OneHot" | "Range")).collect();
    assert_eq!(cases.len(), 10);
    for options in Level::available().map(|level| Options::new().level(level)) {
        for case in &cases {
            for check in [check::<f32>, check::<f16>, check::<bf16>, check::<i32>, check::<i64>] {
                check(case, &options);
            }
        }
    }
}
