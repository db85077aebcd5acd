//! The only words that a beam search may give.
//!
//! ```
//! use tilekit::beam::{self, Config};
//! use tilekit::lexicon::Lexicon;
//! use tilekit::{Options, View, text::Vocabulary};
//!
//! let vocabulary = Vocabulary::new(["_", " ", "a", "b", "c", "t"].into_iter().zip(0..))?;
//! let lexicon = Lexicon::new(&vocabulary, ["cab", "bat"])?;
//! // These scores spell "cat".
//! let logits = [[0., 0., 0., 0., 9., 0.], [0., 0., 9., 0., 0., 0.], [0., 0., 0., 8., 0., 9f32]];
//! let scores = View::new(logits.as_flattened(), [3, 6])?;
//! let decoded = beam::decode(scores, &Config::new(16), Some(&lexicon), &Options::new())?;
//! assert_eq!(lexicon.text(&decoded.hypotheses[0].tokens), "cab");
//! # Ok::<(), tilekit::Error>(())
//! ```

mod automaton;
mod entries;
mod graph;
mod scorer;
mod symbols;

pub use scorer::Lexicon;
