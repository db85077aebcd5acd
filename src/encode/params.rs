//! The shapes and types of the two operations.

use super::{OutOfRange, ScalarType};
use crate::plan::sizes::product;
use crate::{ArgumentError, Result};

/// A one-hot encoding of `rows · inner` indices into `[rows, classes, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct OneHotParams {
    /// The product of the indices' extents before the class axis.
    pub rows: usize,
    /// The number of classes, at most `u32::MAX`.
    pub classes: usize,
    /// The product of the indices' extents after the class axis: one when that axis is the last.
    pub inner: usize,
    /// The output's type.
    pub output_type: ScalarType,
    /// What to do with an index that names no class.
    pub out_of_range: OutOfRange,
}

impl OneHotParams {
    /// `rows` indices, of any rank, with the classes as a new last axis.
    pub fn new(rows: usize, classes: usize, output_type: ScalarType) -> Self {
        Self { rows, classes, inner: 1, output_type, out_of_range: OutOfRange::Error }
    }

    /// Indices of this shape, with the classes as axis `axis` of the output. As in ONNX, −1 is the
    /// last axis.
    ///
    /// # Errors
    /// If the output has no such axis.
    pub fn along_axis(
        shape: &[usize],
        axis: isize,
        classes: usize,
        output_type: ScalarType,
    ) -> Result<Self> {
        let position =
            if axis < 0 { (shape.len() + 1).checked_add_signed(axis) } else { Some(axis as usize) };
        let (before, after) = position
            .and_then(|position| shape.split_at_checked(position))
            .ok_or(ArgumentError::value("axis", axis, "an axis of the output"))?;
        Ok(Self { inner: product(after), ..Self::new(product(before), classes, output_type) })
    }

    /// Sets the rule for an index that names no class.
    #[must_use]
    pub fn out_of_range(self, out_of_range: OutOfRange) -> Self {
        Self { out_of_range, ..self }
    }

    /// `[rows, classes, inner]`. In row-major order, this is also the output with its own rank.
    pub fn output_shape(&self) -> [usize; 3] {
        [self.rows, self.classes, self.inner]
    }
}

/// An arithmetic sequence of `len` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct IotaParams {
    /// The number of elements.
    pub len: usize,
    /// The output's type.
    pub output_type: ScalarType,
}

impl IotaParams {
    /// `len` numbers of one type.
    pub fn new(len: usize, output_type: ScalarType) -> Self {
        Self { len, output_type }
    }
}
