//! The loss and gradient of short items, one in each lane.
//!
//! An item is padded with frames in which only the blank is possible, and with labels from which no
//! path can finish. All lanes then take the same steps.

use super::emissions::probabilities;
use super::gradient::flushed;
use super::log_softmax::store_strided;
use super::scaled::{ALIVE, Scaled, ZERO, normalise};
use super::terms::{Sum, exponentiate_quad, softmax_terms};
use super::{MAX_CLASSES, Meeting, Total, check_below, sum_of_logs};
use crate::simd::prelude::*;
use crate::{ArgumentError, Floats, FloatsMut, Input, View, ViewMut};

/// Frames between two normalisations of a row.
const NORMALISE_EVERY: usize = 16;

/// The most that an item of an [`ItemLanes`] has.
#[derive(Clone, Copy, Debug)]
pub struct LaneSizes {
    /// At most [`ItemLanes::MAX_FRAMES`].
    pub frames: usize,
    /// At most as many.
    pub labels: usize,
    /// What every item has.
    pub classes: usize,
}

/// Takes up to a vector of items from their scores to their results. Threads take different groups.
#[derive(Debug)]
pub struct ItemLanes<'a> {
    level: Level,
    sizes: LaneSizes,
    blank: usize,
    has_logits: bool,
    /// The frames and the labels of each lane's item, and its total once it has run.
    frames: [usize; MAX_LANES],
    labels: [usize; MAX_LANES],
    totals: [Option<Total>; MAX_LANES],
    /// By frame, a square for each vector of classes. It holds an item's scores in each line, then
    /// a class's terms of the softmax, and at last an item's gradient.
    squares: &'a mut [f32],
    /// By frame: the sums of logits, or the peaks of log-probabilities.
    normalisers: &'a mut [f32],
    /// By label: the word of its score within a frame's squares.
    places: &'a mut [u32],
    row: &'a mut [f32],
    /// By frame and pair: the label's emission and its α. The last pair has the blank's emission.
    table: &'a mut [f32],
}

impl LaneSizes {
    /// The lengths of the five buffers, in their order.
    fn lens(self, lanes: usize) -> [usize; 5] {
        let (Self { frames, classes, .. }, pairs) = (self, self.labels + 1);
        let squares = frames.saturating_mul(classes.next_multiple_of(lanes));
        [squares, frames, pairs, 4 * pairs, 4 * frames * pairs]
            .map(|vectors| vectors.saturating_mul(lanes))
    }

    /// The temporary words of an [`ItemLanes`].
    pub fn temp_len(self, level: Level) -> usize {
        self.lens(level.lanes()).into_iter().fold(0, usize::saturating_add)
    }
}

impl<'a> ItemLanes<'a> {
    /// Over more frames, the rounding of periodic input would need the correction that strips make.
    pub const MAX_FRAMES: usize = 128;

    /// All lanes begin empty.
    ///
    /// # Errors
    /// If a size is past its limit, the blank is no class, or `temp` is too short.
    pub fn new(
        level: Level,
        sizes: LaneSizes,
        blank: usize,
        input: Input,
        temp: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("frames", sizes.frames, Self::MAX_FRAMES)?;
        ArgumentError::check_limit("labels", sizes.labels, Self::MAX_FRAMES)?;
        ArgumentError::check_limit("classes", sizes.classes, MAX_CLASSES)?;
        ArgumentError::check_blank(blank, sizes.classes)?;
        ArgumentError::check_length("temp", temp.len(), sizes.temp_len(level))?;
        let (lanes, mut rest) = (level.lanes(), temp);
        let [squares, normalisers, places, row, table] =
            sizes.lens(lanes).map(|len| rest.split_off_mut(..len).unwrap_or_default());
        let places = bytemuck::must_cast_slice_mut::<f32, u32>(places);
        for (word, place) in places.iter_mut().enumerate() {
            *place = (blank * lanes + (word & (lanes - 1))) as u32;
        }
        let (has_logits, frames, labels) = (input == Input::Logits, [0; MAX_LANES], [0; MAX_LANES]);
        let totals = [None; MAX_LANES];
        Ok(Self {
            level,
            sizes,
            blank,
            has_logits,
            frames,
            labels,
            totals,
            squares,
            normalisers,
            places,
            row,
            table,
        })
    }

