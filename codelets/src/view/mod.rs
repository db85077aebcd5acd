//! Borrowed strided views that split into disjoint parts.

mod floats;
mod layout;
#[cfg(feature = "ndarray")]
mod ndarray;
mod read;
#[cfg(feature = "encode")]
pub(crate) mod scalars;
#[cfg(test)]
mod tests;
mod write;

pub use floats::{AnyFloat, Floats, FloatsMut};
pub use layout::Item;
pub use read::View;
pub use write::ViewMut;
