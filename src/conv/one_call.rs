//! The forms that plan, allocate and run in one call.

use super::params::{Params, Pass};
use super::plan::Plan;
use crate::plan::sizes::product;
use crate::schedule::zeroed_numbers;
use crate::{ArgumentError, Element, Floats, Options, Result, ViewMut};

fn plan(params: &Params, pass: Pass, bias: bool, rank: usize, options: &Options) -> Result<Plan> {
    let refuse =
        |argument, found, expected| Err(ArgumentError::mismatch(argument, found, expected).into());
    if params.pass != Pass::Forward && params.pass != pass {
        return refuse("pass", params.pass.name(), pass.name());
    }
    if params.bias && !bias {
        return refuse("bias", "none", "one, as in the parameters");
    }
    if params.reuse_weight {
        return refuse("reuse_weight", "true", "false, since one call keeps no weights");
    }
    let plan = Plan::new(&params.clone().pass(pass).bias(bias), options)?;
    plan.params.check_rank(rank)?;
    Ok(plan)
}

/// Allocates a row-major tensor, and has `fill` write it.
fn computed<T: Element, const N: usize>(
    shape: [usize; 5],
    fill: impl FnOnce(ViewMut<'_, T, N>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut values = zeroed_numbers(product(&shape))?;
    fill(ViewMut::new(&mut values, std::array::from_fn(|axis| shape[axis]))?)?;
    Ok(values)
}

/// The output, row-major in the shape of [`Params::output_shape`].
///
/// The one-call forms take the pass and the presence of a bias from the call, so `params` may
/// keep their defaults for both. They refuse parameters that ask for another gradient, for a bias
/// that is not given, or for [`reuse_weight`](Params::reuse_weight).
///
/// # Errors
/// As for [`Plan::new`] and [`Plan::forward`], or if allocation fails.
pub fn forward<'a, T: Element, const N: usize>(
    params: &Params,
    input: impl Into<Floats<'a, N>>,
    weight: impl Into<Floats<'a, N>>,
    bias: Option<Floats<'a, 1>>,
    options: &Options,
) -> Result<Vec<T>> {
    let (input, weight): (Floats<N>, Floats<N>) = (input.into(), weight.into());
    let plan = plan(params, Pass::Forward, bias.is_some(), N, options)?;
    computed(plan.shapes.output, |output| {
        plan.forward(input, weight, bias, output, &mut plan.scratch()?.one_call(options)?)
    })
}

/// The input's gradient, or a transposed convolution, row-major in the shape of
/// [`Params::input_shape`].
///
/// # Errors
/// As for [`Plan::new`] and [`Plan::input_grad`], or if allocation fails.
pub fn input_grad<'a, T: Element, const N: usize>(
    params: &Params,
    grad_output: impl Into<Floats<'a, N>>,
    weight: impl Into<Floats<'a, N>>,
    bias: Option<Floats<'a, 1>>,
    options: &Options,
) -> Result<Vec<T>> {
    let (gradient, weight): (Floats<N>, Floats<N>) = (grad_output.into(), weight.into());
    let plan = plan(params, Pass::InputGrad, bias.is_some(), N, options)?;
    computed(plan.shapes.input, |output| {
        plan.input_grad(gradient, weight, bias, output, &mut plan.scratch()?.one_call(options)?)
    })
}

/// The weights' gradient, row-major in the shape of [`Params::weight_shape`], and the bias's.
///
/// # Errors
/// As for [`Plan::new`] and [`Plan::weight_grad`], or if allocation fails.
pub fn weight_grad<'a, T: Element, const N: usize>(
    params: &Params,
    input: impl Into<Floats<'a, N>>,
    grad_output: impl Into<Floats<'a, N>>,
    options: &Options,
) -> Result<(Vec<T>, Vec<T>)> {
    let (input, gradient): (Floats<N>, Floats<N>) = (input.into(), grad_output.into());
    let plan = plan(params, Pass::WeightGrad, true, N, options)?;
    let mut bias = zeroed_numbers(params.out_channels)?;
    let weights = computed(plan.shapes.weights, |output| {
        let bias = Some(bias.as_mut_slice().into());
        plan.weight_grad(input, gradient, output, bias, &mut plan.scratch()?.one_call(options)?)
    })?;
    Ok((weights, bias))
}
