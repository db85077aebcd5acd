//! The `beam` reference and checks.
