//! Scores a hypothesis with a model whose entries are words.

use std::collections::HashSet;
use std::f32::consts::LN_10;
use std::sync::Arc;

use super::folding::Folding;
use super::lexicon::Lexicon;
use super::model::{ABSENT, History, Model};
use super::pieces::{Piece, Pieces};
use super::weights::Weights;
use crate::Result;
use crate::beam::{Extension, Outlook, State};

#[derive(Clone)]
pub(super) struct WordScorer {
    model: Arc<Model>,
    weights: Weights,
    /// Turns a log₁₀ probability into a score.
    scale: f32,
    lexicon: Lexicon,
    pieces: Pieces,
    /// The [`Outlook::bit`]s of the tokens that end a word or add no letter.
    boundaries: u32,
    /// The log₁₀ probability expected of an unknown word, before its letters and with no history.
    unknown_log10: f32,
    /// Whether an unknown word pays in full after another.
    charges_each_unknown: bool,
    /// By number, the model's own words that also pay [`Weights::unknown`]. It may be empty.
    unlisted: Vec<bool>,
}

/// What the scorer keeps in a [`State`].
#[derive(Clone, Copy)]
struct Prefix {
    history: History,
    after_unknown: bool,
    /// Whether the last token has ended the word, which is scored with the next token.
    is_closed: bool,
    /// The unfinished word's place in the lexicon, or `ABSENT`.
    node: u32,
    letters: u32,
    /// The part of the prefix's score that is an estimate for the unfinished word.
    charged: f32,
}

impl Prefix {
    fn between_words(history: History, after_unknown: bool) -> Self {
        Self {
            history,
            after_unknown,
            is_closed: false,
            node: Lexicon::ROOT,
            letters: 0,
            charged: 0.0,
        }
    }

    fn unpack(state: &State) -> Self {
        let [code @ .., small, node, charged] = state.data;
        Self {
            history: History { length: small & 0x7f, code },
            after_unknown: small & 0x80 != 0,
            is_closed: small & 0x100 != 0,
            letters: small >> 9,
            node,
            charged: f32::from_bits(charged),
        }
    }

    fn pack(self, state: &mut State) {
        let flags = u32::from(self.after_unknown) << 7 | u32::from(self.is_closed) << 8;
        let small = self.history.length | flags | self.letters << 9;
        state.data[..4].copy_from_slice(&self.history.code);
        state.data[4..].copy_from_slice(&[small, self.node, self.charged.to_bits()]);
    }

    /// Its count of letters with `more`, as far as a state has bits for it.
    fn letters_with(&self, more: u32) -> u32 {
        self.letters.saturating_add(more).min(u32::MAX >> 9)
    }
}

impl WordScorer {
    pub fn new(
        model: Arc<Model>,
        pieces: Pieces,
        folding: &Folding,
        weights: Weights,
    ) -> Result<Self> {
        let mut boundaries = if pieces.nameless.starts_word { u32::MAX } else { 0 };
        let mut by_first_byte = [0; 256];
        for (id, token) in (0..).zip(&pieces.listed) {
            match token.text.first() {
                Some(&byte) if !token.starts_word => {
                    by_first_byte[usize::from(byte)] |= Outlook::bit(id);
                }
                _ => boundaries |= Outlook::bit(id),
            }
        }
        Ok(Self {
            lexicon: Lexicon::new(&model, &folding.entries(&model)?, &by_first_byte)?,
            unknown_log10: model.unigram_log10(model.unknown) + weights.unknown,
            scale: weights.alpha * LN_10,
            model,
            weights,
            pieces,
            boundaries,
            charges_each_unknown: false,
            unlisted: Vec::new(),
        })
    }

    pub fn charge_each_word_outside(&mut self, unigrams: &HashSet<&str>) {
        self.charges_each_unknown = true;
        // A list that has none of the model's words counts as no list.
        if self.model.ordinary_words().any(|(_, text)| unigrams.contains(text)) {
            self.unlisted = vec![false; self.model.entries()];
            for (word, text) in self.model.ordinary_words() {
                self.unlisted[word as usize] = !unigrams.contains(text);
            }
        }
    }

