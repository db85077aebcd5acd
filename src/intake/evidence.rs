//! What some scores show about the model that made them.

use std::collections::BTreeMap;

use tilekit_codelets::Input;

use super::Remark;
use crate::Floats;

/// The most scores that are looked at in one array, in frames spread over all of it.
const SAMPLED_SCORES: usize = 1 << 18;
const LEAST_SAMPLED_FRAMES: usize = 200;
/// Rounding to 16 bits moves a frame's sum by less than this.
const SUM_TOLERANCE: f64 = 0.02;
/// With fewer frames than this, no class clearly wins.
const LEAST_FRAMES: usize = 8;

/// What some scores show: their kind, and which classes win frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evidence {
    pub(super) frames: usize,
    pub(super) classes: usize,
    /// The frames that tell anything, and how many of them each class wins.
    seen: usize,
    wins: BTreeMap<usize, usize>,
    /// Of those frames, the ones that lie in [0, 1] and add up to one, or to at most one.
    distributions: usize,
    fractions: usize,
    /// The ones whose exponentials add up to one, and those that cannot be probabilities at all.
    logarithms: usize,
    improbable: usize,
}

impl Evidence {
    /// Samples the frames of `[frames, classes]` scores.
    pub fn of(scores: Floats<2>) -> Self {
        let [frames, classes] = scores.shape();
        let wins = BTreeMap::new();
        let mut evidence = Self {
            frames,
            classes,
            seen: 0,
            wins,
            distributions: 0,
            fractions: 0,
            logarithms: 0,
            improbable: 0,
        };
        let sampled = frames.min(LEAST_SAMPLED_FRAMES.max(SAMPLED_SCORES / classes.max(1))) as u64;
        for frame in (0..sampled).map(|sample| (sample * frames as u64 / sampled) as usize) {
            evidence.add_frame((0..classes).map(|class| scores.get([frame, class])));
        }
        evidence
    }

    /// Adds the frames that each class wins in other scores, if those have the same classes.
    pub fn add_wins(&mut self, other: &Self) {
        for (class, wins) in other.winners().filter(|_| other.classes == self.classes) {
            *self.wins.entry(class).or_default() += wins;
        }
    }

    fn add_frame(&mut self, scores: impl Iterator<Item = f32>) {
        let (mut least, mut most, mut best) = (f32::INFINITY, f32::NEG_INFINITY, 0);
        let (mut sum, mut sum_of_exponentials) = (0.0, 0.0);
        for (class, score) in scores.enumerate() {
            if score > most {
                (most, best) = (score, class);
            }
            (least, sum) = (least.min(score), sum + f64::from(score));
            if most <= 0.01 {
                sum_of_exponentials += f64::from(score.exp());
            }
        }
        // Padding is all one value, and a frame with NaN gets a status of its own later.
        if least >= most || sum.is_nan() || most == f32::INFINITY {
            return;
        }
        let is_one = |sum: f64| (sum - 1.0).abs() <= SUM_TOLERANCE;
        let is_in_range = least >= 0.0 && f64::from(most) <= 1.0 + SUM_TOLERANCE;
        self.seen += 1;
        *self.wins.entry(best).or_default() += 1;
        self.distributions += usize::from(is_in_range && is_one(sum));
        self.fractions += usize::from(is_in_range && sum <= 1.0 + SUM_TOLERANCE);
        self.logarithms += usize::from(most <= 0.01 && is_one(sum_of_exponentials));
        self.improbable += usize::from(!is_in_range);
    }

    /// The kind of scores, if every frame shows it. Logits show nothing.
    pub fn input(&self) -> Option<Input> {
        [(self.distributions, Input::Probs), (self.logarithms, Input::LogProbs)]
            .into_iter()
            .find_map(|(frames, input)| (frames == self.seen && frames > 0).then_some(input))
    }

    /// What speaks against taking the scores as `input`.
    pub fn against(&self, input: Input) -> Option<Remark> {
        let (message, choice) = match (input, self.input()) {
            (Input::Probs, Some(Input::LogProbs)) => {
                ("these are log-probabilities, not probabilities", "log-probs")
            }
            (Input::Probs, _) if self.improbable > 0 => {
                ("some scores lie outside [0, 1], so these are not probabilities", "logits")
            }
            (Input::Probs, _) => return None,
            (_, Some(Input::Probs)) => {
                ("every frame lies in [0, 1] and adds up to 1, as probabilities do", "probs")
            }
            _ if 2 * self.fractions > self.seen => {
                ("most frames lie in [0, 1] and add up to at most 1, as probabilities do", "probs")
            }
            _ => return None,
        };
        Some(Remark::new(message.into(), choice))
    }

    /// Whether the scores look like a model's on real input: one class leads as a blank does, and
    /// others win frames too. Noise, padding and silence do not.
    pub fn is_telling(&self) -> bool {
        self.clear_leader().is_some() && self.wins.len() > 1
    }

    pub(super) fn wins(&self, class: usize) -> usize {
        self.wins.get(&class).copied().unwrap_or(0)
    }

    /// The classes that win any frame, each with its count.
    pub(super) fn winners(&self) -> impl Iterator<Item = (usize, usize)> {
        self.wins.iter().map(|(&class, &wins)| (class, wins))
    }

    /// The class that wins most frames, if no other wins as many.
    pub(super) fn leader(&self) -> Option<usize> {
        let (leader, most) = self.winners().max_by_key(|&(_, wins)| wins)?;
        (self.winners().filter(|&(_, wins)| wins == most).count() == 1).then_some(leader)
    }

    /// The leader, if it wins as large a share of enough frames as a blank does.
    pub(super) fn clear_leader(&self) -> Option<usize> {
        let frames: usize = self.wins.values().sum();
        self.leader().filter(|&leader| frames >= LEAST_FRAMES && 3 * self.wins(leader) >= frames)
    }
}
