//! Convolution in one to three dimensions: the forward pass and both gradients.
//!
//! ```
//! use tilekit::conv::{self, Axis, Layout, Params};
//! use tilekit::{Options, View};
//!
//! let params = Params::new(Layout::ChannelsFirst, 1, 1, 1, &[Axis::new(4, 2).padding(1, 0)]);
//! let input = View::new(&[1.0f32, 2.0, 3.0, 4.0], [1, 1, 4])?;
//! let weights = View::new(&[1.0f32, 10.0], [1, 1, 2])?;
//! let output: Vec<f32> = conv::forward(&params, input, weights, None, &Options::new())?;
//! assert_eq!(output, [10.0, 21.0, 32.0, 43.0]);
//! # Ok::<(), tilekit::Error>(())
//! ```
//!
//! An inference engine wants a [`Layer`], which owns its weights and takes inputs of any size.
//! To run one size often, make a [`Plan`] for each [`Pass`]. Its runs allocate nothing:
//!
//! ```
//! use tilekit::conv::{Axis, Layout, Params, Plan};
//! use tilekit::{Context, Options, View, ViewMut};
//!
//! let axis = Axis::new(8, 3).padding(1, 1);
//! let params = Params::new(Layout::ChannelsLast, 1, 4, 16, &[axis, axis]).reuse_weight(true);
//! let plan = Plan::new(&params, &Options::new())?;
//! let weights = plan.transform_weight(View::new(&[0.5f32; 16 * 9 * 4], [16, 3, 3, 4])?)?;
//! let (mut scratch, mut output) = (vec![0; plan.scratch_bytes()], vec![0f32; 64 * 16]);
//! plan.forward(
//!     View::new(&[1f32; 64 * 4], [1, 8, 8, 4])?,
//!     &weights,
//!     None,
//!     ViewMut::new(&mut output, [1, 8, 8, 16])?,
//!     &mut Context::new(&mut scratch),
//! )?;
//! assert_eq!(output[0], 8.0);
//! # Ok::<(), tilekit::Error>(())
//! ```

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod axis;
mod error;
mod layer;
mod layer_params;
mod one_call;
mod padding;
mod params;
mod plan;
mod run;
mod weight;

pub use axis::{Axis, OutputTransform, Transform};
pub use error::ConvError;
pub use layer::Layer;
pub use layer_params::LayerParams;
pub use one_call::{forward, input_grad, weight_grad};
pub use padding::PaddingMode;
pub use params::{Layout, Params, Pass};
pub use plan::Plan;
pub use run::{bias, bias_mut};
pub use tilekit_codelets::conv::Activation;
pub use weight::{TransformedWeight, Weight};

/// The largest batch, channel count or extent, before and after the transforms.
pub const MAX_EXTENT: usize = i32::MAX as usize;
/// The largest stride or dilation. With [`MAX_EXTENT`], it keeps index arithmetic within `i64`.
pub const MAX_STEP: usize = 1 << 24;
