//! Convolution: the reference, and the checks of the vertices, the operation and the planner.

mod layer;
mod operation;
mod planner;
pub mod reference;
mod vertices;

pub use layer::{Layer, call};
pub use operation::{check_adjoint, check_operation};
pub use planner::check_planner;
pub use vertices::{check_product, check_rearrange, check_reduce};
