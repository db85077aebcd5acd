//! The whole operation under arbitrary plans.

use arbitrary::{Result, Unstructured};
use tilekit::conv::{Params, Pass, Plan};
use tilekit::{Element, ElementType, bf16, f16};

use super::Layer;
use super::reference::{convolve, shapes};
use crate::cases::{self, Rng};
use crate::runs::{serially, shuffled};
use crate::tensor::rounding_error;

pub(super) fn signs(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| if rng.bool() { 1.0 } else { -1.0 }).collect()
}

pub(super) fn rounded(value: f64, element_type: ElementType) -> f64 {
    match element_type {
        ElementType::F16 => f16::narrow(value as f32).into(),
        ElementType::Bf16 => bf16::narrow(value as f32).into(),
        _ => (value as f32).into(),
    }
}

/// Any pass under any plan matches the reference: exactly on ±1 data, and within the rounding of
/// its sums on other data. Threads and the order of tiles change no bit.
pub fn check_operation(u: &mut Unstructured) -> Result<()> {
    let plan: Plan = u.arbitrary()?;
    let (params, layer) = (plan.params(), Layer::arbitrary(plan.params(), u)?);
    let (mut rng, exact) = (cases::rng(u)?, u.ratio(2, 3)?);
    let draw = if exact { signs } else { cases::normal };
    let mut values = layer.lens().map(|len| draw(&mut rng, len));
    if !exact && u.arbitrary()? {
        let operand = u.choose_index(3)?;
        cases::plant_special_values(u, &mut values[operand], 3)?;
    }
    let layer = layer.holding(&values[0], &values[1], &values[2]);
    let done = serially(plan.scratch_bytes(), |context| layer.after(&plan, context));
    let again = shuffled(plan.scratch_bytes(), u.int_in_range(1..=3)?, rng.u64(..), |context| {
        layer.after(&plan, context)
    });
    let describe = || format!("{params:#?}\n{plan}\n{}", plan.program());
    assert!(done.bytes() == again.bytes(), "the bits differ between runs of {}", describe());

    let (results, expected) = (done.results(), layer.expected());
    assert_eq!(results.len(), expected.len());
    if exact {
        for (at, (&(found, element_type), &expected)) in results.iter().zip(&expected).enumerate() {
            assert_eq!(found, rounded(expected, element_type), "element {at} of {}", describe());
        }
        return Ok(());
    }
    let [first, second, bias] =
        layer.operands().map(|values| values.into_iter().map(f64::abs).collect::<Vec<_>>());
    let magnitudes = convolve(params, &first, &second, &bias);
    // Padding is zero, and zero times an infinite factor is NaN.
    let meets_padding = second.iter().any(|value| !value.is_finite());
    for (at, &(found, element_type)) in results.iter().enumerate() {
        let (expected, magnitude) = (expected[at], magnitudes[at]);
        let bound = 2e-6 * magnitude + 1e-38;
        let right = if !expected.is_finite() {
            !found.is_finite()
        } else if !found.is_finite() {
            let overflows =
                magnitude > 1e38 || rounded(expected.abs() + bound, element_type).is_infinite();
            overflows || (meets_padding && found.is_nan())
        } else {
            (found - expected).abs() <= bound + rounding_error(element_type, found)
        };
        assert!(right, "element {at} is {found}, not {expected}, in {}", describe());
    }
    Ok(())
}

/// ⟨forward(x, w), g⟩ = ⟨x, input_grad(g, w)⟩ = ⟨w, weight_grad(x, g)⟩, exactly, without the reference.
pub fn check_adjoint(u: &mut Unstructured) -> Result<()> {
    let params = u.arbitrary::<Params>()?.bias(false).reuse_weight(false);
    let mut rng = cases::rng(u)?;
    let [gradient, input, weights] =
        shapes(&params).map(|shape| signs(&mut rng, shape.iter().product()));
    let mut products = Vec::new();
    for (pass, first, second, other) in [
        (Pass::Forward, &input, &weights, &gradient),
        (Pass::InputGrad, &gradient, &weights, &input),
        (Pass::WeightGrad, &input, &gradient, &weights),
    ] {
        let plan = Plan::arbitrary_for(&params.clone().pass(pass), u)?;
        let layer = Layer::dense(plan.params(), ElementType::F32).holding(first, second, &[]);
        let result = serially(plan.scratch_bytes(), |context| layer.after(&plan, context)).values();
        products.push(result.iter().zip(other).map(|(a, &b)| a * f64::from(b)).sum::<f64>());
    }
    assert!(
        products[0] == products[1] && products[0] == products[2],
        "{products:?} for {params:#?}"
    );
    Ok(())
}
