//! The program tree, the planner's choices, and what a run may allocate.

use std::time::Duration;

use tilekit::conv::{Axis, Layout, Params, Pass, Plan};
use tilekit::{Context, Error, Options, Profile, View, ViewMut};
use tilekit_tests::allocator::measure;
use tilekit_tests::conv::{call, reference};

use crate::{exact_plan, whole_numbers};

const PASSES: [Pass; 3] = [Pass::Forward, Pass::InputGrad, Pass::WeightGrad];

fn small() -> Params {
    Params::new(Layout::ChannelsFirst, 2, 7, 5, &[Axis::new(9, 3).padding(1, 1)]).bias(true)
}

fn pinned(pins: &[(&str, usize)]) -> Options {
    pins.iter().fold(Options::new(), |options, (field, value)| options.constrain(field, value))
}

/// The program's lines, without the counts of tiles and the stages within them.
fn outline(plan: &Plan) -> String {
    let text = plan.program().to_string();
    let sets = text.lines().skip(1).filter(|line| line.contains(':') || line.contains("repeat"));
    sets.map(|line| &line.split(':').next().unwrap()[2..]).collect::<Vec<_>>().join(",")
}

#[test]
fn a_repeat_of_one_collapses_and_empty_stages_vanish() {
    let plan = exact_plan(&small().bias(false).reuse_weight(true), &Options::new());
    let tree = "program\n  tile level: 1 tile\n    transform-pre\n    convolve\n    transform-post";
    assert_eq!(plan.program().to_string(), tree);
    let plan = exact_plan(&small(), &pinned(&[("parallel.kernel", 3)]));
    assert_eq!(
        outline(&plan),
        "weights-transpose,transform-pre-serial,tile level,reduce,transform-post-serial"
    );
}

#[test]
fn uneven_serial_splits_end_with_a_last_slice() {
    let plan =
        exact_plan(&small(), &pinned(&[("serial.in_channels", 3), ("parallel.in_channels", 2)]));
    assert_eq!(
        outline(&plan),
        "transform-pre-serial,repeat 2 times,  slice,  tile level,  reduce,  add-in-place,  loop-post,\
         last slice,tile level,last add-in-place,transform-post-serial"
    );
    let options = pinned(&[("serial.out_channels", 3), ("parallel.batch", 2)]);
    assert_eq!(
        outline(&exact_plan(&small().pass(Pass::WeightGrad), &options)),
        "repeat 2 times,  tile level,  reduce,  update,  loop-post,tile level,reduce,last update,finalize"
    );
}

#[test]
fn every_serial_split_is_exact_with_nan_in_the_scratch() {
    for pass in PASSES {
        for method in
            &["direct", "depthwise", "spatial"][..if pass == Pass::WeightGrad { 2 } else { 3 }]
        {
            let params = Params::new(Layout::ChannelsLast, 1, 70, 74, &[Axis::new(3, 2).stride(2)]);
            let params = params.groups(2).pass(pass).bias(true);
            for count in [2, 3, 6, 35] {
                for serial in ["serial.in_channels", "serial.out_channels"] {
                    let options =
                        pinned(&[(serial, count), ("parallel.out_channels", count % 3 + 1)]);
                    exact_plan(&params, &options.constrain("method", method));
                }
            }
        }
    }
}

#[test]
fn a_sum_over_many_blocks_is_carried_exactly() {
    let params = Params::new(Layout::ChannelsLast, 1, 2, 3, &[Axis::new(300, 2)]);
    exact_plan(&params.pass(Pass::WeightGrad).bias(true), &pinned(&[("block.width", 1)]));
}

#[test]
fn a_profile_times_every_line_of_the_program() {
    let params = small();
    let plan =
        Plan::new(&params, &pinned(&[("serial.in_channels", 3), ("parallel.kernel", 2)])).unwrap();
    let (mut scratch, mut profile) = (vec![0; plan.scratch_bytes()], Profile::default());
    _ = whole_numbers(&params).after(&plan, &mut Context::new(&mut scratch).profile(&mut profile));
    let lines =
        profile.steps.iter().map(|step| format!("\n{}{}", "  ".repeat(step.depth + 1), step.name));
    assert_eq!(format!("program{}", lines.collect::<String>()), plan.program().to_string());
    let stages = profile.steps.iter().filter(|step| step.name == "convolve");
    assert_eq!(stages.filter(|step| step.time > Duration::ZERO).count(), 2);
}

