//! Scores a hypothesis with a model whose entries are tokens or letters.

use std::f32::consts::LN_10;
use std::sync::Arc;

use super::fit::Fit;
use super::folding::is_symbol;
use super::model::{History, Model};
use super::reading::Reading;
use super::weights::Weights;
use crate::Result;
use crate::beam::{Extension, Outlook, State};
use crate::text::{Marking, Vocabulary};

/// A model that starts most sentences with the separator was made from text that has one there.
const MOSTLY_LOG10: f32 = -0.3;

#[derive(Clone)]
pub(super) struct TokenScorer {
    model: Arc<Model>,
    weights: Weights,
    /// Turns a log₁₀ probability into a score.
    scale: f32,
    tokens: Vec<Token>,
    /// Stands in for an id that has no token.
    nameless: Token,
    /// The entry between words, if the tokens' marks are scored as one.
    separator: Option<Step>,
    outlook: Outlook,
}

#[derive(Clone)]
struct Token {
    steps: Box<[Step]>,
    starts_word: bool,
    ends_word: bool,
}

/// One entry of the model.
#[derive(Clone, Copy)]
struct Step {
    word: u32,
    /// What it adds to the entry's log₁₀ probability, which is 0 unless the model lacks it.
    surcharge: f32,
}

/// Where a prefix stands between its words. A run of separators counts once, and enters the
/// history only with the next letter, so that one at the end of the text does not hide `</s>`.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    BeforeText,
    InWord,
    /// The word has ended, and the separator is not yet scored.
    AfterWord,
    /// The separator is scored.
    InGap,
}

/// What the scorer keeps in a [`State`].
struct Prefix {
    history: History,
    place: Place,
}

impl Prefix {
    fn unpack(state: &State) -> Self {
        const PLACES: [Place; 4] =
            [Place::BeforeText, Place::InWord, Place::AfterWord, Place::InGap];
        let [code @ .., length, place, _] = state.data;
        Self { history: History { length, code }, place: PLACES[place as usize % PLACES.len()] }
    }

    fn pack(self, state: &mut State) {
        state.data[..4].copy_from_slice(&self.history.code);
        state.data[4..].copy_from_slice(&[self.history.length, self.place as u32, 0]);
    }
}

impl TokenScorer {
    pub fn new(
        model: Arc<Model>,
        vocabulary: &Vocabulary,
        fit: &Fit,
        weights: Weights,
    ) -> Result<Self> {
        let step = |word: Option<u32>, letters: u32| match word {
            Some(word) => Step { word, surcharge: 0.0 },
            None => Step {
                word: model.unknown,
                surcharge: weights.unknown + weights.unknown_per_char * letters as f32,
            },
        };
        let entries = fit.folding.entries(&model)?;
        let find = |text: &str| {
            entries
                .binary_search_by(|entry| (*entry.text).cmp(text))
                .ok()
                .map(|at| entries[at].word)
        };
        let mut by_id = vec![None; vocabulary.len()];
        for (word, text) in model.ordinary_words() {
            if let Some(slot) = fit.reading.id(text).and_then(|id| by_id.get_mut(id as usize)) {
                *slot = Some(word);
            }
        }
        let has_gaps = match fit.reading {
            Reading::Letters => true,
            Reading::Spellings => matches!(vocabulary.marking(), Marking::Separator(_)),
            _ => false,
        };

        let mut tokens = Vec::new();
        for (id, piece) in (0..).zip(&fit.pieces.listed) {
            let text = String::from_utf8_lossy(&piece.text);
            let steps = match fit.reading {
                _ if has_gaps && text.is_empty() => Vec::new(),
                Reading::Letters if is_symbol(&text) => vec![step(find(&text), piece.letters)],
                Reading::Letters => text
                    .chars()
                    .map(|letter| step(find(letter.encode_utf8(&mut [0; 4])), 1))
                    .collect(),
                Reading::Spellings => {
                    let word =
                        |token| find(&fit.folding.token(token)).or(find(&fit.folding.entry(token)));
                    vec![step(vocabulary.token(id).and_then(word), piece.letters)]
                }
                _ => vec![step(by_id[id as usize], piece.letters)],
            };
            // The vocabulary's own marks, since no separator stands between Chinese characters.
            let (starts_word, ends_word) = vocabulary
                .part(id)
                .map_or((false, false), |part| (part.starts_word, part.ends_word));
            tokens.push(Token { steps: steps.into(), starts_word, ends_word });
        }
        let mut scorer = Self {
            nameless: Token { steps: [step(None, 1)].into(), starts_word: false, ends_word: false },
            separator: fit.separator.filter(|_| has_gaps).map(|word| step(Some(word), 0)),
            scale: weights.alpha * LN_10,
            outlook: Outlook::default(),
            model: model.clone(),
            weights,
            tokens,
        };
        scorer.outlook = Outlook::at_most(scorer.best_score());
        Ok(scorer)
    }