    /// Puts an item in a lane.
    ///
    /// # Errors
    /// If there is no such lane, the item is larger than the sizes, or a label is no class.
    pub fn load(
        &mut self,
        lane: usize,
        scores: Floats<2>,
        labels: &[u32],
    ) -> Result<(), ArgumentError> {
        let (lanes, [frames, classes]) = (self.level.lanes(), scores.shape());
        ArgumentError::check_limit("lane", lane, lanes - 1)?;
        ArgumentError::check_limit("frames", frames, self.sizes.frames)?;
        ArgumentError::check_limit("labels", labels.len(), self.sizes.labels)?;
        ArgumentError::check_shape("scores", [classes], [self.sizes.classes])?;
        check_below("labels", labels, classes)?;
        for (position, &label) in labels.iter().enumerate() {
            self.places[position * lanes + lane] = label * lanes as u32 + lane as u32;
        }
        (self.frames[lane], self.labels[lane]) = (frames, labels.len());
        let lines = &mut self.squares[(lane * lanes).min(frames * lanes * lanes)..];
        dispatch!(self.level, |isa| with_element!(scores.element_type(), |T| read_lines(
            isa,
            scores.typed::<T>(),
            lines
        )));
        Ok(())
    }

    /// Finds the totals and, if `gradient`, the gradients. The scores are used up.
    pub fn run(&mut self, gradient: bool) {
        dispatch!(self.level, |isa| {
            self.make_emissions(isa);
            self.forward(isa);
            if gradient {
                self.backward(isa);
                self.finish_gradient(isa);
            }
        });
    }

    /// A lane's loss. It has none if its scores are not finite, or no path is within the lattice's range.
    pub fn loss(&self, lane: usize) -> Option<f64> {
        let (total, mut own) = (self.totals.get(lane).copied()??, [0.0; Self::MAX_FRAMES]);
        let own = &mut own[..self.frames[lane]];
        for (frame, normaliser) in own.iter_mut().enumerate() {
            *normaliser = self.normalisers[frame * self.level.lanes() + lane];
        }
        let peaks = || own.iter().map(|&peak| f64::from(peak)).sum::<f64>();
        let loss = if self.has_logits { sum_of_logs(own) } else { -peaks() } - total.ln();
        loss.is_finite().then_some(loss)
    }

    /// Writes `weight` times the gradient of a lane that has a loss.
    ///
    /// # Errors
    /// If there is no such lane, or `output` is not shaped like its scores.
    pub fn store(
        &self,
        lane: usize,
        output: FloatsMut<2>,
        weight: f32,
    ) -> Result<(), ArgumentError> {
        let lanes = self.level.lanes();
        ArgumentError::check_limit("lane", lane, lanes - 1)?;
        ArgumentError::check_shape(
            "output",
            output.shape(),
            [self.frames[lane], self.sizes.classes],
        )?;
        let lines = &self.squares[(lane * lanes).min(self.squares.len())..];
        dispatch!(self.level, |isa| with_element!(output.element_type(), |T| write_lines(
            isa,
            lines,
            weight,
            output.typed::<T>()
        )));
        Ok(())
    }

    #[inline(always)]
    fn frame_words<I: Isa>(&self) -> usize {
        self.sizes.classes.next_multiple_of(I::LANES) * I::LANES
    }

    /// The softmax of each frame, and the emissions of its labels.
    #[inline(always)]
    fn make_emissions<I: Isa>(&mut self, isa: I) {
        let (frame_words, pairs) = (self.frame_words::<I>(), self.sizes.labels + 1);
        let (lengths, lowest) =
            (isa.to_vector(self.frames.map(|frames| frames as f32)), isa.splat(f32::NEG_INFINITY));
        for (frame, squares) in self.squares.chunks_exact_mut(frame_words).enumerate() {
            transpose_squares(isa, squares, None);
            let (scores, is_live) = (
                &mut squares[..self.sizes.classes * I::LANES],
                lengths.gt(isa.splat(frame as f32)),
            );
            if !is_live.all() {
                for (class, scores) in scores.chunks_exact_mut(I::LANES).enumerate() {
                    let padding = if class == self.blank { isa.zero() } else { lowest };
                    isa.store(scores, is_live.select(isa.load(scores), padding));
                }
            }
            let (mut even, mut odd, mut is_valid) = (lowest, lowest, lowest.eq(lowest));
            for scores in scores.chunks_exact(I::LANES) {
                let scores = isa.load(scores);
                (even, odd, is_valid) =
                    (odd, scores.max(even), is_valid & scores.lt(isa.splat(f32::INFINITY)));
            }
            let peaks = even.max(odd);
            let entries = self.table[4 * frame * pairs * I::LANES..].chunks_exact_mut(4 * I::LANES);
            for (places, entry) in self.places.chunks_exact(I::LANES).zip(entries) {
                // SAFETY: each place is a lane of the blank or of a checked label.
                let scores = unsafe { isa.gather(scores.as_ptr(), places.as_ptr()) };
                probabilities(isa, scores, peaks).store(isa, entry);
            }
            let normaliser = if self.has_logits { exponentiate(isa, scores, peaks) } else { peaks };
            if !self.has_logits {
                scores.fill(0.0);
            }
            isa.store(
                &mut self.normalisers[frame * I::LANES..],
                is_valid.select(normaliser, isa.splat(f32::NAN)),
            );
        }
    }

