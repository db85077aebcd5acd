//! Lets an n-gram model steer the beam search.

use std::f32::consts::LN_10;
use std::fmt;
use std::sync::Arc;

use super::lexicon::Lexicon;
use super::model::{ABSENT, History, Model};
use super::weights::Weights;
use crate::Result;
use crate::beam::{Extension, Outlook, Scorer, State};
use crate::text::marking::{Part, is_han};
use crate::text::{Marking, TextError, Vocabulary};

/// A [`Scorer`] that scores the words of a hypothesis with an n-gram [`Model`].
///
/// It serves character and subword vocabularies. Where a vocabulary marks no words, as in Chinese,
/// each token is a word. So is each token of Chinese beside marked words, unless the model's Chinese
/// words are mostly longer than one character. Threads and streams can share one scorer, and scorers can share one model
/// through an [`Arc`].
///
/// ```
/// use tilekit::beam::{self, Config};
/// use tilekit::ngram::{Model, NgramScorer, Weights};
/// use tilekit::{Options, View, text::Vocabulary};
///
/// let arpa = "\\data\\\nngram 1=2\n\\1-grams:\n-0.1 a\n-3 b\n\\end\\\n";
/// let vocabulary = Vocabulary::new(["_", " ", "a", "b"].into_iter().zip(0..))?;
/// let scorer = NgramScorer::new(Model::read(arpa.as_bytes())?, &vocabulary, &Weights::new().alpha(0.5))?;
///
/// // "b" sounds a little likelier, but the model knows better.
/// let logits = View::new(&[-20.0f32, -20.0, 0.0, 0.5], [1, 4])?;
/// let decoded = beam::decode(logits, &Config::new(16), Some(&scorer), &Options::new())?;
/// assert_eq!(decoded.hypotheses[0].text(&vocabulary), "a");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct NgramScorer {
    model: Arc<Model>,
    weights: Weights,
    /// Turns a log₁₀ probability into a score.
    scale: f32,
    lexicon: Lexicon,
    tokens: Vec<Token>,
    /// Stands in for an id that has no token.
    nameless: Token,
    /// The [`Outlook::bit`]s of the tokens that end a word or add no letter.
    boundaries: u32,
    /// The log₁₀ probability expected of an unknown word, before its letters and with no history.
    unknown_log10: f32,
}

#[derive(Clone)]
struct Token {
    text: Box<[u8]>,
    letters: u32,
    starts_word: bool,
    ends_word: bool,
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

impl NgramScorer {
    /// Prepares `model` for the tokens of `vocabulary`.
    ///
    /// # Errors
    /// If a weight is out of range, the vocabulary could spell the model's words only in another
    /// letter case, or memory runs out.
    pub fn new(
        model: impl Into<Arc<Model>>,
        vocabulary: &Vocabulary,
        weights: &Weights,
    ) -> Result<Self> {
        Self::build(model.into(), vocabulary, *weights)
    }

    fn build(model: Arc<Model>, vocabulary: &Vocabulary, weights: Weights) -> Result<Self> {
        weights.check()?;
        check_letter_case(&model, vocabulary)?;
        let unmarked = vocabulary.marking() == Marking::Unmarked;
        // No UTF-8 text has this byte, so it makes its word unknown.
        let nameless =
            Token { text: [0xff].into(), letters: 1, starts_word: unmarked, ends_word: false };
        let parts_han = !has_longer_han_words(&model);
        let token = |id| match vocabulary.part(id) {
            Some(Part { starts_word, bytes, ends_word }) => {
                let is_word =
                    parts_han && str::from_utf8(&bytes).is_ok_and(|text| text.starts_with(is_han));
                let continues_character =
                    bytes.first().is_some_and(|byte| (0x80..0xc0).contains(byte));
                Token {
                    letters: String::from_utf8_lossy(&bytes).chars().count() as u32,
                    text: bytes.into(),
                    starts_word: starts_word || is_word || unmarked && !continues_character,
                    ends_word: ends_word || is_word,
                }
            }
            None => nameless.clone(),
        };
        let tokens: Vec<_> = (0..vocabulary.len() as u32).map(token).collect();

        let mut boundaries = if unmarked { u32::MAX } else { 0 };
        let mut by_first_byte = [0; 256];
        for (id, token) in (0..).zip(&tokens) {
            match token.text.first() {
                Some(&byte) if !token.starts_word => {
                    by_first_byte[usize::from(byte)] |= Outlook::bit(id);
                }
                _ => boundaries |= Outlook::bit(id),
            }
        }
        Ok(Self {
            lexicon: Lexicon::new(&model, &by_first_byte)?,
            unknown_log10: model.unigram_log10(model.unknown) + weights.unknown,
            scale: weights.alpha * LN_10,
            model,
            weights,
            tokens,
            nameless,
            boundaries,
        })
    }

    /// The model that it scores with.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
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
        *prefix = Prefix::between_words(score.history, score.unknown);
        gain
    }

    /// Never above 0: an unfinished word is charged for its best outcome, known or not, and more
    /// letters only remove outcomes.
    #[inline]
    fn add_letters(&self, prefix: &mut Prefix, token: &Token) -> f32 {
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
}

impl Scorer for NgramScorer {
    fn start(&self) -> (State, Outlook) {
        let start = self.weights.sentence_start.then(|| self.model.sentence_start());
        let prefix = Prefix::between_words(start.unwrap_or_default(), false);
        let mut state = State::default();
        prefix.pack(&mut state);
        (state, self.outlook(&prefix))
    }

    fn extend(&self, batch: &mut [Extension]) {
        for extension in batch {
            let token = self.tokens.get(extension.token as usize).unwrap_or(&self.nameless);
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

    fn finish(&self, state: &State) -> f32 {
        let mut prefix = Prefix::unpack(state);
        let last_word = self.end_word(&mut prefix);
        let end = self.weights.sentence_end.then(|| self.model.sentence_end(prefix.history));
        last_word + self.scale * end.unwrap_or(0.0)
    }

    fn classes(&self) -> Option<usize> {
        Some(self.tokens.len())
    }
}

impl fmt::Debug for NgramScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NgramScorer")
            .field("model", &self.model)
            .field("weights", &self.weights)
            .finish_non_exhaustive()
    }
}

fn has_longer_han_words(model: &Model) -> bool {
    let words = model.ordinary_words().filter(|(_, word)| word.starts_with(is_han));
    words.map(|(_, word)| if word.chars().nth(1).is_some() { 1 } else { -1 }).sum::<i64>() > 0
}

/// Refuses a model if the vocabulary spells under a tenth of the words that it could spell in
/// another case. The few allowed are words such as "I" in a lower-case model.
fn check_letter_case(model: &Model, vocabulary: &Vocabulary) -> Result<()> {
    let alphabet = vocabulary.alphabet();
    let spells = |text: &str| text.chars().all(|letter| alphabet.contains(letter));
    let (mut spelled, mut miscased, mut example) = (0_u64, 0, None);
    for (_, word) in model.ordinary_words() {
        if spells(word) {
            spelled += u64::from(word.chars().any(|c| c.is_lowercase() || c.is_uppercase()));
        } else if let Some(other) =
            [word.to_uppercase(), word.to_lowercase()].into_iter().find(|other| spells(other))
        {
            miscased += 1;
            example.get_or_insert((word, other));
        }
    }
    match example {
        Some((word, other)) if miscased > 9 * spelled => {
            Err(TextError::LetterCase { in_model: word.into(), in_vocabulary: other }.into())
        }
        _ => Ok(()),
    }
}
