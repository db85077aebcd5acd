//! Why parameters are refused.

use std::fmt;

/// The largest batch, channel count or extent, before and after the transforms.
pub(super) const MAX_EXTENT: usize = i32::MAX as usize;
/// The largest stride or dilation. With `MAX_EXTENT`, it keeps index arithmetic within `i64`.
pub(super) const MAX_STEP: usize = 1 << 24;

/// Parameters that describe no convolution, or one past the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvError {
    pub(super) axis: Option<usize>,
    pub(super) invalid: Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Invalid {
    Rank { found: usize },
    Zero { name: &'static str },
    Limit { name: &'static str, found: usize, limit: usize },
    Groups { name: &'static str, channels: usize, groups: usize },
    Truncation { name: &'static str, len: usize, truncate: [usize; 2] },
    KernelOverInput { kernel: usize, input: usize },
    NoWeightsToReuse,
}

impl Invalid {
    pub fn limit(name: &'static str, found: usize, limit: usize) -> Result<(), Self> {
        if found > limit { Err(Self::Limit { name, found, limit }) } else { Ok(()) }
    }

    pub fn on(self, axis: Option<usize>) -> ConvError {
        ConvError { axis, invalid: self }
    }
}

impl ConvError {
    /// The spatial axis at fault, counted from zero, if the fault lies in one.
    pub fn axis(&self) -> Option<usize> {
        self.axis
    }
}

impl fmt::Display for ConvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(axis) = self.axis {
            write!(f, "spatial axis {axis}: ")?;
        }
        match self.invalid {
            Invalid::Rank { found } => write!(f, "found {found} spatial axes, expected 1, 2 or 3"),
            Invalid::Zero { name } => write!(f, "{name}: found 0, expected at least 1"),
            Invalid::Limit { name, found, limit } => {
                write!(f, "{name}: {found} is past the limit of {limit}")
            }
            Invalid::Groups { name, channels, groups } => {
                write!(f, "{channels} {name} do not divide into {groups} groups")
            }
            Invalid::Truncation { name, len, truncate: [lower, upper] } => {
                write!(f, "cannot truncate {lower} and {upper} from the {name}'s extent of {len}")
            }
            Invalid::NoWeightsToReuse => {
                f.write_str("reuse_weights: the weight gradient reads no weights")
            }
            Invalid::KernelOverInput { kernel, input } => {
                write!(f, "the kernel spans {kernel}, but the padded input only {input}")
            }
        }
    }
}

impl std::error::Error for ConvError {}
