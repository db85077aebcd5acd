//! The step that takes an item through its corridor, and the choice of how to search for one.
//!
//! A beam finds most of the total. If it cannot prove that it has found all, its total is the lower
//! bound for a second search that can. Whenever this step gives up, the blocks do the item as usual.

use std::ops::Range;

use tilekit_codelets::ctc::{Corridor, CorridorMemory, Pruning, Total, posteriors_len};

use super::Outputs;
use super::item::{Item, Target};
use super::standing::Standing;
use crate::ctc::Job;
use crate::ctc::masks::{Masks, SHALLOW};
use crate::ctc::plan::cost::{CELL_NANOS, SCORE_NANOS};
use crate::ctc::plan::layout::STRETCH_FRAMES;
use crate::ctc::verdict::Verdict;
use crate::schedule::TileResult;

/// No beam is tried unless the frames' best classes have a mean log-probability above minus this.
const MOST_DOUBT: f64 = 0.5;
/// The first beam, in bits. A short item's is wide enough for a proof on ordinary speech.
const LEAST_BEAM: usize = 128;
const MOST_FIRST_BEAM: usize = 512;
/// A beam that lost its way, say at a sentence that was never spoken, is tried again this much wider.
const WIDENING: u32 = 6;
/// The share of the blocks' time that may go to beams, besides the narrow first one.
const BEAM_SHARE: f64 = 0.07;
const NARROW_PAIRS: f64 = 192.0;
/// Under so many labels for each thread, a lost beam costs too large a share of one pass. The
/// gradient has three, and gains on the way back even without a beam.
const LONG_LABELS: usize = 384;

/// One item's way through its corridor.
struct Walk<'a, 'w> {
    item: &'w Item<'a>,
    target: &'w Target<'w>,
    corridor: Corridor<'w>,
    slot: &'w mut [f32],
}

impl Item<'_> {
    pub(super) fn corridor(&self, slot: &mut [f32]) -> TileResult {
        let (layout, peaks) = (self.layout, self.read(self.peaks(0, 0..self.frame_count())));
        let has_whole_strips =
            self.chunks == 1 || self.grid.chunk_frames.is_multiple_of(self.grid.level.lanes());
        if self.chunks == 0 || !has_whole_strips || peaks.slice().iter().any(|peak| peak.is_nan()) {
            return Ok(());
        }
        let mut verdict = None;
        self.if_live(&mut |target| {
            verdict = self.steady_masks(target, peaks.slice())?.map(Verdict::Masked);
            if verdict.is_some() {
                return Ok(());
            }
            let mut words =
                self.write(layout.corridor_rows.at(0).start..layout.checkpoints.at(0).end);
            let (fixed, rest) = words.slice().split_at_mut(layout.corridor_rows.each());
            let (table, checkpoints) = rest.split_at_mut(layout.corridor_table.each());
            let block = target.block(self.frame_count(), 0..self.labels + 1)?;
            let (best, memory) = (
                self.grid.params.job == Job::Alignment,
                CorridorMemory { fixed, table, checkpoints },
            );
            let corridor = Corridor::new(self.grid.level, block, best, memory)?;
            let mut walk = Walk { item: self, target, corridor, slot };
            let normaliser = self.normaliser(peaks.slice());
            let is_confident = normaliser < MOST_DOUBT * self.frame_count() as f64;
            if let Some(total) = walk.find_total(peaks.slice(), is_confident)? {
                verdict = walk.go_back(total)?.then(|| Verdict::of(target.loss(normaliser, total)));
            }
            Ok(())
        })?;
        let Some(verdict) = verdict else { return Ok(()) };
        self.run.record(self.index, verdict, self.pace)?;
        if !matches!(verdict, Verdict::Masked(_)) {
            self.score()?;
        }
        self.set_standing(Standing::DONE);
        Ok(())
    }

    /// A masked label would make every beam lose its way, so a long item has it lifted first.
    fn steady_masks(&self, target: &Target, peaks: &[f32]) -> TileResult<Option<Masks>> {
        if target.masks.is_some()
            || self.labels < LONG_LABELS
            || self.masked_labels(target, peaks, SHALLOW) == 0
        {
            return Ok(None);
        }
        let (survey, masked_labels) = self.survey(target, peaks, SHALLOW)?;
        Ok(survey.masks(masked_labels).filter(|_| survey.is_steady()))
    }

    /// The stretches of a chunk, counted from its first frame.
    fn stretches(&self, chunk: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let frames = self.frames(chunk).len();
        (0..frames)
            .step_by(STRETCH_FRAMES)
            .map(move |start| start..frames.min(start + STRETCH_FRAMES))
    }
}

