//! Determinants from packed factors.

use super::LuError;
use super::factors::check_factors;
use crate::{ArgumentError, Error, Result, View};

/// A determinant, in two forms.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Determinant {
    /// The determinant. It is infinite or zero where `f64` cannot hold it.
    pub value: f64,
    /// −1 or 1, or 0 for a singular matrix.
    pub sign: f64,
    /// The natural logarithm of the magnitude, which never overflows; −∞ for a singular matrix.
    pub log_abs: f64,
}

/// The determinant of the square matrix that has these packed factors and pivots.
///
/// # Errors
/// If the shapes do not fit, a pivot is not finite, or the factorization stopped before the
/// determinant was known.
pub fn determinant(factors: View<f32, 2>, pivots: &[u32]) -> Result<Determinant> {
    let order = factors.shape()[0];
    ArgumentError::check_shape("factors", factors.shape(), [order; 2])?;
    ArgumentError::check_shape("pivots", [pivots.len()], [order])?;
    match check_factors(factors, pivots, 0) {
        Err(Error::Lu(LuError::Singular { .. })) => {
            return Ok(Determinant { value: 0.0, sign: 0.0, log_abs: f64::NEG_INFINITY });
        }
        checked => checked?,
    }
    // The product is `product · unit^scale`, so that nothing overflows on the way.
    let unit = f64::from_bits((1023 + 256) << 52);
    let (mut product, mut scale) = (1.0f64, 0i32);
    for (step, &row) in pivots.iter().enumerate() {
        product *= f64::from(factors[[step, step]]) * if row as usize == step { 1.0 } else { -1.0 };
        if product.abs() > unit {
            (product, scale) = (product / unit, scale + 1);
        } else if product.abs() < 1.0 / unit {
            (product, scale) = (product * unit, scale - 1);
        }
    }
    let step = if scale > 0 { unit } else { 1.0 / unit };
    Ok(Determinant {
        value: (0..scale.abs()).fold(product, |value, _| value * step),
        sign: product.signum(),
        log_abs: product.abs().ln() + f64::from(scale) * unit.ln(),
    })
}
