//! The reference and the checks of CTC loss and alignment.

mod case;
mod checks;
pub mod reference;
mod vertices;

pub use case::{Case, Results};
pub use checks::{check_plan, check_planner};
pub use vertices::{check_garbage, check_vertices};
