//! The reference and the checks of CTC loss and alignment.

mod case;
mod checks;
mod peaky;
mod probabilities;
pub mod reference;
mod vertices;

pub use case::{Case, Results};
pub use checks::{check_plan, check_planner};
pub use peaky::{check_corridor, check_peaky, spoken};
pub use probabilities::check_probabilities;
pub use vertices::{check_garbage, check_vertices};

/// The fields of a plan that are counts.
pub const COUNTS: [&str; 7] = [
    "serial.batch",
    "serial.time",
    "serial.label",
    "parallel.batch",
    "parallel.time",
    "parallel.label",
    "parallel.alphabet",
];
/// The fields of a plan that are flags.
pub const FLAGS: [&str; 6] = [
    "parallel.last_blank_on_separate_tile",
    "parallel.slice_from_input",
    "parallel.slice_into_output",
    "parallel.reduced_classes",
    "serial.corridor",
    "parallel.items_in_lanes",
];
