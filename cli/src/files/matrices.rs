//! Matrices in the precision that they are to be factored in, from either file format.

use std::fmt::Arguments;
use std::path::Path;

use anyhow::Result;
use safetensors::Dtype;
use tilekit::lu::Real;

use super::npy::{self, Numbers};
use super::tensor::Narrower;
use super::tensors::Entry;
use super::{about, matrix_market};

/// `f32` or `f64`.
pub trait Number: Real + From<f32> {
    const DTYPE: Dtype;
    const NAME: &str;
    /// Below this reciprocal condition number, no digit of a solution can be trusted.
    const EPSILON: f64;

    /// The value that a file has at `place`.
    fn read(value: f64, narrower: &mut Narrower, place: Arguments) -> Result<Self>;
}

impl Number for f32 {
    const DTYPE: Dtype = Dtype::F32;
    const NAME: &str = "f32";
    const EPSILON: f64 = f32::EPSILON as f64;

    fn read(value: f64, narrower: &mut Narrower, place: Arguments) -> Result<f32> {
        let narrow = narrower.one(value, place)?;
        if narrow.is_subnormal() && f64::from(narrow) != value {
            narrower.warn_once(value, place, "keeps few of its digits");
        }
        Ok(narrow)
    }
}

impl Number for f64 {
    const DTYPE: Dtype = Dtype::F64;
    const NAME: &str = "f64";
    const EPSILON: f64 = f64::EPSILON;

    fn read(value: f64, _: &mut Narrower, _: Arguments) -> Result<f64> {
        Ok(value)
    }
}

/// An owned, row-major tensor.
#[derive(Clone)]
pub struct Matrices<T> {
    pub shape: Vec<usize>,
    pub values: Vec<T>,
    /// Whether the file could hold more digits than `T` does.
    pub was_narrowed: bool,
}

impl<T: Number> Matrices<T> {
    /// Reads Matrix Market if the name ends in `.mtx` or `.mm`, perhaps with `.gz`, and otherwise `.npy`.
    pub fn read(path: &Path) -> Result<Self> {
        let ends_in = |path: &Path, wanted| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
        };
        let is_gzipped = ends_in(path, "gz");
        let unpacked = if is_gzipped { path.with_extension("") } else { path.into() };
        let (mut narrower, is_narrow) = (Narrower::new(path), T::DTYPE == Dtype::F32);
        narrower.advice = "; --precision f64 would keep it";
        about(path, || {
            if ends_in(&unpacked, "mtx") || ends_in(&unpacked, "mm") {
                let (shape, values) = matrix_market::read(path, is_gzipped, narrower)?;
                return Ok(Self { shape: shape.into(), values, was_narrowed: is_narrow });
            }
            anyhow::ensure!(!is_gzipped, "only a .mtx file may be gzipped; unpack this one first");
            let (shape, numbers) = npy::numbers(&std::fs::read(path)?)?;
            let was_narrowed = is_narrow && matches!(numbers, Numbers::F64(_));
            let read = |(at, value)| T::read(value, &mut narrower, format_args!("element {at}"));
            let values = match numbers {
                Numbers::F16(values) => {
                    values.into_iter().map(|value| value.to_f32().into()).collect()
                }
                Numbers::F32(values) => values.into_iter().map(T::from).collect(),
                Numbers::F64(values) => {
                    values.into_iter().enumerate().map(read).collect::<Result<_>>()?
                }
            };
            Ok(Self { shape, values, was_narrowed })
        })
    }

    pub fn zeros(shape: &[usize]) -> Result<Self> {
        let values = super::tensor::zeroed(shape.iter().copied().fold(1, usize::saturating_mul))?;
        Ok(Self { shape: shape.into(), values, was_narrowed: false })
    }

    pub fn entry(&self) -> Entry<'_> {
        Entry::Bytes {
            dtype: T::DTYPE,
            shape: &self.shape,
            bytes: bytemuck::cast_slice(&self.values),
        }
    }
}
