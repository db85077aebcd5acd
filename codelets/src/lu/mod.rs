//! The `lu` vertices.
