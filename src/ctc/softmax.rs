//! The steps that work frame by frame: the softmax and the emissions.

use std::ops::Range;

use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{Emissions, LogSoftmax};

use super::grid::chunk_of;
use super::item::{Item, Outputs, StepResult, Target};
use crate::sizes;

impl Item<'_> {
    /// The peaks of `frames`: partition 0 is that of all classes, and class partition `i` is `i + 1`.
    pub(super) fn peaks(&self, partition: usize, frames: Range<usize>) -> Range<usize> {
        self.layout.normalisers.part(2 * partition, frames)
    }

    pub(super) fn sums(&self, partition: usize, frames: Range<usize>) -> Range<usize> {
        self.layout.normalisers.part(2 * partition + 1, frames)
    }

    /// The live frames and the classes of one tile of the softmax.
    fn softmax_tile(&self, tile: usize) -> (Range<usize>, usize, Range<usize>) {
        let (frame_part, class_part) = (tile / self.grid.class_parts, tile % self.grid.class_parts);
        (
            self.frame_share(frame_part, self.frame_count()),
            class_part,
            chunk_of(class_part, self.grid.part_classes, self.scores.shape()[1]),
        )
    }

    fn frame_share(&self, part: usize, count: usize) -> Range<usize> {
        sizes::part(&(0..count), part, self.grid.softmax_parts(), 1)
    }

    /// Finds peaks and sums, and zeroes the gradient's padding. With reduced classes it also writes
    /// the gradient of every class, which the lattice then corrects for its own.
    pub(super) fn softmax(&self, tile: usize, slot: &mut [f32]) -> StepResult {
        let (frames, class_part, classes) = self.softmax_tile(tile);
        let (live, split) = (self.frame_count(), self.grid.class_parts > 1);
        let padding =
            self.frame_share(tile / self.grid.class_parts, self.run.batch.scores.shape()[0] - live);
        if !padding.is_empty() {
            let padding = live + padding.start..live + padding.end;
            self.run.fill_gradient(self.index, padding, classes.clone(), 0.0);
        }
        let partition = if split { class_part + 1 } else { 0 };
        let writes_gradient = !split && self.grid.partition.reduced_classes;
        self.with_softmax(partition, [frames.clone(), classes.clone()], slot, |mut softmax| {
            if writes_gradient {
                return self.run_with_gradient(softmax, frames, classes);
            }
            softmax.run(self.grid.level, Worker::WHOLE);
            Ok(())
        })
    }

    /// Calls `step` with the vertex for a region of the scores, on one partition's peaks and sums.
    fn with_softmax(
        &self,
        partition: usize,
        [frames, classes]: [Range<usize>; 2],
        slot: &mut [f32],
        step: impl FnOnce(LogSoftmax) -> StepResult,
    ) -> StepResult {
        let mut peaks = self.write(self.peaks(partition, frames.clone()));
        let mut sums = self.write(self.sums(partition, frames.clone()));
        let sums = self.run.batch.has_logits().then(|| sums.slice());
        step(LogSoftmax::new(self.scores.region([frames, classes]), peaks.slice(), sums, slot)?)
    }

    fn run_with_gradient(
        &self,
        softmax: LogSoftmax,
        frames: Range<usize>,
        classes: Range<usize>,
    ) -> StepResult {
        self.run.with_gradient(self.index, frames, classes, |gradient| {
            let mut softmax = match gradient {
                Some((gradient, weight)) => softmax.with_gradient(gradient, weight)?,
                None => softmax,
            };
            softmax.run(self.grid.level, Worker::WHOLE);
            Ok(())
        })
    }

    /// Merges the class partitions in order, and gives each of them a copy of the result.
    pub(super) fn merge_sums(&self, tile: usize) -> StepResult {
        const BUNCH: usize = 256;
        let share = self.frame_share(tile, self.frame_count());
        for start in share.clone().step_by(BUNCH) {
            let frames = start..share.end.min(start + BUNCH);
            let mut merged = [(f32::NEG_INFINITY, 0.0); BUNCH];
            for partition in 1..=self.grid.class_parts {
                let (peaks, sums) = (
                    self.read(self.peaks(partition, frames.clone())),
                    self.read(self.sums(partition, frames.clone())),
                );
                for ((merged, &peak), &sum) in
                    merged.iter_mut().zip(peaks.slice()).zip(sums.slice())
                {
                    *merged = LogSoftmax::merge(*merged, (peak, sum.into()));
                }
            }
            for partition in 0..=self.grid.class_parts {
                let (mut peaks, mut sums) = (
                    self.write(self.peaks(partition, frames.clone())),
                    self.write(self.sums(partition, frames.clone())),
                );
                for ((merged, peak), sum) in merged.iter().zip(peaks.slice()).zip(sums.slice()) {
                    (*peak, *sum) = (merged.0, merged.1 as f32);
                }
            }
        }
        Ok(())
    }

    /// Writes one class partition's gradient from the merged sums.
    pub(super) fn softmax_gradient(&self, tile: usize, slot: &mut [f32]) -> StepResult {
        debug_assert!(matches!(self.run.outputs, Outputs::Gradient(..)));
        let (frames, class_part, classes) = self.softmax_tile(tile);
        self.with_softmax(class_part + 1, [frames.clone(), classes.clone()], slot, |softmax| {
            self.run_with_gradient(softmax.with_given_sums(), frames, classes)
        })
    }

    /// Fills one tile's chunks of the table that all lattice tiles share.
    pub(super) fn share_emissions(&self, tile: usize) -> StepResult {
        let fill = |target: &Target, chunk| {
            self.fill_emissions(target, chunk, self.write(self.layout.emissions.at(chunk)).slice())
        };
        self.if_live(&mut |target| {
            self.frame_share(tile, self.chunks).try_for_each(|chunk| fill(target, chunk))
        })
    }

    fn fill_emissions(&self, target: &Target, chunk: usize, table: &mut [f32]) -> StepResult {
        let peaks = self.read(self.peaks(0, self.frames(chunk)));
        Emissions::new(
            self.scores.slice(0, self.frames(chunk)),
            target.classes,
            peaks.slice(),
            table,
        )?
        .run(self.grid.level, Worker::WHOLE);
        Ok(())
    }

    /// Calls `step` with a chunk's emissions and the rest of the slot.
    pub(super) fn with_emissions(
        &self,
        target: &Target,
        chunk: usize,
        slot: &mut [f32],
        step: &mut dyn FnMut(&[f32], &mut [f32]) -> StepResult,
    ) -> StepResult {
        if !self.grid.partition.slice_from_input {
            return step(self.read(self.layout.emissions.at(chunk)).slice(), slot);
        }
        let (own, rest) = slot.split_at_mut(self.layout.own_emissions.each());
        self.fill_emissions(target, chunk, own)?;
        step(own, rest)
    }
}
