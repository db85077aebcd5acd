//! One item of a run: its input, its workspace and its outputs.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tilekit_codelets::ctc::{Block, Direction, RemapLabels, Total};
use tilekit_codelets::{AnyFloat, Worker};

use super::grid::{Blocks, Grid, chunk_of};
use super::layout::Layout;
use super::verdict::Verdict;
use super::{Batch, LossOptions};
use crate::schedule::{Lender, Loan, Shared};
use crate::{ArgumentError, Floats, FloatsMut};

/// A step can fail only if the plan is wrong.
pub(super) type StepResult<T = ()> = Result<T, ArgumentError>;

/// Where a run writes, besides the verdicts.
#[derive(Clone, Copy)]
pub(super) enum Outputs<'a> {
    Loss,
    Gradient(&'a Shared<'a, AnyFloat, 3>, &'a LossOptions<'a>),
    /// The paths and the frames' scores, `[batch, frames]`.
    Alignment(&'a Shared<'a, u32, 2>, &'a Shared<'a, f32, 2>),
}

/// What all tiles of a run share.
pub(super) struct Run<'a> {
    pub(super) grid: &'a Grid,
    pub(super) layout: &'a Layout,
    pub(super) batch: &'a Batch<'a>,
    pub(super) starts: &'a [usize],
    pub(super) outputs: &'a Outputs<'a>,
    pub(super) verdicts: &'a Shared<'a, Verdict, 1>,
}

impl<'a> Run<'a> {
    /// Item `index`, whose workspace begins at word `base` of `words`.
    pub(super) fn item(&'a self, index: usize, words: Lender<'a, f32, 1>, base: usize) -> Item<'a> {
        let (scores, labels) = (self.batch.frames(index), self.batch.target_lengths[index]);
        let chunks = scores.shape()[0].div_ceil(self.grid.chunk_frames);
        let (blocks, early_chunks) = (self.grid.blocks_of(labels), self.grid.early_chunks(chunks));
        Item {
            run: self,
            grid: self.grid,
            layout: self.layout,
            index,
            scores,
            labels,
            chunks,
            early_chunks,
            blocks,
            words,
            base,
        }
    }

    pub(super) fn copy_labels(&self, item: usize, labels: &mut [u32]) {
        let given = self.batch.target(item, self.starts[item]);
        for position in 0..labels.len() {
            labels[position] = given[[position]];
        }
    }

    /// Sets a part of an item's gradient to `value`, if there is a gradient.
    pub(super) fn fill_gradient(
        &self,
        item: usize,
        frames: Range<usize>,
        classes: Range<usize>,
        value: f32,
    ) {
        if let Outputs::Gradient(gradient, _) = self.outputs {
            gradient
                .write([frames, item..item + 1, classes])
                .view()
                .index_axis::<2>(1, 0)
                .fill(value);
        }
    }

    /// Calls `write` on a part of an item's gradient with the item's weight, if there is a gradient.
    pub(super) fn with_gradient<R>(
        &self,
        item: usize,
        frames: Range<usize>,
        classes: Range<usize>,
        write: impl FnOnce(Option<(FloatsMut<2>, f32)>) -> R,
    ) -> R {
        let Outputs::Gradient(gradient, options) = self.outputs else { return write(None) };
        let mut loan = gradient.write([frames, item..item + 1, classes]);
        write(Some((loan.view().index_axis(1, 0), options.gradient_weight(self.batch, item))))
    }
}

/// The value that the start of a buffer holds.
pub(super) fn value_in<T: Pod>(words: &mut [f32]) -> &mut T {
    &mut cast_slice_mut(&mut words[..size_of::<T>() / size_of::<f32>()])[0]
}

pub(super) struct Item<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) grid: &'a Grid,
    pub(super) layout: &'a Layout,
    pub(super) index: usize,
    /// Its live frames.
    pub(super) scores: Floats<'a, 2>,
    pub(super) labels: usize,
    pub(super) chunks: usize,
    pub(super) early_chunks: usize,
    pub(super) blocks: Blocks,
    words: Lender<'a, f32, 1>,
    base: usize,
}

