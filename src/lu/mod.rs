//! The `lu` operation.

/// A failure particular to this module.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LuError {}

impl std::fmt::Display for LuError {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {}
    }
}
