//! The choice of an instruction set. Under an emulator, this shows that the others test what they should.

use tilekit::Level;

/// What the standard library's own detection calls for.
fn best_level() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
            return "avx512";
        }
        if has!("avx2") && has!("fma") && has!("f16c") {
            return "avx2";
        }
    }
    if cfg!(all(target_arch = "aarch64", target_feature = "neon")) { "neon" } else { "portable" }
}

#[test]
fn the_best_level_is_detected() {
    let expected = std::env::var("TILEKIT_EXPECT_LEVEL").unwrap_or(best_level().into());
    assert_eq!(Level::detect().name(), expected);
}
