//! Determinants from packed factors.

use tilekit_codelets::lu::check_swaps;

use super::factors::pivot_fault;
use super::{LuError, Real};
use crate::{ArgumentError, Result, View};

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

/// [`Determinant::new`] for `f32`.
///
/// # Errors
/// As for that.
pub fn determinant(factors: View<f32, 2>, pivots: &[u32]) -> Result<Determinant> {
    Determinant::new(factors, pivots)
}

impl Determinant {
    /// The determinant of the square matrix that has these packed factors and pivots.
    ///
    /// # Errors
    /// If the shapes do not fit, a pivot is not finite, or the factorization stopped before the
    /// determinant was known.
    pub fn new<T: Real>(factors: View<T, 2>, pivots: &[u32]) -> Result<Self> {
        let order = factors.shape()[0];
        ArgumentError::check_shape("factors", factors.shape(), [order; 2])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [order])?;
        check_swaps(pivots, order)?;
        match pivot_fault(factors, 0) {
            Some(LuError::Singular { .. }) => {
                return Ok(Self { value: 0.0, sign: 0.0, log_abs: f64::NEG_INFINITY });
            }
            Some(error) => return Err(error.into()),
            None => {}
        }
        // The product is `product · UNIT^scale`, so that nothing overflows on the way.
        let (mut product, mut scale) = (1.0, 0);
        for (step, &row) in pivots.iter().enumerate() {
            let pivot = near_one(factors[[step, step]].into(), &mut scale);
            product =
                near_one(if row as usize == step { product } else { -product } * pivot, &mut scale);
        }
        let step = if scale > 0 { UNIT } else { 1.0 / UNIT };
        Ok(Self {
            value: (0..scale.abs()).fold(product, |value, _| value * step),
            sign: product.signum(),
            log_abs: product.abs().ln() + f64::from(scale) * UNIT.ln(),
        })
    }
}

const UNIT: f64 = f64::from_bits((1023 + 256) << 52);

/// Moves powers of [`UNIT`] from a finite value that is not zero into `scale`.
fn near_one(mut value: f64, scale: &mut i32) -> f64 {
    while value.abs() > UNIT {
        (value, *scale) = (value / UNIT, *scale + 1);
    }
    while value.abs() < 1.0 / UNIT {
        (value, *scale) = (value * UNIT, *scale - 1);
    }
    value
}
