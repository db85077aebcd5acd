//! The `conv` command.

mod layer;

use std::path::PathBuf;

use anyhow::Result;
use tilekit::conv::{Layout, Pass, Plan};
use tilekit::{Context, Floats};

use self::layer::Layer;
use crate::files::tensor::{Tensor, with_values};
use crate::files::tensors::{self, Entry, Tensors};
use crate::files::{about, check_output};
use crate::flags::{PlanFlags, RunFlags};
use crate::report::Report;
use crate::timing;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .safetensors file of channels-first tensors: `input`, `weight`, `grad_output` and an
    /// optional `bias`, as the pass needs them. Its metadata may give `stride`, `dilation`,
    /// `groups`, and `padding` or `padding_lower` and `padding_upper`.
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
    let options = arguments.plan.apply(arguments.run.options()?);
    check_output(&arguments.out, "safetensors", [&arguments.input])?;
    let file = Tensors::read(&arguments.input)?;
    let (plan, timing, results) = about(&arguments.input, || {
        let mut layer = Layer::read(&file, pass)?;
        if arguments.channels_last {
            layer.params.layout = Layout::ChannelsLast;
            layer.operands = layer.operands.map(to_channels_last);
        }
        let plan = Plan::new(&layer.params, &options)?;
        let mut results = layer.blank_results()?;
        let call = [call::<3>, call::<4>, call::<5>][layer.params.axes.len() - 1];
        let timing = timing::time(
            &arguments.run,
            plan.scratch_bytes(),
            arguments.plan.explain,
            |context| call(&plan, &layer, &mut results, context),
        )?;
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

fn call<const N: usize>(
    plan: &Plan,
    layer: &Layer,
    results: &mut [(&str, Tensor)],
    context: &mut Context,
) -> tilekit::Result<()> {
    fn shape<const N: usize>(tensor: &Tensor) -> [usize; N] {
        std::array::from_fn(|axis| tensor.shape[axis])
    }
    let [first, second] = layer.operands.each_ref().map(|tensor| tensor.view::<N>(shape(tensor)));
    let (first, second): (Floats<N>, Floats<N>) = (first?, second?);
    let bias = layer.bias.as_ref().map(|bias| bias.view(shape(bias))).transpose()?;
    let mut results = results.iter_mut().map(|(_, tensor)| tensor);
    let result = results.next().expect("every pass has a result");
    let result = result.view_mut::<N>(shape(result))?;
    match layer.params.pass {
        Pass::Forward => plan.forward(first, second, bias, result, context),
        Pass::InputGrad => plan.input_grad(first, second, bias, result, context),
        _ => {
            let bias = results.next().map(|bias| bias.view_mut(shape(bias))).transpose()?;
            plan.weight_grad(first, second, result, bias, context)
        }
    }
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
