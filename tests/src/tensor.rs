//! Owned test tensors of any storage type and layout.

use arbitrary::{Result, Unstructured};
use tilekit::{Element, ElementType, Floats, FloatsMut, View, ViewMut, bf16, f16};

/// A tensor whose gaps hold NaN, so that reading one shows in the result.
#[derive(Clone)]
pub struct Tensor<const N: usize> {
    storage: Storage,
    shape: [usize; N],
    strides: [usize; N],
}

#[derive(Clone)]
enum Storage {
    F32(Vec<f32>),
    F16(Vec<f16>),
    Bf16(Vec<bf16>),
}

macro_rules! with_storage {
    ($storage:expr, |$values:ident| $body:expr) => {
        match $storage {
            Storage::F32($values) => $body,
            Storage::F16($values) => $body,
            Storage::Bf16($values) => $body,
        }
    };
}

/// Strides for `shape` with the axes laid out in `order`, outermost first, and `gaps[axis]` unused elements after each step.
pub fn strides<const N: usize>(
    shape: [usize; N],
    order: [usize; N],
    gaps: [usize; N],
) -> [usize; N] {
    let (mut strides, mut step) = ([0; N], 1);
    for axis in order.into_iter().rev() {
        strides[axis] = step + gaps[axis];
        step = strides[axis] * shape[axis].max(1);
    }
    strides
}

/// Strides with the axes in any order and with gaps. With `dense_rows`, the last axis has stride one.
pub fn arbitrary_strides<const N: usize>(
    u: &mut Unstructured,
    shape: [usize; N],
    dense_rows: bool,
) -> Result<[usize; N]> {
    let (mut order, mut gaps) = (std::array::from_fn(|axis| axis), [0; N]);
    for axis in 0..N - usize::from(dense_rows) {
        order.swap(axis, axis - u.int_in_range(0..=axis)?);
        gaps[axis] = *u.choose(&[0, 0, 1, 3])?;
    }
    Ok(strides(shape, order, gaps))
}

impl<const N: usize> Tensor<N> {
    /// A tensor of NaN, to receive an output.
    pub fn poisoned(element_type: ElementType, shape: [usize; N], strides: [usize; N]) -> Self {
        let len = if shape.contains(&0) {
            0
        } else {
            1 + (0..N).map(|axis| (shape[axis] - 1) * strides[axis]).sum::<usize>()
        };
        let storage = match element_type {
            ElementType::F16 => Storage::F16(vec![f16::NAN; len]),
            ElementType::Bf16 => Storage::Bf16(vec![bf16::NAN; len]),
            _ => Storage::F32(vec![f32::NAN; len]),
        };
        Self { storage, shape, strides }
    }

    /// A row-major tensor of NaN.
    pub fn dense(element_type: ElementType, shape: [usize; N]) -> Self {
        Self::poisoned(
            element_type,
            shape,
            strides(shape, std::array::from_fn(|axis| axis), [0; N]),
        )
    }

    /// Rounds `values`, in row-major order, into the tensor.
    #[must_use]
    pub fn holding(mut self, values: &[f32]) -> Self {
        let offsets = self.offsets();
        assert_eq!(offsets.len(), values.len());
        with_storage!(&mut self.storage, |stored| {
            offsets
                .into_iter()
                .zip(values)
                .for_each(|(offset, &value)| stored[offset] = Element::narrow(value));
        });
        self
    }

    /// The stored values, in row-major order.
    pub fn values(&self) -> Vec<f64> {
        with_storage!(&self.storage, |stored| self
            .offsets()
            .into_iter()
            .map(|offset| stored[offset].widen().into())
            .collect())
    }

    /// All the memory, gaps included, for comparing bits.
    pub fn bytes(&self) -> &[u8] {
        with_storage!(&self.storage, |stored| bytemuck::cast_slice(stored))
    }

    /// The tensor as an input.
    pub fn view(&self) -> Floats<'_, N> {
        with_storage!(&self.storage, |stored| View::strided(stored, self.shape, self.strides)
            .unwrap()
            .into())
    }

    /// The tensor as an output.
    pub fn view_mut(&mut self) -> FloatsMut<'_, N> {
        with_storage!(&mut self.storage, |stored| ViewMut::strided(
            stored,
            self.shape,
            self.strides
        )
        .unwrap()
        .into())
    }

    fn offsets(&self) -> Vec<usize> {
        offsets(self.shape, self.strides)
    }
}

/// Where each element lies, in row-major order.
pub fn offsets<const N: usize>(shape: [usize; N], strides: [usize; N]) -> Vec<usize> {
    (0..N).fold(vec![0], |outer, axis| {
        outer
            .into_iter()
            .flat_map(|start| (0..shape[axis]).map(move |index| start + index * strides[axis]))
            .collect()
    })
}

/// The most that storing `value` in `element_type` can change it by, beyond an `f32` rounding.
pub fn rounding_error(element_type: ElementType, value: f64) -> f64 {
    match element_type {
        ElementType::F16 => value.abs() / 2048.0 + 3e-8,
        ElementType::Bf16 => value.abs() / 256.0,
        _ => 0.0,
    }
}
