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

mod commit;
mod frame;
mod generate_copy;
mod generate_extend;
mod generate_output;
mod history;
mod lanes;
mod masses;
mod memory;
mod merge;
mod pool;
mod prefixes;
mod pruning;
mod rank;
mod reduce;
mod scorer;
mod search;
mod select_copy;
mod select_extend;
mod settings;
mod status;
mod steering;
mod step;
mod top_classes;
mod update;

pub use crate::Input;
pub use frame::Frame;
pub use generate_copy::GenerateCopy;
pub use generate_extend::GenerateExtend;
pub use generate_output::{GenerateOutput, Token};
pub use lanes::GRAIN;
pub use masses::Masses;
pub use merge::Merge;
pub use pool::Candidates;
pub use prefixes::{NO_PARENT, Prefixes};
pub use pruning::Pruning;
pub use rank::{Cut, Rank};
pub use reduce::Reduce;
pub use scorer::{Extension, Outlook, Scorer, State};
pub use search::{Search, Summary};
pub use select_copy::{SelectCopy, Timing};
pub use select_extend::SelectExtend;
pub use settings::{MAX_CLASSES, MAX_WIDTH, Settings};
pub use status::Status;
pub use update::Update;
