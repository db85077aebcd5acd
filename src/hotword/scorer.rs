//! The scorer that gives hotwords their bonus.

use std::fmt;

use super::automaton::{Automaton, Edge, SPACE};
use super::patterns::{patterns, with_han_apart};
use crate::beam::{Extension, Outlook, Scorer, State};
use crate::text::{Alphabet, Marking, Vocabulary};
use crate::{ArgumentError, Result};

/// Up to this many steps of the automaton are spent on exact outlooks, token by token.
const EXACT_OUTLOOK_STEPS: usize = 100_000_000;

/// Less than this, relative to the bonuses at hand, is rounding.
const ROUNDING: f32 = 1e-5;

/// Stands for a class without a token. It is in no pattern, since UTF-8 never uses it.
const NO_TEXT: &[u8] = &[0xFF];

/// A [`Scorer`] that adds a hotword's weight to a hypothesis for each time that it occurs.
///
/// A hotword matches whole words, or anywhere if the vocabulary [marks](Marking) no words. Matches
/// may overlap. While one is unfinished, its prefix is lent the share of the weight that its letters
/// have earned, and loses it if the match fails. Pruning lets a token that continues a match
/// through if that share makes up for its low probability.
pub struct Hotwords<'m> {
    automaton: Automaton,
    /// The bytes of each token, with a space where it starts or ends a word.
    spellings: Vec<Box<[u8]>>,
    outlooks: Vec<Outlook>,
    /// What stands before and after the whole text.
    boundary: &'static [u8],
    model: Option<&'m dyn Scorer>,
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
        let is_marked = vocabulary.marking() != Marking::Unmarked;
        let (mut spellings, mut bytes, mut longest) = (Vec::new(), 0, 0);
        for id in 0..vocabulary.len() as u32 {
            let mut spelling = Vec::new();
            match vocabulary.part(id) {
                Some(part) => {
                    spelling.extend((part.starts_word && is_marked).then_some(SPACE));
                    match str::from_utf8(&part.bytes) {
                        Ok(text) if is_marked => {
                            spelling.extend(with_han_apart(text, alphabet).bytes())
                        }
                        _ => spelling.extend_from_slice(&part.bytes),
                    }
                    spelling.extend(part.ends_word.then_some(SPACE));
                }
                None => spelling.extend_from_slice(NO_TEXT),
            }
            (bytes, longest) = (bytes + spelling.len(), spelling.len().max(longest));
            spellings.push(spelling.into_boxed_slice());
        }
        let is_exact = bytes.saturating_mul(automaton.nodes() as usize) <= EXACT_OUTLOOK_STEPS;
        let gains = if is_exact { Vec::new() } else { automaton.largest_gains(longest) };
        let mut outlooks = Vec::with_capacity(automaton.nodes() as usize);
        for node in 0..automaton.nodes() {
            outlooks.push(match gains.get(node as usize) {
                Some(&gain) => loose_outlook(gain, automaton.advance(node), longest),
                None => exact_outlook(&automaton, node, &spellings),
            });
        }
        let boundary: &[u8] = if is_marked { &[SPACE] } else { &[] };
        Ok(Self { automaton, spellings, outlooks, boundary, model: None })
    }

    /// Adds the scores of `model`, such as a language model, to those of the hotwords.
    ///
    /// # Errors
    /// If there is a model already, or this one was built for another vocabulary or uses
    /// [`State::wrapper`] as hotwords do.
    pub fn with_model(self, model: &dyn Scorer) -> Result<Hotwords<'_>> {
        if self.model.is_some() {
            return Err(ArgumentError::mismatch("model", "a second one", "only one").into());
        }
        let classes = model.classes().unwrap_or(self.spellings.len());
        let expected = "as many classes as the hotwords' vocabulary";
        ArgumentError::check(classes == self.spellings.len(), "model", classes, expected)?;
        if model.start().0.wrapper != 0 {
            return Err(ArgumentError::mismatch("model", "a wrapper", "a plain scorer").into());
        }
        Ok(Hotwords { model: Some(model), ..self })
    }
}

/// Favours the tokens that continue, finish or start a match.
fn exact_outlook(automaton: &Automaton, node: u32, spellings: &[Box<[u8]>]) -> Outlook {
    let advance = automaton.advance(node);
    let mut outlook = Outlook::at_most(f32::NEG_INFINITY);
    for (spelling, token) in spellings.iter().zip(0..) {
        let gain = automaton.walk(node, spelling).gain;
        outlook.favoured_bonus = outlook.favoured_bonus.max(gain);
        if gain + advance > ROUNDING * advance {
            outlook.favoured |= Outlook::bit(token);
            outlook.reprieve = outlook.reprieve.max(gain + advance);
        } else {
            outlook.bonus = outlook.bonus.max(gain);
        }
    }
    outlook
}

/// Bounds by what any text as long as the longest token gains, and spares every token by that.
fn loose_outlook(gain: f32, advance: f32, longest: usize) -> Outlook {
    let earned = gain + advance;
    let bonus = gain + ROUNDING * longest as f32 * earned;
    Outlook::at_most(bonus).favouring(u32::MAX, bonus, earned)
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

impl Hotwords<'_> {
    /// The state holds the node's complement, which is never zero. A foreign state is no match.
    #[inline]
    fn node(&self, state: &State) -> u32 {
        if !state.wrapper < self.automaton.nodes() { !state.wrapper } else { 0 }
    }

    #[inline]
    fn step(&self, extension: &mut Extension) -> (f32, Outlook) {
        let spelling = self.spellings.get(extension.token as usize).map_or(NO_TEXT, |text| text);
        let Edge { node, gain } = self.automaton.walk(self.node(&extension.state), spelling);
        extension.state.wrapper = !node;
        (gain, self.outlooks[node as usize])
    }
}

impl Scorer for Hotwords<'_> {
    fn start(&self) -> (State, Outlook) {
        let node = self.automaton.walk(0, self.boundary).node;
        let (wrapper, ours) = (!node, self.outlooks[node as usize]);
        match self.model.map(Scorer::start) {
            Some((state, theirs)) => (State { wrapper, ..state }, sum(theirs, ours)),
            None => (State { wrapper, ..State::default() }, ours),
        }
    }

    fn extend(&self, batch: &mut [Extension]) {
        let Some(model) = self.model else {
            return batch.iter_mut().for_each(|extension| {
                (extension.score, extension.outlook) = self.step(extension);
            });
        };
        model.extend(batch);
        for extension in batch {
            let (gain, outlook) = self.step(extension);
            extension.score += gain;
            extension.outlook = sum(extension.outlook, outlook);
        }
    }

    fn finish(&self, state: &State) -> f32 {
        let end = self.automaton.walk(self.node(state), self.boundary);
        end.gain - self.automaton.advance(end.node)
            + self.model.map_or(0.0, |model| model.finish(state))
    }

    fn classes(&self) -> Option<usize> {
        Some(self.spellings.len())
    }
}

impl fmt::Debug for Hotwords<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hotwords").field("nodes", &self.automaton.nodes()).finish_non_exhaustive()
    }
}
