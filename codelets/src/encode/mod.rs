//! One-hot encoding and iota: vertices that only write, and so run at the speed of memory.

#[macro_use]
mod scalar;

mod custom_values;
mod indices;
mod iota;
mod one_hot;
mod ramp;
mod sequence;
mod short_rows;
mod stream;

pub use custom_values::EncodeOneHotCustomValues;
pub use indices::{Index, Indices, MASKED_LABEL, OutOfRange};
pub use iota::{Iota, Region};
pub use one_hot::EncodeOneHot;
pub use scalar::{Scalar, ScalarType, Value};
pub use sequence::Sequence;
pub use stream::BYPASS_BYTES;

pub use crate::view::scalars::{AnyScalar, ScalarsMut};
