//! Checks a caller's tensors, and puts their axes in the order that tiles use.

use super::{Added, Epilogue, Factor, Operands, run};
use crate::conv::params::{Layout, Pass};
use crate::conv::plan::Plan;
use crate::conv::plan::axes::Axes;
use crate::conv::plan::partition::Method;
use crate::conv::weight::{Given, Weight};
use crate::{ArgumentError, Context, Element, Floats, FloatsMut, Result};

/// Gives a view of the plan's rank its missing spatial axes, as `[outer, three axes, channel]`.
macro_rules! checked {
    ($plan:expr, $name:expr, $view:expr, $shape:expr) => {{
        ArgumentError::check_shape($name, $view.shape(), $shape)?;
        $view.permute($plan.axis_order())
    }};
}

/// A slice as the `bias` argument of a call. A `&Vec` or an array's reference will do too.
///
/// ```
/// use tilekit::conv::{self, Axis, Layout, Params};
/// use tilekit::{Options, View};
///
/// let params = Params::new(Layout::ChannelsFirst, 1, 1, 1, &[Axis::new(2, 1)]);
/// let input = View::new(&[1.0f32, 2.0], params.input_dims::<3>()?)?;
/// let weight = View::new(&[10.0f32], params.weight_dims()?)?;
/// let output: Vec<f32> = conv::forward(&params, input, weight, conv::bias(&[0.5f32]), &Options::new())?;
/// assert_eq!(output, [10.5, 20.5]);
/// # Ok::<(), tilekit::Error>(())
/// ```
pub fn bias<T: Element>(values: &[T]) -> Option<Floats<'_, 1>> {
    Some(values.into())
}

/// A slice as the `grad_bias` argument of [`Plan::weight_grad`].
pub fn bias_mut<T: Element>(values: &mut [T]) -> Option<FloatsMut<'_, 1>> {
    Some(values.into())
}

