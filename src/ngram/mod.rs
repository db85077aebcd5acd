//! The `ngram` operation.
