//! One-dimensional convolution with a bias, planned once for all three passes.

use std::sync::{Arc, Mutex};

use candle_core::{CpuStorage, CustomOp3, Device, Error, Layout, Result, Shape, Tensor};
use tilekit::conv::{Params, Pass, Plan};
use tilekit::{Context, Options, ViewMut};

use crate::view::{view, with_view};

/// A layer's plans and the scratch that they share.
#[derive(Clone)]
pub struct Conv1d(Arc<Plans>);

struct Plans {
    forward: Plan,
    input_grad: Plan,
    weight_grad: Plan,
    scratch: Mutex<Vec<u8>>,
}

impl Conv1d {
    /// Plans a channels-first layer.
    pub fn new(params: &Params) -> Result<Self> {
        let plan = |pass, bias| {
            Plan::new(&params.clone().pass(pass).bias(bias), &Options::new()).map_err(Error::wrap)
        };
        let forward = plan(Pass::Forward, true)?;
        let (input_grad, weight_grad) =
            (plan(Pass::InputGrad, false)?, plan(Pass::WeightGrad, true)?);
        let bytes =
            [&forward, &input_grad, &weight_grad].map(Plan::scratch_bytes).into_iter().max();
        let scratch = Mutex::new(vec![0; bytes.unwrap_or(0)]);
        Ok(Self(Arc::new(Plans { forward, input_grad, weight_grad, scratch })))
    }

    /// `input` is `[batch, in, frames]`, `weights` `[out, in / groups, taps]`, `bias` `[1, out, 1]`.
    pub fn apply(&self, input: &Tensor, weights: &Tensor, bias: &Tensor) -> Result<Tensor> {
        input.apply_op3(weights, bias, self.clone())
    }

    /// Lends a new output and the scratch to `run`.
    fn compute(
        &self,
        shape: &Shape,
        run: impl FnOnce(ViewMut<f32, 3>, &mut Context) -> tilekit::Result<()>,
    ) -> Result<Vec<f32>> {
        let mut values = vec![0.0; shape.elem_count()];
        let output = ViewMut::new(&mut values, shape.dims3()?.into()).map_err(Error::wrap)?;
        run(output, &mut Context::new(&mut self.0.scratch.lock().unwrap())).map_err(Error::wrap)?;
        Ok(values)
    }
}

impl CustomOp3 for Conv1d {
    fn name(&self) -> &'static str {
        "tilekit-conv1d"
    }

    fn cpu_fwd(
        &self,
        input: &CpuStorage,
        input_layout: &Layout,
        weights: &CpuStorage,
        weights_layout: &Layout,
        bias: &CpuStorage,
        bias_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (input, weights) = (view(input, input_layout)?, view(weights, weights_layout)?);
        let bias = view(bias, bias_layout)?.index_axis::<2>(2, 0).index_axis::<1>(0, 0);
        let plan = &self.0.forward;
        let shape = Shape::from(plan.params().output_shape().map_err(Error::wrap)?);
        let output = self.compute(&shape, |output, context| {
            plan.forward(input, weights, Some(bias.into()), output, context)
        })?;
        Ok((CpuStorage::F32(output), shape))
    }

    fn bwd(
        &self,
        input: &Tensor,
        weights: &Tensor,
        bias: &Tensor,
        _output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let mut of_bias = vec![0f32; bias.elem_count()];
        let (of_input, of_weights) = with_view(gradient, |gradient| {
            let of_input = with_view(weights, |weights| {
                self.compute(input.shape(), |result, context| {
                    self.0.input_grad.input_grad(gradient, weights, None, result, context)
                })
            })?;
            let of_weights = with_view(input, |input| {
                self.compute(weights.shape(), |result, context| {
                    let of_bias = Some(of_bias.as_mut_slice().into());
                    self.0.weight_grad.weight_grad(input, gradient, result, of_bias, context)
                })
            })?;
            Ok((of_input, of_weights))
        })?;
        let like =
            |values, of: &Tensor| Tensor::from_vec(values, of.shape(), &Device::Cpu).map(Some);
        Ok((like(of_input, input)?, like(of_weights, weights)?, like(of_bias, bias)?))
    }
}
