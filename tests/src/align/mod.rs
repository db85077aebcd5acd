//! The reference and the checks of the alignment of texts.

mod reference;
mod search;
mod texts;

pub use search::{check_long_search, check_search};
pub use texts::check_any_text;
