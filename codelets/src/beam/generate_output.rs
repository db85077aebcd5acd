//! Traces beams back through the history.

use super::history::Record;
use super::prefixes::Prefixes;
use crate::simd::math;
use crate::{ArgumentError, Level, ViewMut, Worker};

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

/// Writes the tokens of chosen beams, one beam to a row, and fills the rest with default tokens.
///
/// It follows links, so it is scalar.
#[derive(Debug)]
pub struct GenerateOutput<'a> {
    prefixes: &'a Prefixes<'a>,
    beams: &'a [u32],
    tokens: ViewMut<'a, Token, 2>,
    lengths: &'a mut [usize],
}

impl<'a> GenerateOutput<'a> {
    /// Row `i` of `tokens` and `lengths[i]` are for beam `beams[i]`.
    ///
    /// # Errors
    /// If one of `beams` is not live, or the outputs lack a row for each or room for its tokens.
    pub fn new(
        prefixes: &'a Prefixes<'a>,
        beams: &'a [u32],
        tokens: ViewMut<'a, Token, 2>,
        lengths: &'a mut [usize],
    ) -> Result<Self, ArgumentError> {
        let [rows, room] = tokens.shape();
        ArgumentError::check_shape("tokens", [rows], [beams.len()])?;
        ArgumentError::check_shape("lengths", [lengths.len()], [beams.len()])?;
        for (path, &beam) in beams.iter().enumerate() {
            let link = prefixes.beams().get(beam as usize);
            let link =
                link.ok_or(ArgumentError::value("beams", beam, "a live beam").at_position(path))?;
            ArgumentError::check_length("tokens", room, link.length as usize)?;
        }
        Ok(Self { prefixes, beams, tokens, lengths })
    }

    /// Does one worker's share of the paths.
    pub fn run(&mut self, _level: Level, worker: Worker) {
        for path in worker.share(self.beams.len(), 1) {
            let row = self.tokens.reborrow().index_axis(0, path);
            self.lengths[path] = self.prefixes.trace(Some(self.beams[path]), row);
        }
    }
}

impl Prefixes<'_> {
    /// Fills `row` with the tokens of a beam, if any, and gives their count.
    pub(super) fn trace(&self, beam: Option<u32>, mut row: ViewMut<'_, Token, 1>) -> usize {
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

    pub(super) fn frame(&self, record: Record) -> usize {
        let frame = self.position.frames.saturating_sub(self.age(record));
        usize::try_from(frame).unwrap_or(usize::MAX)
    }

    /// The frames from a record's on: 1 for the latest.
    pub(super) fn age(&self, record: Record) -> u64 {
        (self.position.frames as u32).wrapping_sub(record.frame).into()
    }
}
