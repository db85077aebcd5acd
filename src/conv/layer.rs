//! A layer that owns its weights, for inputs of any size.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::run::{Added, Epilogue, copy};
use super::weight::Given;
use super::{LayerParams, Params, Plan, TransformedWeight};
use crate::arrays::array_of;
use crate::schedule::zeroed;
use crate::{ArgumentError, Context, Floats, FloatsMut, Options, Result, View, ViewMut};

/// A convolution with its weights, bias and activation, for an inference engine.
///
/// It takes any batch and field size. The first run on a size makes a plan and, if that plan needs
/// the weights in a new form, packs them. Later runs on the calling thread allocate nothing.
/// Threads may share a layer, each with a [`Context`] of its own.
///
/// ```
/// use tilekit::conv::{Activation, Layer, LayerParams, Layout};
/// use tilekit::{Options, Scratch, View, ViewMut};
///
/// let params = LayerParams::new(Layout::ChannelsFirst).activation(Activation::RELU);
/// let layer = Layer::new(&params, View::new(&[1f32, -1.0], [1, 1, 2])?, None, &Options::new())?;
/// let input = View::new(&[3f32, 1.0, 4.0, 1.0], [1, 1, 4])?;
/// let (mut output, mut scratch) = ([0f32; 3], Scratch::new(layer.scratch_bytes(input.shape())?)?);
/// layer.run(input, ViewMut::new(&mut output, layer.output_dims(input.shape())?)?, &mut scratch.context())?;
/// assert_eq!(output, [2.0, 0.0, 3.0]);
/// # Ok::<(), tilekit::Error>(())
/// ```
pub struct Layer {
    params: LayerParams,
    options: Options,
    rank: usize,
    /// Axes past the rank have extent one, as in the other shapes here.
    weight_shape: [usize; 5],
    /// As they were given, to make each packed form from.
    weights: Vec<f32>,
    bias: Option<Vec<f32>>,
    /// The one that was used last comes first.
    prepared: Mutex<Vec<Arc<Prepared>>>,
}

/// What runs on one size of input need.
struct Prepared {
    input: [usize; 5],
    plan: Plan,
    weights: Arc<TransformedWeight>,
}

fn padded<const N: usize>(shape: [usize; N]) -> [usize; 5] {
    array_of(|axis| if axis < N { shape[axis] } else { 1 })
}

fn widened<const N: usize>(view: Floats<'_, N>, options: &Options) -> Result<Vec<f32>> {
    let mut values = zeroed(view.len())?;
    copy(options.level, view, ViewMut::new(&mut values, view.shape())?.into(), [false; N])?;
    Ok(values)
}

