//! The `ngram` tests.
