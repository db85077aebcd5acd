//! KenLM binaries, whole and damaged.
#![no_main]

use tilekit_tests::ngram::{check_binary, check_damaged_binary};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[check_damaged_binary, check_binary]
));
