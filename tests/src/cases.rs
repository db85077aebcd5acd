//! Structured inputs, drawn from a fuzzer's bytes or from proptest's.

use arbitrary::{Result, Unstructured};
pub use fastrand::Rng;
use tilekit::{ElementType, Level};

#[cfg(feature = "properties")]
pub use crate::properties::for_each_case;

/// Every storage type.
pub const ELEMENT_TYPES: [ElementType; 3] = [ElementType::F32, ElementType::F16, ElementType::Bf16];

/// The values that break careless code.
pub const SPECIAL_VALUES: [f32; 12] = [
    f32::NAN,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::MAX,
    f32::MIN,
    f32::MIN_POSITIVE,
    1e-42,
    -0.0,
    65504.0,
    -65504.0,
    6e-8,
    -1e30,
];

/// One of this CPU's levels, the 16-lane test back end included.
pub fn level(u: &mut Unstructured) -> Result<Level> {
    u.choose(&Level::available().collect::<Vec<_>>()).copied()
}

/// One of the storage types.
pub fn element_type(u: &mut Unstructured) -> Result<ElementType> {
    u.choose(&ELEMENT_TYPES).copied()
}

/// A generator for bulk values, so that a short input can describe a large case.
pub fn rng(u: &mut Unstructured) -> Result<Rng> {
    Ok(Rng::with_seed(u.arbitrary::<u32>()?.into()))
}

/// `count` draws from the standard normal distribution.
pub fn normal(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count)
        .map(|_| (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos())
        .collect()
}

/// Replaces up to `most` of `values` with special ones.
pub fn plant_special_values(u: &mut Unstructured, values: &mut [f32], most: usize) -> Result<()> {
    if !values.is_empty() {
        for _ in 0..u.int_in_range(0..=most)? {
            values[u.choose_index(values.len())?] = *u.choose(&SPECIAL_VALUES)?;
        }
    }
    Ok(())
}
