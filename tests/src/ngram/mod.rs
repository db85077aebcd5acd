//! The `ngram` reference and checks.
