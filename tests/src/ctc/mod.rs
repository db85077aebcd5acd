//! The `ctc` reference and checks.
