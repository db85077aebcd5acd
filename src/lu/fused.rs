//! Goes from small matrices and their right-hand sides to the solutions, in one pass.

use std::marker::PhantomData;

use tilekit_codelets::lu::{Goal, Systems};

use super::solve_plan::SolveTiling;
use super::typed::{Width, typed_plan};
use super::{Real, SolveParams, SolveStatus, solve_planner};
use crate::{ArgumentError, Context, Options, Result, View, ViewMut};

/// How to solve or invert a batch of small systems, one per SIMD lane, without storing their factors.
///
/// The order is at most 48, and rows are always pivoted. The field `parallel.batch`, the parts that
/// the batch is cut into, can be [pinned](Options::constrain).
///
/// ```
/// use tilekit::lu::{FusedPlan, SolveParams, SolveStatus};
/// use tilekit::{Options, View, ViewMut};
///
/// let plan = FusedPlan::<f32>::new(&SolveParams::new(2, 2, 1), &Options::new())?;
/// let (a, mut x) = ([2.0, 1.0, 4.0, 4.0, 1.0, 2.0, 2.0, 4.0], [4.0, 12.0, 1.0, 1.0]);
/// let (matrices, sides) = (View::new(&a, [2, 2, 2])?, ViewMut::new(&mut x, [2, 2, 1])?);
/// let mut statuses = [SolveStatus::Ok; 2];
/// plan.run(matrices, sides, &mut statuses, &mut plan.scratch()?.context())?;
/// assert_eq!((&x[..2], statuses), (&[1.0, 2.0][..], [SolveStatus::Ok, SolveStatus::ZeroPivot]));
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FusedPlan<T: Real> {
    tiling: SolveTiling,
    real: PhantomData<T>,
}

typed_plan!(FusedPlan);

impl<T: Real> FusedPlan<T> {
    /// Plans the solve.
    ///
    /// # Errors
    /// If a size is past its limit, a constraint cannot be met, or no plan fits the memory limit.
    pub fn new(params: &SolveParams, options: &Options) -> Result<Self> {
        Ok(Self {
            tiling: solve_planner::choose(params, Width::of::<T>(), true, options)?,
            real: PhantomData,
        })
    }

    /// What the plan is for.
    pub fn params(&self) -> &SolveParams {
        &self.tiling.params
    }

    /// Replaces the right-hand sides, `[batch, order, columns]`, with the solutions for `matrices`,
    /// `[batch, order, order]`, and writes a status for each system.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's, or the scratch is too short.
    pub fn run<'a>(
        &self,
        matrices: impl Into<View<'a, T::Input, 3>>,
        sides: ViewMut<T, 3>,
        statuses: &mut [SolveStatus],
        context: &mut Context,
    ) -> Result<()> {
        self.solve(matrices.into(), sides, statuses, false, context)
    }

    /// Writes the inverses, `[batch, order, order]`, and a status for each. The plan must have as
    /// many columns as its order.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn invert<'a>(
        &self,
        matrices: impl Into<View<'a, T::Input, 3>>,
        inverses: ViewMut<T, 3>,
        statuses: &mut [SolveStatus],
        context: &mut Context,
    ) -> Result<()> {
        self.tiling.check_square()?;
        self.solve(matrices.into(), inverses, statuses, true, context)
    }

    pub(super) fn solve(
        &self,
        matrices: View<T::Input, 3>,
        sides: ViewMut<T, 3>,
        statuses: &mut [SolveStatus],
        inverts: bool,
        context: &mut Context,
    ) -> Result<()> {
        let (SolveParams { batch, order, columns, .. }, name) =
            (*self.params(), if inverts { "inverses" } else { "sides" });
        ArgumentError::check_shape("matrices", matrices.shape(), [batch, order, order])?;
        ArgumentError::check_shape(name, sides.shape(), [batch, order, columns])?;
        ArgumentError::check_shape("statuses", [statuses.len()], [batch])?;
        let goal = Goal::Solutions { sides, statuses: Some(statuses), inverts };
        self.tiling.run_lanes(Systems::Matrices(matrices), goal, context)
    }
}
