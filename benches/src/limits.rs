//! Measures the most that one core can do.

use std::hint::black_box;
use std::time::Duration;

use crate::fastest;

const BUDGET: Duration = Duration::from_millis(100);
/// Enough independent chains of multiply-adds to hide their latency.
const CHAINS: usize = 12;
const STEPS: usize = 100_000;

/// Floating-point operations a second, in fused multiply-adds of the widest vectors.
pub fn peak_flops() -> f64 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;

        #[target_feature(enable = "avx512f")]
        fn avx512() -> f64 {
            chains(16, _mm512_set1_ps(1.0), |sum, factor| _mm512_fmadd_ps(factor, factor, sum))
        }
        #[target_feature(enable = "avx2,fma")]
        fn avx2() -> f64 {
            chains(8, _mm256_set1_ps(1.0), |sum, factor| _mm256_fmadd_ps(factor, factor, sum))
        }
        match tilekit::Level::detect().name() {
            // SAFETY: the level was detected.
            "avx512" => return (0..20).map(|_| unsafe { avx512() }).fold(0.0, f64::max),
            // SAFETY: the level was detected.
            "avx2" => return (0..20).map(|_| unsafe { avx2() }).fold(0.0, f64::max),
            _ => {}
        }
    }
    let step = |sum: f32, factor: f32| {
        if cfg!(target_arch = "aarch64") {
            sum.mul_add(factor, factor)
        } else {
            sum * factor + factor
        }
    };
    (0..20)
        .map(|_| {
            chains(8, [1.0f32; 8], |sum, factor| {
                std::array::from_fn(|lane| step(sum[lane], factor[lane]))
            })
        })
        .fold(0.0, f64::max)
}

#[inline(always)]
fn chains<V: Copy>(lanes: usize, one: V, step: impl Fn(V, V) -> V) -> f64 {
    let start = std::time::Instant::now();
    let (mut sums, factor) = (black_box([one; CHAINS]), black_box(one));
    for _ in 0..STEPS {
        for chain in 0..CHAINS {
            sums[chain] = step(sums[chain], factor);
        }
    }
    black_box(sums);
    (2 * lanes * CHAINS * STEPS) as f64 / start.elapsed().as_secs_f64()
}

/// The seconds to touch `bytes` of memory: the faster of a fill, and a copy of one half to the other.
pub(crate) fn memory_seconds(bytes: usize) -> f64 {
    let mut buffer = vec![1u8; bytes];
    let fill = fastest(BUDGET, || black_box(&mut buffer).fill(0));
    fill.min(fastest(BUDGET, || black_box(&mut buffer).copy_within(..bytes / 2, bytes / 2)))
}
