//! Aligns a text as people have it, and writes the times as subtitles, CTM or TextGrid.
//!
//! The text may have digits, speakers' names and notes in brackets. With [`Config::gaps`], it may
//! also lack some of the speech, and have sentences that were never spoken. To align labels that
//! are known exactly, use [`ctc::align`](crate::ctc::align).
//!
//! ```
//! use tilekit::align::{self, Config};
//! use tilekit::intake::Normaliser;
//! use tilekit::text::Vocabulary;
//! use tilekit::{Options, View};
//!
//! let vocabulary = Vocabulary::new([("<pad>", 0), ("|", 1), ("H", 2), ("I", 3), ("O", 4)])?;
//! // The model hears "OH|HI|".
//! let logits = [4, 2, 1, 0, 2, 3, 1].map(|heard| [0, 1, 2, 3, 4].map(|class| if class == heard { 9.0f32 } else { 0.0 }));
//! let scores = View::new(logits.as_flattened(), [7, 5])?;
//!
//! let normaliser = Normaliser::new(&vocabulary, 0);
//! let alignment = align::align(scores, "Ann: Hi!", &normaliser, &Config::new().gaps(true), &Options::new())?;
//! assert_eq!(alignment.words[1].frames, Some(4..6));
//! assert_eq!(alignment.to_srt(0.02)?, "1\n00:00:00,080 --> 00:00:00,120\nAnn: Hi!\n\n");
//! # Ok::<(), tilekit::Error>(())
//! ```

mod alignment;
mod chain;
mod config;
mod cues;
mod formats;
mod frames;
mod graph;
mod graph_plan;
mod plan;
mod readings;
mod run;
mod script;
mod search;
mod sentences;
mod sweep;
mod timing;
mod unspelled;
mod warnings;

pub use alignment::{Alignment, Sentence, Word};
pub use config::Config;
pub use formats::{FRAME_SECONDS, check_frame_seconds, seconds};
pub use plan::{Plan, align};

/// The most bytes of a text: about 75 hours of speech.
pub const MAX_TEXT_BYTES: usize = 4 << 20;
