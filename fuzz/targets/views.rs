//! The view constructors and methods, with any shapes and strides.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[tilekit_tests::views::check_views]
));
