//! The `ctc` codelets.

fn main() {}
