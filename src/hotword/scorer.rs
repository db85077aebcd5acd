//! The scorer that gives hotwords their bonus.

use std::fmt;
use std::sync::Arc;

use tilekit_codelets::beam::Boosts;

use super::automaton::{Automaton, Edge, SPACE};
use super::gains::{Gains, loose_outlook};
use super::patterns::patterns;
use super::spellings::Spellings;
use crate::beam::held::{Held, check_tokens};
use crate::beam::{Extension, Outlook, Scorer, State};
use crate::text::{Alphabet, Marking, Vocabulary};
use crate::{ArgumentError, Result};

/// A [`Scorer`] that adds a hotword's weight to a hypothesis for each time that it occurs.
///
/// A hotword matches whole words, or anywhere if the vocabulary [marks](Marking) no words. Matches
/// may overlap. While one is unfinished, its prefix is lent the share of the weight that its letters
/// have earned, and loses it if the match fails. In each frame, pruning lets a few tokens through
/// whose share makes up for their low probability.
///
/// Clones share their tables.
#[derive(Clone)]
pub struct Hotwords<'m>(Matcher<'m>);

/// Gives the scores of [`Hotwords`], with the outlooks of the model alone.
#[derive(Clone)]
struct Matcher<'m> {
    tables: Arc<Tables>,
    model: Held<'m>,
}

struct Tables {
    automaton: Automaton,
    spellings: Spellings,
    gains: Option<Gains>,
    /// For each node.
    outlooks: Vec<Outlook>,
    /// What stands before and after the whole text.
    boundary: &'static [u8],
    /// The low bits of a state's `wrapper`, which hold the complement of a node and are never all 0.
    mask: u32,
    patterns: Vec<String>,
}

impl Hotwords<'static> {
    /// The most bytes of all hotwords together: about 100,000 words.
    pub const MAX_BYTES: usize = 1 << 20;
    /// The largest weight, of either sign.
    pub const MAX_WEIGHT: f32 = 1e4;
    /// A weight that suits a word which the model hears but misspells.
    pub const DEFAULT_WEIGHT: f32 = 10.0;

    /// Takes (text, weight) pairs. A weight is in natural logarithms; a negative one discourages.
    /// A text that the vocabulary cannot spell as it is gets upper or lower case. One that is given
    /// twice has the larger weight.
    ///
    /// # Errors
    /// If a text is empty or cannot be spelled, or a weight or the size is past its limit.
    pub fn new<S: AsRef<str>>(
        vocabulary: &Vocabulary,
        hotwords: impl IntoIterator<Item = (S, f32)>,
    ) -> Result<Self> {
        let alphabet = vocabulary.alphabet();
        Self::from_patterns(vocabulary, &alphabet, patterns(vocabulary, &alphabet, hotwords)?)
    }

    fn from_patterns(
        vocabulary: &Vocabulary,
        alphabet: &Alphabet,
        patterns: Vec<(String, f32)>,
    ) -> Result<Self> {
        let automaton = Automaton::new(&patterns)?;
        let spellings = Spellings::new(vocabulary, alphabet);
        let gains = Gains::new(&automaton, &spellings);
        let mut outlooks = Vec::with_capacity(automaton.nodes() as usize);
        if let Some(gains) = &gains {
            outlooks.extend((0..automaton.nodes()).map(|node| gains.outlook(node)));
        } else {
            let longest = spellings.longest();
            for (gain, node) in automaton.largest_gains(longest).into_iter().zip(0..) {
                outlooks.push(loose_outlook(gain, automaton.advance(node), longest));
            }
        }
        let boundary: &[u8] =
            if vocabulary.marking() == Marking::Unmarked { &[] } else { &[SPACE] };
        let mask = u32::MAX >> automaton.nodes().leading_zeros();
        let patterns = patterns.into_iter().map(|(text, _)| text).collect();
        let tables =
            Arc::new(Tables { automaton, spellings, gains, outlooks, boundary, mask, patterns });
        Ok(Self(Matcher { tables, model: Held::None }))
    }

    /// Adds the scores of `model`, such as a language model or a lexicon, to those of the hotwords.
    ///
    /// # Errors
    /// If there is a model already, or this one was built for another vocabulary or uses
    /// [`State::wrapper`] as hotwords do. A lexicon with a model leaves them a part of it, which
    /// may be too small.
    pub fn with_model(self, model: &dyn Scorer) -> Result<Hotwords<'_>> {
        self.check_model(model)?;
        Ok(Hotwords(Matcher { tables: self.0.tables, model: Held::Borrowed(model) }))
    }

    /// Like [`with_model`](Self::with_model), but the result borrows nothing.
    ///
    /// # Errors
    /// As for [`with_model`](Self::with_model).
    pub fn with_shared_model(self, model: Arc<dyn Scorer + Send>) -> Result<Self> {
        self.check_model(&*model)?;
        Ok(Self(Matcher { model: Held::Shared(model), ..self.0 }))
    }

    fn check_model(&self, model: &dyn Scorer) -> Result<(), ArgumentError> {
        if self.0.model.get().is_some() {
            return Err(ArgumentError::mismatch("model", "a second one", "only one"));
        }
        check_tokens(model, self.0.tables.spellings.tokens())?;
        // A lexicon starts with the high bits that it uses set.
        let taken = model.start().0.wrapper;
        if taken.leading_ones() + taken.trailing_zeros() != u32::BITS {
            return Err(ArgumentError::mismatch("model", "a wrapper", "a plain scorer"));
        }
        if taken & self.0.tables.mask != 0 {
            let expected = "fewer, or a smaller lexicon, or no model";
            return Err(ArgumentError::mismatch("hotwords", "too many", expected));
        }
        Ok(())
    }

    /// The words of all hotwords, as the vocabulary spells them. None if it marks no words.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        let Tables { patterns, boundary, .. } = &*self.0.tables;
        patterns.iter().filter(|_| !boundary.is_empty()).flat_map(|text| text.split_whitespace())
    }
}

