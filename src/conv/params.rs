//! What to convolve.

use std::fmt;

use super::axis::Axis;
use super::plan::geometry::Relation;
use super::plan::problem::Problem;
use super::{ConvError, MAX_EXTENT};
use crate::arrays::array_of;
use crate::plan::sizes::product;
use crate::{ArgumentError, Result};

/// The most elements of a tensor, whose size as `f32` must fit `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / size_of::<f32>();

/// The order of a tensor's axes. Any strides are accepted; row-major ones are the fast case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Data is `[batch, channels, field…]` and weights are `[out, in / groups, kernel…]`.
    ChannelsFirst,
    /// Data is `[batch, field…, channels]` and weights are `[out, kernel…, in / groups]`.
    ChannelsLast,
}

/// Which tensor a plan computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// The output.
    #[default]
    Forward,
    /// The input's gradient, which is also transposed convolution.
    InputGrad,
    /// The gradients of the weights and the bias.
    WeightGrad,
}

/// One pass of a convolution. Whatever the pass, the fields describe the forward convolution.
///
/// ```
/// use tilekit::conv::{Axis, Layout, Params};
///
/// let axis = Axis::new(56, 3).stride(2).padding(1, 1);
/// let params = Params::new(Layout::ChannelsLast, 8, 32, 64, &[axis, axis]).groups(4);
/// assert_eq!(params.output_shape()?, [8, 28, 28, 64]);
/// assert_eq!(params.weight_shape()?, [64, 3, 3, 8]);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Params {
    /// The tensor to compute.
    pub pass: Pass,
    /// The order of every tensor's axes.
    pub layout: Layout,
    /// The items of the batch.
    pub batch: usize,
    /// The input's channels, over all groups.
    pub in_channels: usize,
    /// The output's channels, over all groups.
    pub out_channels: usize,
    /// The groups. As many as input channels make the convolution depthwise.
    pub groups: usize,
    /// One, two or three spatial axes, outermost first.
    pub axes: Vec<Axis>,
    /// Whether a bias is added to each channel that the pass writes. For the weight gradient,
    /// whether the bias's gradient is computed too.
    pub bias: bool,
    /// Whether runs take weights from [`Plan::transform_weight`](super::Plan::transform_weight).
    /// The weight gradient reads no weights, and refuses this.
    pub reuse_weight: bool,
    /// Whether the planner may choose a Winograd method, which multiplies less. Its results are
    /// not exact on whole numbers, and NaN or ±∞ in the input spreads to neighbouring results.
    /// It has such methods for the forward pass and the input gradient, at a stride of one.
    pub winograd: bool,
}

impl Layout {
    pub(super) fn name(self) -> &'static str {
        if self == Self::ChannelsFirst { "channels-first" } else { "channels-last" }
    }

    /// The shape of a tensor in this layout.
    pub(super) fn shape(self, outer: usize, channels: usize, field: &[usize]) -> [usize; 5] {
        let mut shape = [outer, 1, 1, 1, 1];
        let (at, from) = if self == Self::ChannelsFirst { (1, 2) } else { (1 + field.len(), 1) };
        shape[at] = channels;
        shape[from..from + field.len()].copy_from_slice(field);
        shape
    }

    /// The outer extent, the channels and the field of a shape of three axes or more.
    pub(super) fn parts(self, shape: &[usize]) -> (usize, usize, &[usize]) {
        let last = shape.len() - 1;
        match self {
            Self::ChannelsFirst => (shape[0], shape[1], &shape[2..]),
            Self::ChannelsLast => (shape[0], shape[last], &shape[1..last]),
        }
    }
}

/// The checked shapes of the tensors. Axes past the rank have extent one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Shapes {
    pub input: [usize; 5],
    pub weights: [usize; 5],
    pub output: [usize; 5],
}

impl Params {
    /// The forward pass of a convolution with one group and no bias.
    pub fn new(
        layout: Layout,
        batch: usize,
        in_channels: usize,
        out_channels: usize,
        axes: &[Axis],
    ) -> Self {
        let (pass, groups, axes) = (Pass::Forward, 1, axes.to_vec());
        Self {
            pass,
            layout,
            batch,
            in_channels,
            out_channels,
            groups,
            axes,
            bias: false,
            reuse_weight: false,
            winograd: false,
        }
    }

    /// Splits both kinds of channel into `groups` independent convolutions.
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Chooses the tensor to compute.
    #[must_use]
    pub fn pass(self, pass: Pass) -> Self {
        Self { pass, ..self }
    }

    /// Sets whether there is a bias.
    #[must_use]
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// Sets whether the weights are transformed once, ahead of the runs.
    #[must_use]
    pub fn reuse_weight(self, reuse_weight: bool) -> Self {
        Self { reuse_weight, ..self }
    }

    /// Allows or forbids the Winograd methods.
    #[must_use]
    pub fn winograd(self, winograd: bool) -> Self {
        Self { winograd, ..self }
    }

