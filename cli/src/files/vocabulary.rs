//! Vocabulary files.
