//! The plan of a solve, and what it tells about itself.

use std::fmt;
use std::marker::PhantomData;

use tilekit_codelets::lu::{STRIP, SolveLanes};

use super::typed::{Width, typed_plan};
use super::{Real, SolveParams, solve_planner};
use crate::plan::write_fields;
use crate::schedule::{Program, ScratchSize};
use crate::{Level, Options, Planned, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum SolveMethod {
    /// One system per SIMD lane.
    Lanes,
    /// Up to so many right-hand sides at a time, straight from the factors.
    Vectors { at_once: usize },
    /// With the factors packed, so many steps at a time.
    Blocked { block: usize },
}

impl SolveMethod {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Lanes => "lanes",
            Self::Vectors { .. } => "vectors",
            Self::Blocked { .. } => "blocked",
        }
    }
}

/// [`SolvePlanOf`] for `f32`.
pub type SolvePlan = SolvePlanOf<f32>;

/// How to solve, invert and estimate the condition with a batch of packed factors, in any layout.
///
/// These fields can be [pinned](Options::constrain):
///
/// | Field | Meaning |
/// |---|---|
/// | `method` | `lanes` (one small system per SIMD lane), `vectors` (a few right-hand sides at a time) or `blocked` |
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
#[derive(Clone, Debug, PartialEq)]
pub struct SolvePlanOf<T: Real> {
    pub(super) tiling: SolveTiling,
    real: PhantomData<T>,
}

typed_plan!(SolvePlanOf);

impl<T: Real> SolvePlanOf<T> {
    /// Plans the solve.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &SolveParams, options: &Options) -> Result<Self> {
        Ok(Self {
            tiling: solve_planner::choose(params, Width::of::<T>(), false, options)?,
            real: PhantomData,
        })
    }

    /// What the plan is for.
    pub fn params(&self) -> &SolveParams {
        &self.tiling.params
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SolveTiling {
    pub params: SolveParams,
    pub width: Width,
    pub level: Level,
    pub is_fused: bool,
    pub method: SolveMethod,
    pub batch_tiles: usize,
    pub column_tiles: usize,
    /// The most right-hand sides of a tile.
    pub tile_columns: usize,
    pub slots: usize,
    pub scratch_bytes: usize,
    pub program: Program<&'static str>,
}

impl SolveTiling {
    /// The elements from one copied right-hand side to the next, in the method `vectors`.
    #[inline]
    pub(super) fn side_pitch(&self) -> usize {
        (self.params.order.div_ceil(STRIP) | 1) * STRIP
    }

    /// The elements of a tile's copy of its right-hand sides. A condition estimate needs one vector.
    #[inline]
    pub(super) fn sides_len(&self) -> usize {
        let (order, words) = (self.params.order, self.width.words());
        match self.method {
            // A vector of either width takes the same bytes. A part aligns its own `f64`.
            SolveMethod::Lanes => {
                SolveLanes::<f32>::scratch_len(order, self.params.columns) / words + words - 1
            }
            SolveMethod::Vectors { at_once } => {
                at_once.min(self.tile_columns).saturating_sub(1) * self.side_pitch() + order
            }
            SolveMethod::Blocked { .. } => room(order, self.tile_columns.max(1)),
        }
    }

    /// The elements of the part of the factors that is packed at once.
    #[inline]
    pub(super) fn packed_len(&self) -> usize {
        let SolveMethod::Blocked { block } = self.method else { return 0 };
        room(self.params.order.min(2 * block), self.params.order.min(block))
    }

    pub(super) fn slot_size(&self) -> ScratchSize {
        let words = |elements: usize| elements.saturating_mul(self.width.words());
        ScratchSize::default()
            .with::<f32>(words(self.sides_len()))
            .with::<f32>(words(self.packed_len()))
    }

    pub(super) fn scratch_size(&self) -> ScratchSize {
        ScratchSize::default().with_slots(self.slots, self.slot_size())
    }

    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>, plan: &dyn Planned) -> fmt::Result {
        let SolveParams { batch, order, columns, transposed } = self.params;
        let job = if self.is_fused { "LU and solve" } else { "LU solve" };
        let transposed = if transposed { ", transposed" } else { "" };
        write!(f, "{job}: {batch} × {order} × {columns}{}{transposed}", self.width.remark())?;
        let method = self.method.name();
        let mut fields: Vec<(_, &dyn fmt::Display)> = vec![("method", &method)];
        if let SolveMethod::Blocked { block } = &self.method {
            fields.push(("block", block));
        }
        fields.push(("parallel.batch", &self.batch_tiles));
        fields.push(("parallel.columns", &self.column_tiles));
        write_fields(f, &fields, plan)
    }
}

/// The elements that hold any part of a matrix in strips of the part's own, however they are padded.
#[inline]
fn room(rows: usize, columns: usize) -> usize {
    if rows == 0 { 0 } else { (rows + STRIP) * columns.next_multiple_of(STRIP) }
}
