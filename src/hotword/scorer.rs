//! The scorer that gives hotwords their bonus.

use std::fmt;
use std::sync::Arc;

use tilekit_codelets::beam::Boosts;

use super::automaton::{Automaton, Edge, SPACE};
use super::gains::{Gains, loose_outlook};
use super::patterns::patterns;
use super::spellings::Spellings;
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
    model: Option<Model<'m>>,
}

#[derive(Clone)]
enum Model<'m> {
    Borrowed(&'m dyn Scorer),
    Shared(Arc<dyn Scorer + Send>),
}

struct Tables {
    automaton: Automaton,
    spellings: Spellings,
    gains: Option<Gains>,
    /// For each node.
    outlooks: Vec<Outlook>,
    /// What stands before and after the whole text.
    boundary: &'static [u8],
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
        Self::from_patterns(vocabulary, &alphabet, &patterns(vocabulary, &alphabet, hotwords)?)
    }

    fn from_patterns(
        vocabulary: &Vocabulary,
        alphabet: &Alphabet,
        patterns: &[(String, f32)],
    ) -> Result<Self> {
        let automaton = Automaton::new(patterns)?;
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
        let tables = Arc::new(Tables { automaton, spellings, gains, outlooks, boundary });
        Ok(Self(Matcher { tables, model: None }))
    }

    /// Adds the scores of `model`, such as a language model, to those of the hotwords.
    ///
    /// # Errors
    /// If there is a model already, or this one was built for another vocabulary or uses
    /// [`State::wrapper`] as hotwords do.
    pub fn with_model(self, model: &dyn Scorer) -> Result<Hotwords<'_>> {
        self.check_model(model)?;
        Ok(Hotwords(Matcher { tables: self.0.tables, model: Some(Model::Borrowed(model)) }))
    }

    /// Like [`with_model`](Self::with_model), but the result borrows nothing.
    ///
    /// # Errors
    /// As for [`with_model`](Self::with_model).
    pub fn with_shared_model(self, model: Arc<dyn Scorer + Send>) -> Result<Self> {
        self.check_model(&*model)?;
        Ok(Self(Matcher { model: Some(Model::Shared(model)), ..self.0 }))
    }

    fn check_model(&self, model: &dyn Scorer) -> Result<(), ArgumentError> {
        if self.0.model.is_some() {
            return Err(ArgumentError::mismatch("model", "a second one", "only one"));
        }
        let tokens = self.0.tables.spellings.tokens();
        let classes = model.classes().unwrap_or(tokens);
        let expected = "as many classes as the hotwords' vocabulary";
        ArgumentError::check(classes == tokens, "model", classes, expected)?;
        if model.start().0.wrapper != 0 {
            return Err(ArgumentError::mismatch("model", "a wrapper", "a plain scorer"));
        }
        Ok(())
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
    /// The state holds the node's complement, which is never zero. A foreign state is no match.
    #[inline]
    fn node(&self, state: &State) -> u32 {
        if !state.wrapper < self.automaton.nodes() { !state.wrapper } else { 0 }
    }

    #[inline]
    fn step(&self, extension: &mut Extension) -> f32 {
        let spelling = self.spellings.of(extension.token);
        let Edge { node, gain } = self.automaton.walk(self.node(&extension.state), spelling);
        extension.state.wrapper = !node;
        gain
    }

    #[inline]
    fn outlook(&self, state: &State) -> Outlook {
        self.outlooks[self.node(state) as usize]
    }
}

impl Matcher<'_> {
    fn model(&self) -> Option<&dyn Scorer> {
        self.model.as_ref().map(|model| match model {
            Model::Borrowed(model) => *model,
            Model::Shared(model) => &**model,
        })
    }
}

impl Scorer for Matcher<'_> {
    fn start(&self) -> (State, Outlook) {
        let wrapper = !self.tables.automaton.walk(0, self.tables.boundary).node;
        let (state, outlook) =
            self.model().map_or((State::default(), Outlook::at_most(0.0)), Scorer::start);
        (State { wrapper, ..state }, outlook)
    }

    fn extend(&self, batch: &mut [Extension]) {
        let tables = &*self.tables;
        let Some(model) = self.model() else {
            return batch.iter_mut().for_each(|extension| {
                (extension.score, extension.outlook) =
                    (tables.step(extension), Outlook::at_most(0.0));
            });
        };
        model.extend(batch);
        for extension in batch {
            extension.score += tables.step(extension);
        }
    }

    fn finish(&self, state: &State) -> f32 {
        let Tables { automaton, boundary, .. } = &*self.tables;
        let end = automaton.walk(self.tables.node(state), boundary);
        end.gain - automaton.advance(end.node)
            + self.model().map_or(0.0, |model| model.finish(state))
    }
}

impl Scorer for Hotwords<'_> {
    fn start(&self) -> (State, Outlook) {
        let (state, theirs) = self.0.start();
        (state, sum(theirs, self.0.tables.outlook(&state)))
    }

    fn extend(&self, batch: &mut [Extension]) {
        self.0.extend(batch);
        for Extension { state, outlook, .. } in batch {
            *outlook = sum(*outlook, self.0.tables.outlook(state));
        }
    }

    fn finish(&self, state: &State) -> f32 {
        self.0.finish(state)
    }

    fn classes(&self) -> Option<usize> {
        Some(self.0.tables.spellings.tokens())
    }

    fn boosts(&self) -> Option<Boosts<'_>> {
        self.0.tables.gains.as_ref().map(|gains| gains.boosts(&self.0))
    }
}

impl fmt::Debug for Hotwords<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = self.0.tables.automaton.nodes();
        f.debug_struct("Hotwords").field("nodes", &nodes).finish_non_exhaustive()
    }
}
