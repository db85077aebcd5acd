//! A plain n-gram model, and differential checks of the loader and the scorer against it.

mod checks;
mod reference;

pub use checks::{check_damaged_file, check_model, check_scorer};
pub use reference::{Reference, gzip};