    /// The shape of the input and its gradient.
    ///
    /// # Errors
    /// If the parameters are invalid.
    pub fn input_shape(&self) -> Result<Vec<usize>> {
        Ok(self.check()?.0.input[..self.rank()].to_vec())
    }

    /// The shape of the weights and their gradient.
    ///
    /// # Errors
    /// If the parameters are invalid.
    pub fn weight_shape(&self) -> Result<Vec<usize>> {
        Ok(self.check()?.0.weights[..self.rank()].to_vec())
    }

    /// The shape of the output and its gradient.
    ///
    /// # Errors
    /// If the parameters are invalid.
    pub fn output_shape(&self) -> Result<Vec<usize>> {
        Ok(self.check()?.0.output[..self.rank()].to_vec())
    }

    /// [`input_shape`](Self::input_shape) as the array that a view takes.
    ///
    /// # Errors
    /// If the parameters are invalid, or the tensors do not have `N` axes.
    pub fn input_dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.dims(self.check()?.0.input)
    }

    /// [`weight_shape`](Self::weight_shape) as the array that a view takes.
    ///
    /// # Errors
    /// If the parameters are invalid, or the tensors do not have `N` axes.
    pub fn weight_dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.dims(self.check()?.0.weights)
    }

    /// [`output_shape`](Self::output_shape) as the array that a view takes.
    ///
    /// # Errors
    /// If the parameters are invalid, or the tensors do not have `N` axes.
    pub fn output_dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.dims(self.check()?.0.output)
    }

    fn dims<const N: usize>(&self, shape: [usize; 5]) -> Result<[usize; N]> {
        self.check_rank(N)?;
        Ok(array_of(|axis| shape[axis]))
    }

    /// The count of spatial axes has been checked.
    pub(super) fn check_rank(&self, rank: usize) -> Result<(), ArgumentError> {
        let expected = ["three axes", "four axes", "five axes"][self.axes.len() - 1];
        ArgumentError::check(rank == self.rank(), "rank of the tensors", rank, expected)
    }

    pub(super) fn rank(&self) -> usize {
        self.axes.len() + 2
    }

    pub(super) fn check(&self) -> Result<(Shapes, Problem)> {
        self.check_counts()?;
        let Self { pass, layout, batch, groups, bias, reuse_weight: reuses_weights, .. } = *self;
        let unused = 3 - self.axes.len();
        let (mut axes, mut outputs) = ([Axis::new(1, 1); 3], [1; 3]);
        for (index, axis) in self.axes.iter().enumerate() {
            axes[unused + index] = *axis;
            outputs[unused + index] = axis.output(index)?;
        }
        let (ins, outs) = (self.in_channels / groups, self.out_channels / groups);
        let inputs = [axes[0].input, axes[1].input, axes[2].input];
        let kernels = [axes[0].kernel, axes[1].kernel, axes[2].kernel];
        let shapes = Shapes {
            input: layout.shape(batch, self.in_channels, &inputs[unused..]),
            weights: layout.shape(self.out_channels, ins, &kernels[unused..]),
            output: layout.shape(batch, self.out_channels, &outputs[unused..]),
        };
        for &(name, shape) in &[
            ("the input's elements", shapes.input),
            ("the weights' elements", shapes.weights),
            ("the output's elements", shapes.output),
        ] {
            let elements = product(&array_of::<_, 5>(|axis| shape[axis].max(1)));
            ArgumentError::check_limit(name, elements, MAX_ELEMENTS)?;
        }
        let (ins, outs) = if pass == Pass::InputGrad { (outs, ins) } else { (ins, outs) };
        let axes = array_of(|axis| Relation::new(&axes[axis], outputs[axis], pass));
        let problem = Problem {
            pass,
            layout,
            filter_layout: layout,
            bias,
            reuses_weights,
            allows_winograd: self.winograd,
            is_layer: false,
            batch,
            groups,
            ins,
            outs,
            axes,
        };
        Ok((shapes, problem))
    }

    pub(super) fn check_counts(&self) -> Result<()> {
        let (rank, groups) = (self.axes.len(), self.groups);
        ArgumentError::check((1..=3).contains(&rank), "axes", rank, "1, 2 or 3 spatial axes")?;
        if self.reuse_weight && self.pass == Pass::WeightGrad {
            let expected = "false, since the weight gradient reads no weights";
            return Err(ArgumentError::mismatch("reuse_weight", "true", expected).into());
        }
        ArgumentError::check(groups > 0, "groups", groups, "at least 1")?;
        ArgumentError::check_limit("groups", groups, MAX_EXTENT)?;
        ArgumentError::check_limit("batch", self.batch, MAX_EXTENT)?;
        for &(name, tensor, channels) in &[
            ("in_channels", "input", self.in_channels),
            ("out_channels", "output", self.out_channels),
        ] {
            ArgumentError::check_limit(name, channels, MAX_EXTENT)?;
            if !channels.is_multiple_of(groups) {
                return Err(ConvError::Groups { tensor, channels, groups }.into());
            }
        }
        Ok(())
    }
}

impl Pass {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::InputGrad => "input-grad",
            Self::WeightGrad => "weight-grad",
        }
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
