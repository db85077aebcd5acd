//! One item of a run: its input and its workspace.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{Block, Direction, RemapLabels, Total};

use super::Run;
use super::standing::Standing;
use crate::Floats;
use crate::ctc::masks::Masks;
use crate::ctc::plan::grid::{Blocks, Grid, chunk_of};
use crate::ctc::plan::layout::Layout;
use crate::ctc::verdict::Verdict;
use crate::schedule::{Lender, Loan, Pace, TileResult};

impl Run<'_> {
    pub(super) fn copy_labels(&self, item: usize, labels: &mut [u32]) {
        let given = self.batch.target(item, self.items.start(item));
        for position in 0..labels.len() {
            labels[position] = given[[position]];
        }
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
    pub(super) pace: &'a Pace<'a>,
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
    pub(super) masks: Option<Masks>,
}

impl<'a> Target<'a> {
    pub(super) fn class(&self, row: usize) -> usize {
        self.classes.map_or(row, |classes| classes[row] as usize)
    }

    pub(super) fn loss(&self, normaliser: f64, total: Total) -> f64 {
        normaliser - total.ln() + self.masks.map_or(0.0, |masks| masks.missing_loss(total))
    }

    pub(super) fn block(&self, frames: usize, pairs: Range<usize>) -> TileResult<Block<'a>> {
        Ok(Block::new(frames, self.labels, pairs, self.rows, self.blank)?)
    }
}

impl<'a> Item<'a> {
    /// Item `index`, whose workspace begins at word `base` of `words`.
    pub(super) fn new(
        run: &'a Run<'a>,
        index: usize,
        words: Lender<'a, f32, 1>,
        base: usize,
        pace: &'a Pace<'a>,
    ) -> Self {
        let (Run { grid, layout, batch, .. }, scores) = (run, run.batch.frames(index));
        let (labels, chunks) =
            (batch.target_lengths[index], scores.shape()[0].div_ceil(grid.chunk_frames));
        let (blocks, early_chunks) = (grid.blocks_of(labels), grid.early_chunks(chunks));
        Self {
            run,
            grid,
            layout,
            index,
            scores,
            labels,
            chunks,
            early_chunks,
            blocks,
            pace,
            words,
            base,
        }
    }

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

    pub(super) fn set_standing(&self, standing: Standing) {
        standing.store(cast_slice_mut(self.write(self.layout.standing.at(0)).slice()));
    }

    pub(super) fn is_done(&self) -> bool {
        Standing::load(cast_slice(self.read(self.layout.standing.at(0)).slice())).is_done
    }

    /// Calls `step` with the target, unless the lattice has nothing more to do.
    pub(super) fn if_live(&self, step: &mut dyn FnMut(&Target) -> TileResult) -> TileResult {
        let (header, layout) = (self.read(self.header()), self.layout);
        let (words, reduced) =
            (cast_slice::<f32, u32>(header.slice()), self.grid.partition.reduced_classes);
        let Standing { live_rows: rows, masks, .. } = Standing::load(&words[layout.standing.at(0)]);
        if rows == 0 {
            return Ok(());
        }
        step(&Target {
            total: cast_slice(&words[layout.total.at(0)])[0],
            rows,
            labels: &words[layout.labels.part(0, 0..self.labels)],
            classes: reduced.then(|| &words[layout.classes.part(0, 0..rows)]),
            blank: if reduced { 0 } else { self.run.batch.blank },
            masks,
        })
    }

    /// Zeroes the gradient's padding, copies the labels, reduces the classes, and starts both recursions.
    pub(super) fn prepare(&self, slot: &mut [f32]) -> TileResult {
        let (layout, batch, level) = (self.layout, self.run.batch, self.grid.level);
        let mut masks = None;
        if self.run.skips_items() {
            match Verdict::load(
                self.run.verdicts.read_along(0, self.index..self.index + 1).slice()[0],
            ) {
                Verdict::Masked(found) => masks = Some(found),
                Verdict::LeftOver => {}
                _ => {
                    self.set_standing(Standing::DONE);
                    return Ok(());
                }
            }
        }
        let padding = self.frame_count()..batch.scores.shape()[0];
        self.run.fill_gradient(self.index, padding, 0.0, self.pace)?;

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
        Standing { live_rows: if is_live { rows } else { 0 }, is_done: false, masks }
            .store(&mut words[layout.standing.at(0)]);
        drop(header);
        if !is_live && batch.unchecked {
            // No step will read its scores, so it has no peaks to be judged by.
            self.set_standing(Standing::DONE);
            return self.run.record(self.index, Verdict::NoAlignment, self.pace);
        }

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
