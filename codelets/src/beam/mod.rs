//! The vertices of CTC prefix beam search.
//!
//! [`Search`] runs them all, fused, over the frames of one utterance. For each [`Frame`]:
//!
//! | Vertex | Gives | Workers split |
//! |---|---|---|
//! | [`GenerateCopy`] | each prefix's score if it stays as it is | beams |
//! | [`Merge`] | what reaches each prefix from its parent | beams |
//! | [`SelectCopy`] | the sum of those, and whether the last token's time moves | beams |
//! | [`GenerateExtend`] | each prefix's score with one class appended | beams |
//! | [`SelectExtend`] | the extensions that are new and good enough | nothing: it appends |
//! | [`Rank`] | the score that divides the best candidates from the rest | groups |
//! | [`Reduce`] | those candidates, in order | groups |
//! | [`Update`] | the next frame's beams and links | nothing: links cross all beams |
//!
//! At the end, [`GenerateOutput`] traces the tokens, and workers split the paths.
//!
//! An array with one element per beam or candidate is padded to a multiple of [`GRAIN`]. The
//! padding scores −∞.

mod data;
mod search;
mod vertices;

pub use crate::Input;
#[doc(hidden)]
pub use data::boosts::{Boost, Boosts, Listed, OPENINGS};
pub use data::candidates::Candidates;
pub use data::frame::Frame;
pub use data::lanes::GRAIN;
pub use data::limits::{MAX_CLASSES, MAX_WIDTH};
pub use data::masses::{Masses, Timing};
pub use data::prefixes::{NO_PARENT, Prefixes};
pub use data::pruning::Pruning;
pub use data::scorer::{Extension, Outlook, Scorer, State};
pub use data::selection::Cut;
pub use data::settings::Settings;
pub use data::status::Status;
pub use data::tokens::Token;
#[doc(hidden)]
pub use search::Bookmark;
pub use search::{Search, Summary};
pub use vertices::generate_copy::GenerateCopy;
pub use vertices::generate_extend::GenerateExtend;
pub use vertices::generate_output::GenerateOutput;
pub use vertices::merge::Merge;
pub use vertices::rank::Rank;
pub use vertices::reduce::Reduce;
pub use vertices::select_copy::SelectCopy;
pub use vertices::select_extend::SelectExtend;
pub use vertices::update::Update;
