//! The LU vertices, the factorization and the solve under any plan, and their planners.
#![no_main]

use tilekit_tests::lu::{factor, planner, solve, systems, vertices};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[vertices::check, factor::check, solve::check, planner::check, systems::check]
));
