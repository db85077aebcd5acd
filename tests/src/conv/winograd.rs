//! The Winograd methods, and their vertices alone.

use arbitrary::{Result, Unstructured};
use tilekit::codelets::conv::{
    Direct, PANEL_GRAIN, Slide, Start, WinogradInput, WinogradOutput, WinogradTile, WinogradWeights,
};
use tilekit::conv::{Axis, Params, Pass, Plan};
use tilekit::{ElementType, View, ViewMut};

use super::Layer;
use super::vertices::{Ending, indices, workers};
use crate::cases;
use crate::guard::{ENDS, Guarded};
use crate::runs::{serially, shuffled};
use crate::tensor::{Tensor, arbitrary_strides, rounding_error};

/// Makes `axis` one of stride one, mostly with three taps.
fn suit(axis: &mut Axis, u: &mut Unstructured) -> Result<()> {
    axis.kernel = *u.choose(&[3, 3, 3, 3, 1, 2, 4, 7])?;
    (axis.output_transform.stride, axis.output_transform.truncate) = (1, [0; 2]);
    (axis.input_transform.dilation, axis.kernel_transform.truncate) = (1, [0; 2]);
    let (kernel, input) = (&axis.kernel_transform, &axis.input_transform);
    let span = (axis.kernel - 1) * kernel.dilation + 1 + kernel.padding[0] + kernel.padding[1];
    axis.input = axis.input.max(span + input.truncate[0] + input.truncate[1]);
    Ok(())
}

/// What the sums of `terms` products of such operands may be off by, next to their usual size.
pub(super) fn bound(first: &[f64], second: &[f64], terms: usize) -> f64 {
    let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
    5e-6 * (1.0 + largest(first) * largest(second) * (terms as f64).sqrt())
}

/// Any plan that may use a Winograd method matches the reference. Threads and the order of tiles
/// change no bit.
pub fn check_winograd(u: &mut Unstructured) -> Result<()> {
    let mut params = u.arbitrary::<Params>()?.winograd(true);
    params.pass = *u.choose(&[Pass::Forward, Pass::InputGrad])?;
    params.axes.iter_mut().try_for_each(|axis| suit(axis, u))?;
    if params.axes.len() == 3 {
        params.axes[0] = Axis::new(u.int_in_range(2..=4)?, 2).padding(1, 0);
    }
    let (plan, mut rng) = (Plan::arbitrary_for(&params, u)?, cases::rng(u)?);
    let layer = Layer::arbitrary(&params, u)?;
    let [first, second, bias] = layer.lens().map(|len| cases::normal(&mut rng, len));
    let layer = layer.holding(&first, &second, &bias);
    let done = serially(plan.scratch_bytes(), |context| layer.after(&plan, context));
    let again =
        shuffled(plan.scratch_bytes(), 2, rng.u64(..), |context| layer.after(&plan, context));
    assert!(done.bytes() == again.bytes(), "the bits differ between runs of {params:#?}\n{plan}");
    let [first, second, _] = layer.operands();
    let bound =
        bound(&first, &second, second.len() / params.in_channels.min(params.out_channels).max(1));
    for (at, (&(found, element_type), expected)) in
        done.results().iter().zip(layer.expected()).enumerate()
    {
        let is_close = (found - expected).abs() <= bound + rounding_error(element_type, found);
        assert!(is_close, "element {at} is {found}, not {expected}, in {params:#?}\n{plan}");
    }
    Ok(())
}

