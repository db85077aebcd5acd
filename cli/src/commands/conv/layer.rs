//! The convolution that a file's tensors and metadata describe.

use anyhow::{Context, Result, bail, ensure};
use tilekit::conv::{Axis, Layout, PaddingMode, Params, Pass};

use crate::files::tensor::Tensor;
use crate::files::tensors::Tensors;

/// Keys of other libraries, which would otherwise be passed over for a default.
const FOREIGN_KEYS: [(&str, &str); 5] = [
    ("strides", "stride"),
    ("dilations", "dilation"),
    ("group", "groups"),
    ("pads", "padding_lower` and `padding_upper"),
    ("output_padding", "input_shape"),
];

pub struct Layer {
    pub params: Params,
    /// The two tensors that the pass reads, in the order of its arguments.
    pub operands: [Tensor; 2],
    pub bias: Option<Tensor>,
}

/// Whole numbers as Python or JSON prints them, with or without brackets.
fn numbers(file: &Tensors, key: &str) -> Result<Option<Vec<usize>>> {
    let Some(text) = file.metadata(key) else { return Ok(None) };
    let list = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']);
    let words = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    let parsed = words.map(str::parse).collect::<Result<_, _>>().ok();
    parsed
        .map(Some)
        .with_context(|| format!("metadata `{key}` is {text:?}, expected whole numbers"))
}

/// `count` numbers, or one that stands for all.
fn per_axis(file: &Tensors, key: &str, count: usize, default: &[usize]) -> Result<Vec<usize>> {
    match numbers(file, key)?.as_deref().unwrap_or(default) {
        &[value] => Ok(vec![value; count]),
        values if values.len() == count => Ok(values.to_vec()),
        values => bail!("metadata `{key}` is {values:?}, expected a list of length {count}"),
    }
}

fn check_rank(what: &str, shape: &[usize], rank: usize) -> Result<()> {
    ensure!(shape.len() == rank, "{what} has the shape {shape:?}, expected {rank} axes");
    Ok(())
}

/// The shape of a tensor that the pass does not read: from the metadata, the tensor or its gradient.
fn stated_shape(file: &Tensors, name: &str, rank: usize) -> Result<Option<Vec<usize>>> {
    let tensor =
        [name.to_owned(), format!("grad_{name}")].into_iter().find(|name| file.contains(name));
    let shape = match (numbers(file, &format!("{name}_shape"))?, tensor) {
        (Some(shape), _) => shape,
        (None, Some(tensor)) => file.floats(&tensor)?.shape,
        (None, None) => return Ok(None),
    };
    check_rank(&format!("`{name}`"), &shape, rank)?;
    Ok(Some(shape))
}

/// The least input that gives `outputs`.
fn least_input(axis: &Axis, outputs: usize) -> usize {
    let reach = |count: usize, step: usize| count.saturating_sub(1).saturating_mul(step);
    let span = reach(outputs, axis.output_transform.stride)
        .saturating_add(reach(axis.kernel, axis.kernel_transform.dilation))
        .saturating_add(1);
    axis.input_transform.padding.into_iter().fold(span, usize::saturating_sub)
}

/// By PyTorch's names.
fn padding_mode(file: &Tensors) -> Result<PaddingMode> {
    Ok(match file.metadata("padding_mode").unwrap_or("zeros").trim() {
        "zeros" => PaddingMode::Zeros,
        "reflect" => PaddingMode::Reflect,
        "replicate" => PaddingMode::Replicate,
        "circular" => PaddingMode::Circular,
        other => bail!(
            "metadata `padding_mode` is {other:?}, expected zeros, reflect, replicate or circular"
        ),
    })
}