/// An item's target, as rows of its emission table.
pub(super) struct Target<'a> {
    /// The probability of all its paths, once α and β have met.
    pub(super) total: Total,
    pub(super) rows: usize,
    pub(super) labels: &'a [u32],
    /// The class of each row, if the classes are reduced.
    pub(super) classes: Option<&'a [u32]>,
    pub(super) blank: usize,
}

impl<'a> Target<'a> {
    pub(super) fn class(&self, row: usize) -> usize {
        self.classes.map_or(row, |classes| classes[row] as usize)
    }

    pub(super) fn block(&self, frames: usize, pairs: Range<usize>) -> StepResult<Block<'a>> {
        Block::new(frames, self.labels, pairs, self.rows, self.blank)
    }
}

impl<'a> Item<'a> {
    pub(super) fn read(&self, words: Range<usize>) -> Loan<'a, f32, 1, false> {
        self.lend(words)
    }

    pub(super) fn write(&self, words: Range<usize>) -> Loan<'a, f32, 1, true> {
        self.lend(words)
    }

    fn lend<const EXCLUSIVE: bool>(&self, words: Range<usize>) -> Loan<'a, f32, 1, EXCLUSIVE> {
        let words = self.base + words.start..self.base + words.end;
        self.words.lend([words])
    }

    pub(super) fn frame_count(&self) -> usize {
        self.scores.shape()[0]
    }

    pub(super) fn frames(&self, chunk: usize) -> Range<usize> {
        chunk_of(chunk, self.grid.chunk_frames, self.frame_count())
    }

    /// The live row of one block.
    pub(super) fn row(&self, direction: Direction, block: usize) -> Range<usize> {
        self.layout.rows.at(direction as usize * self.grid.blocks + block)
    }

    /// The total, rows, labels and classes lie side by side, so that one loan serves them all.
    fn header(&self) -> Range<usize> {
        0..self.layout.classes.at(0).end
    }

    /// Calls `step` with the target, unless the lattice has nothing more to do.
    pub(super) fn if_live(&self, step: &mut dyn FnMut(&Target) -> StepResult) -> StepResult {
        let (header, layout) = (self.read(self.header()), self.layout);
        let (words, reduced) =
            (cast_slice::<f32, u32>(header.slice()), self.grid.partition.reduced_classes);
        let rows = words[layout.live_rows.at(0).start] as usize;
        if rows == 0 {
            return Ok(());
        }
        step(&Target {
            total: cast_slice(&words[layout.total.at(0)])[0],
            rows,
            labels: &words[layout.labels.part(0, 0..self.labels)],
            classes: reduced.then(|| &words[layout.classes.part(0, 0..rows)]),
            blank: if reduced { 0 } else { self.run.batch.blank },
        })
    }

    /// Copies the labels, reduces the classes, and starts both recursions.
    pub(super) fn prepare(&self, slot: &mut [f32]) -> StepResult {
        let (layout, batch, level) = (self.layout, self.run.batch, self.grid.level);

        let mut header = self.write(self.header());
        let (words, classes) =
            cast_slice_mut::<f32, u32>(header.slice()).split_at_mut(layout.classes.at(0).start);
        let labels = &mut words[layout.labels.part(0, 0..self.labels)];
        self.run.copy_labels(self.index, labels);
        let repeats = labels.windows(2).filter(|pair| pair[0] == pair[1]).count();
        let mut rows = self.scores.shape()[1];
        if self.grid.partition.reduced_classes {
            let mut remap =
                RemapLabels::new(labels, batch.blank, classes, cast_slice_mut(&mut slot[..rows]))?;
            remap.run(level, Worker::WHOLE);
            rows = remap.count();
        }
        let is_live = self.labels + repeats <= self.frame_count();
        words[layout.live_rows.at(0).start] = if is_live { rows as u32 } else { 0 };
        drop(header);

        self.if_live(&mut |target| {
            for &direction in &[Direction::Forward, Direction::Backward] {
                for block in 0..self.blocks.count {
                    target.block(0, self.blocks.pairs(block))?.start_row(
                        level,
                        direction,
                        self.write(self.row(direction, block)).slice(),
                    )?;
                }
            }
            Ok(())
        })
    }
}
