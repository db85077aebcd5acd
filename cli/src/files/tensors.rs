//! `.safetensors` files.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tilekit::ElementType;

use super::tensor::{Narrower, Tensor, Values, read_converted, read_values};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

/// The tensors and metadata of one file. A tensor is read when it is asked for. The errors of its
/// methods do not name the file: use [`super::about`].
pub struct Tensors {
    path: PathBuf,
    source: RefCell<Box<dyn Source>>,
    data_start: u64,
    header: Metadata,
}

fn read_header(source: &mut dyn Source) -> Result<(u64, Metadata)> {
    let (len, start) = (
        source.seek(SeekFrom::End(0))?,
        source.rewind().map(|()| read_values::<u64>(source, 1, true))??[0],
    );
    ensure!(
        !start.to_le_bytes().starts_with(b"\x93NUMPY"),
        "this is a .npy file, expected .safetensors"
    );
    let mut read = || {
        ensure!(start <= MAX_HEADER_BYTES.min(len), "its header would have {start} bytes");
        let header: Metadata = serde_json::from_slice(&read_values(source, start as usize, true)?)?;
        let data_start = size_of::<u64>() as u64 + start;
        let needed = data_start.saturating_add(header.data_len() as u64);
        ensure!(needed == len, "it has {len} bytes, but its header describes {needed}");
        Ok((data_start, header))
    };
    read().context("not a readable .safetensors file")
}

impl Tensors {
    pub fn read(path: &Path) -> Result<Self> {
        super::about(path, || {
            let mut file = File::open(path)?;
            let mut source: Box<dyn Source> = if file.metadata()?.is_file() {
                Box::new(file)
            } else {
                let mut piped = Vec::new();
                file.read_to_end(&mut piped)?;
                Box::new(Cursor::new(piped))
            };
            let (data_start, header) = read_header(&mut *source)?;
            Ok(Self { path: path.into(), source: RefCell::new(source), data_start, header })
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    /// Calls `read` at the start of a tensor with its type and its count of elements, and adds its shape.
    fn with<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut dyn Read, Dtype, usize) -> Result<T>,
    ) -> Result<(Vec<usize>, T)> {
        let info = self.header.info(name).with_context(|| {
            let mut names = self.header.offset_keys();
            names.sort();
            format!("there is no tensor `{name}`, only {names:?}")
        })?;
        let mut source = self.source.borrow_mut();
        source.seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))?;
        let count = info.shape.iter().copied().fold(1, usize::saturating_mul);
        Ok((info.shape.clone(), read(&mut *source, info.dtype, count)?))
    }

    /// A tensor of floats. f64 is narrowed to f32.
    pub fn floats(&self, name: &str) -> Result<Tensor> {
        let (shape, values) = self.with(name, |reader, dtype, count| {
            Ok(match dtype {
                Dtype::F32 => Values::F32(read_values(reader, count, true)?),
                Dtype::F16 => Values::F16(read_values(reader, count, true)?),
                Dtype::BF16 => Values::Bf16(read_values(reader, count, true)?),
                Dtype::F64 => {
                    let mut narrower = Narrower::new(&self.path);
                    let narrow = |at, value| narrower.one(value, format_args!("element {at}"));
                    Values::F32(
                        read_converted(reader, count, true, narrow)
                            .with_context(|| format!("tensor `{name}`"))?,
                    )
                }
                other => bail!("tensor `{name}` holds {other}, expected F16, BF16, F32 or F64"),
            })
        })?;
        Ok(Tensor { shape, values })
    }

    /// The shape and values of a tensor of 32-bit or 64-bit integers.
    pub fn integers(&self, name: &str) -> Result<(Vec<usize>, Vec<i64>)> {
        self.with(name, |reader, dtype, count| match dtype {
            Dtype::I64 => read_values(reader, count, true),
            Dtype::I32 => read_converted(reader, count, true, |_, value: i32| Ok(value.into())),
            Dtype::U32 => read_converted(reader, count, true, |_, value: u32| Ok(value.into())),
            Dtype::U64 => read_converted(reader, count, true, |_, value: u64| {
                Ok(value.try_into().unwrap_or(i64::MAX))
            }),
            other => bail!("tensor `{name}` holds {other}, expected 32-bit or 64-bit integers"),
        })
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

impl Entry<'_> {
    fn contents(&self) -> (Dtype, &[usize], &[u8]) {
        match *self {
            Self::Floats(tensor) => {
                let dtype = match tensor.element_type() {
                    ElementType::F16 => Dtype::F16,
                    ElementType::Bf16 => Dtype::BF16,
                    _ => Dtype::F32,
                };
                (dtype, &tensor.shape, tensor.bytes())
            }
            #[cfg(feature = "lu")]
            Self::Bytes { dtype, shape, bytes } => (dtype, shape, bytes),
            Self::Integers { shape, values } => (Dtype::I64, shape, bytemuck::cast_slice(values)),
        }
    }
}

/// Writes the whole file or nothing, straight from the tensors' memory.
pub fn write(path: &Path, entries: &[(&str, Entry)]) -> Result<()> {
    let mut tensors = Vec::from_iter(entries.iter().map(|(name, entry)| (*name, entry.contents())));
    // With the widest elements first, all are aligned.
    tensors.sort_by_key(|&(name, (dtype, ..))| (std::cmp::Reverse(dtype), name));
    let mut end = 0;
    let infos = tensors.iter().map(|&(name, (dtype, shape, bytes))| {
        end += bytes.len();
        (
            name.into(),
            TensorInfo { dtype, shape: shape.into(), data_offsets: (end - bytes.len(), end) },
        )
    });
    let mut header = serde_json::to_vec(&Metadata::new(None, infos.collect())?)?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');
    let len = (header.len() as u64).to_le_bytes();
    let data = tensors.iter().map(|&(_, (_, _, bytes))| bytes);
    super::write(path, &Vec::from_iter([&len[..], &header].into_iter().chain(data)))
}
