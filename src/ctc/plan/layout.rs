//! Where each buffer lies in the scratch. Sizes are in 32-bit words, and saturate.

use std::ops::Range;

use tilekit_codelets::ctc::{self as vertices, Corridor};

use super::grid::Grid;
use crate::ctc::verdict::StoredVerdict;
use crate::ctc::{Job, Params};
use crate::plan::sizes::round_up;
use crate::schedule::{Items, ScratchSize};

const WORD: usize = size_of::<f32>();
const LINE_WORDS: usize = 16;

/// The frames from one of a corridor's checkpoints to the next.
pub(crate) const STRETCH_FRAMES: usize = 256;
/// The corridor's table has room for all states that lead, within one stretch, into 200 pairs. That
/// is also enough to record half a minute of speech.
const CORRIDOR_TABLE_PAIRS: usize = STRETCH_FRAMES + 200;
/// The checkpoints have room for a corridor of this width, even where the blocks need less memory.
const CHECKPOINT_PAIRS: usize = 256;

/// Equal buffers, side by side, each starting on a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Buffers {
    start: usize,
    each: usize,
    words: usize,
}

impl Buffers {
    pub(crate) fn at(self, index: usize) -> Range<usize> {
        self.part(index, 0..self.each)
    }

    pub(crate) fn part(self, index: usize, words: Range<usize>) -> Range<usize> {
        debug_assert!(words.end <= self.each && (index + 1) * self.each <= self.words);
        let start = self.start + index * self.each;
        start + words.start..start + words.end
    }

    pub(crate) fn each(self) -> usize {
        self.each
    }
}

/// Hands out consecutive buffers.
struct Carver(usize);

impl Carver {
    fn take(&mut self, needed: bool, count: usize, each: usize) -> Buffers {
        let each = if needed { round_up(each, LINE_WORDS) } else { 0 };
        let buffers = Buffers { start: self.0, each, words: each.saturating_mul(count) };
        self.0 = self.0.saturating_add(buffers.words);
        buffers
    }
}

/// The scratch is the batch's records, then a workspace for each item in flight, then a slot for each thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Layout {
    /// Where the trace of each half has come to.
    pub(crate) cursors: Buffers,
    pub(crate) total: Buffers,
    /// How far the item has come.
    pub(crate) standing: Buffers,
    /// Each label's emission row.
    pub(crate) labels: Buffers,
    /// Each emission row's class, if the classes are reduced.
    pub(crate) classes: Buffers,
    /// Peaks and sums: the frames' own, then those of each class partition.
    pub(crate) normalisers: Buffers,
    /// By chunk, unless each tile gathers its own.
    pub(crate) emissions: Buffers,
    /// By direction and block.
    pub(crate) rows: Buffers,
    /// These three pass along a wavefront with their chunk: by direction and place in a ring.
    pub(crate) columns: Buffers,
    pub(crate) by_class: Buffers,
    pub(crate) by_state: Buffers,
    /// These three are by chunk and block.
    pub(crate) saved_rows: Buffers,
    pub(crate) saved_columns: Buffers,
    pub(crate) tables: Buffers,
    /// The corridor runs first, so these three begin where the three above do.
    pub(crate) corridor_rows: Buffers,
    pub(crate) corridor_table: Buffers,
    pub(crate) checkpoints: Buffers,
    pub(crate) ring: usize,
    pub(crate) workspace_words: usize,
    pub(crate) workspaces: usize,

    /// The parts of a slot during a sweep, in this order. Other steps use it as one buffer.
    pub(crate) own_emissions: Buffers,
    pub(crate) own_table: Buffers,
    pub(crate) own_row: Buffers,
    pub(crate) own_column: Buffers,
    pub(crate) slot_words: usize,
    pub(crate) slots: usize,

    /// What the exact lattice needs. It runs last, in the memory of the workspaces and slots.
    exact_words: usize,
    batch: usize,
}

