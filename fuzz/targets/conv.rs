//! Convolution: its vertices, the three passes under any plan, and the planner.
#![no_main]

use tilekit_tests::conv;

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[
        conv::check_operation,
        conv::check_adjoint,
        conv::check_planner,
        conv::check_product,
        conv::check_rearrange,
        conv::check_reduce,
        conv::check_winograd,
        conv::check_layer,
        conv::check_winograd_vertices,
        conv::check_sliding,
        conv::check_activate,
    ]
));
