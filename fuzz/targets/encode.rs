//! One-hot and iota: the vertices, any plan, and the planners.
#![no_main]

use tilekit_tests::encode::*;

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[check_one_hot_vertex, check_one_hot_plan, check_iota_vertex, check_iota_plan, check_planners]
));
