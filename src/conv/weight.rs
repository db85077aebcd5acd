//! Weights that are transformed once and used in many runs.

use std::fmt;

use tilekit_codelets::conv::{PANEL_GRAIN, WinogradTile};

use super::params::{Layout, Pass};
use super::plan::Plan;
use super::plan::axes::Axes;
use super::plan::partition::Method;
use super::run::Factor;
use super::run::panels::pack_weights;
use crate::plan::sizes::product;
use crate::schedule::{Set, zeroed};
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
/// They serve every plan with the same pass, layout, weight shape, flips and instruction set, whatever
/// its batch, field and threads. But a pinned method, a Winograd method or a very tight memory limit
/// may need a form of its own.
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
    /// The methods that share the direct one's panels count as that.
    method: Method,
    weights: Axes<usize>,
    tiles: [WinogradTile; 2],
    shape: [usize; 7],
    flips: Axes<bool>,
}

impl Form {
    /// Why weights of this form do not serve a plan that needs the `wanted` one.
    fn difference(&self, wanted: &Self) -> Option<ArgumentError> {
        let refuse =
            |argument, found, expected| Some(ArgumentError::mismatch(argument, found, expected));
        let other = |found| refuse("weight", found, "those of this plan");
        if self.pass != wanted.pass {
            refuse("the pass of the transformed weight", self.pass.name(), wanted.pass.name())
        } else if self.layout != wanted.layout {
            refuse("the layout of the transformed weight", self.layout.name(), wanted.layout.name())
        } else if self.method != wanted.method {
            refuse("the method of the transformed weight", self.method.name(), wanted.method.name())
        } else if self.weights != wanted.weights {
            other(
                "weights transformed for another kind of plan, with another weight shape or groups",
            )
        } else if self.flips != wanted.flips {
            other("weights transformed for another kind of plan, with other flips")
        } else if self != wanted {
            other(
                "weights transformed for another kind of plan, with another instruction set or dilation",
            )
        } else {
            None
        }
    }
}

impl TransformedWeight {
    pub(super) fn serve(&self, plan: &Plan) -> bool {
        self.form == plan.form()
    }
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

    pub(super) fn transform(&self, weights: Floats<'_, 5>) -> Result<TransformedWeight> {
        if !self.params.reuse_weight {
            return Err(ArgumentError::mismatch("reuse_weight", "false", "true").into());
        }
        let (weights, form) = (self.checked_weights(weights)?, self.form());
        let mut values = zeroed::<f32>(product(&form.shape).saturating_add(PANEL_GRAIN))?;
        let start = (values.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % PANEL_GRAIN;
        let panels = (&mut values[start..][..product(&form.shape)], form.shape);
        Set::unwatched(&mut |set| {
            pack_weights(
                &self.lowering,
                &self.lowering.problem.whole(),
                weights,
                (panels.0, panels.1),
                set,
            )
        })?;
        Ok(TransformedWeight { form, values, start })
    }

    fn form(&self) -> Form {
        let lowering = &self.lowering;
        let whole = lowering.problem.whole();
        let ranges = lowering.in_weights(&whole);
        Form {
            pass: self.params.pass,
            layout: self.params.layout,
            method: match lowering.method() {
                Method::Pointwise | Method::Spatial => Method::Direct,
                method => method,
            },
            weights: ranges.lens(),
            tiles: lowering.tiles(),
            shape: lowering.packed_shape(&whole),
            flips: lowering.weight_flips(),
        }
    }

    pub(super) fn factor<'a>(&self, weights: Given<'a, 5>) -> Result<Factor<'a>> {
        let (found, expected) = match (weights, self.params.reuse_weight) {
            (Given::Plain(view), false) => return Ok(Factor::Plain(self.checked_weights(view)?)),
            (Given::Transformed(TransformedWeight { form, values, start }), true) => {
                let Some(difference) = form.difference(&self.form()) else {
                    let panels = &values[*start..][..product(&form.shape)];
                    return Ok(Factor::Packed(View::new(panels, form.shape)?));
                };
                return Err(difference.into());
            }
            (Given::Plain(_), true) => ("a view", "transformed weights, since reuse_weight is set"),
            (Given::Transformed(_), false) => {
                ("transformed weights", "a view, since reuse_weight is not set")
            }
        };
        Err(ArgumentError::mismatch("weight", found, expected).into())
    }
}
