//! Fits a two-channel filter by gradient descent, with plans that are made once.

use tilekit::conv::{self, Axis, Layout, Params, Pass, Plan};
use tilekit::{Options, Scratch, View, ViewMut};

const SAMPLES: usize = 256;
const TAPS: [f32; 6] = [0.25, 0.5, 0.25, -1.0, 0.0, 1.0];

fn main() -> tilekit::Result<()> {
    let params =
        Params::new(Layout::ChannelsFirst, 1, 1, 2, &[Axis::new(SAMPLES, 3).padding(1, 1)]);
    let (weight_shape, output_shape) = (params.weight_dims()?, params.output_dims()?);
    let signal: Vec<f32> = (0..SAMPLES).map(|n| (0.3 * (n * n) as f32).sin()).collect();
    let signal = View::new(&signal, [1, 1, SAMPLES])?;
    let options = Options::new();

    // The one-call form plans and allocates.
    let wanted: Vec<f32> =
        conv::forward(&params, signal, View::new(&TAPS, weight_shape)?, None, &options)?;

    // The planned form borrows its output and scratch.
    let forward = Plan::new(&params, &options)?;
    let backward = Plan::new(&params.pass(Pass::WeightGrad), &options)?;
    let mut scratch = Scratch::new(forward.scratch_bytes().max(backward.scratch_bytes()))?;
    let context = &mut scratch.context();
    let (mut taps, mut gradient, mut error) = ([0f32; 6], [0f32; 6], vec![0f32; wanted.len()]);
    for _ in 0..50 {
        let output = ViewMut::new(&mut error, output_shape)?;
        forward.forward(signal, View::new(&taps, weight_shape)?, None, output, context)?;
        error.iter_mut().zip(&wanted).for_each(|(error, wanted)| *error -= wanted);
        let result = ViewMut::new(&mut gradient, weight_shape)?;
        backward.weight_grad(signal, View::new(&error, output_shape)?, result, None, context)?;
        taps.iter_mut().zip(gradient).for_each(|(tap, slope)| *tap -= slope / SAMPLES as f32);
    }
    println!("{forward}\n{}\nlearnt {taps:.3?}", forward.program());
    assert!(taps.iter().zip(TAPS).all(|(tap, wanted)| (tap - wanted).abs() < 1e-3));
    Ok(())
}
