//! CTC loss and alignment: the vertices, arbitrary plans and the planner.
#![no_main]

use tilekit_tests::ctc::{
    check_corridor, check_garbage, check_peaky, check_plan, check_planner, check_probabilities,
    check_vertices,
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[
        check_plan,
        check_probabilities,
        check_peaky,
        check_corridor,
        check_vertices,
        check_garbage,
        check_planner
    ]
));
