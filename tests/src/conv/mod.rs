//! Convolution: the reference, and the checks of the vertices, the operation and the planner.

mod layer;
mod object;
mod operation;
mod planner;
pub mod reference;
mod vertices;
mod winograd;

pub use layer::{Layer, call};
pub use object::check_layer;
pub use operation::{check_adjoint, check_operation};
pub use planner::check_planner;
pub use vertices::{check_activate, check_product, check_rearrange, check_reduce, check_sliding};
pub use winograd::{check_winograd, check_winograd_vertices};