    /// The unfinished word, if it ended here.
    #[inline]
    fn word(&self, prefix: &Prefix) -> u32 {
        let word = self.lexicon.node(prefix.node).map_or(ABSENT, |node| node.word);
        if word == ABSENT { self.model.unknown } else { word }
    }

    /// `first` unless the last word was unknown too, plus the cost of `letters` letters.
    #[inline]
    fn unknown_word_log10(&self, prefix: &Prefix, first: f32, letters: u32) -> f32 {
        let first = if prefix.after_unknown { 0.0 } else { first };
        first + self.weights.unknown_per_char * letters as f32
    }

    /// What ending `word` adds, if the model gives it `log10`. Each step rounds monotonically, so
    /// a bound on `log10` gives an exact bound on the result.
    #[inline]
    fn gain_at_end(&self, prefix: &Prefix, word: u32, mut log10: f32) -> f32 {
        if word == self.model.unknown {
            log10 = self.unknown_word_log10(prefix, log10 + self.weights.unknown, prefix.letters);
        } else if self.unlisted.get(word as usize) == Some(&true) {
            log10 += self.weights.unknown;
        }
        self.scale * log10 + self.weights.beta - prefix.charged
    }

    #[inline]
    fn end_word(&self, prefix: &mut Prefix) -> f32 {
        if prefix.letters == 0 {
            return 0.0;
        }
        let word = self.word(prefix);
        let score = self.model.advance(prefix.history, word);
        let gain = self.gain_at_end(prefix, word, score.log10.min(self.model.ceiling(word)));
        *prefix = Prefix::between_words(score.history, score.unknown && !self.charges_each_unknown);
        gain
    }

    /// Never above 0: an unfinished word is charged for its best outcome, known or not, and more
    /// letters only remove outcomes.
    #[inline]
    fn add_letters(&self, prefix: &mut Prefix, token: &Piece) -> f32 {
        if token.letters == 0 {
            return 0.0;
        }
        prefix.node = self.lexicon.walk(prefix.node, &token.text);
        prefix.letters = prefix.letters_with(token.letters);
        let mut log10 = self.unknown_word_log10(prefix, self.unknown_log10, prefix.letters);
        if let Some(node) = self.lexicon.node(prefix.node) {
            log10 = log10.max(self.weights.partial * node.best_log10);
        }
        let before = std::mem::replace(&mut prefix.charged, self.scale * log10);
        prefix.charged - before
    }

    /// Favours the tokens that end the word or go on to a known one. Any other makes it unknown.
    #[inline]
    fn outlook(&self, prefix: &Prefix) -> Outlook {
        let letters = prefix.letters_with(1);
        let stray = self.scale * self.unknown_word_log10(prefix, self.unknown_log10, letters);
        let word = self.word(prefix);
        let ending = match prefix.letters {
            0 => 0.0,
            _ => self.gain_at_end(prefix, word, self.model.ceiling(word)),
        };
        let continuing = self.lexicon.node(prefix.node).map_or(0, |node| node.mask);
        let favoured = if prefix.is_closed { u32::MAX } else { self.boundaries | continuing };
        Outlook::at_most(stray - prefix.charged).favouring(favoured, ending.max(0.0), 0.0)
    }

    pub fn start(&self) -> (State, Outlook) {
        let start = self.weights.sentence_start.then(|| self.model.sentence_start());
        let prefix = Prefix::between_words(start.unwrap_or_default(), false);
        let mut state = State::default();
        prefix.pack(&mut state);
        (state, self.outlook(&prefix))
    }

    pub fn extend(&self, batch: &mut [Extension]) {
        for extension in batch {
            let token = self.pieces.get(extension.token);
            let mut prefix = Prefix::unpack(&extension.state);
            let ended = if token.starts_word || prefix.is_closed {
                self.end_word(&mut prefix)
            } else {
                0.0
            };
            extension.score = ended + self.add_letters(&mut prefix, token);
            prefix.is_closed = token.ends_word;
            extension.outlook = self.outlook(&prefix);
            prefix.pack(&mut extension.state);
        }
    }

    pub fn finish(&self, state: &State) -> f32 {
        let mut prefix = Prefix::unpack(state);
        let last_word = self.end_word(&mut prefix);
        let end = self.weights.sentence_end.then(|| self.model.sentence_end(prefix.history));
        last_word + self.scale * end.unwrap_or(0.0)
    }
}
