//! Speech-like samples: each label is a noisy glide between two spectra, of unknown start and length.

use candle_core::{Device, Result, Tensor};
use fastrand::Rng;

/// The values of a frame.
pub const FEATURES: usize = 16;
/// The frames of a sample.
pub const FRAMES: usize = 128;
/// The blank, and ten labels.
pub const CLASSES: usize = 11;

const NOISE: f32 = 0.7;

/// A seeded draw from the standard normal distribution.
pub fn normal(rng: &mut Rng) -> f32 {
    (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos()
}

/// `[count, FEATURES, FRAMES]` features and their labels. All generators share one language.
pub fn samples(rng: &mut Rng, count: usize) -> Result<(Tensor, Vec<Vec<u32>>)> {
    let mut language = Rng::with_seed(0);
    let spectra = [[[(); FEATURES]; 2]; CLASSES]
        .map(|ends| ends.map(|end| end.map(|()| normal(&mut language))));
    let mut features: Vec<f32> =
        (0..count * FEATURES * FRAMES).map(|_| NOISE * normal(rng)).collect();
    let mut targets = Vec::new();
    for sample in features.chunks_mut(FEATURES * FRAMES) {
        let (mut labels, mut start) = (Vec::new(), rng.usize(0..8));
        while start + 12 <= FRAMES {
            let (label, length) = (rng.usize(1..CLASSES), rng.usize(5..=12));
            let [from, to] = spectra[label];
            for (feature, row) in sample.chunks_mut(FRAMES).enumerate() {
                for (frame, value) in row[start..start + length].iter_mut().enumerate() {
                    let progress = frame as f32 / (length - 1) as f32;
                    *value += from[feature] + progress * (to[feature] - from[feature]);
                }
            }
            labels.push(label as u32);
            start += length + rng.usize(0..4);
        }
        targets.push(labels);
    }
    Ok((Tensor::from_vec(features, (count, FEATURES, FRAMES), &Device::Cpu)?, targets))
}
