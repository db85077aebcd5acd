//! Matrices that reach ties, zero pivots and the ends of the `f32` range.

use arbitrary::{Result, Unstructured};

use super::reference::Matrix;
use crate::cases::{self, Rng};

/// Small whole numbers, on which products are exact.
pub fn integers(rng: &mut Rng, shape: [usize; 2]) -> Matrix {
    Matrix::from_fn(shape, |_, _| rng.i32(-3..=3).into())
}

/// A totally unimodular matrix: each column is one run of ones, and rows have either sign.
/// Elimination keeps it within 0 and ±1, so it is exact in any order, and full of ties.
///
/// The first `regular` columns are triangular, so that a zero pivot can come late.
pub fn unimodular(rng: &mut Rng, shape: [usize; 2], regular: usize) -> Matrix {
    let mut run = |column: usize| {
        let start = if column < regular { column } else { rng.usize(0..=shape[0]) };
        start..start + 1 + rng.usize(0..=shape[0])
    };
    let runs: Vec<_> = (0..shape[1]).map(&mut run).collect();
    let signs: Vec<f64> = (0..shape[0]).map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect();
    Matrix::from_fn(shape, |row, column| f64::from(runs[column].contains(&row)) * signs[row])
}

/// Row-major values of one matrix, and whether elimination is exact on them.
pub fn any(u: &mut Unstructured, shape: [usize; 2]) -> Result<(Vec<f32>, bool)> {
    let mut rng = cases::rng(u)?;
    let mut values = cases::normal(&mut rng, shape[0] * shape[1]);
    match u.int_in_range(0..=7)? {
        0..=2 => {
            return Ok((unimodular(&mut rng, shape, u.int_in_range(0..=shape[1])?).floats(), true));
        }
        3 => cases::plant_special_values(u, &mut values, 3)?,
        4 => {
            let scale = *u.choose(&[1e-44, 1e-40, 1e-36, 1e-20, 1e19, 1e37])?;
            values.iter_mut().for_each(|value| *value *= scale);
        }
        5 => values
            .iter_mut()
            .for_each(|value| *value *= f32::from(rng.u8(0..4) == 0) * 10f32.powi(rng.i32(-4..4))),
        _ => {}
    }
    Ok((values, false))
}
