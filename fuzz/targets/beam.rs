//! Beam search: the vertices, any plan, streams, hotwords, lexicons, cursors and the planner.
#![no_main]

use tilekit_tests::beam::{cursor, hotwords, lexicon, operation, stream, vertices};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[
        vertices::check,
        vertices::check_ranking,
        operation::check,
        operation::check_enumeration,
        operation::check_planner,
        stream::check,
        hotwords::check,
        hotwords::check_search,
        lexicon::check,
        lexicon::check_search,
        cursor::check,
    ]
));
