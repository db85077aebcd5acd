//! Structured inputs, drawn from a fuzzer's bytes or from a seed.

use arbitrary::{Result, Unstructured};
pub use fastrand::Rng;
use tilekit::{ElementType, Level};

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

/// Runs `check` on `count` seeded inputs, and names the seed of one that fails.
///
/// `TILEKIT_CASES_PERCENT` scales the count: down for an emulator, up for a longer search.
/// `TILEKIT_SEED` runs one seed alone.
pub fn for_each_case(count: u64, check: impl Fn(&mut Unstructured) -> Result<()>) {
    struct NameSeed(u64);
    impl Drop for NameSeed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the failing case is TILEKIT_SEED={}", self.0);
            }
        }
    }

    let setting = |name| {
        std::env::var(name)
            .ok()
            .map(|value| value.parse::<u64>().expect("the setting is a whole number"))
    };
    let count = (count * setting("TILEKIT_CASES_PERCENT").unwrap_or(100)).div_ceil(100);
    for seed in setting("TILEKIT_SEED").map_or(0..count, |seed| seed..seed + 1) {
        let _name = NameSeed(seed);
        let mut bytes = [0; 4096];
        Rng::with_seed(seed).fill(&mut bytes);
        check(&mut Unstructured::new(&bytes)).expect("the bytes describe a case");
    }
}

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
