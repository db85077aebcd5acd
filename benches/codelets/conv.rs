//! The `conv` codelets.

fn main() {}
