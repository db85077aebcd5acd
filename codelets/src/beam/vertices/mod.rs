//! The steps of one frame, each a vertex. Nothing here knows the search that fuses them.

pub(super) mod generate_copy;
pub(super) mod generate_extend;
pub(super) mod generate_output;
pub(super) mod merge;
pub(super) mod rank;
pub(super) mod reduce;
pub(super) mod select_copy;
pub(super) mod select_extend;
pub(super) mod update;
