//! The vertex codelets of tilekit, without `std`, allocation or threads.
//!
//! A *vertex* is a struct of borrowed [`View`]s and a few scalars. Its constructor checks the
//! arguments, and `run(level, worker)` does one [`Worker`]'s share of the work with the
//! instructions of one [`Level`]. To run the shares at the same time, [`Split`] the vertex into parts.
//! The `tilekit` crate plans whole operations on top of these.
#![no_std]

#[cfg(test)]
extern crate std;

#[macro_use]
mod simd;
#[macro_use]
#[cfg_attr(
    not(all(feature = "ctc", feature = "conv")),
    allow(dead_code, reason = "each operation uses only a part of it")
)]
mod split;
#[cfg(any(feature = "lu", feature = "conv"))]
#[macro_use]
mod product;

mod error;
mod input;
mod view;
mod worker;
mod zeroed;

#[cfg(feature = "beam")]
pub mod beam;
#[cfg(feature = "conv")]
pub mod conv;
#[cfg(feature = "ctc")]
pub mod ctc;
#[cfg(feature = "encode")]
pub mod encode;
#[cfg(feature = "lu")]
pub mod lu;

pub use error::{ArgumentError, Fault};
pub use half::{bf16, f16};
pub use input::Input;
pub use simd::element::{Element, ElementType};
pub use simd::level::Level;
pub use split::{Part, Parts, Split};
pub use view::{AnyFloat, Floats, FloatsMut, Item, View, ViewMut};
pub use worker::Worker;
#[doc(hidden)]
pub use zeroed::{Number, Zeroed};
