//! The `conv` reference and checks.
