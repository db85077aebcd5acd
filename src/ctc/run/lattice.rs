//! The steps that sweep the lattice: the first pass, and then the gradient or the trace.
//!
//! α first does the early chunks and β the rest, storing a table or the edges of each block. After
//! they meet, each carries on through the other's chunks. Label partitions follow each other one
//! chunk apart, and a chunk's column and posteriors travel with it in a ring.

use std::ops::Range;

use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{
    self as vertices, Alpha, BestAlpha, BestBeta, Beta, Block, Cursor, Direction, GradGivenAlpha,
    GradGivenBeta, Gradient, Posteriors, ReduceStates, Sweep, Trace,
};

use super::Outputs;
use super::item::{Item, Target, value_in};
use crate::ctc::Job;
use crate::ctc::plan::cost::CELL_NANOS;
use crate::schedule::{Loan, TileResult};

const DIRECTIONS: [Direction; 2] = [Direction::Forward, Direction::Backward];

/// Takes a block's number, the block, its row and the column.
type SweepBlock<'a> = dyn FnMut(usize, Block, &mut [f32], Option<&mut [f32]>) -> TileResult + 'a;

/// What one tile does in one step of a wavefront: one leg of its recursion.
struct Leg {
    direction: Direction,
    chunk: usize,
    blocks: Range<usize>,
    /// The chunk's place in the ring.
    ring: usize,
    is_first: bool,
    is_last: bool,
}

impl Leg {
    fn blocks(&self) -> impl Iterator<Item = usize> {
        (0..self.blocks.len()).map(|rank| nth(self.blocks.clone(), self.direction, rank))
    }
}

fn nth(range: Range<usize>, direction: Direction, rank: usize) -> usize {
    if direction == Direction::Forward { range.start + rank } else { range.end - 1 - rank }
}

impl<'a> Item<'a> {
    /// The chunks that a direction does in the first pass.
    fn half(&self, half: usize) -> Range<usize> {
        if half == 0 { 0..self.early_chunks } else { self.early_chunks..self.chunks }
    }

    fn leg(&self, step: usize, tile: usize, second_pass: bool) -> Option<Leg> {
        let (half, rank) = (tile / self.grid.label_parts, tile % self.grid.label_parts);
        let ordinal = step
            .checked_sub(rank)
            .filter(|&ordinal| ordinal < self.half(half).len() && rank < self.blocks.parts)?;
        let direction = DIRECTIONS[half ^ usize::from(second_pass)];
        Some(Leg {
            direction,
            chunk: nth(self.half(half), direction, ordinal),
            blocks: self.blocks.of_part(nth(0..self.blocks.parts, direction, rank)),
            ring: half * self.layout.ring + ordinal % self.layout.ring,
            is_first: rank == 0,
            is_last: rank + 1 == self.blocks.parts,
        })
    }

    /// Whether no path can both reach a block and finish from it. The margins cover the steps that
    /// a block passes on without owning their states.
    fn is_outside_band(&self, chunk: usize, block: usize) -> bool {
        let (frames, pairs) = (self.frames(chunk), self.blocks.pairs(block));
        frames.end + 2 < pairs.start
            || self.frame_count() - frames.start + 2 < self.labels.saturating_sub(pairs.end)
    }

    fn cell(&self, chunk: usize, block: usize) -> usize {
        chunk * self.grid.blocks + block
    }

