//! Finds the best path through a graph, with few rows in memory.
//!
//! No emission or edge adds to a path's value, so a state whose value is below a known path's total
//! cannot lie on the best path. A beam finds such a total, and a second search keeps all that is
//! above it. The way back knows the path's own value at each row, which leaves very few states.

use std::ops::Range;

use tilekit_codelets::ctc::COLUMN_FRAMES;

use super::sweep::{Crossing, Row, Sweeper};
use crate::schedule::{Arena, Pace, ScratchSize, TileResult};

/// How far a beam reaches below the best state, in nats.
const BEAM: f64 = 240.0;
const WIDEST_BEAM: f64 = 1e5;
/// With no more states than this, a beam costs more than it saves.
const FEW_STATES: usize = 1024;
const NO_FLOOR: f64 = f64::NEG_INFINITY;

/// Which rows are stored. Each level cuts a range of spans into at most `cuts` ranges, and keeps
/// the row before each. The next level recomputes one such range at a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checkpoints {
    pub levels: usize,
    pub cuts: usize,
    pub spans: usize,
    states: usize,
}

impl Checkpoints {
    /// From the fastest to the smallest.
    pub(super) fn choices(frames: usize, states: usize) -> impl Iterator<Item = Self> {
        // The last state is entered after the last frame.
        let spans = frames / COLUMN_FRAMES + 1;
        (1..=spans.ilog(3).max(1)).map(move |levels| {
            let cuts = (1..spans).find(|cuts| cuts.pow(levels) >= spans).unwrap_or(spans);
            Self { levels: levels as usize, cuts, spans, states }
        })
    }

    fn rows(self) -> usize {
        self.levels * self.cuts + 2
    }

    pub(super) fn scratch(self) -> ScratchSize {
        ScratchSize::default()
            .with_slots(self.rows(), ScratchSize::default().with::<f32>(self.states))
    }
}

/// Which states a search keeps.
#[derive(Clone, Copy)]
enum Pruning {
    Beam,
    Floor(f64),
}

pub(super) struct Search<'a> {
    sweeper: Sweeper<'a>,
    checkpoints: Checkpoints,
    stored: Vec<Row<'a>>,
    row: Row<'a>,
    next: Row<'a>,
    /// The highest floor under which the latest search has dropped states.
    highest_floor: f64,
    /// What the best path lost in the latest span.
    latest_loss: f64,
}

/// A floor that a path with this value stays above, however its sums are rounded.
fn floor_under(value: f64) -> f64 {
    value - 1.0 - 1e-4 * value.abs()
}

impl<'a> Search<'a> {
    pub(super) fn new(
        sweeper: Sweeper<'a>,
        checkpoints: Checkpoints,
        arena: &mut Arena<'a>,
    ) -> Self {
        let mut new_row = || Row::new(arena.take(checkpoints.states));
        let (row, next) = (new_row(), new_row());
        let stored = Vec::from_iter((2..checkpoints.rows()).map(|_| new_row()));
        Self { sweeper, checkpoints, stored, row, next, highest_floor: NO_FLOOR, latest_loss: 0.0 }
    }

    /// Writes the state at each frame, and gives whether there is a path.
    pub(super) fn run(&mut self, path: &mut [u32], pace: &Pace) -> TileResult<bool> {
        let (spans, last) = (0..self.checkpoints.spans, self.checkpoints.states - 1);
        if spans.len() == 1 {
            self.row.start();
            let crossing = Crossing { span: 0, row: &self.row, floor: NO_FLOOR };
            return Ok(self.sweeper.trace(&crossing, last, path, pace)?.is_some());
        }
        let mut pruning = if last < FEW_STATES { Pruning::Floor(NO_FLOOR) } else { Pruning::Beam };
        loop {
            self.highest_floor = NO_FLOOR;
            self.row.start();
            let total = self.forward(0, spans.clone(), last, pruning, pace)?;
            if self.highest_floor <= floor_under(total)
                || total > NO_FLOOR && matches!(pruning, Pruning::Floor(_))
            {
                return Ok(
                    total > NO_FLOOR && self.back(0, spans, last, total, path, pace)?.is_some()
                );
            }
            pruning = Pruning::Floor(floor_under(total));
        }
    }

    fn cut(
        &self,
        spans: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> + use<> {
        let each = spans.len().div_ceil(self.checkpoints.cuts);
        spans.clone().step_by(each).map(move |start| start..spans.end.min(start + each)).enumerate()
    }

    /// Carries the row across `spans`, stores a level's rows, and gives the value of the state `last`.
    fn forward(
        &mut self,
        level: usize,
        spans: Range<usize>,
        last: usize,
        pruning: Pruning,
        pace: &Pace,
    ) -> TileResult<f64> {
        for (index, spans) in self.cut(spans) {
            self.stored[level * self.checkpoints.cuts + index].copy_from(&self.row);
            for span in spans {
                self.advance(span, last, pruning, pace)?;
                if self.row.best() == NO_FLOOR {
                    return Ok(NO_FLOOR);
                }
            }
        }
        Ok(self.row.value(last))
    }

    fn advance(&mut self, span: usize, last: usize, pruning: Pruning, pace: &Pace) -> TileResult {
        let (best, mut beam) = (self.row.best(), BEAM.max(2.5 * self.latest_loss));
        loop {
            let floor = match pruning {
                Pruning::Floor(floor) => floor,
                Pruning::Beam if beam < WIDEST_BEAM => best - beam,
                Pruning::Beam => NO_FLOOR,
            };
            self.sweeper.advance(
                &Crossing { span, row: &self.row, floor },
                last,
                &mut self.next,
                pace,
            )?;
            // A beam is fixed for the span, so it is widened if the span itself used half of it.
            if matches!(pruning, Pruning::Floor(_))
                || floor == NO_FLOOR
                || self.next.best() > best - beam / 2.0
            {
                self.highest_floor = self.highest_floor.max(floor);
                self.latest_loss = best - self.next.best();
                std::mem::swap(&mut self.row, &mut self.next);
                return Ok(());
            }
            beam *= 3.0;
        }
    }

    /// Traces the path that ends `spans` in `state` with `value`, from a level's stored rows. Gives
    /// its state before them.
    fn back(
        &mut self,
        level: usize,
        spans: Range<usize>,
        mut state: usize,
        mut value: f64,
        path: &mut [u32],
        pace: &Pace,
    ) -> TileResult<Option<usize>> {
        for (index, spans) in self.cut(spans).rev() {
            let (stored, mut earlier) = (level * self.checkpoints.cuts + index, None);
            for floor in [floor_under(value), NO_FLOOR] {
                if spans.len() == 1 {
                    let crossing = Crossing { span: spans.start, row: &self.stored[stored], floor };
                    let path = &mut path[spans.start * COLUMN_FRAMES..];
                    earlier = self.sweeper.trace(&crossing, state, path, pace)?;
                } else {
                    self.row.copy_from(&self.stored[stored]);
                    let value =
                        self.forward(level + 1, spans.clone(), state, Pruning::Floor(floor), pace)?;
                    if value > NO_FLOOR {
                        earlier = self.back(level + 1, spans.clone(), state, value, path, pace)?;
                    }
                }
                if earlier.is_some() {
                    break;
                }
            }
            let Some(earlier) = earlier else { return Ok(None) };
            (state, value) = (earlier, self.stored[stored].value(earlier));
        }
        Ok(Some(state))
    }
}
