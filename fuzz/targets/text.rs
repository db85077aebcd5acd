//! Everything that parses text: ARPA models, vocabularies, transcripts and lists.
#![no_main]

use tilekit_tests::intake::{
    check_lists, check_normaliser, check_settling, check_spelling, check_vocabulary,
};
use tilekit_tests::ngram::{check_damaged_file, check_model, check_scorer, check_token_scorer};

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[
        check_model,
        check_damaged_file,
        check_scorer,
        check_token_scorer,
        check_vocabulary,
        check_settling,
        check_lists,
        check_normaliser,
        check_spelling
    ]
));
