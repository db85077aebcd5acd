//! The `lu` tests.
