//! The `encode` codelets.

fn main() {}