    /// Adds in the order of [`extend`](Self::extend), so that rounding keeps it a bound.
    fn best_score(&self) -> f32 {
        let best = |step: &Step| self.gain(step, self.model.ceiling(step.word));
        let gap = self.separator.as_ref().map_or(0.0, best).max(0.0);
        let of_token = |token: &Token| token.steps.iter().fold(gap, |sum, step| sum + best(step));
        self.tokens.iter().map(of_token).fold(of_token(&self.nameless), f32::max)
    }

    #[inline]
    fn gain(&self, step: &Step, log10: f32) -> f32 {
        self.scale * (log10 + step.surcharge) + self.weights.beta
    }

    /// What the step gains, and the history after it.
    #[inline]
    fn take(&self, history: History, step: &Step) -> (f32, History) {
        let score = self.model.advance(history, step.word);
        (self.gain(step, score.log10.min(self.model.ceiling(step.word))), score.history)
    }

    pub fn start(&self) -> (State, Outlook) {
        let has_start = self.weights.sentence_start && self.model.find("<s>").is_some();
        let history = if has_start { self.model.sentence_start() } else { History::default() };
        let leads = |step: Step| self.model.advance(history, step.word).log10 > MOSTLY_LOG10;
        let has_leading_gap = has_start && self.separator.is_some_and(leads);
        let mut state = State::default();
        Prefix {
            history,
            place: if has_leading_gap { Place::AfterWord } else { Place::BeforeText },
        }
        .pack(&mut state);
        (state, self.outlook)
    }

    pub fn extend(&self, batch: &mut [Extension]) {
        for extension in batch {
            let token = self.tokens.get(extension.token as usize).unwrap_or(&self.nameless);
            let Prefix { mut history, mut place } = Prefix::unpack(&extension.state);
            let mut score = 0.0;
            if let Some(separator) = &self.separator {
                let opens_gap =
                    place == Place::AfterWord || place == Place::InWord && token.starts_word;
                if opens_gap || place == Place::InGap {
                    let (gain, after) = self.take(history, separator);
                    score = if opens_gap { gain } else { 0.0 };
                    history = if token.steps.is_empty() { history } else { after };
                    place = Place::InGap;
                }
            }
            for step in &token.steps {
                let (gain, after) = self.take(history, step);
                (score, history) = (score + gain, after);
                place = if token.ends_word { Place::AfterWord } else { Place::InWord };
            }
            (extension.score, extension.outlook) = (score, self.outlook);
            Prefix { history, place }.pack(&mut extension.state);
        }
    }

    /// Some models end every word with the separator, so the text ends in the likelier way.
    pub fn finish(&self, state: &State) -> f32 {
        let Prefix { history, place } = Prefix::unpack(state);
        let refund = match &self.separator {
            Some(separator) if place == Place::InGap => self.take(history, separator).0,
            _ => 0.0,
        };
        if !self.weights.sentence_end || self.model.end.is_none() {
            return -refund;
        }
        let after_gap = self.separator.map_or(f32::MIN, |separator| {
            let gap = self.model.advance(history, separator.word);
            gap.log10 + self.model.sentence_end(gap.history)
        });
        self.scale * self.model.sentence_end(history).max(after_gap) - refund
    }
}
