//! Plain f64 references, and the differential checks that the property tests and the fuzz targets share.

pub mod allocator;
pub mod cases;
#[cfg(feature = "data")]
pub mod data;
pub mod guard;
#[cfg(feature = "properties")]
pub mod properties;
pub mod runs;
pub mod tensor;
pub mod views;

#[cfg(feature = "align")]
pub mod align;
#[cfg(feature = "beam")]
pub mod beam;
#[cfg(feature = "conv")]
pub mod conv;
#[cfg(feature = "ctc")]
pub mod ctc;
#[cfg(feature = "encode")]
pub mod encode;
#[cfg(feature = "intake")]
pub mod intake;
#[cfg(feature = "lu")]
pub mod lu;
#[cfg(feature = "ngram")]
pub mod ngram;
