//! A four-layer convolutional recogniser, trained by gradient descent with momentum.

use candle_core::{Device, Error, Result, Tensor, Var};
use fastrand::Rng;
use tilekit::beam::{self, Config};
use tilekit::conv::{Axis, Layout, Params};

use crate::conv::Conv1d;
use crate::ctc::ctc_loss;
use crate::data::{CLASSES, FEATURES, FRAMES, normal};
use crate::view::with_view;

/// The samples of a step.
pub const BATCH: usize = 16;

/// Each layer's output channels, taps and stride.
const LAYERS: [(usize, usize, usize); 4] = [(64, 5, 2), (64, 5, 1), (64, 5, 1), (CLASSES, 1, 1)];
const MOMENTUM: f64 = 0.9;

/// Whose convolution the layers use. The loss is tilekit's either way, since candle has none.
#[derive(Clone, Copy, Debug)]
pub enum Convolution {
    /// [`Conv1d`].
    Tilekit,
    /// [`Tensor::conv1d`].
    Candle,
    /// The same on one sample at a time. In candle 0.11, a larger batch gets wrong weight gradients.
    CandleBySample,
}

/// The parameters are each layer's weights and then its bias.
pub struct Recogniser {
    convolution: Convolution,
    layers: Vec<Conv1d>,
    parameters: Vec<Var>,
    velocities: Vec<Tensor>,
}

impl Recogniser {
    /// Always starts from the same weights.
    pub fn new(convolution: Convolution) -> Result<Self> {
        let (mut rng, mut layers, mut parameters) = (Rng::with_seed(1), Vec::new(), Vec::new());
        let (mut ins, mut frames) = (FEATURES, FRAMES);
        for (outs, taps, stride) in LAYERS {
            let axis = Axis::new(frames, taps).stride(stride).padding(taps / 2, taps / 2);
            layers.push(Conv1d::new(&Params::new(
                Layout::ChannelsFirst,
                BATCH,
                ins,
                outs,
                &[axis],
            ))?);
            let scale = ((ins * taps) as f32).sqrt().recip();
            let weights = (0..outs * ins * taps).map(|_| scale * normal(&mut rng)).collect();
            parameters.push(Var::from_vec(weights, (outs, ins, taps), &Device::Cpu)?);
            parameters.push(Var::from_vec(vec![0f32; outs], (1, outs, 1), &Device::Cpu)?);
            (ins, frames) = (outs, frames.div_ceil(stride));
        }
        let velocities =
            parameters.iter().map(|values| values.zeros_like()).collect::<Result<_>>()?;
        Ok(Self { convolution, layers, parameters, velocities })
    }

    /// `[frames, BATCH, CLASSES]`, as a transposed view.
    fn logits(&self, features: &Tensor) -> Result<Tensor> {
        let mut values = features.clone();
        for (index, (_, taps, stride)) in LAYERS.into_iter().enumerate() {
            let (weights, bias) = (&self.parameters[2 * index], &self.parameters[2 * index + 1]);
            let input = if index == 0 { values } else { values.relu()? };
            let candle =
                |input: &Tensor| input.conv1d(weights, taps / 2, stride, 1, 1)?.broadcast_add(bias);
            values = match self.convolution {
                Convolution::Tilekit => self.layers[index].apply(&input, weights, bias)?,
                Convolution::Candle => candle(&input)?,
                Convolution::CandleBySample => {
                    let samples = input.chunk(BATCH, 0)?;
                    Tensor::cat(&samples.iter().map(candle).collect::<Result<Vec<_>>>()?, 0)?
                }
            };
        }
        values.permute((2, 0, 1))
    }

    /// The loss, and its gradient for each parameter.
    pub fn gradients(&self, features: &Tensor, targets: &[Vec<u32>]) -> Result<(f32, Vec<Tensor>)> {
        let loss = ctc_loss(&self.logits(features)?, targets)?;
        let mut gradients = loss.backward()?;
        let gradients = self.parameters.iter().filter_map(|values| gradients.remove(values));
        Ok((loss.to_scalar()?, gradients.collect()))
    }

    /// Learns from one batch, and gives its loss.
    pub fn step(&mut self, features: &Tensor, targets: &[Vec<u32>], rate: f64) -> Result<f32> {
        let (loss, gradients) = self.gradients(features, targets)?;
        for ((values, velocity), gradient) in
            self.parameters.iter().zip(&mut self.velocities).zip(gradients)
        {
            *velocity = ((&*velocity * MOMENTUM)? + gradient)?.detach();
            values.set(&values.sub(&(&*velocity * rate)?)?)?;
        }
        Ok(loss)
    }

    /// The most probable labels of each sample, by beam search.
    pub fn recognise(&self, features: &Tensor) -> Result<Vec<Vec<u32>>> {
        with_view(&self.logits(features)?, |logits| {
            let decode = |item| {
                let decoded = beam::decode(
                    logits.index_axis(1, item),
                    &Config::new(16),
                    None,
                    &tilekit::Options::new(),
                );
                let best = decoded.map_err(Error::wrap)?.hypotheses.into_iter().next();
                Ok(best.map_or_else(Vec::new, |best| best.ids().collect()))
            };
            (0..BATCH).map(decode).collect()
        })
    }
}
