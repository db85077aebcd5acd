//! The `ctc` vertices.
