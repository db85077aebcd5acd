//! Convolution.

mod data;
mod edges;
mod guards;
mod layers;
mod long_sums;
mod plans;
mod properties;

use tilekit::conv::{Axis, Layout, Params, Plan};
use tilekit::{ElementType, Options, View};
use tilekit_tests::allocator::Counting;
use tilekit_tests::cases::Rng;
use tilekit_tests::conv::Layer;
use tilekit_tests::runs::serially;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn single(axis: Axis) -> Params {
    Params::new(Layout::ChannelsFirst, 1, 1, 1, &[axis])
}

fn row(values: &[f32]) -> View<'_, f32, 3> {
    View::<f32, 1>::from(values).insert_axes(0)
}

/// A layer of small whole numbers, whose sums are exact.
fn whole_numbers(params: &Params) -> Layer {
    let (layer, mut rng) = (Layer::dense(params, ElementType::F32), Rng::with_seed(1));
    let [first, second, bias] =
        layer.lens().map(|len| (0..len).map(|_| rng.i8(-2..=2).into()).collect::<Vec<f32>>());
    layer.holding(&first, &second, &bias)
}

/// Checks the plan that `options` give against the reference, exactly.
#[track_caller]
fn exact_plan(params: &Params, options: &Options) -> Plan {
    let (plan, layer) = (Plan::new(params, options).unwrap(), whole_numbers(params));
    let done = serially(plan.scratch_bytes(), |context| layer.after(&plan, context));
    assert!(done.values() == layer.expected(), "{plan}");
    plan
}
