//! Finds the x86 levels without `std`.

use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
use core::sync::atomic::{AtomicU8, Ordering};

const KNOWN: u8 = 1;
const AVX2: u8 = 2;
const AVX512: u8 = 4;

/// Whether the CPU and the system support AVX2, FMA, F16C, BMI1, BMI2 and POPCNT.
pub(super) fn has_avx2() -> bool {
    features() & AVX2 != 0
}

/// Whether they also support AVX-512 F, DQ, BW and VL.
pub(super) fn has_avx512() -> bool {
    features() & AVX512 != 0
}

/// `cpuid` takes tens of microseconds in a virtual machine, so the answer is kept.
fn features() -> u8 {
    static FEATURES: AtomicU8 = AtomicU8::new(0);
    let mut features = FEATURES.load(Ordering::Relaxed);
    if features == 0 {
        features = KNOWN | probe();
        FEATURES.store(features, Ordering::Relaxed);
    }
    features
}

fn probe() -> u8 {
    // Miri cannot run `cpuid`. It has the features that the build enables.
    let (avx2, avx512) = if cfg!(miri) { enabled_in_build() } else { reported_by_cpu() };
    match (avx2, avx512) {
        (true, true) => AVX2 | AVX512,
        (true, false) => AVX2,
        (false, _) => 0,
    }
}

fn enabled_in_build() -> (bool, bool) {
    let avx2 = cfg!(all(
        target_feature = "avx2",
        target_feature = "fma",
        target_feature = "f16c",
        target_feature = "bmi1",
        target_feature = "bmi2",
        target_feature = "popcnt"
    ));
    let avx512 = cfg!(all(
        target_feature = "avx512f",
        target_feature = "avx512dq",
        target_feature = "avx512bw",
        target_feature = "avx512vl"
    ));
    (avx2, avx512)
}

fn reported_by_cpu() -> (bool, bool) {
    let has = |register: u32, bits: &[u32]| bits.iter().all(|bit| register >> bit & 1 == 1);
    // FMA, POPCNT, XSAVE, OSXSAVE, AVX and F16C.
    if __cpuid(0).eax < 7 || !has(__cpuid(1).ecx, &[12, 23, 26, 27, 28, 29]) {
        return (false, false);
    }
    // SAFETY: XSAVE and OSXSAVE are present.
    let saved_state = unsafe { _xgetbv(0) } as u32;
    let extended = __cpuid_count(7, 0).ebx;
    // BMI1, AVX2 and BMI2; then AVX-512 F, DQ, BW and VL.
    let avx2 = has(saved_state, &[1, 2]) && has(extended, &[3, 5, 8]);
    let avx512 = has(saved_state, &[5, 6, 7]) && has(extended, &[16, 17, 30, 31]);
    (avx2, avx512)
}
