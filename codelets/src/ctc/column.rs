//! The vertex that carries one state of a left-to-right graph across a span of frames.
//!
//! The lattice vertices hold neighbouring states in a vector, which suits a chain. Here a vector
//! holds frames, so a state may be entered from any earlier ones. With emissions `y`:
//!
//! ```text
//! entry[t] = the largest of source[t] − cost
//! state[t + 1] = max(state[t], entry[t]) + y[t]      or, without emissions, state[t] = entry[t]
//! ```
//!
//! The span is cut into stripes, one for each lane. Each stripe first runs as if nothing came before
//! it. A scan across the lanes then finds what does, and a second pass adds that in.

use crate::simd::prelude::*;
use crate::{ArgumentError, Level};

const STRIPES: usize = MAX_LANES;
const STEPS: usize = 16;
/// The most vectors that hold one step of all stripes.
const MOST_PARTS: usize = 4;
const NEVER: f32 = f32::NEG_INFINITY;

/// The frames of a [`Column`].
pub const COLUMN_FRAMES: usize = STRIPES * STEPS;

/// The log-probability of the best path into a state, before a span and after each of its frames.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column([[f32; STRIPES]; STEPS + 1]);

/// A state's log-probability at each frame of a span. None may be NaN or +∞.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ColumnEmissions {
    scores: [[f32; STRIPES]; STEPS],
    /// From the start of each stripe.
    sums: [[f32; STRIPES]; STEPS],
}

// SAFETY: it is floats without padding.
unsafe impl bytemuck::Zeroable for Column {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Column {}
// SAFETY: it is floats without padding.
unsafe impl bytemuck::Zeroable for ColumnEmissions {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for ColumnEmissions {}

impl Column {
    /// The value after so many frames.
    ///
    /// # Panics
    /// If that is more than [`COLUMN_FRAMES`].
    #[inline]
    pub fn after(&self, frames: usize) -> f32 {
        match frames.checked_sub(1) {
            Some(frame) => self.0[frame % STEPS + 1][frame / STEPS],
            None => self.0[0][0],
        }
    }
}

impl ColumnEmissions {
    /// Takes the frames' scores, in their own order.
    pub fn fill(&mut self, scores: &[f32; COLUMN_FRAMES]) {
        let mut sums = [0.0; STRIPES];
        for step in 0..STEPS {
            for stripe in 0..STRIPES {
                self.scores[step][stripe] = scores[stripe * STEPS + step];
                sums[stripe] += self.scores[step][stripe];
            }
            self.sums[step] = sums;
        }
    }
}

/// A way into a state.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    /// The column that it comes from.
    pub column: usize,
    /// What it takes from the log-probability.
    pub cost: f32,
}

/// Computes one column from others. Each frame needs the one before, so workers cannot share it.
#[derive(Debug)]
pub struct BestColumn<'a> {
    columns: &'a mut [Column],
    target: usize,
    sources: &'a [Source],
    emissions: Option<&'a ColumnEmissions>,
    before: f32,
}

impl<'a> BestColumn<'a> {
    /// For a state that takes no frame, and only joins its sources.
    ///
    /// # Errors
    /// If `target` or a source is not one of `columns`, or a source is the target.
    #[inline]
    pub fn new(
        columns: &'a mut [Column],
        target: usize,
        sources: &'a [Source],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check(target < columns.len(), "target", target, "one of the columns")?;
        for &Source { column, .. } in sources {
            let is_other = column < columns.len() && column != target;
            ArgumentError::check(is_other, "sources", column, "one of the other columns")?;
        }
        Ok(Self { columns, target, sources, emissions: None, before: NEVER })
    }

    /// Makes it a state that takes one frame or more, and has the value `before` as the span starts.
    #[inline]
    #[must_use]
    pub fn emitting(self, emissions: &'a ColumnEmissions, before: f32) -> Self {
        Self { emissions: Some(emissions), before, ..self }
    }