impl Layout {
    pub(crate) fn new(grid: &Grid, threads: usize) -> Self {
        let Grid { params, partition, chunk_frames, block_pairs, chunks, blocks, .. } = *grid;
        let (gradient, recomputes, rows) =
            (params.job == Job::Gradient, grid.recomputes(), grid.emission_rows());
        let by_state = gradient && !partition.slice_into_output;
        let (row, column) = (vertices::row_len(block_pairs), vertices::column_len(chunk_frames));
        let emissions = vertices::emissions_len(chunk_frames, rows);
        let table = if gradient { vertices::table_len } else { vertices::choices_len }(
            chunk_frames,
            block_pairs,
        );
        let (ring, cells, slots) = (
            grid.label_parts.min(chunks).max(1),
            chunks.saturating_mul(blocks),
            grid.slots(threads),
        );
        let in_flight = grid.directions() * ring;
        let partial_sums = if grid.class_parts > 1 { grid.class_parts } else { 0 };

        let (mut item, mut slot) = (Carver(0), Carver(0));
        let mut layout = Self {
            total: item.take(true, 1, size_of::<vertices::Total>() / WORD),
            standing: item.take(true, 1, LINE_WORDS),
            labels: item.take(true, 1, params.labels),
            classes: item.take(partition.reduced_classes, 1, rows),
            cursors: item.take(
                params.job == Job::Alignment,
                2,
                size_of::<vertices::Cursor>() / WORD,
            ),
            normalisers: item.take(true, 2 + 2 * partial_sums, params.frames),
            emissions: item.take(!partition.slice_from_input, chunks, emissions),
            rows: item.take(true, 2 * blocks, row),
            columns: item.take(blocks > 1, in_flight, column),
            by_class: item.take(gradient, in_flight, vertices::posteriors_len(chunk_frames, rows)),
            by_state: item.take(
                by_state,
                in_flight,
                vertices::posteriors_len(chunk_frames, params.labels + 1),
            ),
            saved_rows: item.take(recomputes, cells, row),
            saved_columns: item.take(recomputes && blocks > 1, cells, column),
            tables: item.take(params.job != Job::Loss && !recomputes, cells, table),
            corridor_rows: Buffers::default(),
            corridor_table: Buffers::default(),
            checkpoints: Buffers::default(),
            ring,
            workspace_words: item.0,
            workspaces: if grid.is_fused() { slots } else { grid.wave_items },
            own_emissions: slot.take(partition.slice_from_input, 1, emissions),
            own_table: slot.take(recomputes, 1, table),
            own_row: slot.take(recomputes, 1, row),
            own_column: slot.take(recomputes && blocks > 1, 1, column),
            slot_words: 0,
            slots,
            exact_words: vertices::exact_len(params.frames, params.labels, params.classes)
                .saturating_add(params.labels)
                .max(vertices::softmax_len(params.classes)),
            batch: params.batch,
        };
        slot.take(true, 1, vertices::sweep_len(block_pairs));
        let remap = if partition.reduced_classes { params.classes } else { 0 };
        let lanes =
            if partition.items_in_lanes { grid.lane_sizes().temp_len(grid.level) } else { 0 };
        layout.slot_words = Carver(0)
            .take(
                true,
                1,
                slot.0.max(remap).max(lanes).max(vertices::softmax_len(grid.part_classes)),
            )
            .words;
        if partition.corridor {
            layout.add_corridor(grid);
        }
        layout
    }

    /// The table holds all of α if the blocks store theirs. Otherwise the checkpoints get what is spare.
    fn add_corridor(&mut self, grid: &Grid) {
        let (Params { job, frames, labels, .. }, level) = (grid.params, grid.level);
        let (mut item, returns) = (Carver(self.saved_rows.start), job != Job::Loss);
        self.corridor_rows = item.take(true, 1, Corridor::fixed_len(level, frames, labels + 1));
        let table_len =
            |frames, pairs| Corridor::table_len(level, job == Job::Alignment, frames, pairs);
        let mut table =
            table_len(frames, labels + 1).min(table_len(STRETCH_FRAMES, CORRIDOR_TABLE_PAIRS));
        let stretches = grid.chunks.saturating_mul(grid.chunk_frames.div_ceil(STRETCH_FRAMES));
        let mut checkpoints =
            stretches.saturating_mul(vertices::row_len(CHECKPOINT_PAIRS.min(labels + 1)));
        if grid.recomputes() {
            let spare = self.workspace_words.saturating_sub(item.0);
            checkpoints = checkpoints.max(spare.saturating_sub(table));
        } else {
            table = table_len(frames, labels + 1);
        }
        self.corridor_table = item.take(returns, 1, table);
        self.checkpoints = item.take(returns, 1, checkpoints);
        self.workspace_words = self.workspace_words.max(item.0);
    }

    /// The words that the workspaces and the slots take.
    fn lattice_words(&self) -> usize {
        self.workspace_words
            .saturating_mul(self.workspaces)
            .saturating_add(self.slot_words.saturating_mul(self.slots))
    }

    /// The words that follow the batch's records.
    pub(crate) fn pool_words(&self) -> usize {
        self.lattice_words().max(self.exact_words)
    }

    /// Each item's place in the order of work, its first label, and its verdict.
    fn records(&self) -> ScratchSize {
        Items::size(self.batch).with::<StoredVerdict>(self.batch)
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        self.records().with::<f32>(self.pool_words()).total()
    }

    /// The parts of the scratch. Call it only on a layout that fits the address space.
    pub(crate) fn itemised(&self) -> Vec<(&'static str, usize)> {
        let bytes = |shared: &[Buffers], own: &[Buffers]| {
            let words =
                |buffers: &[Buffers]| buffers.iter().map(|buffers| buffers.words).sum::<usize>();
            WORD * (words(shared) * self.workspaces + words(own) * self.slots)
        };
        let mut parts = vec![
            ("data", bytes(&[self.normalisers, self.emissions], &[self.own_emissions])),
            ("labels", bytes(&[self.labels, self.classes], &[])),
            ("gradient", bytes(&[self.by_state], &[])),
            ("reduced gradient", bytes(&[self.by_class], &[])),
            ("α/β table", bytes(&[self.tables], &[self.own_table])),
            (
                "boundaries",
                bytes(
                    &[self.rows, self.columns, self.saved_rows, self.saved_columns],
                    &[self.own_row, self.own_column],
                ),
            ),
            ("reserve for huge scores", WORD * (self.pool_words() - self.lattice_words())),
        ];
        parts.push((
            "temporaries",
            self.scratch_bytes() - parts.iter().map(|part| part.1).sum::<usize>(),
        ));
        parts
    }
}
