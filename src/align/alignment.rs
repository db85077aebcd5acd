//! What the alignment of a text gives.

use std::ops::Range;
use std::sync::Arc;

use super::script::Script;
use crate::ctc::{Status, TokenSpan};
use crate::intake::Remark;

/// A text's sentences and words, with their frames.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// Every sentence, found or not.
    pub sentences: Vec<Sentence>,
    /// Every word, spoken or not.
    pub words: Vec<Word>,
    /// The tokens that spell the spoken words, and the separators between them.
    pub tokens: Vec<TokenSpan>,
    /// The class at each frame. In a gap or an unspellable word, it is the model's best.
    pub path: Vec<u32>,
    /// The log-probability of that class at each frame.
    pub frame_scores: Vec<f32>,
    /// Their sum.
    pub score: f32,
    /// What became of the alignment. Without a path, nothing has frames.
    pub status: Status,
    /// What to tell the user.
    pub warnings: Vec<Remark>,
    pub(super) script: Arc<Script>,
}

impl Alignment {
    /// The text that all offsets are into: as it was typed or, of subtitles, the cues' text
    /// without times and markup.
    pub fn text(&self) -> &str {
        &self.script.text
    }

    pub(super) fn has_path(&self) -> bool {
        matches!(self.status, Status::Ok | Status::Overflow)
    }
}

/// A sentence of the text. A line always ends one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sentence {
    /// As it was typed.
    pub text: String,
    /// Its place in [`Alignment::text`], in bytes.
    pub bytes: Range<usize>,
    /// The same place, in characters.
    pub characters: Range<usize>,
    /// Its places in [`Alignment::words`].
    pub words: Range<usize>,
    /// From its first spoken word to its last, if it was found.
    pub frames: Option<Range<usize>>,
    /// From 0 to 1: the path's mean probability over those of its frames where the text or the
    /// model has a token. A misplaced sentence scores low, and one that was not found scores 0.
    pub score: f32,
}

/// A word of the text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Word {
    /// As it was typed, without the punctuation around it.
    pub text: String,
    /// Its place in [`Alignment::text`], in bytes.
    pub bytes: Range<usize>,
    /// The same place, in characters.
    pub characters: Range<usize>,
    /// In the vocabulary's letters. A word without a spelling is not matched against the speech:
    /// it takes what lies between its neighbours.
    pub spelling: Option<String>,
    /// Its frames, if it was spoken.
    pub frames: Option<Range<usize>>,
    /// Its tokens' mean probability over their frames, or 0 if it has none.
    pub confidence: f32,
}
