//! The scorer that forbids all other words.

use std::fmt;
use std::sync::Arc;

use super::automaton::{Automaton, START};
use super::entries::Entries;
use crate::beam::held::check_tokens;
use crate::beam::{Extension, Outlook, Scorer, State, Token};
use crate::text::marking::is_han;
use crate::text::{Vocabulary, Word};
use crate::{ArgumentError, Result};

const NEVER: f32 = f32::NEG_INFINITY;

/// A [`Scorer`] that allows only its own words, and adds nothing to their scores.
///
/// A hypothesis cannot end within a word, so a beam of two or more keeps a place for the best
/// prefix that could end. If pruning leaves none, the search's status is
/// [`Impossible`](crate::beam::Status::Impossible). Clones share their tables.
#[derive(Clone)]
pub struct Lexicon {
    tables: Arc<Tables>,
    model: Option<Arc<dyn Scorer + Send>>,
}

struct Tables {
    entries: Entries,
    automaton: Automaton,
    /// Beside a model, the complement of the automaton's state lies this far up in a `wrapper`.
    /// The bits below are for hotwords.
    shift: u32,
}

impl Lexicon {
    /// The most bytes or tokens of one word.
    pub const MAX_WORD: usize = 1 << 10;
    /// The most of all words together: about six million words.
    pub const MAX_SIZE: usize = 1 << 26;

    /// Allows these words or phrases, however the tokens split them. One that the vocabulary cannot
    /// spell as it is gets upper or lower case.
    ///
    /// # Errors
    /// If there is no word, one is empty or cannot be spelled, or a size is past its limit.
    pub fn new<S: AsRef<str>>(
        vocabulary: &Vocabulary,
        words: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let words = &mut words.into_iter().map(|word| word.as_ref().to_owned());
        Self::from_entries(Entries::of_words(vocabulary, words)?)
    }

    /// Takes (word, token ids) pairs, and allows only these spellings. A word may have several. Of
    /// words that share one, the first comes out. A separator at the end of a spelling is optional.
    ///
    /// # Errors
    /// If there is no word, a word or a spelling is empty, an id is no token's, or a size is past
    /// its limit.
    pub fn from_spellings<S: AsRef<str>, T: AsRef<[u32]>>(
        vocabulary: &Vocabulary,
        spellings: impl IntoIterator<Item = (S, T)>,
    ) -> Result<Self> {
        let owned = |(word, tokens): (S, T)| (word.as_ref().to_owned(), tokens.as_ref().to_owned());
        Self::from_entries(Entries::of_spellings(
            vocabulary,
            &mut spellings.into_iter().map(owned),
        )?)
    }

    fn from_entries(entries: Entries) -> Result<Self> {
        let automaton = Automaton::new(&entries)?;
        let shift = automaton.states().leading_zeros();
        Ok(Self { tables: Arc::new(Tables { entries, automaton, shift }), model: None })
    }

    /// Gives the allowed tokens the scores of `model`, which sees the spellings and not the words.
    ///
    /// # Errors
    /// If there is a model already, or this one was built for another vocabulary or uses
    /// [`State::wrapper`]. Hotwords do, so they go round a lexicon and not within it.
    pub fn with_model(self, model: Arc<dyn Scorer + Send>) -> Result<Self> {
        if self.model.is_some() {
            return Err(ArgumentError::mismatch("model", "a second one", "only one").into());
        }
        check_tokens(&*model, self.tables.entries.symbols.tokens())?;
        if model.start().0.wrapper != 0 {
            return Err(ArgumentError::mismatch("model", "a wrapper", "a plain scorer").into());
        }
        Ok(Self { model: Some(model), ..self })
    }

    /// The words that the tokens of a hypothesis spell, each from the frame of its first token to
    /// just past that of its last. An unfinished word at the end is left out. Where the tokens can
    /// be cut into words in several ways, these are the fewest.
    pub fn words(&self, tokens: &[Token]) -> Vec<Word> {
        self.tables.entries.words(tokens)
    }

    /// Those words, with a space between two unless both are Chinese.
    pub fn text(&self, tokens: &[Token]) -> String {
        let mut text = String::new();
        for word in self.words(tokens) {
            let is_joined =
                text.is_empty() || text.ends_with(is_han) && word.text.starts_with(is_han);
            text.extend([if is_joined { "" } else { " " }, &word.text]);
        }
        text
    }

    pub(crate) fn entries(&self) -> &Entries {
        &self.tables.entries
    }

    #[inline]
    fn place(&self, state: &State) -> u32 {
        if self.model.is_some() { !state.wrapper >> self.tables.shift } else { state.data[0] }
    }

    #[inline]
    fn set_place(&self, state: &mut State, place: u32) {
        let shift = self.tables.shift;
        match self.model {
            Some(_) => state.wrapper = (state.wrapper | u32::MAX << shift) ^ (place << shift),
            None => state.data[0] = place,
        }
    }

    /// Narrows the model's outlook to the tokens that may follow in `state`.
    #[inline]
    fn narrow(&self, outlook: Outlook, state: &State) -> Outlook {
        let allowed = self.tables.automaton.state(self.place(state)).next_tokens;
        let Outlook { bonus, favoured, favoured_bonus, reprieve, .. } = outlook;
        let (forbidding, favoured) = (Outlook::at_most(NEVER), favoured & allowed);
        if favoured == allowed {
            forbidding.favouring(allowed, favoured_bonus, reprieve)
        } else if favoured == 0 {
            forbidding.favouring(allowed, bonus, 0.0)
        } else {
            outlook.favouring(favoured, favoured_bonus, reprieve)
        }
    }
}

impl Scorer for Lexicon {
    fn start(&self) -> (State, Outlook) {
        let none = (State::default(), Outlook::at_most(0.0));
        let (mut state, outlook) = self.model.as_ref().map_or(none, |model| model.start());
        self.set_place(&mut state, START);
        (state, self.narrow(outlook, &state))
    }

    fn extend(&self, batch: &mut [Extension]) {
        let Tables { entries, automaton, .. } = &*self.tables;
        for Extension { state, token, score, outlook, .. } in &mut *batch {
            let place = automaton.walk(self.place(state), entries.symbols.of(*token));
            self.set_place(state, place.unwrap_or(START));
            (*score, *outlook) = (if place.is_some() { 0.0 } else { NEVER }, Outlook::at_most(0.0));
        }
        for allowed in batch.split_mut(|extension| extension.score == NEVER) {
            if let Some(model) = self.model.as_ref().filter(|_| !allowed.is_empty()) {
                model.extend(allowed);
            }
            for Extension { state, outlook, .. } in allowed {
                *outlook = self.narrow(*outlook, state);
            }
        }
    }

    fn finish(&self, state: &State) -> f32 {
        match &self.model {
            _ if !self.tables.automaton.accepts(self.place(state)) => NEVER,
            Some(model) => model.finish(state),
            None => 0.0,
        }
    }

    fn may_end(&self, state: &State) -> Option<bool> {
        Some(self.tables.automaton.accepts(self.place(state)))
    }

    fn classes(&self) -> Option<usize> {
        Some(self.tables.entries.symbols.tokens())
    }
}

impl fmt::Debug for Lexicon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (spellings, states) = (self.entries().all().len(), self.tables.automaton.states());
        f.debug_struct("Lexicon")
            .field("spellings", &spellings)
            .field("states", &states)
            .finish_non_exhaustive()
    }
}
