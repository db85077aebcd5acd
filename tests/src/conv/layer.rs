//! The tensors of one pass, in any layout, behind channels-first values.

use arbitrary::Unstructured;
use tilekit::conv::{self, LayerParams, Layout, Params, Pass, Plan, Weight};
use tilekit::{Context, ElementType, Floats, FloatsMut, Options};

use super::reference::{self, roles, shapes};
use crate::cases;
use crate::runs::shuffled;
use crate::tensor::{Tensor, arbitrary_strides, strides};

/// The operands of one pass, and poisoned room for its results.
#[derive(Clone)]
pub struct Layer {
    params: Params,
    /// The first operand, the second, and the result, indexed channels-first.
    tensors: [Tensor<5>; 3],
    /// The bias or its gradient.
    bias: Tensor<1>,
}

/// Where each axis of the layout is in a channels-first shape.
fn order(params: &Params) -> [usize; 5] {
    let mut order = [0, 1, 2, 3, 4];
    if params.layout == Layout::ChannelsLast {
        order[1..params.axes.len() + 2].rotate_left(1);
    }
    order
}

/// What a layer object adds to its sums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Added {
    Nothing,
    Output,
    /// One with the output's type and strides.
    Residual,
    /// One of `bf16`, channels first.
    OtherResidual,
}

/// Evaluates `$body` with `$narrow!` dropping the axes of a view that are past the rank of `$params`.
macro_rules! at_rank {
    ($params:expr, |$narrow:ident| $body:expr) => {
        at_rank!(@ ($) $params, $narrow, $body)
    };
    (@ ($d:tt) $params:expr, $narrow:ident, $body:expr) => {
        match $params.axes.len() {
            1 => {
                macro_rules! $narrow { ($d view:expr) => { $d view.index_axis::<4>(4, 0).index_axis::<3>(3, 0) }; }
                $body
            }
            2 => {
                macro_rules! $narrow { ($d view:expr) => { $d view.index_axis::<4>(4, 0) }; }
                $body
            }
            _ => {
                macro_rules! $narrow { ($d view:expr) => { $d view }; }
                $body
            }
        }
    };
}

/// Runs any pass on views padded to five axes. `bias` is read or written as the pass demands.
pub fn call(
    plan: &Plan,
    [first, second]: [Floats<5>; 2],
    bias: Option<FloatsMut<1>>,
    result: FloatsMut<5>,
    context: &mut Context,
) -> tilekit::Result<()> {
    at_rank!(plan.params(), |narrow| {
        let (first, second, result) = (narrow!(first), narrow!(second), narrow!(result));
        if plan.params().pass == Pass::WeightGrad {
            return plan.weight_grad(first, second, result, bias, context);
        }
        let reused =
            plan.params().reuse_weight.then(|| plan.transform_weight(second)).transpose()?;
        let weights = reused.as_ref().map_or(Weight::from(second), Weight::from);
        let bias = bias.map(FloatsMut::into_view);
        match plan.params().pass {
            Pass::Forward => plan.forward(first, weights, bias, result, context),
            _ => plan.input_grad(first, weights, bias, result, context),
        }
    })
}

impl Layer {
    /// Row-major tensors in the layout of `params`, all of one type.
    pub fn dense(params: &Params, element_type: ElementType) -> Self {
        let shapes = roles(params.pass).map(|role| shapes(params)[role]);
        let tensor =
            |shape| Tensor::poisoned(element_type, shape, strides(shape, order(params), [0; 5]));
        let channels =
            if params.pass == Pass::InputGrad { params.in_channels } else { params.out_channels };
        Self {
            params: params.clone(),
            tensors: shapes.map(tensor),
            bias: Tensor::dense(element_type, [channels]),
        }
    }

    /// Tensors of any types, now and then with any strides.
    pub fn arbitrary(params: &Params, u: &mut Unstructured) -> arbitrary::Result<Self> {
        let mut layer = Self::dense(params, ElementType::F32);
        for tensor in &mut layer.tensors {
            let (shape, mut strides) = (tensor.view().shape(), tensor.view().strides());
            if u.ratio(1, 4)? {
                strides = arbitrary_strides(u, shape, false)?;
            }
            let element_type =
                if u.arbitrary()? { cases::element_type(u)? } else { ElementType::F32 };
            *tensor = Tensor::poisoned(element_type, shape, strides);
        }
        layer.bias = Tensor::poisoned(
            cases::element_type(u)?,
            layer.bias.view().shape(),
            [u.int_in_range(1..=2)?],
        );
        Ok(layer)
    }

