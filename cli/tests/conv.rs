//! `tilekit conv`.
#![cfg(feature = "conv")]

mod common;

use bytemuck::cast_slice;
use common::Folder;
use safetensors::Dtype;
use tilekit::f16;

const INPUT: (&str, &[usize], &[f32]) =
    ("input", &[1, 2, 4], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
const WEIGHT: (&str, &[usize], &[f32]) =
    ("weight", &[2, 2, 2], &[1.0, 0.0, 0.0, 10.0, 0.0, 1.0, -1.0, 0.0]);
const BIAS: (&str, &[usize], &[f32]) = ("bias", &[2], &[0.5, 0.0]);
const GRADIENT: (&str, &[usize], &[f32]) = ("grad_output", &[1, 2, 2], &[1.0, 2.0, 3.0, 4.0]);
const SETTINGS: [(&str, &str); 2] = [("stride", "[2]"), ("padding_lower", "[1]")];

fn folder(tensors: &[(&str, &[usize], &[f32])], metadata: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    let tensors: Vec<_> = tensors
        .iter()
        .map(|&(name, shape, values)| (name, Dtype::F32, shape, cast_slice(values)))
        .collect();
    folder.write_tensors("in", &tensors, metadata);
    folder
}

fn result(folder: &Folder, flags: &str, name: &str) -> Vec<f32> {
    folder.text(&format!("conv in --out out {flags}"));
    folder.read_tensor("out", name).2
}

#[test]
fn each_pass_writes_channels_first_tensors_in_either_layout() {
    let folder = folder(&[INPUT, WEIGHT, BIAS, GRADIENT], &SETTINGS);
    for flags in ["", "--channels-last --threads 2 --isa portable"] {
        assert_eq!(result(&folder, flags, "output"), [50.5, 72.5, 1.0, -3.0]);
        let gradient = result(&folder, &format!("{flags} --pass input-grad"), "grad_input");
        assert_eq!(gradient, [3.0, 2.0, 4.0, 0.0, 10.0, -4.0, 20.0, 0.0]);
        let gradient = result(&folder, &format!("{flags} --pass weight-grad"), "grad_weight");
        assert_eq!(gradient, [4.0, 7.0, 12.0, 19.0, 8.0, 15.0, 24.0, 43.0]);
        assert_eq!(folder.read_tensor("out", "grad_bias"), (Dtype::F32, vec![2], vec![3f32, 7.0]));
    }
}

#[test]
fn weights_may_be_reused_and_winograd_allowed() {
    let folder = folder(&[INPUT, WEIGHT, BIAS, GRADIENT], &SETTINGS);
    assert_eq!(result(&folder, "--reuse-weight --winograd", "output"), [50.5, 72.5, 1.0, -3.0]);
    let gradient = result(&folder, "--reuse-weight --pass input-grad", "grad_input");
    assert_eq!(gradient, [3.0, 2.0, 4.0, 0.0, 10.0, -4.0, 20.0, 0.0]);
    let explains = |flags| folder.text(&format!("conv in --out out --explain {flags}"));
    assert!(explains("").contains("weights-transpose"));
    assert!(!explains("--reuse-weight").contains("weights-transpose"));
    folder.fails("conv in --out out --reuse-weight --pass weight-grad", 2, &["reads no weights"]);

    let folder = self::folder(&[INPUT, ("weight", &[1, 2, 3], &WEIGHT.2[..6])], &[]);
    assert_eq!(result(&folder, "--winograd --constrain method=winograd2", "output"), [58.0, 70.0]);
    folder.fails("conv in --out out --constrain method=winograd2", 1, &["allow Winograd"]);
}

#[test]
fn the_metadata_says_what_the_padding_holds() {
    let tensors = [("input", &[1, 1, 3][..], &INPUT.2[..3]), ("weight", &[1, 1, 1], &[1.0])];
    for (mode, [below, above]) in [
        ("zeros", [0.0, 0.0]),
        ("reflect", [2.0, 2.0]),
        ("replicate", [1.0, 3.0]),
        ("circular", [3.0, 1.0]),
    ] {
        let folder = folder(&tensors, &[("padding", "1"), ("padding_mode", mode)]);
        assert_eq!(result(&folder, "", "output"), [below, 1.0, 2.0, 3.0, above]);
    }
}

#[test]
fn the_result_has_the_type_of_the_input() {
    let (folder, halves) = (Folder::new(), [1.0, 2.0].map(f16::from_f32));
    let tensors = [
        ("input", Dtype::F16, &[1, 1, 2][..], cast_slice(&halves)),
        ("weight", Dtype::F64, &[1, 1, 1], cast_slice(&[3f64])),
    ];
    folder.write_tensors("in", &tensors, &[]);
    folder.text("conv in --out out");
    assert_eq!(
        folder.read_tensor("out", "output"),
        (Dtype::F16, vec![1, 1, 2], [3.0, 6.0].map(f16::from_f32).to_vec())
    );
}

#[test]
fn a_shape_that_no_tensor_gives_comes_from_the_metadata_or_is_the_least() {
    let shape = |tensors, more: &[_], pass: &str, field: &str| {
        let metadata = [&[("stride", " (2,) "), ("padding_lower", "1")], more].concat();
        folder(tensors, &metadata).json(&format!("conv in --out out --pass {pass}"))[field]
            .to_string()
    };
    assert_eq!(shape(&[WEIGHT, GRADIENT], &[], "input-grad", "grad_input_shape"), "[1,2,3]");
    assert_eq!(
        shape(&[WEIGHT, GRADIENT], &[("input_shape", "1 2 4")], "input-grad", "grad_input_shape"),
        "[1,2,4]"
    );
    assert_eq!(
        shape(
            &[INPUT, GRADIENT],
            &[("weight_shape", "[2, 2, 3]")],
            "weight-grad",
            "grad_weight_shape"
        ),
        "[2,2,3]"
    );
}

#[test]
fn explain_shows_the_tree_and_its_times() {
    let folder = folder(&[INPUT, WEIGHT], &SETTINGS);
    let report = folder
        .json("conv in --out out --explain --constrain serial.in_channels=2 --memory-limit 4KiB");
    let text = report["explain"].as_str().unwrap();
    for line in ["repeat 2 times", "convolve", "add-in-place", "loop-post", "transform-post-serial"]
    {
        assert_eq!(text.matches(line).count(), 2, "{line} in {text}");
    }
    assert!(report["scratch_bytes"].as_u64().unwrap() <= 4096);
}

#[test]
fn bad_files_and_flags_get_a_message_and_no_output() {
    let fails = |tensors: &[_], metadata: &[_], flags: &str, cause| {
        let folder = folder(tensors, metadata);
        folder.fails(&format!("conv in --out out {flags}"), 1, &["in: ", cause]);
        assert!(!folder.path("out").exists());
    };
    fails(&[INPUT], &[], "", "no tensor `weight`");
    fails(&[("input", &[2, 4], INPUT.2), WEIGHT], &[], "", "1 to 3 spatial axes");
    fails(&[INPUT, ("weight", &[8], WEIGHT.2)], &[], "", "expected 3 axes");
    fails(&[INPUT, WEIGHT, ("bias", &[1, 2], BIAS.2)], &[], "", "`bias` has the shape [1, 2]");
    fails(&[INPUT, WEIGHT, GRADIENT], &[], "--pass input-grad", "needs [1, 2, 3]");
    fails(&[INPUT, GRADIENT], &[], "--pass weight-grad", "weight_shape");
    fails(&[INPUT, WEIGHT], &[], "--memory-limit 1", "the least that would do");
    for (setting, cause) in [
        (("stride", "0"), "stride, position 0: found 0"),
        (("stride", "[1, 1]"), "`stride` is [1, 1], expected a list of length 1"),
        (("padding", "-1"), "expected whole numbers"),
        (("dilation", "4"), "the kernel spans 5, but the padded input only 4"),
        (("groups", "2"), "needs [2, 1, 2]"),
        (("padding_mode", "edge"), "expected zeros, reflect"),
        (("strides", "2"), "use `stride`"),
    ] {
        fails(&[INPUT, WEIGHT], &[setting], "", cause);
    }
}
