//! The `conv` tests.
