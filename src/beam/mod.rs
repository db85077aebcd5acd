//! CTC prefix beam search: from a model's scores to the most probable token sequences.
//!
//! [`decode`] and [`decode_batch`] plan, allocate and run. A [`Plan`] runs without allocating, and
//! a [`Stream`] takes an utterance in chunks. Each can consult a [`Scorer`]. [`Scorers`] joins a
//! model, a lexicon and hotwords into one, and a [`Cursor`] drives one from a search of your own.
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
//!
//! # Your own scorer
//!
//! This one allows no token twice in a row:
//!
//! ```
//! use tilekit::beam::{self, Config, Extension, Outlook, Scorer, State};
//! use tilekit::{Options, View};
//!
//! struct NoDoubles;
//!
//! impl Scorer for NoDoubles {
//!     fn start(&self) -> (State, Outlook) {
//!         // The state holds the last token, and the blank, 0, is never one.
//!         (State::default(), Outlook::at_most(0.0))
//!     }
//!
//!     fn extend(&self, batch: &mut [Extension]) {
//!         for Extension { state, token, score, outlook, .. } in batch {
//!             *score = if state.data[0] == *token { f32::NEG_INFINITY } else { 0.0 };
//!             (state.data[0], *outlook) = (*token, Outlook::at_most(0.0));
//!         }
//!     }
//!
//!     fn finish(&self, _: &State) -> f32 {
//!         0.0
//!     }
//! }
//!
//! let logits = View::new(&[0.0f32, 9.0, 0.0, 9.0, 0.0, 0.0, 0.0, 9.0, 8.0], [3, 3])?;
//! let decoded = beam::decode(logits, &Config::new(16), Some(&NoDoubles), &Options::new())?;
//! assert!(decoded.hypotheses[0].ids().eq([1, 2]));
//! # Ok::<(), tilekit::Error>(())
//! ```

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod batch;
mod cursor;
pub(crate) mod held;
mod hypothesis;
mod one_call;
mod outputs;
mod params;
mod plan;
mod run;
mod scorers;
mod stream;

pub use batch::Batch;
pub use cursor::{Choice, Cursor};
pub use hypothesis::{Decoded, Hypothesis};
pub use one_call::{decode, decode_batch};
pub use outputs::Outputs;
pub use params::{Config, Params};
pub use plan::Plan;
pub use scorers::Scorers;
pub use stream::Stream;
pub use tilekit_codelets::beam::{
    Extension, Input, MAX_CLASSES, MAX_WIDTH, Outlook, Pruning, Scorer, State, Status, Summary,
    Token,
};
