//! Joins α and β between two frames.

use core::f64::consts::LN_2;

use super::scaled::{ALIVE, TRUSTED, ZERO};
use super::{Block, Cursor, row_len};
use crate::{ArgumentError, Level};

/// Fewer than 2³⁴ states are ever left out of one item, and the rounding of the longest recursion
/// may hide ten bits. What is left out is then less than 2⁻²⁸ of the total.
const NEGLIGIBLE_BITS: i32 = 72;

/// One probability, with an exponent wide enough for any product.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Number {
    mantissa: f64,
    exponent: i64,
}

impl Number {
    const NOTHING: Self = Self { mantissa: 0.0, exponent: i64::MIN / 2 };

    #[inline]
    fn from_words([mantissa, exponent]: [f32; 2]) -> Self {
        Self { mantissa: mantissa.into(), exponent: (exponent.to_bits() as i32).into() }
    }

    /// The mantissa for an `exponent` that is at least this one's.
    #[inline]
    fn at(self, exponent: i64) -> f64 {
        self.mantissa * f64::from_bits(((1023 + self.exponent - exponent).max(0) as u64) << 52)
    }
}

/// The probability of all of an item's paths, relative to its frames' peaks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Total {
    mantissa: f64,
    exponent: i64,
}

// SAFETY: it is two eight-byte numbers without padding, and any bits are valid in both.
unsafe impl bytemuck::Zeroable for Total {}
// SAFETY: as above. A meaningless total gives meaningless posteriors and nothing worse.
unsafe impl bytemuck::Pod for Total {}

impl Total {
    /// The least logarithm of a total that the lattice vertices can find.
    pub const LEAST_LN: f64 = TRUSTED as f64 * LN_2;

    /// The natural logarithm.
    pub fn ln(self) -> f64 {
        libm::log(self.mantissa) + self.exponent as f64 * LN_2
    }

    /// An exponent at which a state's paths are too rare to matter, even if a whole lattice's add up.
    #[inline]
    pub(super) fn negligible_exponent(self) -> i32 {
        (self.exponent as i32).saturating_sub(NEGLIGIBLE_BITS)
    }

    /// The words of the reciprocal, with a mantissa of at least one.
    #[inline]
    pub(super) fn inverse(self) -> [f32; 2] {
        [(2.0 / self.mantissa) as f32, f32::from_bits(!self.exponent as u32)]
    }
}

/// Adds up, block by block, the steps from α's last frame to β's.
///
/// Either recursion may have done all the frames, and the other none.
#[derive(Clone, Debug)]
pub struct Meeting {
    next_pair: usize,
    previous_label: Number,
    sum: Number,
    best: Number,
    best_step: [usize; 2],
}

impl Default for Meeting {
    fn default() -> Self {
        Self::new()
    }
}

impl Meeting {
    /// A meeting before its first block.
    pub fn new() -> Self {
        Self {
            next_pair: 0,
            previous_label: Number::from_words(ZERO),
            sum: Number::NOTHING,
            best: Number::NOTHING,
            best_step: [0; 2],
        }
    }

    /// The meeting after the last frame of α, given its last label and its final blank.
    pub(super) fn at_end(labels: usize, last_label: [f32; 2], final_blank: [f32; 2]) -> Self {
        let (mut meeting, end) = (Self::new(), 2 * labels);
        let one = Number { mantissa: 1.0, exponent: 0 };
        meeting.step(Number::from_words(final_blank), one, [end, end]);
        meeting.step(Number::from_words(last_label), one, [end.saturating_sub(1), end]);
        meeting
    }

    /// Adds the next block, whose frames do not matter.
    ///
    /// # Errors
    /// If the block does not start where the last one ended, or a row is shorter than [`row_len`].
    pub fn add(
        &mut self,
        level: Level,
        block: Block,
        alpha: &[f32],
        beta: &[f32],
    ) -> Result<(), ArgumentError> {
        ArgumentError::check(
            block.first == self.next_pair,
            "block",
            block.first,
            "a start at the end of the last block",
        )?;
        ArgumentError::check_length("alpha", alpha.len(), row_len(block.width))?;
        ArgumentError::check_length("beta", beta.len(), row_len(block.width))?;
        let (lanes, vectors) = (level.lanes(), block.vectors(level.lanes()));
        let (mut lane, mut vector) = (0, 0);
        for pair in block.first..block.first + block.width {
            let word = 4 * vector * lanes + lane;
            let state =
                |row: &[f32], word: usize| Number::from_words([row[word], row[word + lanes]]);
            let (blank, label) = (2 * pair, 2 * pair + 1);
            let (into_blank, into_label) = (state(beta, word), state(beta, word + 2 * lanes));
            if into_blank.exponent >= ALIVE.into() {
                self.step(state(alpha, word), into_blank, [blank, blank]);
                self.step(self.previous_label, into_blank, [blank.saturating_sub(1), blank]);
            }
            if into_label.exponent >= ALIVE.into() {
                self.step(state(alpha, word + 2 * lanes), into_label, [label, label]);
                self.step(state(alpha, word), into_label, [blank, label]);
                if block.may_skip_into(pair) {
                    self.step(self.previous_label, into_label, [blank - 1, label]);
                }
            }
            self.previous_label = state(alpha, word + 2 * lanes);
            (lane, vector) = if vector + 1 == vectors { (lane + 1, 0) } else { (lane, vector + 1) };
        }
        self.next_pair += block.width;
        Ok(())
    }

    #[inline]
    fn step(&mut self, from: Number, to: Number, states: [usize; 2]) {
        let term =
            Number { mantissa: from.mantissa * to.mantissa, exponent: from.exponent + to.exponent };
        let exponent = self.sum.exponent.max(term.exponent);
        self.sum = Number { mantissa: self.sum.at(exponent) + term.at(exponent), exponent };
        if term.at(exponent) > self.best.at(exponent) {
            (self.best, self.best_step) = (term, states);
        }
    }

    /// The total, or `None` if it is zero or its logarithm is below [`Total::LEAST_LN`].
    pub fn total(&self) -> Option<Total> {
        let (half_mantissa, excess) = libm::frexp(self.sum.mantissa);
        let total = Total {
            mantissa: 2.0 * half_mantissa,
            exponent: self.sum.exponent + i64::from(excess) - 1,
        };
        (total.exponent >= TRUSTED.into()).then_some(total)
    }

    /// Where the best path is, after [`BestAlpha`](super::BestAlpha) did the frames before `frame`
    /// and [`BestBeta`](super::BestBeta) the rest: the cursors for tracing each one's choices.
    pub fn cursors(&self, frame: usize) -> [Cursor; 2] {
        [
            Cursor::new(frame.wrapping_sub(1), self.best_step[0]),
            Cursor::new(frame, self.best_step[1]),
        ]
    }
}
