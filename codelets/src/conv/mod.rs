//! The `conv` vertices.
