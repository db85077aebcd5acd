//! The `beam` codelets.

fn main() {}
