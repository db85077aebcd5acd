//! What a layer does, whatever its input's size.

use tilekit_codelets::conv::Activation;

use super::{Axis, Layout, PaddingMode, Params, Pass};
use crate::{ArgumentError, Result};

/// The settings of a [`Layer`](super::Layer). Its channels and its kernel come from the weights' shape.
///
/// A list has a number for each spatial axis, or one number for all of them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LayerParams {
    /// The order of every tensor's axes.
    pub layout: Layout,
    /// The groups. The default is one.
    pub groups: usize,
    /// The default is one.
    pub stride: Vec<usize>,
    /// The default is one.
    pub dilation: Vec<usize>,
    /// The lower and the upper padding. The default is none.
    pub padding: [Vec<usize>; 2],
    /// What the padding holds. A transposed convolution takes only zeros.
    pub padding_mode: PaddingMode,
    /// For a transposed convolution, PyTorch's `output_padding`.
    pub transposed: Option<Vec<usize>>,
    /// Applied last, after the bias and any residual.
    pub activation: Activation,
    /// Whether plans may use a [Winograd method](Params::winograd). The default is true.
    pub winograd: bool,
    /// The most plans that the layer keeps, at least one. The default is 16.
    pub max_plans: usize,
}

impl LayerParams {
    /// A convolution with the defaults of all fields.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            groups: 1,
            stride: vec![1],
            dilation: vec![1],
            padding: [vec![0], vec![0]],
            padding_mode: PaddingMode::Zeros,
            transposed: None,
            activation: Activation::Identity,
            winograd: true,
            max_plans: 16,
        }
    }

    /// Splits both kinds of channel into `groups` independent convolutions.
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Sets how far the kernel moves from one output to the next.
    #[must_use]
    pub fn stride(self, stride: &[usize]) -> Self {
        Self { stride: stride.to_vec(), ..self }
    }

    /// Sets how far apart the kernel's taps are.
    #[must_use]
    pub fn dilation(self, dilation: &[usize]) -> Self {
        Self { dilation: dilation.to_vec(), ..self }
    }

    /// Sets the padding before and after the input.
    #[must_use]
    pub fn padding(self, lower: &[usize], upper: &[usize]) -> Self {
        Self { padding: [lower.to_vec(), upper.to_vec()], ..self }
    }

    /// Sets what the padding holds.
    #[must_use]
    pub fn padding_mode(self, padding_mode: PaddingMode) -> Self {
        Self { padding_mode, ..self }
    }

    /// Makes it a transposed convolution. As in PyTorch, the weights' first axis then counts the
    /// channels of the layer's input, and their channel axis the output's channels of one group.
    #[must_use]
    pub fn transposed(self, output_padding: &[usize]) -> Self {
        Self { transposed: Some(output_padding.to_vec()), ..self }
    }

    /// Sets the activation.
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Allows or forbids the Winograd methods.
    #[must_use]
    pub fn winograd(self, winograd: bool) -> Self {
        Self { winograd, ..self }
    }

    /// Sets the most plans that the layer keeps.
    #[must_use]
    pub fn max_plans(self, max_plans: usize) -> Self {
        Self { max_plans, ..self }
    }

    /// The pass that the layer is on `input`, for weights of the same rank.
    pub(super) fn pass(&self, input: &[usize], weight: &[usize], bias: bool) -> Result<Params> {
        let ((batch, _, field), (outs, ins, kernel)) =
            (self.layout.parts(input), self.layout.parts(weight));
        let mut axes = Vec::new();
        for index in 0..field.len() {
            let own = |name, list: &[usize]| match *list {
                [all] => Ok(all),
                _ if list.len() == field.len() => Ok(list[index]),
                _ => Err(ArgumentError::value(
                    name,
                    list.len(),
                    "a list of one number, or of one for each axis",
                )),
            };
            let axis = Axis::new(field[index], kernel[index])
                .stride(own("stride", &self.stride)?)
                .dilation(own("dilation", &self.dilation)?)
                .padding(own("padding", &self.padding[0])?, own("padding", &self.padding[1])?)
                .padding_mode(self.padding_mode);
            axes.push(match &self.transposed {
                Some(extra) => axis.opposite(index, own("output_padding", extra)?)?,
                None => axis,
            });
        }
        let pass = if self.transposed.is_some() { Pass::InputGrad } else { Pass::Forward };
        let params = Params::new(self.layout, batch, ins.saturating_mul(self.groups), outs, &axes);
        Ok(params
            .groups(self.groups)
            .pass(pass)
            .bias(bias)
            .reuse_weight(true)
            .winograd(self.winograd))
    }
}
