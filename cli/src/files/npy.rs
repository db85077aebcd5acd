//! NumPy `.npy` files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use tilekit::f16;

use super::tensor::{Narrower, Tensor, Values, read_converted, read_values, zeroed};

/// The header of an array of numbers opens two.
const MAX_BRACKETS: usize = 12;
const MAX_HEADER_BYTES: u32 = 1 << 20;

pub fn read(path: &Path) -> Result<Tensor> {
    super::about(path, || Array::open(path)?.floats(path))
}

/// An array whose header has been read.
pub struct Array<'a> {
    reader: Box<dyn Read + 'a>,
    pub shape: Vec<usize>,
    count: usize,
    order: Order,
    dtype: TypeStr,
}

impl<'a> Array<'a> {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let len = Some(file.metadata()?)
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len());
        Self::new(Box::new(file), len)
    }

    /// `len` is the size of the whole file, unless it is a pipe.
    pub fn new(mut reader: Box<dyn Read + 'a>, len: Option<u64>) -> Result<Self> {
        let header = read_header(&mut reader).context("not a readable .npy file")?;
        let shape = header
            .shape()
            .iter()
            .map(|&extent| usize::try_from(extent))
            .collect::<Result<Vec<_>, _>>()?;
        let DType::Plain(dtype) = header.dtype() else {
            bail!("the elements are records, expected numbers")
        };
        let count = shape.iter().copied().fold(1, usize::saturating_mul);
        let needed = dtype.size_field().saturating_mul(count as u64);
        ensure!(
            len.is_none_or(|len| needed <= len),
            "the file is cut short: its shape {shape:?} needs {needed} bytes"
        );
        Ok(Self { reader, shape, count, order: header.order(), dtype })
    }

    /// Whether its elements may have more digits than `f32` keeps.
    pub fn is_wide(&self) -> bool {
        self.dtype.type_char() != TypeChar::Float || self.dtype.size_field() == 8
    }

    /// All but f16 become f32. `path` names the file in warnings.
    pub fn floats(mut self, path: &Path) -> Result<Tensor> {
        let mut narrower = Narrower::new(path);
        let values =
            match (self.dtype.type_char(), self.dtype.size_field()) {
                (TypeChar::Float, 2) => Values::F16(self.in_row_major(read_values)?),
                (TypeChar::Float, 4) => Values::F32(self.in_row_major(read_values)?),
                _ => Values::F32(self.converted(&mut |at, value| {
                    narrower.one(value, format_args!("element {at}"))
                })?),
            };
        Ok(Tensor { shape: self.shape, values })
    }

    /// The elements in row-major order. `convert` takes each with its place in the file.
    pub fn converted<T: Pod>(
        &mut self,
        convert: &mut dyn FnMut(usize, f64) -> Result<T>,
    ) -> Result<Vec<T>> {
        macro_rules! from {
            ($stored:ty, $widen:expr) => {
                self.in_row_major(|reader, count, is_little| {
                    read_converted(reader, count, is_little, |at, value: $stored| {
                        convert(at, $widen(value))
                    })
                })
            };
        }
        match (self.dtype.type_char(), self.dtype.size_field()) {
            (TypeChar::Float, 2) => from!(f16, f64::from),
            (TypeChar::Float, 4) => from!(f32, f64::from),
            (TypeChar::Float, 8) => from!(f64, f64::from),
            (TypeChar::Int, 1) => from!(i8, f64::from),
            (TypeChar::Int, 2) => from!(i16, f64::from),
            (TypeChar::Int, 4) => from!(i32, f64::from),
            (TypeChar::Int, 8) => from!(i64, |value| value as f64),
            (TypeChar::Uint, 1) => from!(u8, f64::from),
            (TypeChar::Uint, 2) => from!(u16, f64::from),
            (TypeChar::Uint, 4) => from!(u32, f64::from),
            (TypeChar::Uint, 8) => from!(u64, |value| value as f64),
            _ => bail!(
                "the element type is {}, expected float16, float32, float64 or integers",
                self.dtype
            ),
        }
    }

    fn in_row_major<T: Pod>(
        &mut self,
        read: impl FnOnce(&mut dyn Read, usize, bool) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let stored =
            read(&mut self.reader, self.count, self.dtype.endianness() != Endianness::Big)?;
        if self.order == Order::C {
            return Ok(stored);
        }
        let mut values = zeroed(self.count)?;
        for (mut index, value) in values.iter_mut().enumerate() {
            *value = stored[self.shape.iter().rev().fold(0, |source, &extent| {
                let coordinate = index % extent;
                index /= extent;
                source * extent + coordinate
            })];
        }
        Ok(values)
    }
}

/// The header's parser recurses and backtracks at every bracket, without a limit of its own.
fn read_header(reader: &mut dyn Read) -> Result<NpyHeader> {
    let mut bytes = read_values::<u8>(reader, 12, true)?;
    let end = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, _, _]) => 10 + u32::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, c, d]) => 12 + u32::from_le_bytes([a, b, c, d]).min(MAX_HEADER_BYTES),
        _ => 0,
    };
    reader.take(end.saturating_sub(12).into()).read_to_end(&mut bytes)?;
    ensure!(
        bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() <= MAX_BRACKETS,
        "the header describes records or is damaged, expected an array of numbers"
    );
    Ok(NpyHeader::from_reader(&bytes[..])?)
}
