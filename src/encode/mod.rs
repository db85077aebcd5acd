//! One-hot encoding and iota, at the speed of memory.
//!
//! ```
//! use tilekit::encode::{Sequence, iota, one_hot};
//!
//! let options = tilekit::Options::new();
//! let rows: Vec<f32> = one_hot(&[2, 0], 3, &options)?;
//! assert_eq!(rows, [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
//! let countdown: Vec<i32> = iota(Sequence::new(10, -3), 4, &options)?;
//! assert_eq!(countdown, [10, 7, 4, 1]);
//! # Ok::<(), tilekit::Error>(())
//! ```
//!
//! [`one_hot_with`] takes other on and off values, and a rule for bad indices. For another axis or
//! an output of your own, make a [`OneHotPlan`] or an [`IotaPlan`].

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod one_call;
mod params;
mod plan;
mod run;

pub use one_call::{iota, one_hot, one_hot_with};
pub use params::{IotaParams, OneHotParams};
pub use plan::{IotaPlan, OneHotPlan};
pub use tilekit_codelets::encode::{
    Index, Indices, MASKED_LABEL, OutOfRange, Scalar, ScalarType, ScalarsMut, Sequence, Value,
};
