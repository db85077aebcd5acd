//! CTC prefix beam search: from a model's scores to the most probable token sequences.
//!
//! [`decode`] and [`decode_batch`] plan, allocate and run. A [`Plan`] runs without allocating, and
//! a [`Stream`] takes an utterance in chunks. Each can consult a [`Scorer`].
//!
//! ```
//! use tilekit::beam::{self, Config, Input};
//! use tilekit::{Options, View};
//!
//! // The best path is all blanks, but "1" has more probability over all its paths.
//! let scores = [0.7f32, 0.3, 0.7, 0.3, 0.7, 0.3].map(f32::ln);
//! let config = Config::new(16).top(2).input(Input::LogProbs);
//! let decoded = beam::decode(View::new(&scores, [3, 2])?, &config, None, &Options::new())?;
//! assert!(decoded.hypotheses[0].ids().eq([1]));
//! assert!((decoded.hypotheses[0].score + 0.5209).abs() < 1e-4);
//! # Ok::<(), tilekit::Error>(())
//! ```
//!
//! Without [`Pruning`] the search is exact: after each frame it keeps the prefixes that trying
//! every class on every prefix would. Of two prefixes with equal scores, the one that entered the
//! beam first wins. Those of one frame enter by their last class, the frame's best class first and
//! then from the lowest up, and within a class in the order of their parents.

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod batch;
mod hypothesis;
mod one_call;
mod outputs;
mod params;
mod plan;
mod run;
mod stream;

pub use batch::Batch;
pub use hypothesis::{Decoded, Hypothesis};
pub use one_call::{decode, decode_batch};
pub use outputs::Outputs;
pub use params::{Config, Params};
pub use plan::Plan;
pub use stream::Stream;
pub use tilekit_codelets::beam::{
    Extension, Input, MAX_CLASSES, MAX_WIDTH, Outlook, Pruning, Scorer, State, Status, Summary,
    Token,
};
