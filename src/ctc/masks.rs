//! Keeps an item on the vector lattice when all its paths cross scores that are masked with, say, −1e9.
//!
//! Only the paths with the fewest masked frames count, and the depth of the mask scales them all
//! alike. So the mask may be lifted to any depth at which that still holds, and the difference added
//! to the loss afterwards.

use tilekit_codelets::ctc::{Lift, Total};

/// A finite score is masked if it lies so far below its frame's peak. The first depth can exhaust the
/// lattice's range, and the second is enough to make a beam lose its way.
pub(super) const DEEP: f32 = 1_048_576.0;
pub(super) const SHALLOW: f32 = 2048.0;
/// Lifted scores are exact if they move by a multiple of this, and towards zero.
const STEP: f64 = 64.0;
/// In nats: what makes a path negligible, and the most that a frame adds to the count of paths.
const MARGIN: f64 = 64.0;
const BRANCHING: f64 = 1.1;

/// How an item's masks are lifted.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Masks {
    pub lift: Lift,
    crossings: Crossings,
}

/// The masked frames on each path that counts.
#[derive(Clone, Copy, PartialEq)]
enum Crossings {
    Known(u32),
    /// Each costs this many nats, and all else on a path less than half as much.
    Each(f32),
}

impl Masks {
    /// What the loss lacks, given the total of the lifted lattice.
    pub(super) fn missing_loss(self, total: Total) -> f64 {
        let crossings = match self.crossings {
            Crossings::Known(count) => count.into(),
            Crossings::Each(nats) => (-total.ln() / f64::from(nats)).round(),
        };
        crossings * (f64::from(self.lift.to) - f64::from(self.lift.from))
    }

    pub(super) fn store(self) -> [u32; 3] {
        let crossings = match self.crossings {
            Crossings::Known(count) => count,
            Crossings::Each(nats) => (-nats).to_bits(),
        };
        [self.lift.from.to_bits(), self.lift.to.to_bits(), crossings]
    }

    pub(super) fn load(words: [u32; 3]) -> Self {
        let [from, to, nats] = words.map(f32::from_bits);
        let crossings =
            if nats < 0.0 { Crossings::Each(-nats) } else { Crossings::Known(words[2]) };
        Self { lift: Lift { from, to }, crossings }
    }
}

/// What the frames so far tell about the scores of a target's classes.
pub(super) struct Survey {
    depth: f32,
    frames: usize,
    /// The least that a path could score beside the peaks: at all, and in its unmasked frames.
    least_path: f64,
    least_unmasked_path: f64,
    masked: Extent,
    peaks: Extent,
    least_unmasked: f32,
    least_blank: f32,
    /// Whether each class is masked in all frames or in none.
    is_steady: bool,
}

#[derive(Clone, Copy)]
struct Extent {
    least: f32,
    most: f32,
}

impl Extent {
    const EMPTY: Self = Self { least: f32::INFINITY, most: f32::NEG_INFINITY };

    fn add(&mut self, value: f32) {
        (self.least, self.most) = (self.least.min(value), self.most.max(value));
    }

    fn width(self) -> f64 {
        f64::from(self.most) - f64::from(self.least)
    }
}

/// Whether a score is masked, or −∞.
pub(super) fn is_masked(score: f32, peak: f32, depth: f32) -> bool {
    score < peak - depth
}

impl Survey {
    pub(super) fn new(depth: f32) -> Self {
        Self {
            depth,
            frames: 0,
            least_path: 0.0,
            least_unmasked_path: 0.0,
            masked: Extent::EMPTY,
            peaks: Extent::EMPTY,
            least_unmasked: f32::INFINITY,
            least_blank: f32::INFINITY,
            is_steady: true,
        }
    }

    /// Adds a frame. Each of its `scores` comes with whether its class is masked in the first frame.
    pub(super) fn add(&mut self, peak: f32, blank: f32, scores: impl Iterator<Item = (f32, bool)>) {
        let (mut masked, mut least_unmasked) = (Extent::EMPTY, peak);
        for (score, was_masked) in scores {
            let is_masked = is_masked(score, peak, self.depth);
            self.is_steady &= is_masked == was_masked;
            if !is_masked {
                least_unmasked = if score < least_unmasked { score } else { least_unmasked };
            } else if score.is_finite() {
                masked.add(score);
            }
        }
        let least = masked.least.min(least_unmasked);
        // A frame that is masked as a whole is not lifted, since its scores count beside its own peak.
        let is_lifted = peak >= Lift::LEAST_PEAK;
        if peak.is_finite() {
            self.least_path += f64::from(least) - f64::from(peak);
            self.least_unmasked_path +=
                f64::from(if is_lifted { least_unmasked } else { least }) - f64::from(peak);
        }
        if is_lifted {
            (self.masked.least, self.masked.most) =
                (self.masked.least.min(masked.least), self.masked.most.max(masked.most));
            self.peaks.add(peak);
            self.least_unmasked = self.least_unmasked.min(least_unmasked);
            self.least_blank = self.least_blank.min(blank);
        }
        self.is_steady &= is_lifted;
        self.frames += 1;
    }

    /// Whether whole classes are masked, and not the blank.
    pub(super) fn is_steady(&self) -> bool {
        self.is_steady && self.least_blank >= self.least_unmasked
    }

    /// Whether a path that avoids −∞ could be too unlikely for the lattice to tell from none.
    pub(super) fn may_be_below_range(&self) -> bool {
        self.least_path < 0.99 * Total::LEAST_LN
    }

    /// A lift that changes no result, if there is one. `masked_labels` are masked in the first frame.
    pub(super) fn masks(&self, masked_labels: usize) -> Option<Masks> {
        let (from, least_peak) = (self.masked.most, f64::from(self.peaks.least));
        let rounded = |to: f64| (to / STEP).floor() * STEP;
        let (to, crossings) = if self.is_steady() {
            // A masked label then takes one frame, since the blank could take any other for far less.
            (rounded(f64::from(self.least_blank) - MARGIN), Crossings::Known(masked_labels as u32))
        } else {
            let unevenness = self.masked.width() + self.peaks.width() + BRANCHING;
            let all_else = self.frames as f64 * unevenness - self.least_unmasked_path + MARGIN;
            let to = rounded(least_peak - 2.0 * all_else);
            (to, Crossings::Each((least_peak - to) as f32))
        };
        let is_exact = self.masked.width() + to.abs() < -0.5 * f64::from(from);
        let is_in_range = least_peak - to < -Total::LEAST_LN && to < -Total::LEAST_LN;
        (from.is_finite() && from < self.least_unmasked && is_exact && is_in_range)
            .then_some(Masks { lift: Lift { from, to: to as f32 }, crossings })
    }
}
