//! Carries the live states of a graph across one span of frames, and traces a path back over it.

use std::ops::Range;

use tilekit_codelets::ctc::{BestColumn, COLUMN_FRAMES, Column, ColumnEmissions, Source};

use super::frames::Frames;
use super::graph::Graph;
use crate::Level;
use crate::schedule::{Arena, Pace, ScratchSize, TileResult};

pub(super) const COLUMN_NANOS: f64 = 50.0;
const EMISSIONS_NANOS: f64 = 1000.0;
/// The columns that a second-level cache holds.
const CACHED_COLUMNS: usize = 800;
const NEVER: f32 = f32::NEG_INFINITY;
const NOBODY: u32 = u32::MAX;

/// The best path's log-probability in each state, between two spans.
#[derive(Default)]
pub(super) struct Row<'a> {
    /// Only those of `live` mean anything.
    values: &'a mut [f32],
    live: Range<usize>,
    /// Values are kept small, so that they keep their digits. This is what they are short of.
    base: f64,
    peak: f32,
}

impl<'a> Row<'a> {
    pub(super) fn new(values: &'a mut [f32]) -> Self {
        Self { values, ..Self::default() }
    }

    /// Puts every path in the first state.
    pub(super) fn start(&mut self) {
        (self.values[0], self.live, self.base, self.peak) = (0.0, 0..1, 0.0, 0.0);
    }

    pub(super) fn copy_from(&mut self, other: &Row) {
        (self.live, self.base, self.peak) = (other.live.clone(), other.base, other.peak);
        self.values[other.live.clone()].copy_from_slice(&other.values[other.live.clone()]);
    }

    pub(super) fn best(&self) -> f64 {
        self.base + f64::from(self.peak)
    }

    #[inline]
    fn below_best(&self, state: usize) -> f32 {
        if self.live.contains(&state) { self.values[state] - self.peak } else { NEVER }
    }

    pub(super) fn value(&self, state: usize) -> f64 {
        self.best() + f64::from(self.below_best(state))
    }
}

/// The sizes of a sweeper's memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct SweepSizes {
    /// The states whose columns a trace keeps at once.
    block: usize,
    /// The columns of a block, and the graph's own for the start of each block.
    columns: usize,
    /// The sounds whose emissions are kept at once.
    sounds: usize,
}

impl SweepSizes {
    /// The fast sizes, and the small ones.
    pub(super) fn choices(graph: &Graph) -> [Self; 2] {
        let states = graph.states.len();
        [(CACHED_COLUMNS, graph.sounds.len()), (1, 1)].map(|(least_block, sounds)| {
            let block = (states * graph.columns).isqrt().max(least_block).min(states);
            Self { block, columns: block + graph.columns * (1 + states.div_ceil(block)), sounds }
        })
    }

    pub(super) fn scratch(self) -> ScratchSize {
        let columns = ScratchSize::default().with::<Column>(self.columns).with::<u32>(self.columns);
        columns.with::<ColumnEmissions>(self.sounds).with::<u64>(self.sounds)
    }
}

pub(super) struct Sweeper<'a> {
    graph: &'a Graph,
    frames: Frames<'a>,
    level: Level,
    block: usize,
    /// The graph's own columns, then a block's, then copies of the graph's.
    columns: &'a mut [Column],
    /// The live state that each column holds.
    owners: &'a mut [u32],
    emissions: &'a mut [ColumnEmissions],
    /// The span and the sound that each of those is of.
    emitted: &'a mut [u64],
    sources: Vec<Source>,
}

/// A span, the row before it, and the value below which a state is dropped.
#[derive(Clone, Copy)]
pub(super) struct Crossing<'a> {
    pub span: usize,
    pub row: &'a Row<'a>,
    pub floor: f64,
}

impl Crossing<'_> {
    fn floor_below_best(&self) -> f32 {
        ((self.floor - self.row.best()) as f32).max(f32::MIN)
    }
}

