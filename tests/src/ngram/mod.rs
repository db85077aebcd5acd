//! A plain n-gram model, and differential checks of the loader and the scorer against it.

mod binaries;
mod checks;
mod reference;
mod tokens;

pub use binaries::{BINARIES, Binary, binary, check_binary, check_damaged_binary};
pub use checks::{check_damaged_file, check_model, check_scorer};
pub use reference::{Reference, gzip};
pub use tokens::check_token_scorer;