impl Layer {
    /// Copies `weight` and `bias`, which has a value for each output channel. The options hold for
    /// every plan that the layer makes.
    ///
    /// # Errors
    /// If the parameters are invalid or do not suit the weights' shape, the bias has another length,
    /// or allocation fails.
    pub fn new<'a, const N: usize>(
        params: &LayerParams,
        weight: impl Into<Floats<'a, N>>,
        bias: Option<Floats<'a, 1>>,
        options: &Options,
    ) -> Result<Self> {
        Self::of_rank(N, params, weight.into().insert_axes(N), bias, options)
    }

    fn of_rank(
        rank: usize,
        params: &LayerParams,
        weight: Floats<'_, 5>,
        bias: Option<Floats<'_, 1>>,
        options: &Options,
    ) -> Result<Self> {
        ArgumentError::check(rank >= 3, "rank of the weight", rank, "three, four or five axes")?;
        ArgumentError::check(params.max_plans > 0, "max_plans", params.max_plans, "at least 1")?;
        params.activation.checked()?;
        options.checked_threads()?;
        // No input is known yet, so the padding cannot be too much for it.
        let (weight_shape, [lower, upper]) = (weight.shape(), &params.padding);
        let unpadded = params.clone().padding(&vec![0; lower.len()], &vec![0; upper.len()]);
        let pass = unpadded.pass(&[1; 5][..rank], &weight_shape[..rank], false)?;
        pass.check_counts()?;
        for (index, axis) in pass.axes.iter().enumerate() {
            axis.check_kernel(index)?;
        }
        let outs = if params.transposed.is_some() { pass.in_channels } else { pass.out_channels };
        if let Some(bias) = bias {
            ArgumentError::check_shape("bias", bias.shape(), [outs])?;
        }
        Ok(Self {
            params: params.clone(),
            options: options.clone(),
            rank,
            weight_shape,
            weights: widened(weight, options)?,
            bias: bias.map(|bias| widened(bias, options)).transpose()?,
            prepared: Mutex::default(),
        })
    }

    /// The shape of the output for an input of this shape.
    ///
    /// # Errors
    /// If the input has another rank or other channels than the weights call for, or is too small or too large.
    pub fn output_dims<const N: usize>(&self, input: [usize; N]) -> Result<[usize; N]> {
        let pass = self.pass(N, padded(input))?;
        if self.params.transposed.is_some() { pass.input_dims() } else { pass.output_dims() }
    }

    /// The scratch that a run on an input of this shape needs. This prepares such a run.
    ///
    /// # Errors
    /// As for [`output_dims`](Self::output_dims) and [`Plan::new`], or if allocation fails.
    pub fn scratch_bytes<const N: usize>(&self, input: [usize; N]) -> Result<usize> {
        Ok(self.prepare(N, padded(input))?.plan.scratch_bytes())
    }

    /// A copy of the plan for an input of this shape, to print.
    ///
    /// # Errors
    /// As for [`scratch_bytes`](Self::scratch_bytes).
    pub fn plan<const N: usize>(&self, input: [usize; N]) -> Result<Plan> {
        Ok(self.prepare(N, padded(input))?.plan.clone())
    }

    /// `output = activation(convolution + bias)`. Each tensor may have its own element type.
    ///
    /// # Errors
    /// As for [`scratch_bytes`](Self::scratch_bytes), or if the output has another shape than
    /// [`output_dims`](Self::output_dims) gives, or the scratch is too short.
    pub fn run<'a, const N: usize>(
        &self,
        input: impl Into<Floats<'a, N>>,
        output: impl Into<FloatsMut<'a, N>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.apply(
            N,
            input.into().insert_axes(N),
            Added::Nothing,
            output.into().insert_axes(N),
            context,
        )
    }

    /// `output = activation(convolution + bias + residual)`.
    ///
    /// # Errors
    /// As for [`run`](Self::run), or if the residual's shape is not the output's.
    pub fn run_with_residual<'a, const N: usize>(
        &self,
        input: impl Into<Floats<'a, N>>,
        residual: impl Into<Floats<'a, N>>,
        output: impl Into<FloatsMut<'a, N>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let added = Added::Residual(residual.into().insert_axes(N));
        self.apply(N, input.into().insert_axes(N), added, output.into().insert_axes(N), context)
    }

    /// `output = activation(convolution + bias + output)`.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn accumulate<'a, const N: usize>(
        &self,
        input: impl Into<Floats<'a, N>>,
        output: impl Into<FloatsMut<'a, N>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        self.apply(
            N,
            input.into().insert_axes(N),
            Added::Output,
            output.into().insert_axes(N),
            context,
        )
    }

    fn apply(
        &self,
        rank: usize,
        input: Floats<'_, 5>,
        added: Added<'_, 5>,
        output: FloatsMut<'_, 5>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let Prepared { plan, weights, .. } = &*self.prepare(rank, input.shape())?;
        let bias = self.bias.as_deref().map(Floats::from);
        let epilogue = Epilogue { added, activation: self.params.activation };
        plan.run_data(
            ("input", input),
            Given::Transformed(weights),
            bias,
            ("output", output),
            epilogue,
            context,
        )
    }

    fn pass(&self, rank: usize, input: [usize; 5]) -> Result<Params> {
        ArgumentError::check(rank == self.rank, "rank of the input", rank, "that of the weight")?;
        let (input, layout) = (&input[..rank], self.params.layout);
        let pass = self.params.pass(input, &self.weight_shape[..rank], self.bias.is_some())?;
        let channels =
            if self.params.transposed.is_some() { pass.out_channels } else { pass.in_channels };
        let (batch, found, field) = layout.parts(input);
        ArgumentError::check_shape(
            "input",
            layout.shape(batch, found, field),
            layout.shape(batch, channels, field),
        )?;
        Ok(pass)
    }

    fn kept(&self) -> MutexGuard<'_, Vec<Arc<Prepared>>> {
        self.prepared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It plans and packs without the lock, so that a new size holds up no other thread.
    fn prepare(&self, rank: usize, input: [usize; 5]) -> Result<Arc<Prepared>> {
        let recall = |kept: &mut Vec<Arc<Prepared>>| {
            let at = kept.iter().position(|prepared| prepared.input == input)?;
            kept[..=at].rotate_right(1);
            Some(kept[0].clone())
        };
        if let Some(prepared) = recall(&mut self.kept()).filter(|_| rank == self.rank) {
            return Ok(prepared);
        }
        let plan = Plan::for_layer(&self.pass(rank, input)?, &self.options)?;
        let packed = |kept: &[Arc<Prepared>]| {
            kept.iter().find(|other| other.weights.serve(&plan)).map(|other| other.weights.clone())
        };
        let known = packed(&self.kept());
        let weights = match known {
            Some(weights) => weights,
            None => Arc::new(plan.transform(View::new(&self.weights, self.weight_shape)?.into())?),
        };
        let mut kept = self.kept();
        if let Some(prepared) = recall(&mut kept) {
            return Ok(prepared);
        }
        let prepared =
            Arc::new(Prepared { input, weights: packed(&kept).unwrap_or(weights), plan });
        kept.truncate(self.params.max_plans - 1);
        kept.insert(0, prepared.clone());
        Ok(prepared)
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layer")
            .field("params", &self.params)
            .field("weight", &&self.weight_shape[..self.rank])
            .field("plans", &self.kept().len())
            .finish_non_exhaustive()
    }
}
