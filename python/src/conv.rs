//! The three passes of a convolution, for `tilekit.torch`.

use pyo3::prelude::*;
use tilekit::conv::{Axis, Layout, Params, Pass, Plan};

use crate::arrays::Array;
use crate::errors::{Result, Whole, choose, natural, value_error};
use crate::{plans, runtime};

const PASSES: [(&str, Pass); 3] =
    [("output", Pass::Forward), ("input", Pass::InputGrad), ("weight", Pass::WeightGrad)];

/// The tensors of a forward convolution or their gradients, with their axes in PyTorch's order.
struct Operands<'py> {
    input: Array<'py>,
    weight: Array<'py>,
    output: Array<'py>,
    bias: Option<Array<'py>>,
}

/// Computes the operand that `writes` names from the other two.
///
/// `steps` has five numbers for each spatial axis: the stride, the dilation, the padding at the
/// lower and the upper end, and the positions that the output leaves out at its upper end.
#[pyfunction]
pub fn convolve<'py>(
    writes: &str,
    operands: [Bound<'py, PyAny>; 3],
    bias: Option<&Bound<'py, PyAny>>,
    steps: Vec<Whole>,
    groups: Whole,
    channels_last: bool,
    threads: Whole,
) -> Result<()> {
    let (py, pass) = (operands[0].py(), choose("writes", writes, &PASSES)?);
    let array = |object, name| match name == writes {
        true => Array::of_output(object, name),
        false => Array::of_floats(object, name),
    };
    let operands = Operands {
        input: array(&operands[0], "input")?,
        weight: array(&operands[1], "weight")?,
        output: array(&operands[2], "output")?,
        bias: bias.map(|bias| Array::of_floats(bias, "bias")).transpose()?,
    };
    let layout = if channels_last { Layout::ChannelsLast } else { Layout::ChannelsFirst };
    let params = operands.params(layout, &steps)?.groups(natural("groups", groups)?).pass(pass);
    let axes = params.axes.len();
    let kept = plans::kept(py, params, &plans::options(threads)?, Plan::new)?;
    match axes {
        1 => operands.run::<3>(py, &kept),
        2 => operands.run::<4>(py, &kept),
        _ => operands.run::<5>(py, &kept),
    }
}

impl Operands<'_> {
    fn params(&self, layout: Layout, steps: &[Whole]) -> Result<Params> {
        let ([batch, in_channels, field @ ..], [out_channels, _, kernel @ ..]) =
            (self.input.shape(), self.weight.shape())
        else {
            return Err(value_error("input and weight need a batch and channels"));
        };
        let mut axes = Vec::new();
        for ((&input, &kernel), &[stride, dilation, lower, upper, left_out]) in
            field.iter().zip(kernel).zip(steps.as_chunks().0)
        {
            let mut axis = Axis::new(input, kernel)
                .stride(natural("stride", stride)?)
                .dilation(natural("dilation", dilation)?)
                .padding(natural("padding", lower)?, natural("padding", upper)?);
            axis.output_transform.truncate = [0, natural("output_padding", left_out)?];
            axes.push(axis);
        }
        let params = Params::new(layout, *batch, *in_channels, *out_channels, &axes);
        Ok(params.bias(self.bias.is_some()))
    }

    fn run<const N: usize>(self, py: Python, kept: &plans::Kept<Params, Plan>) -> Result<()> {
        let (Self { mut input, mut weight, mut output, bias }, plan) = (self, &kept.plan);
        let bias = bias.as_ref().map(Array::floats::<1>).transpose()?;
        let mut order: [usize; N] = std::array::from_fn(|axis| axis);
        if plan.params().layout == Layout::ChannelsLast {
            order[1..].rotate_left(1);
        }
        match plan.params().pass {
            Pass::Forward => {
                let (from, weight) = (input.floats()?, weight.floats()?.permute(order));
                let to = output.floats_mut()?.permute(order);
                runtime::run_for_torch(py, kept.needs, |context| {
                    plan.forward(from.permute(order), weight, bias, to, context)
                })
            }
            Pass::InputGrad => {
                let (from, weight) = (output.floats()?, weight.floats()?.permute(order));
                let to = input.floats_mut()?.permute(order);
                runtime::run_for_torch(py, kept.needs, |context| {
                    plan.input_grad(from.permute(order), weight, bias, to, context)
                })
            }
            _ => {
                let [input, output] = [input.floats()?, output.floats()?];
                let to = weight.floats_mut()?.permute(order);
                runtime::run_for_torch(py, kept.needs, |context| {
                    plan.weight_grad(input.permute(order), output.permute(order), to, None, context)
                })
            }
        }
    }
}
