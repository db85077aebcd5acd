//! The factorization under any plan, against the reference.

use arbitrary::{Result, Unstructured};
use tilekit::lu::{Outputs, Params, Pivoting, Plan, Status};
use tilekit::{Context, ElementType};

use super::inputs;
use super::reference::{EPSILON, Matrix};
use crate::tensor::{Tensor, arbitrary_strides};
use crate::{cases, runs};

/// The outputs of one run.
#[derive(Clone)]
pub struct Results {
    /// The packed factors, or U.
    pub factors: Tensor<3>,
    /// L, if it is separate.
    pub lower: Option<Tensor<3>>,
    /// The row swaps.
    pub pivots: Vec<u32>,
    /// One per matrix.
    pub statuses: Vec<Status>,
}

impl Results {
    /// Outputs that show any element that is not written.
    pub fn new(params: &Params, factors: Tensor<3>, lower: Option<Tensor<3>>) -> Self {
        let poison = Status::new(Some(usize::MAX / 2 - 1), Pivoting::None, f32::NAN, f32::NAN);
        Self {
            factors,
            lower,
            pivots: vec![u32::MAX; params.batch * params.steps()],
            statuses: vec![poison; params.batch],
        }
    }

    /// Runs the plan on `input`, or without it in place.
    pub fn run(mut self, plan: &Plan, input: Option<&Tensor<3>>, context: &mut Context) -> Self {
        let mut outputs = Outputs::new(
            self.factors.view_mut().downcast().unwrap(),
            &mut self.pivots,
            &mut self.statuses,
        );
        if let Some(lower) = &mut self.lower {
            outputs = outputs.lower(lower.view_mut().downcast().unwrap());
        }
        match input {
            Some(input) => plan.run(input.view(), outputs, context).unwrap(),
            None => plan.run_in_place(outputs, context).unwrap(),
        }
        self
    }
}

/// One matrix of a batch.
pub fn item(tensor: &Tensor<3>, item: usize) -> Matrix {
    let view = tensor.view().index_axis::<2>(0, item);
    Matrix::from_fn(view.shape(), |row, column| view.get([row, column]).into())
}

/// Checks packed factors, and all that their status says of them. Returns the steps taken.
///
/// The bound is the textbook one for elimination in any order, `|P·A − L·U| ≤ k·ε·|L|·|U|`.
pub fn check_factors(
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
            !pivoted
                || !input.is_finite()
                || input.largest() * 2f64.powi(all as i32) >= f32::MAX.into()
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
    let underflow = 1.5e-45 * (all as f64 + upper.largest());
    for (at, (error, size)) in errors.values.iter().zip(&sizes.values).enumerate() {
        assert!(
            error.abs() <= (all + 2) as f64 * EPSILON * size + underflow,
            "element {at} is off by {error:e} of {size:e}"
        );
    }
    steps
}

/// Any plan, layout, type and values: right factors, and the same bits however the plan is run.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let plan: Plan = u.arbitrary()?;
    let (params, bytes) = (*plan.params(), plan.scratch_bytes());
    let (shape, square) = (params.shape(), [params.batch, params.rows, params.rows]);
    let blank = |u: &mut Unstructured, element_type, shape| {
        Ok(Tensor::poisoned(element_type, shape, arbitrary_strides(u, shape, false)?))
    };
    let element_type = cases::element_type(u)?;
    let (input, factors, lower) = (
        blank(u, element_type, shape)?,
        blank(u, ElementType::F32, shape)?,
        blank(u, ElementType::F32, square)?,
    );
    let (threads, seed) = (u.int_in_range(1..=4)?, u.arbitrary::<u8>()?.into());
    let matrices: Vec<_> = (0..params.batch)
        .map(|_| inputs::any(u, [params.rows, params.columns]))
        .collect::<Result<_>>()?;
    let input =
        input.holding(&matrices.iter().flat_map(|(values, _)| values.clone()).collect::<Vec<_>>());

    let packed = runs::serially(bytes, |context| {
        Results::new(&params, factors.clone(), None).run(&plan, Some(&input), context)
    });
    let widened: Vec<f32> = input.values().into_iter().map(|value| value as f32).collect();
    let separate = Results::new(&params, factors.clone().holding(&widened), Some(lower));
    let separate =
        runs::shuffled(bytes, threads, seed, |context| separate.run(&plan, None, context));
    assert_eq!(
        (&packed.pivots, &packed.statuses),
        (&separate.pivots, &separate.statuses),
        "{plan}"
    );
    let bits = |matrix: Matrix| -> Vec<u64> {
        matrix.values.iter().map(|value| if value.is_nan() { 1 } else { value.to_bits() }).collect()
    };
    for (index, &(_, exact)) in matrices.iter().enumerate() {
        let (factors, pivots) = (
            item(&packed.factors, index),
            &packed.pivots[index * params.steps()..][..params.steps()],
        );
        let steps = check_factors(
            &params,
            &item(&input, index),
            exact,
            &factors,
            pivots,
            packed.statuses[index],
        );
        let (lower, upper) = factors.split(steps);
        assert!(
            bits(item(separate.lower.as_ref().unwrap(), index)) == bits(lower),
            "L of item {index} differs: {plan}"
        );
        assert!(
            bits(item(&separate.factors, index)) == bits(upper),
            "U of item {index} differs: {plan}"
        );
    }
    let nans = vec![f32::NAN; widened.len()];
    assert!(packed.factors.holding(&nans).bytes() == factors.bytes(), "a gap was written: {plan}");
    Ok(())
}
