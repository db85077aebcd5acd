//! The smallest engine that runs the networks: a list of steps between a few buffers.

use std::error::Error;
use std::time::Instant;

use safetensors::SafeTensors;
use serde_json::Value;
use tilekit::conv::{self, Activation, Layer, LayerParams, Layout};
use tilekit::{Executor, Options, Scratch, View, ViewMut};

use crate::pooling;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// From channels first, as in the file, to channels last.
const TO_LAST: [usize; 4] = [0, 2, 3, 1];

enum Operation {
    Convolution { layer: Box<Layer>, accumulates: bool },
    MaxPool,
    Mean,
}

struct Step {
    operation: Operation,
    /// The numbers of the buffers. A step without a source reads the image.
    from: Option<usize>,
    to: usize,
    input: [usize; 4],
    output: [usize; 4],
    fastest_seconds: f64,
}

pub struct Network {
    image: (Vec<f32>, [usize; 4]),
    steps: Vec<Step>,
    buffers: [Buffer; 3],
    scratch: Scratch,
}

/// Room for activations that begin on a cache line, as those of the peers do.
#[derive(Default)]
struct Buffer(Vec<f32>);

impl Buffer {
    const SLACK: usize = 16;

    fn holding(&mut self, shape: [usize; 4]) -> &mut [f32] {
        let len = shape.iter().product::<usize>();
        if self.0.len() < len + Self::SLACK {
            self.0.resize(len + Self::SLACK, 0.0);
        }
        let start = self.0.as_ptr().align_offset(Self::SLACK * size_of::<f32>());
        &mut self.0[start..start + len]
    }
}

/// The values, and the shape with ones for the axes that it lacks.
pub fn tensor(file: &SafeTensors, name: &str) -> Result<(Vec<f32>, [usize; 4])> {
    let tensor = file.tensor(name)?;
    let values = tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    Ok((values, std::array::from_fn(|axis| tensor.shape().get(axis).copied().unwrap_or(1))))
}

fn layer(file: &SafeTensors, step: &Value, options: &Options) -> Result<Layer> {
    let number =
        |key: &str| step[key].as_u64().map(|number| number as usize).ok_or(format!("no {key}"));
    let name = step["name"].as_str().ok_or("no name")?;
    let ((weight, shape), (bias, _)) =
        (tensor(file, &format!("{name}.weight"))?, tensor(file, &format!("{name}.bias"))?);
    let activation = match step["activation"].as_str() {
        Some("relu") => Activation::RELU,
        Some("relu6") => Activation::RELU6,
        _ => Activation::Identity,
    };
    let params = LayerParams::new(Layout::ChannelsLast)
        .stride(&[number("stride")?])
        .padding(&[shape[2] / 2], &[shape[2] / 2])
        .groups(number("groups")?)
        .activation(activation);
    Ok(Layer::new(
        &params,
        View::new(&weight, shape)?.permute(TO_LAST),
        conv::bias(&bias),
        options,
    )?)
}

impl Network {
    pub fn new(file: &SafeTensors, described: &[Value], options: &Options) -> Result<Self> {
        let image = tensor(file, "image")?;
        let (mut steps, mut shapes, mut bytes) = (Vec::new(), [[0; 4]; 3], 0);
        for step in described {
            let [from, to] =
                ["source", "target"].map(|key| step[key].as_u64().map(|number| number as usize));
            let input @ [batch, height, width, channels] =
                from.map_or(TO_LAST.map(|axis| image.1[axis]), |from| shapes[from]);
            let (operation, output) = match step["kind"].as_str() {
                Some("max-pool") => {
                    (Operation::MaxPool, [batch, height.div_ceil(2), width.div_ceil(2), channels])
                }
                Some("mean") => (Operation::Mean, [batch, 1, 1, channels]),
                _ => {
                    let (layer, accumulates) =
                        (Box::new(layer(file, step, options)?), step["accumulates"] == true);
                    bytes = layer.scratch_bytes(input)?.max(bytes);
                    let output = layer.output_dims(input)?;
                    (Operation::Convolution { layer, accumulates }, output)
                }
            };
            let to = to.ok_or("no target")?;
            shapes[to] = output;
            steps.push(Step { operation, from, to, input, output, fastest_seconds: f64::INFINITY });
        }
        let mut buffers: [Buffer; 3] = Default::default();
        steps.iter().for_each(|step| _ = buffers[step.to].holding(step.output));
        Ok(Self { image, steps, buffers, scratch: Scratch::new(bytes)? })
    }

    /// Gives the logits. The image is channels-first, as the peers get it.
    pub fn run(&mut self, executor: &dyn Executor) -> Result<&[f32]> {
        let context = &mut self.scratch.context().executor(executor);
        for step in &mut self.steps {
            let (start, mut target) = (Instant::now(), std::mem::take(&mut self.buffers[step.to]));
            let input = match step.from {
                Some(from) => View::new(self.buffers[from].holding(step.input), step.input)?,
                None => View::new(&self.image.0, self.image.1)?.permute(TO_LAST),
            };
            let output = ViewMut::new(target.holding(step.output), step.output)?;
            match &step.operation {
                Operation::Convolution { layer, accumulates: true } => {
                    layer.accumulate(input, output, context)?
                }
                Operation::Convolution { layer, .. } => layer.run(input, output, context)?,
                Operation::MaxPool => pooling::max(input, output),
                Operation::Mean => pooling::mean(input, output),
            }
            self.buffers[step.to] = target;
            step.fastest_seconds = step.fastest_seconds.min(start.elapsed().as_secs_f64());
        }
        let last = self.steps.last().ok_or("no steps")?;
        Ok(self.buffers[last.to].holding(last.output))
    }

    /// The least seconds that each step has taken.
    pub fn fastest_steps(&self) -> Vec<f64> {
        self.steps.iter().map(|step| step.fastest_seconds).collect()
    }
}