/// The layers that the benchmarks time, for each pass and layout.
fn real_layers() -> impl Iterator<Item = Params> {
    let square = |input, kernel| vec![Axis::new(input, kernel).padding(kernel / 2, kernel / 2); 2];
    let layers = [
        (8, 64, 64, 1, square(56, 3)),
        (8, 256, 256, 1, square(14, 3)),
        (8, 256, 64, 1, square(56, 1)),
        (8, 3, 64, 1, vec![Axis::new(224, 7).stride(2).padding(3, 3); 2]),
        (8, 144, 144, 144, square(56, 3)),
        (1, 512, 512, 1, vec![Axis::new(3199, 3).stride(2)]),
        (8, 256, 256, 256, vec![Axis::new(400, 31).padding(15, 15)]),
    ];
    layers
        .into_iter()
        .flat_map(|(batch, ins, outs, groups, axes)| {
            let layer =
                |layout| Params::new(layout, batch, ins, outs, &axes).groups(groups).bias(true);
            [Layout::ChannelsFirst, Layout::ChannelsLast]
                .map(|layout| PASSES.map(|pass| layer(layout).pass(pass)))
        })
        .flatten()
}

#[test]
fn real_layers_get_their_method_both_threads_and_a_plan_within_four_mebibytes() {
    for params in real_layers() {
        let plan = Plan::new(&params, &Options::new().threads(2).memory_limit(4 << 20)).unwrap();
        let along_terms =
            (params.layout == Layout::ChannelsLast) != (params.pass == Pass::WeightGrad);
        let along_planes = params.layout == Layout::ChannelsFirst && plan.level().lanes() == 16;
        let method = match (params.groups, params.axes[0].kernel) {
            (2.., _) => "depthwise",
            (_, 1) if along_terms || along_planes => "pointwise",
            (_, 7) if params.pass == Pass::InputGrad => "spatial",
            _ => "direct",
        };
        let text = plan.to_string();
        assert!(
            plan.scratch_bytes() <= 4 << 20 && text.contains(&format!("method = {method}")),
            "{text}"
        );
        assert!(
            text.contains("threads = 2") && !plan.program().to_string().contains("level: 1 tile"),
            "{text}"
        );
    }
}

#[test]
fn a_small_job_stays_on_one_thread() {
    assert!(
        Plan::new(&small(), &Options::new().threads(8))
            .unwrap()
            .to_string()
            .contains("threads = 1")
    );
}

#[test]
fn scratch_does_not_grow_with_the_input() {
    let bytes = |batch, side| {
        let params = Params::new(Layout::ChannelsLast, batch, 64, 64, &[Axis::new(side, 3); 2]);
        PASSES.map(|pass| {
            Plan::new(&params.clone().pass(pass), &Options::new()).unwrap().scratch_bytes()
        })
    };
    let bytes = bytes(80, 560);
    assert!(bytes.iter().all(|&bytes| bytes < 4 << 20), "{bytes:?}");
}

#[test]
fn a_tight_limit_brings_a_serial_split_and_too_tight_a_one_an_error() {
    let params = Params::new(Layout::ChannelsLast, 1, 96, 200, &[Axis::new(6, 3)]);
    let plan = exact_plan(&params, &Options::new().memory_limit(100_000));
    assert!(plan.scratch_bytes() <= 100_000 && outline(&plan).contains("repeat"));
    let Err(Error::MemoryLimit { least, .. }) = Plan::new(&params, &Options::new().memory_limit(0))
    else {
        panic!("no plan runs without scratch");
    };
    assert_eq!(exact_plan(&params, &Options::new().memory_limit(least)).scratch_bytes(), least);
}

#[test]
fn reused_weights_change_their_form_if_only_that_fits_the_limit() {
    let axes = [Axis::new(14, 5).stride(2).padding(2, 2); 2];
    let params = Params::new(Layout::ChannelsLast, 1, 32 * 16, 32, &axes).groups(32);
    let (params, options) =
        (params.reuse_weight(true), Options::new().level(tilekit::Level::portable()));
    let least = |options: Options| match Plan::new(&params, &options.memory_limit(0)) {
        Err(Error::MemoryLimit { least, .. }) => least,
        other => panic!("no plan runs without scratch: {other:?}"),
    };
    let limit = least(options.clone());
    for method in ["direct", "depthwise", "spatial"] {
        assert!(limit <= least(options.clone().constrain("method", method)), "{method}");
    }
    assert_eq!(exact_plan(&params, &options.memory_limit(limit)).scratch_bytes(), limit);
}

