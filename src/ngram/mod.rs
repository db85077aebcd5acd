//! Word n-gram language models from ARPA files, and their scorer for the beam search.
//!
//! A [`Model`] holds the n-grams and scores text. An [`NgramScorer`] joins it to a vocabulary and
//! [`Weights`], and is what a search takes.

mod arpa;
mod error;
mod kenlm;
mod lexicon;
mod model;
mod scorer;
mod source;
mod weights;

pub use error::{Cause, LoadError};
pub use model::{History, Model, WordScore};
pub use scorer::NgramScorer;
pub use weights::Weights;
