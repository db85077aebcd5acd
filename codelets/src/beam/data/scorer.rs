//! What a language model or a list of hotwords implements to steer the search.

use super::boosts::Boosts;
use super::memory::plain_words;

/// Adds a score of its own, in natural logarithms, to every prefix.
///
/// The score of a prefix is the sum of what [`extend`](Self::extend) gave for each of its tokens,
/// so a word model gives a word's score on the token that ends it. Every answer must depend on
/// the arguments alone: the search may ask about one extension many times. The `tilekit::beam`
/// module has an example.
pub trait Scorer: Sync {
    /// The state of the empty prefix, and what its first token can gain.
    fn start(&self) -> (State, Outlook);

    /// Appends a token to each of a batch of prefixes. The token is never the blank.
    fn extend(&self, batch: &mut [Extension]);

    /// What the prefix gains by ending here: the last word, the end of the sentence, or a bonus
    /// taken back.
    fn finish(&self, state: &State) -> f32;

    /// How many classes the scorer was built for, if it knows. The search refuses input with
    /// another count, but for one more class that is the blank.
    fn classes(&self) -> Option<usize> {
        None
    }

    /// Whether [`finish`](Self::finish) allows this state, for a scorer that often forbids the end.
    /// The search then always keeps the best prefix that could end.
    #[doc(hidden)]
    fn may_end(&self, _: &State) -> Option<bool> {
        None
    }

    /// Tighter bounds than outlooks can give. The search then consults their `rest` instead.
    #[doc(hidden)]
    fn boosts(&self) -> Option<Boosts<'_>> {
        None
    }
}

/// All that a scorer remembers of a prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct State {
    /// Free for the scorer's use.
    pub data: [u32; 7],
    /// For a scorer that wraps another, as hotwords or a lexicon wrap a language model. The inner scorer must
    /// leave it as it is.
    pub wrapper: u32,
}

/// One prefix and one token to append to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
#[repr(C)]
pub struct Extension {
    /// In: the state of the prefix. Out: its state with the token appended.
    pub state: State,
    /// In: the token.
    pub token: u32,
    /// Out: what the token adds to the score. −∞, +∞ and NaN forbid the extension.
    pub score: f32,
    /// Out: what the token after this one can gain.
    pub outlook: Outlook,
}

impl Extension {
    /// The question for a scorer, for its tests or for a scorer that wraps it.
    pub fn new(state: State, token: u32) -> Self {
        Self { state, token, ..Self::default() }
    }
}

/// Upper bounds on the score of a prefix's next token.
///
/// The search skips the extensions that cannot enter the beam even with these bonuses. So tight
/// bounds make it fast, and a bound that is too low makes it miss hypotheses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
#[repr(C)]
pub struct Outlook {
    /// The most that a token which is not favoured can score. It may be negative.
    pub bonus: f32,
    /// The favoured tokens: the union of their [`Outlook::bit`]s.
    pub favoured: u32,
    /// The most that a favoured token can score.
    pub favoured_bonus: f32,
    /// How far below the pruning cut, in natural logarithms, a favoured token is still let
    /// through: 0 for no exception, +∞ for always.
    pub reprieve: f32,
}

impl Outlook {
    /// No token scores more than `bonus`, and pruning spares none.
    pub const fn at_most(bonus: f32) -> Self {
        Self { bonus, favoured: 0, favoured_bonus: bonus, reprieve: 0.0 }
    }

    /// Sets the favoured tokens, their bonus and their reprieve.
    #[must_use]
    pub const fn favouring(self, favoured: u32, favoured_bonus: f32, reprieve: f32) -> Self {
        Self { favoured, favoured_bonus, reprieve, ..self }
    }

    /// A token's bit in [`favoured`](Self::favoured). Ids that are equal modulo 32 share one.
    pub const fn bit(token: u32) -> u32 {
        1 << (token % 32)
    }
}

plain_words!(State: 8, Extension: 14);
