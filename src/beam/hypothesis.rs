//! The results of a search, in memory of their own.

use super::{Status, Summary, Token};
use crate::schedule::reserved;
use crate::text::{Vocabulary, Word};
use crate::{ArgumentError, Result};

/// The result for one utterance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decoded {
    /// Unless this is [`Status::Ok`], there is no hypothesis.
    pub status: Status,
    /// Best first. There are fewer than asked for if fewer are possible.
    pub hypotheses: Vec<Hypothesis>,
}

/// A token sequence and its scores, in natural logarithms.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hypothesis {
    /// The tokens, without blanks.
    pub tokens: Vec<Token>,
    /// `acoustic + language`.
    pub score: f64,
    /// The log-probability of its alignments that stayed in the beam.
    pub acoustic: f64,
    /// What the scorer gave it; zero without one.
    pub language: f64,
}

impl Decoded {
    /// Each hypothesis is `start`, then the beginning of its row of `rows`.
    pub(super) fn from_rows(
        status: Status,
        start: &[Token],
        summaries: &[Summary],
        rows: &[Token],
    ) -> Result<Self> {
        let room = rows.len() / summaries.len();
        let mut hypotheses = Vec::new();
        for (rank, &Summary { length, score, acoustic, language, .. }) in
            summaries.iter().enumerate()
        {
            if score == f64::NEG_INFINITY {
                break;
            }
            ArgumentError::check_limit("summaries", length, room)?;
            let mut tokens = reserved(start.len() + length)?;
            tokens.extend_from_slice(start);
            tokens.extend_from_slice(&rows[rank * room..][..length]);
            hypotheses.push(Hypothesis { tokens, score, acoustic, language });
        }
        Ok(Self { status, hypotheses })
    }
}

impl Hypothesis {
    /// The class of each token.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.tokens.iter().map(|token| token.id)
    }

    /// Its text, with one space between words.
    pub fn text(&self, vocabulary: &Vocabulary) -> String {
        vocabulary.text(self.ids())
    }

    /// Its words, each from the frame of its first token to just past that of its last.
    pub fn words(&self, vocabulary: &Vocabulary) -> Vec<Word> {
        let spans =
            self.tokens.iter().map(|token| (token.id, token.frame..token.frame.saturating_add(1)));
        vocabulary.words(spans)
    }
}
