//! One spatial axis: its extents and transforms.

use super::{ConvError, MAX_EXTENT, MAX_STEP, PaddingMode};
use crate::{ArgumentError, Error, Result};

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
    /// What the input's padding holds. Only zeros go with an input that is truncated, dilated or flipped.
    pub padding_mode: PaddingMode,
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
            padding_mode: PaddingMode::Zeros,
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

    /// Pads the input at both ends, with zeros unless [`padding_mode`](Self::padding_mode) says otherwise.
    #[must_use]
    pub fn padding(mut self, lower: usize, upper: usize) -> Self {
        self.input_transform.padding = [lower, upper];
        self
    }

    /// Sets what the input's padding holds.
    #[must_use]
    pub fn padding_mode(self, padding_mode: PaddingMode) -> Self {
        Self { padding_mode, ..self }
    }

    /// Takes this axis as PyTorch's `conv_transpose` does, and gives the axis with which
    /// [`input_grad`](super::input_grad) computes that. Its `input` is the result's extent.
    ///
    /// ```
    /// use tilekit::conv::Axis;
    ///
    /// assert_eq!(Axis::new(5, 3).stride(2).padding(1, 1).transposed(1)?.input, 10);
    /// # Ok::<(), tilekit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the axis is empty, sets more than a stride, a dilation and padding with zeros, or has more
    /// padding than result; or if `output_padding` is below neither the stride nor the dilation.
    pub fn transposed(self, output_padding: usize) -> Result<Self> {
        self.opposite(0, output_padding).map_err(|error| match error {
            Error::Argument(mut error) => {
                error.position = None;
                error.into()
            }
            other => other,
        })
    }

    /// The same for the axis whose number is `axis`.
    pub(super) fn opposite(mut self, axis: usize, output_padding: usize) -> Result<Self> {
        let (stride, dilation) = (self.output_transform.stride, self.kernel_transform.dilation);
        let [lower, upper] = self.input_transform.padding;
        if self
            != Self::new(self.input, self.kernel)
                .stride(stride)
                .dilation(dilation)
                .padding(lower, upper)
        {
            let found = if self.padding_mode == PaddingMode::Zeros {
                "other transforms"
            } else {
                self.padding_mode.name()
            };
            let expected = "only a stride, a dilation and padding with zeros";
            return Err(ArgumentError::mismatch("a transposed axis", found, expected)
                .at_position(axis)
                .into());
        }
        check(axis, "input", self.input, [1, MAX_EXTENT])?;
        check(axis, "kernel", self.kernel, [1, MAX_EXTENT])?;
        check(axis, "stride", stride, [1, MAX_STEP])?;
        check(axis, "dilation", dilation, [1, MAX_STEP])?;
        check(axis, "output_padding", output_padding, [0, stride.max(dilation) - 1])?;
        let reach = (self.input - 1)
            .saturating_mul(stride)
            .saturating_add(self.kernel_transform.apply(self.kernel));
        let full = reach.saturating_add(output_padding);
        check(axis, "padding", lower.saturating_add(upper), [0, full])?;
        self.input = full - lower - upper;
        self.output_transform.truncate = [0, output_padding];
        Ok(self)
    }

    fn check_padding_mode(&self, axis: usize) -> Result<()> {
        let (mode, padding) = (self.padding_mode, self.input_transform.padding);
        if mode != PaddingMode::Zeros
            && self.input_transform != (Transform { padding, ..Transform::default() })
        {
            let expected = "zeros, since the input is truncated, dilated or flipped";
            return Err(ArgumentError::mismatch("padding_mode", mode.name(), expected)
                .at_position(axis)
                .into());
        }
        let (padding, input) = (padding[0].max(padding[1]), self.input);
        if padding > mode.most(input) {
            return Err(ConvError::Padding { axis, mode, padding, input }.into());
        }
        Ok(())
    }

    /// Checks all that does not depend on the input's extent.
    pub(super) fn check_kernel(&self, axis: usize) -> Result<usize> {
        let names = ["kernel", "dilation", "dilated kernel"];
        let kernel = self.kernel_transform.checked(axis, self.kernel, names)?;
        check(axis, "kernel", kernel, [1, MAX_EXTENT])?;
        check(axis, "stride", self.output_transform.stride, [1, MAX_STEP])?;
        Ok(kernel)
    }

    /// Checks this axis, whose number is `axis`, and gives the output's extent.
    pub(super) fn output(&self, axis: usize) -> Result<usize> {
        let input = ["input", "input dilation", "padded input"];
        let input = self.input_transform.checked(axis, self.input, input)?;
        self.check_padding_mode(axis)?;
        let kernel = self.check_kernel(axis)?;
        let raw =
            input.checked_sub(kernel).ok_or(ConvError::KernelOverInput { axis, kernel, input })?
                + 1;
        let OutputTransform { truncate, stride, padding } = self.output_transform;
        let output =
            with_padding(truncated(axis, "output", raw, truncate)?.div_ceil(stride), padding);
        check(axis, "output", output, [0, MAX_EXTENT])?;
        Ok(output)
    }
}
