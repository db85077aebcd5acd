//! `peer-candle IN OUT STRIDE PADDING GROUPS` convolves the tensors of one safetensors file into
//! another. It prints candle's seconds, and tilekit's in this crate's own default build.

use std::error::Error;
use std::time::{Duration, Instant};

use candle_core::{Device, Tensor, safetensors};
use tilekit::conv::{Axis, Layout, Params, Plan};
use tilekit::{Context, Options, View, ViewMut};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn fastest(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 2 || start.elapsed() < Duration::from_millis(200) {
        let lap = Instant::now();
        call()?;
        times.push(lap.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

fn time_tilekit<const N: usize>(params: &Params, tensors: [&Tensor; 3]) -> Result<f64> {
    let [input, weights, bias] = tensors.map(|tensor| tensor.flatten_all()?.to_vec1::<f32>());
    let (input, weights, bias) = (input?, weights?, bias?);
    let input = View::<_, N>::new(&input, tensors[0].dims().try_into()?)?;
    let weights = View::new(&weights, tensors[1].dims().try_into()?)?;
    let (plan, shape) = (Plan::new(params, &Options::new())?, params.output_shape()?);
    let (mut scratch, mut output) =
        (vec![0; plan.scratch_bytes()], vec![0f32; shape.iter().product()]);
    fastest(|| {
        let (bias, output) =
            (View::<f32, 1>::from(&bias[..]), ViewMut::new(&mut output, shape[..].try_into()?)?);
        Ok(plan.forward(
            input,
            weights,
            Some(bias.into()),
            output,
            &mut Context::new(&mut scratch),
        )?)
    })
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [from, to, stride, padding, groups] = &arguments[..] else {
        return Err("expected IN OUT STRIDE PADDING GROUPS".into());
    };
    let (stride, padding, groups) = (stride.parse()?, padding.parse()?, groups.parse()?);
    let tensors = safetensors::load(from, &Device::Cpu)?;
    let tensors @ [input, weights, bias] = ["input", "weight", "bias"].map(|name| &tensors[name]);
    let convolve =
        || match input.rank() {
            3 => input
                .conv1d(weights, padding, stride, 1, groups)?
                .broadcast_add(&bias.reshape(((), 1))?),
            _ => input
                .conv2d(weights, padding, stride, 1, groups)?
                .broadcast_add(&bias.reshape(((), 1, 1))?),
        };
    convolve()?.save_safetensors("output", to)?;
    let candle = fastest(|| Ok(convolve().map(drop)?))?;

    let axis = |(&extent, &taps)| Axis::new(extent, taps).stride(stride).padding(padding, padding);
    let axes: Vec<_> = input.dims()[2..].iter().zip(&weights.dims()[2..]).map(axis).collect();
    let params =
        Params::new(Layout::ChannelsFirst, input.dim(0)?, input.dim(1)?, weights.dim(0)?, &axes);
    let params = params.groups(groups).bias(true);
    let time = if input.rank() == 3 { time_tilekit::<3> } else { time_tilekit::<4> };
    println!("{candle} {}", time(&params, tensors)?);
    Ok(())
}
