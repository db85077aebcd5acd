//! The arrays and records that the vertices share. Nothing here knows a vertex.

pub(super) mod boosts;
pub(super) mod bounds;
pub(super) mod candidates;
pub(super) mod frame;
pub(super) mod history;
pub(super) mod lanes;
pub(super) mod limits;
pub(super) mod masses;
pub(super) mod memory;
pub(super) mod prefixes;
pub(super) mod pruning;
pub(super) mod scorer;
pub(super) mod selection;
pub(super) mod settings;
pub(super) mod status;
pub(super) mod tokens;
mod top_classes;
