//! What hotwords tell the search, so that it need not try them token by token.

use super::scorer::{Scorer, State};

/// The ways to begin a match, each of which gains the same in every state.
pub const OPENINGS: usize = 3;

/// A scorer, taken apart into `rest` and a gain that tables bound.
///
/// After a state, a token that the state lists gains what the list says. Any other gains at most
/// the largest `boost.offsets[way] + openings[way][token]`. Both hold to within `rounding`.
#[derive(Clone, Copy)]
pub struct Boosts<'a> {
    /// Gives the whole scores, but outlooks that leave the gain out.
    pub rest: &'a dyn Scorer,
    /// For each way, a gain for each class, padded to a multiple of 16.
    pub openings: [&'a [f32]; OPENINGS],
    /// The largest of each of those.
    pub best_openings: [f32; OPENINGS],
    /// By the complement of a state's `wrapper`, within `mask`.
    pub states: &'a [Boost],
    /// The bits of a `wrapper` that the hotwords use.
    pub mask: u32,
    /// The lists of all states.
    pub listed: &'a [Listed],
    /// What the sums may be off by.
    pub rounding: f32,
}

/// What the tokens after one state can gain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Boost {
    /// What the state adds to each way of beginning a match; −∞ if it rules that way out.
    pub offsets: [f32; OPENINGS],
    /// The part of the prefix's score that a failing match takes back.
    pub advance: f32,
    /// The largest gain in its list; −∞ if that is empty.
    pub best_listed: f32,
    /// The union of the [bits](super::scorer::Outlook::bit) of the tokens in its list.
    pub listed_bits: u32,
    /// Where its list starts. The largest gain comes first.
    pub start: u32,
    /// Where it ends.
    pub end: u32,
}

/// A token that continues a match.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    /// Its class.
    pub token: u32,
    /// What it adds to the score.
    pub gain: f32,
}

impl<'a> Boosts<'a> {
    /// The boost of a state that `rest` made.
    #[inline(always)]
    pub fn of(&self, state: &State) -> &'a Boost {
        &self.states[(!state.wrapper & self.mask) as usize]
    }

    /// The tokens that continue a match after such a state.
    #[inline(always)]
    pub fn list(&self, state: &State) -> &'a [Listed] {
        let boost = self.of(state);
        &self.listed[boost.start as usize..boost.end as usize]
    }
}
