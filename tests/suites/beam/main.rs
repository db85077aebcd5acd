//! The `beam` tests.