/// Bounds the sum of two scorers.
fn sum(first: Outlook, second: Outlook) -> Outlook {
    let most = |outlook: Outlook| outlook.bonus.max(outlook.favoured_bonus);
    Outlook::at_most(first.bonus + second.bonus).favouring(
        first.favoured | second.favoured,
        most(first) + most(second),
        first.reprieve.max(second.reprieve),
    )
}

impl Tables {
    /// A foreign state is no match.
    #[inline]
    fn node(&self, state: &State) -> u32 {
        let node = !state.wrapper & self.mask;
        if node < self.automaton.nodes() { node } else { 0 }
    }

    #[inline]
    fn set_node(&self, state: &mut State, node: u32) {
        state.wrapper = (state.wrapper | self.mask) ^ node;
    }

    #[inline]
    fn step(&self, extension: &mut Extension) -> Edge {
        let spelling = self.spellings.of(extension.token);
        let edge = self.automaton.walk(self.node(&extension.state), spelling);
        self.set_node(&mut extension.state, edge.node);
        edge
    }
}

impl Matcher<'_> {
    /// `outlook` takes the model's outlook and the next node.
    #[inline(always)]
    fn extend_with(&self, batch: &mut [Extension], outlook: impl Fn(Outlook, u32) -> Outlook) {
        let tables = &*self.tables;
        let Some(model) = self.model.get() else {
            return batch.iter_mut().for_each(|extension| {
                let Edge { node, gain } = tables.step(extension);
                (extension.score, extension.outlook) = (gain, outlook(Outlook::at_most(0.0), node));
            });
        };
        model.extend(batch);
        for extension in batch {
            let Edge { node, gain } = tables.step(extension);
            extension.score += gain;
            extension.outlook = outlook(extension.outlook, node);
        }
    }
}

impl Scorer for Matcher<'_> {
    fn start(&self) -> (State, Outlook) {
        let (mut state, outlook) =
            self.model.get().map_or((State::default(), Outlook::at_most(0.0)), Scorer::start);
        self.tables.set_node(&mut state, self.tables.automaton.walk(0, self.tables.boundary).node);
        (state, outlook)
    }

    fn extend(&self, batch: &mut [Extension]) {
        self.extend_with(batch, |theirs, _| theirs);
    }

    fn finish(&self, state: &State) -> f32 {
        let Tables { automaton, boundary, .. } = &*self.tables;
        let end = automaton.walk(self.tables.node(state), boundary);
        end.gain - automaton.advance(end.node)
            + self.model.get().map_or(0.0, |model| model.finish(state))
    }

    fn may_end(&self, state: &State) -> Option<bool> {
        self.model.get()?.may_end(state)
    }
}

impl Scorer for Hotwords<'_> {
    fn start(&self) -> (State, Outlook) {
        let (state, theirs) = self.0.start();
        let tables = &self.0.tables;
        (state, sum(theirs, tables.outlooks[tables.node(&state) as usize]))
    }

    fn extend(&self, batch: &mut [Extension]) {
        let outlooks = &self.0.tables.outlooks;
        self.0.extend_with(batch, |theirs, node| sum(theirs, outlooks[node as usize]));
    }

    fn finish(&self, state: &State) -> f32 {
        self.0.finish(state)
    }

    fn may_end(&self, state: &State) -> Option<bool> {
        self.0.may_end(state)
    }

    fn classes(&self) -> Option<usize> {
        Some(self.0.tables.spellings.tokens())
    }

    fn boosts(&self) -> Option<Boosts<'_>> {
        self.0.tables.gains.as_ref().map(|gains| gains.boosts(&self.0, self.0.tables.mask))
    }
}

impl fmt::Debug for Hotwords<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = self.0.tables.automaton.nodes();
        f.debug_struct("Hotwords").field("nodes", &nodes).finish_non_exhaustive()
    }
}