impl Plan {
    /// Computes `output` from `input`, `weight` and, if the parameters have one, a `bias` with a
    /// value for each output channel. Each tensor may have its own element type.
    ///
    /// # Errors
    /// If the plan is for another pass, a shape or the presence of the bias differs from the
    /// parameters, the weights are not in the planned form, or the scratch is too short.
    pub fn forward<'a, const N: usize>(
        &self,
        input: impl Into<Floats<'a, N>>,
        weight: impl Into<Weight<'a, N>>,
        bias: Option<Floats<'a, 1>>,
        output: impl Into<FloatsMut<'a, N>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.check_call(Pass::Forward, N, bias.is_some())?;
        let (input, output) = (input.into().insert_axes(N), output.into().insert_axes(N));
        self.run_data(
            ("input", input),
            weight.into().widened(),
            bias,
            ("output", output),
            Epilogue::default(),
            context,
        )
    }

    /// Computes `grad_input` from `grad_output` and the forward pass's `weight`. This is also
    /// transposed convolution, for which `bias` has a value for each channel of `grad_input`.
    ///
    /// # Errors
    /// As for [`forward`](Self::forward).
    pub fn input_grad<'a, const N: usize>(
        &self,
        grad_output: impl Into<Floats<'a, N>>,
        weight: impl Into<Weight<'a, N>>,
        bias: Option<Floats<'a, 1>>,
        grad_input: impl Into<FloatsMut<'a, N>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.check_call(Pass::InputGrad, N, bias.is_some())?;
        let (from, to) = (grad_output.into().insert_axes(N), grad_input.into().insert_axes(N));
        self.run_data(
            ("grad_output", from),
            weight.into().widened(),
            bias,
            ("grad_input", to),
            Epilogue::default(),
            context,
        )
    }

    /// Computes `grad_weight` and, if the parameters have a bias, `grad_bias`. Both are
    /// overwritten, not added to.
    ///
    /// # Errors
    /// As for [`forward`](Self::forward).
    pub fn weight_grad<'a, const N: usize>(
        &self,
        input: impl Into<Floats<'a, N>>,
        grad_output: impl Into<Floats<'a, N>>,
        grad_weight: impl Into<FloatsMut<'a, N>>,
        grad_bias: Option<FloatsMut<'a, 1>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.check_call(Pass::WeightGrad, N, grad_bias.is_some())?;
        let inputs = [input.into().insert_axes(N), grad_output.into().insert_axes(N)];
        self.run_weight_grad(inputs, grad_weight.into().insert_axes(N), grad_bias, context)
    }

    fn check_call(&self, pass: Pass, rank: usize, bias: bool) -> Result<(), ArgumentError> {
        if pass != self.params.pass {
            return Err(ArgumentError::mismatch(
                "the plan's pass",
                self.params.pass.name(),
                pass.name(),
            ));
        }
        match (bias, self.params.bias) {
            (true, false) => {
                Err(ArgumentError::mismatch("bias", "one", "none, as in the parameters"))
            }
            (false, true) => {
                Err(ArgumentError::mismatch("bias", "none", "one, as in the parameters"))
            }
            _ => self.params.check_rank(rank),
        }
    }

    /// Where `[outer, depth, height, width, channel]` are in a view padded to five axes.
    fn axis_order(&self) -> [usize; 5] {
        match (self.params.layout, self.params.axes.len()) {
            (Layout::ChannelsFirst, 1) => [0, 3, 4, 2, 1],
            (Layout::ChannelsFirst, 2) => [0, 4, 2, 3, 1],
            (Layout::ChannelsFirst, _) => [0, 2, 3, 4, 1],
            (Layout::ChannelsLast, 1) => [0, 3, 4, 1, 2],
            (Layout::ChannelsLast, 2) => [0, 4, 1, 2, 3],
            (Layout::ChannelsLast, _) => [0, 1, 2, 3, 4],
        }
    }

    /// Where `[repeat, batch, field…, column]` are in `[batch, field…, group, channel]`.
    fn result_order(&self) -> [usize; 6] {
        let [repeat, column] = self.lowering.method().arrange(4, 5);
        Axes { repeat, middle: [0, 1, 2, 3], column }.into_array()
    }

    /// Where `[repeat, four axes, column]` are in `[group, out, kernel…, in]`.
    fn weight_order(&self) -> [usize; 6] {
        let (outs, ins) = if self.params.pass == Pass::InputGrad { (5, 1) } else { (1, 5) };
        let [repeat, column] = self.lowering.method().arrange(0, outs);
        Axes { repeat, middle: self.lowering.problem.filter_order(ins, [2, 3, 4]), column }
            .into_array()
    }

    /// The groups, and the channels of one.
    fn grouped(&self, channels: usize) -> [usize; 2] {
        [self.params.groups, channels / self.params.groups]
    }

    pub(crate) fn checked_weights<'a>(&self, weights: Floats<'a, 5>) -> Result<Floats<'a, 6>> {
        let weights = checked!(self, "weight", weights, self.shapes.weights);
        Ok(weights
            .split_axis(0, self.grouped(self.params.out_channels))
            .permute(self.weight_order()))
    }

    /// The source and the result come with the names that the caller knows them by.
    pub(in crate::conv) fn run_data(
        &self,
        (source_name, source): (&'static str, Floats<'_, 5>),
        weights: Given<'_, 5>,
        bias: Option<Floats<'_, 1>>,
        (result_name, result): (&'static str, FloatsMut<'_, 5>),
        Epilogue { added, activation }: Epilogue<'_, 5>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let problem = &self.lowering.problem;
        let (input, output) = (self.shapes.input, self.shapes.output);
        let (from, to) =
            if problem.pass == Pass::InputGrad { (output, input) } else { (input, output) };
        let source = checked!(self, source_name, source, from);
        let factor = self.factor(weights)?;
        let channels = [problem.groups, problem.outs];
        if let Some(bias) = bias {
            ArgumentError::check_shape("bias", bias.shape(), [problem.groups * problem.outs])?;
        }
        let result = checked!(self, result_name, result, to);
        let added = match added {
            Added::Nothing => Added::Nothing,
            Added::Output => Added::Output,
            Added::Residual(residual) => {
                let residual = checked!(self, "residual", residual, to);
                Added::Residual(residual.split_axis(4, channels).permute(self.result_order()))
            }
        };
        let operands = Operands {
            source: source.split_axis(4, [problem.groups, problem.ins]),
            factor,
            bias: bias.map(|bias| {
                bias.split_axis(0, channels).permute(self.lowering.method().arrange(0, 1))
            }),
            output: result.split_axis(4, channels).permute(self.result_order()),
            bias_output: None,
            epilogue: Epilogue { added, activation },
        };
        run(self, operands, context)
    }

    fn run_weight_grad(
        &self,
        [input, gradient]: [Floats<'_, 5>; 2],
        weights: FloatsMut<'_, 5>,
        bias: Option<FloatsMut<'_, 1>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let input = checked!(self, "input", input, self.shapes.input);
        let gradient = checked!(self, "grad_output", gradient, self.shapes.output);
        let weights = checked!(self, "grad_weight", weights, self.shapes.weights);
        if let Some(bias) = &bias {
            ArgumentError::check_shape("grad_bias", bias.shape(), [self.params.out_channels])?;
        }
        let channels = self.grouped(self.params.out_channels);
        let problem = &self.lowering.problem;
        let (mut gradient, mut weights) =
            (gradient.split_axis(4, channels), weights.split_axis(0, channels));
        if self.lowering.partition.method == Method::Broadcast {
            let mut shape = gradient.shape();
            shape[4] = problem.groups;
            (gradient, weights) = (gradient.broadcast(shape), weights.permute([5, 1, 2, 3, 4, 0]));
        }
        let operands = Operands {
            source: input.split_axis(4, [problem.groups, problem.ins]),
            factor: Factor::Plain(gradient.permute(self.result_order())),
            bias: None,
            epilogue: Epilogue::default(),
            output: weights.permute(self.weight_order()),
            bias_output: bias.map(|bias| {
                bias.split_axis(0, channels).permute(self.lowering.method().arrange(0, 1))
            }),
        };
        run(self, operands, context)
    }
}
