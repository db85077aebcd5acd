//! The plan of a factorization, and what it tells about itself.

use std::fmt;

use tilekit_codelets::lu::{Lanes, StripLayout};

use super::program::Step;
use super::{Params, Pivoting, planner};
use crate::plan::{inherent_methods, write_fields};
use crate::schedule::{Program, ScratchSize};
use crate::{Estimate, Level, Options, Planned, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Method {
    /// One matrix per SIMD lane.
    Lanes,
    /// One matrix at a time, by panels of `block` columns.
    Blocked,
}

/// How to factor a batch of matrices of one shape, in any layout and from any element type. The
/// scratch is about one matrix in `f32`, for each thread if threads share the batch.
///
/// These fields can be [pinned](Options::constrain):
///
/// | Field | Meaning |
/// |---|---|
/// | `method` | `lanes`, one small matrix per SIMD lane, or `blocked` |
/// | `block` | The columns of a panel: a multiple of 16, up to 256 |
/// | `padded` | Whether the working copy may be up to 1 MiB larger than the matrix, which is faster |
/// | `parallel.batch` | The tiles that share the batch, each taking whole matrices |
/// | `parallel.columns` | The tiles that share the columns right of a panel |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plan {
    pub(super) params: Params,
    pub(super) level: Level,
    pub(super) method: Method,
    pub(super) block: usize,
    pub(super) padded: bool,
    pub(super) layout: StripLayout,
    pub(super) batch_tiles: usize,
    pub(super) column_tiles: usize,
    pub(super) slots: usize,
    pub(super) program: Program<Step>,
}

impl Plan {
    /// Plans the factorization.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        let mut plan = planner::choose(params, options)?;
        plan.program = plan.lower();
        Ok(plan)
    }

    /// What the plan is for.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// Whether the tiles share each matrix, instead of taking whole ones.
    #[inline]
    pub(super) fn shares_matrices(&self) -> bool {
        self.batch_tiles == 1 && self.has_updates()
    }

    #[inline]
    pub(super) fn has_updates(&self) -> bool {
        self.method == Method::Blocked && self.params.rows > 0 && self.params.columns > self.block
    }

    /// The panels that have columns on their right.
    pub(super) fn updates(&self) -> usize {
        self.params
            .steps()
            .div_ceil(self.block)
            .min(self.params.columns.saturating_sub(1) / self.block)
    }

    /// The `f32` elements of one working copy.
    #[inline]
    pub(super) fn copy_elements(&self) -> usize {
        match self.method {
            _ if self.params.batch == 0 => 0,
            Method::Lanes => Lanes::scratch_len(self.params.rows, self.params.columns),
            Method::Blocked => self.layout.memory_len(),
        }
    }

    #[inline]
    pub(super) fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(self.copy_elements())
    }

    #[inline]
    fn scratch_size(&self) -> ScratchSize {
        ScratchSize::default()
            .with_slots(if self.shares_matrices() { 1 } else { self.slots }, self.slot_size())
    }
}

inherent_methods!(Plan);

impl Planned for Plan {
    fn level(&self) -> Level {
        self.level
    }

    fn threads(&self) -> usize {
        self.slots
    }

    #[inline]
    fn scratch_bytes(&self) -> usize {
        self.scratch_size().total()
    }

    fn estimate(&self) -> Estimate {
        Estimate::new(&self.phases(), itemised(self.scratch_size()))
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        &self.program
    }
}

pub(super) fn itemised(copies: ScratchSize) -> Vec<(&'static str, usize)> {
    vec![("working copies", copies.bytes()), ("alignment", copies.total() - copies.bytes())]
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Params { batch, rows, columns, pivoting, growth } = self.params;
        let pivoting = if pivoting == Pivoting::None { "no" } else { "partial" };
        let growth = if growth { ", with growth" } else { "" };
        write!(f, "LU: {batch} × {rows} × {columns}, {pivoting} pivoting{growth}")?;
        let mut fields: Vec<(_, &dyn fmt::Display)> = match self.method {
            Method::Lanes => vec![("method", &"lanes")],
            Method::Blocked => {
                vec![("method", &"blocked"), ("block", &self.block), ("padded", &self.padded)]
            }
        };
        fields.push(("parallel.batch", &self.batch_tiles));
        fields.push(("parallel.columns", &self.column_tiles));
        write_fields(f, &fields, self)
    }
}
