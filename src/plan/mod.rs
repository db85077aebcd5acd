//! What all planners share: options, pinned fields, costs, the choice of a plan, and printing.

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod choice;
mod cost;
mod estimate;
mod fields;
mod options;
mod pins;
mod planned;
mod scratch;
pub(crate) mod sizes;

pub(crate) use choice::choose_fastest;
pub(crate) use cost::{BARRIER_NANOS, Cost, Phase, total_nanos, wake_nanos};
pub use estimate::{Estimate, PhaseCost};
pub(crate) use fields::write_fields;
pub use options::Options;
pub(crate) use pins::Pins;
pub use planned::Planned;
pub(crate) use planned::{Sealed, inherent_methods};
pub use scratch::Scratch;
