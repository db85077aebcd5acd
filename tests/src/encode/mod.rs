//! The `encode` reference and checks.
