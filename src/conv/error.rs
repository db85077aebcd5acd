//! Parameters that describe no convolution.

use std::fmt;

use super::PaddingMode;

/// Why parameters that are each in range describe no convolution together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConvError {
    /// The groups do not divide a count of channels.
    #[non_exhaustive]
    Groups {
        /// `input` or `output`.
        tensor: &'static str,
        /// Its channels.
        channels: usize,
        /// The groups.
        groups: usize,
    },
    /// A transform drops more elements than there are.
    #[non_exhaustive]
    Truncation {
        /// The spatial axis, counted from zero.
        axis: usize,
        /// `input`, `kernel` or `output`.
        tensor: &'static str,
        /// Its extent.
        extent: usize,
        /// The elements to drop from the lower and the upper end.
        truncate: [usize; 2],
    },
    /// The transformed kernel is longer than the transformed input.
    #[non_exhaustive]
    KernelOverInput {
        /// The spatial axis, counted from zero.
        axis: usize,
        /// The kernel's extent.
        kernel: usize,
        /// The input's extent.
        input: usize,
    },
    /// The input is too short to fill its padding.
    #[non_exhaustive]
    Padding {
        /// The spatial axis, counted from zero.
        axis: usize,
        /// What the padding holds.
        mode: PaddingMode,
        /// The padding at the end that has more.
        padding: usize,
        /// The input's extent.
        input: usize,
    },
}

impl fmt::Display for ConvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Groups { tensor, channels, groups } => {
                write!(f, "{channels} {tensor} channels do not divide into {groups} groups")
            }
            Self::Truncation { axis, tensor, extent, truncate: [lower, upper] } => write!(
                f,
                "spatial axis {axis}: cannot truncate {lower} and {upper} from the {tensor}'s \
                 extent of {extent}"
            ),
            Self::KernelOverInput { axis, kernel, input } => write!(
                f,
                "spatial axis {axis}: the kernel spans {kernel}, but the padded input only {input}"
            ),
            Self::Padding { axis, mode, padding, input } => write!(
                f,
                "spatial axis {axis}: {} padding of {padding} is past the {} that an input of {input} allows",
                mode.name(),
                mode.most(*input)
            ),
        }
    }
}

impl std::error::Error for ConvError {}