#[test]
fn the_recommended_limit_is_small_and_keeps_most_of_the_speed() {
    let params = Params::new(Layout::ChannelsLast, 1, 256, 256, &[Axis::new(28, 3); 2]);
    let plan = |options: Options| Plan::new(&params, &options);
    let error = plan(Options::new().memory_limit(0)).unwrap_err();
    let Error::MemoryLimit { least, recommended: Some(limit), .. } = error else {
        panic!("{error}")
    };
    assert!(error.to_string().contains(&format!("{limit} bytes would at most double")), "{error}");
    let (free, limited) =
        (plan(Options::new()).unwrap(), plan(Options::new().memory_limit(limit)).unwrap());
    assert!(least < limit && limit <= free.scratch_bytes(), "{error}");
    assert!(limited.estimate().time() <= 2 * free.estimate().time());
}

#[test]
fn low_intensity_layers_read_in_place_around_their_borders() {
    for (groups, outs) in [(1, 20), (32, 32)] {
        for pass in PASSES {
            let axes = [Axis::new(18, 3).padding(1, 2), Axis::new(37, 3).stride(2).padding(3, 1)];
            let params = Params::new(Layout::ChannelsLast, 1, 32, outs, &axes).groups(groups);
            exact_plan(&params.pass(pass), &pinned(&[("block.height", 18)]));
        }
    }
}

#[test]
fn small_groups_are_interleaved_exactly() {
    for (size, pass) in [2, 4, 8].into_iter().zip(PASSES) {
        let params = Params::new(Layout::ChannelsLast, 1, 19 * size, 19 * size, &[Axis::new(9, 3)]);
        for level in tilekit::Level::available() {
            exact_plan(
                &params.clone().groups(19).pass(pass),
                &Options::new().level(level).constrain("method", "depthwise"),
            );
        }
    }
}

#[test]
fn a_weight_gradient_of_one_output_channel_fills_its_lanes() {
    let params = Params::new(Layout::ChannelsLast, 2, 35, 1, &[Axis::new(20, 3).padding(1, 1)]);
    let params = params.pass(Pass::WeightGrad).bias(true);
    assert!(exact_plan(&params, &Options::new()).to_string().contains("method = broadcast"));
    assert!(
        exact_plan(&params, &pinned(&[("parallel.in_channels", 2)]))
            .to_string()
            .contains("method = direct")
    );
}

#[test]
fn impossible_constraints_are_refused() {
    for (options, message) in [
        (pinned(&[("parallel.time", 2)]), "parallel.batch"),
        (pinned(&[("parallel.batch", 3)]), "from 1 to 2"),
        (pinned(&[("block.width", 0)]), "from 1 to 9"),
        (
            pinned(&[("serial.in_channels", 2), ("serial.out_channels", 2)]),
            "serial.out_channels is above 1",
        ),
        (Options::new().constrain("method", "pointwise"), "one tap"),
    ] {
        let error = Plan::new(&small(), &options).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn transformed_weights_serve_other_batches_and_fields() {
    let plan = |batch, input| {
        let params = Params::new(Layout::ChannelsLast, batch, 1, 1, &[Axis::new(input, 2)]);
        Plan::new(&params.reuse_weight(true), &Options::new()).unwrap()
    };
    let weights = plan(9, 500)
        .transform_weight(View::new(&[1f32, 10.0], [1, 2, 1]).unwrap())
        .unwrap()
        .clone();
    let (plan, mut output) = (plan(1, 3), [0f32; 2]);
    let (input, mut scratch) =
        (View::new(&[1f32, 2.0, 3.0], [1, 3, 1]).unwrap(), vec![0; plan.scratch_bytes()]);
    let view = ViewMut::new(&mut output, [1, 2, 1]).unwrap();
    let (result, usage) =
        measure(|| plan.forward(input, &weights, None, view, &mut Context::new(&mut scratch)));
    assert_eq!((result, output, usage.calls), (Ok(()), [21.0, 32.0], 0));
}

#[test]
fn a_planned_serial_run_allocates_nothing() {
    for pass in PASSES {
        let params = small().pass(pass);
        let options =
            pinned(&[("serial.in_channels", 2), ("parallel.kernel", 2), ("parallel.batch", 2)]);
        let plan = Plan::new(&params, &options).unwrap();
        let [a, b, c] = reference::roles(pass).map(|role| reference::shapes(&params)[role]);
        let (ones, mut result, mut bias) = ([1f32; 200], [0f32; 200], [0f32; 7]);
        let operands = [a, b].map(|shape| View::strided(&ones, shape, [1; 5]).unwrap().into());
        let result = ViewMut::new(&mut result[..c.iter().product()], c).unwrap().into();
        let bias = (&mut bias[..if pass == Pass::InputGrad { 7 } else { 5 }]).into();
        let mut scratch = vec![0; plan.scratch_bytes()];
        let (result, usage) =
            measure(|| call(&plan, operands, Some(bias), result, &mut Context::new(&mut scratch)));
        assert_eq!((result, usage.calls), (Ok(()), 0));
    }
}
