//! LU: the reference, and the checks of the vertices, the operations and the planners.

pub mod factor;
pub mod inputs;
pub mod planner;
pub mod precision;
pub mod reference;
pub mod solve;
pub mod systems;
mod unpacked_vertices;
pub mod vertices;