impl Walk<'_, '_> {
    /// Gives a total that is proven, and leaves the corridor at the end of its search.
    fn find_total(&mut self, peaks: &[f32], is_confident: bool) -> TileResult<Option<Total>> {
        let Item { grid, layout, labels, .. } = *self.item;
        let (frames, threads) =
            (peaks.len(), layout.slots.min(grid.directions() * grid.label_parts));
        // The blocks' first pass, in cells of one thread.
        let dense = frames as f64 * (labels + 1) as f64 / threads as f64;
        let first_beam = (LEAST_BEAM + frames / 2).min(MOST_FIRST_BEAM) as u32;
        let least_labels = if grid.params.job == Job::Gradient && threads == 1 {
            3 * grid.level.lanes()
        } else {
            LONG_LABELS * threads
        };
        let is_wide = labels >= least_labels;
        let mut beam =
            (is_wide && is_confident && self.spells_enough(peaks)?).then_some(first_beam);
        while let Some(bits) = beam {
            let before = self.corridor.cells() as f64;
            let allowance = |done: usize| (BEAM_SHARE * dense).max(NARROW_PAIRS * done as f64);
            if let Some(total) = self.search(Pruning::Beam(bits), &allowance)? {
                if self.corridor.is_proven(total) {
                    return Ok(Some(total));
                }
                // The slack that remains at a frame is half the whole, on average, and acts as a beam.
                let widening = self.corridor.slack(total) / 2.0 / f64::from(bits);
                let expected = (self.corridor.cells() as f64 - before) * widening.max(1.0);
                if expected < 0.7 * dense || grid.params.job == Job::Gradient && threads == 1 {
                    let total =
                        self.search(Pruning::Below(total), &|_| 3.0 * dense + before + expected)?;
                    return Ok(total.filter(|&total| self.corridor.is_proven(total)));
                }
            }
            let spent = self.corridor.cells() as f64;
            let can_afford = spent + f64::from(WIDENING) * (spent - before) <= BEAM_SHARE * dense;
            beam = bits.checked_mul(WIDENING).filter(|_| can_afford);
        }
        // With nothing shed from α, β still keeps to the states that matter.
        let whole = Corridor::table_len(grid.level, false, frames, labels + 1);
        let gains = grid.params.job == Job::Gradient && threads == 1 && is_wide;
        if gains && whole <= layout.corridor_table.each() {
            return self.search(Pruning::Nothing, &|_| f64::INFINITY);
        }
        Ok(None)
    }

    /// Early in training, the blank wins every frame. A beam would notice only at the end.
    fn spells_enough(&self, peaks: &[f32]) -> TileResult<bool> {
        let (blanks, mut missing) =
            (self.item.scores.index_axis::<1>(1, self.item.run.batch.blank), self.item.labels / 2);
        for (frame, &peak) in peaks.iter().enumerate() {
            missing -= usize::from(missing > 0 && blanks.get([frame]) < peak);
            if missing == 0 {
                return Ok(true);
            }
            self.item.pace.spend(SCORE_NANOS)?;
        }
        Ok(false)
    }

    /// `allowance` gives the most cells that all searches may have taken after so many frames.
    fn search(
        &mut self,
        pruning: Pruning,
        allowance: &dyn Fn(usize) -> f64,
    ) -> TileResult<Option<Total>> {
        let Self { item, target, ref mut corridor, ref mut slot } = *self;
        let mut goes_on = true;
        corridor.start(pruning);
        for chunk in 0..item.chunks {
            item.with_emissions(target, chunk, slot, &mut |emissions, _| {
                for frames in item.stretches(chunk) {
                    let before = corridor.cells();
                    goes_on = goes_on
                        && corridor
                            .advance(frames.len(), &emissions[2 * target.rows * frames.start..])?
                        && corridor.cells() as f64
                            <= allowance(item.frames(chunk).start + frames.end);
                    item.pace.spend((corridor.cells() - before) as f64 * CELL_NANOS)?;
                }
                Ok(())
            })?;
            if !goes_on {
                return Ok(None);
            }
        }
        Ok(corridor.turn())
    }

    /// Writes the gradient or the path's rows, and gives whether the table had room for that.
    fn go_back(&mut self, total: Total) -> TileResult<bool> {
        let Self { item, target, ref mut corridor, ref mut slot } = *self;
        let mut goes_on = true;
        let chunks = if item.grid.params.job == Job::Loss { 0 } else { item.chunks };
        for chunk in (0..chunks).rev() {
            let own = item.frames(chunk);
            item.with_emissions(target, chunk, slot, &mut |emissions, _| {
                let from = |frame: usize| &emissions[2 * target.rows * frame..];
                if let Outputs::Alignment { paths, .. } = item.run.outputs {
                    let mut path = paths.write([item.index..item.index + 1, own.clone()]);
                    for frames in item.stretches(chunk).rev() {
                        goes_on = goes_on
                            && corridor.trace(from(frames.start), &mut path.slice()[frames])?;
                        item.pace.spend(STRETCH_FRAMES.pow(2) as f64 * CELL_NANOS)?;
                    }
                    return Ok(());
                }
                let mut sums = item
                    .write(item.layout.by_class.part(0, 0..posteriors_len(own.len(), target.rows)));
                sums.slice().fill(0.0);
                for frames in item.stretches(chunk).rev() {
                    let (before, sums) =
                        (corridor.cells(), &mut sums.slice()[target.rows * frames.start..]);
                    goes_on = goes_on
                        && corridor.add_posteriors(
                            frames.len(),
                            from(frames.start),
                            total,
                            sums,
                        )?;
                    item.pace.spend((corridor.cells() - before) as f64 * CELL_NANOS)?;
                }
                item.write_chunk(target, chunk, emissions, sums.slice())
            })?;
            if !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
