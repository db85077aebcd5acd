//! The `encode` vertices.
