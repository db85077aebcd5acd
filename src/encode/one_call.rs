//! The forms that plan, allocate and run in one call.

use super::{
    Indices, IotaParams, IotaPlan, OneHotParams, OneHotPlan, OutOfRange, Scalar, Sequence,
};
use crate::plan::sizes::product;
use crate::schedule::zeroed_numbers;
use crate::{Options, Result, ViewMut};

/// A row of `classes` ones and zeros for each index.
///
/// # Errors
/// If an index is neither a class nor masked, or the output is too large.
pub fn one_hot<'a, T: Scalar>(
    indices: impl Into<Indices<'a>>,
    classes: usize,
    options: &Options,
) -> Result<Vec<T>> {
    let [on, off] = [1, 0].map(super::Value::Int);
    one_hot_with(indices, classes, OutOfRange::Error, on.to("on")?, off.to("off")?, options)
}

/// [`one_hot`] with a rule for indices that name no class, and any on and off values.
///
/// # Errors
/// If the rule refuses an index, or the output is too large.
pub fn one_hot_with<'a, T: Scalar>(
    indices: impl Into<Indices<'a>>,
    classes: usize,
    out_of_range: OutOfRange,
    on: T,
    off: T,
    options: &Options,
) -> Result<Vec<T>> {
    let indices = indices.into();
    let params = OneHotParams::new(indices.len(), classes, T::TYPE).out_of_range(out_of_range);
    let plan = OneHotPlan::new(&params, options)?;
    let mut output = zeroed_numbers(product(&params.output_shape()))?;
    let view = ViewMut::new(&mut output, params.output_shape())?;
    plan.run(indices, on, off, view, &mut plan.scratch()?.one_call(options)?)?;
    Ok(output)
}

/// The first `len` numbers of `sequence`.
///
/// # Errors
/// If [`Sequence::check`] fails, or the output is too large.
pub fn iota<T: Scalar>(sequence: Sequence, len: usize, options: &Options) -> Result<Vec<T>> {
    let plan = IotaPlan::new(&IotaParams::new(len, T::TYPE), options)?;
    sequence.check(T::TYPE, len)?;
    let mut output = zeroed_numbers(len)?;
    plan.run(sequence, &mut output[..], &mut plan.scratch()?.one_call(options)?)?;
    Ok(output)
}
