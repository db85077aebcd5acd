//! NumPy `.npy` files.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};
use tilekit::f16;

use super::tensor::{Narrower, Tensor, Values};

/// The header of an array of numbers opens two.
const MAX_BRACKETS: usize = 12;

pub fn read(path: &Path) -> Result<Tensor> {
    super::about(path, || parse(path, &std::fs::read(path)?))
}

/// A file's elements in row-major order. Integers become f64.
pub enum Numbers {
    F16(Vec<f16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// All but f16 become f32. `path` names the file in warnings.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Tensor> {
    let (shape, numbers) = numbers(bytes)?;
    let values = match numbers {
        Numbers::F16(values) => Values::F16(values),
        Numbers::F32(values) => Values::F32(values),
        Numbers::F64(values) => Values::F32(Narrower::new(path).all(values)?),
    };
    Ok(Tensor { shape, values })
}

/// The shape and the elements. It takes f16, f32 and f64, and 32-bit and 64-bit integers, in either order.
pub fn numbers(bytes: &[u8]) -> Result<(Vec<usize>, Numbers)> {
    // The header's parser recurses and backtracks at every bracket, without a limit of its own.
    ensure!(
        header(bytes).iter().filter(|byte| b"([{".contains(byte)).count() <= MAX_BRACKETS,
        "the header describes records or is damaged, expected an array of numbers"
    );
    let file = NpyFile::new(bytes).context("not a readable .npy file")?;
    let shape = file
        .shape()
        .iter()
        .map(|&extent| usize::try_from(extent))
        .collect::<Result<Vec<_>, _>>()?;
    let DType::Plain(dtype) = file.dtype() else {
        bail!("the elements are records, expected numbers")
    };
    let needed =
        shape.iter().fold(dtype.size_field(), |bytes, &extent| bytes.saturating_mul(extent as u64));
    ensure!(
        needed <= bytes.len() as u64,
        "the file is cut short: its shape {shape:?} needs {needed} bytes"
    );
    let numbers = match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Float, 2) => Numbers::F16(elements(file, &shape)?),
        (TypeChar::Float, 4) => Numbers::F32(elements(file, &shape)?),
        (TypeChar::Float, 8) => Numbers::F64(elements(file, &shape)?),
        (TypeChar::Int, 4) => {
            Numbers::F64(elements::<i32>(file, &shape)?.into_iter().map(f64::from).collect())
        }
        (TypeChar::Int, 8) => Numbers::F64(
            elements::<i64>(file, &shape)?.into_iter().map(|value| value as f64).collect(),
        ),
        _ => {
            bail!("the element type is {dtype}, expected float16, float32, float64, int32 or int64")
        }
    };
    Ok((shape, numbers))
}

fn elements<T: Copy + Deserialize>(file: NpyFile<&[u8]>, shape: &[usize]) -> Result<Vec<T>> {
    let (order, values) = (file.order(), file.into_vec().context("the file is cut short")?);
    Ok(if order == Order::Fortran { to_row_major(&values, shape) } else { values })
}

/// The Python literal that describes the array. It is empty if the file has none.
fn header(bytes: &[u8]) -> &[u8] {
    let (len, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => (u16::from_le_bytes([a, b]).into(), rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return &[],
    };
    rest.get(..len as usize).unwrap_or(rest)
}

fn to_row_major<T: Copy>(column_major: &[T], shape: &[usize]) -> Vec<T> {
    let source = |mut index: usize| {
        shape.iter().rev().fold(0, |source, &extent| {
            let coordinate = index % extent;
            index /= extent;
            source * extent + coordinate
        })
    };
    (0..column_major.len()).map(|index| column_major[source(index)]).collect()
}
