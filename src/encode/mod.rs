//! The `encode` operation.
