//! Drives a scorer from a search of the caller's own.

use tilekit_codelets::beam::OPENINGS;

use super::{Extension, Outlook, Scorer, State};
use crate::ArgumentError;

/// Where one hypothesis stands with a [`Scorer`], for a search of your own such as a transducer's.
///
/// Keep one with each hypothesis, and give every call the scorer that made it. A blank leaves it as
/// it is. It depends on the tokens alone, so two hypotheses that merge have the same one.
///
/// ```
/// use tilekit::beam::Cursor;
/// use tilekit::{hotword::Hotwords, text::Vocabulary};
///
/// let vocabulary = Vocabulary::new(["<blk>", "▁cat", "▁cab"].into_iter().zip(0..))?;
/// let hotwords = Hotwords::new(&vocabulary, [("cab", 3.0)])?;
///
/// let mut choices = Vec::new();
/// Cursor::new(&hotwords).choose(&hotwords, &[-3.0, -0.2, -2.0], 0, 1, &mut choices)?;
/// assert_eq!(choices[0].token, 2);
/// assert_eq!(choices[0].cursor.final_score(&hotwords), 3.0);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    state: State,
    outlook: Outlook,
    score: f64,
}

/// A token that a hypothesis could take next.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// Its class.
    pub token: u32,
    /// Its log-probability, plus what the scorer adds for it.
    pub score: f32,
    /// The cursor of the hypothesis with this token.
    pub cursor: Cursor,
}

/// Of hotwords, the part whose outlooks leave out what their tables bound more tightly.
fn unboosted(scorer: &dyn Scorer) -> &dyn Scorer {
    scorer.boosts().map_or(scorer, |boosts| boosts.rest)
}

impl Cursor {
    /// For the hypothesis without tokens.
    pub fn new(scorer: &dyn Scorer) -> Self {
        let (state, outlook) = unboosted(scorer).start();
        Self { state, outlook, score: 0.0 }
    }

    /// What the scorer has given the tokens so far. Rank by this plus the acoustic score.
    pub fn score(&self) -> f64 {
        self.score
    }

    /// The score if the utterance ends here: with the last word, and without the advance of an
    /// unfinished hotword. It is −∞ if the scorer forbids that end.
    pub fn final_score(&self, scorer: &dyn Scorer) -> f64 {
        let score = self.score + f64::from(scorer.finish(&self.state));
        if score.is_finite() { score } else { f64::NEG_INFINITY }
    }

    /// The cursor after `token`, which is not the blank. `None` if the scorer forbids it.
    #[must_use]
    pub fn advance(&self, scorer: &dyn Scorer, token: u32) -> Option<Self> {
        self.choice(unboosted(scorer), token, 0.0).map(|choice| choice.cursor)
    }

    fn choice(&self, scorer: &dyn Scorer, token: u32, log_prob: f32) -> Option<Choice> {
        let mut batch = [Extension::new(self.state, token)];
        scorer.extend(&mut batch);
        let [Extension { state, score, outlook, .. }] = batch;
        let cursor = Self { state, outlook, score: self.score + f64::from(score) };
        score.is_finite().then_some(Choice { token, score: log_prob + score, cursor })
    }

    /// Replaces `choices` by the `count` best next tokens, best first, from the log-probability of
    /// each class. The blank is never among them, and a tie favours the lower class.
    ///
    /// The scorer has its say before the cut, so a hotword's token is found however low the model
    /// ranks it. It is asked only about the tokens that stand a chance.
    ///
    /// # Errors
    /// If the scorer is for other classes, `blank` is no class, or a value is NaN or +∞.
    pub fn choose(
        &self,
        scorer: &dyn Scorer,
        log_probs: &[f32],
        blank: usize,
        count: usize,
        choices: &mut Vec<Choice>,
    ) -> Result<(), ArgumentError> {
        check(scorer, log_probs, blank)?;
        choices.clear();
        if count == 0 {
            return Ok(());
        }
        let (boosts, rest) = (scorer.boosts(), unboosted(scorer));
        let mut best = Best { choices, count, bar: f32::MIN };
        let offer = |best: &mut Best<'_>, class: usize, gain: f32| {
            let is_favoured = self.outlook.favoured & Outlook::bit(class as u32) != 0;
            let bonus = if is_favoured { self.outlook.favoured_bonus } else { self.outlook.bonus };
            if log_probs[class] + (bonus + gain) >= best.bar && class != blank {
                best.add(self.choice(rest, class as u32, log_probs[class]));
            }
        };

        let Some(boosts) = boosts else {
            (0..log_probs.len()).for_each(|class| offer(&mut best, class, 0.0));
            return Ok(());
        };
        let offsets = boosts.of(&self.state).offsets;
        for listed in boosts.list(&self.state) {
            offer(&mut best, listed.token as usize, listed.gain + boosts.rounding);
        }
        for class in 0..log_probs.len() {
            let mut gain = f32::NEG_INFINITY;
            for way in 0..OPENINGS {
                gain = gain.max(offsets[way] + boosts.openings[way][class]);
            }
            offer(&mut best, class, gain + boosts.rounding);
        }
        Ok(())
    }
}

fn check(scorer: &dyn Scorer, log_probs: &[f32], blank: usize) -> Result<(), ArgumentError> {
    let mut settings = tilekit_codelets::beam::Settings::new(log_probs.len(), 1);
    settings.blank = blank;
    settings.check()?;
    settings.check_scorer(Some(scorer))?;
    match log_probs.iter().position(|value| value.is_nan() || *value == f32::INFINITY) {
        Some(class) => {
            Err(ArgumentError::number("log_probs", log_probs[class], "a number below +inf")
                .at_position(class))
        }
        None => Ok(()),
    }
}

/// The best choices so far, in order.
struct Best<'a> {
    choices: &'a mut Vec<Choice>,
    count: usize,
    /// The least score that may still get in.
    bar: f32,
}

impl Best<'_> {
    /// A token may be offered twice.
    fn add(&mut self, choice: Option<Choice>) {
        let Some(choice) = choice.filter(|choice| choice.score >= self.bar) else { return };
        let place = self.choices.partition_point(|known| {
            known.score > choice.score || known.score == choice.score && known.token < choice.token
        });
        if self.choices.get(place).is_none_or(|known| known.token != choice.token) {
            self.choices.insert(place, choice);
            self.choices.truncate(self.count);
            self.bar = self.choices.get(self.count - 1).map_or(self.bar, |last| last.score);
        }
    }
}