    /// Gives the blank of one pair in each lane probability one.
    #[inline(always)]
    fn start_row<I: Isa>(&mut self, isa: I, pairs: [usize; MAX_LANES]) {
        for states in self.row.chunks_exact_mut(2 * I::LANES) {
            Scaled::splat(isa, ZERO).store(isa, states);
        }
        for lane in 0..I::LANES {
            self.row[(4 * pairs[lane] + 1) * I::LANES + lane] = f32::from_bits(0);
        }
    }

    #[inline(always)]
    fn forward<I: Isa>(&mut self, isa: I) {
        self.start_row(isa, [0; MAX_LANES]);
        let pair_words = 4 * I::LANES;
        for (frame, entries) in self.table.chunks_exact_mut(self.row.len()).enumerate() {
            let blank_emission = Scaled::load(isa, &entries[self.sizes.labels * pair_words..]);
            let (mut previous, mut previous_place) = (Scaled::splat(isa, ZERO), isa.splat_int(0));
            let pairs =
                self.row.chunks_exact_mut(pair_words).zip(entries.chunks_exact_mut(pair_words));
            for ((states, entry), places) in pairs.zip(self.places.chunks_exact(I::LANES)) {
                let (blank, label) =
                    (Scaled::load(isa, states), Scaled::load(isa, &states[2 * I::LANES..]));
                let (entered, place) =
                    (blank.combine(isa, false, previous).0, isa.load_int(places));
                let before = Scaled::select(place.eq(previous_place), blank, entered);
                let emitted =
                    label.combine(isa, false, before).0.times(isa, Scaled::load(isa, entry));
                entered.times(isa, blank_emission).store(isa, states);
                emitted.store(isa, &mut states[2 * I::LANES..]);
                emitted.store(isa, &mut entry[2 * I::LANES..]);
                (previous, previous_place) = (label, place);
            }
            if (frame + 1).is_multiple_of(NORMALISE_EVERY) {
                normalise(isa, self.row);
            }
        }
        for (lane, &labels) in self.labels[..I::LANES].iter().enumerate() {
            let state = |word: usize| [self.row[word + lane], self.row[word + I::LANES + lane]];
            let last_label = (labels * pair_words).checked_sub(2 * I::LANES).map_or(ZERO, state);
            self.totals[lane] =
                Meeting::at_end(labels, last_label, state(labels * pair_words)).total();
        }
    }

    /// Takes the posteriors, times the frame's sum, from the terms of their classes.
    #[inline(always)]
    fn backward<I: Isa>(&mut self, isa: I) {
        self.start_row(isa, self.labels);
        let (pair_words, frame_words) = (4 * I::LANES, self.frame_words::<I>());
        let inverses = self.totals.map(|total| total.map_or(ZERO, Total::inverse));
        let [mantissa, exponent] = [
            isa.to_vector(inverses.map(|words| words[0])),
            isa.to_vector(inverses.map(|words| words[1])),
        ];
        let inverse_total = Scaled { mantissa, exponent: exponent.to_bits() };
        for (step, frame) in (0..self.sizes.frames).rev().enumerate() {
            let (entries, terms) =
                (&self.table[frame * self.row.len()..], &mut self.squares[frame * frame_words..]);
            let sum = if self.has_logits {
                isa.load(&self.normalisers[frame * I::LANES..])
            } else {
                isa.splat(1.0)
            };
            let blank_emission = Scaled::load(isa, &entries[self.sizes.labels * pair_words..]);
            let (mut carry, mut of_labels) = (Scaled::splat(isa, ZERO), isa.zero());
            for pair in (0..=self.sizes.labels).rev() {
                let (states, entry) = (
                    &mut self.row[pair * pair_words..][..pair_words],
                    &entries[pair * pair_words..][..pair_words],
                );
                let (blank, label) =
                    (Scaled::load(isa, states), Scaled::load(isa, &states[2 * I::LANES..]));
                let (either, onward) =
                    (blank.combine(isa, false, label).0, label.combine(isa, false, carry).0);
                either.times(isa, blank_emission).store(isa, states);
                onward.times(isa, Scaled::load(isa, entry)).store(isa, &mut states[2 * I::LANES..]);
                let places = &self.places[pair * I::LANES..][..I::LANES];
                let repeats = isa
                    .load_int(places)
                    .eq(isa.load_int(&self.places[pair.saturating_sub(1) * I::LANES..]));
                carry = Scaled::select(repeats, blank, either);
                if pair < self.sizes.labels {
                    let posteriors = onward.product_to_float(
                        isa,
                        Scaled::load(isa, &entry[2 * I::LANES..]),
                        inverse_total,
                    );
                    of_labels = of_labels + posteriors;
                    for (&place, share) in places.iter().zip(isa.to_array(posteriors * sum)) {
                        terms[place as usize] -= share;
                    }
                }
            }
            // A masked blank's posterior is zero, and not the rounding error of the others' sum.
            let is_unmasked = blank_emission.exponent.gt(isa.splat_int(ALIVE));
            let of_blank = is_unmasked.keep((isa.splat(1.0) - of_labels).max(isa.zero()));
            let blank = &mut terms[self.blank * I::LANES..];
            isa.store(blank, of_blank.neg_mul_add(sum, isa.load(blank)));
            if (step + 1).is_multiple_of(NORMALISE_EVERY) {
                normalise(isa, self.row);
            }
        }
    }

