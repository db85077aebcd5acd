//! The `conv` command.

mod aligned;
mod layer;

use std::path::PathBuf;

use anyhow::Result;
use tilekit::Context;
use tilekit::conv::{Layout, Pass, Plan, Weight};

use self::aligned::Aligned;
use self::layer::Layer;
use crate::files::tensor::{Tensor, with_values};
use crate::files::tensors::{self, Entry, Tensors};
use crate::files::{about, check_output};
use crate::flags::{PlanFlags, RunFlags, UsageError};
use crate::report::Report;
use crate::timing::{self, Timing};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .safetensors file of channels-first tensors: `input`, `weight`, `grad_output` and an
    /// optional `bias`, as the pass needs them. Its metadata may give `stride`, `dilation`,
    /// `groups`, `padding_mode`, and `padding` or `padding_lower` and `padding_upper`.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The .safetensors file to write.
    #[arg(long, value_name = "OUT")]
    out: PathBuf,
    /// What to compute: `output`; `grad_input`; or `grad_weight` and `grad_bias`.
    #[arg(long, value_enum, ignore_case = true, default_value = "forward")]
    pass: PassName,
    /// Runs on channels-last tensors in memory. The files stay channels-first.
    #[arg(long)]
    channels_last: bool,
    /// Lets the planner choose a Winograd method, which is faster but not exact on whole numbers.
    #[arg(long)]
    winograd: bool,
    /// Transforms the weights before the clock starts. The weight gradient reads none.
    #[arg(long)]
    reuse_weight: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    plan: PlanFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PassName {
    Forward,
    InputGrad,
    WeightGrad,
}

pub fn run(arguments: &Arguments) -> Result<String> {
    let pass = match arguments.pass {
        PassName::Forward => Pass::Forward,
        PassName::InputGrad => Pass::InputGrad,
        PassName::WeightGrad => Pass::WeightGrad,
    };
    if arguments.reuse_weight && pass == Pass::WeightGrad {
        let message = "--reuse-weight does not go with --pass weight-grad, which reads no weights";
        return Err(UsageError(message.into()).into());
    }
    let options = arguments.plan.apply(arguments.run.options()?);
    check_output(&arguments.out, "safetensors", [&arguments.input])?;
    let file = Tensors::read(&arguments.input)?;
    let (plan, timing, results) = about(&arguments.input, || {
        let mut layer = Layer::read(&file, pass)?;
        if arguments.channels_last {
            layer.params.layout = Layout::ChannelsLast;
            layer.operands = layer.operands.map(to_channels_last);
        }
        layer.params.winograd = arguments.winograd;
        layer.params.reuse_weight = arguments.reuse_weight;
        let plan = Plan::new(&layer.params, &options)?;
        let (names, results): (Vec<_>, Vec<_>) = layer.blank_results()?.into_iter().unzip();
        let mut results: Vec<_> = results.into_iter().map(Aligned::new).collect();
        let time = [time::<3>, time::<4>, time::<5>][layer.params.axes.len() - 1];
        let timing = time(arguments, &plan, layer, &mut results)?;
        let mut results: Vec<_> =
            names.into_iter().zip(results.into_iter().map(Aligned::into_tensor)).collect();
        if arguments.channels_last {
            let (name, tensor) = results.remove(0);
            results.insert(0, (name, to_channels_first(tensor)));
        }
        Ok((plan, timing, results))
    })?;
    let entries: Vec<_> =
        results.iter().map(|(name, tensor)| (*name, Entry::Floats(tensor))).collect();
    tensors::write(&arguments.out, &entries)?;

    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.plan(plan.scratch_bytes(), &timing, &plan, plan.estimate(), plan.program());
    report.field("pass", pass.to_string()).field("layout", plan.params().layout.to_string());
    for (name, tensor) in &results {
        report.line(format!("{name} {:?}, {}", tensor.shape, tensor.element_type()));
        report.field(&format!("{name}_shape"), tensor.shape.clone());
    }
    Ok(report.finish())
}

/// Runs the plan on tensors of `N` axes.
fn time<const N: usize>(
    arguments: &Arguments,
    plan: &Plan,
    layer: Layer,
    results: &mut [Aligned],
) -> Result<Timing> {
    let ([first, second], bias) = (layer.operands.map(Aligned::new), layer.bias.map(Aligned::new));
    let (first, second) = (first.view::<N>()?, second.view::<N>()?);
    let bias = bias.as_ref().map(Aligned::view).transpose()?;
    let transformed = arguments.reuse_weight.then(|| plan.transform_weight(second)).transpose()?;
    let weight = transformed.as_ref().map_or(second.into(), Weight::from);
    let (result, others) = results.split_first_mut().expect("every pass has a result");
    let call = |context: &mut Context| match layer.params.pass {
        Pass::Forward => plan.forward(first, weight, bias, result.view_mut()?, context),
        Pass::InputGrad => plan.input_grad(first, weight, bias, result.view_mut()?, context),
        _ => {
            let bias = others.first_mut().map(Aligned::view_mut).transpose()?;
            plan.weight_grad(first, second, result.view_mut()?, bias, context)
        }
    };
    timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, call)
}

/// Transposes each of the matrices, of `rows` rows, that the tensor's outermost axis counts.
fn transpose(tensor: &mut Tensor, rows: usize) {
    if tensor.shape.contains(&0) {
        return;
    }
    let size: usize = tensor.shape[1..].iter().product();
    with_values!(&mut tensor.values, |values| {
        for matrix in values.chunks_exact_mut(size) {
            for (row, old) in matrix.to_vec().chunks_exact(size / rows).enumerate() {
                old.iter()
                    .enumerate()
                    .for_each(|(column, &value)| matrix[column * rows + row] = value);
            }
        }
    });
}

fn to_channels_last(mut tensor: Tensor) -> Tensor {
    let channels = tensor.shape[1];
    transpose(&mut tensor, channels);
    tensor.shape[1..].rotate_left(1);
    tensor
}

fn to_channels_first(mut tensor: Tensor) -> Tensor {
    tensor.shape[1..].rotate_right(1);
    let positions = tensor.shape[2..].iter().product();
    transpose(&mut tensor, positions);
    tensor
}
