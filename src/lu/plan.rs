//! The plan of a factorization, and what it tells about itself.

use std::fmt;
use std::marker::PhantomData;

use tilekit_codelets::lu::{Lanes, STRIP, Small, StripLayout};

use super::program::Step;
use super::typed::{Width, typed_plan};
use super::{Params, Pivoting, Real, planner};
use crate::plan::write_fields;
use crate::schedule::{Program, ScratchSize};
use crate::{Level, Options, Planned, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Method {
    /// One matrix per SIMD lane.
    Lanes,
    /// One matrix at a time, by panels of `block` columns.
    Blocked,
    /// One small matrix at a time, where it lies.
    Small,
    /// One matrix at a time, column by column, with the rows shared.
    Tall,
}

/// [`PlanOf`] for `f32`.
pub type Plan = PlanOf<f32>;

/// How to factor a batch of matrices of one shape, in any layout. The scratch is about one matrix,
/// for each thread if threads share the batch.
///
/// These fields can be [pinned](Options::constrain):
///
/// | Field | Meaning |
/// |---|---|
/// | `method` | `small`, `lanes` (one small matrix per SIMD lane), `blocked` or `tall` |
/// | `block` | The columns of a panel: a multiple of 16, up to 256 |
/// | `padded` | Whether the working copy may be a little larger than the matrix, which is faster |
/// | `parallel.batch` | The tiles that share the batch, each taking whole matrices |
/// | `parallel.columns` | The tiles that share the columns right of a panel |
/// | `parallel.rows` | The tiles that share the rows, in the method `tall` |
#[derive(Clone, Debug, PartialEq)]
pub struct PlanOf<T: Real> {
    pub(super) tiling: Tiling,
    real: PhantomData<T>,
}

typed_plan!(PlanOf);

impl<T: Real> PlanOf<T> {
    /// Plans the factorization.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        Ok(Self { tiling: planner::choose(params, Width::of::<T>(), options)?, real: PhantomData })
    }

    /// What the plan is for.
    pub fn params(&self) -> &Params {
        &self.tiling.params
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Tiling {
    pub params: Params,
    pub width: Width,
    pub level: Level,
    pub method: Method,
    pub block: usize,
    pub padded: bool,
    pub layout: StripLayout,
    pub batch_tiles: usize,
    pub column_tiles: usize,
    pub row_tiles: usize,
    pub slots: usize,
    pub scratch_bytes: usize,
    pub program: Program<Step>,
}

impl Tiling {
    /// Whether the tiles share each matrix, instead of taking whole ones.
    #[inline]
    pub(super) fn shares_matrices(&self) -> bool {
        self.batch_tiles == 1 && self.has_stages()
    }

    /// Whether a matrix takes several compute sets.
    #[inline]
    pub(super) fn has_stages(&self) -> bool {
        match self.method {
            Method::Blocked => self.params.rows > 0 && self.params.columns > self.block,
            method => method == Method::Tall,
        }
    }

    /// The panels that have columns on their right, or the steps of a tall matrix.
    pub(super) fn updates(&self) -> usize {
        let (steps, columns) = (self.params.steps(), self.params.columns);
        match self.method {
            Method::Tall => steps,
            _ => steps.div_ceil(self.block).min(columns.saturating_sub(1) / self.block),
        }
    }

    /// The tiles that share one matrix.
    pub(super) fn matrix_tiles(&self) -> usize {
        if self.method == Method::Tall { self.row_tiles } else { self.column_tiles + 1 }
    }

    /// The elements from one column of a tall matrix's copy to the next. An odd number of cache
    /// lines keeps the columns out of each other's sets.
    pub(super) fn column_pitch(&self) -> usize {
        let line = STRIP / self.width.words();
        (self.params.rows.div_ceil(line) | 1) * line
    }

    /// The elements of one working copy.
    #[inline]
    pub(super) fn copy_elements(&self) -> usize {
        let Params { batch, rows, columns, .. } = self.params;
        match self.method {
            _ if batch == 0 => 0,
            // A vector of either width takes the same bytes. A part aligns its own `f64`.
            Method::Lanes => {
                Lanes::scratch_len(rows, columns) / self.width.words() + self.width.words() - 1
            }
            Method::Blocked => self.layout.memory_len(),
            Method::Small => Small::<f32>::SCRATCH_LEN,
            Method::Tall => (self.column_pitch() + columns) * columns,
        }
    }

    #[inline]
    pub(super) fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(self.copy_elements().saturating_mul(self.width.words()))
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        ScratchSize::default()
            .with_slots(if self.shares_matrices() { 1 } else { self.slots }, self.slot_size())
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>, plan: &dyn Planned) -> fmt::Result {
        let Params { batch, rows, columns, pivoting, growth } = self.params;
        let pivoting = if pivoting == Pivoting::None { "no" } else { "partial" };
        let growth = if growth { ", with growth" } else { "" };
        write!(
            f,
            "LU: {batch} × {rows} × {columns}{}, {pivoting} pivoting{growth}",
            self.width.remark()
        )?;
        let mut fields: Vec<(_, &dyn fmt::Display)> = match self.method {
            Method::Lanes => vec![("method", &"lanes")],
            Method::Small => vec![("method", &"small")],
            Method::Tall => vec![("method", &"tall"), ("parallel.rows", &self.row_tiles)],
            Method::Blocked => {
                vec![("method", &"blocked"), ("block", &self.block), ("padded", &self.padded)]
            }
        };
        fields.push(("parallel.batch", &self.batch_tiles));
        fields.push(("parallel.columns", &self.column_tiles));
        write_fields(f, &fields, plan)
    }
}
