//! The function that a layer applies to each of its results.

use super::contraction::PANEL_GRAIN;
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// A function of each result. All of them keep NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// The result as it is.
    #[default]
    Identity,
    /// The nearest number from `low` to `high`.
    Clamp {
        /// The least result. It may be −∞.
        low: f32,
        /// The largest result, at least `low`. It may be +∞.
        high: f32,
    },
    /// Negative results are multiplied by `slope`.
    LeakyRelu {
        /// A finite number.
        slope: f32,
    },
}

impl Activation {
    /// Negative results become zero.
    pub const RELU: Self = Self::Clamp { low: 0.0, high: f32::INFINITY };
    /// The same, and results above six become six.
    pub const RELU6: Self = Self::Clamp { low: 0.0, high: 6.0 };

    #[doc(hidden)]
    #[inline]
    pub fn checked(self) -> Result<Self, ArgumentError> {
        let refuse = |found, expected| Err(ArgumentError::number("activation", found, expected));
        match self {
            Self::Clamp { low, .. } if low.is_nan() => {
                refuse(low, "a lower bound that is a number")
            }
            Self::Clamp { low, high } if high.is_nan() || high < low => {
                refuse(high, "an upper bound that is at least the lower one")
            }
            Self::LeakyRelu { slope } if !slope.is_finite() => refuse(slope, "a finite slope"),
            _ => Ok(self),
        }
    }

    /// The clamp that does the same, if there is one.
    #[inline(always)]
    pub(super) fn bounds(self) -> Option<[f32; 2]> {
        match self {
            Self::Identity => Some([f32::NEG_INFINITY, f32::INFINITY]),
            Self::Clamp { low, high } => Some([low, high]),
            Self::LeakyRelu { .. } => None,
        }
    }

    #[inline(always)]
    pub(super) fn apply<I: Isa, const ROWS: usize, const VECTORS: usize>(
        self,
        isa: I,
        tile: &mut [[I::Float; VECTORS]; ROWS],
    ) {
        match self {
            Self::Identity => {}
            Self::Clamp { low, high } => {
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        tile[r][v] = isa.splat(high).min(isa.splat(low).max(tile[r][v]));
                    }
                }
            }
            Self::LeakyRelu { slope } => {
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        let value = tile[r][v];
                        tile[r][v] = value.lt(isa.zero()).select(value * isa.splat(slope), value);
                    }
                }
            }
        }
    }
}

/// Applies an [`Activation`] in place, to sums that no product could finish as it stored them.
#[derive(Debug)]
pub struct Activate<'a> {
    values: &'a mut [f32],
    activation: Activation,
}

impl<'a> Activate<'a> {
    /// Takes any number of values, which the workers share.
    ///
    /// # Errors
    /// If the activation is invalid.
    pub fn new(values: &'a mut [f32], activation: Activation) -> Result<Self, ArgumentError> {
        Ok(Self { values, activation: activation.checked()? })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        let (values, activation) = (&mut self.values[share], self.activation);
        if activation != Activation::Identity {
            dispatch!(level, |isa| activate(isa, values, activation));
        }
    }
}

impl Split for Activate<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.values.len(), PANEL_GRAIN)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (values, later) = self.values.split_at_mut(at);
        (Self { values, ..self }, Self { values: later, ..self })
    }
}

#[inline(always)]
fn activate<I: Isa>(isa: I, values: &mut [f32], activation: Activation) {
    let mut vectors = values.chunks_exact_mut(I::LANES);
    for vector in &mut vectors {
        let mut tile = [[isa.load(vector)]];
        activation.apply(isa, &mut tile);
        isa.store(vector, tile[0][0]);
    }
    let rest = vectors.into_remainder();
    let mut tile = [[isa.load_partial(rest)]];
    activation.apply(isa, &mut tile);
    isa.store_partial(rest, tile[0][0]);
}
