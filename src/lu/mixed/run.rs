//! Refines solutions, and falls back to `f64`.
//!
//! A solution `x` is accepted when each element of its residual is within a few roundings of that
//! element of `|A|·|x|`. A test in norms would pass too early if the rows or columns differ in scale.

use tilekit_codelets::lu::{Residual, check_swaps};

use super::plan::MOST_SIDES;
use super::{Fallback, MixedPlan, Refinement};
use crate::lu::cost::{ELEMENT_NANOS, PRODUCT_NANOS};
use crate::lu::paced::copy;
use crate::lu::{OutputsOf, SolveParams, SolveStatus, Status};
use crate::schedule::{Nest, Pace, Slots, TileResult};
use crate::{ArgumentError, Context, Result, View, ViewMut};

const ROUNDING: f64 = f64::EPSILON / 2.0;
/// Refinement has stalled once a correction is larger than this share of the one before.
const LEAST_SHRINKING: f64 = 0.25;

impl MixedPlan {
    /// Replaces the right-hand sides, `[batch, order, columns]`, with the solutions for `matrices`,
    /// and says how each system was solved. `factors` and `pivots` are the packed outputs of
    /// factoring the matrices rounded to `f32`. Factors that are unusable, or that belong to other
    /// matrices, only make the run fall back.
    ///
    /// # Errors
    /// If a shape or a length differs from the plan's, a pivot names no row from its position to the
    /// last, or the scratch is too short.
    pub fn run(
        &self,
        matrices: View<f64, 3>,
        factors: View<f32, 3>,
        pivots: &[u32],
        mut sides: ViewMut<f64, 3>,
        outcomes: &mut [Refinement],
        context: &mut Context,
    ) -> Result<()> {
        let SolveParams { batch, order, columns, .. } = self.params;
        ArgumentError::check_shape("matrices", matrices.shape(), [batch, order, order])?;
        ArgumentError::check_shape("factors", factors.shape(), [batch, order, order])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * order])?;
        ArgumentError::check_shape("sides", sides.shape(), [batch, order, columns])?;
        ArgumentError::check_shape("outcomes", [outcomes.len()], [batch])?;
        check_swaps(pivots, order)?;
        let ((mut arena, mut runner), len) =
            (context.open(self.scratch_bytes())?, order * self.sides());
        let mut buffers = Buffers {
            solutions: arena.take(len),
            residuals: arena.take(len),
            bounds: arena.take(len),
            corrections: arena.take(len),
            factors: arena.take(order * order),
            pivots: arena.take(order),
            scratch: arena.take(self.inner_bytes()),
        };
        let nest = Nest::of(&runner);
        runner.run(&self.program, Slots::empty(1), &mut |_, set| {
            let item = set.iteration;
            let system = System {
                plan: self,
                matrix: matrices.index_axis(0, item),
                factors: factors.slice(0, item..item + 1),
                pivots: &pivots[item * order..][..order],
                nest,
                pace: set.pace,
            };
            outcomes[item] = system.solve(sides.reborrow().index_axis(0, item), &mut buffers)?;
            Ok(())
        })
    }
}

/// The first four hold one vector after another, for the right-hand sides that are refined together.
struct Buffers<'a> {
    solutions: &'a mut [f64],
    residuals: &'a mut [f64],
    /// Minus `|A|·|x|`.
    bounds: &'a mut [f64],
    corrections: &'a mut [f32],
    /// Those of a fallback.
    factors: &'a mut [f64],
    pivots: &'a mut [u32],
    scratch: &'a mut [u8],
}

/// One item of a run.
struct System<'a> {
    plan: &'a MixedPlan,
    matrix: View<'a, f64, 2>,
    factors: View<'a, f32, 3>,
    pivots: &'a [u32],
    nest: Nest<'a>,
    pace: &'a Pace<'a>,
}

