//! α in the corridor: the search, and recomputing a stretch of it.

use core::f32::consts::LOG2_E;
use core::ops::Range;

use super::{Corridor, Pruning, Strip, clear, exponents, piece_len, record_len, words};
use crate::ctc::frames::StripFrames;
use crate::ctc::recursion::{Mode, RowStep};
use crate::ctc::scaled::{Scaled, ZERO, normalise};
use crate::simd::prelude::*;

/// Emissions below this exponent are left out of a ceiling. Its allowance for rounding covers them.
const LEAST_EXPONENT: i32 = -60;

impl Corridor<'_> {
    #[inline(always)]
    pub(super) fn search<I: Isa>(
        &mut self,
        isa: I,
        frames: usize,
        emissions: &[f32],
    ) -> Option<()> {
        let block = self.pairs.block;
        let vectors = block.vectors(I::LANES);
        for start in (0..frames).step_by(I::LANES) {
            let strip = self.pairs.strip::<I>(emissions, frames, start);
            if self.window.end < vectors {
                clear(isa, &mut self.alpha[words::<I>(self.window.end..self.window.end + 1)]);
                self.window.end += 1;
            }
            let window = self.window.clone();
            self.windows[self.frame / I::LANES] = [window.start as u32, window.end as u32];
            if start == 0 && self.has_checkpoints {
                let row = &self.alpha[words::<I>(window.clone())];
                self.has_checkpoints = self
                    .checkpoints
                    .push(row.len())
                    .map(|words| words.copy_from_slice(row))
                    .is_some();
            }
            self.is_recorded = self.sweep(isa, strip, window, self.is_recorded);
            if !self.is_recorded && !self.has_checkpoints && !self.table.words.is_empty() {
                return None;
            }
            if !self.best {
                self.ceiling += f64::from(ceiling_bits(isa, strip));
            }
            self.frame += strip.frames;
            if self.frame < block.frames {
                self.shed_ends(isa)?;
            }
        }
        Some(())
    }

    /// Carries α over a strip, and gives whether it was recorded.
    fn sweep<I: Isa>(&mut self, isa: I, strip: Strip, window: Range<usize>, record: bool) -> bool {
        outline!(isa, {
            let len = window.len() * record_len(I::LANES, self.best);
            let mut record = if record { self.table.push(len) } else { None };
            let mode = if record.is_some() { Mode::Record } else { Mode::Advance };
            let (mut column, entry_bytes) =
                ([ZERO; MAX_LANES], RowStep::<I>::table_bytes(self.best));
            for first in window.clone().step_by(piece_len::<I>()) {
                let piece = first..window.end.min(first + piece_len::<I>());
                let mut frames = self.pairs.frames(isa, strip, piece, self.alpha);
                frames.column = (window.len() > piece_len::<I>()).then_some(&mut column);
                if let Some(record) = &mut record {
                    let skipped = (first - window.start) * entry_bytes;
                    frames.table = record.as_mut_ptr().cast::<u8>().wrapping_add(skipped);
                    frames.frame_bytes = window.len() * entry_bytes;
                }
                // SAFETY: the row and the emissions are cut to the piece, and a record has an entry
                // for each vector of the window at a whole vector of frames.
                unsafe { StripFrames::advancer_in_order::<I>(self.best, mode)(&mut frames, isa) };
                normalise(isa, frames.row);
            }
            let row = &self.alpha[words::<I>(window.clone())];
            if let Some(record) = record.as_mut().filter(|_| !self.best) {
                record[len - row.len()..].copy_from_slice(row);
            }
            self.cells += (window.len() * I::LANES * strip.frames) as u64;
            record.is_some()
        })
    }

    #[inline(always)]
    fn shed_ends<I: Isa>(&mut self, isa: I) -> Option<()> {
        let (block, mut window) = (self.pairs.block, self.window.clone());
        // A path in an earlier pair would need more than the remaining frames.
        let least_pair = block.labels.len().saturating_sub(block.frames - self.frame + 1);
        window.start = window.start.max(least_pair / I::LANES).min(window.end);
        if window.contains(&(block.labels.len() / I::LANES)) {
            self.clear_spare_states(isa);
        }
        let zero = Scaled::splat(isa, ZERO).exponent;
        let mut peak = zero;
        for vector in window.clone() {
            peak = peak.max(exponents(isa, self.alpha, vector));
        }
        let peak = f64::from(peak.to_float().reduce_max());
        let least_kept = match self.pruning {
            Pruning::Beam(bits)
                if self.ceiling - peak > f64::from(bits / 4) + 0.6 * self.frame as f64 =>
            {
                return None;
            }
            Pruning::Beam(bits) => peak - f64::from(bits),
            Pruning::Below(total) => {
                f64::from(total.negligible_exponent()) - (self.whole_ceiling - self.ceiling) - 1.0
            }
            Pruning::Nothing => f64::NEG_INFINITY,
        };
        let (least_kept, mut shed) = (isa.splat_int(least_kept as i32), None);
        for from_start in [true, false] {
            while !window.is_empty() {
                let states = exponents(
                    isa,
                    self.alpha,
                    if from_start { window.start } else { window.end - 1 },
                );
                if !states.lt(least_kept).all() {
                    break;
                }
                shed = Some(states.max(shed.unwrap_or(zero)));
                _ = if from_start { window.next() } else { window.next_back() };
            }
        }
        if let Some(shed) = shed {
            let lanes = isa.to_array(shed.cast_float()).map(|lane| lane.to_bits() as i32);
            let largest = lanes[..I::LANES].iter().fold(i32::MIN, |most, &lane| most.max(lane));
            self.shed = self.shed.max(f64::from(largest) - self.ceiling);
        }
        (!window.is_empty()).then(|| self.window = window)
    }

    /// Paths run on into the lanes past the final blank. They never finish, so they must not lead the beam.
    #[inline(always)]
    fn clear_spare_states<I: Isa>(&mut self, isa: I) {
        let labels = self.pairs.block.labels.len();
        let row = &mut self.alpha[words::<I>(labels / I::LANES..labels / I::LANES + 1)];
        for (states, spare) in row.chunks_exact_mut(2 * I::LANES).zip([1, 0]) {
            let is_real = isa.first_lanes(labels % I::LANES + spare);
            Scaled::select(is_real, Scaled::load(isa, states), Scaled::splat(isa, ZERO))
                .store(isa, states);
        }
    }

    /// Records the last `frames` frames from their checkpoint, for the states that lead into the window.
    #[inline(always)]
    pub(super) fn recompute<I: Isa>(
        &mut self,
        isa: I,
        frames: usize,
        emissions: &[f32],
    ) -> Option<()> {
        let (first, strips) = ((self.frame - frames) / I::LANES, frames.div_ceil(I::LANES));
        let mut known = self.window_of(first);
        let checkpoint = self.checkpoints.pop(words::<I>(known.clone()).len())?;
        self.alpha.get_mut(words::<I>(known.clone()))?.copy_from_slice(checkpoint);
        self.table.used = 0;
        for step in 0..strips {
            let searched = self.window_of(first + step);
            let least = self.window.start.saturating_sub(strips - step + 1);
            let window = searched.start.max(least)..searched.end.min(self.window.end);
            if window.is_empty() {
                return None;
            }
            if known.end < window.end {
                clear(isa, &mut self.alpha[words::<I>(known.end..window.end)]);
            }
            self.windows[first + step] = [window.start as u32, window.end as u32];
            let strip = self.pairs.strip::<I>(emissions, frames, step * I::LANES);
            self.sweep(isa, strip, window.clone(), true).then_some(())?;
            known = window;
        }
        Some(())
    }
}

/// The logarithm of the product of a strip's ceilings, rounded up.
#[inline(always)]
fn ceiling_bits<I: Isa>(isa: I, strip: Strip) -> f32 {
    let (mut even, mut odd) = (isa.zero(), isa.zero());
    for row in strip.emissions.chunks_exact(2 * I::LANES) {
        (even, odd) = (odd, even + Scaled::load(isa, row).to_float(isa, LEAST_EXPONENT));
    }
    let rounding = (strip.emissions.len() / (2 * I::LANES) + 8) as f32 * f32::EPSILON;
    let ceilings = (even + odd).max(isa.splat(1.0)) * isa.splat(1.0 + rounding);
    isa.first_lanes(strip.frames).keep(math::ln(isa, ceilings)).reduce_sum()
        * (LOG2_E * (1.0 + 1e-5))
}
