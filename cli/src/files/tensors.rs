//! `.safetensors` files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::pod_collect_to_vec;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use tilekit::ElementType;

use super::tensor::{Narrower, Tensor, Values};

/// The tensors and metadata of one file. The errors of its methods do not name the file: use [`super::about`].
pub struct Tensors {
    path: PathBuf,
    bytes: Vec<u8>,
    data_start: usize,
    header: Metadata,
}

impl Tensors {
    pub fn read(path: &Path) -> Result<Self> {
        super::about(path, || {
            let bytes = std::fs::read(path)?;
            ensure!(!bytes.starts_with(b"\x93NUMPY"), "this is a .npy file, expected .safetensors");
            let (header_bytes, header) =
                SafeTensors::read_metadata(&bytes).context("not a readable .safetensors file")?;
            Ok(Self {
                path: path.into(),
                data_start: size_of::<u64>() + header_bytes,
                bytes,
                header,
            })
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    fn find(&self, name: &str) -> Result<(Dtype, Vec<usize>, &[u8])> {
        let info = self.header.info(name).with_context(|| {
            let mut names = self.header.offset_keys();
            names.sort();
            format!("there is no tensor `{name}`, only {names:?}")
        })?;
        Ok((
            info.dtype,
            info.shape.clone(),
            &self.bytes[self.data_start..][info.data_offsets.0..info.data_offsets.1],
        ))
    }

    /// A tensor of floats. f64 is narrowed to f32.
    pub fn floats(&self, name: &str) -> Result<Tensor> {
        let (dtype, shape, bytes) = self.find(name)?;
        let values = match dtype {
            Dtype::F32 => Values::F32(pod_collect_to_vec(bytes)),
            Dtype::F16 => Values::F16(pod_collect_to_vec(bytes)),
            Dtype::BF16 => Values::Bf16(pod_collect_to_vec(bytes)),
            Dtype::F64 => Values::F32(
                Narrower::new(&self.path)
                    .all(pod_collect_to_vec(bytes))
                    .with_context(|| format!("tensor `{name}`"))?,
            ),
            other => bail!("tensor `{name}` holds {other}, expected F16, BF16, F32 or F64"),
        };
        Ok(Tensor { shape, values })
    }

    /// The shape and values of a tensor of 32-bit or 64-bit integers.
    pub fn integers(&self, name: &str) -> Result<(Vec<usize>, Vec<i64>)> {
        let (dtype, shape, bytes) = self.find(name)?;
        let values = match dtype {
            Dtype::I64 => pod_collect_to_vec(bytes),
            Dtype::I32 => pod_collect_to_vec::<u8, i32>(bytes).into_iter().map(i64::from).collect(),
            Dtype::U32 => pod_collect_to_vec::<u8, u32>(bytes).into_iter().map(i64::from).collect(),
            Dtype::U64 => pod_collect_to_vec::<u8, u64>(bytes)
                .into_iter()
                .map(|value| value.try_into().unwrap_or(i64::MAX))
                .collect(),
            other => bail!("tensor `{name}` holds {other}, expected 32-bit or 64-bit integers"),
        };
        Ok((shape, values))
    }
}

/// A tensor to write.
pub enum Entry<'a> {
    Floats(&'a Tensor),
    #[cfg(feature = "lu")]
    Bytes {
        dtype: Dtype,
        shape: &'a [usize],
        bytes: &'a [u8],
    },
    Integers {
        shape: &'a [usize],
        values: &'a [i64],
    },
}

/// Writes the whole file or nothing.
pub fn write(path: &Path, entries: &[(&str, Entry)]) -> Result<()> {
    let mut views = Vec::new();
    for (name, entry) in entries {
        let view = match *entry {
            Entry::Floats(tensor) => {
                let dtype = match tensor.element_type() {
                    ElementType::F16 => Dtype::F16,
                    ElementType::Bf16 => Dtype::BF16,
                    _ => Dtype::F32,
                };
                TensorView::new(dtype, tensor.shape.clone(), tensor.bytes())?
            }
            #[cfg(feature = "lu")]
            Entry::Bytes { dtype, shape, bytes } => TensorView::new(dtype, shape.to_vec(), bytes)?,
            Entry::Integers { shape, values } => {
                TensorView::new(Dtype::I64, shape.to_vec(), bytemuck::cast_slice(values))?
            }
        };
        views.push((*name, view));
    }
    super::write(path, &safetensors::serialize(views, None::<HashMap<_, _>>)?)
}
