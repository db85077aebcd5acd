//! Takes a model's scores and vocabulary, and people's texts, as they come.
//!
//! The kernels guess nothing. This module concludes what the files clearly show, says so, and
//! refuses what is ambiguous.
//!
//! [`Setup::settle`] fits the [`Tokens`] of a vocabulary file to the [`Evidence`] of some scores. A
//! [`Normaliser`] then rewrites transcripts and hotwords in that vocabulary's characters.
//!
//! ```
//! use tilekit::View;
//! use tilekit::codelets::Input;
//! use tilekit::intake::{Choices, Evidence, Setup, Tokens};
//!
//! let tokens = Tokens::parse("h\ni\n", None)?;
//! let scores = [[0.1f32, 0.8, 0.1], [0.9, 0.05, 0.05], [0.0, 0.1, 0.9], [1.0, 0.0, 0.0]];
//! let evidence = Evidence::of(View::new(scores.as_flattened(), [4, 3])?.into());
//! let setup = Setup::settle(Some(&tokens), &evidence, &Choices::new())?;
//! assert_eq!((setup.blank, setup.input), (0, Input::Probs));
//! assert_eq!(setup.vocabulary.unwrap().text([1, 2]), "hi");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blank;
mod choices;
mod classes;
mod evidence;
mod hotwords;
mod json;
mod letters;
#[cfg(feature = "beam")]
mod lexicon;
mod lines;
mod marking;
mod normaliser;
mod remark;
mod setup;
pub(crate) mod text_file;
mod tokens;
mod transcripts;
#[cfg(feature = "align")]
pub(crate) mod words;

pub use choices::{Blank, Choices, MarkingName};
pub use evidence::Evidence;
pub use hotwords::parse_hotwords;
#[cfg(feature = "beam")]
pub use lexicon::parse_lexicon;
pub use normaliser::{Errors, Normaliser};
pub use remark::{IntakeError, Remark};
pub use setup::Setup;
pub use text_file::read_text;
pub use tokens::Tokens;
pub use transcripts::Transcripts;
