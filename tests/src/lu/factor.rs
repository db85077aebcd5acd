//! The factorization under any plan, against the reference.

use arbitrary::{Result, Unstructured};
use tilekit::Context;
use tilekit::View;
use tilekit::lu::{OutputsOf, Params, Pivoting, PlanOf, Status};

use super::inputs;
use super::precision::{Array, Precision, bits, in_either_type};
use super::reference::Matrix;
use crate::runs;

/// The outputs of one run.
#[derive(Clone)]
pub struct Results<T> {
    /// The packed factors, or U.
    pub factors: Array<T, 3>,
    /// L, if it is separate.
    pub lower: Option<Array<T, 3>>,
    /// The row swaps.
    pub pivots: Vec<u32>,
    /// One per matrix.
    pub statuses: Vec<Status>,
}

impl<T: Precision> Results<T> {
    /// Outputs that show any element that is not written.
    pub fn new(params: &Params, factors: Array<T, 3>, lower: Option<Array<T, 3>>) -> Self {
        let poison = Status::new(Some(usize::MAX / 2 - 1), Pivoting::None, f32::NAN, f32::NAN);
        Self {
            factors,
            lower,
            pivots: vec![u32::MAX; params.batch * params.steps()],
            statuses: vec![poison; params.batch],
        }
    }

    /// Runs the plan on `input`, or without it in place.
    pub fn run(
        mut self,
        plan: &PlanOf<T>,
        input: Option<View<T::Input, 3>>,
        context: &mut Context,
    ) -> Self {
        let mut outputs =
            OutputsOf::new(self.factors.view_mut(), &mut self.pivots, &mut self.statuses);
        if let Some(lower) = &mut self.lower {
            outputs = outputs.lower(lower.view_mut());
        }
        match input {
            Some(input) => plan.run(input, outputs, context).unwrap(),
            None => plan.run_in_place(outputs, context).unwrap(),
        }
        self
    }
}

/// Checks packed factors, and all that their status says of them. Returns the steps taken.
///
/// The bound is the textbook one for elimination in any order, `|P·A − L·U| ≤ k·ε·|L|·|U|`.
pub fn check_factors<T: Precision>(
    params: &Params,
    input: &Matrix,
    exact: bool,
    factors: &Matrix,
    pivots: &[u32],
    status: Status,
) -> usize {
    let (pivoted, all) = (params.pivoting == Pivoting::Partial, params.steps());
    for (step, &row) in pivots.iter().enumerate() {
        assert!(
            (step..if pivoted { params.rows } else { step + 1 }).contains(&(row as usize)),
            "pivot {step} is {row}"
        );
    }
    let steps = status.zero_pivot().filter(|_| !pivoted).unwrap_or(all);
    assert_eq!(status.stopped(), steps < all);
    assert_eq!(status.not_finite(), !input.is_finite());
    assert_eq!(status.overflowed(), input.is_finite() && !factors.is_finite());
    assert_eq!(status.is_ok(), factors.is_finite() && status.zero_pivot().is_none());
    assert_eq!(status.growth().is_some(), params.growth);
    if !factors.is_finite() {
        assert!(status.growth().is_none_or(f32::is_infinite));
        // Only large products overflow, and with pivoting they at most double in each step.
        assert!(
            !pivoted || !input.is_finite() || input.largest() * 2f64.powi(all as i32) >= T::MOST
        );
        return steps;
    }
    assert!(input.is_finite(), "NaN or an infinity was lost");
    assert_eq!(status.zero_pivot(), (0..all).find(|&step| factors[[step, step]] == 0.0));
    if let Some(growth) = status.growth() {
        let product = factors.largest_product(steps);
        assert_eq!(growth, if product == 0.0 { 1.0 } else { (product / input.largest()) as f32 });
    }
    if exact {
        assert_eq!(
            (factors.clone(), pivots.to_vec(), status.zero_pivot()),
            input.factor(0, params.pivoting)
        );
        return steps;
    }
    let (lower, upper) = factors.split(steps);
    assert!(!pivoted || lower.largest() <= 1.0, "a multiplier is {}", lower.largest());
    let (errors, sizes) =
        (input.swapped(0, pivots).minus(&lower.times(&upper)), lower.abs().times(&upper.abs()));
    // The reference's own errors count too.
    let rounding = T::ROUNDING + f64::ROUNDING;
    let underflow = 2.0 * T::LEAST * (all as f64 + upper.largest());
    for (at, (error, size)) in errors.values.iter().zip(&sizes.values).enumerate() {
        assert!(
            error.abs() <= (all + 2) as f64 * rounding * size + underflow || size.is_infinite(),
            "element {at} is off by {error:e} of {size:e}"
        );
    }
    steps
}

in_either_type! {
    /// Any plan, layout, type and values: right factors, and the same bits however the plan is run.
    check_in
}

fn check_in<T: Precision>(u: &mut Unstructured) -> Result<()> {
    let plan: PlanOf<T> = u.arbitrary()?;
    let (params, bytes) = (*plan.params(), plan.scratch_bytes());
    let (shape, square) = (params.shape(), [params.batch, params.rows, params.rows]);
    let (factors, lower) = (Array::<T, 3>::blank(u, shape)?, Array::blank(u, square)?);
    let (threads, seed) = (u.int_in_range(1..=4)?, u.arbitrary::<u8>()?.into());
    let (input, are_exact) = inputs::batch::<T>(u, shape)?;

    let packed = runs::serially(bytes, |context| {
        Results::new(&params, factors.clone(), None).run(&plan, Some(input.view()), context)
    });
    let separate = Results::new(&params, factors.holding(&input.array.values()), Some(lower));
    let separate =
        runs::shuffled(bytes, threads, seed, |context| separate.run(&plan, None, context));
    assert_eq!(
        (&packed.pivots, &packed.statuses),
        (&separate.pivots, &separate.statuses),
        "{plan}"
    );
    for (index, exact) in are_exact.into_iter().enumerate() {
        let (factors, pivots) = (
            packed.factors.item(index),
            &packed.pivots[index * params.steps()..][..params.steps()],
        );
        let steps = check_factors::<T>(
            &params,
            &input.array.item(index),
            exact,
            &factors,
            pivots,
            packed.statuses[index],
        );
        let (lower, upper) = factors.split(steps);
        assert!(
            bits(separate.lower.as_ref().unwrap().item(index).values) == bits(lower.values),
            "L of item {index} differs: {plan}"
        );
        assert!(
            bits(separate.factors.item(index).values) == bits(upper.values),
            "U of item {index} differs: {plan}"
        );
    }
    assert!(packed.factors.has_clean_gaps(), "a gap was written: {plan}");
    Ok(())
}
