//! The `beam` vertices.
