//! What a convolution costs besides its arithmetic: starting a run, and planning.
//!
//! It prints the seconds of each case as JSON, for `benches/peers/run conv_networks`.

use std::hint::black_box;
use std::time::Duration;

use tilekit::conv::{self, Axis, Layer, LayerParams, Layout, Params, Pass, Plan};
use tilekit::{Options, Result, Scratch, View, ViewMut};
use tilekit_benches::{fastest, normal};

const BUDGET: Duration = Duration::from_millis(50);
const LAYOUTS: [Layout; 2] = [Layout::ChannelsFirst, Layout::ChannelsLast];

/// A layer of one channel on one position, padded to the `kernel`'s size, in the slower layout.
fn run_of_nothing(kernel: usize) -> Result<f64> {
    let (one, mut slowest) = (View::new(&[1f32], [1; 4])?, 0f64);
    for layout in LAYOUTS {
        let shape = if layout == Layout::ChannelsFirst {
            [1, 1, kernel, kernel]
        } else {
            [1, kernel, kernel, 1]
        };
        let params = LayerParams::new(layout).padding(&[kernel / 2], &[kernel / 2]);
        let layer = Layer::new(&params, one.broadcast(shape), None, &Options::new())?;
        let (mut scratch, mut sum) = (Scratch::new(layer.scratch_bytes([1; 4])?)?, [0f32]);
        slowest = slowest.max(fastest(BUDGET, || {
            let output = ViewMut::new(&mut sum, [1; 4]).unwrap();
            layer.run(one, output, &mut scratch.context()).unwrap()
        }));
    }
    Ok(slowest)
}

/// The slowest of the passes and layouts of a 3×3×3 layer, with and without Winograd.
fn planning(batch: usize, channels: usize, field: [usize; 3]) -> f64 {
    let (axes, mut slowest) = (field.map(|len| Axis::new(len, 3).padding(1, 1)), 0f64);
    for pass in [Pass::Forward, Pass::InputGrad, Pass::WeightGrad] {
        for (layout, winograd) in LAYOUTS.into_iter().flat_map(|l| [(l, false), (l, true)]) {
            let params = Params::new(layout, batch, channels, channels, &axes);
            let params = params.pass(pass).winograd(winograd);
            let plan = || drop(black_box(Plan::new(&params, &Options::new()).unwrap()));
            slowest = slowest.max(fastest(BUDGET / 10, plan));
        }
    }
    slowest
}

fn one_call() -> Result<f64> {
    let axes = [Axis::new(28, 3).padding(1, 1); 2];
    let params = Params::new(Layout::ChannelsFirst, 1, 1, 8, &axes);
    let [input, weight, bias] = [28 * 28, 8 * 9, 8].map(|len| normal::<f32>(1, len));
    let input = View::new(&input, params.input_dims::<4>()?)?;
    let weight = View::new(&weight, params.weight_dims()?)?;
    Ok(fastest(BUDGET, || {
        let output = conv::forward(&params, input, weight, conv::bias(&bias), &Options::new());
        black_box::<Vec<f32>>(output.unwrap());
    }))
}

fn main() -> Result<()> {
    let seconds = serde_json::json!({
        "run": run_of_nothing(1)?,
        "padded run": run_of_nothing(3)?,
        "planning": planning(2, 32, [8, 40, 40]).max(planning(4, 256, [64; 3])),
        "one call": one_call()?,
    });
    println!("{seconds}");
    Ok(())
}
