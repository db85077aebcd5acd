//! From token ids to text, word times and word error rates.
//!
//! ```
//! use tilekit::text::Vocabulary;
//!
//! let vocabulary = Vocabulary::new([("<blank>", 0), ("▁go", 1), ("▁ho", 2), ("me", 3)])?;
//! assert_eq!(vocabulary.text([1, 2, 3]), "go home");
//!
//! let words = vocabulary.words([(1, 0..1), (2, 2..3), (3, 3..4)]);
//! assert_eq!((words[1].text.as_str(), words[1].start, words[1].end), ("home", 2, 4));
//! # Ok::<(), tilekit::text::TextError>(())
//! ```

mod alphabet;
pub(crate) mod edit_distance;
mod error;
#[cfg(any(feature = "ctc", feature = "intake"))]
pub(crate) mod letters;
pub(crate) mod marking;
#[cfg(feature = "align")]
pub(crate) mod markup;
#[cfg(any(feature = "ctc", feature = "intake"))]
pub(crate) mod speller;
#[cfg(feature = "align")]
pub(crate) mod spellings;
#[cfg(feature = "align")]
pub(crate) mod subtitles;
#[cfg(feature = "ctc")]
pub(crate) mod transcript;
pub(crate) mod vocabulary;
mod word_errors;

pub(crate) use alphabet::Alphabet;
pub use error::TextError;
pub use marking::{Marking, Piece};
pub use vocabulary::{Vocabulary, Word};
pub use word_errors::WordErrors;
