//! The compute sets of a matrix with several panels.
//!
//! The first tile of each update looks ahead: it updates the next panel and factors it, while the
//! other tiles share the remaining columns. It is claimed first, so the other threads absorb the rest.

use std::ops::Range;

use tilekit_codelets::lu::{PackOf, PanelOf, STRIP, StripsMutOf, SwapRowsOf, UpdateOf};
use tilekit_codelets::{Part, Split, Worker};

use super::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use super::paced::{pack, unpack};
use super::stages::Stages;
use super::{Pivoting, Real};
use crate::schedule::{Pace, Set, TileResult, finished};
use crate::{View, ViewMut};

/// What one tile does while a panel is being factored.
enum Job<'a, T: Real, V> {
    /// Brings the panel up to date, and factors it.
    LookAhead { strips: StripsMutOf<'a, T>, pivots: &'a mut [u32] },
    /// A part of the work on the columns to its right.
    Trailing(Part<V>),
}

impl<T: Real> Stages<'_, T> {
    /// The part of `0..end` that lies in a panel.
    fn within(&self, panel: usize, end: usize) -> Range<usize> {
        (panel * self.plan.block).min(end)..((panel + 1) * self.plan.block).min(end)
    }

    /// The look-ahead, and then the parts of a vertex on so many trailing columns.
    fn jobs<'a, V: Split>(
        &self,
        look_ahead: Job<'a, T, V>,
        trailing: V,
        columns: usize,
    ) -> TileResult<(impl Iterator<Item = Job<'a, T, V>> + Send + use<'a, T, V>, usize)> {
        // Parts keep their first width as the columns dwindle, but each thread still gets a few.
        let (plan, most) = (self.plan, self.plan.column_tiles);
        let least = if plan.slots > 1 { 4 * plan.slots } else { 1 };
        let count = columns.div_ceil(plan.params.columns.div_ceil(most)).max(least).min(most);
        // The late parts are the longer ones, so they go first.
        let parts = trailing.split(plan.level, count)?.rev().map(Job::Trailing);
        Ok((std::iter::once(look_ahead).chain(parts), columns.div_ceil(count)))
    }

    pub(super) fn start(
        &self,
        matrix: View<T::Input, 2>,
        strips: StripsMutOf<T>,
        pivots: &mut [u32],
        set: &mut Set,
    ) -> TileResult {
        let (level, block, [rows, columns]) = (self.plan.level, self.plan.block, matrix.shape());
        let ((first, rest), (strips, trailing)) =
            (matrix.split_at(1, block), strips.split_columns(block));
        let look_ahead =
            Job::LookAhead { strips, pivots: &mut pivots[self.within(0, rows.min(columns))] };
        let (mut jobs, width) =
            self.jobs(look_ahead, PackOf::new(rest, trailing)?, columns - block)?;
        let note = |largest: T| {
            let input = &mut self.findings().input;
            *input = input.larger(largest);
        };
        set.deal(&mut jobs, &|job, task| match job {
            Job::LookAhead { mut strips, pivots } => {
                note(pack(level, first, strips.reborrow(), task.pace)?);
                self.factor_panel(strips, 0, pivots, task.pace)
            }
            Job::Trailing(part) => {
                let mut vertex = part.into_vertex();
                task.pace.in_shares((rows * width) as f64 * ELEMENT_NANOS, &mut |worker| {
                    note(vertex.run(level, worker));
                    Ok(())
                })
            }
        })
    }

    fn factor_panel(
        &self,
        strips: StripsMutOf<T>,
        first: usize,
        pivots: &mut [u32],
        pace: &Pace,
    ) -> TileResult {
        let nanos = self.product_nanos(pivots.len());
        let mut vertex = PanelOf::new(strips, first, pivots, self.plan.params.pivoting)?;
        if let Some(step) = finished(vertex.run_polled(self.plan.level, &|| pace.flow()))? {
            self.findings().zero_pivot.get_or_insert(first + step);
        }
        pace.spend(nanos)
    }

    /// An upper estimate of the time to apply a panel to so many columns.
    fn product_nanos(&self, columns: usize) -> f64 {
        (self.plan.params.rows * columns) as f64 * self.plan.block as f64 * PRODUCT_NANOS
    }

    pub(super) fn update(
        &self,
        panel: usize,
        strips: StripsMutOf<T>,
        pivots: &mut [u32],
        set: &mut Set,
    ) -> TileResult {
        let (stop, all, [rows, columns]) = (self.stop(), pivots.len(), strips.shape());
        let (own, next) = (self.within(panel, columns), self.within(panel + 1, columns));
        let (factored, rest) = strips.split_columns(own.end);
        let (strips, trailing) = rest.split_columns(next.len());
        let steps = self.within(panel, stop.unwrap_or(all));
        let (known, later) = pivots.split_at_mut(own.end.min(all));
        let (factored, known) = (factored.as_strips().region(0..rows, own), &known[steps.clone()]);
        let pivots =
            &mut later[..if stop.is_some() { 0 } else { self.within(panel + 1, all).len() }];

        let trailing = UpdateOf::new(factored, steps.start, known, trailing)?;
        let (mut jobs, width) =
            self.jobs(Job::LookAhead { strips, pivots }, trailing, columns - next.end)?;
        let apply = |mut vertex: UpdateOf<T>, width: usize, pace: &Pace| {
            pace.in_shares(self.product_nanos(width), &mut |worker| {
                finished(vertex.run_polled(self.plan.level, worker, &|| pace.flow()))
            })
        };
        set.deal(&mut jobs, &|job, task| match job {
            Job::LookAhead { mut strips, pivots } => {
                apply(
                    UpdateOf::new(factored, steps.start, known, strips.reborrow())?,
                    next.len(),
                    task.pace,
                )?;
                if pivots.is_empty() {
                    Ok(())
                } else {
                    self.factor_panel(strips, next.start, pivots, task.pace)
                }
            }
            Job::Trailing(part) => apply(part.into_vertex(), width, task.pace),
        })
    }

    /// Each panel has swaps of its own to catch up on, so a tile takes some columns through both
    /// vertices while they are in its cache.
    pub(super) fn finish(
        &self,
        strips: StripsMutOf<T>,
        pivots: &[u32],
        factors: ViewMut<T, 2>,
        set: &mut Set,
    ) -> TileResult {
        let all = factors.shape()[1];
        let mut rest = Some(Columns { first: 0, strips, factors });
        let mut shares = Worker::all(set.tiles)
            .map_while(|worker| Columns::take(&mut rest, worker.share(all, STRIP).len()));
        set.deal(&mut shares, &|share, task| {
            let (level, block, end) =
                (self.plan.level, self.plan.block, share.first + share.factors.shape()[1]);
            let (mut start, mut rest) = (share.first, Some(share));
            while start < end {
                let panel = start / block;
                let count = self.within(panel, end).end - start;
                let Columns { mut strips, factors, .. } =
                    Columns::take(&mut rest, count).expect("columns are left");
                if self.plan.params.pivoting == Pivoting::Partial {
                    let first = self.within(panel, pivots.len()).end;
                    SwapRowsOf::new(strips.reborrow(), first, &pivots[first..])?
                        .run(level, Worker::WHOLE);
                }
                let largest = unpack(level, strips.as_strips(), factors, task.pace)?;
                let found = &mut self.findings().factors;
                (*found, start) = (found.larger(largest), start + count);
            }
            Ok(())
        })
    }
}

/// The same columns of the working copy and of the output, from column `first` on.
struct Columns<'a, 'b, T: Real> {
    first: usize,
    strips: StripsMutOf<'a, T>,
    factors: ViewMut<'b, T, 2>,
}

impl<T: Real> Columns<'_, '_, T> {
    /// Takes the first `count` columns off `rest`.
    fn take(rest: &mut Option<Self>, count: usize) -> Option<Self> {
        let Self { first, strips, factors } = rest.take()?;
        let ((strips, later_strips), (factors, later_factors)) =
            (strips.split_columns(count), factors.split_at(1, count));
        *rest = Some(Self { first: first + count, strips: later_strips, factors: later_factors });
        Some(Self { first, strips, factors })
    }
}
