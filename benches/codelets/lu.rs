//! The `lu` codelets.

fn main() {}