    /// The lengths of the first operand, the second, and the bias.
    pub fn lens(&self) -> [usize; 3] {
        [self.tensors[0].view().len(), self.tensors[1].view().len(), self.bias.view().len()]
    }

    /// Rounds channels-first values into the operands. `bias` matters only if the pass reads one.
    #[must_use]
    pub fn holding(self, first: &[f32], second: &[f32], bias: &[f32]) -> Self {
        let Self { params, tensors: [a, b, result], bias: room } = self;
        let bias =
            if params.bias && params.pass != Pass::WeightGrad { room.holding(bias) } else { room };
        Self { params, tensors: [a.holding(first), b.holding(second), result], bias }
    }

    /// The stored values of the two operands and the bias.
    pub fn operands(&self) -> [Vec<f64>; 3] {
        [self.tensors[0].values(), self.tensors[1].values(), self.bias.values()]
    }

    /// What the reference makes of the operands.
    pub fn expected(&self) -> Vec<f64> {
        let [first, second, bias] = self.operands();
        reference::convolve(&self.params, &first, &second, &bias)
    }

    /// A copy of the layer after a run.
    #[must_use]
    pub fn after(&self, plan: &Plan, context: &mut Context) -> Self {
        let (mut layer, order) = (self.clone(), order(&self.params));
        let [first, second, result] = &mut layer.tensors;
        let operands = [first.view().permute(order), second.view().permute(order)];
        let bias = self.params.bias.then(|| layer.bias.view_mut());
        call(plan, operands, bias, result.view_mut().permute(order), context).unwrap();
        layer
    }

    /// A copy of the layer after a run of a layer object, on two threads. `addend` is channels-first.
    pub(super) fn after_object(
        &self,
        settings: &LayerParams,
        options: &Options,
        added: Added,
        addend: &[f32],
    ) -> Self {
        let (mut layer, order) = (self.clone(), order(&self.params));
        let [input, weight, result] = &mut layer.tensors;
        let residual = match added {
            Added::OtherResidual => Tensor::dense(ElementType::Bf16, result.view().shape()),
            _ => result.clone(),
        };
        let residual = residual.holding(addend);
        if added == Added::Output {
            *result = residual.clone();
        }
        at_rank!(self.params, |narrow| {
            let [input, weight, residual] =
                [&*input, &*weight, &residual].map(|tensor| narrow!(tensor.view().permute(order)));
            let (output, bias) = (
                narrow!(result.view_mut().permute(order)),
                self.params.bias.then(|| self.bias.view()),
            );
            let object = conv::Layer::new(settings, weight, bias, options).unwrap();
            assert_eq!(object.output_dims(input.shape()), Ok(output.shape()));
            let run =
                shuffled(
                    object.scratch_bytes(input.shape()).unwrap(),
                    2,
                    1,
                    |context| match added {
                        Added::Nothing => object.run(input, output, context),
                        Added::Output => object.accumulate(input, output, context),
                        _ => object.run_with_residual(input, residual, output, context),
                    },
                );
            run.unwrap();
        });
        layer
    }

    /// The results in the order of the reference, each with the type that it is stored in.
    pub fn results(&self) -> Vec<(f64, ElementType)> {
        let typed = |values: Vec<f64>, element_type| {
            values.into_iter().map(move |value| (value, element_type))
        };
        let mut results: Vec<_> =
            typed(self.tensors[2].values(), self.tensors[2].view().element_type()).collect();
        if self.params.bias && self.params.pass == Pass::WeightGrad {
            results.extend(typed(self.bias.values(), self.bias.view().element_type()));
        }
        results
    }

    /// The results alone.
    pub fn values(&self) -> Vec<f64> {
        self.results().into_iter().map(|(value, _)| value).collect()
    }

    /// The memory of the results, gaps included.
    pub fn bytes(&self) -> [&[u8]; 2] {
        [self.tensors[2].bytes(), self.bias.bytes()]
    }
}
