//! CTC loss with its gradient, and forced alignment.
//!
//! ```
//! use tilekit::ctc::{self, Batch, LossOptions, Targets};
//! use tilekit::{Options, View};
//!
//! // Three frames of one item, with two equally likely classes. Class 0 is the blank.
//! let logits = View::new(&[0.0f32; 6], [3, 1, 2])?;
//! let batch = Batch::new(logits, &[3], Targets::Concatenated(&[1]), &[1]);
//! let (loss, gradient) = ctc::loss_and_gradient(&batch, &LossOptions::new(), &Options::new())?;
//! assert!((loss.losses[0] - (8.0f32 / 6.0).ln()).abs() < 1e-6);
//! assert!((gradient[3] + 1.0 / 6.0).abs() < 1e-6);
//! # Ok::<(), tilekit::Error>(())
//! ```
//!
//! To run often, make a [`Plan`] for the largest batch and lend it outputs and scratch.

mod align;
#[cfg(feature = "arbitrary")]
mod arbitrary;
mod batch;
mod loss;
mod masks;
mod one_call;
mod params;
mod plan;
mod run;
mod spans;
mod status;
mod verdict;

pub use crate::text::transcript::Transcript;
pub use align::AlignmentOutputs;
pub use batch::{Batch, Targets};
pub use loss::{LossOptions, Reduction};
pub use one_call::{Alignment, Loss, align, loss, loss_and_gradient};
pub use params::{Job, Params};
pub use plan::{Partition, Plan};
pub use spans::{TokenSpan, WordSpan, token_spans};
pub use status::Status;
pub use tilekit_codelets::Input;
pub use tilekit_codelets::ctc::{MAX_CLASSES, MAX_FRAMES, MAX_LABELS};

/// The most items of a batch.
pub const MAX_BATCH: usize = 1 << 24;
