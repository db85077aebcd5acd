//! The vertices of convolution.
//!
//! [`Direct`], [`Depthwise`] and [`Spatial`] do the arithmetic of all three passes. They know nothing
//! of strides, dilation or layouts: the caller expresses those as a view of the input whose axes
//! overlap, so nothing is unfolded in memory. [`Rearrange`] stages, pads, packs and casts, and
//! [`Reduce`] adds partial sums.
//!
//! [`Sliding`] is a faster depthwise product that pads its source itself. [`WinogradInput`],
//! [`WinogradWeights`] and [`WinogradOutput`] surround a [`Direct`] that multiplies less. A product can
//! add a residual and apply an [`Activation`] as it stores its sums, and [`Activate`] applies one afterwards.
//!
//! A filter of two taps over four samples, with one channel in and out:
//!
//! ```
//! use tilekit_codelets::conv::{Direct, PANEL_GRAIN, Start};
//! use tilekit_codelets::{Level, View, ViewMut, Worker};
//!
//! let samples = [1.0, 2.0, 3.0, 4.0];
//! // Row r and tap t read sample r + t.
//! let window = View::strided(&samples, [1, 1, 1, 1, 3, 1, 1, 1, 2], [1; 9])?;
//! let mut taps = [0.0; 2 * PANEL_GRAIN];
//! (taps[0], taps[PANEL_GRAIN]) = (1.0, 10.0);
//! let panels = View::new(&taps, [1, 1, 1, 1, 1, 2, PANEL_GRAIN])?;
//! let mut filtered = [0.0; 3];
//! let sums = ViewMut::new(&mut filtered, [1, 1, 1, 1, 3, 1])?;
//! Direct::new(window, panels, Start::Zero, sums)?.run(Level::detect(), Worker::WHOLE);
//! assert_eq!(filtered, [21.0, 32.0, 43.0]);
//! # Ok::<(), tilekit_codelets::ArgumentError>(())
//! ```

mod activate;
mod ahead;
mod bands;
mod contraction;
mod depthwise;
mod direct;
mod interleave;
mod plane;
mod rearrange;
mod reduce;
mod sink;
mod slide;
mod sliding;
mod spatial;
mod walk;
mod winograd;

#[doc(hidden)]
pub use crate::product::tiles::TILE_ROWS;
pub use activate::{Activate, Activation};
#[doc(hidden)]
pub use ahead::Ahead;
#[doc(hidden)]
pub use bands::{register_tile, short_rows};
#[doc(hidden)]
pub use contraction::{DEPTH_BLOCK, ROW_BLOCK};
pub use contraction::{PANEL_GRAIN, Start};
pub use depthwise::Depthwise;
pub use direct::Direct;
pub use rearrange::Rearrange;
pub use reduce::Reduce;
pub use sink::Addend;
pub use slide::Slide;
pub use sliding::Sliding;
#[doc(hidden)]
pub use sliding::{SLIDING_TERMS, SLIDING_WIDTH, rolls};
pub use spatial::Spatial;
pub use winograd::{WinogradInput, WinogradOutput, WinogradTile, WinogradWeights};