/// The three transforms around a direct product give the convolution. Every array ends at a guard page.
pub fn check_winograd_vertices(u: &mut Unstructured) -> Result<()> {
    let (level, mut rng, end) = (cases::level(u)?, cases::rng(u)?, *u.choose(&ENDS)?);
    let all = [WinogradTile::Four, WinogradTile::Two, WinogradTile::One];
    let tiles @ [down, across] = [*u.choose(&all)?, *u.choose(&all)?];
    let mut count = |least, most| u.int_in_range(least..=most);
    let (groups, batch, ins, outs) = (count(1, 2)?, count(1, 2)?, count(1, 35)?, count(0, 35)?);
    let (field, results) =
        ([count(1, 2)?, count(0, 8)?, count(1, 11)?], [count(1, 2)?, count(1, 6)?, count(1, 9)?]);
    let origin = [count(0, 1)?, count(0, 4)?, count(0, 4)?].map(|shift| 1 - shift as i64);
    let mut guarded =
        |shape: &[usize]| Guarded::new(&cases::normal(&mut rng, shape.iter().product()), end);

    let shape = [batch, field[0], field[1], field[2], groups, ins];
    let input = guarded(&shape);
    let input = View::new(&input, shape).unwrap();
    let (points, width) =
        (down.points() * across.points(), outs.max(1).next_multiple_of(PANEL_GRAIN));
    let mut weights = guarded(&[groups, points, ins, width]);
    let taps = weights.to_vec();
    let taps = View::new(&taps, [groups, down.points(), across.points(), ins, width]).unwrap();
    let [depth, rows, columns] =
        [results[0], results[1].div_ceil(down.results()), results[2].div_ceil(across.results())];
    let shape_of = |channels: usize| {
        [groups, points, batch, depth, rows, columns, channels.next_multiple_of(PANEL_GRAIN)]
    };
    let (mut spread, mut products) = (guarded(&shape_of(ins)), guarded(&shape_of(outs)));
    let steps = [1, down.results(), across.results()];
    for worker in workers(u)? {
        let view = ViewMut::new(&mut weights, [groups, points, ins * width]).unwrap();
        WinogradWeights::new(view, tiles).unwrap().run(level, worker);
        let slides = [0, 1, 2].map(|axis| Slide::new(origin[axis], steps[axis], 1).unwrap());
        let view = ViewMut::new(&mut spread, shape_of(ins)).unwrap();
        WinogradInput::new(input, slides, tiles, view).unwrap().run(level, worker);
    }
    let merged = |channels| {
        let [groups, points, rest @ ..] = shape_of(channels);
        [groups * points, rest[0], rest[1], rest[2], rest[3], rest[4]]
    };
    let source = View::new(&spread, merged(ins)).unwrap().slice(5, 0..ins).insert_axes(5);
    let panels = View::new(&weights, [groups * points, 1, 1, 1, 1, ins, width])
        .unwrap()
        .slice(1, 0..outs.min(1));
    let view = ViewMut::new(&mut products, merged(outs)).unwrap();
    Direct::new(source, panels, Start::Zero, view)
        .unwrap()
        .run(level, tilekit::codelets::Worker::WHOLE);

    let shape = [groups, batch, results[0], results[1], results[2], outs];
    let blank = Tensor::poisoned(ElementType::F32, shape, arbitrary_strides(u, shape, true)?);
    let ending = Ending::arbitrary(u, &mut rng, &blank)?;
    let mut sums = ending.before(&blank);
    for worker in workers(u)? {
        let (products, view) =
            (View::new(&products, shape_of(outs)).unwrap(), sums.view_mut().downcast().unwrap());
        let vertex = WinogradOutput::new(products, tiles, ending.start(), view).unwrap();
        vertex.fused(ending.addend(), ending.activation).unwrap().run(level, worker);
    }
    let found = sums.values();
    for (at, index @ [group, item, z, y, x, out]) in indices(shape).enumerate() {
        let mut sum = 0.0;
        for [i, j, channel] in indices([down.taps(), across.taps(), ins]) {
            let [z, y, x] = [(0, z), (1, y + i), (2, x + j)]
                .map(|(axis, at)| (origin[axis] + at as i64) as usize);
            if z < field[0] && y < field[1] && x < field[2] {
                sum += f64::from(input[[item, z, y, x, group, channel]])
                    * f64::from(taps[[group, i, j, channel, out]]);
            }
        }
        let expected = ending.after(at, index, sum);
        assert!(
            (found[at] - expected).abs() < 1e-3,
            "{index:?} is {}, not {expected}: {tiles:?} on {level}",
            found[at]
        );
    }
    let zeros = vec![0.0; found.len()];
    assert!(sums.holding(&zeros).bytes() == blank.holding(&zeros).bytes(), "a gap was written");
    Ok(())
}
