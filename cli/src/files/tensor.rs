//! An owned, row-major tensor of floats.

use std::fmt::Arguments;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use tilekit::{ElementType, Floats, FloatsMut, View, ViewMut, bf16, f16};

use crate::report::warn;

#[derive(Clone)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Values,
}

#[derive(Clone)]
pub enum Values {
    F32(Vec<f32>),
    F16(Vec<f16>),
    Bf16(Vec<bf16>),
}

/// Evaluates `$body` on the vector within `$values`, whatever its type.
macro_rules! with_values {
    ($values:expr, |$vector:ident| $body:expr) => {
        match $values {
            $crate::files::tensor::Values::F32($vector) => $body,
            $crate::files::tensor::Values::F16($vector) => $body,
            $crate::files::tensor::Values::Bf16($vector) => $body,
        }
    };
}

pub(crate) use with_values;

/// `count` zeros, or an error if the system refuses the memory.
pub fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(count)
        .map_err(|()| anyhow!("could not allocate {} bytes", count.saturating_mul(size_of::<T>())))
}

/// Rounds one file's numbers to `f32`. It refuses a finite value that would become infinite, and
/// warns of the first that becomes zero.
pub struct Narrower<'a> {
    path: &'a Path,
    /// What follows each message.
    pub advice: &'static str,
    has_warned: bool,
}

impl<'a> Narrower<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, advice: "", has_warned: false }
    }

    pub fn one(&mut self, value: f64, place: Arguments) -> Result<f32> {
        let (narrow, advice) = (value as f32, self.advice);
        ensure!(
            narrow.is_finite() || !value.is_finite(),
            "{place} is {value:e}, which is too large for f32{advice}"
        );
        if narrow == 0.0 && value != 0.0 {
            self.warn_once(value, place, "becomes zero");
        }
        Ok(narrow)
    }

    pub fn warn_once(&mut self, value: f64, place: Arguments, fate: &str) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let advice = self.advice;
            warn(self.path, format_args!("{place} is {value:e}, which {fate} in f32{advice}"));
        }
    }

    pub fn all(mut self, values: Vec<f64>) -> Result<Vec<f32>> {
        let narrow = |(at, value)| self.one(value, format_args!("element {at}"));
        values.into_iter().enumerate().map(narrow).collect()
    }
}

impl Tensor {
    pub fn zeros(element_type: ElementType, shape: &[usize]) -> Result<Self> {
        let count = shape.iter().copied().fold(1, usize::saturating_mul);
        let values = match element_type {
            ElementType::F16 => Values::F16(zeroed(count)?),
            ElementType::Bf16 => Values::Bf16(zeroed(count)?),
            _ => Values::F32(zeroed(count)?),
        };
        Ok(Self { shape: shape.to_vec(), values })
    }

    pub fn element_type(&self) -> ElementType {
        match self.values {
            Values::F32(_) => ElementType::F32,
            Values::F16(_) => ElementType::F16,
            Values::Bf16(_) => ElementType::Bf16,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        with_values!(&self.values, |values| bytemuck::cast_slice(values))
    }

    /// The shape, which must have the `N` axes that `axes` names, as in `"[frames, classes]"`.
    pub fn dimensions<const N: usize>(&self, axes: &str) -> Result<[usize; N]> {
        self.shape[..]
            .try_into()
            .map_err(|_| anyhow!("the shape is {:?}, expected {axes}", self.shape))
    }

    /// The shape of one utterance's scores, which may be saved as a batch of one.
    pub fn frames_and_classes(&self) -> Result<[usize; 2]> {
        match self.shape[..] {
            [1, frames, classes] | [frames, 1, classes] => Ok([frames, classes]),
            _ => self.dimensions("[frames, classes]"),
        }
    }

    /// The values under any shape with as many elements.
    pub fn view<const N: usize>(&self, shape: [usize; N]) -> tilekit::Result<Floats<'_, N>> {
        Ok(with_values!(&self.values, |values| View::new(values, shape)?.into()))
    }

    /// The values under any shape with as many elements.
    pub fn view_mut<const N: usize>(
        &mut self,
        shape: [usize; N],
    ) -> tilekit::Result<FloatsMut<'_, N>> {
        Ok(with_values!(&mut self.values, |values| ViewMut::new(values, shape)?.into()))
    }
}
