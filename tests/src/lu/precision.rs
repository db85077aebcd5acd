//! Lets one check serve `f32` and `f64`.

use arbitrary::{Result, Unstructured};
use tilekit::lu::Real;
use tilekit::{ElementType, View, ViewMut};

use super::reference::Matrix;
use crate::cases;
use crate::tensor::{Tensor, arbitrary_strides, offsets, strides};

/// What the checks must know of a type.
pub trait Precision: Real {
    /// The unit roundoff.
    const ROUNDING: f64;
    /// The least positive value.
    const LEAST: f64;
    /// The largest finite value.
    const MOST: f64;

    /// The nearest value.
    fn round(value: f64) -> Self;

    /// A tensor of 16-bit floats as an input, if this type takes one.
    fn halves<const N: usize>(tensor: &Tensor<N>) -> Option<View<'_, Self::Input, N>>;
}

impl Precision for f32 {
    const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
    const LEAST: f64 = f32::from_bits(1) as f64;
    const MOST: f64 = f32::MAX as f64;

    fn round(value: f64) -> f32 {
        value as f32
    }

    fn halves<const N: usize>(tensor: &Tensor<N>) -> Option<View<'_, Self::Input, N>> {
        Some(tensor.view())
    }
}

impl Precision for f64 {
    const ROUNDING: f64 = f64::EPSILON / 2.0;
    const LEAST: f64 = f64::from_bits(1);
    const MOST: f64 = f64::MAX;

    fn round(value: f64) -> f64 {
        value
    }

    fn halves<const N: usize>(_: &Tensor<N>) -> Option<View<'_, f64, N>> {
        None
    }
}

/// An array of any layout whose gaps hold NaN, so that reading one shows in the result.
#[derive(Clone)]
pub struct Array<T, const N: usize> {
    memory: Vec<T>,
    shape: [usize; N],
    strides: [usize; N],
}

impl<T: Precision, const N: usize> Array<T, N> {
    /// An array of NaN.
    pub fn poisoned(shape: [usize; N], strides: [usize; N]) -> Self {
        let len = offsets(shape, strides).into_iter().max().map_or(0, |last| last + 1);
        Self { memory: vec![T::round(f64::NAN); len], shape, strides }
    }

    /// A row-major array of NaN.
    pub fn dense(shape: [usize; N]) -> Self {
        Self::poisoned(shape, strides(shape, std::array::from_fn(|axis| axis), [0; N]))
    }

    /// An array of NaN in any layout, even one where no axis is dense.
    pub fn blank(u: &mut Unstructured, shape: [usize; N]) -> Result<Self> {
        Ok(Self::poisoned(shape, arbitrary_strides(u, shape, false)?))
    }

    /// Rounds `values`, in row-major order, into the array.
    #[must_use]
    pub fn holding(mut self, values: &[f64]) -> Self {
        let offsets = offsets(self.shape, self.strides);
        assert_eq!(offsets.len(), values.len());
        offsets.into_iter().zip(values).for_each(|(at, &value)| self.memory[at] = T::round(value));
        self
    }

    /// The values, in row-major order.
    pub fn values(&self) -> Vec<f64> {
        offsets(self.shape, self.strides).into_iter().map(|at| self.memory[at].into()).collect()
    }

    /// The bits of all the memory, gaps included, with every NaN alike.
    pub fn bits(&self) -> Vec<u64> {
        bits(self.memory.iter().map(|&value| value.into()))
    }

    /// Whether every gap still holds NaN.
    pub fn has_clean_gaps(&self) -> bool {
        let nans = vec![f64::NAN; self.view().len()];
        self.clone().holding(&nans).memory.into_iter().all(|value| value.into().is_nan())
    }

    /// The array as an input.
    pub fn view(&self) -> View<'_, T, N> {
        View::strided(&self.memory, self.shape, self.strides).unwrap()
    }

    /// The array as an output.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        ViewMut::strided(&mut self.memory, self.shape, self.strides).unwrap()
    }
}

impl<T: Precision> Array<T, 3> {
    /// One matrix of a batch.
    pub fn item(&self, item: usize) -> Matrix {
        self.view().index_axis::<2>(0, item).into()
    }
}

/// The bits of some values, with every NaN alike.
pub fn bits(values: impl IntoIterator<Item = f64>) -> Vec<u64> {
    values.into_iter().map(|value| if value.is_nan() { 1 } else { value.to_bits() }).collect()
}

/// An input in any layout, and in any element type that `T` takes.
pub struct Input<T, const N: usize> {
    /// Its values as a `T` holds them.
    pub array: Array<T, N>,
    halves: Option<Tensor<N>>,
}

impl<T: Precision, const N: usize> Input<T, N> {
    /// Chooses the layout and the type, which uses up a fixed amount of `u`, and then asks for the values.
    pub fn new(
        u: &mut Unstructured,
        shape: [usize; N],
        values: impl FnOnce(&mut Unstructured) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let (element_type, array) = (cases::element_type(u)?, Array::<T, N>::blank(u, shape)?);
        let (values, halves) = (values(u)?, Tensor::poisoned(element_type, shape, array.strides));
        if element_type == ElementType::F32 || T::halves(&halves).is_none() {
            return Ok(Self { array: array.holding(&values), halves: None });
        }
        let halves = halves.holding(&Vec::from_iter(values.into_iter().map(|value| value as f32)));
        Ok(Self { array: array.holding(&halves.values()), halves: Some(halves) })
    }

    /// The input as the library takes it.
    pub fn view(&self) -> View<'_, T::Input, N> {
        self.halves.as_ref().and_then(T::halves).unwrap_or(T::input(self.array.view()))
    }
}

/// Defines `check`, which runs the generic check of this name in either type.
macro_rules! in_either_type {
    ($(#[$doc:meta])* $check:ident) => {
        $(#[$doc])*
        pub fn check(u: &mut Unstructured) -> Result<()> {
            if u.arbitrary()? { $check::<f64>(u) } else { $check::<f32>(u) }
        }
    };
}

pub(super) use in_either_type;
