//! N-gram language models from ARPA files and KenLM binaries, and their scorer for the beam search.
//!
//! A [`Model`] holds the n-grams and scores text. An [`NgramScorer`] joins it to a vocabulary and
//! [`Weights`], and is what a search takes. The model's entries may be words, tokens or letters.
//! The pages of [`Model`] and [`NgramScorer`] have examples.

mod arpa;
mod error;
mod fit;
mod folding;
mod kenlm;
mod lexicon;
mod model;
mod pieces;
mod reading;
mod scorer;
mod settings;
mod source;
mod token_scorer;
mod weights;
mod word_scorer;

pub use error::{Cause, FitError, LoadError};
pub use model::{History, Model, WordScore};
pub use reading::{Reading, Unit};
pub use scorer::NgramScorer;
pub use settings::Settings;
pub use weights::Weights;
