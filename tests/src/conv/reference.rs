//! Convolution in f64, by spelling out every transform.

use tilekit::conv::{Activation, Axis, PaddingMode, Params, Pass, Transform};

/// The original index behind each element of a transformed axis; `None` is an inserted zero.
fn transformed(len: usize, transform: &Transform) -> Vec<Option<usize>> {
    let mut indices = vec![None; transform.padding[0]];
    for index in transform.truncate[0]..len - transform.truncate[1] {
        if index > transform.truncate[0] {
            indices.extend(vec![None; transform.dilation - 1]);
        }
        indices.push(Some(index));
    }
    indices.extend(vec![None; transform.padding[1]]);
    if transform.flip {
        indices.reverse();
    }
    indices
}

/// The same for an input, whose padding may hold copies.
fn padded_input(axis: &Axis) -> Vec<Option<usize>> {
    let (mut indices, len) = (transformed(axis.input, &axis.input_transform), axis.input);
    let [lower, upper] = axis.input_transform.padding;
    let (below, above): (Vec<_>, Vec<_>) = match axis.padding_mode {
        _ if len == 0 => return indices,
        PaddingMode::Reflect => {
            ((1..=lower).rev().collect(), (0..len - 1).rev().take(upper).collect())
        }
        PaddingMode::Replicate => (vec![0; lower], vec![len - 1; upper]),
        PaddingMode::Circular => ((len - lower..len).collect(), (0..upper).collect()),
        _ => return indices,
    };
    indices.splice(..lower, below.into_iter().map(Some));
    indices.splice(lower + len.., above.into_iter().map(Some));
    indices
}

/// What `activation` makes of a number.
pub fn activate(activation: Activation, value: f64) -> f64 {
    match activation {
        Activation::Clamp { low, high } => value.clamp(low.into(), high.into()),
        Activation::LeakyRelu { slope } if value < 0.0 => value * f64::from(slope),
        _ => value,
    }
}

/// The lengths of output, input and kernel, and every triple of their indices that is multiplied.
struct Products {
    lens: [usize; 3],
    triples: Vec<[usize; 3]>,
}

impl Products {
    fn of_axis(axis: &Axis) -> Self {
        let input = padded_input(axis);
        let kernel = transformed(axis.kernel, &axis.kernel_transform);
        let transform = &axis.output_transform;
        let kept = transform.truncate[0]..input.len() - kernel.len() + 1 - transform.truncate[1];
        let mut starts = vec![None; transform.padding[0]];
        starts.extend(kept.step_by(transform.stride).map(Some));
        starts.extend(vec![None; transform.padding[1]]);
        let mut triples = Vec::new();
        for (output, start) in starts.iter().enumerate() {
            let Some(start) = *start else { continue };
            for pair in input[start..].iter().zip(&kernel) {
                if let (Some(position), Some(tap)) = pair {
                    triples.push([output, *position, *tap]);
                }
            }
        }
        Self { lens: [starts.len(), axis.input, axis.kernel], triples }
    }

    fn of_field(axes: &[Axis]) -> Self {
        let point = Self { lens: [1; 3], triples: vec![[0; 3]] };
        axes.iter().map(Self::of_axis).fold(point, |outer, inner| {
            let join =
                |a: &[usize; 3], b: &[usize; 3]| [0, 1, 2].map(|i| a[i] * inner.lens[i] + b[i]);
            let pairs =
                outer.triples.iter().flat_map(|a| inner.triples.iter().map(move |b| (a, b)));
            Self {
                lens: [0, 1, 2].map(|i| outer.lens[i] * inner.lens[i]),
                triples: pairs.map(|(a, b)| join(a, b)).collect(),
            }
        })
    }
}

/// Calls `term` with the channels-first offsets into the output, the input and the weights of every product.
fn for_each_product(params: &Params, mut term: impl FnMut([usize; 3])) {
    let Products { lens: [outputs, inputs, taps], triples } = Products::of_field(&params.axes);
    let (ins, outs) = (params.in_channels / params.groups, params.out_channels / params.groups);
    for item in 0..params.batch {
        for out in 0..params.out_channels {
            for within in 0..ins {
                let output = (item * params.out_channels + out) * outputs;
                let input = (item * params.in_channels + out / outs * ins + within) * inputs;
                let weight = (out * ins + within) * taps;
                triples.iter().for_each(|&[o, i, k]| term([output + o, input + i, weight + k]));
            }
        }
    }
}

/// The channels-first shapes of the output, the input and the weights, padded to five axes.
pub fn shapes(params: &Params) -> [[usize; 5]; 3] {
    let (batch, ins, outs) = (params.batch, params.in_channels, params.out_channels);
    let mut shapes =
        [[batch, outs, 1, 1, 1], [batch, ins, 1, 1, 1], [outs, ins / params.groups, 1, 1, 1]];
    for (index, axis) in params.axes.iter().enumerate() {
        for (shape, len) in shapes.iter_mut().zip(Products::of_axis(axis).lens) {
            shape[2 + index] = len;
        }
    }
    shapes
}

/// Which of those three the pass takes first, takes second, and writes.
pub fn roles(pass: Pass) -> [usize; 3] {
    match pass {
        Pass::Forward => [1, 2, 0],
        Pass::InputGrad => [0, 2, 1],
        _ => [1, 0, 2],
    }
}

/// What the pass writes, then the bias's gradient if it computes one. All are channels-first.
pub fn convolve(params: &Params, first: &[f64], second: &[f64], bias: &[f64]) -> Vec<f64> {
    let (shapes, [a, b, written]) = (shapes(params), roles(params.pass));
    let channel = |shape: [usize; 5], at: usize| at / (shape[2] * shape[3] * shape[4]) % shape[1];
    let mut result = vec![0.0; shapes[written].iter().product()];
    for_each_product(params, |at| result[at[written]] += first[at[a]] * second[at[b]]);
    if params.bias && params.pass == Pass::WeightGrad {
        let mut sums = vec![0.0; params.out_channels];
        second.iter().enumerate().for_each(|(at, value)| sums[channel(shapes[0], at)] += value);
        result.extend(sums);
    } else if params.bias {
        result
            .iter_mut()
            .enumerate()
            .for_each(|(at, value)| *value += bias[channel(shapes[written], at)]);
    }
    result
}