fn axes(file: &Tensors, kernel: &[usize]) -> Result<Vec<Axis>> {
    let list = |key, default: &[usize]| per_axis(file, key, kernel.len(), default);
    let (stride, dilation, padding) =
        (list("stride", &[1])?, list("dilation", &[1])?, list("padding", &[0])?);
    let (lower, upper) = (list("padding_lower", &padding)?, list("padding_upper", &padding)?);
    let mode = padding_mode(file)?;
    let axis = |i: usize| {
        let axis = Axis::new(0, kernel[i]).stride(stride[i]).dilation(dilation[i]);
        axis.padding(lower[i], upper[i]).padding_mode(mode)
    };
    Ok((0..kernel.len()).map(axis).collect())
}

impl Layer {
    pub fn read(file: &Tensors, pass: Pass) -> Result<Self> {
        for (foreign, ours) in FOREIGN_KEYS {
            ensure!(
                file.metadata(foreign).is_none(),
                "metadata `{foreign}` is not read: use `{ours}`"
            );
        }
        let names = match pass {
            Pass::Forward => ["input", "weight"],
            Pass::InputGrad => ["grad_output", "weight"],
            _ => ["input", "grad_output"],
        };
        let operands = [file.floats(names[0])?, file.floats(names[1])?];
        let [first, second] = operands.each_ref().map(|tensor| &tensor.shape);
        let rank = first.len();
        ensure!(
            (3..=5).contains(&rank),
            "`{}` has the shape {first:?}, expected [batch, channels] and 1 to 3 spatial axes",
            names[0]
        );
        check_rank(&format!("`{}`", names[1]), second, rank)?;
        let weight = match pass {
            Pass::WeightGrad => stated_shape(file, "weight", rank)?.context(
                "the kernel's size is unknown: add `weight`, or the metadata `weight_shape`",
            )?,
            _ => second.clone(),
        };
        let (mut axes, groups) = (axes(file, &weight[2..])?, per_axis(file, "groups", 1, &[1])?[0]);
        let input = match pass {
            Pass::InputGrad => stated_shape(file, "input", rank)?.unwrap_or_else(|| {
                let field =
                    axes.iter().zip(&first[2..]).map(|(axis, &outputs)| least_input(axis, outputs));
                [first[0], weight[1].saturating_mul(groups)].into_iter().chain(field).collect()
            }),
            _ => first.clone(),
        };
        axes.iter_mut().zip(&input[2..]).for_each(|(axis, &extent)| axis.input = extent);
        let bias = (pass == Pass::Forward && file.contains("bias"))
            .then(|| file.floats("bias"))
            .transpose()?;
        let params = Params::new(Layout::ChannelsFirst, input[0], input[1], weight[0], &axes);
        let params =
            params.groups(groups).pass(pass).bias(bias.is_some() || pass == Pass::WeightGrad);

        let check = |name: &str, found: &[usize], expected: Vec<usize>| {
            ensure!(
                found == expected,
                "`{name}` has the shape {found:?}, but an input of {input:?} with groups {groups} needs {expected:?}"
            );
            Ok(())
        };
        check("weight", &weight, params.weight_shape()?)?;
        if let Some(at) = names.iter().position(|&name| name == "grad_output") {
            check("grad_output", &operands[at].shape, params.output_shape()?)?;
        }
        if let Some(bias) = &bias {
            check("bias", &bias.shape, vec![weight[0]])?;
        }
        Ok(Self { params, operands, bias })
    }

    /// The tensors that the pass writes, of the first operand's type.
    pub fn blank_results(&self) -> Result<Vec<(&'static str, Tensor)>> {
        let params = &self.params;
        let shapes = match params.pass {
            Pass::Forward => vec![("output", params.output_shape()?)],
            Pass::InputGrad => vec![("grad_input", params.input_shape()?)],
            _ => vec![
                ("grad_weight", params.weight_shape()?),
                ("grad_bias", vec![params.out_channels]),
            ],
        };
        let blank = |(name, shape): (_, Vec<_>)| {
            Ok((name, Tensor::zeros(self.operands[0].element_type(), &shape)?))
        };
        shapes.into_iter().map(blank).collect()
    }
}
