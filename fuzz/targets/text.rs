//! Everything that parses text: ARPA models, vocabularies and transcripts.
#![no_main]

use tilekit_tests::ngram::{check_damaged_file, check_model, check_scorer};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[check_model, check_damaged_file, check_scorer]
));
