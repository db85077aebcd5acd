//! What each sound scores at each frame.

use std::ops::Range;

use tilekit_codelets::ctc::COLUMN_FRAMES;

use super::graph::Sound;
use crate::Floats;
use crate::ctc::{Input, Status};

/// What a frame of speech costs in a gap, in nats.
const GAP_COST: f32 = 2.0;
/// What any frame costs in an unspelled word besides, so that the word keeps its neighbours near.
const UNSPELLED_COST: f32 = 0.03;
/// A mask such as −1e9 counts as this, or sums that hold it would lose all other digits.
const DEEPEST: f32 = -4096.0;

/// Scores without NaN or +∞, and each frame's largest.
#[derive(Clone, Copy)]
pub(super) struct Frames<'a> {
    pub scores: Floats<'a, 2>,
    pub input: Input,
    pub peaks: &'a [f32],
    /// The sums of a softmax, if the scores are logits.
    pub sums: &'a [f32],
    pub blank: u32,
    pub separator: Option<u32>,
}

impl Frames<'_> {
    pub(super) fn len(&self) -> usize {
        self.peaks.len()
    }

    /// What the peaks alone show: a frame that is no number, or one that no path can pass.
    pub(super) fn status(&self) -> Status {
        let impossible = self.input.least_score();
        match self.peaks.iter().position(|peak| peak.is_nan()) {
            Some(frame) => Status::NotFinite { frame },
            None if self.peaks.contains(&impossible) => Status::NoAlignment,
            None => Status::Ok,
        }
    }

    #[inline]
    fn score(&self, frame: usize, class: u32) -> f32 {
        self.scores.get([frame, class as usize])
    }

    pub(super) fn log_probability(&self, frame: usize, class: u32) -> f64 {
        let score = f64::from(self.score(frame, class));
        match self.input {
            Input::Logits => {
                score - f64::from(self.peaks[frame]) - f64::from(self.sums[frame]).ln()
            }
            Input::Probs => score.ln(),
            _ => score,
        }
    }

    /// The better of the blank and the separator.
    #[inline]
    fn quiet(&self, frame: usize) -> f32 {
        self.score(frame, self.blank).max(self.score(frame, self.separator.unwrap_or(self.blank)))
    }

    /// Whether the frame's best class is neither the blank nor the separator.
    pub(super) fn is_speech(&self, frame: usize) -> bool {
        self.quiet(frame) < self.peaks[frame]
    }

    pub(super) fn best_class(&self, frame: usize) -> u32 {
        let likely = [self.blank].into_iter().chain(self.separator);
        let mut classes = likely.chain(0..self.scores.shape()[1] as u32);
        classes.find(|&class| self.score(frame, class) == self.peaks[frame]).unwrap_or(self.blank)
    }

    /// The frames of a span that exist.
    pub(super) fn span(&self, span: usize) -> Range<usize> {
        span * COLUMN_FRAMES..self.len().min((span + 1) * COLUMN_FRAMES)
    }

    /// The log-probabilities of `sound` over a span, less each frame's best. None is positive.
    pub(super) fn emissions(&self, sound: Sound, span: usize) -> [f32; COLUMN_FRAMES] {
        let (frames, mut all) = (self.span(span), [f32::NEG_INFINITY; COLUMN_FRAMES]);
        let (emissions, padding) = all.split_at_mut(frames.len());
        match sound {
            Sound::Outside => {
                padding.fill(0.0);
                return all;
            }
            Sound::Class(class) => {
                let scores =
                    self.scores.index_axis::<1>(1, class as usize).slice(0, frames.clone());
                for (frame, emission) in emissions.iter_mut().enumerate() {
                    *emission = scores.get([frame]);
                }
            }
            Sound::Gap | Sound::Unspelled => {
                for (frame, emission) in frames.clone().zip(emissions.iter_mut()) {
                    *emission = self.quiet(frame);
                }
            }
        }
        let peaks = &self.peaks[frames];
        if self.input == Input::Probs {
            for (emission, peak) in emissions.iter_mut().zip(peaks) {
                *emission = (*emission / peak).ln();
            }
        } else {
            for (emission, peak) in emissions.iter_mut().zip(peaks) {
                let below = (*emission - peak).max(DEEPEST);
                *emission = if emission.is_finite() { below } else { *emission };
            }
        }
        if !matches!(sound, Sound::Class(_)) {
            let extra = if sound == Sound::Unspelled { UNSPELLED_COST } else { 0.0 };
            emissions.iter_mut().for_each(|emission| *emission = emission.max(-GAP_COST) - extra);
        }
        all
    }
}
