//! The `ctc` operation.
