//! The alignment of texts: its search, its reading of any text, and the files that it writes.
#![no_main]

use tilekit_tests::align::{check_any_text, check_search};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(data, &[check_search, check_any_text]));
