//! Matrices that reach ties, zero pivots and the ends of a type's range.

use arbitrary::{Result, Unstructured};

use super::precision::{Input, Precision};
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

/// Normal random numbers that use all the digits of an `f64`.
pub fn normal(rng: &mut Rng, shape: [usize; 2]) -> Matrix {
    let values = cases::normal(rng, shape[0] * shape[1]);
    Matrix {
        shape,
        values: values
            .into_iter()
            .map(|value| f64::from(value) * (1.0 + 1e-6 * rng.f64()))
            .collect(),
    }
}

/// A random square matrix whose singular values fall geometrically from one to `1 / condition`.
pub fn conditioned(rng: &mut Rng, order: usize, condition: f64) -> Matrix {
    let value = |step: usize| condition.powf(-(step as f64) / (order as f64 - 1.0).max(1.0));
    let mut matrix =
        Matrix::from_fn([order; 2], |row, column| f64::from(row == column) * value(row));
    // Reflections from both sides keep the singular values.
    for _ in 0..4 {
        let normal = normal(rng, [order, 1]);
        let scale = 2.0 / normal.transposed().times(&normal)[[0, 0]];
        let along = normal.transposed().times(&matrix);
        matrix = Matrix::from_fn([order; 2], |row, column| {
            matrix[[column, row]] - scale * normal[[column, 0]] * along[[0, row]]
        });
    }
    matrix
}

/// Row-major values of one matrix, and whether elimination is exact on them.
pub fn any<T: Precision>(u: &mut Unstructured, shape: [usize; 2]) -> Result<(Vec<f64>, bool)> {
    let mut rng = cases::rng(u)?;
    let mut values = normal(&mut rng, shape).values;
    match u.int_in_range(0..=7)? {
        0..=2 => {
            return Ok((unimodular(&mut rng, shape, u.int_in_range(0..=shape[1])?).values, true));
        }
        3 => {
            let mut special = vec![0.5; values.len()];
            cases::plant_special_values(u, &mut special, 3)?;
            for (value, special) in
                values.iter_mut().zip(special).filter(|(_, special)| *special != 0.5)
            {
                *value = if special.abs() == f32::MAX {
                    T::MOST.copysign(special.into())
                } else {
                    special.into()
                };
            }
        }
        4 => {
            let scale = *u.choose(&[
                7.0 * T::LEAST,
                1e5 * T::LEAST,
                T::LEAST * 100.0 / T::ROUNDING,
                1e-20,
                1e19,
                T::MOST / 34.0,
            ])?;
            values.iter_mut().for_each(|value| *value *= scale);
        }
        5 => values
            .iter_mut()
            .for_each(|value| *value *= f64::from(rng.u8(0..4) == 0) * 10f64.powi(rng.i32(-4..4))),
        _ => {}
    }
    Ok((values, false))
}

/// A batch of such matrices, `[batch, rows, columns]`, and whether each is exact.
pub fn batch<T: Precision>(
    u: &mut Unstructured,
    shape: [usize; 3],
) -> Result<(Input<T, 3>, Vec<bool>)> {
    let mut are_exact = Vec::new();
    let input = Input::new(u, shape, |u| {
        let matrices: Vec<_> =
            (0..shape[0]).map(|_| any::<T>(u, [shape[1], shape[2]])).collect::<Result<_>>()?;
        are_exact.extend(matrices.iter().map(|&(_, is_exact)| is_exact));
        Ok(matrices.into_iter().flat_map(|(values, _)| values).collect())
    })?;
    Ok((input, are_exact))
}
