//! The plan of a solve, and what it tells about itself.

use std::fmt;

use tilekit_codelets::lu::{STRIP, StripLayout};

use super::plan::itemised;
use super::{SolveParams, planner};
use crate::plan::{inherent_methods, write_fields};
use crate::schedule::{Program, ScratchSize};
use crate::{Estimate, Level, Options, Planned, Result};

/// How to solve with a batch of packed factors, in any layout.
///
/// These fields can be [pinned](Options::constrain):
///
/// | Field | Meaning |
/// |---|---|
/// | `method` | `vectors`, one right-hand side at a time, or `blocked` |
/// | `block` | The steps applied at once: a multiple of 16, up to 256 |
/// | `parallel.batch` | The parts that the batch is cut into |
/// | `parallel.columns` | The parts that the right-hand sides are cut into |
///
/// ```
/// use tilekit::lu::{self, Pivoting, SolveParams, SolvePlan};
/// use tilekit::{Context, Options, View, ViewMut};
///
/// let options = Options::new();
/// let lu = lu::factor(View::new(&[2.0f32, 1.0, 4.0, 4.0], [2, 2])?, Pivoting::Partial, &options)?;
/// let plan = SolvePlan::new(&SolveParams::new(1, 2, 1), &options)?;
/// let (mut scratch, mut x) = (vec![0; plan.scratch_bytes()], [4.0, 12.0]);
/// let (factors, sides) = (lu.factors().insert_axes(0), ViewMut::new(&mut x, [1, 2, 1])?);
/// plan.run(factors, lu.pivots(), sides, &mut Context::new(&mut scratch))?;
/// assert_eq!(x, [1.0, 2.0]);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SolvePlan {
    pub(super) params: SolveParams,
    pub(super) level: Level,
    /// Without a block, the right-hand sides are solved one at a time.
    pub(super) block: Option<usize>,
    pub(super) batch_tiles: usize,
    pub(super) column_tiles: usize,
    pub(super) slots: usize,
    /// A tile's right-hand sides.
    pub(super) sides: StripLayout,
    /// The part of the factors that is packed at once.
    pub(super) packed: StripLayout,
    pub(super) program: Program<&'static str>,
}

impl SolvePlan {
    /// Plans the solve.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &SolveParams, options: &Options) -> Result<Self> {
        let mut plan = planner::choose_solve(params, options)?;
        plan.program
            .set("swap rows, and solve with both triangles", plan.batch_tiles * plan.column_tiles);
        Ok(plan)
    }

    /// What the plan is for.
    pub fn params(&self) -> &SolveParams {
        &self.params
    }

    /// The elements of a tile's copy of its right-hand sides.
    pub(super) fn sides_len(&self) -> usize {
        if self.block.is_some() { room(self.sides) } else { self.params.order }
    }

    /// The elements of its packed factors.
    pub(super) fn packed_len(&self) -> usize {
        if self.block.is_some() { room(self.packed) } else { 0 }
    }

    pub(super) fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(self.sides_len()).with::<f32>(self.packed_len())
    }

    fn scratch_size(&self) -> ScratchSize {
        ScratchSize::default().with_slots(self.slots, self.slot_size())
    }
}

inherent_methods!(SolvePlan);

impl Planned for SolvePlan {
    fn level(&self) -> Level {
        self.level
    }

    fn threads(&self) -> usize {
        self.slots
    }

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

/// The elements that hold any part of a matrix in a layout of the part's own, however that is padded.
fn room(layout: StripLayout) -> usize {
    let [rows, columns] = layout.shape();
    if rows == 0 { 0 } else { (rows + STRIP) * columns.next_multiple_of(STRIP) }
}

impl fmt::Display for SolvePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SolveParams { batch, order, columns, transposed } = self.params;
        let transposed = if transposed { ", transposed" } else { "" };
        write!(f, "LU solve: {batch} × {order} × {columns}{transposed}")?;
        let mut fields: Vec<(_, &dyn fmt::Display)> = match &self.block {
            Some(block) => vec![("method", &"blocked"), ("block", block)],
            None => vec![("method", &"vectors")],
        };
        fields.push(("parallel.batch", &self.batch_tiles));
        fields.push(("parallel.columns", &self.column_tiles));
        write_fields(f, &fields, self)
    }
}
