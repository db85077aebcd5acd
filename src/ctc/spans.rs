//! The frames of the labels and the words of an alignment.

use std::ops::Range;

use crate::text::transcript::{SpelledWord, Transcript};

/// The frames that a path spends on one label.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TokenSpan {
    /// The label.
    pub id: u32,
    /// Its first frame.
    pub start: usize,
    /// One past its last frame.
    pub end: usize,
    /// Its mean probability over those frames.
    pub confidence: f32,
}

/// The frames from a word's first label to its last.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WordSpan {
    /// Its letters.
    pub text: String,
    /// Its first frame.
    pub start: usize,
    /// One past its last frame.
    pub end: usize,
    /// Its labels' mean probability over their frames.
    pub confidence: f32,
}

impl WordSpan {
    /// The word that `range` of `tokens` spells, if they are there.
    fn new(word: &str, tokens: &[TokenSpan], range: Range<usize>) -> Option<Self> {
        let tokens = tokens.get(range)?;
        let frames = |token: &TokenSpan| token.end.saturating_sub(token.start) as f32;
        let confidence = tokens.iter().map(|token| token.confidence * frames(token)).sum::<f32>()
            / tokens.iter().map(frames).sum::<f32>();
        Some(Self {
            text: word.into(),
            start: tokens.first()?.start,
            end: tokens.last()?.end,
            confidence,
        })
    }
}

impl Transcript {
    /// The words, in the vocabulary's spelling, with their frames. `tokens` are those of an alignment of [`labels`](Self::labels).
    pub fn words(&self, tokens: &[TokenSpan]) -> Vec<WordSpan> {
        let mut words = Vec::new();
        for SpelledWord { text, labels } in &self.words {
            if let Some(span) = WordSpan::new(text, tokens, labels.clone()) {
                words.push(span);
            }
        }
        words
    }
}

/// The labels of one item's path, each with its frames.
pub fn token_spans<'a>(
    path: &'a [u32],
    frame_scores: &'a [f32],
    blank: usize,
) -> impl Iterator<Item = TokenSpan> + 'a {
    let mut end = 0;
    path[..path.len().min(frame_scores.len())].chunk_by(|a, b| a == b).filter_map(move |run| {
        let start = end;
        end += run.len();
        let confidence = || {
            frame_scores[start..end].iter().map(|score| score.exp()).sum::<f32>() / run.len() as f32
        };
        (run[0] as usize != blank).then(|| TokenSpan {
            id: run[0],
            start,
            end,
            confidence: confidence(),
        })
    })
}