impl System<'_> {
    fn solve(&self, mut sides: ViewMut<f64, 2>, buffers: &mut Buffers) -> TileResult<Refinement> {
        let ([order, columns], mut outcome, mut factored) =
            (sides.shape(), Refinement::default(), Status::default());
        for first in (0..if order == 0 { 0 } else { columns }).step_by(self.plan.sides().max(1)) {
            let own = sides.reborrow().slice(1, first..columns.min(first + self.plan.sides()));
            if outcome.fallback.is_none()
                && !self.refine(own.as_view(), buffers, &mut outcome.steps)?
            {
                outcome.fallback =
                    Some(if self.fits_f32()? { Fallback::Stalled } else { Fallback::OutOfRange });
                factored = self.factor(buffers)?;
            }
            if outcome.fallback.is_some() {
                let status = self.solve_directly(own.as_view(), buffers)?;
                outcome.status = outcome.status.max(status.given(factored));
            }
            let solutions = self.columns_of(buffers.solutions).slice(1, 0..own.shape()[1]);
            copy(self.plan.level(), solutions.into_view(), own, self.pace)?;
        }
        Ok(outcome)
    }

    fn columns_of<'b, T: Copy>(&self, vectors: &'b mut [T]) -> ViewMut<'b, T, 2> {
        let shape = [self.plan.sides(), self.plan.params.order];
        ViewMut::<T, 1>::from(vectors).split_axis::<2>(0, shape).permute([1, 0])
    }

    /// Copies right-hand sides into a buffer, and pads them with zero vectors.
    fn load(&self, sides: View<f64, 2>, vectors: &mut [f64]) -> TileResult {
        vectors[sides.len()..].fill(0.0);
        copy(
            self.plan.level(),
            sides,
            self.columns_of(vectors).slice(1, 0..sides.shape()[1]),
            self.pace,
        )
        .map(drop)
    }

    /// Leaves the solutions in their buffer, and returns whether all were accepted.
    fn refine(
        &self,
        sides: View<f64, 2>,
        buffers: &mut Buffers,
        most_steps: &mut usize,
    ) -> TileResult<bool> {
        let order = self.plan.params.order;
        // The rounding errors of a residual grow like the root of its number of terms.
        let tolerance = ROUNDING * (0.25 * (order as f64).sqrt()).max(2.0);
        let mut open = [Some(f64::INFINITY); MOST_SIDES];
        let open = &mut open[..self.plan.sides()];
        self.load(sides, buffers.residuals)?;
        buffers.solutions.fill(0.0);
        // A first solution is accepted only if it is exact.
        buffers.bounds.fill(0.0);
        // The corrections shrink geometrically, until they no longer change the solutions.
        for step in 0.. {
            let Some(scales) = self.correct(buffers)? else { return Ok(false) };
            let mut bounds_are_stale = step == 1;
            for (side, last) in open.iter_mut().enumerate() {
                let (Some(last_size), own) = (*last, side * order..(side + 1) * order) else {
                    continue;
                };
                let (solution, correction) =
                    (&mut buffers.solutions[own.clone()], &buffers.corrections[own.clone()]);
                let (residual, bound) = (&buffers.residuals[own.clone()], &buffers.bounds[own]);
                let size = largest(correction.iter().map(|&value| f64::from(value))) * scales[side];
                *last = Some(size);
                if !(size.is_finite() && size <= LEAST_SHRINKING * last_size) {
                    // Only the rounding errors of the residual itself may end the progress.
                    if step == 0 || !is_within(residual, bound, 4.0 * tolerance) {
                        return Ok(false);
                    }
                    *last = None;
                    continue;
                }
                for (value, &change) in solution.iter_mut().zip(correction) {
                    let corrected = *value + f64::from(change) * scales[side];
                    bounds_are_stale |= corrected.abs() < 0.875 * value.abs();
                    *value = corrected;
                }
            }
            if bounds_are_stale {
                self.measure_bounds(buffers)?;
            }
            *most_steps = step.max(*most_steps);
            self.load(sides, buffers.residuals)?;
            let (solutions, residuals) =
                (self.columns_of(buffers.solutions), self.columns_of(buffers.residuals));
            self.subtract(Residual::new(self.left(), solutions.into_view(), residuals)?)?;
            for (side, last) in open.iter_mut().enumerate() {
                let (Some(size), own) = (*last, side * order..(side + 1) * order) else { continue };
                let (residual, bound) =
                    (&buffers.residuals[own.clone()], &buffers.bounds[own.clone()]);
                if is_within(residual, bound, tolerance) {
                    *last = None;
                } else if size <= ROUNDING * largest(buffers.solutions[own].iter().copied()) {
                    // Where the true solution has zeros, the elementwise test may never pass.
                    let [residual, bound] =
                        [residual, bound].map(|values| [largest(values.iter().copied())]);
                    if !is_within(&residual, &bound, 4.0 * tolerance) {
                        return Ok(false);
                    }
                    *last = None;
                }
            }
            if open.iter().all(Option::is_none) {
                break;
            }
        }
        Ok(largest(buffers.solutions.iter().copied()).is_finite())
    }

    /// Overwrites the residuals on the way.
    fn measure_bounds(&self, buffers: &mut Buffers) -> TileResult {
        let Buffers { solutions, residuals: sizes, bounds, .. } = buffers;
        sizes.iter_mut().zip(&**solutions).for_each(|(size, value)| *size = value.abs());
        bounds.fill(0.0);
        let (sizes, bounds) = (self.columns_of(sizes).into_view(), self.columns_of(bounds));
        self.subtract(Residual::new(self.left(), sizes, bounds)?.of_magnitudes())
    }

    /// The matrix as it multiplies the solutions.
    fn left(&self) -> View<'_, f64, 2> {
        self.matrix.permute(if self.plan.params.transposed { [1, 0] } else { [0, 1] })
    }

    /// Solves for the residuals in `f32`, each divided by a power of two that brings it into range.
    /// Returns those powers, unless the solve failed.
    fn correct(&self, buffers: &mut Buffers) -> TileResult<Option<[f64; MOST_SIDES]>> {
        let (order, mut scales, mut status) = (self.plan.params.order, [1.0; _], [SolveStatus::Ok]);
        for (side, (residual, correction)) in
            buffers.residuals.chunks(order).zip(buffers.corrections.chunks_mut(order)).enumerate()
        {
            let exponent = largest(residual.iter().copied()).to_bits() >> 52;
            scales[side] = f64::from_bits(exponent.clamp(1, 2045) << 52);
            let inverse = 1.0 / scales[side];
            correction
                .iter_mut()
                .zip(residual)
                .for_each(|(narrow, value)| *narrow = (value * inverse) as f32);
        }
        self.nest.run(self.pace, buffers.scratch, &mut |context| {
            let sides = self.columns_of(buffers.corrections).insert_axes(0);
            self.plan.correction.run_each(self.factors, self.pivots, sides, &mut status, context)
        })?;
        Ok(status[0].is_ok().then_some(scales))
    }

    fn subtract(&self, vertex: Residual<f64>) -> TileResult {
        let (plan, mut vertex) = (self.plan, Some(vertex));
        let nanos =
            self.matrix.len() as f64 * (ELEMENT_NANOS + plan.sides() as f64 * PRODUCT_NANOS);
        self.nest.run(self.pace, &mut [], &mut |context| {
            context.open(0)?.1.run(&plan.residual, Slots::empty(plan.row_slots), &mut |_, set| {
                set.split(vertex.take().expect("the program has one set"), plan.level(), nanos)
            })
        })
    }

    /// Whether every element is zero or rounds to a normal `f32`.
    fn fits_f32(&self) -> TileResult<bool> {
        let lines = self.matrix.permute(if self.matrix.has_dense_rows() { [0, 1] } else { [1, 0] });
        let order = self.plan.params.order;
        for line in 0..order {
            if (0..order)
                .any(|at| lines[[line, at]] != 0.0 && !(lines[[line, at]] as f32).is_normal())
            {
                return Ok(false);
            }
            self.pace.spend(order as f64 * ELEMENT_NANOS)?;
        }
        Ok(true)
    }

    fn factor(&self, buffers: &mut Buffers) -> TileResult<Status> {
        let mut status = [Status::default()];
        self.nest.run(self.pace, buffers.scratch, &mut |context| {
            let outputs = OutputsOf::new(
                ViewMut::new(buffers.factors, self.factors.shape())?,
                buffers.pivots,
                &mut status,
            );
            self.plan.fallback_factor.run(self.matrix.insert_axes(0), outputs, context)
        })?;
        Ok(status[0])
    }

    fn solve_directly(
        &self,
        sides: View<f64, 2>,
        buffers: &mut Buffers,
    ) -> TileResult<SolveStatus> {
        let mut status = [SolveStatus::Ok];
        self.load(sides, buffers.solutions)?;
        self.nest.run(self.pace, buffers.scratch, &mut |context| {
            let (factors, sides) = (
                View::new(buffers.factors, self.factors.shape())?,
                self.columns_of(buffers.solutions),
            );
            self.plan.fallback_solve.run_each(
                factors,
                buffers.pivots,
                sides.insert_axes(0),
                &mut status,
                context,
            )
        })?;
        Ok(status[0])
    }
}

/// The largest magnitude, or NaN if there is one.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    f64::from_bits(values.fold(0, |largest, value| value.abs().to_bits().max(largest)))
}

/// Whether every residual is within `tolerance` times its bound, which is finite.
fn is_within(residuals: &[f64], bounds: &[f64], tolerance: f64) -> bool {
    residuals
        .iter()
        .zip(bounds)
        .all(|(residual, bound)| bound.is_finite() && residual.abs() <= tolerance * bound.abs())
}
