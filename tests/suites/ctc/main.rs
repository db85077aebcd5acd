//! The `ctc` tests.