    /// Writes the column, and gives its largest value.
    pub fn run(&mut self, level: Level) -> f32 {
        dispatch!(level, |isa| self.run_on(isa))
    }

    #[inline(always)]
    fn run_on<I: Isa>(&mut self, isa: I) -> f32 {
        const { assert!(STRIPES <= MOST_PARTS * I::LANES) };
        let (earlier, rest) = self.columns.split_at_mut(self.target);
        let (target, later) = rest.split_at_mut(1);
        let target = target[0].0.as_flattened_mut();
        if self.sources.is_empty() {
            target.fill(NEVER);
        }
        for (index, source) in self.sources.iter().enumerate() {
            let column = match source.column.checked_sub(self.target + 1) {
                Some(place) => &later[place],
                None => &earlier[source.column],
            };
            let (values, cost) = (column.0.as_flattened(), isa.splat(source.cost));
            if index == 0 {
                for vector in 0..target.len() / I::LANES {
                    let at = vector * I::LANES;
                    isa.store(&mut target[at..], isa.load(&values[at..]) - cost);
                }
                continue;
            }
            for vector in 0..target.len() / I::LANES {
                let at = vector * I::LANES;
                let best = isa.load(&target[at..]).max(isa.load(&values[at..]) - cost);
                isa.store(&mut target[at..], best);
            }
        }
        if let Some(emissions) = self.emissions {
            return emit(isa, target, emissions, self.before);
        }
        let mut peak = isa.splat(NEVER);
        for vector in 0..target.len() / I::LANES {
            peak = peak.max(isa.load(&target[vector * I::LANES..]));
        }
        peak.reduce_max()
    }
}

/// Turns a column of entries into the state's own values, and gives the largest.
#[inline(always)]
fn emit<I: Isa>(isa: I, column: &mut [f32], emissions: &ColumnEmissions, before: f32) -> f32 {
    let (scores, sums) = (emissions.scores.as_flattened(), emissions.sums.as_flattened());
    let parts = STRIPES / I::LANES;
    let mut own = [isa.splat(NEVER); MOST_PARTS];
    for step in 0..STEPS {
        for part in 0..parts {
            let at = step * STRIPES + part * I::LANES;
            own[part] = own[part].max(isa.load(&column[at..])) + isa.load(&scores[at..]);
            isa.store(&mut column[at..], own[part]);
        }
    }
    let (mut incoming, mut carried) = (isa.splat(before), own);
    for part in 0..parts {
        let totals = isa.load(&sums[(STEPS - 1) * STRIPES + part * I::LANES..]);
        let ends = across_lanes(isa, own[part], totals, incoming);
        carried[part] = ends.shift_up(incoming);
        incoming = ends.permute(isa.splat_int(I::LANES as i32 - 1));
    }
    let mut peaks = carried;
    for step in (0..STEPS).rev() {
        for part in 0..parts {
            let at = step * STRIPES + part * I::LANES;
            let value = isa.load(&column[at..]).max(carried[part] + isa.load(&sums[at..]));
            isa.store(&mut column[at + STRIPES..], value);
            peaks[part] = peaks[part].max(value);
        }
    }
    let mut peak = peaks[0];
    for part in 0..parts {
        isa.store(&mut column[part * I::LANES..], carried[part]);
        peak = peak.max(peaks[part]);
    }
    peak.reduce_max()
}

/// The value at the end of each stripe, from what its `own` entries give and its emissions' `totals`.
#[inline(always)]
fn across_lanes<I: Isa>(
    isa: I,
    mut own: I::Float,
    mut totals: I::Float,
    incoming: I::Float,
) -> I::Float {
    for round in 0..I::LANES.ilog2() {
        let (below, has_none) =
            (isa.lane_numbers() - isa.splat_int(1 << round), isa.first_lanes(1 << round));
        own = own.max(own.permute(below) + has_none.select(isa.splat(NEVER), totals));
        totals = totals + has_none.not().keep(totals.permute(below));
    }
    own.max(incoming + totals)
}
