//! The `hotword` operation.
