//! The steps that work frame by frame: the softmax and the emissions.

use std::ops::Range;

use tilekit_codelets::Split;
use tilekit_codelets::ctc::{Emissions, LogSoftmax};

use super::item::{Item, Target};
use crate::ctc::plan::cost::SCORE_NANOS;
use crate::ctc::plan::grid::chunk_of;
use crate::ctc::plan::program::Step;
use crate::error::CHECKED;
use crate::plan::sizes;
use crate::schedule::{Set, TileResult};
use crate::{ArgumentError, FloatsMut};

/// A gradient bypasses the cache if it could not stay there, and the lattice corrects few of its lines.
const LEAST_STREAMED_SCORES: usize = 6 << 20;
const STREAMED_CLASSES_PER_LABEL: usize = 128;

impl Item<'_> {
    /// The peaks of `frames`: partition 0 is that of all classes, and class partition `i` is `i + 1`.
    pub(super) fn peaks(&self, partition: usize, frames: Range<usize>) -> Range<usize> {
        self.layout.normalisers.part(2 * partition, frames)
    }

    pub(super) fn sums(&self, partition: usize, frames: Range<usize>) -> Range<usize> {
        self.layout.normalisers.part(2 * partition + 1, frames)
    }

    fn frame_share(&self, part: usize, count: usize) -> Range<usize> {
        sizes::part(&(0..count), part, self.grid.frame_parts(), 1)
    }

    /// Finds peaks and sums, with the tiles of `set` sharing the frames. With reduced classes it also
    /// writes the gradient of every class, which the lattice then corrects for its own. If the
    /// classes are split, that waits for their sums to be merged, and is a step of its own.
    pub(super) fn softmax(&self, step: Step, set: &mut Set) -> TileResult {
        if self.run.skips_items() && self.is_done() {
            return Ok(());
        }
        let is_split = self.grid.class_parts > 1;
        if step == Step::Softmax && (is_split || !self.grid.partition.reduced_classes) {
            return self.softmax_into(None, step, set);
        }
        self.run.with_gradient(self.index, 0..self.frame_count(), |gradient| {
            self.softmax_into(gradient, step, set)
        })
    }

    /// Each class partition is a vertex, on peaks and sums of its own.
    fn softmax_into(
        &self,
        mut gradient: Option<(FloatsMut<2>, f32)>,
        step: Step,
        set: &mut Set,
    ) -> TileResult {
        let ([frames, classes], scores, grid) = (self.scores.shape(), self.scores, self.grid);
        let (parts, has_logits, each) =
            (grid.class_parts, self.run.batch.has_logits(), self.layout.normalisers.each());
        if frames == 0 {
            return Ok(());
        }
        let streams = self.run.batch.scores.len() >= LEAST_STREAMED_SCORES
            && classes >= STREAMED_CLASSES_PER_LABEL * (self.labels + 1);
        let first = self.peaks(usize::from(parts > 1), 0..frames).start;
        let mut normalisers = self.write(first..first + 2 * parts * each);
        let mut vertices =
            normalisers.slice().chunks_exact_mut(2 * each).enumerate().map(|(part, own)| {
                let ((peaks, sums), classes) =
                    (own.split_at_mut(each), chunk_of(part, grid.part_classes, classes));
                let sums = has_logits.then(|| &mut sums[..frames]);
                let mut vertex = LogSoftmax::without_scratch(
                    scores.slice(1, classes.clone()),
                    &mut peaks[..frames],
                    sums,
                )?;
                if let Some((rest, weight)) = gradient.take() {
                    let (own, rest) = rest.split_at(1, classes.len());
                    (vertex, gradient) = (
                        vertex.with_gradient(own, weight)?.streaming(streams),
                        Some((rest, weight)),
                    );
                }
                Ok::<_, ArgumentError>(if step == Step::SoftmaxGradient {
                    vertex.with_given_sums()
                } else {
                    vertex
                })
            });
        let (nanos, shares) = (scores.len() as f64 * SCORE_NANOS, set.tiles / parts);
        if parts == 1 {
            return set.split(vertices.next().expect("there is a partition")?, grid.level, nanos);
        }
        let mut all = vertices.flat_map(|vertex| {
            vertex.and_then(|vertex| vertex.split(grid.level, shares)).expect(CHECKED)
        });
        set.run_parts(&mut all, grid.level, nanos)
    }

    /// Merges the class partitions in order, and gives each of them a copy of the result.
    pub(super) fn merge_sums(&self, tile: usize) -> TileResult {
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
            self.pace.spend((BUNCH * self.grid.class_parts) as f64 * 10.0 * SCORE_NANOS)?;
        }
        Ok(())
    }

    /// Fills one tile's chunks of the table that all lattice tiles share. For an unchecked plan it
    /// finds their peaks too, and only those if each tile makes its own table.
    pub(super) fn share_emissions(&self, tile: usize, slot: &mut [f32]) -> TileResult {
        let mut fill = |target: &Target, chunk| {
            let mut shared = (!self.grid.partition.slice_from_input)
                .then(|| self.write(self.layout.emissions.at(chunk)));
            let table = shared.as_mut().map_or(&mut *slot, |shared| shared.slice());
            if !self.grid.params.unchecked {
                return self.fill_emissions(target, chunk, table);
            }
            let mut peaks = self.write(self.peaks(0, self.frames(chunk)));
            let scores = self.scores.slice(0, self.frames(chunk));
            self.run_emissions(
                Emissions::finding_peaks(scores, target.classes, peaks.slice(), table)?,
                target,
                chunk,
            )
        };
        self.if_live(&mut |target| {
            self.frame_share(tile, self.chunks).try_for_each(|chunk| fill(target, chunk))
        })
    }

    fn fill_emissions(&self, target: &Target, chunk: usize, table: &mut [f32]) -> TileResult {
        let (peaks, scores) = (
            self.read(self.peaks(0, self.frames(chunk))),
            self.scores.slice(0, self.frames(chunk)),
        );
        self.run_emissions(
            Emissions::new(scores, target.classes, peaks.slice(), table)?,
            target,
            chunk,
        )
    }

    fn run_emissions(&self, vertex: Emissions, target: &Target, chunk: usize) -> TileResult {
        let vertex = vertex.lifting(target.masks.map(|masks| masks.lift));
        self.pace.run(vertex, self.grid.level, self.chunk_nanos(target, chunk), &mut [])
    }

    /// An upper estimate of the time of one pass over a chunk's emissions.
    pub(super) fn chunk_nanos(&self, target: &Target, chunk: usize) -> f64 {
        self.frames(chunk).len() as f64 * target.rows as f64 * SCORE_NANOS
    }

    /// Calls `step` with a chunk's emissions and the rest of the slot.
    pub(super) fn with_emissions(
        &self,
        target: &Target,
        chunk: usize,
        slot: &mut [f32],
        step: &mut dyn FnMut(&[f32], &mut [f32]) -> TileResult,
    ) -> TileResult {
        if !self.grid.partition.slice_from_input {
            return step(self.read(self.layout.emissions.at(chunk)).slice(), slot);
        }
        let (own, rest) = slot.split_at_mut(self.layout.own_emissions.each());
        self.fill_emissions(target, chunk, own)?;
        step(own, rest)
    }
}
