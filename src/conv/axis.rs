//! One spatial axis: its extents and transforms.

use super::{ConvError, MAX_EXTENT, MAX_STEP};
use crate::{ArgumentError, Result};

/// What happens to the input or the kernel along one axis, in the order of the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Transform {
    /// The elements dropped from the lower and the upper end.
    pub truncate: [usize; 2],
    /// The distance between neighbours once zeros are put between them. One inserts none.
    pub dilation: usize,
    /// The zeros added at the lower and the upper end.
    pub padding: [usize; 2],
    /// Whether the result is reversed.
    pub flip: bool,
}

/// What happens to the output along one axis, in the order of the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct OutputTransform {
    /// The elements dropped from the lower and the upper end.
    pub truncate: [usize; 2],
    /// Every `stride`-th element is kept, from the first on.
    pub stride: usize,
    /// The zeros added at the lower and the upper end. The bias is added to them too.
    pub padding: [usize; 2],
}

/// One spatial axis of a convolution.
///
/// The methods set what PyTorch and ONNX offer. The fields hold everything else. An
/// [`ArgumentError`] about one of them has the axis's number as its position.
///
/// ```
/// use tilekit::conv::Axis;
///
/// let mut axis = Axis::new(224, 7).stride(2).padding(3, 3);
/// axis.kernel_transform.flip = true; // convolution proper, not correlation
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Axis {
    /// The input's extent.
    pub input: usize,
    /// The kernel's extent.
    pub kernel: usize,
    /// Applied to the input first.
    pub input_transform: Transform,
    /// Applied to the kernel first.
    pub kernel_transform: Transform,
    /// Applied to `out[o] = Σ input[o + k] · kernel[k]`.
    pub output_transform: OutputTransform,
}

impl Default for Transform {
    fn default() -> Self {
        Self { truncate: [0; 2], dilation: 1, padding: [0; 2], flip: false }
    }
}

impl Default for OutputTransform {
    fn default() -> Self {
        Self { truncate: [0; 2], stride: 1, padding: [0; 2] }
    }
}

/// Refuses a number of spatial axis `axis` that lies outside `least..=most`. `least` is 0 or 1.
fn check(axis: usize, name: &'static str, found: usize, [least, most]: [usize; 2]) -> Result<()> {
    ArgumentError::check(found >= least, name, found, "at least 1")
        .and(ArgumentError::check_limit(name, found, most))
        .map_err(|error| error.at_position(axis).into())
}

fn truncated(
    axis: usize,
    tensor: &'static str,
    extent: usize,
    truncate: [usize; 2],
) -> Result<usize> {
    let kept = extent.checked_sub(truncate[0]).and_then(|rest| rest.checked_sub(truncate[1]));
    Ok(kept.ok_or(ConvError::Truncation { axis, tensor, extent, truncate })?)
}

fn with_padding(len: usize, [lower, upper]: [usize; 2]) -> usize {
    len.saturating_add(lower).saturating_add(upper)
}

impl Transform {
    /// The transformed extent. The truncation has been checked.
    pub(super) fn apply(&self, len: usize) -> usize {
        let gaps = (len - self.truncate[0] - self.truncate[1]).checked_sub(1);
        let dilated = gaps.map_or(0, |gaps| gaps.saturating_mul(self.dilation).saturating_add(1));
        with_padding(dilated, self.padding)
    }

    fn checked(&self, axis: usize, len: usize, names: [&'static str; 3]) -> Result<usize> {
        let [name, dilation, transformed] = names;
        check(axis, name, len, [0, MAX_EXTENT])?;
        check(axis, dilation, self.dilation, [1, MAX_STEP])?;
        truncated(axis, name, len, self.truncate)?;
        check(axis, transformed, self.apply(len), [0, MAX_EXTENT])?;
        Ok(self.apply(len))
    }
}

impl Axis {
    /// An axis without stride, dilation or padding.
    pub fn new(input: usize, kernel: usize) -> Self {
        Self {
            input,
            kernel,
            input_transform: Transform::default(),
            kernel_transform: Transform::default(),
            output_transform: OutputTransform::default(),
        }
    }

    /// Moves the kernel by `stride` from one output to the next.
    #[must_use]
    pub fn stride(mut self, stride: usize) -> Self {
        self.output_transform.stride = stride;
        self
    }

    /// Sets the kernel's taps `dilation` apart.
    #[must_use]
    pub fn dilation(mut self, dilation: usize) -> Self {
        self.kernel_transform.dilation = dilation;
        self
    }

    /// Adds zeros before and after the input.
    #[must_use]
    pub fn padding(mut self, lower: usize, upper: usize) -> Self {
        self.input_transform.padding = [lower, upper];
        self
    }

    /// Checks this axis, whose number is `axis`, and gives the output's extent.
    pub(super) fn output(&self, axis: usize) -> Result<usize> {
        let input = ["input", "input dilation", "padded input"];
        let input = self.input_transform.checked(axis, self.input, input)?;
        let kernel = ["kernel", "dilation", "dilated kernel"];
        let kernel = self.kernel_transform.checked(axis, self.kernel, kernel)?;
        check(axis, "kernel", kernel, [1, MAX_EXTENT])?;
        let raw =
            input.checked_sub(kernel).ok_or(ConvError::KernelOverInput { axis, kernel, input })?
                + 1;
        let OutputTransform { truncate, stride, padding } = self.output_transform;
        check(axis, "stride", stride, [1, MAX_STEP])?;
        let output =
            with_padding(truncated(axis, "output", raw, truncate)?.div_ceil(stride), padding);
        check(axis, "output", output, [0, MAX_EXTENT])?;
        Ok(output)
    }
}