    #[inline(always)]
    fn finish_gradient<I: Isa>(&mut self, isa: I) {
        let frame_words = self.frame_words::<I>();
        let frames = self.squares.chunks_exact_mut(frame_words);
        for (squares, sums) in frames.zip(self.normalisers.chunks_exact(I::LANES)) {
            let one = isa.splat(1.0);
            transpose_squares(
                isa,
                squares,
                Some(if self.has_logits { one / isa.load(sums) } else { one }),
            );
        }
    }
}

/// Transposes each square in place. With a `factor`, its lines are first made into gradients.
#[inline(always)]
fn transpose_squares<I: Isa>(isa: I, squares: &mut [f32], factor: Option<I::Float>) {
    for words in squares.chunks_exact_mut(I::LANES * I::LANES) {
        let mut square = [isa.zero(); MAX_LANES];
        for line in 0..I::LANES {
            square[line] = isa.load(&words[line * I::LANES..]);
            if let Some(factor) = factor {
                square[line] = flushed(isa, square[line] * factor);
            }
        }
        isa.transpose(&mut square);
        for line in 0..I::LANES {
            isa.store(&mut words[line * I::LANES..], square[line]);
        }
    }
}

/// Replaces each vector by its terms of the softmax, and gives their sum.
#[inline(always)]
fn exponentiate<I: Isa>(isa: I, scores: &mut [f32], peaks: I::Float) -> I::Float {
    let (mut sum, mut quads) = (Sum::new(isa), scores.chunks_exact_mut(4 * I::LANES));
    for quad in quads.by_ref() {
        sum.add(exponentiate_quad(isa, quad, peaks));
    }
    for vector in quads.into_remainder().chunks_exact_mut(I::LANES) {
        let [term] = softmax_terms(isa, [isa.load(vector)], peaks);
        isa.store(vector, term);
        sum.add(term);
    }
    sum.lanes()
}

/// Copies an item's scores to the first line of each of its squares. It fetches the next item's,
/// which in a time-major batch lie beside these.
#[inline(always)]
fn read_lines<I: Isa, T: Element>(isa: I, scores: View<T, 2>, lines: &mut [f32]) {
    let ([frames, classes], mut word) = (scores.shape(), 0);
    for frame in 0..frames {
        let row = scores.index_axis::<1>(0, frame);
        for start in (0..classes).step_by(I::LANES) {
            let (line, own) =
                (&mut lines[word..][..I::LANES], start..classes.min(start + I::LANES));
            isa.prefetch(row.as_ptr().wrapping_add(classes + start));
            match row.as_slice() {
                Some(row) => isa.store(line, isa.load_partial(&row[own])),
                None => read_row(isa, row.slice(0, own).into(), line),
            }
            word += I::LANES * I::LANES;
        }
    }
}

/// The reverse, times `weight`.
#[inline(always)]
fn write_lines<I: Isa, T: Element>(isa: I, lines: &[f32], weight: f32, mut output: ViewMut<T, 2>) {
    let ([frames, classes], mut word) = (output.shape(), 0);
    for frame in 0..frames {
        let mut row = output.reborrow().index_axis::<1>(0, frame);
        for start in (0..classes).step_by(I::LANES) {
            let (line, own) = (&lines[word..][..I::LANES], start..classes.min(start + I::LANES));
            isa.prefetch(row.as_mut_ptr().wrapping_add(classes + start));
            match row.reborrow().into_slice() {
                // Some CPUs take many times as long over a partial store, even of a whole vector.
                Some(row) if own.len() == I::LANES => {
                    isa.store(&mut row[own], isa.load(line) * isa.splat(weight))
                }
                Some(row) => isa.store_partial(&mut row[own], isa.load(line) * isa.splat(weight)),
                None => store_strided(line, weight, row.reborrow().slice(0, own).into()),
            }
            word += I::LANES * I::LANES;
        }
    }
}
