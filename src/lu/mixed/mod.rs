//! Solves to the accuracy of `f64` with factors in `f32`.

mod outcome;
mod plan;
mod run;

pub use outcome::{Fallback, Refinement};
pub use plan::MixedPlan;
