//! Words and phrases that a beam search should favour.
//!
//! ```
//! use tilekit::beam::{self, Config};
//! use tilekit::hotword::Hotwords;
//! use tilekit::{Options, View, text::Vocabulary};
//!
//! let vocabulary = Vocabulary::new(["_", " ", "a", "b", "c", "t"].into_iter().zip(0..))?;
//! let hotwords = Hotwords::new(&vocabulary, [("cab", 3.0)])?;
//! let logits = [[0., 0., 0., 0., 9., 0.], [0., 0., 9., 0., 0., 0.], [0., 0., 0., 8., 0., 9f32]];
//! let scores = View::new(logits.as_flattened(), [3, 6])?;
//! let decoded = beam::decode(scores, &Config::new(16), Some(&hotwords), &Options::new())?;
//! assert_eq!(decoded.hypotheses[0].text(&vocabulary), "cab");
//! # Ok::<(), tilekit::Error>(())
//! ```

mod automaton;
mod gains;
pub(crate) mod patterns;
mod scorer;
pub(crate) mod spellings;

pub use scorer::Hotwords;
