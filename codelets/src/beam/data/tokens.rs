//! The tokens that a beam spells, read back from the history.

use super::history::Record;
use super::prefixes::Prefixes;
use crate::ViewMut;
use crate::simd::math;

/// A token of a hypothesis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Token {
    /// Its class.
    pub id: u32,
    /// The probability of its class at its frame.
    pub confidence: f32,
    /// Its most probable frame on the likeliest way to its prefix. Frames rise along a hypothesis.
    pub frame: usize,
}

// SAFETY: every field is a number.
unsafe impl bytemuck::Zeroable for Token {}

impl Prefixes<'_> {
    /// Fills `row` with the tokens of a beam, if any, and gives their count.
    pub(crate) fn trace(&self, beam: Option<u32>, mut row: ViewMut<'_, Token, 1>) -> usize {
        let link = beam.map(|beam| self.links[beam as usize]);
        let (mut node, length) = link.map_or((0, 0), |link| (link.node, link.length as usize));
        match row.reborrow().into_slice() {
            Some(dense) => dense[length..].fill(Token::default()),
            None => (length..row.len()).for_each(|position| row[[position]] = Token::default()),
        }
        for position in (0..length).rev() {
            let record = self.history.record(node);
            (row[[position]], node) = (self.token(record), record.previous);
        }
        length
    }

    fn token(&self, record: Record) -> Token {
        let confidence = math::exp_scalar(record.log_prob);
        Token { id: record.token, confidence, frame: self.frame(record) }
    }

    pub(crate) fn frame(&self, record: Record) -> usize {
        let frame = self.position.frames.saturating_sub(self.age(record));
        usize::try_from(frame).unwrap_or(usize::MAX)
    }

    /// The frames from a record's on: 1 for the latest.
    pub(crate) fn age(&self, record: Record) -> u64 {
        (self.position.frames as u32).wrapping_sub(record.frame).into()
    }
}