impl<'a> Sweeper<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        frames: Frames<'a>,
        sizes: SweepSizes,
        level: Level,
        arena: &mut Arena<'a>,
    ) -> Self {
        let SweepSizes { block, columns, sounds } = sizes;
        let (columns, owners) = (arena.take(columns), arena.take(columns));
        let (emissions, emitted) = (arena.take(sounds), arena.take(sounds));
        emitted.fill(u64::MAX);
        let sources = Vec::new();
        Self { graph, frames, level, block, columns, owners, emissions, emitted, sources }
    }

    /// The column of a state, while those from `kept` on have one each.
    #[inline]
    fn column(&self, state: usize, kept: usize) -> usize {
        match state.checked_sub(kept) {
            Some(place) => self.graph.columns + place,
            None => self.graph.states[state].column as usize,
        }
    }

    /// Computes a state's column, and gives whether it is live.
    #[inline]
    fn visit(
        &mut self,
        state: usize,
        kept: usize,
        crossing: &Crossing,
        pace: &Pace,
    ) -> TileResult<bool> {
        self.sources.clear();
        for edge in self.graph.edges(state) {
            let column = self.column(edge.from as usize, kept);
            if self.owners[column] == edge.from {
                self.sources.push(Source { column, cost: edge.cost });
            }
        }
        let (target, before) = (self.column(state, kept), crossing.row.below_best(state));
        let floor = crossing.floor_below_best();
        self.owners[target] = NOBODY;
        if self.sources.is_empty() && before < floor {
            return Ok(false);
        }
        let mut vertex = BestColumn::new(self.columns, target, &self.sources)?;
        if let Some(sound) = self.graph.states[state].sound {
            let place = (sound as usize).min(self.emitted.len() - 1);
            let wanted = (crossing.span as u64) << 32 | u64::from(sound);
            if std::mem::replace(&mut self.emitted[place], wanted) != wanted {
                let sound = self.graph.sounds[sound as usize];
                self.emissions[place].fill(&self.frames.emissions(sound, crossing.span));
                pace.spend(EMISSIONS_NANOS)?;
            }
            vertex = vertex.emitting(&self.emissions[place], before);
        }
        let is_live = vertex.run(self.level) >= floor;
        if is_live {
            self.owners[target] = state as u32;
        }
        pace.spend(COLUMN_NANOS)?;
        Ok(is_live)
    }

    /// Forgets the columns, and gives the first state that may be live.
    fn begin(&mut self, crossing: &Crossing) -> usize {
        self.owners[..self.graph.columns].fill(NOBODY);
        let (row, floor) = (crossing.row, crossing.floor_below_best());
        row.live.clone().find(|&state| row.below_best(state) >= floor).unwrap_or(row.live.end)
    }

    /// Writes the row after the span, for the states up to `last`.
    pub(super) fn advance(
        &mut self,
        crossing: &Crossing,
        last: usize,
        next: &mut Row,
        pace: &Pace,
    ) -> TileResult {
        let (mut state, mut end) = (self.begin(crossing), crossing.row.live.end);
        let floor = crossing.floor_below_best();
        (next.live, next.base, next.peak) = (0..0, crossing.row.best(), NEVER);
        while state < end.min(last + 1) {
            let (own, mut value) = (&self.graph.states[state], NEVER);
            if self.visit(state, usize::MAX, crossing, pace)? {
                end = end.max(own.last_user as usize + 1);
                if own.sound.is_some() {
                    value = self.columns[own.column as usize].after(COLUMN_FRAMES);
                }
            }
            if value >= floor {
                next.live = if next.live.is_empty() { state } else { next.live.start }..state + 1;
                next.peak = next.peak.max(value);
            }
            next.values[state] = value;
            state += 1;
        }
        Ok(())
    }

    /// Writes the states of the best path that ends the span in `state`, and gives its state before
    /// the span. There is none if no such path stays above the floor.
    pub(super) fn trace(
        &mut self,
        crossing: &Crossing,
        mut state: usize,
        path: &mut [u32],
        pace: &Pace,
    ) -> TileResult<Option<usize>> {
        let (first, own, block) = (self.begin(crossing), self.graph.columns, self.block);
        let Some(last_block) = state.checked_sub(first).map(|states| states / block) else {
            return Ok(None);
        };
        let copy = |number: usize| own + block + number * own;
        for number in 0..last_block {
            self.copy_columns(0, copy(number));
            for state in first + number * block..first + (number + 1) * block {
                self.visit(state, usize::MAX, crossing, pace)?;
            }
        }
        self.copy_columns(0, copy(last_block));
        let mut frames = COLUMN_FRAMES;
        loop {
            let number = (state - first) / block;
            let kept = first + number * block;
            self.copy_columns(copy(number), 0);
            for state in kept..=state {
                self.visit(state, kept, crossing, pace)?;
            }
            while state >= kept {
                let emits = self.graph.states[state].sound.is_some();
                if emits && frames == 0 {
                    return Ok(Some(state));
                }
                frames -= usize::from(emits);
                if let Some(entry) = path.get_mut(frames).filter(|_| emits) {
                    *entry = state as u32;
                }
                let Some(source) = self.best_source(state, kept, frames) else { return Ok(None) };
                state = source;
            }
        }
    }

    fn copy_columns(&mut self, from: usize, to: usize) {
        self.columns.copy_within(from..from + self.graph.columns, to);
        self.owners.copy_within(from..from + self.graph.columns, to);
    }

    /// The state that the best path into `state` was in after so many frames.
    fn best_source(&self, state: usize, kept: usize, frames: usize) -> Option<usize> {
        let value = |state: usize| {
            let column = self.column(state, kept);
            if self.owners[column] == state as u32 {
                self.columns[column].after(frames)
            } else {
                NEVER
            }
        };
        let stays = self.graph.states[state].sound.is_some();
        let (mut best, mut highest) = (state, if stays { value(state) } else { NEVER });
        for edge in self.graph.edges(state) {
            let entering = value(edge.from as usize) - edge.cost;
            if entering > highest {
                (best, highest) = (edge.from as usize, entering);
            }
        }
        (highest > NEVER).then_some(best)
    }
}
