//! The `beam` operation.
