//! The `encode` tests.
