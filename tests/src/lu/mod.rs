//! The `lu` reference and checks.