    /// The leg's column, if the target has more than one block.
    fn column(&self, leg: &Leg) -> Option<Loan<'a, f32, 1, true>> {
        let mut column =
            (self.blocks.count > 1).then(|| self.write(self.layout.columns.at(leg.ring)))?;
        if leg.is_first {
            vertices::clear_column(column.slice());
        }
        Some(column)
    }

    /// Calls `sweep` with each of the leg's blocks that is within the band, its row and the column.
    fn for_each_block(&self, target: &Target, leg: &Leg, sweep: &mut SweepBlock) -> TileResult {
        let mut column = self.column(leg);
        for index in leg.blocks() {
            let block = target.block(self.frames(leg.chunk).len(), self.blocks.pairs(index))?;
            let (mut row, column) = (
                self.write(self.row(leg.direction, index)),
                column.as_mut().map(|column| column.slice()),
            );
            if self.is_outside_band(leg.chunk, index) {
                block.clear_row(self.grid.level, row.slice())?;
                vertices::clear_column(column.unwrap_or_default());
            } else {
                sweep(index, block, row.slice(), column)?;
                self.spend_on_block()?;
            }
        }
        Ok(())
    }

    fn spend_on_block(&self) -> TileResult {
        let (frames, pairs) = (
            self.grid.chunk_frames.min(self.frame_count()),
            self.grid.block_pairs.min(self.labels + 1),
        );
        // A frame's fixed cost is that of some sixteen pairs.
        self.pace.spend(frames as f64 * (pairs + 16) as f64 * CELL_NANOS)
    }

    fn advance(&self, direction: Direction, sweep: Sweep, table: Option<&mut [f32]>) -> TileResult {
        let level = self.grid.level;
        match (self.grid.params.job, direction) {
            (Job::Alignment, Direction::Forward) => {
                BestAlpha::new(sweep, table)?.run(level, Worker::WHOLE)
            }
            (Job::Alignment, Direction::Backward) => {
                BestBeta::new(sweep, table)?.run(level, Worker::WHOLE)
            }
            (_, Direction::Forward) => Alpha::new(sweep, table)?.run(level, Worker::WHOLE),
            (_, Direction::Backward) => Beta::new(sweep, table)?.run(level, Worker::WHOLE),
        }
        Ok(())
    }

    pub(super) fn first_pass(&self, step: usize, tile: usize, slot: &mut [f32]) -> TileResult {
        let (Some(leg), layout) = (self.leg(step, tile, false), self.layout) else {
            return Ok(());
        };
        self.if_live(&mut |target| {
            self.with_emissions(target, leg.chunk, slot, &mut |emissions, temp| {
                self.for_each_block(target, &leg, &mut |index, block, row, column| {
                    let cell = self.cell(leg.chunk, index);
                    if self.grid.recomputes() {
                        self.write(layout.saved_rows.at(cell)).slice().copy_from_slice(row);
                        if let Some(column) = &column {
                            self.write(layout.saved_columns.at(cell))
                                .slice()
                                .copy_from_slice(column);
                        }
                    }
                    let mut table =
                        (layout.tables.each() > 0).then(|| self.write(layout.tables.at(cell)));
                    self.advance(
                        leg.direction,
                        Sweep::new(block, emissions, row, column, temp)?,
                        table.as_mut().map(|table| table.slice()),
                    )
                })
            })
        })
    }

    /// Calls `step` with what the first pass recorded for a block, or recomputes that, and the rest of the slot.
    fn with_table(
        &self,
        (chunk, index, block): (usize, usize, Block),
        emissions: &[f32],
        slot: &mut [f32],
        step: &mut dyn FnMut(&[f32], &mut [f32]) -> TileResult,
    ) -> TileResult {
        let (layout, cell) = (self.layout, self.cell(chunk, index));
        if !self.grid.recomputes() {
            return step(self.read(layout.tables.at(cell)).slice(), slot);
        }
        let (table, rest) = slot.split_at_mut(layout.own_table.each());
        let (row, rest) = rest.split_at_mut(layout.own_row.each());
        let (column, temp) = rest.split_at_mut(layout.own_column.each());
        row.copy_from_slice(self.read(layout.saved_rows.at(cell)).slice());
        let column = (self.blocks.count > 1).then(|| {
            column.copy_from_slice(self.read(layout.saved_columns.at(cell)).slice());
            column
        });
        self.advance(
            DIRECTIONS[usize::from(chunk >= self.early_chunks)],
            Sweep::new(block, emissions, row, column, temp)?,
            Some(table),
        )?;
        self.spend_on_block()?;
        step(table, temp)
    }

    pub(super) fn gradient(&self, step: usize, tile: usize, slot: &mut [f32]) -> TileResult {
        let Some(leg) = self.leg(step, tile, true) else { return Ok(()) };
        self.if_live(&mut |target| {
            self.with_emissions(target, leg.chunk, slot, &mut |emissions, slot| {
                self.add_posteriors(target, &leg, emissions, slot)?;
                if leg.is_last { self.write_gradient(target, &leg, emissions) } else { Ok(()) }
            })
        })
    }

    fn add_posteriors(
        &self,
        target: &Target,
        leg: &Leg,
        emissions: &[f32],
        slot: &mut [f32],
    ) -> TileResult {
        let (layout, level) = (self.layout, self.grid.level);
        let by_class = self.grid.partition.slice_into_output;
        let (count, buffers) = if by_class {
            (target.rows, layout.by_class)
        } else {
            (self.labels + 1, layout.by_state)
        };
        let mut sums = self.write(
            buffers
                .part(leg.ring, 0..vertices::posteriors_len(self.frames(leg.chunk).len(), count)),
        );
        if leg.is_first {
            sums.slice().fill(0.0);
        }
        self.for_each_block(target, leg, &mut |index, block, row, mut column| {
            let prunes = self.grid.recomputes() && self.blocks.count > 1;
            if prunes && block.is_dead(level, row, column.as_deref().unwrap_or_default()) {
                return Ok(());
            }
            self.with_table((leg.chunk, index, block), emissions, slot, &mut |table, temp| {
                let sweep = Sweep::new(block, emissions, row, column.as_deref_mut(), temp)?;
                let posteriors = if by_class { Posteriors::by_class } else { Posteriors::by_state }(
                    target.total,
                    sums.slice(),
                );
                match leg.direction {
                    Direction::Forward => {
                        GradGivenBeta::new(sweep, table, posteriors)?.run(level, Worker::WHOLE)
                    }
                    Direction::Backward => {
                        GradGivenAlpha::new(sweep, table, posteriors)?.run(level, Worker::WHOLE)
                    }
                }
                Ok(())
            })?;
            if prunes {
                let cell = self.cell(leg.chunk, index);
                let edges = [layout.saved_rows, layout.saved_columns]
                    .map(|saved| self.read(saved.at(cell)));
                block.clear_negligible(
                    level,
                    leg.direction,
                    row,
                    [edges[0].slice(), edges[1].slice()],
                    target.total,
                )?;
            }
            Ok(())
        })
    }

    fn write_gradient(&self, target: &Target, leg: &Leg, emissions: &[f32]) -> TileResult {
        let (frames, level) = (self.frames(leg.chunk), self.grid.level);
        let mut by_class = self.write(self.layout.by_class.at(leg.ring));
        if !self.grid.partition.slice_into_output {
            by_class.slice().fill(0.0);
            let by_state = self.read(self.layout.by_state.at(leg.ring));
            let vertex = ReduceStates::new(
                frames.len(),
                target.labels,
                target.blank,
                by_state.slice(),
                target.rows,
                by_class.slice(),
            )?;
            self.pace.run(
                vertex,
                level,
                frames.len() as f64 * self.labels as f64 * CELL_NANOS,
                &mut [],
            )?;
        }
        self.write_chunk(target, leg.chunk, emissions, by_class.slice())
    }

    /// Turns a chunk's posteriors into its gradient.
    pub(super) fn write_chunk(
        &self,
        target: &Target,
        chunk: usize,
        emissions: &[f32],
        by_class: &mut [f32],
    ) -> TileResult {
        let (frames, level) = (self.frames(chunk), self.grid.level);
        let sums = self.run.batch.has_logits().then(|| self.read(self.sums(0, frames.clone())));
        self.run.with_gradient(self.index, frames, |gradient| {
            let (output, weight) = gradient.expect("this step belongs to a gradient");
            let sums = sums.as_ref().map(|sums| sums.slice());
            let vertex = Gradient::new(
                output,
                target.classes,
                target.blank,
                emissions,
                by_class,
                sums,
                weight,
            )?;
            self.pace.run(vertex, level, self.chunk_nanos(target, chunk), &mut [])
        })
    }

    /// Follows the best path through one chunk of one half, away from the meeting.
    pub(super) fn trace(&self, step: usize, half: usize, slot: &mut [f32]) -> TileResult {
        let (Outputs::Alignment { paths, .. }, true) =
            (self.run.outputs, step < self.half(half).len())
        else {
            return Ok(());
        };
        let chunk = nth(self.half(half), DIRECTIONS[1 - half], step);
        let frames = self.frames(chunk);
        self.if_live(&mut |target| {
            let (mut cursor, mut path) = (
                self.write(self.layout.cursors.at(half)),
                paths.write([self.index..self.index + 1, frames.clone()]),
            );
            let cursor: &mut Cursor = value_in(cursor.slice());
            let mut follow = |emissions: &[f32], slot: &mut [f32]| {
                while frames.contains(&cursor.frame()) {
                    let index = self.blocks.containing(cursor.pair());
                    let block = target.block(frames.len(), self.blocks.pairs(index))?;
                    self.with_table((chunk, index, block), emissions, slot, &mut |choices, _| {
                        Trace::new(
                            block,
                            DIRECTIONS[half],
                            choices,
                            frames.start,
                            cursor,
                            path.slice(),
                        )?
                        .run(self.grid.level, Worker::WHOLE);
                        Ok(())
                    })?;
                }
                Ok(())
            };
            if self.grid.recomputes() {
                self.with_emissions(target, chunk, slot, &mut follow)
            } else {
                follow(&[], slot)
            }
        })
    }
}
