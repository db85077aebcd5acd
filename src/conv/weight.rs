//! Weights that are transformed once and used in many runs.

use std::fmt;

use tilekit_codelets::Worker;
use tilekit_codelets::conv::PANEL_GRAIN;

use super::params::{Layout, Pass};
use super::plan::Plan;
use super::plan::axes::Axes;
use super::plan::partition::Method;
use super::run::Factor;
use super::run::panels::{dense, pack};
use crate::plan::sizes::product;
use crate::schedule::zeroed;
use crate::{ArgumentError, Floats, Result, View};

/// The weights of a run. A view converts into this, and so does a [`&TransformedWeight`](TransformedWeight).
#[derive(Clone, Copy, Debug)]
pub struct Weight<'a, const N: usize>(Given<'a, N>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Given<'a, const N: usize> {
    Plain(Floats<'a, N>),
    Transformed(&'a TransformedWeight),
}

impl<'a, const N: usize, V: Into<Floats<'a, N>>> From<V> for Weight<'a, N> {
    fn from(view: V) -> Self {
        Self(Given::Plain(view.into()))
    }
}

impl<'a, const N: usize> From<&'a TransformedWeight> for Weight<'a, N> {
    fn from(weights: &'a TransformedWeight) -> Self {
        Self(Given::Transformed(weights))
    }
}

impl<'a, const N: usize> Weight<'a, N> {
    pub(super) fn widened(self) -> Given<'a, 5> {
        match self.0 {
            Given::Plain(view) => Given::Plain(view.insert_axes(N)),
            Given::Transformed(weights) => Given::Transformed(weights),
        }
    }
}

/// Weights as `f32` in the order that the kernels read, from [`Plan::transform_weight`].
///
/// They serve every plan with the same pass, layout, weight shape, flips, instruction set and
/// method, whatever its batch, field and threads.
#[derive(Clone)]
pub struct TransformedWeight {
    form: Form,
    values: Vec<f32>,
    /// Where the panels begin: on a cache line's boundary, until the weights are cloned.
    start: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Form {
    pass: Pass,
    layout: Layout,
    depthwise: bool,
    columns: usize,
    shape: [usize; 7],
    flips: Axes<bool>,
}

impl fmt::Debug for TransformedWeight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransformedWeight").field("pass", &self.form.pass).finish_non_exhaustive()
    }
}

impl Plan {
    /// Transforms `weight` for the runs of a plan whose parameters have
    /// [`reuse_weight`](super::Params::reuse_weight).
    ///
    /// # Errors
    /// If the parameters lack that, the shape differs from theirs, or allocation fails.
    pub fn transform_weight<'a, const N: usize>(
        &self,
        weight: impl Into<Floats<'a, N>>,
    ) -> Result<TransformedWeight> {
        self.params.check_rank(N)?;
        self.transform(weight.into().insert_axes(N))
    }

    fn transform(&self, weights: Floats<'_, 5>) -> Result<TransformedWeight> {
        if !self.params.reuse_weight {
            return Err(ArgumentError::mismatch("reuse_weight", "false", "true").into());
        }
        let (weights, form) = (self.checked_weights(weights)?, self.form());
        let mut values = zeroed::<f32>(product(&form.shape).saturating_add(PANEL_GRAIN))?;
        let start = (values.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % PANEL_GRAIN;
        pack(
            weights,
            form.flips,
            dense(&mut values[start..], form.shape)?,
            &mut |mut vertex, _| {
                vertex.run(self.level(), Worker::WHOLE);
                Ok(())
            },
        )?;
        Ok(TransformedWeight { form, values, start })
    }

    fn form(&self) -> Form {
        let lowering = &self.lowering;
        let ranges = lowering.in_weights(&lowering.problem.whole());
        Form {
            pass: self.params.pass,
            layout: self.params.layout,
            depthwise: lowering.method() == Method::Depthwise,
            columns: ranges.column.len(),
            shape: ranges.panel_shape(lowering.panel_width),
            flips: lowering.weight_flips(),
        }
    }

    pub(super) fn factor<'a>(&self, weights: Given<'a, 5>) -> Result<Factor<'a>> {
        let (found, expected) = match (weights, self.params.reuse_weight) {
            (Given::Plain(view), false) => return Ok(Factor::Plain(self.checked_weights(view)?)),
            (Given::Transformed(TransformedWeight { form, values, start }), true) => {
                if *form == self.form() {
                    let panels = &values[*start..][..product(&form.shape)];
                    return Ok(Factor::Packed(View::new(panels, form.shape)?));
                }
                ("weights transformed for another kind of plan", "those of this plan")
            }
            (Given::Plain(_), true) => ("a view", "transformed weights, since reuse_weight is set"),
            (Given::Transformed(_), false) => {
                ("transformed weights", "a view, since reuse_weight is not set")
            }
        };
        Err(ArgumentError::mismatch("weight", found, expected).into())
    }
}
