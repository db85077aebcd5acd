//! Traces beams back through the history.

use crate::beam::data::prefixes::Prefixes;
use crate::beam::data::tokens::Token;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Level, ViewMut, Worker};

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
    pub fn run(&mut self, level: Level, worker: Worker) {
        for path in share(self, level, worker) {
            let row = self.tokens.reborrow().index_axis(0, path);
            self.lengths[path] = self.prefixes.trace(Some(self.beams[path]), row);
        }
    }
}

impl Split for GenerateOutput<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.beams.len(), 1)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let (beams, later_beams) = self.beams.split_at(at);
        let (tokens, later_tokens) = self.tokens.split_at(0, at);
        let (lengths, later_lengths) = self.lengths.split_at_mut(at);
        (
            Self { beams, tokens, lengths, ..self },
            Self { beams: later_beams, tokens: later_tokens, lengths: later_lengths, ..self },
        )
    }
}
